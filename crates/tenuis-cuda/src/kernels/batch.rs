//! The two products of a small sparse batch: `batch.cu`.

use tenuis_core::device::{CsrParts, Flat, IdBags};
use tenuis_core::kernel::Storage;
use tenuis_core::{DType, Result};

use super::arguments::{
    Array, BLOCK_SIZE, Divisor, Pointer, TILE_SIZE, kind, packing, stored_pack_len,
};
use super::sort;
use crate::gpu::Gpu;
use crate::twin::twins;

twins! {
    const WIDEST_TEAM: usize = 16;

    struct SmallBatch {
        ids: Array,
        entries: usize,
        offsets: Array,
        bags: usize,
        bag_len: Divisor,
        weights: Array,
        dense: Array,
        width: usize,
        team: i32,
        out: Array,
        order: Array,
        distinct: Array,
        count: Pointer<i64>,
    }
}

/// A block takes its slabs in turn, so wide rows are better spread over the card.
const WIDEST: usize = 1024;

impl SmallBatch {
    /// With the variant of the kernel that suits it.
    fn over(ids: Flat<'_>, dense: Flat<'_>, width: usize) -> (Self, String) {
        let (shape, columns) = packing(&[dense.into()], &[width], stored_pack_len(dense.dtype()));
        let team = (width / columns).next_power_of_two().min(WIDEST_TEAM) as i32;
        let (entries, variant) = (ids.len, format!("{shape}_{}", kind(dense.dtype())));
        let (ids, dense) = (ids.into(), dense.into());
        (Self { ids, entries, dense, width, team, ..Self::default() }, variant)
    }
}

/// Whether [`spmm`] saves a launch, and the rows are few and, on average, short.
pub(super) fn suits(matrix: CsrParts<'_>, width: usize) -> bool {
    const MOST_ROWS: usize = 512;
    let (rows, entries) = (matrix.indptr.len - 1, matrix.indices.len);
    let most = IdBags::MOST_IDS.min(rows * BLOCK_SIZE);
    rows <= MOST_ROWS && width <= WIDEST && (TILE_SIZE - rows..=most).contains(&entries)
}

pub(super) fn spmm(
    gpu: &Gpu,
    matrix: CsrParts<'_>,
    dense: Flat<'_>,
    width: usize,
    out: Array,
) -> Result<()> {
    let (job, variant) = SmallBatch::over(matrix.indices, dense, width);
    let job =
        SmallBatch { offsets: matrix.indptr.into(), weights: matrix.values.into(), out, ..job };
    gpu.launch_blocks(&job, format_args!("by_bag_{variant}"), matrix.indptr.len - 1)
}

/// The results get room for the most ids that there can be, so the one wait comes last.
pub(super) fn sum_by_id(
    gpu: &Gpu,
    IdBags { ids, limit, offsets, weights }: IdBags<'_>,
    dense: Flat<'_>,
    width: usize,
    index: DType,
) -> Result<Option<[Storage; 2]>> {
    if width > WIDEST {
        return Ok(None);
    }
    let (most, bags, device) = (ids.len.min(limit), dense.len / width, dense.storage.device());
    let sorted = sort::sort_positions(gpu, ids.into(), ids.len, limit)?;
    let mut distinct = Storage::scratch(index, most, device)?;
    let mut sums = Storage::scratch(dense.dtype(), most * width, device)?;
    let count = gpu.temporary(DType::I64, 1)?;
    let (job, variant) = SmallBatch::over(ids, dense, width);
    let job = SmallBatch {
        ids: sorted.positions.array(),
        offsets: offsets.map(Array::from).unwrap_or_default(),
        bags,
        bag_len: ids.len.div_ceil(bags).into(),
        weights: weights.map(Array::from).unwrap_or_default(),
        out: (&mut sums).into(),
        order: sorted.order.array(),
        distinct: (&mut distinct).into(),
        count: count.pointer(),
        ..job
    };
    gpu.launch_teams(&job, format_args!("by_id_{variant}"), ids.len, job.team as usize)?;
    let count = gpu.fetch(count.array(), 0)? as usize;
    Ok(Some([distinct.truncated(count), sums.truncated(count * width)]))
}
