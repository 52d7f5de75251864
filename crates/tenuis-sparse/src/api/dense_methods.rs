//! What the methods that dense arrays have too do differently for a type with formats.

use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Primitive, Type, sliced_diagonal};
use tenuis_dense::prelude::*;

use super::Formats;
use super::formats::zeros;
use crate::Format;
use crate::fallback;
use crate::format::{Signature, Structure};
use crate::op::SparseOp;

/// The hidden methods of [`ArrayLike`], inside its `impl` for a type with formats.
#[doc(hidden)]
#[macro_export]
macro_rules! format_aware_methods {
    () => {
        fn zeros_beside(&self, shape: $crate::backend::Shape) -> $crate::Result<Self> {
            $crate::backend::zeros_beside(self, shape)
        }

        #[inline]
        fn has_pattern(&self) -> bool {
            $crate::Formats::is_sparse(self)
        }

        fn densified(&self) -> $crate::Result<Self> {
            $crate::backend::densified(self)
        }

        fn kron_of_one_rank(&self, other: &Self) -> $crate::Result<Self> {
            $crate::backend::kron(self, other)
        }

        fn apply_at_stored(
            &self,
            op: ::tenuis_dense::backend::Primitive,
            operands: &[&Self],
        ) -> $crate::Result<Self> {
            let op = $crate::backend::SparseOp::AtStored(op);
            $crate::backend::SparseBackend::apply_sparse(op, &[&[self], operands].concat())
        }

        fn diagonal_of_matrices(&self, offset: isize) -> $crate::Result<Self> {
            $crate::backend::diagonal_of_matrices(self, offset)
        }

        fn choose(&self, choices: [&Self; 2], are_zero: [bool; 2]) -> $crate::Result<Self> {
            $crate::backend::choose(self, choices, are_zero)
        }
    };
}

/// [`ArrayLike::zeros_beside`] for a type with formats. The shape has no fewer axes than `x`.
pub fn zeros_beside<V: Formats>(x: &V, shape: Shape) -> Result<V> {
    let (ty, structure) = (Type::of(x).with_shape(shape), x.structure());
    match structure.indexed + ty.shape.len() - x.ndim() {
        _ if !structure.is_sparse() => V::apply(Primitive::Full(ty, 0.into()), &[]),
        0 => zeros(ty, structure),
        _ if *ty.shape == *x.shape() && structure.is_semi_structured() => {
            let zero = V::apply(Primitive::Full(ty.with_shape([]), 0.into()), &[])?;
            V::apply_sparse(SparseOp::Mask, &[x, &zero])
        }
        _ if *ty.shape == *x.shape() => zeros(ty, structure),
        indexed => zeros(ty.clone(), Structure::nearest(structure.format, indexed, &ty.shape)),
    }
}

/// [`ArrayLike::densified`] for a type with formats.
pub fn densified<V: Formats>(x: &V) -> Result<V> {
    fallback::permit(&Signature::of(x), 0)?;
    x.to_dense()
}

/// [`ArrayLike::diagonal_of_matrices`] for a type with formats.
pub fn diagonal_of_matrices<V: Formats>(x: &V, offset: isize) -> Result<V> {
    if x.format() == Format::RowSparse && x.ndim() == 2 {
        return diagonal_of_matrices(&x.to_coo()?, offset);
    }
    if x.dense_dim() > 0 {
        return sliced_diagonal(x, offset);
    }
    V::apply_sparse(SparseOp::Diagonal(offset), &[x])
}

/// [`ArrayLike::choose`] for a type with formats: sparse if a pattern confines each choice.
pub fn choose<V: Formats>(condition: &V, [yes, no]: [&V; 2], are_zero: [bool; 2]) -> Result<V> {
    let operands = [condition, yes, no];
    let for_yes = [yes, condition].into_iter().filter(|x| x.is_sparse());
    // Of two patterns, the one that is stretched less.
    let for_yes = for_yes.min_by_key(|x| std::cmp::Reverse(x.size().unwrap_or(usize::MAX)));
    let (first, second) = match (for_yes, no.is_sparse(), are_zero) {
        (_, true, [true, _]) => (no, None),
        (Some(pattern), true, _) => (no, Some(pattern)),
        (Some(pattern), _, [_, true]) => (pattern, None),
        _ => return V::apply(Primitive::Select, &operands),
    };
    let shape = Primitive::Select.result_type(&operands.map(Type::of))?.shape;
    let pattern = match second {
        Some(second) => first.cast(DType::Bool)?.logical_or(second.cast(DType::Bool)?)?,
        None => first.clone(),
    };
    let pattern = pattern.broadcast_to(shape)?;
    V::apply_sparse(SparseOp::AtStored(Primitive::Select), &[&pattern, condition, yes, no])
}
