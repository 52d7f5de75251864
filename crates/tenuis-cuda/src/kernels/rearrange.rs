//! Picking the rows of a sparse matrix, and its transposed product: `rearrange.cu`.

use tenuis_core::backend::element_count;
use tenuis_core::device::{Accelerator, CsrParts, Flat};
use tenuis_core::kernel::{Index, Storage};
use tenuis_core::{DType, Result, with_index};

use super::arguments::{Array, BLOCK_SIZE, Pointer, TILE_SIZE};
use super::{scan, segments, sort};
use crate::gpu::Gpu;
use crate::memory::read_on_host;
use crate::twin::twins;

twins! {
    struct CsrMatrix {
        offsets: Array,
        rows: usize,
        columns: Array,
        values: Array,
    }

    struct PickRows {
        matrix: CsrMatrix,
        picks: Pointer<i64>,
        starts: Pointer<i64>,
        out: CsrMatrix,
        entries: usize,
    }

    struct ByColumn {
        matrix: CsrMatrix,
        entries: usize,
        sorted_columns: Array,
        order: Array,
        counts: Pointer<i64>,
        counts_from_start: bool,
        transpose: CsrMatrix,
        occupied: Array,
    }
}

impl From<CsrParts<'_>> for CsrMatrix {
    fn from(CsrParts { indptr, indices, values }: CsrParts<'_>) -> Self {
        let (offsets, columns, values) = (indptr.into(), indices.into(), values.into());
        Self { offsets, rows: indptr.len - 1, columns, values }
    }
}

pub(super) fn take_rows(gpu: &Gpu, matrix: CsrParts<'_>, picks: Flat<'_>) -> Result<[Storage; 3]> {
    let (rows, dtype, device) = (picks.len, matrix.values.dtype(), picks.storage.device());
    let starts = gpu.temporary(DType::I64, rows + 1)?;
    let job = PickRows {
        matrix: matrix.into(),
        picks: Array::from(picks).pointer(),
        starts: starts.pointer(),
        out: CsrMatrix { rows, ..CsrMatrix::default() },
        entries: 0,
    };
    let entries = match starts_on_host(gpu, matrix.indptr, picks)? {
        Some(known) => {
            gpu.context.upload(bytemuck::cast_slice(&known), starts.array().address())?;
            known[rows]
        }
        None => {
            gpu.launch_over(&job, "measure", rows + 1)?;
            scan::accumulate(gpu, starts.array(), rows + 1)?;
            gpu.fetch(starts.array(), rows)?
        }
    } as usize;

    let index = DType::index_for(entries.max(rows)).promote(matrix.indices.dtype());
    let indptr = Storage::scratch(index, rows + 1, device)?;
    let indices = Storage::scratch(index, entries, device)?;
    let values = Storage::scratch(dtype, entries, device)?;
    let out = CsrParts { indptr: indptr.flat(), indices: indices.flat(), values: values.flat() };
    let job = PickRows { out: out.into(), entries, ..job };
    gpu.launch_over(&job, dtype.size(), entries.max(rows + 1))?;
    Ok([indptr, indices, values])
}

/// The offsets of the picked rows, if the picks came from the host. That takes no launch, and no
/// wait once the host has the matrix's offsets.
fn starts_on_host(gpu: &Gpu, indptr: Flat<'_>, picks: Flat<'_>) -> Result<Option<Vec<i64>>> {
    /// More are measured sooner by the device, for all its wait.
    const MOST_PICKS: usize = 1 << 13;
    fn starts<I: Index>(offsets: &[I], picks: &[i64]) -> Vec<i64> {
        let len = |row: usize| (offsets[row + 1].position() - offsets[row].position()) as i64;
        let ends = picks.iter().scan(0, |end, &row| {
            *end += len(row as usize);
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }
    if picks.len > MOST_PICKS {
        return Ok(None);
    }
    let found = read_on_host(picks, |picks| {
        gpu.keep_on_host(indptr.storage)?;
        Ok(read_on_host(indptr, |offsets| {
            with_index!(offsets.dtype(), |I| starts::<I>(offsets.as_slice(), picks.as_slice()))
        }))
    });
    found.unwrap_or(Ok(None))
}

/// Sorts the entries by column, which makes the transpose's occupied rows, and multiplies by those.
pub(super) fn transposed_spmm(
    gpu: &Gpu,
    matrix: CsrParts<'_>,
    columns: usize,
    dense: Flat<'_>,
    width: usize,
) -> Result<[Storage; 2]> {
    /// Up to here, the blocks count each other's entries again in less time than a scan takes.
    const FEW_TILES: usize = 8;
    let (entries, dtype, device) = (matrix.values.len, dense.dtype(), dense.storage.device());
    let sorted = sort::sort_positions(gpu, matrix.indices.into(), entries, columns)?;

    let index = DType::index_for(matrix.indptr.len.max(entries));
    let indices = Storage::scratch(index, entries, device)?;
    let values = Storage::scratch(dtype, entries, device)?;
    let (columns, moved) = ((&indices).into(), (&values).into());
    let tiles = entries.div_ceil(TILE_SIZE);
    let counts = gpu.temporary(DType::I64, tiles)?;
    let job = ByColumn {
        matrix: matrix.into(),
        entries,
        sorted_columns: sorted.positions.array(),
        order: sorted.order.array(),
        counts: counts.pointer(),
        counts_from_start: tiles <= FEW_TILES,
        transpose: CsrMatrix { columns, values: moved, ..CsrMatrix::default() },
        occupied: Array::default(),
    };
    gpu.launch_blocks(&job, dtype.size(), entries.div_ceil(BLOCK_SIZE))?;
    if !job.counts_from_start {
        scan::accumulate(gpu, counts.array(), tiles)?;
    }
    let rows = gpu.fetch(counts.array(), tiles - 1)? as usize;

    let indptr = Storage::scratch(index, rows + 1, device)?;
    let occupied = Storage::scratch(matrix.indices.dtype(), rows, device)?;
    let sums = Storage::scratch(dtype, element_count(&[rows, width])?, device)?;
    let transpose =
        CsrParts { indptr: indptr.flat(), indices: indices.flat(), values: values.flat() };
    let job = ByColumn { transpose: transpose.into(), occupied: (&occupied).into(), ..job };
    gpu.launch_blocks(&job, "name_rows", tiles)?;
    segments::spmm(gpu, transpose, dense, width, (&sums).into())?;
    Ok([occupied, sums])
}
