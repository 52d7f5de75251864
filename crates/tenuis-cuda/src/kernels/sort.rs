//! Sorting and searching: `sort.cu`.

use std::mem;

use tenuis_core::backend::Span;
use tenuis_core::device::Flat;
use tenuis_core::kernel::Layout;
use tenuis_core::{DType, Result, Side};

use super::arguments::{Array, Divisor, Pointer, TILE_SIZE};
use super::map;
use super::scan;
use super::walk::Strided;
use crate::gpu::{Gpu, Temporary};
use crate::twin::twins;

twins! {
    const DIGIT_BITS: usize = 8;

    struct SortKeys {
        input: Array,
        keys: Pointer<u64>,
        varying_bits: Pointer<u64>,
        count: usize,
        is_descending: bool,
    }

    struct Sort {
        keys: Pointer<u64>,
        positions: Pointer<i64>,
        sorted_keys: Pointer<u64>,
        sorted_positions: Pointer<i64>,
        counts: Pointer<i64>,
        rows: usize,
        row_len: Divisor,
        tiles: Divisor,
        shift: u32,
    }

    struct SearchSorted {
        sorted: Array,
        len: usize,
        needles: Array,
        out: Pointer<i64>,
        count: usize,
        after_equals: bool,
    }
}

/// Up to here, comparing all pairs of a row costs less than the passes of a radix sort.
const SHORT_ROW: usize = 512;

pub(super) fn argsort(
    gpu: &Gpu,
    input: Flat<'_>,
    row_len: usize,
    is_descending: bool,
    keep: usize,
    out: Array,
) -> Result<()> {
    let (dtype, count, rows) = (input.dtype(), input.len, input.len / row_len);
    if keep < row_len {
        let all = gpu.temporary(DType::I64, count)?;
        argsort(gpu, input, row_len, is_descending, row_len, all.array())?;
        let first = Layout::contiguous([rows, row_len].into()).slice(1, Span::run(0, keep));
        let kept = Layout::contiguous([rows, keep].into());
        return map::copy(gpu, Strided(all.array(), &first), Strided(out, &kept));
    }
    let keys = gpu.temporary(DType::I64, count)?;
    // Most `i64`s are positions, whose upper bytes are all alike. Learning that takes a wait for
    // the device, and saves about half of the passes.
    let varying = (dtype == DType::I64 && row_len > SHORT_ROW).then(|| gpu.word(0)).transpose()?;
    let varying_bits = varying.as_ref().map(Temporary::pointer).unwrap_or_default();
    let job =
        SortKeys { input: input.into(), keys: keys.pointer(), varying_bits, count, is_descending };
    gpu.launch_over(&job, "run", count)?;
    let bits = match varying {
        Some(word) => gpu.fetch(word.array(), 0)? as u64,
        None => u64::MAX >> (64 - 8 * dtype.widened().size()),
    };
    sort(gpu, keys, bits, rows, row_len, out).map(drop)
}

/// The bits in which numbers below `limit` can differ.
pub(super) fn bits_below(limit: usize) -> u64 {
    (limit as u64).checked_next_power_of_two().unwrap_or(0).wrapping_sub(1)
}

/// Sorts rows of keys that differ in `bits` alone, and writes where each came from to `out`.
pub(super) fn sort(
    gpu: &Gpu,
    mut keys: Temporary,
    bits: u64,
    rows: usize,
    row_len: usize,
    out: Array,
) -> Result<Temporary> {
    let (count, tiles) = (rows * row_len, row_len.div_ceil(TILE_SIZE));
    let mut spare_keys = gpu.temporary(DType::I64, count)?;
    let mut job = Sort { rows, row_len: row_len.into(), tiles: tiles.into(), ..Sort::default() };
    if row_len <= SHORT_ROW {
        (job.keys, job.sorted_keys) = (keys.pointer(), spare_keys.pointer());
        job.sorted_positions = out.pointer();
        return gpu.launch_over(&job, "by_counting", count).map(|()| spare_keys);
    }

    let counts_len = (rows * tiles) << DIGIT_BITS;
    let counts = gpu.temporary(DType::I64, counts_len)?;
    let spare_positions = gpu.temporary(DType::I64, count)?;
    // Even equal keys need one pass, to give their positions.
    let varies = |&shift: &u32| shift == 0 || !(bits >> shift).is_multiple_of(1 << DIGIT_BITS);
    let shifts: Vec<_> = (0..u64::BITS).step_by(DIGIT_BITS).filter(varies).collect();
    for (&shift, later_passes) in shifts.iter().zip((0..shifts.len()).rev()) {
        job = Sort {
            keys: keys.pointer(),
            positions: job.sorted_positions,
            sorted_keys: spare_keys.pointer(),
            sorted_positions: [out.pointer(), spare_positions.pointer()][later_passes % 2],
            counts: counts.pointer(),
            shift,
            ..job
        };
        gpu.launch_blocks(&job, "count_digits", rows * tiles)?;
        scan::accumulate(gpu, counts.array(), counts_len)?;
        gpu.launch_blocks(&job, "move_keys", rows * tiles)?;
        mem::swap(&mut keys, &mut spare_keys);
    }
    Ok(keys)
}

/// Both arrays come with their lengths.
pub(super) fn search_sorted(
    gpu: &Gpu,
    (sorted, len): (Array, usize),
    (needles, count): (Array, usize),
    side: Side,
    out: Array,
) -> Result<()> {
    let (out, after_equals) = (out.pointer(), side == Side::Right);
    gpu.launch_over(&SearchSorted { sorted, len, needles, out, count, after_equals }, "run", count)
}
