//! Batches of products that are so small that cutting and checking each would cost more than it does.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use tenuis_core::kernel::Workspace;
use tenuis_core::kernel::simd::Simd;
use tenuis_core::with_vectors;

use super::blocked::Factor;
use super::dots::dot;
use super::matrix::{Batch, Matrix};
use super::registers::{Operands, VECTOR_BYTES};

/// Whether [`products`] suits factors of these shapes.
pub(super) fn suits<T>(a: &Matrix<T>, b: &Matrix<T>) -> bool {
    b.columns * size_of::<T>() <= VECTOR_BYTES && a.rows * a.columns <= 1024
}

/// Writes some products of two batches to `out`.
pub(super) fn products<T: Factor>(
    lhs: &Batch<T>,
    rhs: &Batch<T>,
    numbers: Range<usize>,
    out: &mut [T],
) {
    with_vectors!(|simd| products_with(simd, lhs, rhs, numbers, out));
}

#[inline(always)]
fn products_with<T: Factor, S: Simd>(
    simd: S,
    lhs: &Batch<T>,
    rhs: &Batch<T>,
    numbers: Range<usize>,
    mut out: &mut [T],
) {
    let (Matrix { rows: m, columns: k, .. }, n) = (lhs.first, rhs.first.columns);
    let (lanes, mut copy) = (VECTOR_BYTES / size_of::<T>(), Workspace::default());
    let are_dots = n == 1 && k >= lanes && lhs.first.across == 1 && rhs.first.down == 1;
    for number in numbers {
        let (a, mut b) = (lhs.matrix(number), rhs.matrix(number));
        if are_dots {
            for (row, out) in out[..m].iter_mut().enumerate() {
                *out = dot(simd, &a.elements[a.place(row, 0)..][..k], &b.elements[b.offset..]);
            }
        } else {
            if b.across != 1 || !b.is_readable_to(lanes) {
                b = by_rows(b, &mut copy);
            }
            if m <= 4 {
                product::<T, S, 4>(simd, a, b, out);
            } else {
                product::<T, S, 8>(simd, a, b, out);
            }
        }
        out = &mut out[m * n..];
    }
}

/// Writes a product to the start of `out`, and perhaps arbitrary values after it. Whole vectors are
/// stored, in such an order that what spills over a row's end is overwritten later.
#[inline(always)]
fn product<T: Factor, S: Simd, const HEIGHT: usize>(
    simd: S,
    a: Matrix<T>,
    b: Matrix<T>,
    out: &mut [T],
) {
    let (lanes, operands) = (T::lanes::<S>(), Operands::strided(a, b));
    let vectors = b.columns.div_ceil(lanes);
    assert!(
        a.columns == b.rows
            && a.is_readable_to(a.columns)
            && b.across == 1
            && b.is_readable_to(vectors * lanes)
    );
    for left in (0..vectors).rev().map(|vector| vector * lanes) {
        let mut top = 0;
        while top < a.rows {
            #[expect(unsafe_code)]
            // SAFETY: by the assertion, this vector of each row is readable.
            let sums = unsafe { operands.skip(left).sums::<S, HEIGHT, 1>(simd, top) };
            for (line, [sum]) in sums.into_iter().enumerate() {
                if top + line < a.rows {
                    let out = &mut out[(top + line) * b.columns + left..];
                    if out.len() >= lanes {
                        T::store::<S>(out, sum);
                    } else {
                        T::store_part(simd, out, sum);
                    }
                }
            }
            top += HEIGHT;
        }
    }
}

/// As [`Matrix::copied`], whose setting out would take longer than a few elements do.
#[inline(always)]
fn by_rows<'a, T: Factor>(b: Matrix<T>, copy: &'a mut Workspace) -> Matrix<'a, T> {
    let (size, lanes) = (b.rows * b.columns, VECTOR_BYTES / size_of::<T>());
    let copy: &mut [T] = cast_slice_mut(copy.first((size + lanes) * size_of::<T>()));
    if size > 128 {
        b.copy_to(&mut copy[..size]);
    } else {
        for row in 0..b.rows {
            for (column, out) in copy[row * b.columns..][..b.columns].iter_mut().enumerate() {
                *out = b.elements[b.place(row, column)];
            }
        }
    }
    Matrix::row_major(copy, b.rows, b.columns)
}
