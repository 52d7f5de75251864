//! Draws of classes by their weights.
//!
//! A row's weights are scaled to integers and summed. Integer sums are the same in any order, so
//! every vector width and device finds the same class, and a weight of zero spans nothing.

use tenuis_core::device::{Draw, Parameter, largest_span, weights_error};
use tenuis_core::kernel::simd::{prefetch, vectorize};
use tenuis_core::kernel::{Buffer, Storage, parallel};
use tenuis_core::{Element, Result};

use super::blocks;
use super::integers::Wide;
use super::method::Kernel;

/// How many searches advance together, so that each hides the others' latency.
const ABREAST: usize = 8;

pub(super) trait Weight: Element + Into<f64> {
    /// The largest weight, unless one is negative or NaN: then one of those.
    fn largest_or_bad(weights: &[Self]) -> Self;
}

macro_rules! weights {
    ($($type:ty),*) => {$(
        impl Weight for $type {
            #[inline(always)]
            fn largest_or_bad(weights: &[Self]) -> Self {
                // That is the order of their bits, once adding 0 has made -0 positive.
                Self::from_bits(weights.iter().fold(0, |most, weight| (weight + 0.0).to_bits().max(most)))
            }
        }
    )*};
}

weights!(f32, f64);

/// The fields of `Sampler::Class`.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) classes: usize,
    pub(super) sum_tolerance: f64,
}

impl Rows {
    pub(super) fn fill<T: Weight>(self, draw: &Draw<'_>, out: &mut Storage) -> Result<()> {
        let [Parameter::Array(weights)] = draw.parameters else {
            unreachable!("rows are an array")
        };
        blocks::fill(&draw.raw_words(), Kernel::of::<Wide>(), out);

        let (classes, search_cost) = (self.classes, self.classes.ilog2() as usize + 1);
        let rows = parallel::task_len(classes + draw.repeat * search_cost);
        let tasks = out.as_mut_slice::<i64>().chunks_mut(rows * draw.repeat);
        let tasks = tasks.zip(weights.as_slice::<T>().chunks(rows * classes));
        parallel::try_for_each(tasks, |(out, weights)| {
            let mut ends = Buffer::scratch(classes.next_power_of_two())?;
            ends[classes..].fill(u64::MAX);
            for (out, weights) in out.chunks_mut(draw.repeat).zip(weights.chunks(classes)) {
                let total = self.accumulate(weights, &mut ends[..classes])?;
                parallel::for_each_rows(out, 1, search_cost, |_, out| search(&ends, total, out));
            }
            Ok(())
        })
    }

    /// Writes where the span of each class ends, and returns the last end.
    fn accumulate<T: Weight>(self, weights: &[T], ends: &mut [u64]) -> Result<u64> {
        /// Adding this rounds to an integer, and leaves it in the lowest bits.
        const ROUNDER: f64 = (1_u64 << 52) as f64;
        let whole = largest_span(weights.len());
        let largest = vectorize(
            #[inline(always)]
            |_| {
                let largest: f64 = T::largest_or_bad(weights).into();
                // The scale is applied in two factors, since as one it may overflow.
                let first = largest.sqrt().recip();
                for (end, &weight) in ends.iter_mut().zip(weights) {
                    let rounded = Into::<f64>::into(weight) * first * (first * whole) + ROUNDER;
                    *end = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
                }
                largest
            },
        );
        let mut total = 0_u64;
        let mut add = |end: &mut u64| {
            total = total.wrapping_add(*end);
            *end = total;
        };
        let (lines, rest) = ends.as_chunks_mut::<8>();
        for (line, ends) in lines.iter_mut().enumerate() {
            // This loop is bound by its additions, which leaves memory free to fetch the next row.
            prefetch(weights.as_ptr_range().end.wrapping_add(8 * line));
            ends.iter_mut().for_each(&mut add);
        }
        rest.iter_mut().for_each(add);
        let sum = total as f64 / whole * largest;
        let is_valid =
            largest > 0.0 && largest.is_finite() && (sum - 1.0).abs() <= self.sum_tolerance;
        if is_valid { Ok(total) } else { Err(weights_error()) }
    }
}

/// Replaces each random word by the class in whose span it falls. `ends` is padded to a power of
/// two.
fn search(ends: &[u64], total: u64, words: &mut [i64]) {
    let last = ends.len() - 1;
    let ends = &ends[..=last];
    for words in words.chunks_mut(ABREAST) {
        let (mut points, mut classes) = ([0; ABREAST], [0; ABREAST]);
        for (point, &word) in points.iter_mut().zip(&*words) {
            *point = ((u128::from(word as u64) * u128::from(total)) >> 64) as u64;
        }
        let mut half = ends.len() / 2;
        while half > 0 {
            for (class, &point) in classes.iter_mut().zip(&points) {
                let is_beyond = ends[(*class + half - 1) & last] <= point;
                *class = std::hint::select_unpredictable(is_beyond, *class + half, *class);
            }
            half /= 2;
        }
        for (word, class) in words.iter_mut().zip(classes) {
            *word = class as i64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extreme_words_skip_classes_of_weight_zero() {
        let cases: [(&[f64], _); 5] = [
            (&[0.0, 1.0], [1, 1]),
            (&[1.0, 0.0], [0, 0]),
            (&[1.0, 1.0, 0.0, 1.0], [0, 3]),
            (&[-0.0, 0.0, 5e-324, 5e-324, 0.0], [2, 3]),
            (&[0.0, f64::MAX, f64::MAX, 0.0], [1, 2]),
        ];
        for (weights, expected) in cases {
            let (mut ends, mut words) = ([u64::MAX; 8], [0, u64::MAX as i64]);
            let rows = Rows { classes: weights.len(), sum_tolerance: f64::INFINITY };
            let total = rows.accumulate(weights, &mut ends[..weights.len()]).unwrap();
            search(&ends, total, &mut words);
            assert_eq!(words, expected, "{weights:?}");
        }
    }
}
