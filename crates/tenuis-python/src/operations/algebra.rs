//! Parts of matrices, and products.

use pyo3::prelude::*;
use tenuis::prelude::*;
use tenuis_core::ensure;

use super::operations;
use crate::args::{Named, Number, choice};
use crate::call::is_small;
use crate::tensor::PyTensor;
use crate::value::Value;

operations! {
    /// Operations on matrices, which are the last two axes.
    mod matrices;

    /// The matrix of all products of an element of this tensor and one of `other`.
    fn outer(x, other: Value) -> Value { x.outer(&other) }

    /// The elements of one diagonal of the last two axes. An offset above 0 is above the main one.
    fn diagonal(x, offset: isize = 0) -> Value { x.diagonal(offset) }

    /// A vector becomes diagonal `k` of a square matrix, and a matrix gives that up.
    fn diag(x, k: isize = 0) -> Value { x.diag(k) }

    /// The sum of the main diagonal of the last two axes.
    fn trace(x) -> Value { x.trace() }

    /// The Kronecker product: a block for each element, which is `other` times that.
    fn kron(x, other: Value) -> Value { x.kron(&other) }

    /// Zeroes the elements above diagonal `k`.
    fn tril(x, k: isize = 0) -> Value { x.tril(k) }

    /// Zeroes the elements below diagonal `k`.
    fn triu(x, k: isize = 0) -> Value { x.triu(k) }
}

operations! {
    /// Matrix products of any two formats.
    mod products;

    /// `x @ other`, which is sparse if both are. With a `format`, the result has that.
    fn matmul(x, other: Value, format: Option<Named<Format>> = None)
        -> Value, small if is_small(&x) && is_small(&other) => {
        format.map_or_else(|| x.matmul(&other), |format| x.matmul_as(&other, format.0))
    }

    /// `x @ other`, for vectors and matrices.
    fn dot(x, other: Value) -> Value, small if is_small(&x) && is_small(&other) => {
        ensure!(other.ndim() <= 2, Shape, "dot: for a batch of matrices, use `@` or `einsum`");
        x.matmul(&other)
    }

    /// `x.T @ other` as a row-sparse tensor, at a cost that the number of columns plays no part in.
    fn transposed_matmul(x, other: Value) -> Value { x.transposed_matmul(&other) }

    /// `lhs @ rhs` at the stored positions of this tensor alone (SDDMM). Its values are not used.
    fn sampled_matmul(x, lhs: Value, rhs: Value) -> Value { x.sampled_matmul(&lhs, &rhs) }

    /// `beta * x + alpha * lhs @ rhs`, sparse if this tensor and a factor are. Both default to 1.
    fn addmm(
        x,
        lhs: Value,
        rhs: Value,
        beta: Number = (Number::ONE),
        alpha: Number = (Number::ONE),
    ) -> Value {
        x.addmm(&lhs, &rhs, beta.0, alpha.0)
    }

    /// `addmm` at the stored positions of this tensor alone.
    fn sampled_addmm(
        x,
        lhs: Value,
        rhs: Value,
        beta: Number = (Number::ONE),
        alpha: Number = (Number::ONE),
    ) -> Value {
        x.sampled_addmm(&lhs, &rhs, beta.0, alpha.0)
    }

    /// `x @ other` for a sparse matrix, with `"sum"`, `"mean"`, `"max"` or `"min"` over each row's
    /// entries. A row with none gives zeros.
    fn aggregate(x, other: Value, how: &str) -> Value {
        use Aggregation::{Max, Mean, Min, Sum};
        x.aggregate(
            &other,
            choice("how", how, &[("sum", Sum), ("mean", Mean), ("max", Max), ("min", Min)])?,
        )
    }
}
