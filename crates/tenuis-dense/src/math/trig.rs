//! Sine and cosine of `f32`.

use std::f64::consts::FRAC_2_PI;

use tenuis_core::kernel::simd::Isa;

use super::format::{Format, polynomial};

/// The largest magnitude that [`sin_cos_moderate`] takes.
pub(super) const MODERATE: f32 = 16_777_216.0;

/// π/2 in two parts. The first is so short that its product with a moderate integer is exact.
const HALF_PI_PARTS: (f64, f64) = (1.570796325802803, 9.920935796805404e-10);

/// `sin(r) / r - 1` in powers of `r²`, for `|r| ≤ π/4`. Adding the zero keeps `sin(-0)` negative.
const SINE: [f32; 4] = [0.0, -0.16666655, 0.008332161, -0.00019515285];

/// `cos(r)` in powers of `r²`, for `|r| ≤ π/4`.
const COSINE: [f32; 5] = [1.0, -0.5, 0.04166662, -0.0013886682, 2.438357e-5];

/// The sine and cosine of `x`, each within 1.62 ULP for `|x| ≤ 2²⁴`. Vectorises.
///
/// Infinities and NaN give NaN. Other arguments out of range give meaningless results.
#[inline(always)]
pub fn sin_cos_moderate(isa: Isa, x: f32) -> (f32, f32) {
    let (quadrant, r) = reduce(isa, x);
    let square = r * r;
    let sine = isa.mul_add(r, polynomial(isa, square, &SINE), r);
    let cosine = polynomial(isa, square, &COSINE);
    let (sine, cosine) = if quadrant & 1 == 0 { (sine, cosine) } else { (cosine, sine) };
    (negate_past_half_turn(quadrant, sine), negate_past_half_turn(quadrant.wrapping_add(1), cosine))
}

/// Maps `input` by `moderate`, then redoes by `exact` the arguments that are too large for it.
#[inline(always)]
pub(super) fn map_with_fix_up(
    input: &[f32],
    out: &mut [f32],
    moderate: impl Fn(f32) -> f32,
    exact: fn(f64) -> f64,
) {
    let mut any_huge = false;
    for (y, &x) in out.iter_mut().zip(input) {
        *y = moderate(x);
        any_huge |= x.abs() > MODERATE;
    }
    if any_huge {
        fix_up(input, out, exact);
    }
}

#[cold]
fn fix_up(input: &[f32], out: &mut [f32], exact: fn(f64) -> f64) {
    for (y, &x) in out.iter_mut().zip(input).filter(|(_, x)| x.abs() > MODERATE) {
        *y = exact(x.into()) as f32;
    }
}

/// Writes `x = n π/2 + r`, in `f64` so that `r` keeps its precision next to a zero.
#[inline(always)]
fn reduce(isa: Isa, x: f32) -> (u32, f32) {
    let (high, low) = HALF_PI_PARTS;
    let x = f64::from(x);
    let rounded = isa.mul_add(x, FRAC_2_PI, f64::ROUNDER);
    let n = rounded - f64::ROUNDER;
    (rounded.to_bits() as u32, isa.mul_add(n, -low, isa.mul_add(n, -high, x)) as f32)
}

#[inline(always)]
fn negate_past_half_turn(quadrant: u32, value: f32) -> f32 {
    f32::from_bits(value.to_bits() ^ ((quadrant & 2) << 30))
}
