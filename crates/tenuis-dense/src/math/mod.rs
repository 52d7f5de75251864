//! Elementary and special functions of `f32` and `f64`.
//!
//! A function that takes an [`Isa`] is straight-line code, which the compiler vectorises when it
//! is called in a loop over slices inside `simd::vectorize`. Its polynomials are minimax fits for
//! relative error.
//!
//! Error bounds are in units in the last place (ULP) of the true result. They hold with and
//! without fused multiply-add, and for subnormal arguments and results. Those of `f32` come from
//! a sweep of all inputs, and those of `f64` from samples. Infinities, NaN and signed zeros give
//! what C's functions give.

mod erf;
mod exp;
mod format;
mod gamma;
mod log;
#[cfg(test)]
mod tests;
mod trig;

use bytemuck::Pod;
use num_traits::{Float, FloatConst};
use tenuis_core::kernel::simd::Isa;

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

    /// Writes the sines of `input` to `out`, of the same length, within 1.62 ULP in `f32`.
    /// For `f64`, and beyond 2²⁴, it calls `libm`.
    fn sin_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// Writes the cosines of `input` to `out`, of the same length, within 1.62 ULP in `f32`.
    /// For `f64`, and beyond 2²⁴, it calls `libm`.
    fn cos_slice(isa: Isa, input: &[Self], out: &mut [Self]);

    /// The inverse of the error function: infinite at ±1, and NaN beyond.
    fn erfinv(self) -> Self;

    /// `log |Γ(x)|`: +∞ at the poles, and -∞ at -∞.
    fn lgamma(self) -> Self;

    /// The derivative of [`lgamma`](Self::lgamma): ∓∞ at ±0, and NaN at the other poles.
    ///
    /// Next to its negative zeros, the error is small in absolute terms only.
    fn digamma(self) -> Self;

    /// The derivative of [`digamma`](Self::digamma) of the given order; order 0 is digamma.
    ///
    /// At the poles, odd orders give +∞ and even ones -∞. The result has `order!` as a factor, so
    /// it is never finite above order 170.
    fn polygamma(self, order: u32) -> Self;

    /// The inverse hyperbolic sine, accurate also at the extremes where `asinh` is not.
    fn asinh_exact(self) -> Self;

    /// The inverse hyperbolic cosine, accurate also at the extremes where `acosh` is not.
    fn acosh_exact(self) -> Self;

    /// The inverse hyperbolic tangent, accurate also at the extremes where `atanh` is not.
    fn atanh_exact(self) -> Self;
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

/// Implements methods by scalar functions of `f64`.
macro_rules! through_f64 {
    ($($method:ident => $function:path),* $(,)?) => {$(
        fn $method(self) -> Self {
            $function(self.into()) as Self
        }
    )*};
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
        }

        through_f64! {
            erfinv => erf::erfinv,
            lgamma => gamma::lgamma,
            digamma => gamma::digamma,
            asinh_exact => libm::asinh,
            acosh_exact => acosh,
            atanh_exact => libm::atanh,
        }

        fn polygamma(self, order: u32) -> Self {
            gamma::polygamma(self.into(), order) as Self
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
    }

    #[inline(always)]
    fn sin_slice(isa: Isa, input: &[Self], out: &mut [Self]) {
        trig::map_with_fix_up(
            input,
            out,
            #[inline(always)]
            |x| sin_cos_moderate(isa, x).0,
            libm::sin,
        );
    }

    #[inline(always)]
    fn cos_slice(isa: Isa, input: &[Self], out: &mut [Self]) {
        trig::map_with_fix_up(
            input,
            out,
            #[inline(always)]
            |x| sin_cos_moderate(isa, x).1,
            libm::cos,
        );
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

    fn sin_slice(_: Isa, input: &[Self], out: &mut [Self]) {
        out.iter_mut().zip(input).for_each(|(y, &x)| *y = libm::sin(x));
    }

    fn cos_slice(_: Isa, input: &[Self], out: &mut [Self]) {
        out.iter_mut().zip(input).for_each(|(y, &x)| *y = libm::cos(x));
    }
}

/// `libm::acosh` gives a number for some negative arguments, such as -3e7.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}
