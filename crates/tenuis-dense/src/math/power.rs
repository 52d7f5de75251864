//! Powers of `f32`, in `f64` lanes, whose spare bits absorb the error of the logarithm.

use tenuis_core::kernel::simd::Isa;

use super::exp::short_exp2;
use super::format::{at_least, at_most, polynomial};
use super::log::reduce;

/// `log2((1 + s) / (1 - s)) / s` in powers of `s²`.
const LOG2: [f64; 5] = [
    2.8853900817901192,
    0.9617966733078732,
    0.5770835903851816,
    0.4116724419461531,
    0.34073452469476256,
];

/// Two to this power overflows `f32`, and its reciprocal rounds to 0.
const OUT_OF_RANGE: f64 = 160.0;

/// C's `powf` without a branch.
#[inline(always)]
pub(super) fn pow_f32(isa: Isa, base: f32, exponent: f32) -> f32 {
    let magnitude = base.abs();
    let (n, f) = reduce(f64::from(magnitude));
    // The `n` of 0, ∞ and NaN would be finite.
    let is_usual = (magnitude > 0.0) & (magnitude < f32::INFINITY);
    let n = n * f64::from(if is_usual { 1.0 } else { magnitude + f32::INFINITY });
    let s = f / (2.0 + f);
    let log = isa.mul_add(s, polynomial(isa, s * s, &LOG2), n) * f64::from(exponent);
    let size = short_exp2(isa, at_most(OUT_OF_RANGE, at_least(-OUT_OF_RANGE, log))) as f32;

    let is_whole = exponent.trunc() == exponent;
    let is_odd = is_whole & ((exponent * 0.5).trunc() != exponent * 0.5);
    let is_undefined = !is_whole & (base < 0.0) & base.is_finite();
    let size = if (exponent == 0.0) | (magnitude == 1.0) { 1.0 } else { size };
    let power = if is_odd { size.copysign(base) } else { size };
    if is_undefined { f32::NAN } else { power }
}
