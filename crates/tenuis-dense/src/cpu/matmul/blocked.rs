//! How a product of real matrices is cut for threads and caches.
//!
//! The result is cut into tiles, which are the tasks. A tile is summed over slices of the inner
//! axis, and each slice of the right factor is taken a narrow panel at a time, so that both factors
//! stay in the second-level cache (Goto and van de Geijn, 2008). Unlike there, a factor is copied
//! only if its strides would defeat the cache or the vector loads, which makes small products cheap.
//!
//! Every cut depends on the shapes and strides alone, so the threads do not change the result.

use std::ops::Range;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::tuning::{
    MATMUL_FEW_ROWS, MATMUL_INNER_PIECE, MATMUL_LONG_STRIDE_BYTES, MATMUL_PACKED_DEPTH,
    MATMUL_STREAMS, MATMUL_TASKS, MATMUL_TILE, PRODUCTS_PER_ADDITION,
};
use tenuis_core::kernel::{Buffer, Workspace};

use super::matrix::Matrix;
use super::registers::{self, Lane, ROWS, VECTOR_BYTES};
use crate::cpu::fold::{Sum, fold_rows};

/// The bytes of a panel's row.
pub(super) const PANEL_BYTES: usize = 4 * VECTOR_BYTES;

/// The longest slice of the inner axis.
const DEPTH: usize = LONGEST_RUN;

/// The products of so many slices are added to each other in the result's own precision.
const SLICES_PER_RUN: usize = LONGEST_RUN / 4;

type Factors<'a, T> = (Matrix<'a, T>, Matrix<'a, T>);

/// Fills `out` with the products of `factors(0)`, `factors(1)` and so on, which have equal shapes.
pub(super) fn products<'a, T: Lane>(
    factors: &(dyn Fn(usize) -> Factors<'a, T> + Sync),
    out: &mut [T],
) -> Result<()> {
    let (a, b) = factors(0);
    let (size, inner) = (a.rows * b.columns, a.columns);
    let (count, cost) = (out.len() / size, cost(a.rows, inner, b.columns));
    if count > 1 {
        return parallel::try_for_each_rows(out, size, cost, |first, out| {
            let mut results = (first..).zip(out.chunks_exact_mut(size));
            results
                .try_for_each(|(number, out)| product(factors(number), MATMUL_TASKS / count, out))
        });
    }
    let pieces = (inner / MATMUL_INNER_PIECE).min(cost / parallel::TASK_COST).min(MATMUL_TASKS);
    if pieces < 2 || size > MATMUL_TILE.0 * MATMUL_TILE.1 / size_of::<T>() {
        return product((a, b), MATMUL_TASKS, out);
    }
    let pieces = ranges(inner, inner.div_ceil(pieces));
    let (count, mut partial) = (pieces.len(), Buffer::<T>::scratch(pieces.len() * size)?);
    parallel::try_for_each(pieces.zip(partial.chunks_exact_mut(size)), |(piece, out)| {
        product(slices((a, b), piece), MATMUL_TASKS / count, out)
    })?;
    fold_rows::<T, T, Sum>(&partial, count, size, out);
    Ok(())
}

/// The work in additions. A thin product is bound by reading its other factor.
pub(super) fn cost(rows: usize, inner: usize, columns: usize) -> usize {
    let arithmetic = (rows * columns).saturating_mul(inner) / PRODUCTS_PER_ADDITION;
    arithmetic.max(rows.max(columns).saturating_mul(inner) / 2)
}

fn slices<T: Lane>((a, b): Factors<T>, inner: Range<usize>) -> Factors<T> {
    (a.block(0..a.rows, inner.clone()), b.block(inner, 0..b.columns))
}

/// One product, in about `tasks` tasks or more if it is large enough.
pub(super) fn product<T: Lane>((a, b): Factors<T>, tasks: usize, out: &mut [T]) -> Result<()> {
    // A vector result lies in memory as its transpose does, so the matrix can be read by rows.
    let transposes = (b.columns == 1 && a.across != 1) || (a.rows == 1 && b.across != 1);
    let (a, b) = if transposes { (b.transposed(), a.transposed()) } else { (a, b) };
    let (m, k, n) = (a.rows, a.columns, b.columns);
    if n == 1 && a.across == 1 {
        return parallel::try_for_each_rows(out, 1, cost(1, k, 1), |first, out| {
            dots(a.block(first..first + out.len(), 0..k), b, out)
        });
    }
    let (rows, columns) = tile_lens((a, b), tasks);
    if rows >= m && columns >= n {
        return tile((a, b), &mut out.chunks_exact_mut(n).collect::<SmallVec<[_; 32]>>());
    }
    parallel::try_for_each(tiles(out, n, rows, columns), |(top, left, mut out)| {
        let (a, b) =
            (a.block(top..top + out.len(), 0..k), b.block(0..k, left..left + out[0].len()));
        tile((a, b), &mut out)
    })
}

/// The parts of the rows of a result that a tile covers.
type Rows<'a, T> = SmallVec<[&'a mut [T]; 3 * ROWS]>;

/// Cuts a result with rows of `width` into tiles, and gives each with its first row and column.
pub(super) fn tiles<T>(
    out: &mut [T],
    width: usize,
    rows: usize,
    columns: usize,
) -> impl ExactSizeIterator<Item = (usize, usize, Rows<'_, T>)> {
    let (down, across) = ((out.len() / width).div_ceil(rows), width.div_ceil(columns));
    let (mut rest, mut band) = (out.chunks_exact_mut(width), SmallVec::<[_; 3 * ROWS]>::new());
    (0..down * across).map(move |number| {
        let (top, left) = (number / across * rows, number % across * columns);
        if left == 0 {
            band = rest.by_ref().take(rows).map(|row| row.chunks_mut(columns)).collect();
        }
        (top, left, band.iter_mut().filter_map(Iterator::next).collect())
    })
}

fn is_long_stride<T>(stride: isize) -> bool {
    stride.unsigned_abs() * size_of::<T>() > MATMUL_LONG_STRIDE_BYTES
}

/// Whether the panels of the right factor are read where they are, by a tile of `rows`.
fn is_read_in_place<T>(b: &Matrix<T>, rows: usize) -> bool {
    b.across == 1 && (!is_long_stride::<T>(b.down) || rows <= MATMUL_FEW_ROWS)
}

/// The rows and columns of a tile.
fn tile_lens<T>((a, b): Factors<T>, tasks: usize) -> (usize, usize) {
    let (m, k, n, panel) = (a.rows, b.rows, b.columns, PANEL_BYTES / size_of::<T>());
    if cost(m, k, n) < 2 * parallel::TASK_COST && m <= MATMUL_TILE.0 {
        return (m, n);
    }
    let widest =
        if m <= MATMUL_FEW_ROWS { 16 * MATMUL_TILE.1 } else { MATMUL_TILE.1 } / size_of::<T>();
    let (mut rows, mut columns) = (even_part(m, MATMUL_TILE.0, ROWS), even_part(n, widest, panel));
    // A tile that packs its panels, or reads them from memory, needs enough rows to repay that.
    let is_cached = is_read_in_place(&b, m) && k * columns <= 2 * DEPTH * panel;
    let fewest_rows = if is_cached { MATMUL_FEW_ROWS } else { MATMUL_TILE.0 / 8 };
    while m.div_ceil(rows) * n.div_ceil(columns) < tasks
        && cost(rows, k, columns) >= 2 * parallel::TASK_COST
    {
        let (shorter, narrower) = (rows.div_ceil(2), columns.div_ceil(2));
        let is_a_costlier = is_long_stride::<T>(a.across) && rows > columns;
        if shorter >= fewest_rows && (is_cached || columns <= panel || is_a_costlier) {
            rows = shorter.next_multiple_of(ROWS);
        } else if columns > panel {
            columns = narrower.next_multiple_of(panel);
        } else {
            break;
        }
    }
    (rows, columns)
}

/// The length, a multiple of `unit`, that cuts `len` into near-equal parts of at most `most`.
pub(super) fn even_part(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}

/// Writes the product to the rows of `out`.
fn tile<T: Lane>((a, b): Factors<T>, out: &mut [&mut [T]]) -> Result<()> {
    let depth = if is_read_in_place(&b, a.rows) && is_long_stride::<T>(b.down) {
        MATMUL_STREAMS
    } else {
        let most = if is_long_stride::<T>(a.across) { MATMUL_PACKED_DEPTH } else { DEPTH };
        even_part(a.columns, most, 1)
    };
    // For a tiny product, even the cost of `in_runs` would show.
    if a.columns == depth {
        by_slices((a, b), depth, out);
        return Ok(());
    }
    in_runs(0..a.columns, SLICES_PER_RUN * depth, out, |inner, out| {
        by_slices(slices((a, b), inner), depth, out);
        Ok(())
    })
}

/// [`tile`] for one run, in slices of `depth`.
#[inline(always)]
fn by_slices<T: Lane>((a, b): Factors<T>, depth: usize, out: &mut [&mut [T]]) {
    let (panel_width, lanes) = (PANEL_BYTES / size_of::<T>(), VECTOR_BYTES / size_of::<T>());
    let (mut a_copy, mut b_copy) = (Workspace::default(), Workspace::default());
    let in_place = is_read_in_place(&b, a.rows);
    for inner in ranges(a.columns, depth) {
        let adds = inner.start > 0;
        let (mut a, b) = slices((a, b), inner);
        if is_long_stride::<T>(a.across) {
            a = a.copied(&mut a_copy, 0);
        }
        for columns in ranges(b.columns, panel_width) {
            let (left, mut panel) = (columns.start, b.block(0..b.rows, columns));
            if !(in_place && panel.is_readable_to(panel.columns.next_multiple_of(lanes))) {
                panel = panel.copied(&mut b_copy, lanes);
            }
            registers::multiply(a, panel, out, left, adds);
        }
    }
}

/// Writes the products of the rows of `a` with a column.
fn dots<T: Lane>(a: Matrix<T>, column: Matrix<T>, out: &mut [T]) -> Result<()> {
    let (depth, mut copy) = (2 * MATMUL_INNER_PIECE, Workspace::default());
    in_runs(0..a.columns, SLICES_PER_RUN * depth, &mut [out], |run, out| {
        let run = slices((a, column), run);
        out[0].fill(T::ZERO);
        for inner in ranges(run.0.columns, depth) {
            let (a, column) = slices(run, inner);
            let column = if column.down == 1 { column } else { column.copied(&mut copy, 0) };
            registers::add_dots(a, &column.elements[column.offset..][..column.rows], out[0]);
        }
        Ok(())
    })
}
