//! Which term of each cell of CSR × dense is the largest or the smallest.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::EXTREMES_STRIP;
use tenuis_core::kernel::{Index, parallel};
use tenuis_dense::prelude::*;

use super::{Lanes, Lookahead, Output, Real, dispatch};
use crate::pattern::Compressed;

/// The `i64` place of the first extreme or NaN term, or 0 in an empty lane. Values and `dense` are
/// contiguous, of one tuned dtype.
pub(crate) fn extreme_places(
    op: ReduceOp,
    pattern: &Compressed,
    values: &Dense,
    dense: &Dense,
) -> Result<Dense> {
    dispatch!(dense.dtype(), pattern.indices.dtype(), places(op, pattern, values, dense))
}

fn places<T: Real, I: Index>(
    op: ReduceOp,
    pattern: &Compressed,
    values: &Dense,
    dense: &Dense,
) -> Result<Dense> {
    let (lanes, width) = (Lanes::<I>::of(pattern), dense.shape()[1]);
    let (values, dense): (&[T], &[T]) = (values.flat().as_slice(), dense.flat().as_slice());
    let sign = if op == ReduceOp::Max { T::one() } else { -T::one() };
    let (mut out, tasks) = (Output::<i64>::new([lanes.count(), width])?, lanes.tasks(width));
    let parts = parallel::split_mut(out.slice(), tasks.iter().map(|run| run.len() * width));
    let lookahead = Lookahead::of::<T>(width);
    parallel::for_each(tasks.iter().zip(parts), |(run, out): (&Range<usize>, _)| {
        let mut best = [T::zero(); EXTREMES_STRIP];
        for (lane, out) in run.clone().zip(out.chunks_mut(width.max(1))) {
            let entries = lanes.entries(lane);
            out.fill(lanes.indices[entries.clone()].first().map_or(0, |at| at.position() as i64));
            for (strip, out) in out.chunks_mut(EXTREMES_STRIP).enumerate() {
                best[..out.len()].fill(T::neg_infinity());
                vectorize(
                    #[inline(always)]
                    |_| {
                        for entry in entries.clone() {
                            lookahead.prefetch_for_entry(dense, width, lanes.indices, entry);
                            let place = lanes.indices[entry].position();
                            let row = &dense[place * width + strip * EXTREMES_STRIP..];
                            keep_larger(sign * values[entry], row, place as i64, &mut best, out);
                        }
                    },
                );
            }
        }
    });
    Ok(out.finish())
}

#[inline(always)]
fn keep_larger<T: Real>(weight: T, row: &[T], place: i64, best: &mut [T], places: &mut [i64]) {
    for ((&value, best), best_place) in row.iter().zip(best).zip(places) {
        let term = weight * value;
        let wins = (term > *best) | (term.is_nan() & !best.is_nan());
        (*best, *best_place) = if wins { (term, place) } else { (*best, *best_place) };
    }
}
