//! The exponential, and the functions made of it.
//!
//! All of them write `x = n ln 2 + r` with `|r| ≤ ln 2 / 2`, so that `exp(x) = 2ⁿ exp(r)`.

use tenuis_core::kernel::simd::Isa;

use super::format::{Format, at_least, at_most, polynomial, power_of_two};

pub(super) trait ExpSeries: Format {
    /// `(exp(r) - 1 - r) / r²`, fitted for the relative error of `exp(r) - 1`.
    const SERIES: &[Self];
}

impl ExpSeries for f32 {
    const SERIES: &[Self] = &[0.49999997, 0.16666543, 0.0416672, 0.00836658, 0.0013882518];
}

impl ExpSeries for f64 {
    const SERIES: &[Self] = &[
        0.5000000000000006,
        0.16666666666666588,
        0.04166666666657612,
        0.008333333333389953,
        0.0013888888931791355,
        0.00019841269718343972,
        2.480150498317562e-5,
        2.7557407875878256e-6,
        2.762615976370357e-7,
        2.505376856125866e-8,
    ];
}

/// `2ʳ` for `|r| ≤ 1/2`.
const EXP2: [f64; 7] = [
    1.0,
    0.6931472028548156,
    0.24022647913909786,
    0.05550332471213297,
    0.009618437334793329,
    0.001339887432620548,
    0.00015353364744715567,
];

/// Beyond this, `exp(-x)` vanishes beside 1 in either format.
const SATURATION: f64 = 40.0;

#[inline(always)]
pub(super) fn exp<T: ExpSeries>(isa: Isa, x: T) -> T {
    // 2ⁿ is applied in two halves, so that the last product overflows or becomes subnormal as the
    // true result does. At the lower limit both halves are 0, which spares masked inputs the slow
    // path that some processors take on underflow.
    let twice_bias = T::EXPONENT_BIAS * T::of(2.0);
    let limit = twice_bias * T::LN_2();
    let (both, r) = reduce(isa, at_most(limit, at_least(-limit, x)), twice_bias);
    let first = power_of_two(both >> 1);
    let second = power_of_two(both - (both >> 1));
    isa.mul_add(first, expm1_reduced(isa, r), first) * second
}

#[inline(always)]
pub(super) fn expm1<T: ExpSeries>(isa: Isa, x: T) -> T {
    // Half of the result is computed, because 2ⁿ overflows a little before `exp(x)` does.
    let limit = (T::EXPONENT_BIAS + T::of(1.25)) * T::LN_2();
    let clamped = at_most(limit, at_least(T::of(-SATURATION), x));
    let (exponent, r) = reduce(isa, clamped, T::EXPONENT_BIAS - T::one());
    let scale = power_of_two(exponent);
    let half = isa.mul_add(scale, expm1_reduced(isa, r), scale - T::of(0.5));
    // Halving would lose a subnormal's last bit, and the sum would lose the sign of zero.
    if x.abs() < T::epsilon() * T::of(0.5) { x } else { half + half }
}

/// `2ˣ` to the precision of `f32`, where that is a normal `f64`.
#[inline(always)]
pub(super) fn short_exp2(isa: Isa, x: f64) -> f64 {
    const ROUNDER: f64 = f64::ROUNDER + f64::EXPONENT_BIAS;
    let rounded = x + ROUNDER;
    polynomial(isa, x - (rounded - ROUNDER), &EXP2) * power_of_two::<f64>(rounded.to_bits())
}

/// `2 sinh(x) = e + e / (e + 1)` with `e = exp(x) - 1`, in which nothing cancels for `x ≥ 0`.
#[inline(always)]
pub(super) fn sinh<T: ExpSeries>(isa: Isa, x: T) -> T {
    let (exp, expm1) = quarters(isa, x);
    let size = isa.mul_add(expm1 / exp, T::of(0.5), expm1 + expm1);
    if x.abs() < T::epsilon() { x } else { size.copysign(x) }
}

#[inline(always)]
pub(super) fn cosh<T: ExpSeries>(isa: Isa, x: T) -> T {
    let (exp, _) = quarters(isa, x);
    isa.mul_add(exp, T::of(2.0), T::of(0.125) / exp)
}

/// A quarter of `exp |x|` and of `exp |x| - 1`, which are finite wherever `cosh(x)` is.
#[inline(always)]
fn quarters<T: ExpSeries>(isa: Isa, x: T) -> (T, T) {
    let limit = (T::EXPONENT_BIAS + T::of(2.25)) * T::LN_2();
    let (exponent, r) = reduce(isa, at_most(limit, x.abs()), T::EXPONENT_BIAS - T::of(2.0));
    let (scale, excess) = (power_of_two(exponent), expm1_reduced(isa, r));
    (isa.mul_add(scale, excess, scale), isa.mul_add(scale, excess, scale - T::of(0.25)))
}

/// `tanh(x) = e / (e + 2)` with `e = exp(2x) - 1`, in which nothing cancels for `x ≥ 0`.
#[inline(always)]
pub(super) fn tanh<T: ExpSeries>(isa: Isa, x: T) -> T {
    let doubled = at_most(T::of(SATURATION), x.abs() + x.abs());
    let (exponent, n) = nearest_power(isa, doubled, T::EXPONENT_BIAS);
    // One part of ln 2 is enough, as the curve flattens faster than the error in `r` grows.
    let r = isa.mul_add(n, -T::LN_2(), doubled);
    let scale = power_of_two(exponent);
    let e = isa.mul_add(scale, expm1_reduced(isa, r), scale - T::one());
    // The quotient is never negative, so this is `copysign` less one instruction.
    let sign = x.to_bits() & T::neg_zero().to_bits();
    T::from_bits((e / (e + T::of(2.0))).to_bits() ^ sign)
}

#[inline(always)]
pub(super) fn sigmoid<T: ExpSeries>(isa: Isa, x: T) -> T {
    let e = exp(isa, -x.abs());
    let numerator = if x < T::zero() { e } else { T::one() };
    numerator / (T::one() + e)
}

/// `σ(x) + x σ(x) σ(-x)`.
#[inline(always)]
pub(super) fn silu_slope<T: ExpSeries>(isa: Isa, x: T) -> T {
    let x = at_most(T::max_value(), at_least(T::min_value(), x));
    let e = exp(isa, -x.abs());
    let greater = T::one() / (T::one() + e);
    let lesser = e * greater;
    isa.mul_add(x, lesser * greater, if x < T::zero() { lesser } else { greater })
}

/// Gives `n + bias`, in the lowest bits of an integer, and `r`.
#[inline(always)]
fn reduce<T: Format>(isa: Isa, x: T, bias: T) -> (T::Bits, T) {
    let (ln_2_high, ln_2_low) = T::LN_2_PARTS;
    let (exponent, n) = nearest_power(isa, x, bias);
    (exponent, isa.mul_add(n, -ln_2_low, isa.mul_add(n, -ln_2_high, x)))
}

/// Gives `n + bias`, in the lowest bits of an integer, and `n`.
#[inline(always)]
fn nearest_power<T: Format>(isa: Isa, x: T, bias: T) -> (T::Bits, T) {
    let rounder = T::ROUNDER + bias;
    let rounded = isa.mul_add(x, T::LOG2_E(), rounder);
    (rounded.to_bits(), rounded - rounder)
}

#[inline(always)]
pub(super) fn expm1_reduced<T: ExpSeries>(isa: Isa, r: T) -> T {
    isa.mul_add(r * r, polynomial(isa, r, T::SERIES), r)
}
