//! Writing at given positions. Each place is written by one task, in the order of the indices.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::tuning::{RANDOM_ACCESS_COST, SCATTER_WIDE_ROW_BYTES};
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_core::{Result, with_bytes, with_index};

use super::gather::for_each_place;
use super::index::{check, wrap};

/// The indices and the values are `[outer, count, inner]`.
pub(crate) fn assign_elements(
    values: Flat,
    lanes: Lanes,
    indices: Flat,
    target: &mut Storage,
) -> Result<()> {
    let (dtype, values, target) =
        (values.dtype(), values.as_slice::<u8>(), target.as_mut_slice::<u8>());
    with_index!(indices.dtype(), |I| with_bytes!(dtype, |T| {
        elements_as::<T, I>(cast_slice(values), lanes, indices.as_slice(), cast_slice_mut(target))
    }))
}

fn elements_as<T: Pod + Send + Sync, I: Index>(
    values: &[T],
    lanes: Lanes,
    indices: &[I],
    target: &mut [T],
) -> Result<()> {
    let (block, len) = (indices.len() / lanes.outer, lanes.len * lanes.inner);
    parallel::try_for_each_rows(target, len, block * RANDOM_ACCESS_COST, |first, blocks| {
        (first..).zip(blocks.chunks_exact_mut(len)).try_for_each(|(number, out)| {
            let (indices, values) =
                (&indices[number * block..][..block], &values[number * block..][..block]);
            match for_each_place(indices, lanes, |at, place| out[place] = values[at]) {
                Some(()) => Ok(()),
                None => check(indices, lanes.len),
            }
        })
    })
}

/// The indices are `[count]`, and the values `[outer, count, inner]`.
pub(crate) fn assign_slices(
    values: Flat,
    lanes: Lanes,
    indices: Flat,
    target: &mut Storage,
) -> Result<()> {
    let (dtype, values, target) =
        (values.dtype(), values.as_slice::<u8>(), target.as_mut_slice::<u8>());
    with_index!(indices.dtype(), |I| {
        check::<I>(indices.as_slice(), lanes.len)?;
        with_bytes!(dtype, |T| slices_as::<T, I>(
            cast_slice(values),
            lanes,
            indices.as_slice(),
            cast_slice_mut(target)
        ));
    });
    Ok(())
}

fn slices_as<T: Pod + Send + Sync, I: Index>(
    values: &[T],
    lanes: Lanes,
    indices: &[I],
    target: &mut [T],
) {
    let (Lanes { outer, len, inner }, block) = (lanes, indices.len() * lanes.inner);
    // Writes those whose indices name one of `rows`, which start at `first`.
    let write = |values: &[T], first: usize, rows: &mut [T]| {
        if inner == 1 {
            return indices
                .iter()
                .zip(values)
                .for_each(|(&index, &value)| rows[wrap(index, len)] = value);
        }
        let count = rows.len() / inner;
        for (&index, values) in indices.iter().zip(values.chunks_exact(inner)) {
            let row = wrap(index, len).wrapping_sub(first);
            if row < count {
                rows[row * inner..][..inner].copy_from_slice(values);
            }
        }
    };
    if outer == 1 && inner * size_of::<T>() >= SCATTER_WIDE_ROW_BYTES {
        let rows = len.div_ceil((block / parallel::TASK_COST).clamp(1, parallel::threads()));
        return parallel::for_each(target.chunks_mut(rows * inner).enumerate(), |(task, part)| {
            write(values, task * rows, part);
        });
    }
    parallel::for_each_rows(target, len * inner, block, |first, blocks| {
        for (number, rows) in (first..).zip(blocks.chunks_exact_mut(len * inner)) {
            write(&values[number * block..], 0, rows);
        }
    });
}
