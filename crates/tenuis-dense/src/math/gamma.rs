//! The logarithm of the gamma function and its derivatives, with SciPy's values at poles and edges.
//!
//! For positive arguments they are straight-line code: a recurrence moves a small `x` up by
//! [`SHIFT`], where an asymptotic series holds.

use std::f64::consts::{PI, TAU};

use tenuis_core::kernel::simd::Isa;

use super::format::polynomial;
use super::log::log_of_normal;

/// The Bernoulli numbers B₂, B₄, …, B₁₄.
const BERNOULLI: [f64; 7] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// From here on, the terms of [`BERNOULLI`] give each function in full.
const SHIFT: u32 = 10;

/// The series of `lgamma` and `digamma` in powers of `1 / x²`. That of `trigamma` is [`BERNOULLI`].
const LGAMMA_SERIES: [f64; 7] = bernoulli_over([2, 12, 30, 56, 90, 132, 182]);
const DIGAMMA_SERIES: [f64; 7] = bernoulli_over([2, 4, 6, 8, 10, 12, 14]);

/// `lgamma(root + d) / d` at the roots 1 and 2, to the precision of `f32` for `|d| ≤ 2⁻¹⁰`.
const NEAR_ONE: [f64; 3] = [-0.5772156649015329, 0.8224670334241132, -0.4006856343865314];
const NEAR_TWO: [f64; 3] = [0.42278433509846713, 0.3224670334241132, -0.0673523010531981];

/// The positive zero of digamma, in two parts.
const ROOT_PARTS: (f64, f64) = (1.4616321449683622, 9.549995429965697e-17);

/// `digamma(root + d) / d` for `|d| ≤ 1/8`, where the recurrence would cancel.
const NEAR_ROOT: [f64; 12] = [
    0.9676722454476211,
    -0.4427631689835918,
    0.2584997609558161,
    -0.163942705442866,
    0.10782405056810557,
    -0.07219956104800161,
    0.04880432174695805,
    -0.03316116761872054,
    0.022593512737598194,
    -0.015420774001582123,
    0.010772970616072972,
    -0.007391785176848671,
];

const fn bernoulli_over(divisors: [u32; 7]) -> [f64; 7] {
    let (mut series, mut at) = (BERNOULLI, 0);
    while at < series.len() {
        series[at] /= divisors[at] as f64;
        at += 1;
    }
    series
}

/// Whether `x` is outside the range of the functions whose names end in `_positive`.
#[inline(always)]
pub(super) fn is_unusual(x: f64) -> bool {
    (x <= 0.0) | (x == f64::INFINITY)
}

pub(super) fn lgamma(x: f64) -> f64 {
    if x.is_finite() { libm::lgamma(x) } else { x }
}

pub(super) fn digamma(isa: Isa, x: f64) -> f64 {
    match x {
        0.0 => -1.0 / x,
        f64::INFINITY => x,
        _ if is_pole(x) => f64::NAN,
        ..0.0 => digamma_positive(isa, 1.0 - x) - PI / libm::tan(less_periods(x)),
        _ => digamma_positive(isa, x),
    }
}

pub(super) fn trigamma(isa: Isa, x: f64) -> f64 {
    match x {
        _ if is_pole(x) => f64::INFINITY,
        ..0.0 => (PI / libm::sin(less_periods(x))).powi(2) - trigamma_positive(isa, 1.0 - x),
        _ => trigamma_positive(isa, x),
    }
}

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

/// `πx` for a reflection formula. The period is taken off before the product, while that is exact.
fn less_periods(x: f64) -> f64 {
    PI * (x - x.round())
}

/// To the precision of `f32` only: near its roots the recurrence cancels.
#[inline(always)]
pub(super) fn lgamma_positive(isa: Isa, x: f64) -> f64 {
    let (z, product, _) = shifted(isa, x);
    let series = polynomial(isa, 1.0 / (z * z), &LGAMMA_SERIES) / z + 0.5 * TAU.ln();
    let far = isa.mul_add(z - 0.5, log_of_normal(isa, z), series - z) - log_of_normal(isa, product);
    let offset = if x < 1.5 { x - 1.0 } else { x - 2.0 };
    let slopes = (polynomial(isa, offset, &NEAR_ONE), polynomial(isa, offset, &NEAR_TWO));
    // The sum makes the root itself +0.
    let near = isa.mul_add(offset, if x < 1.5 { slopes.0 } else { slopes.1 }, 0.0);
    if offset.abs() <= 1.0 / 1024.0 { near } else { far }
}

#[inline(always)]
pub(super) fn digamma_positive(isa: Isa, x: f64) -> f64 {
    let (z, product, slope) = shifted(isa, x);
    let w = 1.0 / z;
    let series = w * isa.mul_add(w, polynomial(isa, w * w, &DIGAMMA_SERIES), 0.5);
    let offset = (x - ROOT_PARTS.0) - ROOT_PARTS.1;
    let near = offset * polynomial(isa, offset, &NEAR_ROOT);
    if offset.abs() <= 0.125 { near } else { log_of_normal(isa, z) - slope / product - series }
}

#[inline(always)]
pub(super) fn trigamma_positive(isa: Isa, x: f64) -> f64 {
    // The sum of `1 / (x + k)²` for `k` from 1 to `SHIFT - 1`, as one fraction.
    let (mut numerator, mut denominator) = (0.0, 1.0);
    for k in 1..SHIFT {
        let square = (x + f64::from(k)) * (x + f64::from(k));
        (numerator, denominator) =
            (isa.mul_add(numerator, square, denominator), denominator * square);
    }
    let (is_small, first) = (x < f64::from(SHIFT), 1.0 / x);
    let w = 1.0 / if is_small { x + f64::from(SHIFT) } else { x };
    let series = isa.mul_add(w * w, isa.mul_add(w, polynomial(isa, w * w, &BERNOULLI), 0.5), w);
    if is_small { isa.mul_add(first, first, numerator / denominator + series) } else { series }
}

/// `z = x + n`, the product `x (x + 1) … (z - 1)` and its derivative. `n` is [`SHIFT`] or 0.
#[inline(always)]
fn shifted(isa: Isa, x: f64) -> (f64, f64, f64) {
    let (mut product, mut slope) = (x, 1.0);
    for k in 1..SHIFT {
        let factor = x + f64::from(k);
        (product, slope) = (product * factor, isa.mul_add(slope, factor, product));
    }
    if x < f64::from(SHIFT) { (x + f64::from(SHIFT), product, slope) } else { (x, 1.0, 0.0) }
}
