//! How a product of real matrices is cut for threads and caches.
//!
//! The result is cut into tiles, which are the tasks. A tile is summed over slices of the inner
//! axis, and each slice of the right factor is taken a narrow panel at a time, so that both factors
//! stay in the second-level cache (Goto and van de Geijn, 2008). Unlike there, a factor is copied
//! only if its strides would defeat the cache or the vector loads, which makes small products cheap.
//!
//! The inner axis is cut by the shapes and strides alone, so the threads do not change the result.

use std::ops::Range;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::kernel::sum::{self, LONGEST_RUN};
use tenuis_core::kernel::tuning::{
    L2_BYTES, MATMUL_CALL_COST, MATMUL_FEW_ROWS, MATMUL_INNER_PIECE, MATMUL_LONG_STRIDE_BYTES,
    MATMUL_PACKED_DEPTH, MATMUL_STREAMS, MATMUL_TASKS, MATMUL_TASKS_PER_THREAD, MATMUL_TILE,
    MATMUL_TINY_RESULT, MATMUL_TRANSPOSED_DEPTH, PRODUCTS_PER_ADDITION,
};
use tenuis_core::kernel::{Buffer, Workspace};

use super::dots::{RowFor, add_dot_tiles, add_dots};
use super::matrix::{Batch, Matrix};
use super::registers::{self, ROWS, VECTOR_BYTES};
use super::small;
use crate::cpu::fold::{Sum, fold_rows};
use crate::cpu::number::Number;

/// The bytes of a panel's row.
pub(super) const PANEL_BYTES: usize = 4 * VECTOR_BYTES;

/// The longest slice of the inner axis.
const DEPTH: usize = LONGEST_RUN;

/// The products of so many slices are added to each other in the result's own precision.
const SLICES_PER_RUN: usize = LONGEST_RUN / 4;

/// A number that products are compiled for.
pub(super) trait Factor: Number + Vectors {
    /// As [`sum::in_runs`]. Integers are exact, so all their terms are one run.
    #[inline]
    fn in_runs(
        terms: Range<usize>,
        _run_len: usize,
        out: &mut [&mut [Self]],
        mut sum_run: impl FnMut(Range<usize>, &mut [&mut [Self]]) -> Result<()>,
    ) -> Result<()> {
        sum_run(terms, out)
    }
}

impl Factor for i16 {}
impl Factor for i32 {}
impl Factor for i64 {}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Factor for $type {
            #[inline]
            fn in_runs(
                terms: Range<usize>,
                run_len: usize,
                out: &mut [&mut [Self]],
                sum_run: impl FnMut(Range<usize>, &mut [&mut [Self]]) -> Result<()>,
            ) -> Result<()> {
                sum::in_runs(terms, run_len, out, sum_run)
            }
        }
    )*};
}

floats!(f32, f64);

type Factors<'a, T> = (Matrix<'a, T>, Matrix<'a, T>);

/// Fills `out` with the products of two batches.
pub(super) fn products<T: Factor>(lhs: &Batch<T>, rhs: &Batch<T>, out: &mut [T]) -> Result<()> {
    let (a, b) = (lhs.first, rhs.first);
    let (size, is_small) = (a.rows * b.columns, small::suits(&a, &b));
    if out.len() == size && !is_small {
        return single_product((a, b), out);
    }
    let (count, cost) = (out.len() / size, cost(a.rows, a.columns, b.columns));
    parallel::try_for_each_rows(out, size, cost + MATMUL_CALL_COST, |first, out| {
        if is_small {
            small::products(lhs, rhs, first..first + out.len() / size, out);
            return Ok(());
        }
        (first..).zip(out.chunks_exact_mut(size)).try_for_each(|(number, out)| {
            product((lhs.matrix(number), rhs.matrix(number)), count, out)
        })
    })
}

/// A product that has all threads to itself. If its result is small, they share the inner axis.
fn single_product<T: Factor>((a, b): Factors<T>, out: &mut [T]) -> Result<()> {
    let (m, k, n) = (a.rows, a.columns, b.columns);
    if is_turned((a, b)) {
        let mut turned = Buffer::scratch(out.len())?;
        single_product((b.transposed(), a.transposed()), &mut turned)?;
        Matrix::row_major(&turned, n, m).transposed().copy_to(out);
        return Ok(());
    }
    // Few rows only stream the other factor, which is quickest in whole rows.
    let streams = m <= MATMUL_FEW_ROWS && b.across == 1 && is_long_stride::<T>(b.down);
    let piece = match () {
        _ if streams => 4 * MATMUL_STREAMS * m.max(2),
        _ if out.len() <= MATMUL_TINY_RESULT => MATMUL_INNER_PIECE / 4,
        _ => MATMUL_INNER_PIECE,
    };
    let pieces = (k / piece).min(cost(m, k, n) / parallel::TASK_COST).min(MATMUL_TASKS);
    // Three pieces would take two threads as long as four.
    let pieces = if pieces == 3 { 4 } else { pieces };
    // Many rows times a few vectors in the cache are tasks enough, and are read quickest whole.
    let are_dots = a.across == 1 && (n <= MATMUL_FEW_ROWS || m <= MATMUL_FEW_ROWS && b.down == 1);
    let needs_none =
        are_dots && m.max(n) >= MATMUL_TASKS && m.min(n) * k * size_of::<T>() <= L2_BYTES / 4;
    if pieces < 2 || needs_none || size_of_val(out) > MATMUL_TILE.0 * MATMUL_TILE.1 {
        return product((a, b), 1, out);
    }
    let (pieces, size) = (ranges(k, k.div_ceil(pieces)), out.len());
    let (count, mut partial) = (pieces.len(), Buffer::<T>::scratch(pieces.len() * size)?);
    parallel::try_for_each(pieces.zip(partial.chunks_exact_mut(size)), |(piece, out)| {
        product(slices((a, b), piece), 4 * count, out)
    })?;
    fold_rows::<T, T, Sum>(&partial, count, size, out);
    Ok(())
}

/// Whether it is quicker to compute the transpose and turn that, as for the gradient of a narrow
/// layer's weights: the vectors then lie along the left factor's columns, and are full.
fn is_turned<T>((a, b): Factors<T>) -> bool {
    let (m, k, n) = (a.rows, a.columns, b.columns);
    a.down == 1
        && a.across != 1
        && m > n
        && n * size_of::<T>() <= 2 * VECTOR_BYTES
        && k >= VECTOR_BYTES
}

/// The work in additions. A thin product is bound by reading its other factor.
pub(super) fn cost(rows: usize, inner: usize, columns: usize) -> usize {
    let arithmetic = (rows * columns).saturating_mul(inner) / PRODUCTS_PER_ADDITION;
    arithmetic.max(rows.max(columns).saturating_mul(inner) / 2)
}

fn slices<T: Factor>((a, b): Factors<T>, inner: Range<usize>) -> Factors<T> {
    (a.block(0..a.rows, inner.clone()), b.block(inner, 0..b.columns))
}

/// One of `count` products that share the threads.
pub(super) fn product<T: Factor>((a, b): Factors<T>, count: usize, out: &mut [T]) -> Result<()> {
    // A vector result lies in memory as its transpose does, so the matrix can be read by rows.
    let transposes = (b.columns == 1 && a.across != 1) || (a.rows == 1 && b.across != 1);
    let (a, b) = if transposes { (b.transposed(), a.transposed()) } else { (a, b) };
    let (m, k, n) = (a.rows, a.columns, b.columns);
    if n == 1 && a.across == 1 {
        return parallel::try_for_each_rows(out, 1, cost(1, k, 1), |first, out| {
            dots(a.block(first..first + out.len(), 0..k), b, out)
        });
    }
    // Adding up the lanes of a sum costs about as much as 8 steps along the inner axis.
    let lanes = VECTOR_BYTES / size_of::<T>();
    let suits_dots = |few: usize| a.across == 1 && few * (k / lanes / 2 + 8) < k * 2 / 3;
    if n < m && n < lanes && suits_dots(n) {
        let mut columns = Buffer::scratch(k * n)?;
        b.transposed().copy_to(&mut columns);
        return parallel::try_for_each_rows(out, n, cost(m, k, n) / m, |top, out| {
            let a = a.block(top..top + out.len() / n, 0..k);
            dot_tiles(Matrix::row_major(&columns, n, k), a, &mut rows_of(out, n), RowFor::EachRun)
        });
    }
    if b.down == 1 && b.across != 1 && m <= 4 * MATMUL_FEW_ROWS && a.across == 1 && k >= 12 * m {
        let columns = parallel::task_len(cost(m, k, n) / n).next_multiple_of(2 * ROWS);
        return parallel::try_for_each(tiles(out, n, m, columns), |(_, left, mut out)| {
            let b = b.block(0..k, left..left + out[0].len());
            dot_tiles(a, b.transposed(), &mut out, RowFor::EachRow)
        });
    }
    let slicing = Slicing::of((a, b));
    let (rows, columns) = tile_lens((a, b), slicing, count);
    if rows >= m && columns >= n {
        return tile((a, b), slicing, &mut rows_of(out, n));
    }
    if columns >= n {
        // Each task lists its own rows, which for a narrow result is much of its work.
        return parallel::try_for_each(
            ranges(m, rows).zip(out.chunks_mut(rows * n)),
            |(rows, out)| tile((a.block(rows, 0..k), b), slicing, &mut rows_of(out, n)),
        );
    }
    parallel::try_for_each(tiles(out, n, rows, columns), |(top, left, mut out)| {
        let (a, b) =
            (a.block(top..top + out.len(), 0..k), b.block(0..k, left..left + out[0].len()));
        tile((a, b), slicing, &mut out)
    })
}

/// The parts of the rows of a result that a tile covers.
type Rows<'a, T> = SmallVec<[&'a mut [T]; 3 * ROWS]>;

#[inline]
fn rows_of<T>(out: &mut [T], width: usize) -> Rows<'_, T> {
    out.chunks_exact_mut(width).collect()
}

/// Cuts a result with rows of `width` into tiles, and gives each with its first row and column.
pub(crate) fn tiles<T>(
    mut out: &mut [T],
    width: usize,
    rows: usize,
    columns: usize,
) -> impl ExactSizeIterator<Item = (usize, usize, Rows<'_, T>)> {
    let (height, across, mut band) = (out.len() / width, width.div_ceil(columns), Rows::new());
    (0..height.div_ceil(rows) * across).map(move |number| {
        let (top, left) = (number / across * rows, number % across * columns);
        if left == 0 {
            band = rows_of(split_off(&mut out, rows.min(height - top) * width), width);
        }
        if width - left <= columns {
            return (top, left, std::mem::take(&mut band));
        }
        (top, left, band.iter_mut().map(|row| split_off(row, columns)).collect())
    })
}

#[inline]
fn split_off<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len).expect("the tiles lie within the result")
}

fn is_long_stride<T>(stride: isize) -> bool {
    stride.unsigned_abs() * size_of::<T>() > MATMUL_LONG_STRIDE_BYTES
}

/// How all tiles of a product go along the inner axis.
#[derive(Clone, Copy)]
struct Slicing {
    /// The length of a slice.
    depth: usize,
    /// Whether the slices of the left factor are copied, and the panels of the right one.
    packs: [bool; 2],
}

impl Slicing {
    #[inline]
    fn of<T>((a, b): Factors<T>) -> Self {
        let is_b_far = is_long_stride::<T>(b.down);
        // A column of the left factor uses a part of each cache line, so it crowds them sooner.
        let packs_a = is_long_stride::<T>(a.across.saturating_mul(2));
        let packs_b = b.across != 1 || is_b_far && a.rows > MATMUL_FEW_ROWS;
        let depth = match () {
            _ if is_b_far && !packs_b => MATMUL_STREAMS,
            _ if packs_a => even_part(a.columns, MATMUL_PACKED_DEPTH, 1),
            _ if a.across != 1 => even_part(a.columns, MATMUL_TRANSPOSED_DEPTH, 1),
            _ => even_part(a.columns, DEPTH, 1),
        };
        Self { depth, packs: [packs_a, packs_b] }
    }
}

/// The rows and columns of a tile, if `count` such products share the threads.
fn tile_lens<T>((a, b): Factors<T>, slicing: Slicing, count: usize) -> (usize, usize) {
    let (m, k, n, panel) = (a.rows, b.rows, b.columns, PANEL_BYTES / size_of::<T>());
    if cost(m, k, n) < 2 * parallel::TASK_COST && m <= MATMUL_TILE.0 {
        return (m, n);
    }
    let widest =
        if m <= MATMUL_FEW_ROWS { 16 * MATMUL_TILE.1 } else { MATMUL_TILE.1 } / size_of::<T>();
    let (mut rows, mut columns) = (even_part(m, MATMUL_TILE.0, ROWS), even_part(n, widest, panel));
    // A tile that packs its panels, or reads them from memory, needs enough rows to repay that.
    let [packs_a, packs_b] = slicing.packs;
    let is_cached = !packs_b && k * columns <= 2 * DEPTH * panel;
    let (fewest_rows, tasks) = match is_cached {
        true => (MATMUL_FEW_ROWS, MATMUL_TASKS),
        false => (MATMUL_TILE.0 / 8, MATMUL_TASKS_PER_THREAD * parallel::threads()),
    };
    let tasks = tasks.min(MATMUL_TASKS) / count;
    while m.div_ceil(rows) * n.div_ceil(columns) < tasks
        && cost(rows, k, columns) >= 2 * parallel::TASK_COST
    {
        let (shorter, narrower) = (rows.div_ceil(2), columns.div_ceil(2));
        let is_a_costlier = packs_a && rows > columns;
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
pub(crate) fn even_part(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}

/// Writes the product to the rows of `out`.
fn tile<T: Factor>((a, b): Factors<T>, slicing: Slicing, out: &mut [&mut [T]]) -> Result<()> {
    // For a tiny product, even the cost of `in_runs` would show.
    if a.columns == slicing.depth {
        by_slices((a, b), slicing, out);
        return Ok(());
    }
    T::in_runs(0..a.columns, SLICES_PER_RUN * slicing.depth, out, |inner, out| {
        by_slices(slices((a, b), inner), slicing, out);
        Ok(())
    })
}

/// [`tile`] for one run.
#[inline(always)]
fn by_slices<T: Factor>((a, b): Factors<T>, slicing: Slicing, out: &mut [&mut [T]]) {
    let (panel_width, lanes) = (PANEL_BYTES / size_of::<T>(), VECTOR_BYTES / size_of::<T>());
    let (mut a_copy, mut b_copy) = (Workspace::default(), Workspace::default());
    let Slicing { depth, packs: [packs_a, packs_b] } = slicing;
    for inner in ranges(a.columns, depth) {
        let adds = inner.start > 0;
        let (mut a, b) = slices((a, b), inner);
        if packs_a {
            a = a.copied(&mut a_copy, 0);
        }
        // Whatever can be read in place takes one call.
        let is_whole = !packs_b && b.is_readable_to(b.columns.next_multiple_of(lanes));
        for columns in ranges(b.columns, if is_whole { b.columns } else { panel_width }) {
            let (left, mut panel) = (columns.start, b.block(0..b.rows, columns));
            if packs_b || !panel.is_readable_to(panel.columns.next_multiple_of(lanes)) {
                panel = panel.copied(&mut b_copy, lanes);
            }
            registers::multiply(a, panel, out, left, adds);
        }
    }
}

/// Writes the products of the rows of `a` with a column.
fn dots<T: Factor>(a: Matrix<T>, column: Matrix<T>, out: &mut [T]) -> Result<()> {
    let (depth, mut copy) = (4 * MATMUL_INNER_PIECE, Workspace::default());
    T::in_runs(0..a.columns, SLICES_PER_RUN * depth, &mut [out], |run, out| {
        let run = slices((a, column), run);
        out[0].fill(T::ZERO);
        for inner in ranges(run.0.columns, depth) {
            let (a, column) = slices(run, inner);
            let column = if column.down == 1 { column } else { column.copied(&mut copy, 0) };
            add_dots(a, &column.elements[column.offset..][..column.rows], out[0]);
        }
        Ok(())
    })
}

/// Writes the products of each of `few` rows with each of `many`.
fn dot_tiles<T: Factor>(
    few: Matrix<T>,
    many: Matrix<T>,
    out: &mut [&mut [T]],
    order: RowFor,
) -> Result<()> {
    let starts = Vec::from_iter((0..many.rows).map(|row| many.place(row, 0)));
    T::in_runs(0..few.columns, SLICES_PER_RUN * DEPTH, out, |run, out| {
        out.iter_mut().for_each(|row| row.fill(T::ZERO));
        for inner in ranges(run.len(), even_part(run.len(), 2 * DEPTH, VECTOR_BYTES)) {
            let inner = run.start + inner.start..run.start + inner.end;
            let runs = &many.elements[inner.start..];
            add_dot_tiles(few.block(0..few.rows, inner), runs, &starts, out, order);
        }
        Ok(())
    })
}
