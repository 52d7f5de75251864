//! The logarithm, and the functions made of it.
//!
//! All of them write `x = 2ⁿ (1 + f)` with `1 + f` between `1/√2` and `√2`. Then
//! `log(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`, whose series is short.

use num_traits::{WrappingAdd, WrappingSub};
use tenuis_core::kernel::simd::Isa;

use super::exp::{ExpSeries, exp};
use super::format::{Format, at_least, polynomial};

pub(super) trait LogSeries: Format {
    /// `(2 atanh(s) - 2s) / s³` in powers of `s²`.
    const SERIES: &[Self];
    /// log₁₀ 2 in two parts. The first is so short that its product with any exponent is exact.
    const LOG10_2_PARTS: (Self, Self);
}

impl LogSeries for f32 {
    const SERIES: &[Self] = &[0.66666776, 0.39977542, 0.2987172];
    const LOG10_2_PARTS: (Self, Self) = (0.3010254, 4.605039e-6);
}

impl LogSeries for f64 {
    const SERIES: &[Self] = &[
        0.6666666666666734,
        0.3999999999941471,
        0.2857142874238112,
        0.22222198573838733,
        0.1818356429299028,
        0.15314051378904484,
        0.14795941596877227,
    ];
    const LOG10_2_PARTS: (Self, Self) = (0.301029995663157, 8.241712586023572e-13);
}

#[inline(always)]
pub(super) fn log<T: LogSeries>(isa: Isa, x: T) -> T {
    let (n, f) = reduce_any(x);
    with_edges(x, assemble(isa, n, f, T::zero()))
}

/// It is exact at the powers of 2.
#[inline(always)]
pub(super) fn log2<T: LogSeries>(isa: Isa, x: T) -> T {
    let (n, f) = reduce_any(x);
    with_edges(x, isa.mul_add(f + beyond_linear(isa, f, T::zero()), T::LOG2_E(), n))
}

/// It is exact at the powers of 10.
#[inline(always)]
pub(super) fn log10<T: LogSeries>(isa: Isa, x: T) -> T {
    let ((n, f), (high, low)) = (reduce_any(x), T::LOG10_2_PARTS);
    let small = isa.mul_add(beyond_linear(isa, f, T::zero()), T::LOG10_E(), n * low);
    with_edges(x, isa.mul_add(n, high, isa.mul_add(f, T::LOG10_E(), small)))
}

#[inline(always)]
pub(super) fn log_of_normal<T: LogSeries>(isa: Isa, x: T) -> T {
    let (n, f) = reduce(x);
    assemble(isa, n, f, T::zero())
}

#[inline(always)]
pub(super) fn log1p<T: LogSeries>(isa: Isa, x: T) -> T {
    let result = with_edges(T::one() + x, log1p_finite(isa, x));
    if x == T::zero() { x } else { result }
}

#[inline(always)]
pub(super) fn softplus<T: LogSeries + ExpSeries>(isa: Isa, x: T) -> T {
    at_least(T::zero(), x) + log1p_finite(isa, exp(isa, -x.abs()))
}

/// `log(x + √(x² + 1))`, arranged so that nothing cancels near 0.
#[inline(always)]
pub(super) fn asinh<T: LogSeries>(isa: Isa, x: T) -> T {
    let (size, square) = (x.abs(), x * x);
    log1p_or_doubled(isa, size + square / (T::one() + (T::one() + square).sqrt()), size).copysign(x)
}

/// `log(x + √(x² - 1))`, arranged so that nothing cancels near 1.
#[inline(always)]
pub(super) fn acosh<T: LogSeries>(isa: Isa, x: T) -> T {
    let above = x - T::one();
    let area = log1p_or_doubled(isa, above + isa.mul_add(above, above, above + above).sqrt(), x);
    if x < T::one() { T::nan() } else { area }
}

#[inline(always)]
pub(super) fn atanh<T: LogSeries>(isa: Isa, x: T) -> T {
    let size = x.abs();
    (log1p(isa, (size + size) / (T::one() - size)) * T::of(0.5)).copysign(x)
}

/// `log(1 + excess)`, which is `log(2x)` where `x` is so large that `excess` may have overflowed.
#[inline(always)]
fn log1p_or_doubled<T: LogSeries>(isa: Isa, excess: T, x: T) -> T {
    let is_large = x > T::one() / T::epsilon();
    log1p(isa, if is_large { x } else { excess }) + if is_large { T::LN_2() } else { T::zero() }
}

/// `log(1 + x)` for a finite `x > -1`.
#[inline(always)]
fn log1p_finite<T: LogSeries>(isa: Isa, x: T) -> T {
    let sum = T::one() + x;
    let lost = x - (sum - T::one());
    let (n, f) = reduce(sum);
    assemble(isa, n, f, lost / sum)
}

/// [`reduce`] for subnormal numbers too.
#[inline(always)]
fn reduce_any<T: Format>(x: T) -> (T, T) {
    let (normal, shift) = if x < T::min_positive_value() {
        (x / T::epsilon(), T::of(T::FRACTION_BITS as f64))
    } else {
        (x, T::zero())
    };
    let (n, f) = reduce(normal);
    (n - shift, f)
}

/// Splits a positive, normal `x` into `n` and `f`.
#[inline(always)]
pub(super) fn reduce<T: Format>(x: T) -> (T, T) {
    // With this offset, a significand of √2 or more carries into the exponent.
    let one = T::one().to_bits();
    let offset = one - T::FRAC_1_SQRT_2().to_bits();
    let exponent = x.to_bits().wrapping_add(&offset) >> T::FRACTION_BITS;
    let scaled = x.to_bits().wrapping_add(&one).wrapping_sub(&(exponent << T::FRACTION_BITS));
    // AVX2 has no conversion from 64-bit integers, so rounding is run backwards instead.
    let n = T::from_bits(T::ROUNDER.to_bits() | exponent) - (T::ROUNDER + T::EXPONENT_BIAS);
    (n, T::from_bits(scaled) - T::one())
}

/// `n ln 2 + log(1 + f) + correction`, with the small terms summed first.
#[inline(always)]
fn assemble<T: LogSeries>(isa: Isa, n: T, f: T, correction: T) -> T {
    let (ln_2_high, ln_2_low) = T::LN_2_PARTS;
    isa.mul_add(n, ln_2_high, f + beyond_linear(isa, f, isa.mul_add(n, ln_2_low, correction)))
}

/// `log(1 + f) - f + addend`. As `2s = f - sf`, the leading term can be `f`, which is exact.
#[inline(always)]
fn beyond_linear<T: LogSeries>(isa: Isa, f: T, addend: T) -> T {
    let s = f / (T::of(2.0) + f);
    let square = s * s;
    isa.mul_add(s, isa.mul_add(square, polynomial(isa, square, T::SERIES), -f), addend)
}

/// Replaces `logarithm` where its argument `x` is not positive and finite.
#[inline(always)]
fn with_edges<T: Format>(x: T, logarithm: T) -> T {
    let above_zero = if x < T::infinity() { logarithm } else { x };
    let otherwise = if x == T::zero() { T::neg_infinity() } else { T::nan() };
    if x > T::zero() { above_zero } else { otherwise }
}
