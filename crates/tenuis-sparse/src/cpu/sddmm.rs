//! A dense product at the entries of a pattern: one dot product for each.

use std::ops::Range;

use bytemuck::Zeroable;
use tenuis_core::Result;
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::{Index, parallel};
use tenuis_dense::prelude::*;

use super::decode::{Decode, with_decoder};
use super::strip::keep_first;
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
            with_decoder!(|decoder| factors.dots(decoder, [columns.len(), width], run, out[0]));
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
        // With the number of vectors known the loops unroll, and a lane's row stays in registers.
        match len.div_ceil(T::Wide::lanes::<D::Simd>()) {
            0 => out.fill(T::Wide::zeroed()),
            1 => self.dots_of(decoder, 1, [len, width], run, out),
            2 => self.dots_of(decoder, 2, [len, width], run, out),
            4 => self.dots_of(decoder, 4, [len, width], run, out),
            vectors => self.dots_of(decoder, vectors, [len, width], run, out),
        }
    }

    #[inline(always)]
    fn dots_of<D: Decode>(
        self,
        decoder: D,
        vectors: usize,
        [len, width]: [usize; 2],
        run: &Range<usize>,
        out: &mut [T::Wide],
    ) {
        let (Self { lanes, by_lane, by_place }, simd) = (self, decoder.simd());
        let span = T::Wide::lanes::<D::Simd>();
        let (whole, lookahead) = ((vectors - 1) * span, Lookahead::of::<T>(vectors * span));
        let (first, rest) = (lanes.entries_of(run).start, (len - whole).min(span));
        for lane in run.clone() {
            let (ahead, entries) = (lane + lookahead.entries, lanes.entries(lane));
            if ahead < lanes.count() && !lanes.entries(ahead).is_empty() {
                lookahead.prefetch_row(by_lane, ahead * width);
            }
            let (left, left_end) = by_lane[lane * width..].split_at(whole);
            let left_end = T::load_wide_part(decoder, left_end, rest);
            let left_end = keep_first::<T::Wide, _>(simd, left_end, rest);
            let ahead =
                (entries.start + lookahead.entries).min(lanes.indices.len() - entries.len());
            let places = lanes.indices[entries.clone()].iter().zip(&lanes.indices[ahead..]);
            for ((place, ahead), out) in places.zip(&mut out[entries.start - first..]) {
                lookahead.prefetch_row(by_place, ahead.position() * width);
                let (right, right_end) = by_place[place.position() * width..].split_at(whole);
                let right_end = T::load_wide_part(decoder, right_end, rest);
                let ends = [left_end, keep_first::<T::Wide, _>(simd, right_end, rest)];
                let mut sum = T::Wide::vector_mul_add(simd, ends, Vector::<T, D>::zeroed());
                for (left, right) in left.chunks_exact(span).zip(right.chunks_exact(span)) {
                    let factors = [T::load_wide(decoder, left), T::load_wide(decoder, right)];
                    sum = T::Wide::vector_mul_add(simd, factors, sum);
                }
                *out = T::Wide::total(simd, sum);
            }
        }
    }
}
