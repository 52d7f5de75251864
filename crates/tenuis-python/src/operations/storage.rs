//! Conversions between formats, and the parts of a sparse tensor.

use pyo3::prelude::*;
use tenuis::prelude::*;

use super::{beside, operations};
use crate::args::{Named, View};
use crate::tensor::PyTensor;
use crate::value::Value;

/// A copy of a part of a pattern. Another library could write to the part itself, by DLPack.
fn copy_of(x: &Value, part: fn(&Tensor) -> Result<Tensor>) -> Result<Value> {
    Value::from(part(&*x.peek()?)?).copied()
}

operations! {
    /// Formats and patterns. Converting drops a dense tensor's zeros, and keeps a sparse one's.
    mod formats;

    /// The tensor in a format such as `"csr"` or `"bsr 2x2"`, whose last `dense_dim` axes are
    /// dense.
    fn to_format(x, format: Named<Format>, dense_dim: Option<usize> = None) -> View {
        dense_dim
            .map_or_else(|| x.to_format(format.0), |axes| x.to_hybrid(format.0, axes))
            .map(PyTensor)
    }

    /// The tensor with its zeros filled in.
    fn to_dense(x) -> View { x.to_dense().map(PyTensor) }

    /// The tensor as entries with their coordinates.
    fn to_coo(x) -> View { x.to_coo().map(PyTensor) }

    /// The tensor as compressed sparse rows.
    fn to_csr(x) -> View { x.to_csr().map(PyTensor) }

    /// The tensor as compressed sparse columns.
    fn to_csc(x) -> View { x.to_csc().map(PyTensor) }

    /// The tensor as rows of blocks that have so many rows and columns.
    fn to_bsr(x, block: (usize, usize)) -> View { x.to_bsr(block.into()).map(PyTensor) }

    /// The tensor as columns of blocks that have so many rows and columns.
    fn to_bsc(x, block: (usize, usize)) -> View { x.to_bsc(block.into()).map(PyTensor) }

    /// The tensor as some whole slices along axis 0.
    fn to_row_sparse(x) -> View { x.to_row_sparse().map(PyTensor) }

    /// The matrix as two of every four elements along each row.
    fn to_semi_structured(x) -> Value { x.to_semi_structured() }

    /// The matrix as `"semi_structured"` or `"semi_structured_t"`, with each group's largest
    /// elements.
    fn prune(x, format: Named<Format>) -> Value { x.prune(format.0) }

    /// The tensor with its entries in order and duplicates added up. No operation needs this first.
    fn coalesce(x) -> View { x.coalesce().map(PyTensor) }

    /// The tensor without the entries, blocks or rows that are all zero.
    fn drop_zeros(x) -> Value { x.peek()?.drop_zeros().map(Value::from) }

    /// The stored values, without a copy. Duplicates are added up first.
    fn values(x) -> View { x.values().map(PyTensor) }

    /// The same pattern with other values, in the order of `values()`. Gradients flow to them.
    fn with_values(x, values: Value) -> Value { x.with_values(&values) }

    /// A copy of the indices beside the values: CSR's columns, CSC's rows, or COO's coordinates.
    fn indices(x) -> Value { copy_of(&x, Tensor::indices) }

    /// A copy of the offsets at which the rows of CSR or the columns of CSC start.
    fn indptr(x) -> Value { copy_of(&x, Tensor::indptr) }

    /// The coordinates of the values, with a row for each batch or sparse axis.
    fn coordinates(x) -> Value { copy_of(&x, Tensor::coordinates) }

    /// This tensor, which broadcasts, at the stored positions of `mask`, in the mask's format.
    fn sparse_mask(x, mask: Value) -> Value { x.sparse_mask(&mask) }

    /// Drops the entries outside the given rows, and keeps the shape.
    fn retain(x, rows: Value) -> Value {
        x.retain(&beside(&x, rows)?)
    }

    /// The softmax of the stored entries along an axis, by default the last. Absent ones stay
    /// absent.
    fn sparse_softmax(x, axis: isize = (-1)) -> Value { x.sparse_softmax(axis) }

    /// The logarithm of `sparse_softmax`, at the stored entries.
    fn sparse_log_softmax(x, axis: isize = (-1)) -> Value { x.sparse_log_softmax(axis) }
}
