//! The methods that know of formats, written once for [`Array`](crate::Array) and the tensors.

mod dense_methods;
mod formats;
mod products;
mod stored;

pub use dense_methods::{choose, densified, zeros_beside};
pub use formats::Formats;
pub(crate) use formats::softmax_of_dense;
pub use products::{Aggregation, Products};
pub use stored::StoredValues;
use tenuis_core::Result;
use tenuis_dense::ArrayOps;
use tenuis_dense::internal::{Primitive, assign_anew};

use crate::Array;
use crate::format::{Format, Structure};
use crate::op::SparseOp;

/// How an array type carries out sparse operations. Being hidden, it also seals the traits above it.
pub trait SparseBackend: ArrayOps + From<Array> {
    /// The format, and which axes its pattern covers.
    fn structure(&self) -> Structure;

    /// The result of an operation.
    fn apply_sparse(op: SparseOp, inputs: &[&Self]) -> Result<Self>;
}

/// All the dense and sparse method families at once, as a bound for code that serves any format.
pub trait SparseOps: Products {}

impl Formats for Array {}
impl Products for Array {}
impl SparseOps for Array {}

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
