//! The few operations that all the others are composed of.
//!
//! A method such as `mean` or `pad` is written once, over [`Backend`](crate::backend::Backend),
//! and ends in these. Each array type gives them its own meaning: `Dense` runs a kernel, and a
//! `Tensor` also records the step for its gradient.

mod map_args;
mod rule;

use smallvec::SmallVec;
use tenuis_core::backend::{Dims, ReduceOp, Span};
use tenuis_core::{BinaryOp, DType, Device, Scalar, Shape, Side, UnaryOp};

pub(crate) use map_args::{MapArgs, binary_compute, comparison_dtype};
pub use rule::{Type, common_dtype, ensure_arity, matmul_shape, runs_of};

/// The positions to keep along each axis.
pub type Spans = SmallVec<[Span; 3]>;

/// An operation whose axes and spans are resolved: none is negative. Its type rule checks the rest.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants' docs explain their fields")]
pub enum Primitive {
    /// An array of one value, from no input.
    Full(Type, Scalar),
    /// The vector 0, 1, 2, … of `i32` or `i64`, from no input.
    Iota(Type),
    /// The input, through which no gradient flows.
    Detach,
    /// The input with its elements side by side in row-major order.
    Contiguous,
    /// The input in another dtype.
    Cast(DType),
    /// The input on another device.
    Transfer(Device),

    /// A function of each element.
    Unary(UnaryOp),
    /// A function of two inputs, which broadcast.
    Binary(BinaryOp),
    /// A function of the input and a scalar, which stands on the left if `reversed`.
    WithScalar { op: BinaryOp, scalar: Scalar, reversed: bool },
    /// The second input where the first is true, else the third.
    Select,
    /// The `p`th root of floats. Unlike that of a power, its derivative at 0 is taken to be 0.
    Root(f64),
    /// Matrices with zeros below a diagonal if `upper`, else above it.
    Triangle { upper: bool, offset: isize },

    /// The same elements under another shape.
    Reshape(Shape),
    /// The axes in a new order.
    Permute(Dims),
    /// The input repeated to a shape.
    Broadcast(Shape),
    /// Some positions of every axis.
    Slice(Spans),
    /// The first input with those positions replaced by the second, which broadcasts to them.
    SetSlice(Spans),
    /// Any number of inputs, joined along an axis.
    Concat { axis: usize },

    /// A fold over ascending axes, which stay with length 1 if `keep`.
    Reduce { op: ReduceOp, axes: Dims, keep: bool },
    /// The position of the `Max` or `Min` along an axis, which stays with length 1.
    ArgReduce { op: ReduceOp, axis: usize },
    /// The running `Sum` or `Prod` along an axis.
    Scan { op: ReduceOp, axis: usize },
    /// A fold of the runs of rows that the second input's offsets, known to be valid, mark off.
    Segment(ReduceOp),
    /// The first `keep` of the positions that sort along the last axis.
    ArgSort { descending: bool, keep: usize },
    /// Where the second input's elements would go in the first, a sorted vector.
    SearchSorted(Side),

    /// Integers as `i64` positions below `len`, or an error in the name of `op`. Negative ones
    /// count from the end if `wrap`, and are refused otherwise.
    Positions { op: &'static str, len: usize, wrap: bool },
    /// The slices of the first input at the second's indices, whose shape replaces the axis.
    Take { axis: usize },
    /// The first input with the slices of the third added at the second's indices.
    IndexAdd { axis: usize },
    /// NumPy's `@`.
    MatMul,
}

impl Primitive {
    /// The name of the method that users know it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Full(..) => "full",
            Self::Iota(_) => "arange",
            Self::Detach => "detach",
            Self::Contiguous => "contiguous",
            Self::Cast(_) => "cast",
            Self::Transfer(_) => "to",
            Self::Unary(op) => op.name(),
            Self::Binary(op) | Self::WithScalar { op, .. } => op.name(),
            Self::Select => "if_else",
            Self::Root(_) => "root",
            Self::Triangle { upper: true, .. } => "triu",
            Self::Triangle { upper: false, .. } => "tril",
            Self::Reshape(_) => "reshape",
            Self::Permute(_) => "permute",
            Self::Broadcast(_) => "broadcast_to",
            Self::Slice(_) => "slice",
            Self::SetSlice(_) => "assign",
            Self::Concat { .. } => "concat",
            Self::Reduce { op, .. } => op.name(),
            Self::ArgReduce { op: ReduceOp::Min, .. } => "argmin",
            Self::ArgReduce { .. } => "argmax",
            Self::Scan { op: ReduceOp::Prod, .. } => "cumprod",
            Self::Scan { .. } => "cumsum",
            Self::Segment(_) => "segment reduction",
            Self::ArgSort { .. } => "sort",
            Self::SearchSorted(_) => "searchsorted",
            Self::Positions { op, .. } => op,
            Self::Take { .. } => "take",
            Self::IndexAdd { .. } => "index_add",
            Self::MatMul => "matmul",
        }
    }
}
