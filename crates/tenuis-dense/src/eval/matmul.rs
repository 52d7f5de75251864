//! The matrix product, with NumPy's rules for vectors and batches.

use tenuis_core::device::View;
use tenuis_core::kernel::Layout;
use tenuis_core::{DType, Result, Shape, broadcast_shapes};

use super::elementwise::full;
use crate::Dense;
use crate::primitive::Type;

pub(super) fn matmul(lhs: &Dense, rhs: &Dense, result: Type) -> Result<Dense> {
    let (dtype, inner) = (result.dtype, lhs.shape()[lhs.ndim() - 1]);
    if inner == 0 {
        return full(result, 0.into());
    }
    if inner == 1 {
        // There is nothing to add up, as in the gradients of a product with a vector.
        let (lhs, rhs) = (as_matrices(lhs, 0, dtype)?, as_matrices(rhs, 1, dtype)?);
        return lhs.try_mul(&rhs)?.reshape(result.shape);
    }
    if [lhs, rhs].iter().all(|x| x.ndim() == 2 && x.dtype() == dtype) && dtype != DType::Bool {
        return Dense::by_kernel(result, |kernels, out| {
            kernels.matmul(lhs.view(), rhs.view(), out)
        });
    }
    // A sum of ones never rounds to zero.
    let compute = if dtype == DType::Bool { DType::F32 } else { dtype };
    let (lhs, rhs) = (as_matrices(lhs, 0, compute)?, as_matrices(rhs, 1, compute)?);
    let batch = broadcast_shapes(&[batch_shape(&lhs), batch_shape(&rhs)])?;
    Dense::by_kernel(result.with_dtype(compute), |kernels, out| {
        let (a, b) = match stacked_rows(&lhs, inner).filter(|_| rhs.ndim() == 2) {
            Some(rows) => (rows, rhs.layout().clone()),
            None => (with_batch(&lhs, &batch), with_batch(&rhs, &batch)),
        };
        kernels.matmul(View { layout: &a, ..lhs.view() }, View { layout: &b, ..rhs.view() }, out)
    })?
    .cast(dtype)
}

/// The operand in `dtype`, with a new axis at `axis` if it is a vector.
fn as_matrices(x: &Dense, axis: isize, dtype: DType) -> Result<Dense> {
    let x = x.cast(dtype)?;
    if x.ndim() == 1 { x.unsqueeze(axis) } else { Ok(x) }
}

fn batch_shape(x: &Dense) -> &[usize] {
    &x.shape()[..x.ndim() - 2]
}

fn with_batch(x: &Dense, batch: &Shape) -> Layout {
    x.layout().broadcast(batch.iter().chain(&x.shape()[x.ndim() - 2..]).copied().collect())
}

/// A batch as one tall matrix, if strides allow: one large product beats many small ones.
fn stacked_rows(x: &Dense, row_len: usize) -> Option<Layout> {
    x.layout().reshape([x.layout().size() / row_len, row_len].into())
}
