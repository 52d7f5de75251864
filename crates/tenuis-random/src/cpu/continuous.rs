//! The uniform, exponential and normal samplers.

use tenuis_core::kernel::simd::{Isa, vectorize};
use tenuis_dense::kernel::math::Real;

use super::method::{Batch, Kernel, Method, Parameters, Words};
use super::variates::{Variate, normal_pair};
use crate::stream::{BLOCK, LANES};

#[derive(Clone, Copy)]
pub(super) struct Uniform<T> {
    low: T,
    high: T,
}

impl<T: Variate> Method for Uniform<T> {
    type Value = T;
    const PARAMETERS: usize = 2;
    const WORDS: usize = T::WORDS;

    #[inline(always)]
    fn new(_: Isa, parameters: &[T]) -> Self {
        Self { low: parameters[0], high: parameters[1] }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (T, bool) {
        // The width is taken in halves, since the whole may overflow.
        let half_width = self.high * T::of(0.5) - self.low * T::of(0.5);
        let half = isa.mul_add(T::unit(words), half_width, self.low * T::of(0.5));
        (half + half, true)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Exponential<T> {
    scale: T,
}

impl<T: Variate> Method for Exponential<T> {
    type Value = T;
    const PARAMETERS: usize = 1;
    const WORDS: usize = T::WORDS;

    #[inline(always)]
    fn new(_: Isa, parameters: &[T]) -> Self {
        Self { scale: parameters[0] }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (T, bool) {
        (-self.scale * T::log_of_unit(isa, words), true)
    }
}

/// Normal variates are made in pairs, so this is no [`Method`]: the words of an even step of a
/// lane give the radius, those of the next step give the angle, and both steps get a result.
pub(super) fn normal_kernel<T: Variate>() -> Kernel<T> {
    Kernel { words: T::WORDS, run: normal_batch }
}

fn normal_batch<T: Variate>(Batch { len, parameters, planes, values, .. }: Batch<'_, T>) -> bool {
    vectorize(
        #[inline(always)]
        move |isa| {
            let planes = &planes[..T::WORDS];
            for pair in 0..len.min(BLOCK).div_ceil(2 * LANES).min(BLOCK / (2 * LANES)) {
                let (mut even, mut odd) = ([T::zero(); LANES], [T::zero(); LANES]);
                for lane in 0..LANES {
                    let element = 2 * LANES * pair + lane;
                    let for_radius = T::positive_unit(&mut Words::new(planes, element));
                    let for_angle = T::unit_and_bit(&mut Words::new(planes, element + LANES));
                    [even[lane], odd[lane]] = normal_pair(isa, for_radius, for_angle);
                }
                values[2 * LANES * pair..][..2 * LANES].copy_from_slice([even, odd].as_flattened());
            }
            match parameters {
                Parameters::Shared(parameters) => {
                    let (mean, std) = (parameters[0], parameters[1]);
                    for value in &mut values[..len] {
                        *value = isa.mul_add(*value, std, mean);
                    }
                }
                Parameters::Each(rows) => {
                    for ((value, &mean), &std) in
                        values[..len].iter_mut().zip(&rows[0]).zip(&rows[1])
                    {
                        *value = isa.mul_add(*value, std, mean);
                    }
                }
            }
        },
    );
    false
}

/// Rejection from the normal itself if the interval holds its middle. Otherwise, rejection from an
/// exponential that starts at the bound nearer to the mean and is cut off at the other, with the
/// rate of Robert's "Simulation of truncated normal variables". Either accepts over half.
#[derive(Clone, Copy)]
pub(super) struct TruncatedNormal {
    mean: f64,
    /// One standard deviation, in the direction from the near bound to the far one.
    step: f64,
    near: f64,
    /// Where the near bound lies, in steps from the mean.
    start: f64,
    /// The interval's width in steps.
    width: f64,
    rate: f64,
    /// The exponential's mass within the interval.
    mass: f64,
}

impl Method for TruncatedNormal {
    type Value = f64;
    const PARAMETERS: usize = 4;
    const WORDS: usize = 4;

    #[inline(always)]
    fn new(isa: Isa, parameters: &[f64]) -> Self {
        /// More steps than this change nothing, and their square would overflow.
        const FAR: f64 = 1e150;
        let (mean, std, low, high) = (parameters[0], parameters[1], parameters[2], parameters[3]);
        let (near, step) = if high - mean < mean - low { (high, -std) } else { (low, std) };
        let start = ((near - mean) / step).clamp(-FAR, FAR);
        let width = (high - low) / std;
        let rate = 0.5 * (start + (start * start + 4.0).sqrt());
        Self { mean, step, near, start, width, rate, mass: -f64::fast_expm1(isa, -rate * width) }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (f64, bool) {
        let (first, second) = (f64::positive_unit(words), f64::unit_and_bit(words));
        let z = normal_pair(isa, first, second)[0];
        let is_inside = (z >= self.start) & (z - self.start <= self.width);

        let offset = -f64::fast_log1p(isa, -second.0 * self.mass) / self.rate;
        // The ratio of the two densities peaks at an offset of `1 / rate`, or else at the far bound.
        let peak = self.rate.recip();
        let (distance, least) = (offset - peak, (peak - self.width).max(0.0));
        let is_under =
            2.0 * f64::fast_log_unchecked(isa, first) <= least * least - distance * distance;

        if self.start < -1.0 {
            (isa.mul_add(z, self.step, self.mean), is_inside)
        } else {
            (isa.mul_add(offset, self.step, self.near), is_under)
        }
    }
}
