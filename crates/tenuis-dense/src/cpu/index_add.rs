//! Adding rows at given positions, or keeping their extremes there.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::sum::{self, LONGEST_RUN};
use tenuis_core::kernel::tuning::{L3_BYTES, PREFETCH_ROWS, SCATTER_BATCH, SCATTER_WIDE_ROW_BYTES};
use tenuis_core::kernel::{Buffer, Index, Storage, Workspace, parallel};
use tenuis_core::{DType, Result, with_index, with_type};

use super::fold::{Fold, Max, Min, Sum, fold_short_row, vectorize_if_hot};
use super::index::{check, wrap};
use super::number::Number;
use super::strided::prefetch_start;

pub(super) fn index_add(
    values: Flat<'_>,
    lanes: Lanes,
    indices: Flat<'_>,
    target: &mut Storage,
) -> Result<()> {
    with_index!(indices.dtype(), |I| add_by::<I>(values, lanes, indices.as_slice(), target))
}

fn add_by<I: Index>(values: Flat, lanes: Lanes, indices: &[I], target: &mut Storage) -> Result<()> {
    check(indices, lanes.len)?;
    let (row_bytes, added) = (lanes.inner * values.dtype().size(), indices.len() * lanes.inner);
    // A complex number is added as its two parts.
    let (dtype, values) = (values.dtype().real(), values.as_slice::<u8>());
    let may_drift = dtype == DType::F32 && may_repeat_often(indices, lanes.len)?;
    let add = |values: &[u8], first_row: usize, rows: &mut [u8]| {
        let terms = Terms { values, width: row_bytes / dtype.size(), indices, len: lanes.len };
        if may_drift {
            let shape = [rows.len() / row_bytes, terms.width];
            return sum::scatter::<f32>(cast_slice_mut(rows), shape, |rows, mut counter| {
                terms.fold_into::<f32, Sum>(first_row, rows, |row, sums| counter.count(row, sums))
            });
        }
        with_type!(dtype in [U8, I8, I16, I32, I64, F32, F64], |T| {
            terms.fold_into::<T, Sum>(first_row, cast_slice_mut(rows), |_, _| Ok(()))
        })
    };
    let target = target.as_mut_slice::<u8>();
    if lanes.outer == 1 {
        return in_parts(target, row_bytes, added, |first, part| add(values, first, part));
    }
    let block_bytes = lanes.len * row_bytes;
    parallel::try_for_each_rows(target, block_bytes, added, |first, blocks| {
        let mut blocks = (first..).zip(blocks.chunks_exact_mut(block_bytes));
        blocks.try_for_each(|(block, rows)| {
            add(&values[block * indices.len() * row_bytes..], 0, rows)
        })
    })
}

/// Calls `work(first row, rows)` on parts of the target. Each reads all indices and takes the terms of
/// its own rows. A row gets those in their order whichever part has it, so this cut may follow the
/// number of threads.
fn in_parts(
    target: &mut [u8],
    row_bytes: usize,
    cost: usize,
    work: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = if row_bytes >= SCATTER_WIDE_ROW_BYTES { cost / parallel::TASK_COST } else { 1 };
    let tasks = if tasks > 1 { tasks.min(parallel::threads()) } else { 1 };
    let rows = (target.len() / row_bytes).div_ceil(tasks);
    let parts = target.chunks_mut(rows * row_bytes).enumerate();
    parallel::try_for_each(parts, |(task, part)| work(task * rows, part))
}

/// Writes to each row of `out` the `Max` or `Min` of the float rows whose id names it, or else zeros.
/// The ids are in range.
pub(crate) fn row_extremes(
    op: ReduceOp,
    values: Flat,
    ids: &[i64],
    out: &mut Storage,
) -> Result<()> {
    fn run<T: Number, F: Fold<T>>(terms: Terms<i64>, first: usize, rows: &mut [T]) -> Result<()> {
        let is_reached = &mut *Buffer::<u8>::zeros(rows.len() / terms.width)?;
        rows.fill(F::START);
        terms.fold_into::<T, F>(first, rows, |row, _| {
            is_reached[row] = 1;
            Ok(())
        })?;
        let rows = rows.chunks_exact_mut(terms.width).zip(&*is_reached);
        rows.filter(|&(_, &is_reached)| is_reached == 0).for_each(|(row, _)| row.fill(T::ZERO));
        Ok(())
    }
    let (dtype, width) = (values.dtype(), values.len / ids.len());
    let terms = Terms { values: values.as_slice(), width, indices: ids, len: out.len() / width };
    in_parts(out.as_mut_slice(), width * dtype.size(), values.len, |first, rows| {
        with_type!(dtype in [F32, F64], |T| match op {
            ReduceOp::Max => run::<T, Max>(terms, first, cast_slice_mut(rows)),
            _ => run::<T, Min>(terms, first, cast_slice_mut(rows)),
        })
    })
}

/// False only if no position occurs more than [`LONGEST_RUN`] times.
fn may_repeat_often<I: Index>(indices: &[I], len: usize) -> Result<bool> {
    /// 2⁶⁴ over the golden ratio, which spreads evenly spaced positions evenly.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    if indices.len() <= LONGEST_RUN || sum::has_few_descents(indices, |index| wrap(index, len)) {
        return Ok(false);
    }
    // A short axis is counted at no cost as its terms are added. For a long one that would miss the
    // cache, so its positions are first hashed to a few shared counts.
    if len <= indices.len() / 8 || len <= (L3_BYTES / 16).min(8 * indices.len()) {
        return Ok(true);
    }
    let bits = (indices.len() / (LONGEST_RUN / 8)).next_power_of_two().ilog2();
    let counts = &mut *Buffer::<u16>::zeros(1 << bits)?;
    Ok(indices.iter().any(|&index| {
        let hash = (wrap(index, len) as u64).wrapping_mul(SPREAD) >> (u64::BITS - bits);
        counts[hash as usize] += 1;
        usize::from(counts[hash as usize]) > LONGEST_RUN
    }))
}

/// A row of `width` values for each index into an axis of length `len`.
#[derive(Clone, Copy)]
struct Terms<'a, I> {
    values: &'a [u8],
    width: usize,
    indices: &'a [I],
    len: usize,
}

impl<I: Index> Terms<'_, I> {
    /// Folds in those whose indices name one of `rows`, which start at `first_row`. After each, it
    /// calls `folded` with the row and its number among these.
    fn fold_into<T: Number, F: Fold<T>>(
        self,
        first_row: usize,
        rows: &mut [T],
        mut folded: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let (Self { width, indices, len, .. }, values) = (self, cast_slice::<u8, T>(self.values));
        if width == 1 {
            // The processor overlaps so short steps by itself.
            for (&index, &value) in indices.iter().zip(values) {
                let mut row = index.position();
                if row >= rows.len() {
                    std::hint::cold_path();
                    row = wrap(index, len);
                }
                rows[row] = F::combine(rows[row], value);
                folded(row, &mut rows[row..=row])?;
            }
            return Ok(());
        }
        let (count, mut list) =
            (rows.len() / width, Workspace::new(SCATTER_BATCH * 2 * size_of::<usize>()));
        let own: &mut [[usize; 2]] = cast_slice_mut(&mut list);
        vectorize_if_hot::<T, _>(
            #[inline(always)]
            || {
                for (first, batch) in
                    (0..).step_by(SCATTER_BATCH).zip(indices.chunks(SCATTER_BATCH))
                {
                    // Every term is listed and only its own ones are kept, which needs no branch.
                    let mut found = 0;
                    for (term, &index) in (first..).zip(batch) {
                        let row = wrap(index, len).wrapping_sub(first_row);
                        own[found] = [term, row];
                        found += usize::from(row < count);
                    }
                    for (number, &[term, row]) in own[..found].iter().enumerate() {
                        if let Some(&[_, ahead]) = own[..found].get(number + 2 * PREFETCH_ROWS) {
                            prefetch_start(rows.as_ptr().wrapping_add(ahead * width), width);
                        }
                        let totals = &mut rows[row * width..][..width];
                        fold_short_row::<T, F>(totals, &values[term * width..][..width]);
                        folded(row, totals)?;
                    }
                }
                Ok(())
            },
        )
    }
}
