//! CSC × dense for the rows that have entries: the gradient of a batch's weights.
//!
//! The rows are numbered in ascending order, and each entry then adds its term to its row. Nothing
//! is proportional to the number of rows that the matrix could have.

use tenuis_core::kernel::simd::{Simd, vectorize};
use tenuis_core::kernel::sum;
use tenuis_core::kernel::tuning::BITMAP_FROM_ENTRIES;
use tenuis_core::kernel::{Buffer, Index};
use tenuis_core::{Result, with_vectors};
use tenuis_dense::kernel::radix_sort;
use tenuis_dense::prelude::*;

use super::{Lanes, Output, Real, dispatch, is_tuned};
use crate::pattern::Ragged;

/// The occupied rows and their products.
pub(crate) fn scatter_matmul(
    pattern: &Ragged,
    values: &Dense,
    dense: &Dense,
    dtype: DType,
) -> Result<Option<(Dense, Dense)>> {
    let (len, places, wide) = (pattern.len(), pattern.places, dtype.widened());
    if !is_tuned(wide, dense.device()) || u32::try_from(len.max(places)).is_err() {
        return Ok(None);
    }
    // Converting or packing a tall factor costs more than gathering the rows that have entries.
    if pattern.lanes() > len && (dense.dtype() != wide || !dense.is_contiguous()) {
        let (lanes, pattern) = pattern.without_empty_lanes()?;
        return scatter_matmul(&pattern, values, &dense.take(&lanes, 0)?, dtype);
    }
    let (values, dense) = (values.packed(wide)?, dense.packed(wide)?);
    let (rows, sums) = dispatch!(wide, pattern.indices.dtype(), product(pattern, &values, &dense))?;
    Ok(Some((rows, sums.cast(dtype)?)))
}

fn product<T: Real, I: Index>(
    pattern: &Ragged,
    values: &Dense,
    dense: &Dense,
) -> Result<(Dense, Dense)> {
    let (lanes, width) = (Lanes::<I>::of(pattern), dense.shape()[1]);
    let (values, dense): (&[T], &[T]) = (values.flat().as_slice(), dense.flat().as_slice());
    let mut ranks = Buffer::<u32>::scratch(pattern.len())?;
    let count = rank(lanes.indices, pattern.places, &mut ranks)?;
    let (mut rows, mut sums) = (Output::<I>::new(count)?, Output::<T>::new([count, width])?);
    sums.slice().fill(T::zero());
    let terms = Terms { lanes, ranks: &ranks, values, dense };
    if sum::has_few_descents(lanes.indices, |index| index) {
        terms.scatter(width, rows.slice(), sums.slice(), |_, _| Ok(()))?;
    } else {
        sum::scatter(sums.slice(), [count, width], |sums, mut counter| {
            terms.scatter(width, rows.slice(), sums, move |rank, sums| counter.count(rank, sums))
        })?;
    }
    Ok((rows.finish(), sums.finish()))
}

/// For each entry, its value times its lane's row of `dense`.
#[derive(Clone, Copy)]
struct Terms<'a, T, I> {
    lanes: Lanes<'a, I>,
    /// The row of the result that each goes to.
    ranks: &'a [u32],
    values: &'a [T],
    dense: &'a [T],
}

impl<T: Real, I: Index> Terms<'_, T, I> {
    /// Adds each to its row of `out`, and calls `added` with that row's number and sums. Each entry
    /// also writes down its place in `rows`, which is cheaper than reading those off a bitmap.
    fn scatter(
        self,
        width: usize,
        rows: &mut [I],
        out: &mut [T],
        added: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        // A loop over so few columns would cost more than its body, unless their number is known.
        with_vectors!(|simd| match width {
            1 => self.scatter_with(simd, 1, rows, out, added),
            16 => self.scatter_with(simd, 16, rows, out, added),
            _ => self.scatter_with(simd, width, rows, out, added),
        })
    }

    #[inline(always)]
    fn scatter_with(
        self,
        simd: impl Simd,
        width: usize,
        rows: &mut [I],
        out: &mut [T],
        mut added: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let (Self { lanes, ranks, values, dense }, out) = (self, &mut out[..rows.len() * width]);
        for lane in 0..lanes.count() {
            let (own, terms) = (lanes.entries(lane), &dense[lane * width..][..width]);
            let entries =
                ranks[own.clone()].iter().zip(&lanes.indices[own.clone()]).zip(&values[own]);
            for ((&rank, &row), &value) in entries {
                let rank = rank as usize;
                rows[rank] = row;
                let sums = &mut out[rank * width..][..width];
                match (&mut *sums, terms) {
                    ([sum], &[term]) => *sum += value * term,
                    _ => add_scaled(simd, value, terms, sums),
                }
                added(rank, sums)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn add_scaled<T: Real, S: Simd>(simd: S, scale: T, terms: &[T], sums: &mut [T]) {
    let (scale, whole) = (T::splat(simd, scale), terms.len() / T::lanes::<S>() * T::lanes::<S>());
    for (sums, terms) in
        sums.chunks_exact_mut(T::lanes::<S>()).zip(terms.chunks_exact(T::lanes::<S>()))
    {
        T::store::<S>(
            sums,
            T::vector_mul_add(simd, [scale, T::load::<S>(terms)], T::load::<S>(sums)),
        );
    }
    if whole < terms.len() {
        let (terms, sums) = (T::load_part(simd, &terms[whole..]), &mut sums[whole..]);
        T::store_part(
            simd,
            sums,
            T::vector_mul_add(simd, [scale, terms], T::load_part(simd, sums)),
        );
    }
}

/// The distinct ones of some positions below `range`, ascending as `i64`, and where each position
/// is among them. It is a quicker [`unique`](Inspect::unique).
pub fn distinct_positions(positions: &[i64], range: usize) -> Result<(Dense, Dense)> {
    if DType::index_for(range.max(positions.len())) != DType::I32 {
        let found = Dense::from_slice(positions, positions.len())?.unique()?;
        return Ok((found.values, found.inverse));
    }
    let mut ranks = Output::<i32>::new(positions.len())?;
    let count = rank(positions, range, bytemuck::cast_slice_mut(ranks.slice()))?;
    let mut distinct = Output::<i64>::new(count)?;
    let out = distinct.slice();
    ranks
        .slice()
        .iter()
        .zip(positions)
        .for_each(|(&rank, &position)| out[rank as usize] = position);
    Ok((distinct.finish(), ranks.finish()))
}

/// Counts the distinct indices, and writes how many of them are below each index.
fn rank<I: Index>(indices: &[I], range: usize, ranks: &mut [u32]) -> Result<usize> {
    if indices.len() >= BITMAP_FROM_ENTRIES && range / 64 <= indices.len() {
        rank_by_bitmap(indices, range, ranks)
    } else {
        rank_by_sorting(indices, ranks)
    }
}

fn rank_by_bitmap<I: Index>(indices: &[I], range: usize, ranks: &mut [u32]) -> Result<usize> {
    let mut seen = Buffer::<u64>::scratch(range.div_ceil(64))?;
    let mut before = Buffer::<u32>::scratch(seen.len())?;
    let (before, seen) = (&mut before[..seen.len()], &mut *seen);
    seen.fill(0);
    vectorize(
        #[inline(always)]
        move |_| {
            for index in indices {
                seen[index.position() / 64] |= 1 << (index.position() % 64);
            }
            let mut count = 0;
            for (before, word) in before.iter_mut().zip(&*seen) {
                (*before, count) = (count, count + word.count_ones());
            }
            // A store to a computed address would hold up the loads of this loop.
            for (rank, &index) in ranks.iter_mut().zip(indices) {
                let (word, bit) = (index.position() / 64, index.position() % 64);
                *rank = before[word] + (seen[word] & ((1 << bit) - 1)).count_ones();
            }
            Ok(count as usize)
        },
    )
}

fn rank_by_sorting<I: Index>(indices: &[I], ranks: &mut [u32]) -> Result<usize> {
    let mut workspace = Buffer::<[u32; 2]>::scratch(2 * indices.len())?;
    let (items, spare) = workspace.split_at_mut(indices.len());
    for ((item, index), entry) in items.iter_mut().zip(indices).zip(0..) {
        *item = [index.position() as u32, entry];
    }
    let used = indices.iter().fold(1, |used, index| used | index.position());
    let bits = used.ilog2() + 1;
    let sorted = radix_sort(items, spare, bits, |[index, _]| index.into());
    let (mut count, mut last) = (0, u32::MAX);
    for &[index, entry] in &*sorted {
        (count, last) = (count + u32::from(index != last), index);
        ranks[entry as usize] = count - 1;
    }
    Ok(count as usize)
}
