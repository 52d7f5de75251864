//! What each operation does to arrays of any format.
//!
//! The [`rule`](crate::rule) has checked the operands and chosen the result's format. A function
//! here tries the kernels of [`cpu`](crate::cpu), most of them by way of [`by_rows`], and else runs
//! its general definition.

mod bags;
mod by_rows;
mod compare;
mod convert;
mod elementwise;
mod extremes;
mod index;
mod kron;
mod layout;
mod matmul;
mod reduce;
mod sampled;
pub(crate) mod semi;
mod sort;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub(crate) use by_rows::nonzero_positions;
pub(crate) use compare::allclose;
pub(crate) use convert::{convert, to_dense};
pub use elementwise::summing_dtype;
pub(crate) use layout::without_zeros;
use tenuis_core::backend::named;
use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::composite::{Composite, Few};
use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_dense::prelude::*;

use crate::api::{SparseBackend, assign_in_format};
use crate::array::{Array, ArrayRef};
use crate::entries::compact;
use crate::format::{Signature, Structure};
use crate::op::SparseOp;
use crate::rule::primitive_signature;
use crate::sparse::Sparse;

impl Backend for Array {
    #[inline]
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        if let [Self::Dense(x)] = inputs {
            return Dense::apply(op, &[x]).map(Self::Dense);
        }
        match all_dense(inputs) {
            Some(inputs) => Dense::apply(op, &inputs).map(Self::Dense),
            None => named(op.name(), || primitive(&op, inputs)),
        }
    }

    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        let Some(operands) = all_dense(operands) else { return op.define(operands) };
        Ok(Dense::apply_composite(op, &operands)?.into_iter().map(Self::Dense).collect())
    }

    fn constant(value: Dense) -> Self {
        Self::Dense(value)
    }

    fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        match (self, all_dense(before), all_dense(after)) {
            (Self::Dense(x), Some(before), Some(after)) => {
                x.apply_owned(op, &before, &after).map(Self::Dense)
            }
            (x, ..) => Self::apply(op, &[before, &[&x], after].concat()),
        }
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        Self::close_checks_for(Some(self), others)?;
        // The signatures of two such matrices cannot say that they share their pattern.
        if let (Self::SemiStructured(x), Primitive::Binary(_), &[other]) = (&*self, &op, others)
            && other.as_sparse().is_some_and(|other| other.aligns_with(&x.0))
            && primitive_signature(&op, &signatures(&[self, other]))?.is_sparse()
        {
            let values = other.values()?.into_dense()?;
            return self.values_mut().apply_assign(op, &[&values]);
        }
        if let (Primitive::WithScalar { .. }, Some(x)) = (&op, self.as_sparse())
            && x.is_coalesced()
            && primitive_signature(&op, &signatures(&[self]))? == Signature::of(self)
        {
            return self.values_mut().apply_assign(op, &[]);
        }
        let Self::Dense(target) = self else { return assign_in_format(self, op, others, false) };
        match (all_dense(others), &op, others) {
            (Some(others), ..) => target.apply_assign(op, &others),
            (_, Primitive::Binary(BinaryOp::Add), &[x]) if Type::of(x) == Type::of(target) => {
                elementwise::add_to(first_sparse(&[x]), target)
            }
            _ => assign_in_format(self, op, others, false),
        }
    }
}

impl SparseBackend for Array {
    #[inline]
    fn structure(&self) -> Structure {
        self.as_sparse().map_or(Structure::DENSE, |sparse| sparse.structure)
    }

    fn pattern_for(&self, values: &[usize]) -> Result<Self> {
        crate::api::pattern_for(self, values)
    }

    fn apply_sparse(op: SparseOp, inputs: &[&Self]) -> Result<Self> {
        let result = op.signature(&signatures(inputs))?;
        named(op.name(), || sparse_op(&op, inputs, result))
    }
}

#[inline]
fn all_dense<'a>(inputs: &[&'a Array]) -> Option<Few<&'a Dense>> {
    inputs.iter().map(|input| input.as_dense()).collect()
}

fn signatures(inputs: &[&Array]) -> Few<Signature> {
    inputs.iter().map(|&input| Signature::of(input)).collect()
}

/// A dense primitive with at least one sparse operand.
fn primitive(op: &Primitive, inputs: &[&Array]) -> Result<Array> {
    let result = primitive_signature(op, &signatures(inputs))?;
    if let Some(total) = reduce::sum_of_all(op, inputs[0], &result)? {
        return Ok(total.into());
    }
    if result.is_sparse()
        && !result.structure.is_semi_structured()
        && *op != Primitive::MatMul
        && inputs.iter().any(|x| matches!(x, Array::SemiStructured(_)))
    {
        let inputs = inputs.iter().map(|x| ungrouped(x)).collect::<Result<Few<_>>>()?;
        return primitive(op, &inputs.iter().collect::<Few<_>>());
    }
    match by_rows::primitive(op, inputs, &result)? {
        Some(array) => Ok(array),
        None => define(op, inputs, result),
    }
}

/// What a primitive does if no general kernel serves it.
fn define(op: &Primitive, inputs: &[&Array], result: Signature) -> Result<Array> {
    use Primitive::*;
    let stays_sparse = result.is_sparse();
    match (op, inputs[0].to_ref()) {
        (MatMul, _) => {
            matmul::permit_dense_result(inputs[0], inputs[1], &result)?;
            matmul::matmul(inputs[0], inputs[1], &result)
        }
        (Binary(op), _) if stays_sparse => elementwise::binary(*op, inputs[0], inputs[1], &result),
        (Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), _)
            if let Some(sum) = elementwise::beside_dense(*op, inputs, &result)? =>
        {
            Ok(sum.into())
        }
        (Concat { axis }, _) if stays_sparse => layout::concat(inputs, *axis, &result),
        (IndexAdd { axis }, ArrayRef::Dense(x)) if inputs[2].is_sparse() => {
            index::add_to_dense(x, &inputs[1].elements()?, inputs[2], *axis)
        }
        (_, ArrayRef::Dense(_)) => densely(op, inputs),

        (Detach, _) => Ok(inputs[0].clone()),
        (Contiguous, ArrayRef::Sparse(x)) => Ok(x.holding(x.values().contiguous()?).into()),
        (Transfer(device), ArrayRef::Sparse(x)) => x.to(device).map(Array::from),
        (Cast(_) | Unary(_) | WithScalar { .. } | Root(_), ArrayRef::Sparse(x)) if stays_sparse => {
            let x = x.coalesced()?;
            Ok(x.holding(Dense::apply(op.clone(), &[x.values()])?).into())
        }

        (Reshape(_), ArrayRef::Sparse(x)) => layout::reshape(x, &result),
        (Permute(order), ArrayRef::Sparse(x)) => layout::permute(x, order, &result),
        (Broadcast(shape), ArrayRef::Sparse(x)) => {
            x.entries()?.broadcast(shape)?.build(result.structure)
        }
        (Triangle { upper, offset }, ArrayRef::Sparse(x)) => layout::triangle(x, *upper, *offset),
        (Slice(spans), ArrayRef::Sparse(x)) => index::slice(x, spans, &result),
        (SetSlice(spans), ArrayRef::Sparse(x)) => index::set_slice(x, spans, inputs[1]),
        (Take { axis }, ArrayRef::Sparse(x)) => {
            index::take(x, &inputs[1].elements()?, *axis, &result)
        }
        (IndexAdd { axis }, ArrayRef::Sparse(x)) => {
            index::index_add(x, &inputs[1].elements()?, inputs[2], *axis)
        }

        (Reduce { op, axes, .. }, ArrayRef::Sparse(x)) => reduce::reduce(*op, x, axes, &result),
        (ArgReduce { op, axis }, ArrayRef::Sparse(x)) => reduce::arg_reduce(*op, x, *axis, &result),
        (&ArgSort { descending, keep }, ArrayRef::Sparse(x)) if Some(&keep) < x.shape.last() => {
            sort::first_positions(x, descending, keep)
        }
        _ => densely(op, inputs),
    }
}

/// A semi-structured matrix as CSR or CSC, and any other array as it is.
fn ungrouped(x: &Array) -> Result<Array> {
    x.as_sparse().map_or_else(|| Ok(x.clone()), |x| Ok(x.ungrouped()?.into_owned().into()))
}

/// Runs a primitive on dense copies of its operands.
fn densely(op: &Primitive, inputs: &[&Array]) -> Result<Array> {
    let mut held = 0;
    for dense in inputs.iter().filter_map(|x| x.as_dense()) {
        held += compact(dense)?.size()?;
    }
    let operands = inputs.iter().map(|x| x.elements_beside(held)).collect::<Result<Few<_>>>()?;
    Dense::apply(op.clone(), &operands.iter().collect::<Few<_>>()).map(Array::Dense)
}

fn sparse_op(op: &SparseOp, inputs: &[&Array], result: Option<Signature>) -> Result<Array> {
    use SparseOp::*;
    let pattern = || -> Result<Cow<'_, Sparse>> { first_sparse(inputs).coalesced() };
    match (op, result) {
        (Zeros(ty, structure), _) => layout::zeros(ty, *structure),
        (Convert(structure), _) => convert(inputs[0], *structure),
        (StoreAll(structure), _) => convert::store_all(&inputs[0].elements()?, *structure),
        (StoreLike, _) => semi::store_like(first_sparse(inputs), inputs[1]).map(Array::from),
        (Prune(structure), _) => semi::prune(&inputs[0].elements()?, *structure).map(Array::from),
        (Mask, _) => elementwise::at_stored(&*pattern()?, &Primitive::Detach, &inputs[1..]),
        (AtStored(op), _) => elementwise::at_stored(&*pattern()?, op, &inputs[1..]),
        (AddAll, _) => elementwise::add_all(inputs),
        (Retain, _) => index::retain(&*pattern()?.ungrouped()?, &inputs[1].elements()?),
        (Diagonal(offset), Some(result)) => {
            layout::diagonal(first_sparse(inputs), *offset, &result)
        }
        (Softmax { axis, log }, _) => reduce::softmax(&*pattern()?, *axis, *log),

        (MatMul(_), Some(result)) => matmul::matmul(inputs[0], inputs[1], &result),
        (Kron, Some(result)) => kron::kron([inputs[0], inputs[1]], &result),
        (SampledMatMul, Some(result)) => {
            sampled::sampled_matmul(&*pattern()?, inputs[1], inputs[2], result.ty.dtype)
        }
        (Extreme(op), Some(result)) => extremes::extreme(*op, &*pattern()?, inputs[1], &result),
        (ExtremeTerm(op), _) => extremes::extreme_term(*op, first_sparse(inputs), inputs[1]),
        (ChosenTerms(unknown), Some(result)) => {
            extremes::chosen_terms(*unknown, &*pattern()?, &inputs[1..], &result)
        }
        (Bags(op), _) => bags::evaluate(*op, inputs),

        (Values, _) => Ok(pattern()?.values().clone().into()),
        (WithValues, _) => first_sparse(inputs).with_values(inputs[1].elements()?).map(Array::from),
        (ValuesAt, _) => elementwise::values_at(first_sparse(inputs), inputs[1]).map(Array::from),
        (Diagonal(_) | MatMul(_) | Kron | SampledMatMul | Extreme(_) | ChosenTerms(_), None) => {
            unreachable!("their shape is known")
        }
    }
}

fn first_sparse<'a>(inputs: &[&'a Array]) -> &'a Sparse {
    inputs[0].as_sparse().expect("the rule demands a sparse first input")
}
