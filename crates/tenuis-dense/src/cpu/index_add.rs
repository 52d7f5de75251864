//! Adding rows at given positions.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::sum::{self, LONGEST_RUN};
use tenuis_core::kernel::tuning::PREFETCH_ROWS;
use tenuis_core::kernel::tuning::SCATTER_WIDE_ROW_BYTES;
use tenuis_core::kernel::{Buffer, Index, Storage, parallel};
use tenuis_core::{DType, Result, with_index, with_type};

use super::fold::{Sum, fold_row};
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
                terms.add_to(first_row, rows, |row, sums| counter.count(row, sums))
            });
        }
        with_type!(dtype in [U8, I8, I16, I32, I64, F32, F64], |T| {
            terms.add_to(first_row, cast_slice_mut::<u8, T>(rows), |_, _| Ok(()))
        })
    };
    let target = target.as_mut_slice::<u8>();
    if lanes.outer == 1 && row_bytes >= SCATTER_WIDE_ROW_BYTES {
        // Each task reads all indices and adds to its own rows. A row gets its values in their
        // order whichever task owns it, so this cut may follow the number of threads.
        let tasks = (added / parallel::TASK_COST).max(1);
        let tasks = if tasks > 1 { tasks.min(parallel::threads()) } else { 1 };
        let rows = lanes.len.div_ceil(tasks);
        let parts = target.chunks_mut(rows * row_bytes).enumerate();
        return parallel::try_for_each(parts, |(task, part)| add(values, task * rows, part));
    }
    let block_bytes = lanes.len * row_bytes;
    parallel::try_for_each_rows(target, block_bytes, added, |first, blocks| {
        let mut blocks = (first..).zip(blocks.chunks_exact_mut(block_bytes));
        blocks.try_for_each(|(block, rows)| {
            add(&values[block * indices.len() * row_bytes..], 0, rows)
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
    if len <= indices.len() / 8 {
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
    /// Adds those whose indices name one of `rows`, which start at `first_row`. After each, it
    /// calls `added` with the row and its number among these.
    fn add_to<T: Number>(
        self,
        first_row: usize,
        rows: &mut [T],
        mut added: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let (Self { width, indices, len, .. }, values) = (self, cast_slice::<u8, T>(self.values));
        let row_of = |index: I| wrap(index, len).wrapping_sub(first_row);
        if width == 1 {
            // The processor overlaps so short steps by itself.
            for (&index, &value) in indices.iter().zip(values) {
                let row = row_of(index);
                rows[row] = rows[row].plus(value);
                added(row, &mut rows[row..=row])?;
            }
            return Ok(());
        }
        let count = rows.len() / width;
        for (number, (&index, values)) in indices.iter().zip(values.chunks_exact(width)).enumerate()
        {
            let ahead = indices.get(number + 2 * PREFETCH_ROWS).map(|&index| row_of(index));
            if let Some(ahead) = ahead.filter(|&row| row < count) {
                prefetch_start(&raw const rows[ahead * width], width);
            }
            let row = row_of(index);
            if row < count {
                let sums = &mut rows[row * width..][..width];
                fold_row::<T, T, Sum>(sums, values);
                added(row, sums)?;
            }
        }
        Ok(())
    }
}
