//! Products with a right factor that was packed beforehand, as the weights of a loop are.
//!
//! The factor is cut into panels of a few vectors' width, each of which lies in memory in the order
//! in which the innermost loop reads it.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::{L2_BYTES, MATMUL_TASKS, MATMUL_TILE, PREPACKED_TASK_ROWS};
use tenuis_core::{DType, Result, bail, with_type};

use super::blocked::{PANEL_BYTES, cost, even_part, tiles};
use super::matrix::Matrix;
use super::registers::{self, Lane, ROWS, VECTOR_BYTES};
use crate::ArrayOps;
use crate::cpu::prepared::Routine;
use crate::primitive::Type;

/// With more rows, a product has enough tasks of the ordinary height.
const FEW_ROWS: usize = 128;

/// An `f32` or `f64` matrix `[k, n]` as contiguous `[panels, k, width]`, filled up with zeros.
pub fn pack<V: ArrayOps>(matrix: &V) -> Result<V> {
    let (&[inner, columns], DType::F32 | DType::F64) = (matrix.shape(), matrix.dtype()) else {
        bail!(Value, "only a matrix of f32 or f64 can be packed");
    };
    let size = matrix.dtype().size();
    let width = columns.max(1).next_multiple_of(VECTOR_BYTES / size).min(PANEL_BYTES / size);
    let panels = columns.div_ceil(width);
    // Even with nothing to add this makes a copy, which starts at a cache line.
    let padded = matrix.pad([(0, 0), (0, panels * width - columns)], 0)?;
    padded.reshape([inner, panels, width])?.permute([1, 0, 2])?.contiguous()
}

/// Whether [`panel_product`] beats the ordinary product of `[rows, inner]` and `[inner, columns]`.
pub fn is_worth_packing(rows: usize, inner: usize, columns: usize) -> bool {
    // Many rows repay the copy that the ordinary product makes, if that comes from the cache. A deep
    // panel falls out of the cache, and a narrow one is mostly padding.
    let is_large = inner.saturating_mul(columns) > L2_BYTES / 4;
    (1..=if is_large { usize::MAX } else { FEW_ROWS }).contains(&rows)
        && (1..=2048).contains(&inner)
        && columns >= 8
}

/// Multiplies a contiguous `[…, k]` by what [`pack`] made of a matrix `[k, columns]`.
pub fn panel_product(lhs: &Type, panels: &Type, columns: usize) -> Routine {
    let (inner, width, dtype) = (panels.shape[1], panels.shape[2], panels.dtype);
    let rows = lhs.shape[..lhs.shape.len() - 1].iter().product();
    let band = match rows {
        ..=FEW_ROWS => even_part(rows, PREPACKED_TASK_ROWS, 1),
        // A band of the left factor stays in the cache beside a panel.
        _ => even_part(rows, (L2_BYTES / 2 / dtype.size() / inner).min(MATMUL_TILE.0), ROWS),
    };
    let tasks = rows.div_ceil(band) * columns.div_ceil(width);
    let panels_per_task =
        parallel::task_len(cost(band, inner, width)).max(tasks / (2 * MATMUL_TASKS));
    // Work that is not worth two tasks stays one.
    let is_small = cost(rows, inner, columns) < parallel::TASK_COST;
    let stripe =
        if is_small { columns } else { even_part(columns, panels_per_task * width, width) };
    let plan = Plan { rows, inner, columns, width, band, stripe, is_small };
    with_type!(dtype in [F32, F64], |T| Box::new(move |inputs, out| {
        plan.run::<T>(cast_slice(inputs[0]), cast_slice(inputs[1]), cast_slice_mut(out));
        Ok(())
    }))
}

#[derive(Clone, Copy)]
struct Plan {
    rows: usize,
    inner: usize,
    columns: usize,
    /// The columns of a panel.
    width: usize,
    /// The rows and the columns of a tile.
    band: usize,
    stripe: usize,
    is_small: bool,
}

impl Plan {
    #[inline]
    fn run<T: Lane>(&self, lhs: &[T], panels: &[T], out: &mut [T]) {
        if self.rows == 1 && self.is_small {
            registers::multiply_row(&lhs[..self.inner], panels, self.width, out);
        } else {
            self.run_in_tiles(lhs, panels, out);
        }
    }

    #[inline(never)]
    fn run_in_tiles<T: Lane>(&self, lhs: &[T], panels: &[T], out: &mut [T]) {
        let Self { inner, width, .. } = *self;
        let multiply = |top: usize, left: usize, out: &mut [&mut [T]]| {
            let (lhs, panels) = (&lhs[top * inner..], &panels[left * inner..]);
            if let (1, [row]) = (self.rows, &mut *out) {
                return registers::multiply_row(&lhs[..inner], panels, width, row);
            }
            let lhs = Matrix::row_major(lhs, out.len(), inner);
            for columns in parallel::ranges(out[0].len(), width) {
                let panel = Matrix::row_major(&panels[columns.start * inner..], inner, width);
                for slice in parallel::ranges(inner, LONGEST_RUN) {
                    let (adds, lhs) = (slice.start > 0, lhs.block(0..lhs.rows, slice.clone()));
                    let panel = panel.block(slice, 0..columns.len());
                    registers::multiply(lhs, panel, out, columns.start, adds);
                }
            }
        };
        let tiles = tiles(out, self.columns, self.band, self.stripe);
        if self.is_small {
            tiles.for_each(|(top, left, mut out)| multiply(top, left, &mut out));
        } else {
            parallel::for_each(tiles, |(top, left, mut out)| multiply(top, left, &mut out));
        }
    }
}
