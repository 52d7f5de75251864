//! Sine, cosine and tangent.
//!
//! All of them write `x = n π/2 + r` with `|r| ≤ π/4`.

use std::f64::consts::FRAC_2_PI;

use tenuis_core::kernel::simd::Isa;

use super::format::{Format, polynomial};

pub(super) trait Circular: Format {
    /// The largest magnitude that [`reduce`](Self::reduce) takes.
    const MODERATE: Self;
    /// `sin(r) / r - 1` in powers of `r²`. Adding the zero keeps `sin(-0)` negative.
    const SINE: &[Self];
    /// `cos(r)` in powers of `r²`.
    const COSINE: &[Self];

    /// Gives `n`, in the lowest bits of an integer, and `r`, which is precise even next to a zero.
    fn reduce(isa: Isa, x: Self) -> (Self::Bits, Self);
}

impl Circular for f32 {
    const MODERATE: Self = 16_777_216.0;
    const SINE: &[Self] = &[0.0, -0.16666655, 0.008332161, -0.00019515285];
    const COSINE: &[Self] = &[1.0, -0.5, 0.04166662, -0.0013886682, 2.438357e-5];

    #[inline(always)]
    fn reduce(isa: Isa, x: Self) -> (u32, Self) {
        let (quadrant, r) =
            less_quadrants(isa, x.into(), [1.570796325802803, 9.920935796805404e-10]);
        (quadrant as u32, r as f32)
    }
}

impl Circular for f64 {
    const MODERATE: Self = 1_048_576.0;
    const SINE: &[Self] = &[
        0.0,
        -0.16666666666666632,
        0.008333333333322306,
        -0.00019841269829742403,
        2.7557313672929867e-6,
        -2.5050755466708614e-8,
        1.5896653114518037e-10,
    ];
    const COSINE: &[Self] = &[
        1.0,
        -0.5,
        0.0416666666666666,
        -0.0013888888888874155,
        2.4801587289513555e-5,
        -2.7557314363721435e-7,
        2.087572503373313e-9,
        -1.1359746146482265e-11,
    ];

    #[inline(always)]
    fn reduce(isa: Isa, x: Self) -> (u64, Self) {
        const HALF_PI: [f64; 4] = [
            1.5707963267341256,
            6.077100506303966e-11,
            2.0222662487111665e-21,
            8.4784276603689e-32,
        ];
        less_quadrants(isa, x, HALF_PI)
    }
}

/// The sine and cosine of `x`, each within 1.62 ULP for `|x| ≤ 2²⁴`. Vectorises.
///
/// Infinities and NaN give NaN. Other arguments out of range give meaningless results.
#[inline(always)]
pub fn sin_cos_moderate(isa: Isa, x: f32) -> (f32, f32) {
    sin_cos(isa, x)
}

#[inline(always)]
fn sin_cos<T: Circular>(isa: Isa, x: T) -> (T, T) {
    let (quadrant, r) = T::reduce(isa, x);
    let square = r * r;
    let sine = isa.mul_add(r, polynomial(isa, square, T::SINE), r);
    let cosine = polynomial(isa, square, T::COSINE);
    let last = 8 * size_of::<T>() - 1;
    let (odd, past_half_turn) = (quadrant << last, quadrant >> 1 << last);
    let (sine, cosine) = if odd == T::zero().to_bits() { (sine, cosine) } else { (cosine, sine) };
    let sine = T::from_bits(sine.to_bits() ^ past_half_turn);
    (sine, T::from_bits(cosine.to_bits() ^ past_half_turn ^ odd))
}

#[inline(always)]
pub(super) fn sin<T: Circular>(isa: Isa, x: T) -> T {
    sin_cos(isa, x).0
}

#[inline(always)]
pub(super) fn cos<T: Circular>(isa: Isa, x: T) -> T {
    sin_cos(isa, x).1
}

#[inline(always)]
pub(super) fn tan<T: Circular>(isa: Isa, x: T) -> T {
    let (sine, cosine) = sin_cos(isa, x);
    sine / cosine
}

#[inline(always)]
pub(super) fn is_huge<T: Circular>(x: T) -> bool {
    x.abs() > T::MODERATE
}

/// All parts of π/2 but the last are so short that their products with a moderate `n` are exact.
#[inline(always)]
fn less_quadrants<const PARTS: usize>(isa: Isa, mut x: f64, half_pi: [f64; PARTS]) -> (u64, f64) {
    let rounded = isa.mul_add(x, FRAC_2_PI, f64::ROUNDER);
    let n = rounded - f64::ROUNDER;
    for part in half_pi {
        x = isa.mul_add(n, -part, x);
    }
    (rounded.to_bits(), x)
}
