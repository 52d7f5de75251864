//! Batches of dense products.
//!
//! `f32` and `f64` have a tuned kernel. Halves are widened for it, unless the processor multiplies
//! them itself. Complex products are rewritten as real ones, and integers take a plain loop.

#[cfg(target_arch = "x86_64")]
mod bf16;
mod blocked;
mod halves;
mod matrix;
pub(crate) mod panels;
mod registers;
pub(crate) mod serial;

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::backend::Span;
use tenuis_core::device::View;
use tenuis_core::kernel::{Buffer, Layout, Storage, parallel};
use tenuis_core::{DType, Result, with_type};

pub(crate) use self::matrix::Matrix;
pub(crate) use self::registers::Lane;
use super::number::Number;

pub(super) fn matmul(lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<()> {
    if matches!(out.dtype(), DType::F32 | DType::F64) {
        return real_products(lhs, rhs, out);
    }
    #[cfg(target_arch = "x86_64")]
    if out.dtype() == DType::BF16 && bf16::product(lhs, rhs, out)? {
        return Ok(());
    }
    let dtype = out.dtype().widened();
    if dtype == DType::F32 && halves::thin_product(lhs, rhs, out)? {
        return Ok(());
    }
    let ((a, a_layout), (b, b_layout)) = (packed(lhs, dtype)?, packed(rhs, dtype)?);
    let lhs = View { storage: &a, layout: &a_layout };
    let rhs = View { storage: &b, layout: &b_layout };
    super::through(dtype, out, |out| match dtype {
        DType::F32 => real_products(lhs, rhs, out),
        DType::C64 => complex_products::<f32>(lhs, rhs, out.as_mut_slice()),
        DType::C128 => complex_products::<f64>(lhs, rhs, out.as_mut_slice()),
        _ => with_type!(dtype in [U8, I8, I16, I32, I64], |T| {
            integer_products::<T>(lhs, rhs, out.as_mut_slice());
            Ok(())
        }),
    })
}

/// A copy with row-major matrices, in which those that a batch repeats stand once.
fn packed(view: View<'_>, dtype: DType) -> Result<(Storage, Layout)> {
    let batch_rank = view.layout.shape().len() - 2;
    let repeated = (0..batch_rank).filter(|&axis| view.layout.strides()[axis] == 0);
    let first = Span::run(0, 1);
    let distinct = repeated.fold(view.layout.clone(), |layout, axis| layout.slice(axis, first));
    let (storage, layout) = super::converted(View { layout: &distinct, ..view }, dtype)?;
    Ok((storage, layout.broadcast(view.layout.shape().clone())))
}

fn real_products(lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<()> {
    let [lhs, rhs] = [lhs, rhs].map(|factor| (factor.storage.bytes(), factor.layout));
    products_in(out.dtype(), lhs, rhs, out.as_mut_slice())
}

/// A buffer, and where the matrices of a factor lie in it.
type Placed<'a> = (&'a [u8], &'a Layout);

/// The products of two batches of `f32` or `f64`.
pub(super) fn products_in(dtype: DType, lhs: Placed, rhs: Placed, out: &mut [u8]) -> Result<()> {
    with_type!(dtype in [F32, F64], |T| {
        let (a, b) = (cast_slice(lhs.0), cast_slice(rhs.0));
        let factors = |number| (Matrix::within(a, lhs.1, number), Matrix::within(b, rhs.1, number));
        blocked::products::<T>(&factors, cast_slice_mut(out))
    })
}

/// With real and imaginary parts side by side, a row of the left factor is a real row of twice the
/// length. Each row of the right one becomes two: itself, and itself times `i`.
fn complex_products<T: Lane>(lhs: View<'_>, rhs: View<'_>, out: &mut [T]) -> Result<()> {
    let width = 2 * Matrix::<T>::of_batch(rhs, 0).columns;
    let parts: &[T] = rhs.storage.flat().as_slice();
    let mut doubled = Buffer::<T>::scratch(2 * parts.len())?;
    for (rows, row) in doubled.chunks_exact_mut(2 * width).zip(parts.chunks_exact(width)) {
        let (same, turned) = rows.split_at_mut(width);
        same.copy_from_slice(row);
        for (out, &[re, im]) in turned.as_chunks_mut().0.iter_mut().zip(row.as_chunks().0) {
            *out = [-im, re];
        }
    }
    let factors = |number| {
        let (a, b) = (Matrix::<T>::of_batch(lhs, number), Matrix::<T>::of_batch(rhs, number));
        (
            Matrix::row_major(&a.elements[2 * a.offset..], a.rows, 2 * a.columns),
            Matrix::row_major(&doubled[4 * b.offset..], 2 * b.rows, width),
        )
    };
    blocked::products(&factors, out)
}

fn integer_products<T: Number>(lhs: View<'_>, rhs: View<'_>, out: &mut [T]) {
    let Matrix { rows: m, columns: k, .. } = Matrix::<T>::of_batch(lhs, 0);
    let n = Matrix::<T>::of_batch(rhs, 0).columns;
    parallel::for_each_rows(out, n, k * n, |first, out| {
        for (row, out) in (first..).zip(out.chunks_exact_mut(n)) {
            let (a, b) = (Matrix::<T>::of_batch(lhs, row / m), Matrix::of_batch(rhs, row / m));
            let factors = &a.elements[a.offset + row % m * k..][..k];
            out.fill(T::ZERO);
            for (&factor, row) in factors.iter().zip(b.elements[b.offset..].chunks_exact(n)) {
                for (out, &value) in out.iter_mut().zip(row) {
                    *out = out.plus(factor.times(value));
                }
            }
        }
    });
}
