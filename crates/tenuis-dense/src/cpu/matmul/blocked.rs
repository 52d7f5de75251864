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
use tenuis_core::internal::parallel::{self, ranges};
use tenuis_core::internal::sum::{LONGEST_RUN, in_runs};
use tenuis_core::internal::{Buffer, Workspace};

use super::matrix::Matrix;
use super::registers::{self, Lane, ROWS, VECTOR_BYTES};
use crate::cpu::fold::{Sum, fold_rows};

/// Multiply-adds that cost as much as one addition of elements in memory.
const PRODUCTS_PER_ADDITION: usize = 16;

/// A large product is cut into at least this many tasks.
const TASKS: usize = 32;

/// The most rows of a tile, and the most bytes of each.
const TILE: (usize, usize) = (88 * ROWS, 1024);

/// The bytes of a panel's row.
pub(super) const PANEL_BYTES: usize = 4 * VECTOR_BYTES;

/// The longest slice of the inner axis, and the longest if the left factor's slice is copied too.
const DEPTH: usize = LONGEST_RUN;
const COPIED_DEPTH: usize = 240;

/// The products of so many slices are added to each other in the result's own precision.
const SLICES_PER_RUN: usize = LONGEST_RUN / 4;

/// Far rows that are read in place are taken this many at a time, which the prefetcher can follow.
const STREAMS: usize = 16;

/// Rows that lie further apart than this many bytes crowd into a few sets of the cache.
const FAR: usize = 1024;

/// With this few rows the right factor is read once or twice, and a copy would not pay.
const FEW_ROWS: usize = 2 * ROWS;

/// An inner axis is shared among tasks in pieces at least this long, if the result is small.
const INNER_PIECE: usize = 2048;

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
            results.try_for_each(|(number, out)| product(factors(number), TASKS / count, out))
        });
    }
    let pieces = (inner / INNER_PIECE).min(cost / parallel::TASK_COST).min(TASKS);
    if pieces < 2 || size > TILE.0 * TILE.1 / size_of::<T>() {
        return product((a, b), TASKS, out);
    }
    let pieces = ranges(inner, inner.div_ceil(pieces));
    let (count, mut partial) = (pieces.len(), Buffer::<T>::scratch(pieces.len() * size)?);
    parallel::try_for_each(pieces.zip(partial.chunks_exact_mut(size)), |(piece, out)| {
        product(slices((a, b), piece), TASKS / count, out)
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
    let turns = (b.columns == 1 && a.across != 1) || (a.rows == 1 && b.across != 1);
    let (a, b) = if turns { (b.transposed(), a.transposed()) } else { (a, b) };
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

fn is_far<T>(stride: isize) -> bool {
    stride.unsigned_abs() * size_of::<T>() > FAR
}

/// Whether the panels of the right factor are read where they are, by a tile of `rows`.
fn is_read_in_place<T>(b: &Matrix<T>, rows: usize) -> bool {
    b.across == 1 && (!is_far::<T>(b.down) || rows <= FEW_ROWS)
}

/// The rows and columns of a tile.
fn tile_lens<T>((a, b): Factors<T>, tasks: usize) -> (usize, usize) {
    let (m, k, n, panel) = (a.rows, b.rows, b.columns, PANEL_BYTES / size_of::<T>());
    if cost(m, k, n) < 2 * parallel::TASK_COST && m <= TILE.0 {
        return (m, n);
    }
    let widest = if m <= FEW_ROWS { 16 * TILE.1 } else { TILE.1 } / size_of::<T>();
    let (mut rows, mut columns) = (even_part(m, TILE.0, ROWS), even_part(n, widest, panel));
    // Each tile copies its panels, or fetches them from afar, and needs rows enough to repay that.
    let is_at_hand = is_read_in_place(&b, m) && k * columns <= 2 * DEPTH * panel;
    let fewest_rows = if is_at_hand { FEW_ROWS } else { TILE.0 / 8 };
    while m.div_ceil(rows) * n.div_ceil(columns) < tasks
        && cost(rows, k, columns) >= 2 * parallel::TASK_COST
    {
        let (shorter, narrower) = (rows.div_ceil(2), columns.div_ceil(2));
        let is_a_costlier = is_far::<T>(a.across) && rows > columns;
        if shorter >= fewest_rows && (is_at_hand || columns <= panel || is_a_costlier) {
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
    let depth = if is_read_in_place(&b, a.rows) && is_far::<T>(b.down) {
        STREAMS
    } else {
        even_part(a.columns, if is_far::<T>(a.across) { COPIED_DEPTH } else { DEPTH }, 1)
    };
    // For a tiny product, even cutting out its one run would be felt.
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
        if is_far::<T>(a.across) {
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
    let (depth, mut copy) = (2 * INNER_PIECE, Workspace::default());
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
