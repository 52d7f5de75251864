//! Reading and adding at an index for each element. The indices and what they pick are
//! `[outer, count, inner]`, and each lane of them belongs to one lane of the array.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::sum::{self, LONGEST_RUN};
use tenuis_core::kernel::tuning::RANDOM_ACCESS_COST;
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_core::{DType, Result, with_bytes, with_index, with_type};

use super::index::{check, wrap};
use super::number::Number;

pub(crate) fn gather(input: Flat, lanes: Lanes, indices: Flat, out: &mut Storage) -> Result<()> {
    with_index!(indices.dtype(), |I| {
        let (source, indices) = (input.as_slice::<u8>(), indices.as_slice::<I>());
        let out = out.as_mut_slice::<u8>();
        let is_done = with_bytes!(input.dtype(), |T| {
            gather_as::<T, I>(cast_slice(source), lanes, indices, cast_slice_mut(out))
        });
        if is_done { Ok(()) } else { check(indices, lanes.len) }
    })
}

/// Returns whether all indices were in range.
fn gather_as<T: Pod + Send + Sync, I: Index>(
    source: &[T],
    lanes: Lanes,
    indices: &[I],
    out: &mut [T],
) -> bool {
    let (Lanes { outer, len, inner }, is_done) = (lanes, AtomicBool::new(true));
    let block = indices.len() / outer;
    parallel::for_each_rows(out, inner, inner * RANDOM_ACCESS_COST, |first, mut out| {
        let (mut number, mut skipped) = (first * inner / block, first * inner % block);
        while !out.is_empty() {
            let (table, part) =
                (&source[number * len * inner..][..len * inner], std::mem::take(&mut out));
            let picked;
            (picked, out) = part.split_at_mut(part.len().min(block - skipped));
            let indices = &indices[number * block + skipped..][..picked.len()];
            if for_each_place(indices, lanes, |at, place| picked[at] = table[place]).is_none() {
                is_done.store(false, Ordering::Relaxed);
            }
            (number, skipped) = (number + 1, 0);
        }
    });
    is_done.into_inner()
}

/// Calls `visit` with the number of each index, in whole rows of one block, and the place in that
/// block which it names. Stops with `None` at one that is out of range.
#[inline(always)]
pub(super) fn for_each_place<I: Index>(
    indices: &[I],
    Lanes { len, inner, .. }: Lanes,
    mut visit: impl FnMut(usize, usize),
) -> Option<()> {
    let position = |index: I| {
        Some(index.position()).filter(|&position| position < len).or_else(|| {
            std::hint::cold_path();
            Some(wrap(index, len)).filter(|&position| position < len)
        })
    };
    if inner == 1 {
        for (at, &index) in indices.iter().enumerate() {
            visit(at, position(index)?);
        }
        return Some(());
    }
    for (row, indices) in indices.chunks_exact(inner).enumerate() {
        for (column, &index) in indices.iter().enumerate() {
            visit(row * inner + column, position(index)? * inner + column);
        }
    }
    Some(())
}

/// The reverse of [`gather`], for `i32`, `i64`, `f32` and `f64`.
pub(crate) fn scatter_add(
    values: Flat,
    lanes: Lanes,
    indices: Flat,
    target: &mut Storage,
) -> Result<()> {
    let (dtype, block) = (values.dtype(), indices.len / lanes.outer);
    let (values, sums_bytes) = (values.as_slice::<u8>(), lanes.len * lanes.inner * dtype.size());
    let may_drift = dtype == DType::F32 && block / lanes.inner > LONGEST_RUN;
    let cost = block * RANDOM_ACCESS_COST;
    parallel::try_for_each_rows(target.as_mut_slice::<u8>(), sums_bytes, cost, |first, sums| {
        with_index!(indices.dtype(), |I| {
            let terms = indices.as_slice::<I>()[first * block..].chunks_exact(block);
            let terms = terms
                .zip(values[first * block * dtype.size()..].chunks_exact(block * dtype.size()));
            sums.chunks_exact_mut(sums_bytes).zip(terms).try_for_each(
                |(sums, (indices, values))| {
                    let is_done = match may_drift {
                        true => {
                            add_in_runs(cast_slice(values), lanes, indices, cast_slice_mut(sums))?
                        }
                        false => with_type!(dtype in [I32, I64, F32, F64], |T| {
                            add::<T, I>(cast_slice(values), lanes, indices, cast_slice_mut(sums))
                        }),
                    };
                    if is_done { Ok(()) } else { check(indices, lanes.len) }
                },
            )
        })
    })
}

fn add<T: Number, I: Index>(values: &[T], lanes: Lanes, indices: &[I], sums: &mut [T]) -> bool {
    let values = &values[..indices.len()];
    for_each_place(indices, lanes, |at, place| sums[place] = sums[place].plus(values[at])).is_some()
}

fn add_in_runs<I: Index>(
    values: &[f32],
    lanes: Lanes,
    indices: &[I],
    sums: &mut [f32],
) -> Result<bool> {
    let (mut is_done, shape) = (false, [sums.len(), 1]);
    sum::scatter(sums, shape, |sums, mut counter| {
        let mut outcome = Ok(());
        let add = |at: usize, place: usize| {
            sums[place] += values[at];
            if let Err(error) = counter.count(place, &mut sums[place..=place]) {
                outcome = Err(error);
            }
        };
        is_done = for_each_place(indices, lanes, add).is_some();
        outcome
    })?;
    Ok(is_done)
}
