//! A body and its derivative, optimised together and then cut in two.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use tenuis_autograd::Tensor;
use tenuis_core::Result;
use tenuis_sparse::Array;

use crate::exec::{Clock, Plan, Value};
use crate::function::Function;
use crate::grad::backpropagate;
use crate::ir::{Body, Gather, Region};
use crate::passes::optimize;
use crate::{Options, Symbol};

pub(crate) struct Pullback {
    /// From the inputs to the outputs and then what the backward part reads.
    forward: Plan,
    /// From that and the outputs' gradients to the inputs'.
    backward: Plan,
    outputs: usize,
    /// The inputs that get a gradient.
    pub(crate) reached: Vec<usize>,
    whole: Arc<Body>,
    compiled_whole: OnceLock<Arc<Function>>,
    options: Options,
}

impl Pullback {
    /// That from the `seeded` outputs to the `wanted` inputs.
    pub(crate) fn new(
        body: &Body,
        wanted: &[bool],
        seeded: &[bool],
        options: Options,
    ) -> Result<Self> {
        let chosen = |choice: &[bool]| Vec::from_iter((0..choice.len()).filter(|&at| choice[at]));
        let inputs = body.arguments();
        let outputs = body.replay(inputs.clone())?;
        let seed = |y: &Symbol| (y.clone(), Symbol::argument(y.signature().clone(), false));
        let seeds: Vec<_> = chosen(seeded).into_iter().map(|at| seed(&outputs[at])).collect();
        let arguments: Vec<_> =
            inputs.iter().chain(seeds.iter().map(|(_, g)| g)).cloned().collect();
        let targets: Vec<_> = chosen(wanted).into_iter().map(|at| inputs[at].clone()).collect();
        let keeping = if options.recomputes { Gather::Recomputed } else { Gather::Stacked };
        let found = chosen(wanted).into_iter().zip(backpropagate(seeds, &targets, keeping)?);
        let (reached, found): (Vec<_>, Vec<_>) = found.filter_map(|(at, g)| Some((at, g?))).unzip();

        let joint =
            optimize(&Body::between(&arguments, &[&outputs[..], &found].concat()), options)?;
        let [forward, backward] = cut(&joint, body.inputs, outputs.len())?;
        Ok(Self {
            forward: Plan::new(forward, options)?,
            backward: Plan::new(backward, options)?,
            outputs: outputs.len(),
            reached,
            whole: Arc::new(Body::between(&arguments, &found)),
            compiled_whole: OnceLock::new(),
            options,
        })
    }

    /// The outputs, and what to keep for [`backward`](Self::backward).
    pub(crate) fn forward(
        &self,
        inputs: impl Iterator<Item = Array>,
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let mut outputs = self.forward.run(inputs.map(Value::Array), &mut Clock::off())?.into_vec();
        let kept = outputs.split_off(self.outputs);
        Ok((outputs, kept))
    }

    pub(crate) fn backward(
        &self,
        kept: Vec<Value>,
        grads: impl Iterator<Item = Array>,
    ) -> Result<Vec<Tensor>> {
        let found = self
            .backward
            .run(kept.into_iter().chain(grads.map(Value::Array)), &mut Clock::off())?;
        found.into_iter().map(|g| g.into_array().map(Tensor::from)).collect()
    }

    /// Both parts as one function of the inputs and the outputs' gradients, which can be
    /// differentiated in turn.
    pub(crate) fn whole(&self) -> Result<&Arc<Function>> {
        if let Some(function) = self.compiled_whole.get() {
            return Ok(function);
        }
        let function = Function::new(Arc::clone(&self.whole), self.options)?;
        Ok(self.compiled_whole.get_or_init(|| function))
    }
}

/// The part of a body that gives its first `outputs` from its first `inputs`, and the rest.
fn cut(body: &Body, inputs: usize, outputs: usize) -> Result<[Body; 2]> {
    let arguments = body.arguments();
    let results = body.replay(arguments.clone())?;
    let ((inputs, late_inputs), (outputs, late_outputs)) =
        (arguments.split_at(inputs), results.split_at(outputs));
    let early = Region::of(outputs, |_| false).nodes.into_iter().map(|node| node.number);
    let early: HashSet<_> = early.chain(inputs.iter().map(|input| input.node.number)).collect();
    let is_early = |x: &Symbol| early.contains(&x.node.number);
    let mut kept = Region::of(late_outputs, is_early).frontier;
    kept.retain(is_early);
    Ok([
        Body::between(inputs, &[outputs, &kept].concat()),
        Body::between(&[&kept, late_inputs].concat(), late_outputs),
    ])
}
