//! Thin products of halves, as those of a layer at a small batch.
//!
//! Reading the large factor is all their cost. So it is widened a slab at a time, in the cache.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::device::{Input, MapFn, View};
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::tuning::{
    HALF_LARGE_FACTOR, HALF_SLAB, HALF_SLAB_ROWS, HALF_THIN_SIDE, MATMUL_TASKS,
};
use tenuis_core::kernel::{Layout, Storage, Workspace};
use tenuis_core::{DType, Device, Result};

use super::blocked::{PANEL_BYTES, cost, product, tiles};
use super::matrix::Matrix;
use super::registers::{self, ROWS, VECTOR_BYTES};
use crate::cpu::map::{cast, map};

/// The longest part of the inner axis that is taken at once, which also bounds the slabs.
const RUN: usize = HALF_SLAB_ROWS * LONGEST_RUN;

/// A matrix of halves, as their bits, whose rows lie side by side.
#[derive(Clone, Copy)]
struct Halves<'a>(Matrix<'a, i16>, DType);

/// Writes the product if it is one such, and says whether it is.
pub(super) fn thin_product(lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<bool> {
    let (a, b) = (Matrix::<i16>::of_batch(lhs, 0), Matrix::<i16>::of_batch(rhs, 0));
    let (is_left, shape) = (a.rows > b.columns, [a.rows, b.columns]);
    // From here on the large factor is on the left, if need be in the product's transpose.
    let (large, thin) = if is_left { (a, rhs) } else { (b.transposed(), lhs) };
    let by_rows = large.across == 1 && large.columns > 1;
    let most = if by_rows && is_left && a.columns <= HALF_SLAB {
        4 * HALF_THIN_SIDE
    } else {
        HALF_THIN_SIDE
    };
    let is_thin = a.rows.min(b.columns) <= most && large.rows * large.columns >= HALF_LARGE_FACTOR;
    if !is_thin || out.len() != a.rows * b.columns || (large.across != 1 && large.down != 1) {
        return Ok(false);
    }
    let (storage, layout) = super::packed(thin, DType::F32)?;
    let thin = Matrix::of_batch(View { storage: &storage, layout: &layout }, 0);
    let thin = if is_left { thin } else { thin.transposed() };

    let dtype = out.dtype();
    let mut result = Storage::scratch(DType::F32, out.len(), &Device::cpu())?;
    in_runs(0..a.columns, RUN, &mut [result.as_mut_slice()], |inner, out| {
        let large = large.block(0..large.rows, inner.clone());
        let thin = thin.block(inner, 0..thin.columns);
        if by_rows {
            return times_columns(Halves(large, dtype), thin, out[0]);
        }
        rows_times(thin.transposed(), Halves(large.transposed(), dtype), out[0]);
        Ok(())
    })?;
    let wanted = Layout::contiguous(shape.into());
    let turned = Layout::contiguous([shape[1], shape[0]].into()).permute(&[1, 0]);
    let layout = if by_rows == is_left { &wanted } else { &turned };
    map(MapFn::Identity, dtype, &[Input::Array(View { storage: &result, layout })], out, &wanted);
    Ok(true)
}

/// Each slab of rows gives rows of the result.
fn times_columns(Halves(large, dtype): Halves, thin: Matrix<f32>, out: &mut [f32]) -> Result<()> {
    let (inner, width, mut copy) = (thin.rows, thin.columns, Workspace::default());
    let thin = thin.copied(&mut copy, VECTOR_BYTES);
    // Each slab reads all of the thin factor, so a wider one takes larger slabs.
    let (slab, unit) = (HALF_SLAB * (width / 4).clamp(1, 12), if width == 1 { 1 } else { ROWS });
    let rows = (slab / inner / unit).max(1) * unit;
    let task = parallel::task_len(cost(rows, inner, width)) * rows;
    parallel::try_for_each(
        ranges(large.rows, task).zip(out.chunks_mut(task * width)),
        |(own, out)| {
            let mut copy = Workspace::default();
            for (top, out) in own.step_by(rows).zip(out.chunks_mut(rows * width)) {
                let slab = Halves(large.block(top..top + out.len() / width, 0..inner), dtype);
                product((slab.widened(&mut copy), thin), MATMUL_TASKS, out)?;
            }
            Ok(())
        },
    )
}

/// Each stripe of columns is summed over slabs of its rows.
fn rows_times(thin: Matrix<f32>, Halves(large, dtype): Halves, out: &mut [f32]) {
    let stripe =
        (HALF_SLAB / HALF_SLAB_ROWS).min(large.columns.div_ceil(4).next_multiple_of(PANEL_BYTES));
    parallel::for_each(tiles(out, large.columns, thin.rows, stripe), |(_, left, mut out)| {
        let (width, mut copy) = (out[0].len(), Workspace::default());
        for inner in ranges(large.rows, HALF_SLAB / stripe * thin.rows.div_ceil(ROWS)) {
            let slab = Halves(large.block(inner.clone(), left..left + width), dtype);
            let (adds, thin) = (inner.start > 0, thin.block(0..thin.rows, inner));
            registers::multiply(thin, slab.widened(&mut copy), &mut out, 0, adds);
        }
    });
}

impl Halves<'_> {
    /// A row-major copy, whose rows can be read up to a whole number of vectors.
    fn widened(self, workspace: &mut Workspace) -> Matrix<'_, f32> {
        let Self(Matrix { elements, rows, columns, .. }, dtype) = self;
        let copy: &mut [f32] = cast_slice_mut(workspace.first(4 * rows * columns + VECTOR_BYTES));
        let widen = cast(dtype, DType::F32);
        for (row, out) in (0..rows).zip(copy.chunks_exact_mut(columns)) {
            widen(cast_slice(&elements[self.0.place(row, 0)..][..columns]), cast_slice_mut(out));
        }
        Matrix::row_major(copy, rows, columns)
    }
}
