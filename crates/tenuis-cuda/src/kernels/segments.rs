//! Sparse products, segment reductions and scatter-add: `segments.cu`.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{CsrParts, Flat, Lanes};
use tenuis_core::{DType, Result, ensure};

use super::arguments::{
    Array, BLOCK_SIZE, Code, Divisor, Pointer, TILE_SIZE, WARP_SIZE, kind, packing,
    stored_pack_len, wide,
};
use crate::gpu::Gpu;
use crate::memory::kept_partition;
use crate::twin::twins;

twins! {
    struct Segments {
        op: Code<ReduceOp>,
        offsets: Array,
        segments: usize,
        last_offset: usize,
        sources: Array,
        weights: Array,
        input: Array,
        input_rows: usize,
        out: Array,
        adds_to_out: bool,
        batches: usize,
        width: usize,
        tiles: Divisor,
        tile_len: i32,
        slabs: Divisor,
        team: i32,
        first_segments: Pointer<i64>,
        is_partitioned: bool,
        heads: Array,
        tails: Array,
    }
}

pub(super) fn segment_reduce(
    gpu: &Gpu,
    op: ReduceOp,
    input: Flat<'_>,
    width: usize,
    offsets: Flat<'_>,
    out: Array,
) -> Result<()> {
    let job = Segments::over(input, width, offsets, out);
    fold(gpu, op, job, job.input_rows)
}

pub(super) fn spmm(
    gpu: &Gpu,
    matrix: CsrParts<'_>,
    dense: Flat<'_>,
    width: usize,
    out: Array,
) -> Result<()> {
    let (sources, weights) = (matrix.indices.into(), matrix.values.into());
    let job = Segments { sources, weights, ..Segments::over(dense, width, matrix.indptr, out) };
    let entries = matrix.values.len;
    let (job, is_small) = job.tiled(gpu, entries);
    if is_small {
        return fold(gpu, ReduceOp::Sum, job, entries);
    }
    let partition = kept_partition(matrix.indptr, entries, || {
        let partition = gpu.temporary(DType::I64, job.tiles() + 1)?;
        job.partition(gpu, partition.array()).map(|()| partition)
    })?;
    fold_tiles(gpu, ReduceOp::Sum, job, partition.array(), true)
}

/// Adds the rows `order[offsets[s]..offsets[s + 1]]` of `values` to position `s` of the target.
pub(super) fn add_groups(
    gpu: &Gpu,
    values: Array,
    (order, count): (Array, usize),
    offsets: Array,
    lanes: Lanes,
    target: Array,
) -> Result<()> {
    let job = Segments {
        offsets,
        segments: lanes.len,
        sources: order,
        input: values,
        input_rows: count,
        out: target,
        adds_to_out: true,
        batches: lanes.outer,
        width: lanes.inner,
        ..Segments::default()
    };
    fold(gpu, ReduceOp::Sum, job, count)
}

impl Segments {
    fn over(input: Flat<'_>, width: usize, offsets: Flat<'_>, out: Array) -> Self {
        Self {
            offsets: offsets.into(),
            segments: offsets.len - 1,
            input: input.into(),
            input_rows: input.len / width,
            out,
            batches: 1,
            width,
            ..Self::default()
        }
    }

    /// The kernel's `Shape`, and how many columns a thread then takes.
    fn shape(&self, op: ReduceOp) -> (&'static str, usize) {
        if op != ReduceOp::Sum || !self.input.dtype().is_float() {
            ("general", 1)
        } else if self.width == 1 {
            ("vector", 1)
        } else {
            packing(&[self.input], &[self.width], stored_pack_len(self.input.dtype()))
        }
    }

    /// With the line of entries and marks cut into tiles, and whether those are no more than it
    /// takes to fill the card. The kernel clamps the offsets to `entries`.
    fn tiled(self, gpu: &Gpu, entries: usize) -> (Self, bool) {
        const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
        let filling = gpu.context.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR;
        let line_len = self.segments + entries;
        // What fits one tile stays whole, which spares the launch that joins tiles.
        let part = if line_len <= TILE_SIZE { line_len } else { line_len.div_ceil(filling) };
        let len = part.next_multiple_of(BLOCK_SIZE).min(TILE_SIZE);
        let (tiles, tile_len) = (line_len.div_ceil(len).into(), len as i32);
        (Self { last_offset: entries, tiles, tile_len, ..self }, part <= TILE_SIZE)
    }

    fn tiles(&self) -> usize {
        self.tiles.value()
    }

    fn partition(self, gpu: &Gpu, out: Array) -> Result<()> {
        let job = Self { first_segments: out.pointer(), ..self };
        gpu.launch_over(&job, "partition", self.tiles() + 1)
    }
}

fn fold(gpu: &Gpu, op: ReduceOp, job: Segments, entries: usize) -> Result<()> {
    let (job, is_small) = job.tiled(gpu, entries);
    let partition = gpu.temporary(DType::I64, job.tiles() + 1)?;
    if !is_small {
        job.partition(gpu, partition.array())?;
    }
    fold_tiles(gpu, op, job, partition.array(), !is_small)
}

/// The kernel fills `partition` if the job is not partitioned yet.
fn fold_tiles(
    gpu: &Gpu,
    op: ReduceOp,
    job: Segments,
    partition: Array,
    is_partitioned: bool,
) -> Result<()> {
    let Segments { batches, width, input_rows, .. } = job;
    let (dtype, (shape, columns)) = (job.input.dtype(), job.shape(op));
    ensure!(
        shape == "vector" || job.sources.address() == 0 || input_rows >> u32::BITS == 0,
        Unsupported,
        "a GPU cannot gather from {input_rows} rows, which is 2^32 or more; split the operand"
    );
    let team = (width / columns).next_power_of_two().min(WARP_SIZE);
    let slabs = width.div_ceil(team * columns);

    let tiles = job.tiles();
    let parts = batches * tiles * width;
    let (heads, tails) = (gpu.temporary(wide(dtype), parts)?, gpu.temporary(wide(dtype), parts)?);
    let job = Segments {
        op: op.into(),
        slabs: slabs.into(),
        team: team as i32,
        first_segments: partition.pointer(),
        is_partitioned,
        heads: heads.array(),
        tails: tails.array(),
        ..job
    };
    gpu.launch_blocks(&job, format_args!("{shape}_{}", kind(dtype)), batches * slabs * tiles)?;
    if tiles == 1 {
        return Ok(());
    }
    // Lanes that have no column of their own help to walk a long segment's tiles.
    let team = (WARP_SIZE / width.next_power_of_two()).max(1);
    let join = Segments { team: team as i32, ..job };
    gpu.launch_teams(&join, format_args!("join_{}", kind(dtype)), parts, team)
}
