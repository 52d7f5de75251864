//! What an instruction's kernel computes, so that machine code can do the same without a call.

#![cfg_attr(not(feature = "jit"), allow(dead_code))]

use tenuis_core::kernel::Layout;
use tenuis_core::{BinaryOp, DType, Scalar, Shape, UnaryOp, broadcast_shapes};
use tenuis_dense::backend::Primitive;
use tenuis_dense::kernel::prepared::Map;

pub(super) enum Meaning {
    /// Only the kernel knows.
    Opaque,
    /// An elementwise function, with the dtypes of [`Map`].
    Map { function: Function, reads: [DType; 3], writes: DType },
    /// The elements of a view of the operand.
    Gather(DType, Layout),
    /// The operand, written to a view of the result. The rest of that stays as it is.
    Scatter(DType, Layout),
    /// The product of a view of each operand, summed over its last axis. The views have one shape,
    /// of two axes or more.
    Sum(DType, Vec<Layout>),
}

#[derive(Clone, Copy)]
pub(super) enum Function {
    Cast,
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `second(first(a, b), c)`, or `second(c, first(a, b))` if `is_right`.
    Pair {
        first: BinaryOp,
        second: BinaryOp,
        is_right: bool,
    },
    Select,
}

impl Function {
    /// The function of the loop that was prepared for a primitive.
    pub(super) fn of(op: &Primitive, map: &Map) -> Option<Self> {
        Some(match *op {
            Primitive::Cast(_) => Self::Cast,
            Primitive::Unary(op) => Self::Unary(op),
            Primitive::Root(2.0) => Self::Unary(UnaryOp::Sqrt),
            Primitive::Binary(op) => Self::Binary(op),
            Primitive::WithScalar { op, .. } if map.scalar.is_some() => Self::Binary(op),
            Primitive::WithScalar {
                op: BinaryOp::Pow,
                scalar: Scalar::Int(2) | Scalar::Float(2.0),
                reversed: false,
            } => Self::Unary(UnaryOp::Square),
            Primitive::Select => Self::Select,
            _ => return None,
        })
    }

    /// That of the loop for two primitives, the first of which gives the second's operand at
    /// `position`.
    pub(super) fn pair(first: &Primitive, second: &Primitive, position: usize) -> Option<Self> {
        let parts = |op: &Primitive| match *op {
            Primitive::Binary(op) => Some((op, position == 1)),
            Primitive::WithScalar { op, reversed, .. } => Some((op, reversed)),
            _ => None,
        };
        let ((first, _), (second, is_right)) = (parts(first)?, parts(second)?);
        Some(Self::Pair { first, second, is_right })
    }
}

impl Meaning {
    pub(super) fn map(function: Option<Function>, map: &Map) -> Self {
        let Map { reads, writes, .. } = *map;
        function.map_or(Self::Opaque, |function| Self::Map { function, reads, writes })
    }

    pub(super) fn cast(from: DType, to: DType) -> Self {
        Self::Map { function: Function::Cast, reads: [from; 3], writes: to }
    }

    /// The sum of a contiguous array over neighbouring axes.
    pub(super) fn sum(dtype: DType, shape: &[usize], axes: &[usize]) -> Self {
        let (before, rest) = shape.split_at(axes[0]);
        let (summed, after) = rest.split_at(axes.len());
        let lens = [before, summed, after].map(|lens| lens.iter().product::<usize>());
        Self::Sum(dtype, vec![Layout::contiguous(lens.into()).permute(&[0, 2, 1])])
    }

    /// NumPy's `@`.
    pub(super) fn product(dtype: DType, lhs: &Layout, rhs: &Layout) -> Self {
        factors(lhs, rhs).map_or(Self::Opaque, |factors| Self::Sum(dtype, factors.into()))
    }
}

/// Both factors as `[…, rows, columns, inner]`.
fn factors(lhs: &Layout, rhs: &Layout) -> Option<[Layout; 2]> {
    let with_axis = |view: &Layout, from_end: usize| {
        let (before, after) = view.shape().split_at(view.shape().len().saturating_sub(from_end));
        view.reshape(before.iter().chain(&[1]).chain(after).copied().collect::<Shape>())
    };
    let (rank, mut order) = (rhs.shape().len(), Vec::from_iter(0..rhs.shape().len()));
    order[rank.saturating_sub(2)..].reverse();
    let (lhs, rhs) = (with_axis(lhs, 1)?, with_axis(&rhs.permute(&order), 2)?);
    let shape = broadcast_shapes(&[&lhs.shape()[..], &rhs.shape()[..]]).ok()?;
    Some([lhs.broadcast(shape.clone()), rhs.broadcast(shape)])
}
