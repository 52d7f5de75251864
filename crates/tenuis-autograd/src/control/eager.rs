//! Loops on tensors, which run step by step and are recorded like any other code.

use tenuis_core::internal::{Span, Storage, element_count};
use tenuis_dense::internal::{Backend, Primitive, Type};
use tenuis_sparse::internal::Signature;
use tenuis_sparse::prelude::*;

use super::{Looped, Recipe, ensure_alike, ensure_same_states};
use crate::derivative::zeros;
use crate::{CustomOp, Ops, Tensor, no_grad};

pub(crate) fn run_loop(recipe: Recipe<'_, Tensor>) -> Result<Looped<Tensor>> {
    let rows = recipe.scanned.iter().map(|x| Ok(Tensor::custom(Unstack, &[x])?.into_iter()));
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    let (mut state, mut outputs) = (recipe.state.clone(), Vec::<Vec<Tensor>>::new());
    let mut device = state.first().map(|first| first.device().clone()).unwrap_or_default();
    let mut steps = 0;
    while steps < recipe.steps {
        if let Some(test) = recipe.test {
            let goes_on = test(state.clone())?;
            device = goes_on.device().clone();
            if !goes_on.item::<bool>()? {
                break;
            }
        }
        let output;
        (output, state) = (recipe.body)(rows.iter_mut().flat_map(Iterator::next).collect(), state)?;
        ensure_same_states(&recipe.state, &state)?;
        if let Some(first) = outputs.first() {
            ensure_alike("output", [("in the first step", first), ("in a later one", &output)])?;
        }
        outputs.extend((!recipe.is_silent).then_some(output));
        steps += 1;
    }
    let outputs = match outputs.first() {
        Some(first) => (0..first.len()).map(|at| stacked(&outputs, at, recipe.steps)).collect(),
        None if recipe.is_silent => Ok(Vec::new()),
        None => outputs_of_no_steps(&recipe),
    };
    Ok(Looped { outputs: outputs?, state, steps: Tensor::full([], steps, (DType::I64, &device))? })
}

fn stacked(outputs: &[Vec<Tensor>], position: usize, rows: usize) -> Result<Tensor> {
    let parts: Vec<_> = outputs.iter().map(|output| &output[position]).collect();
    let stack = Tensor::stack(&parts, 0)?;
    if parts.len() == rows {
        Ok(stack)
    } else {
        Ok(Tensor::custom(Lengthen(rows), &[&stack])?.remove(0))
    }
}

fn outputs_of_no_steps(recipe: &Recipe<'_, Tensor>) -> Result<Vec<Tensor>> {
    let blank_row = |x: &Tensor| x.zeros_beside(Type::of(x).shape.with(0, 1))?.select(0, 0);
    let rows = recipe.scanned.iter().map(blank_row).collect::<Result<_>>()?;
    let (outputs, state) = no_grad(|| (recipe.body)(rows, recipe.state.clone()))
        .map_err(|error| error.context("with no step to run, a trial for the outputs' shapes"))?;
    ensure_same_states(&recipe.state, &state)?;
    let blank = |output: &Tensor| {
        lengthened(&output.as_array().unsqueeze(0)?.narrow(0, 0, 0)?, recipe.steps)
    };
    outputs.iter().map(|output| blank(output).map(Tensor::from)).collect()
}

/// `x` followed by rows of zeros, whose memory is not touched.
pub fn lengthened(x: &Array, rows: usize) -> Result<Array> {
    let Signature { ty, structure } = Signature::of(x);
    let head = ty.shape.iter().map(|&len| Span::run(0, len)).collect();
    let whole = Signature { ty: ty.with_shape(ty.shape.clone().with(0, rows)), structure };
    let mut whole: Array = if structure.is_sparse() || !ty.device.is_cpu() {
        zeros::<Tensor>(&whole)?.into()
    } else {
        let storage = Storage::idle_zeros(ty.dtype, element_count(&whole.ty.shape)?)?;
        Dense::from_storage(storage, whole.ty.shape).into()
    };
    whole.apply_assign(Primitive::SetSlice(head), &[x])?;
    Ok(whole)
}

/// The rows of an array. One record for all of them joins their gradients in one pass.
struct Unstack;

impl CustomOp for Unstack {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        (0..inputs[0].shape()[0]).map(|row| inputs[0].select(row, 0)).collect()
    }

    fn backward<V: Ops>(&self, _: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(V::stack(grads, 0)?)])
    }
}

/// [`lengthened`] to so many rows.
struct Lengthen(usize);

impl CustomOp for Lengthen {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        Ok(vec![lengthened(inputs[0], self.0)?])
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(grads[0].narrow(0, inputs[0].shape()[0], 0)?)])
    }
}
