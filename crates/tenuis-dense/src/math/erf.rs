//! The error function and its relatives.
//!
//! `erf` and `erfc` of `f32` compute in `f64` lanes, with approximations only as long as `f32` needs.
//! That spares them separate ranges. `gelu` runs in every layer of a model, so it gives up the last
//! bits for lanes of its own width.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E, PI, SQRT_2};

use tenuis_core::kernel::simd::Isa;

use super::exp::{expm1_reduced, short_exp2};
use super::format::{Format, at_least, at_most, polynomial, power_of_two};
use super::log::log_of_normal;

/// From here on, `erf` rounds to 1 in `f32`.
const ERF_LIMIT: f32 = 4.0;

/// `erf(x) / x` up to [`ERF_LIMIT`], as a ratio of polynomials in `x²`.
const ERF_NUMERATOR: [f64; 6] = [
    FRAC_2_SQRT_PI,
    0.1929370829192487,
    0.055729309698810785,
    0.004225251250782163,
    0.0004100410576140206,
    6.741741249485679e-6,
];
const ERF_DENOMINATOR: [f64; 7] = [
    1.0,
    0.5043194387503919,
    0.11749476480340534,
    0.016288479875439816,
    0.0014193691929486425,
    7.22037133836534e-5,
    2.578075929576428e-7,
];

/// From here on, the normal distribution's tail rounds to 0 in `f32`.
const TAIL_LIMIT: f64 = 15.0;

/// The tail beyond `x` times `exp(x²/2)`, up to [`TAIL_LIMIT`], as a ratio of polynomials in `x`.
const TAIL_NUMERATOR: [f64; 5] =
    [0.5, 0.4385779024572014, 0.18341825283295496, 0.040687210088094686, 0.004121995516480734];
const TAIL_DENOMINATOR: [f64; 6] = [
    1.0,
    1.6750406673560445,
    1.2033214495087947,
    0.4699470159855414,
    0.10199395390601759,
    0.010332196229519275,
];

/// The normal density at 0.
const PEAK_DENSITY: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0;

/// `erfinv(y) / y`, with `w = -log(1 - y²)`: in powers of `w - 2.5` for `w < 5`, and of `√w - 3` from
/// there to the last `f32` below 1. The variables are those of Giles, "Approximating the erfinv
/// function" (2011).
const ERFINV_CENTRE: [f32; 9] = [
    1.5014094,
    0.24664073,
    -0.0041777077,
    -0.0012536999,
    0.00021860156,
    -4.3996947e-6,
    -3.528613e-6,
    3.4402507e-7,
    2.8511963e-8,
];
const ERFINV_TAIL: [f32; 9] = [
    2.8329768,
    1.001674,
    0.0094394265,
    -0.0076217307,
    0.005736229,
    -0.0036758527,
    0.0013558243,
    0.00010315255,
    -0.00020443018,
];

#[inline(always)]
pub(super) fn erf_f32(isa: Isa, x: f32) -> f32 {
    let x = f64::from(at_most(ERF_LIMIT, at_least(-ERF_LIMIT, x)));
    let square = x * x;
    (x * polynomial(isa, square, &ERF_NUMERATOR) / polynomial(isa, square, &ERF_DENOMINATOR)) as f32
}

#[inline(always)]
pub(super) fn erfc_f32(isa: Isa, x: f32) -> f32 {
    let x = f64::from(x);
    let tails = 2.0 * normal_tail(isa, at_most(TAIL_LIMIT, x.abs() * SQRT_2));
    (if x < 0.0 { 2.0 - tails } else { tails }) as f32
}

/// `x Φ(x) = max(x, 0) - |x| Φ(-|x|)`, in which the tail is never taken from 1.
#[inline(always)]
pub(super) fn gelu_f32(isa: Isa, x: f32) -> f32 {
    let (distance, positive) = (at_most(TAIL_LIMIT as f32, x.abs()), at_least(0.0, x));
    let result = if isa.has_fma() {
        let (gaussian, ratio) = tail_factors(isa, distance);
        (distance * ratio * gaussian).mul_add(-1.0 / GAUSSIAN_SCALE, positive)
    } else {
        (f64::from(positive) - f64::from(distance) * normal_tail(isa, distance.into())) as f32
    };
    result.copysign(x)
}

/// `Φ(x) + x φ(x)`.
#[inline(always)]
pub(super) fn gelu_slope_f32(isa: Isa, x: f32) -> f32 {
    let distance = at_most(TAIL_LIMIT as f32, x.abs());
    let (gaussian, ratio) = tail_factors(isa, distance);
    let of_negative = gaussian * isa.mul_add(distance, -PEAK_DENSITY as f32, ratio);
    let of_negative = of_negative * (1.0 / GAUSSIAN_SCALE);
    if x < 0.0 { of_negative } else { 1.0 - of_negative }
}

/// Keeps `exp(-x²/2)` a normal `f32` up to [`TAIL_LIMIT`].
const GAUSSIAN_SCALE: f32 = (1_u64 << 60) as f32;

/// `exp(-x²/2)` times [`GAUSSIAN_SCALE`], and `Φ(-x)` over `exp(-x²/2)`, in `f32` lanes. Only a fused
/// multiply-add keeps the rounding of `x²` out of the first.
#[inline(always)]
fn tail_factors(isa: Isa, x: f32) -> (f32, f32) {
    const NUMERATOR: [f32; 5] = narrowed(TAIL_NUMERATOR);
    const DENOMINATOR: [f32; 6] = narrowed(TAIL_DENOMINATOR);
    const ROUNDER: f32 = f32::ROUNDER + f32::EXPONENT_BIAS + 60.0;
    let (half, (ln_2_high, ln_2_low)) = (x * -0.5, f32::LN_2_PARTS);
    let rounded = isa.mul_add(half, x * LOG2_E as f32, ROUNDER);
    let n = rounded - ROUNDER;
    let r = isa.mul_add(n, -ln_2_low, isa.mul_add(half, x, n * -ln_2_high));
    let power: f32 = power_of_two(rounded.to_bits());
    let gaussian = isa.mul_add(power, expm1_reduced(isa, r), power);
    (gaussian, polynomial(isa, x, &NUMERATOR) / polynomial(isa, x, &DENOMINATOR))
}

pub(super) fn gelu_slope_f64(x: f64) -> f64 {
    let x = at_most(40.0, at_least(-40.0, x));
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2) + x * PEAK_DENSITY * libm::exp(x * x * -0.5)
}

const fn narrowed<const N: usize>(wide: [f64; N]) -> [f32; N] {
    let (mut narrow, mut at) = ([0.0; N], 0);
    while at < N {
        narrow[at] = wide[at] as f32;
        at += 1;
    }
    narrow
}

/// `Φ(-x)` for `x` between 0 and [`TAIL_LIMIT`], to the precision of `f32`.
#[inline(always)]
fn normal_tail(isa: Isa, x: f64) -> f64 {
    let gaussian = short_exp2(isa, x * x * (-0.5 * LOG2_E));
    gaussian * (polynomial(isa, x, &TAIL_NUMERATOR) / polynomial(isa, x, &TAIL_DENOMINATOR))
}

pub(super) fn gelu_f64(x: f64) -> f64 {
    const FRAC_1_SQRT_2_LOW: f64 = -4.833646656726457e-17;
    // The result has underflowed by here, and an infinite `x` would meet a factor of 0.
    let x = at_least(-40.0, x);
    let z = -x * FRAC_1_SQRT_2;
    let plain = 0.5 * x * libm::erfc(z);
    if z < 0.5 {
        return plain;
    }
    // The tail magnifies the rounding of `z` by `2z²`. Its logarithmic slope undoes that.
    let lost = (-x).mul_add(FRAC_1_SQRT_2, -z) - x * FRAC_1_SQRT_2_LOW;
    plain * (1.0 - lost * (z + (z * z + 2.0).sqrt()))
}

#[inline(always)]
pub(super) fn erfinv_f32(isa: Isa, y: f32) -> f32 {
    let w = -log_of_normal(isa, (1.0 - y) * (1.0 + y));
    let centre = polynomial(isa, w - 2.5, &ERFINV_CENTRE);
    let tail = polynomial(isa, w.sqrt() - 3.0, &ERFINV_TAIL);
    let beyond = if y.abs() == 1.0 { f32::INFINITY } else { f32::NAN };
    y * if y.abs() < 1.0 { if w < 5.0 { centre } else { tail } } else { beyond }
}

pub(super) fn erfinv_f64(y: f64) -> f64 {
    let magnitude = y.abs();
    if magnitude >= 1.0 {
        return if magnitude == 1.0 { f64::INFINITY.copysign(y) } else { f64::NAN };
    }
    // Each of Halley's steps triples the correct digits.
    let mut x = erfinv_estimate(magnitude);
    for _ in 0..3 {
        let excess = if magnitude < 0.5 {
            libm::erf(x) - magnitude
        } else {
            (1.0 - magnitude) - libm::erfc(x)
        };
        let newton = excess / (FRAC_2_SQRT_PI * libm::exp(-x * x));
        x -= newton / (1.0 + x * newton);
    }
    x.copysign(y)
}

/// Winitzki's closed form, good to two digits, arranged so that nothing cancels near 0.
fn erfinv_estimate(y: f64) -> f64 {
    const SHAPE: f64 = 0.147;
    let depth = -libm::log1p(-y * y);
    let centre = 2.0 / (PI * SHAPE) - depth / 2.0;
    (depth / SHAPE / ((centre * centre + depth / SHAPE).sqrt() + centre)).sqrt()
}
