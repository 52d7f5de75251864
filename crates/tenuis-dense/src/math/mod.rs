//! Elementary and special functions of `f32` and `f64`.
//!
//! A function that takes an [`Isa`] is straight-line code, which the compiler vectorises when it
//! is called in a loop over slices inside `simd::vectorize`. Its polynomials are minimax fits for
//! relative error.
//!
//! Error bounds are in units in the last place (ULP) of the true result. They hold with and
//! without fused multiply-add, and for subnormal arguments and results. `tests.rs` has them all.
//! Those of `f32` that are stated here come from a sweep of all inputs, and the rest from samples.
//! Infinities, NaN and signed zeros give what C's functions give.

mod arc;
mod erf;
mod exp;
mod format;
mod gamma;
mod log;
mod power;
#[cfg(test)]
mod tests;
mod trig;

use bytemuck::Pod;
use num_traits::{Float, FloatConst};
use tenuis_core::kernel::simd::Isa;

use self::format::Format;
pub use self::trig::sin_cos_moderate;

/// A float type that kernels compute in.
pub trait Real: Float + FloatConst + Pod + Send + Sync {
    /// `eˣ`, within 1.07 ULP in `f32` and 2 in `f64`.
    fn fast_exp(isa: Isa, x: Self) -> Self;

    /// `eˣ - 1`, within 1.82 ULP in `f32` and 2 in `f64`.
    fn fast_expm1(isa: Isa, x: Self) -> Self;

    /// The natural logarithm, within 0.96 ULP in `f32` and 1 in `f64`.
    fn fast_log(isa: Isa, x: Self) -> Self;

    /// [`fast_log`](Self::fast_log) in half the steps, and meaningless unless `x` is positive,
    /// finite and not subnormal.
    fn fast_log_unchecked(isa: Isa, x: Self) -> Self;

    /// `log(1 + x)`, within 0.98 ULP in `f32` and 1 in `f64`.
    fn fast_log1p(isa: Isa, x: Self) -> Self;

    /// The hyperbolic tangent, within 2.61 ULP in `f32` and 3 in `f64`.
    fn fast_tanh(isa: Isa, x: Self) -> Self;

    /// `1 / (1 + e⁻ˣ)`, within 2.41 ULP in `f32` and 3 in `f64`.
    fn fast_sigmoid(isa: Isa, x: Self) -> Self;

    /// `log(1 + eˣ)`, within 1.81 ULP in `f32` and 2 in `f64`.
    fn fast_softplus(isa: Isa, x: Self) -> Self;

    /// The error function, within 0.55 ULP in `f32`. For `f64` it calls `libm`.
    fn fast_erf(isa: Isa, x: Self) -> Self;

    /// `1 - erf(x)`, within 0.65 ULP in `f32`. For `f64` it calls `libm`.
    fn fast_erfc(isa: Isa, x: Self) -> Self;

    /// `x Φ(x)`, where `Φ` is the normal distribution function, within 5.8 ULP in `f32`. For
    /// `f64` it calls `libm`. Both keep their relative accuracy in the negative tail.
    fn fast_gelu(isa: Isa, x: Self) -> Self;

    /// The derivative of [`fast_gelu`](Self::fast_gelu), with its limits at ±∞.
    fn gelu_slope(isa: Isa, x: Self) -> Self;

    /// The derivative of `x` times its sigmoid, with its limits at ±∞.
    fn silu_slope(isa: Isa, x: Self) -> Self;

    /// The binary logarithm.
    fn fast_log2(isa: Isa, x: Self) -> Self;

    /// The decimal logarithm.
    fn fast_log10(isa: Isa, x: Self) -> Self;

    /// C's `pow`, within 0.6 ULP in `f32`. For `f64` it calls that.
    fn fast_pow(isa: Isa, base: Self, exponent: Self) -> Self;

    /// The inverse sine.
    fn fast_asin(isa: Isa, x: Self) -> Self;

    /// The inverse cosine.
    fn fast_acos(isa: Isa, x: Self) -> Self;

    /// The inverse tangent.
    fn fast_atan(isa: Isa, x: Self) -> Self;

    /// The angle of the point `(run, rise)`.
    fn fast_atan2(isa: Isa, rise: Self, run: Self) -> Self;

    /// The hyperbolic sine.
    fn fast_sinh(isa: Isa, x: Self) -> Self;

    /// The hyperbolic cosine.
    fn fast_cosh(isa: Isa, x: Self) -> Self;

    /// The inverse hyperbolic sine.
    fn fast_asinh(isa: Isa, x: Self) -> Self;

    /// The inverse hyperbolic cosine.
    fn fast_acosh(isa: Isa, x: Self) -> Self;

    /// The inverse hyperbolic tangent.
    fn fast_atanh(isa: Isa, x: Self) -> Self;

    /// The inverse of the error function: infinite at ±1, and NaN beyond. For `f64` it iterates.
    fn fast_erfinv(isa: Isa, x: Self) -> Self;

    /// Writes the sines of `input` to `out`, of the same length. Huge arguments go to `libm`.
    fn sin_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The same for cosines.
    fn cos_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The same for tangents.
    fn tan_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The same for `log |Γ(x)|`, which is +∞ at the poles, and -∞ at -∞. Negative arguments and
    /// `f64` go to `libm`.
    fn lgamma_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The same for its derivative, which is ∓∞ at ±0, and NaN at the other poles.
    ///
    /// Next to its negative zeros, the error is small in absolute terms only.
    fn digamma_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The same for its second derivative, which is +∞ at the poles.
    fn trigamma_slice(isa: Isa, input: &[Self], out: &mut [Self]);
}

/// Implements methods by kernels that take the instruction set.
macro_rules! vectorised {
    ($($method:ident => $kernel:path),* $(,)?) => {$(
        #[inline(always)]
        fn $method(isa: Isa, x: Self) -> Self {
            $kernel(isa, x)
        }
    )*};
}

/// Implements methods by a kernel of `$lanes`, and then redoes in `f64` the elements that are out
/// of its range.
macro_rules! with_fix_up {
    ($($method:ident in $lanes:ty => $kernel:expr, unless $is_unusual:path => $exact:expr;)*) => {$(
        #[inline(always)]
        fn $method(isa: Isa, input: &[Self], out: &mut [Self]) {
            let mut any_unusual = false;
            for (y, &x) in out.iter_mut().zip(input) {
                *y = $kernel(isa, <$lanes>::from(x)) as Self;
                any_unusual |= $is_unusual(<$lanes>::from(x));
            }
            if any_unusual {
                fix_up(isa, input, out, |x| $is_unusual(<$lanes>::from(x)), $exact);
            }
        }
    )*};
}

#[cold]
fn fix_up<T: Format + Into<f64>>(
    isa: Isa,
    input: &[T],
    out: &mut [T],
    is_unusual: fn(T) -> bool,
    exact: fn(Isa, f64) -> f64,
) {
    for (y, &x) in out.iter_mut().zip(input).filter(|(_, x)| is_unusual(**x)) {
        *y = T::of(exact(isa, x.into()));
    }
}

/// The methods that both types implement alike.
macro_rules! shared_methods {
    () => {
        vectorised! {
            fast_exp => exp::exp,
            fast_expm1 => exp::expm1,
            fast_log => log::log,
            fast_log_unchecked => log::log_of_normal,
            fast_log1p => log::log1p,
            fast_tanh => exp::tanh,
            fast_sigmoid => exp::sigmoid,
            fast_softplus => log::softplus,
            silu_slope => exp::silu_slope,
            fast_log2 => log::log2,
            fast_log10 => log::log10,
            fast_asin => arc::asin,
            fast_acos => arc::acos,
            fast_atan => arc::atan,
            fast_sinh => exp::sinh,
            fast_cosh => exp::cosh,
            fast_asinh => log::asinh,
            fast_acosh => log::acosh,
            fast_atanh => log::atanh,
        }

        with_fix_up! {
            sin_slice in Self => trig::sin, unless trig::is_huge => |_, x| libm::sin(x);
            cos_slice in Self => trig::cos, unless trig::is_huge => |_, x| libm::cos(x);
            tan_slice in Self => trig::tan, unless trig::is_huge => |_, x| libm::tan(x);
            digamma_slice in f64 => gamma::digamma_positive, unless gamma::is_unusual => gamma::digamma;
            trigamma_slice in f64 => gamma::trigamma_positive, unless gamma::is_unusual => gamma::trigamma;
        }

        #[inline(always)]
        fn fast_atan2(isa: Isa, rise: Self, run: Self) -> Self {
            arc::atan2(isa, rise, run)
        }
    };
}

impl Real for f32 {
    shared_methods!();

    vectorised! {
        fast_erf => erf::erf_f32,
        fast_erfc => erf::erfc_f32,
        fast_gelu => erf::gelu_f32,
        gelu_slope => erf::gelu_slope_f32,
        fast_erfinv => erf::erfinv_f32,
    }

    with_fix_up! {
        lgamma_slice in f64 => gamma::lgamma_positive, unless gamma::is_unusual => |_, x| gamma::lgamma(x);
    }

    #[inline(always)]
    fn fast_pow(isa: Isa, base: Self, exponent: Self) -> Self {
        power::pow_f32(isa, base, exponent)
    }
}

impl Real for f64 {
    shared_methods!();

    #[inline(always)]
    fn fast_erf(_: Isa, x: Self) -> Self {
        libm::erf(x)
    }

    #[inline(always)]
    fn fast_erfc(_: Isa, x: Self) -> Self {
        libm::erfc(x)
    }

    #[inline(always)]
    fn fast_gelu(_: Isa, x: Self) -> Self {
        erf::gelu_f64(x)
    }

    #[inline(always)]
    fn gelu_slope(_: Isa, x: Self) -> Self {
        erf::gelu_slope_f64(x)
    }

    #[inline(always)]
    fn fast_erfinv(_: Isa, x: Self) -> Self {
        erf::erfinv_f64(x)
    }

    #[inline(always)]
    fn fast_pow(_: Isa, base: Self, exponent: Self) -> Self {
        base.powf(exponent)
    }

    fn lgamma_slice(_: Isa, input: &[Self], out: &mut [Self]) {
        out.iter_mut().zip(input).for_each(|(y, &x)| *y = gamma::lgamma(x));
    }
}
