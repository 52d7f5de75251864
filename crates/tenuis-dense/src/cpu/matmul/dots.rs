//! Products whose two factors both lie along the inner axis. Their vectors lie along it too, so a
//! result with few rows or columns wastes no lanes, and nothing is transposed.

use bytemuck::Zeroable;
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::with_vectors;

use super::matrix::Matrix;
use crate::cpu::number::Number;

/// The rows of one factor that meet the same rows of the other while they are in registers.
const HEIGHT: usize = 4;

/// Which way the results of [`add_dot_tiles`] lie.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowFor {
    EachRow,
    EachRun,
}

/// Adds to `out` the product of each row of `a` with each run of `b` that starts at one of `starts`.
/// The elements of the rows lie side by side. Each run is read once, and the rows again and again.
pub(crate) fn add_dot_tiles<T: Number + Vectors>(
    a: Matrix<T>,
    b: &[T],
    starts: &[usize],
    out: &mut [&mut [T]],
    order: RowFor,
) {
    with_vectors!(|simd| add_dot_tiles_with(simd, a, b, starts, out, order));
}

#[inline(always)]
fn add_dot_tiles_with<T: Number + Vectors, S: Simd>(
    simd: S,
    a: Matrix<T>,
    b: &[T],
    starts: &[usize],
    out: &mut [&mut [T]],
    order: RowFor,
) {
    // The sums, a vector of each run and one of a row fill the registers.
    if const { S::REGISTER_COUNT >= 32 } {
        by_strips::<T, S, 6>(simd, a, b, starts, out, order);
    } else {
        by_strips::<T, S, 3>(simd, a, b, starts, out, order);
    }
}

#[inline(always)]
fn by_strips<T: Number + Vectors, S: Simd, const WIDTH: usize>(
    simd: S,
    a: Matrix<T>,
    b: &[T],
    starts: &[usize],
    out: &mut [&mut [T]],
    order: RowFor,
) {
    for (left, starts) in (0..).step_by(WIDTH).zip(starts.chunks(WIDTH)) {
        // The last row or run is repeated if they run out.
        let mut runs = [b; WIDTH];
        for (number, run) in runs.iter_mut().enumerate() {
            *run = &b[starts[number.min(starts.len() - 1)]..];
        }
        for top in (0..a.rows).step_by(HEIGHT) {
            let mut totals = [[T::ZERO; WIDTH]; HEIGHT];
            match a.rows - top {
                1 => tile::<T, S, 1, WIDTH>(simd, a, top, runs, &mut totals),
                2 => tile::<T, S, 2, WIDTH>(simd, a, top, runs, &mut totals),
                _ => tile::<T, S, HEIGHT, WIDTH>(simd, a, top, runs, &mut totals),
            }
            for (row, totals) in (top..a.rows).zip(&totals) {
                let totals = &totals[..starts.len()];
                if order == RowFor::EachRow {
                    for (out, &total) in out[row][left..].iter_mut().zip(totals) {
                        *out = out.plus(total);
                    }
                } else {
                    for (out, &total) in out[left..].iter_mut().zip(totals) {
                        out[row] = out[row].plus(total);
                    }
                }
            }
        }
    }
}

/// Writes the products of `ROWS` rows of `a`, from `top` on, with the runs.
#[inline(always)]
fn tile<T: Number + Vectors, S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    a: Matrix<T>,
    top: usize,
    mut runs: [&[T]; WIDTH],
    totals: &mut [[T; WIDTH]; HEIGHT],
) {
    let (len, lanes, mut rows) = (a.columns, T::lanes::<S>(), [a.elements; ROWS]);
    for (number, row) in rows.iter_mut().enumerate() {
        *row = &a.elements[a.place((top + number).min(a.rows - 1), 0)..][..len];
    }
    for run in &mut runs {
        *run = &run[..len];
    }
    let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; ROWS];
    macro_rules! add {
        (|$line:ident| $load:expr) => {
            let mut terms = [T::Vector::<S>::zeroed(); WIDTH];
            for (term, $line) in terms.iter_mut().zip(runs) {
                *term = $load;
            }
            for (sums, $line) in sums.iter_mut().zip(rows) {
                let factor = $load;
                for at in 0..WIDTH {
                    sums[at] = T::vector_mul_add(simd, [factor, terms[at]], sums[at]);
                }
            }
        };
    }
    let whole = len / lanes;
    #[expect(unsafe_code)]
    for vector in 0..whole {
        // SAFETY: every row and run has been cut to `len` elements, and any bits are a vector.
        add!(|line| unsafe { line.as_ptr().cast::<T::Vector<S>>().add(vector).read_unaligned() });
    }
    if whole * lanes < len {
        add!(|line| T::load_part(simd, &line[whole * lanes..]));
    }
    for row in 0..ROWS {
        for at in 0..WIDTH {
            totals[row][at] = T::total(simd, sums[row][at]);
        }
    }
}

/// Adds to each of `out` the product of `column` with a row of `a`, whose rows lie side by side.
pub(super) fn add_dots<T: Number + Vectors>(a: Matrix<T>, column: &[T], out: &mut [T]) {
    with_vectors!(|simd| for (row, out) in out.iter_mut().enumerate() {
        *out = out.plus(dot(simd, &a.elements[a.place(row, 0)..][..column.len()], column));
    });
}

#[inline(always)]
pub(super) fn dot<T: Number + Vectors, S: Simd>(simd: S, x: &[T], y: &[T]) -> T {
    const CHAINS: usize = 4;
    let (lanes, mut sums) = (T::lanes::<S>(), [T::Vector::<S>::zeroed(); CHAINS]);
    let (mut x, mut y) = (x, &y[..x.len()]);
    while x.len() >= CHAINS * lanes {
        for (chain, sum) in sums.iter_mut().enumerate() {
            let factors = [T::load::<S>(&x[chain * lanes..]), T::load::<S>(&y[chain * lanes..])];
            *sum = T::vector_mul_add(simd, factors, *sum);
        }
        (x, y) = (&x[CHAINS * lanes..], &y[CHAINS * lanes..]);
    }
    let mut sum = T::vector_add(
        simd,
        T::vector_add(simd, sums[0], sums[1]),
        T::vector_add(simd, sums[2], sums[3]),
    );
    while x.len() >= lanes {
        sum = T::vector_mul_add(simd, [T::load::<S>(x), T::load::<S>(y)], sum);
        (x, y) = (&x[lanes..], &y[lanes..]);
    }
    x.iter().zip(y).fold(T::total(simd, sum), |total, (&x, &y)| total.plus(x.times(y)))
}
