//! The uniform and normal variates that the samplers are made of.

use tenuis_core::kernel::simd::Isa;
use tenuis_dense::kernel::math::Real;

use super::blocks::Value;
use super::method::Words;

/// A float type, and how it is made from words.
pub(super) trait Variate: Real + Value {
    /// How many words make one variate.
    const WORDS: usize;

    /// How many terms of their Taylor series give sine and cosine in full up to π/2.
    const TERMS: usize;

    fn of(value: f64) -> Self;

    /// A multiple of the type's unit roundoff in `[0, 1)`, and a random bit that it does not use.
    fn unit_and_bit(words: &mut Words<'_>) -> (Self, bool);

    /// A value in `(0, 1]`, finely spaced near 0, where its logarithm makes a tail.
    fn positive_unit(words: &mut Words<'_>) -> Self;

    #[inline(always)]
    fn unit(words: &mut Words<'_>) -> Self {
        Self::unit_and_bit(words).0
    }

    #[inline(always)]
    fn log_of_unit(isa: Isa, words: &mut Words<'_>) -> Self {
        Self::fast_log_unchecked(isa, Self::positive_unit(words))
    }
}

impl Variate for f32 {
    const WORDS: usize = 1;
    const TERMS: usize = 7;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn unit_and_bit(words: &mut Words<'_>) -> (Self, bool) {
        let word = words.next_u32();
        ((word >> 8) as Self * (Self::EPSILON / 2.0), word & 1 == 1)
    }

    #[inline(always)]
    fn positive_unit(words: &mut Words<'_>) -> Self {
        (words.next_u32() as Self + 0.5) / (1_u64 << 32) as Self
    }
}

impl Variate for f64 {
    const WORDS: usize = 2;
    const TERMS: usize = 11;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn unit_and_bit(words: &mut Words<'_>) -> (Self, bool) {
        let word = words.next_u64();
        ((word >> 11) as Self * (Self::EPSILON / 2.0), word & 1 == 1)
    }

    #[inline(always)]
    fn positive_unit(words: &mut Words<'_>) -> Self {
        (words.next_u64() as Self + 0.5) / (1_u128 << 64) as Self
    }
}

/// Two independent standard normal variates, by Box and Muller's transform.
#[inline(always)]
pub(super) fn normal_pair<T: Variate>(isa: Isa, for_radius: T, (unit, flip): (T, bool)) -> [T; 2] {
    let radius = (T::of(-2.0) * T::fast_log_unchecked(isa, for_radius)).sqrt();
    // The angle covers half of the circle, which needs no reduction. The spare bit picks the half.
    let angle = (unit - T::of(0.5)) * T::PI();
    let (mut cosine, mut sine) = (T::zero(), T::zero());
    for (term, &[even, odd]) in TAYLOR[..T::TERMS].iter().rev().enumerate() {
        let (even, odd, square) = (T::of(even), T::of(odd), angle * angle);
        cosine = if term == 0 { even } else { isa.mul_add(cosine, square, even) };
        sine = if term == 0 { odd } else { isa.mul_add(sine, square, odd) };
    }
    [if flip { -radius } else { radius } * cosine, radius * angle * sine]
}

/// One standard normal variate.
#[inline(always)]
pub(super) fn normal<T: Variate>(isa: Isa, words: &mut Words<'_>) -> T {
    normal_pair(isa, T::positive_unit(words), T::unit_and_bit(words))[0]
}

/// The coefficients of `cos x` and of `sin x / x`, in powers of `x²`.
const TAYLOR: [[f64; 2]; f64::TERMS] = {
    let (mut terms, mut k) = ([[1.0; 2]; f64::TERMS], 1);
    while k < terms.len() {
        let even = -terms[k - 1][1] / (2 * k) as f64;
        terms[k] = [even, even / (2 * k + 1) as f64];
        k += 1;
    }
    terms
};

/// Evaluates a polynomial whose coefficients start with the constant term.
#[inline(always)]
pub(super) fn polynomial<T: Variate, const N: usize>(isa: Isa, x: T, coefficients: [f64; N]) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    for term in (0..N - 1).rev() {
        sum = isa.mul_add(sum, x, T::of(coefficients[term]));
    }
    sum
}
