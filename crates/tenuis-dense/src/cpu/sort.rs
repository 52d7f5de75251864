//! Sorting and searching, on integer keys that stand for the elements of any real dtype.

use bytemuck::Pod;
use tenuis_core::device::Flat;
use tenuis_core::kernel::tuning::{RADIX_SORT_FROM, SORT_COST, TOP_K_CANDIDATES};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_core::{DType, Element, Result, Side, with_type};

use super::number::convert;
use super::radix::radix_sort;

/// A key, and the position that it came from.
type Entry = [u64; 2];

/// Evaluates a body with `$T` naming the type that a real dtype is read as.
macro_rules! with_real {
    ($dtype:expr, |$T:ident| $body:expr) => {{
        let dtype = if $dtype == DType::Bool { DType::U8 } else { $dtype };
        with_type!(dtype in [U8, I8, I16, I32, I64, F16, BF16, F32, F64], |$T| $body)
    }};
}

/// A number that orders as the element does, with NaN last and both zeros equal.
#[inline(always)]
fn key<T: Element>(value: T) -> u64 {
    const SIGN: u64 = 1 << 63;
    if T::DTYPE.is_integer() {
        return convert::<T, i64>(value) as u64 ^ SIGN;
    }
    let value = convert::<T, f64>(value) + 0.0;
    let magnitude = if value.is_nan() { f64::NAN.abs() } else { value.abs() }.to_bits();
    if value < 0.0 { SIGN - magnitude } else { SIGN + magnitude }
}

pub(super) fn argsort(
    input: Flat<'_>,
    row_len: usize,
    descending: bool,
    keep: usize,
    out: &mut [i64],
) -> Result<()> {
    let rows = parallel::task_len(row_len.saturating_mul(SORT_COST));
    parallel::try_for_each(out.chunks_mut(rows * keep).enumerate(), |(task, out)| {
        let room = row_len.min(keep.saturating_mul(4).max(TOP_K_CANDIDATES));
        let (mut entries, mut spare) = (Buffer::<Entry>::scratch(room)?, Buffer::scratch(room)?);
        for (row, out) in (task * rows..).zip(out.chunks_exact_mut(keep)) {
            let row = Flat { start: input.start + row * row_len, len: row_len, ..input };
            let count = with_real!(input.dtype(), |T| {
                gather_candidates::<T>(row.as_slice(), descending, keep, &mut entries)
            });
            for (out, entry) in
                out.iter_mut().zip(sorted(&mut entries[..count], &mut spare[..count]))
            {
                *out = entry[1] as i64;
            }
        }
        Ok(())
    })
}

/// Writes entries among which are the `keep` smallest, and returns their number. Equal keys stay
/// in the order of their positions.
fn gather_candidates<T: Element + Pod + PartialOrd>(
    row: &[T],
    descending: bool,
    keep: usize,
    entries: &mut [Entry],
) -> usize {
    // Once `keep` are known, most elements lose against the last of them in one comparison.
    let (mut count, mut last_kept) = (0, None);
    for (&value, position) in row.iter().zip(0..) {
        if last_kept.is_some_and(|last| if descending { value <= last } else { value >= last }) {
            continue;
        }
        if count == entries.len() {
            (count, last_kept) = (keep, Some(row[sift(entries, keep)]));
        }
        entries[count] = [if descending { !key(value) } else { key(value) }, position];
        count += 1;
    }
    count
}

/// Moves the `keep` smallest to the front, in order, and returns the position of the last.
#[inline(never)]
fn sift(entries: &mut [Entry], keep: usize) -> usize {
    let (head, last, _) = entries.select_nth_unstable_by_key(keep - 1, rank);
    head.sort_unstable_by_key(rank);
    last[1] as usize
}

fn rank(&[key, position]: &Entry) -> u128 {
    u128::from(key) << 64 | u128::from(position)
}

fn sorted<'a>(entries: &'a mut [Entry], spare: &'a mut [Entry]) -> &'a [Entry] {
    if entries.len() < RADIX_SORT_FROM {
        entries.sort_unstable_by_key(rank);
        return entries;
    }
    // Only the bits in which the keys differ need passes.
    let least = entries.iter().map(|entry| entry[0]).min().unwrap_or(0);
    let varying = entries.iter().fold(0, |bits, entry| bits | (entry[0] - least));
    let Some(highest) = varying.checked_ilog2() else { return entries };
    let lowest = varying.trailing_zeros();
    radix_sort(entries, spare, highest - lowest + 1, |entry| (entry[0] - least) >> lowest)
}

pub(super) fn search_sorted(sorted: Flat<'_>, needles: Flat<'_>, side: Side, out: &mut [i64]) {
    parallel::for_each_rows(out, 1, SORT_COST, |first, out| {
        with_real!(sorted.dtype(), |T| {
            search::<T>(sorted.as_slice(), &needles.as_slice()[first..], side, out);
        });
    });
}

fn search<T: Element + Pod>(sorted: &[T], needles: &[T], side: Side, out: &mut [i64]) {
    for (out, &needle) in out.iter_mut().zip(needles) {
        let bound = u128::from(key(needle)) + u128::from(side == Side::Right);
        *out = sorted.partition_point(|&value| u128::from(key(value)) < bound) as i64;
    }
}
