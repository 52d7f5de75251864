//! Kernels that make positions or follow them.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenuis_core::backend::resolve_position;
use tenuis_core::device::{Flat, Lanes, index_error};
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::{PREFETCH_ROWS, RANDOM_ACCESS_COST};
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_core::{DType, Result, with_bytes, with_index};

use super::rows::with_row_copy;
use super::strided::prefetch_start;

pub(super) fn iota(out: &mut Storage) {
    with_index!(out.dtype(), |I| {
        parallel::for_each_rows(out.as_mut_slice::<I>(), 1, 1, |first, out| {
            out.iter_mut().enumerate().for_each(|(at, out)| *out = I::at(first + at));
        });
    });
}

/// Whether all lie in `0..len`.
pub(crate) fn are_positions(indices: &[i64], len: usize) -> bool {
    vectorize(
        #[inline(always)]
        |_| indices.iter().fold(0, |most, index| most.max(index.position())) < len,
    )
}

pub(super) fn check<I: Index>(indices: &[I], len: usize) -> Result<()> {
    let is_bad = |&index: &I| resolve_position(index.into(), len).is_none();
    // A search that may stop early does not vectorise, so it runs only to name the culprit.
    let any_bad = vectorize(
        #[inline(always)]
        |_| indices.iter().fold(false, |any, index| any | is_bad(index)),
    );
    match any_bad.then(|| indices.iter().find(|index| is_bad(index))).flatten() {
        Some(&index) => Err(index_error(index.into(), len)),
        None => Ok(()),
    }
}

/// The position of an index, which is `len` or more if it does not pass [`check`].
#[inline(always)]
pub(super) fn wrap<I: Index>(index: I, len: usize) -> usize {
    index.position().wrapping_add(if index < I::at(0) { len } else { 0 })
}

pub(super) fn take(
    input: Flat<'_>,
    lanes: Lanes,
    indices: Flat<'_>,
    out: &mut Storage,
) -> Result<()> {
    let (dtype, source, out) = (input.dtype(), input.as_slice(), out.as_mut_slice());
    with_index!(indices.dtype(), |I| take_by::<I>(dtype, source, lanes, indices.as_slice(), out))
}

pub(super) fn take_by<I: Index>(
    dtype: DType,
    source: &[u8],
    lanes: Lanes,
    indices: &[I],
    out: &mut [u8],
) -> Result<()> {
    // Single elements are checked as they are picked: a pass of its own would take as long.
    if lanes.inner != 1 || out.is_empty() {
        check(indices, lanes.len)?;
    }
    let (row_bytes, cost) = (lanes.inner * dtype.size(), lanes.inner + RANDOM_ACCESS_COST);
    let is_any_bad = AtomicBool::new(false);
    parallel::for_each_rows(out, row_bytes, cost, |first, mut out: &mut [u8]| {
        let (mut outer, mut skipped) = (first / indices.len(), first % indices.len());
        while !out.is_empty() {
            let table = &source[outer * lanes.len * row_bytes..][..lanes.len * row_bytes];
            let (indices, part) = (&indices[skipped..], std::mem::take(&mut out));
            let rows;
            (rows, out) = part.split_at_mut(part.len().min(indices.len() * row_bytes));
            if lanes.inner != 1 {
                pick_rows(table, row_bytes, indices, rows);
            } else if with_bytes!(dtype, |T| pick::<T, I>(table, indices, rows)).is_none() {
                is_any_bad.store(true, Ordering::Relaxed);
            }
            (outer, skipped) = (outer + 1, 0);
        }
    });
    if is_any_bad.into_inner() { check(indices, lanes.len) } else { Ok(()) }
}

/// Stops with `None` at an index that is out of range.
fn pick<T: Pod, I: Index>(table: &[u8], indices: &[I], out: &mut [u8]) -> Option<()> {
    let table: &[T] = cast_slice(table);
    for (out, &index) in cast_slice_mut::<u8, T>(out).iter_mut().zip(indices) {
        *out = *table.get(index.position()).or_else(|| {
            std::hint::cold_path();
            table.get(wrap(index, table.len()))
        })?;
    }
    Some(())
}

fn pick_rows<I: Index>(table: &[u8], row_bytes: usize, indices: &[I], out: &mut [u8]) {
    with_row_copy!(row_bytes, |copy| pick_rows_by(table, row_bytes, indices, out, copy));
}

fn pick_rows_by<I: Index>(
    table: &[u8],
    row_bytes: usize,
    indices: &[I],
    out: &mut [u8],
    copy: impl Fn(&mut [u8], &[u8]),
) {
    let len = table.len() / row_bytes;
    let start = |index| wrap(index, len) * row_bytes;
    for (position, (out, &index)) in out.chunks_exact_mut(row_bytes).zip(indices).enumerate() {
        if let Some(&ahead) = indices.get(position + PREFETCH_ROWS) {
            prefetch_start(table.as_ptr().wrapping_add(start(ahead)), row_bytes);
        }
        copy(out, &table[start(index)..][..row_bytes]);
    }
}
