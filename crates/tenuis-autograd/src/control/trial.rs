//! A loop that takes no step must still know the shapes of its outputs, so its body gets a trial.
//!
//! The body was not meant to run on these values. So in a trial an operation that fails for its
//! operands' values gives zeros, inner loops take no step, and no generator advances.

use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_random::backend::trial;
pub(crate) use tenuis_random::backend::trial::is_on;
use tenuis_sparse::backend::{Signature, SparseBackend, SparseOp, primitive_signature};
use tenuis_sparse::prelude::*;

use super::{LoopSpec, ensure_same_states};
use crate::custom::DynCustomOp;
use crate::op::BasicOp;
use crate::{Tensor, tape};

/// Outputs that have the shapes, dtypes and formats of a step's.
pub(super) fn outputs(spec: &LoopSpec<'_, Tensor>) -> Result<Vec<Tensor>> {
    let run = |fill: Option<i32>| {
        let row = |x: &Tensor| {
            let row = x.zeros_beside(Type::of(x).shape.with(0, 1))?.select(0, 0)?;
            stand_in(&row, fill, x.requires_grad())
        };
        let rows = spec.scanned.iter().map(row).collect::<Result<_>>()?;
        let state = spec.state.iter().map(|x| stand_in(x, fill, x.requires_grad()));
        let (outputs, next) = (spec.body)(rows, state.collect::<Result<_>>()?)?;
        ensure_same_states(&spec.state, &next).map(|()| outputs)
    };
    // A body that reads its values can still fail in its own code. Others may suit it.
    let attempts =
        || run(None).or_else(|first| run(Some(1)).or_else(|_| run(Some(0))).or(Err(first)));
    tape::watch_for_waits();
    trial::run(attempts)
        .map_err(|error| error.context("with no step to run, a trial for the outputs' shapes"))
}

/// `x`, or another value in its shape. The body may ask for a gradient if it is `tracked`.
fn stand_in(x: &Tensor, fill: Option<i32>, is_tracked: bool) -> Result<Tensor> {
    let value = match fill {
        Some(fill) if !x.is_sparse() => x.as_array().full_like(fill)?,
        _ => x.as_array().clone(),
    };
    match is_tracked {
        true => Tensor::apply(Primitive::Contiguous, &[&Tensor::param(value)]),
        false => Ok(value.into()),
    }
}

/// The result of an operation in a trial.
#[cold]
pub(crate) fn apply(op: BasicOp, inputs: &[&Tensor]) -> Result<Tensor> {
    let arrays = Vec::from_iter(inputs.iter().map(|x| x.as_array()));
    let signatures = Vec::from_iter(inputs.iter().map(|&x| Signature::of(x)));
    let (outcome, signature) = match &op {
        BasicOp::Primitive(op) => {
            (Array::apply(op.clone(), &arrays), Some(primitive_signature(op, &signatures)?))
        }
        BasicOp::Sparse(op) => {
            (Array::apply_sparse(op.clone(), &arrays), op.signature(&signatures)?)
        }
    };
    let result = match (outcome, signature) {
        (Err(_), Some(signature)) => blank(&signature),
        (outcome, _) => outcome,
    }?;
    Ok(if tape::records(inputs) { tape::record(op, inputs, result) } else { result.into() })
}

/// Results for a custom operation in a trial. It runs only if nothing else tells their shapes.
#[cold]
pub(crate) fn custom(op: &dyn DynCustomOp<Tensor>, inputs: &[&Tensor]) -> Result<Vec<Array>> {
    match op.results_like(&Vec::from_iter(inputs.iter().copied().cloned()))? {
        Some(models) => Ok(models.into_iter().map(Array::from).collect()),
        None => op.forward(&Vec::from_iter(inputs.iter().map(|x| x.as_array()))),
    }
}

fn blank(Signature { ty, structure }: &Signature) -> Result<Array> {
    match structure.is_sparse() {
        true => Array::apply_sparse(SparseOp::Zeros(ty.clone(), *structure), &[]),
        false => Array::zeros(&ty.shape, (ty.dtype, &ty.device)),
    }
}
