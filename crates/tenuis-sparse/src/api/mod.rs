//! The methods that know of formats, written once for [`Array`](crate::Array) and the tensors.

mod dense_methods;
mod formats;
mod kron;
mod products;
mod stored;

pub use dense_methods::{choose, densified, diagonal_of_matrices, zeros_beside};
pub use formats::Formats;
pub(crate) use formats::{pattern_for, softmax_of_dense};
pub use kron::kron;
pub use products::{Aggregation, Products};
pub use stored::StoredValues;
use tenuis_core::Result;
use tenuis_dense::backend::{Primitive, assign_anew};
use tenuis_dense::{ArrayLike, ArrayOps, MatMul};

use crate::Array;
use crate::format::{Format, Structure};
use crate::op::SparseOp;

/// How an array type carries out sparse operations.
pub trait SparseBackend: ArrayLike + MatMul<Output = Self> + From<Array> {
    /// The format, and which axes its pattern covers.
    fn structure(&self) -> Structure;

    /// The result of an operation.
    fn apply_sparse(op: SparseOp, inputs: &[&Self]) -> Result<Self>;

    /// The entries that [`with_values`](Formats::with_values) gives values of this shape to. No
    /// gradient flows to them.
    fn pattern_for(&self, values: &[usize]) -> Result<Self>;
}

/// All the dense and sparse method families at once, as a bound for code that serves any format.
pub trait SparseOps: ArrayOps + Formats + Products {}

impl<V: SparseBackend> SparseOps for V {}

/// Gives a [`SparseBackend`] the methods that know of formats as its own. `stored_values` adds those
/// of [`StoredValues`].
#[doc(hidden)]
#[macro_export]
macro_rules! sparse_methods {
    ($type:ty $(, $stored_values:ident)?) => {
        const _: () = {
            use ::std::borrow::Borrow;
            use ::tenuis_dense::{Indices, Placement, Scalar, Shape};
            use $crate::backend::forwarded::*;
            use $crate::*;

            /// # Formats
            impl $type {
                formats!();
                $($stored_values!();)?
            }

            /// # Sparse products
            impl $type {
                products!();
            }
        };
    };
}

/// What [`sparse_methods!`](crate::sparse_methods) is made of.
pub mod forwarded {
    pub use super::formats::formats;
    pub use super::products::products;
    pub use super::stored::stored_values;
}

/// An assigning operation by way of a new array, which is given the target's format.
///
/// With `keeps_zeros` the zeros of dense values become entries, so that gradients can reach them.
pub fn assign_in_format<V: Formats>(
    target: &mut V,
    op: Primitive,
    others: &[&V],
    keeps_zeros: bool,
) -> Result<()> {
    let (mut result, structure) = (target.clone(), target.structure());
    let stores_all = |x: &V| keeps_zeros && structure.is_sparse() && !x.is_sparse();
    match (&op, others) {
        (Primitive::SetSlice(_), &[value]) if stores_all(value) => {
            let everything = SparseOp::StoreAll(Structure::plain(Format::Coo, value.ndim()));
            assign_anew(&mut result, op, &[&V::apply_sparse(everything, &[value])?])?;
        }
        _ => assign_anew(&mut result, op, others)?,
    }
    *target = match stores_all(&result) && !structure.is_semi_structured() {
        true => V::apply_sparse(SparseOp::StoreAll(structure), &[&result])?,
        false => formats::stored_like(target, &result)?,
    };
    Ok(())
}
