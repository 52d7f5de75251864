//! A dense product at the entries of a pattern: one dot product for each.

use std::ops::Range;

use bytemuck::Zeroable;
use tenuis_core::Result;
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::{Index, parallel};
use tenuis_dense::prelude::*;

use super::decode::{Decode, with_decoder};
use super::table::{Item, Vector};
use super::{Lanes, Lookahead, Output, dispatch};
use crate::pattern::Ragged;

/// A vector has at least four sums, which share the terms of a run.
const RUN: usize = 4 * LONGEST_RUN;

/// The factors are contiguous, of one float dtype, with a row for each lane and for each place.
/// The result has that dtype widened.
pub(crate) fn sddmm(pattern: &Ragged, by_lane: &Dense, by_place: &Dense) -> Result<Dense> {
    let index = pattern.indices.dtype();
    dispatch!(by_lane.dtype() => [F16, BF16, F32, F64], index, dots(pattern, by_lane, by_place))
}

fn dots<T: Item, I: Index>(pattern: &Ragged, by_lane: &Dense, by_place: &Dense) -> Result<Dense> {
    let (lanes, width) = (Lanes::<I>::of(pattern), by_lane.shape()[1]);
    let (by_lane, by_place): (&[T], &[T]) = (by_lane.flat().as_slice(), by_place.flat().as_slice());
    let (mut out, tasks) = (Output::<T::Wide>::new(pattern.len())?, lanes.tasks(4 + width / 8));
    let parts =
        parallel::split_mut(out.slice(), tasks.iter().map(|run| lanes.entries_of(run).len()));
    parallel::try_for_each(tasks.iter().zip(parts), |(run, out)| {
        if width == 1 {
            Factors { lanes, by_lane, by_place }.products(run, out);
            return Ok(());
        }
        in_runs(0..width, RUN, &mut [out], |columns, out| {
            // A factor may have no rows, if the pattern has no entries.
            let [by_lane, by_place] =
                [by_lane, by_place].map(|x| x.get(columns.start..).unwrap_or(&[]));
            let factors = Factors { lanes, by_lane, by_place };
            // With the width known the loops unroll, and a lane's row stays in registers.
            with_decoder!(|decoder| match width {
                32 => factors.dots(decoder, [32, 32], run, out[0]),
                64 => factors.dots(decoder, [64, 64], run, out[0]),
                _ => factors.dots(decoder, [columns.len(), width], run, out[0]),
            });
            Ok(())
        })
    })?;
    Ok(out.finish())
}

#[derive(Clone, Copy)]
struct Factors<'a, T, I> {
    lanes: Lanes<'a, I>,
    by_lane: &'a [T],
    by_place: &'a [T],
}

impl<T: Item, I: Index> Factors<'_, T, I> {
    /// The dot products of rows of one element.
    fn products(self, run: &Range<usize>, out: &mut [T::Wide]) {
        let (Self { lanes, by_lane, by_place }, first) = (self, self.lanes.entries_of(run).start);
        for lane in run.clone() {
            let (left, entries): (T::Wide, _) = (by_lane[lane].into(), lanes.entries(lane));
            for (out, place) in out[entries.start - first..].iter_mut().zip(&lanes.indices[entries])
            {
                // A sum starts at a positive zero.
                *out = T::Wide::zeroed() + left * by_place[place.position()].into();
            }
        }
    }

    /// The dot products of the first `len` elements of rows that are `width` long.
    #[inline(always)]
    fn dots<D: Decode>(
        self,
        decoder: D,
        [len, width]: [usize; 2],
        run: &Range<usize>,
        out: &mut [T::Wide],
    ) {
        let (Self { lanes, by_lane, by_place }, lookahead) = (self, Lookahead::of::<T>(len));
        let first = lanes.entries_of(run).start;
        for lane in run.clone() {
            let (ahead, entries) = (lane + lookahead.entries, lanes.entries(lane));
            if ahead < lanes.count() && !lanes.entries(ahead).is_empty() {
                lookahead.prefetch_row(by_lane, ahead * width);
            }
            let (left, places) = (&by_lane[lane * width..], &lanes.indices[entries.clone()]);
            for ((entry, place), out) in
                entries.clone().zip(places).zip(&mut out[entries.start - first..])
            {
                lookahead.prefetch_for_entry(by_place, width, lanes.indices, entry);
                *out = dot(decoder, [left, &by_place[place.position() * width..]], len);
            }
        }
    }
}

/// Of the first `width` elements of each.
#[inline(always)]
fn dot<T: Item, D: Decode>(decoder: D, [left, right]: [&[T]; 2], width: usize) -> T::Wide {
    let (simd, lanes) = (decoder.simd(), T::Wide::lanes::<D::Simd>());
    let (whole, rest, mut sum) = (width / lanes * lanes, width % lanes, Vector::<T, D>::zeroed());
    if rest > 0 {
        let left = T::load_wide_part(decoder, &left[whole..], rest);
        let right = T::load_wide_part(decoder, &right[whole..], rest);
        sum = T::Wide::vector_mul_add(simd, [left, right], sum);
    }
    for (left, right) in left[..whole].chunks_exact(lanes).zip(right[..whole].chunks_exact(lanes)) {
        let factors = [T::load_wide(decoder, left), T::load_wide(decoder, right)];
        sum = T::Wide::vector_mul_add(simd, factors, sum);
    }
    T::Wide::total(simd, sum)
}
