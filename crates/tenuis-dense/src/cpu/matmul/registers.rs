//! The innermost loops of a product, which keep their sums in vector registers.

use std::ops::Neg;

use bytemuck::{Zeroable, bytes_of, cast_slice_mut};
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::kernel::sum::Summand;
use tenuis_core::with_vectors;

use super::matrix::Matrix;
use crate::cpu::number::Number;
use crate::cpu::strided::prefetch_start;

/// The rows of sums. With 2 vectors to a row they fill 16 registers, and with 4 they fill 32.
pub(super) const ROWS: usize = 6;

/// The size of the widest vector.
pub(super) const VECTOR_BYTES: usize = 64;

/// A float that products are compiled for.
pub(crate) trait Lane: Number + Summand + Vectors + Neg<Output = Self> {}

impl Lane for f32 {}
impl Lane for f64 {}

/// Writes the product to the rows of `out` from column `left` on, or adds it to them.
///
/// The rows of `panel` lie side by side, and can be read up to a whole number of vectors.
pub(super) fn multiply<T: Lane>(
    a: Matrix<T>,
    panel: Matrix<T>,
    out: &mut [&mut [T]],
    left: usize,
    adds: bool,
) {
    with_vectors!(|simd| multiply_with(simd, a, panel, out, left, adds));
}

#[inline(always)]
fn multiply_with<T: Lane, S: Simd>(
    simd: S,
    a: Matrix<T>,
    panel: Matrix<T>,
    out: &mut [&mut [T]],
    left: usize,
    adds: bool,
) {
    let (lanes, mut done) = (T::lanes::<S>(), 0);
    while done < panel.columns {
        let (rest, left) = (panel.block(0..panel.rows, done..panel.columns), left + done);
        done += if const { S::REGISTER_COUNT >= 32 } && rest.columns > 3 * lanes {
            strip::<T, S, 4>(simd, a, rest, out, left, adds)
        } else if rest.columns > lanes {
            strip::<T, S, 2>(simd, a, rest, out, left, adds)
        } else {
            strip::<T, S, 1>(simd, a, rest, out, left, adds)
        };
    }
}

/// [`multiply`] for the first `WIDTH` vectors of each row of `b`. Returns how many columns that is.
#[inline(always)]
fn strip<T: Lane, S: Simd, const WIDTH: usize>(
    simd: S,
    a: Matrix<T>,
    b: Matrix<T>,
    out: &mut [&mut [T]],
    left: usize,
    adds: bool,
) -> usize {
    let full = WIDTH * T::lanes::<S>();
    assert!(a.rows == out.len() && a.columns == b.rows && b.across == 1);
    assert!(a.is_readable_to(a.columns) && b.is_readable_to(full));
    let (columns, mut top) = (left..left + full.min(b.columns), 0);
    while top < a.rows {
        for next in top + ROWS..top + 2 * ROWS {
            prefetch_start(a.elements.as_ptr().wrapping_add(a.place(next, 0)), a.columns);
        }
        #[expect(unsafe_code)]
        // SAFETY: the assertions above are what `sums` asks for.
        unsafe {
            if a.rows - top > ROWS - 2 {
                let sums = sums::<T, S, ROWS, WIDTH>(simd, &a, top, &b);
                store::<T, S, ROWS, WIDTH>(simd, sums, &mut out[top..], &columns, adds);
                top += ROWS;
            } else {
                let sums = sums::<T, S, 2, WIDTH>(simd, &a, top, &b);
                store::<T, S, 2, WIDTH>(simd, sums, &mut out[top..], &columns, adds);
                top += 2;
            }
        }
    }
    columns.len()
}

/// The products of `HEIGHT` rows of `a` from `top` on, the last repeated if they run out.
///
/// # Safety
/// All of `a` lies in its elements, and so do `WIDTH` vectors from the start of each row of `b`,
/// which has a row for each column of `a`.
#[inline(always)]
#[expect(unsafe_code)]
unsafe fn sums<T: Lane, S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    a: &Matrix<T>,
    top: usize,
    b: &Matrix<T>,
) -> [[T::Vector<S>; WIDTH]; HEIGHT] {
    let mut starts = [a.elements.as_ptr(); HEIGHT];
    for (row, start) in starts.iter_mut().enumerate() {
        *start = start.wrapping_add(a.place((top + row).min(a.rows - 1), 0));
    }
    let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; HEIGHT];
    for inner in 0..b.rows {
        let row = b.elements.as_ptr().wrapping_add(b.place(inner, 0));
        // SAFETY: the caller vouches for the row, and any bits are a vector.
        let row = unsafe { row.cast::<[T::Vector<S>; WIDTH]>().read_unaligned() };
        for line in 0..HEIGHT {
            // SAFETY: this is an element of `a`.
            let factor = unsafe { *starts[line].offset(inner as isize * a.across) };
            let factor = T::splat(simd, factor);
            for at in 0..WIDTH {
                sums[line][at] = T::vector_mul_add(simd, [factor, row[at]], sums[line][at]);
            }
        }
    }
    sums
}

#[inline(always)]
fn store<T: Lane, S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    sums: [[T::Vector<S>; WIDTH]; HEIGHT],
    out: &mut [&mut [T]],
    columns: &std::ops::Range<usize>,
    adds: bool,
) {
    let lanes = T::lanes::<S>();
    // Constant bounds let the loops unroll, and so keep the sums in their registers.
    for (line, sums) in sums.iter().enumerate() {
        let Some(out) = out.get_mut(line) else { return };
        let out = &mut out[columns.clone()];
        for at in 0..WIDTH {
            let (sum, out) = (sums[at], &mut out[at * lanes..]);
            if at + 1 < WIDTH || out.len() >= lanes {
                let sum = if adds { T::vector_add(simd, T::load::<S>(out), sum) } else { sum };
                cast_slice_mut(&mut out[..lanes]).copy_from_slice(bytes_of(&sum));
            } else {
                let sum =
                    if adds { T::vector_add(simd, T::load_part(simd, out), sum) } else { sum };
                T::store_part(simd, out, sum);
            }
        }
    }
}

/// Writes the product of one row with panels, whose rows are `width` long: whole widest vectors.
#[inline]
pub(super) fn multiply_row<T: Lane>(row: &[T], panels: &[T], width: usize, out: &mut [T]) {
    with_vectors!(|simd| multiply_row_with(simd, row, panels, width, out));
}

#[inline(always)]
fn multiply_row_with<T: Lane, S: Simd>(
    simd: S,
    row: &[T],
    mut panels: &[T],
    width: usize,
    mut out: &mut [T],
) {
    let (lanes, mut left) = (T::lanes::<S>(), 0);
    while !out.is_empty() {
        let count = if left + 2 * lanes <= width && out.len() > lanes {
            row_strip::<T, S, 2>(simd, row, &panels[left..], width, out)
        } else {
            row_strip::<T, S, 1>(simd, row, &panels[left..], width, out)
        };
        (out, left) = (&mut out[count..], left + count);
        if left == width {
            (panels, left) = (&panels[row.len() * width..], 0);
        }
    }
}

/// Writes up to `WIDTH` vectors of the product of a row with rows that start `stride` apart.
/// Returns how many columns that is.
#[inline(always)]
fn row_strip<T: Lane, S: Simd, const WIDTH: usize>(
    simd: S,
    row: &[T],
    matrix: &[T],
    stride: usize,
    out: &mut [T],
) -> usize {
    // One sum for each vector would leave every step waiting for the one before.
    const CHAINS: usize = 4;
    let full = WIDTH * T::lanes::<S>();
    assert!(
        row.len().saturating_sub(1).saturating_mul(stride).saturating_add(full) <= matrix.len()
    );
    let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; CHAINS];
    let mut next = matrix.as_ptr();
    let (groups, rest) = row.as_chunks::<CHAINS>();
    macro_rules! add {
        ($sums:expr, $factor:expr) => {
            #[expect(unsafe_code)]
            // SAFETY: by the assertion, each factor has a row of that length, and any bits are a
            // vector.
            let vectors = unsafe { next.cast::<[T::Vector<S>; WIDTH]>().read_unaligned() };
            for at in 0..WIDTH {
                $sums[at] =
                    T::vector_mul_add(simd, [T::splat(simd, $factor), vectors[at]], $sums[at]);
            }
            next = next.wrapping_add(stride);
        };
    }
    for group in groups {
        for chain in 0..CHAINS {
            add!(sums[chain], group[chain]);
        }
    }
    for &factor in rest {
        add!(sums[0], factor);
    }
    let mut totals = sums[0];
    for (at, total) in totals.iter_mut().enumerate() {
        let halves = [
            T::vector_add(simd, sums[0][at], sums[1][at]),
            T::vector_add(simd, sums[2][at], sums[3][at]),
        ];
        *total = T::vector_add(simd, halves[0], halves[1]);
    }
    let columns = 0..full.min(out.len());
    store::<T, S, 1, WIDTH>(simd, [totals], &mut [out], &columns, false);
    columns.len()
}

/// Adds to each of `out` the product of `column` with a row of `a`, whose rows lie side by side.
pub(super) fn add_dots<T: Lane>(a: Matrix<T>, column: &[T], out: &mut [T]) {
    with_vectors!(|simd| for (row, out) in out.iter_mut().enumerate() {
        *out = out.plus(dot(simd, &a.elements[a.place(row, 0)..][..column.len()], column));
    });
}

#[inline(always)]
fn dot<T: Lane, S: Simd>(simd: S, x: &[T], y: &[T]) -> T {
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
