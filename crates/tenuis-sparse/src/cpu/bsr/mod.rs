//! BSR × dense: a tile of the output stays in registers through all the blocks of its row.

mod by_vector;

use std::ops::Range;

use tenuis_core::kernel::simd::Simd;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_core::{Result, with_vectors};
use tenuis_dense::prelude::*;

use super::strip::{add_strip, load_strip, store_strip};
use super::{Lanes, Lookahead, Output, Real, dispatch};
use crate::pattern::Compressed;

/// Blocks and `dense` are contiguous, of one tuned dtype.
pub(crate) fn bsr_matmul(pattern: &Compressed, blocks: &Dense, dense: &Dense) -> Result<Dense> {
    dispatch!(dense.dtype(), pattern.indices.dtype(), product(pattern, blocks, dense))
}

fn product<T: Real, I: Index>(
    pattern: &Compressed,
    blocks: &Dense,
    dense: &Dense,
) -> Result<Dense> {
    let (lanes, width) = (Lanes::<I>::of(pattern), dense.shape()[1]);
    let (height, depth) = (blocks.shape()[1], blocks.shape()[2]);
    let (blocks, dense): (&[T], &[T]) = (blocks.flat().as_slice(), dense.flat().as_slice());
    let mut out = Output::<T>::new([lanes.count() * height, width])?;
    if width == 1 && height == depth && by_vector::SIDES.contains(&depth) {
        by_vector::product(lanes, depth, [blocks, dense], out.slice());
        return Ok(out.finish());
    }
    let tasks = lanes.tasks(height * depth * (1 + width / 16));
    let parts =
        parallel::split_mut(out.slice(), tasks.iter().map(|run| run.len() * height * width));
    parallel::try_for_each(tasks.iter().zip(parts), |(run, out)| {
        let own = lanes.entries_of(run);
        let mut starts = Buffer::<usize>::scratch(own.len())?;
        for (start, place) in starts.iter_mut().zip(&lanes.indices[own.clone()]) {
            *start = place.position() * depth * width;
        }
        for (lane, out) in run.clone().zip(out.chunks_exact_mut((height * width).max(1))) {
            // A run has several blocks, or some columns of a very deep one.
            in_runs(
                lanes.entries(lane),
                (LONGEST_RUN / depth).max(1),
                &mut [out],
                |entries, out| {
                    let blocks =
                        &blocks[entries.start * height * depth..entries.end * height * depth];
                    let starts = &starts[entries.start - own.start..entries.end - own.start];
                    in_runs(0..depth, LONGEST_RUN, out, |inner, out| {
                        let row =
                            BlockRow { blocks, starts, dense, height, depth, inner: &inner, width };
                        with_vectors!(|simd| row.run(simd, out[0]));
                        Ok(())
                    })
                },
            )?;
        }
        Ok(())
    })?;
    Ok(out.finish())
}

#[derive(Clone, Copy)]
struct BlockRow<'a, T> {
    blocks: &'a [T],
    /// Where the rows that each block multiplies start in `dense`.
    starts: &'a [usize],
    dense: &'a [T],
    height: usize,
    depth: usize,
    /// The columns of each block that count.
    inner: &'a Range<usize>,
    width: usize,
}

impl<T: Real> BlockRow<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, out: &mut [T]) {
        let mut column = 0;
        while column < self.width {
            column += match (self.width - column) / T::lanes::<S>() {
                3 | 5.. => self.strip::<S, 3>(simd, column, out),
                2.. => self.strip::<S, 2>(simd, column, out),
                _ => self.strip::<S, 1>(simd, column, out),
            };
        }
    }

    /// Writes `W` vectors of columns, or the fewer columns that are left, and returns how many.
    #[inline(always)]
    fn strip<S: Simd, const W: usize>(self, simd: S, column: usize, out: &mut [T]) -> usize {
        let (len, mut row) = ((W * T::lanes::<S>()).min(self.width - column), 0);
        // The largest tile takes three quarters of the registers.
        while row < self.height {
            row += match self.height - row {
                8.. if size_of::<T::Vector<S>>() == 64 => {
                    self.tile::<S, 8, W>(simd, [row, column], len, out)
                }
                4.. => self.tile::<S, 4, W>(simd, [row, column], len, out),
                _ => self.tile::<S, 1, W>(simd, [row, column], len, out),
            };
        }
        len
    }

    /// Writes `H` rows of a strip, and returns `H`.
    #[inline(always)]
    fn tile<S: Simd, const H: usize, const W: usize>(
        self,
        simd: S,
        [row, column]: [usize; 2],
        len: usize,
        out: &mut [T],
    ) -> usize {
        let Self { blocks, starts, dense, height, depth, inner, width } = self;
        let (first, count) = (inner.start, inner.len());
        let dense = dense.get(first * width..).unwrap_or(&[]);
        let mut sums = [[T::splat(simd, T::zero()); W]; H];
        for (number, (block, start)) in blocks.chunks_exact(height * depth).zip(starts).enumerate()
        {
            // After the last block comes the first one's next strip.
            let next = starts.get(number + 1).map_or(starts[0] + len, |&next| next) + column;
            let mut rows = [block; H];
            for (at, values) in rows.iter_mut().enumerate() {
                *values = &block[(row + at) * depth + first..][..count];
            }
            for inner in 0..count {
                if row == 0 {
                    Lookahead::of::<T>(W * T::lanes::<S>())
                        .prefetch_row(dense, next + inner * width);
                }
                let terms =
                    load_strip::<T, S, W>(simd, &dense[start + inner * width + column..], len);
                for (sums, row) in sums.iter_mut().zip(rows) {
                    add_strip(simd, row[inner], terms, sums);
                }
            }
        }
        for (at, sums) in sums.into_iter().enumerate() {
            store_strip(simd, &mut out[(row + at) * width + column..], len, sums);
        }
        H
    }
}
