//! A compiled body as one operation on tensors, with its derivative.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tenuis_autograd::Tensor;
use tenuis_autograd::internal::{Differentiable, Erased, records};
use tenuis_core::Result;
use tenuis_sparse::prelude::*;

use crate::exec::{Clock, Plan, Value};
use crate::grad::backpropagate;
use crate::ir::{Body, Gather, Region};
use crate::passes::optimize;
use crate::{Options, Symbol};

pub(crate) struct Function {
    body: Arc<Body>,
    options: Options,
    plan: Plan,
    /// One for each choice of the inputs that need gradients, made when it is first met.
    pullbacks: Mutex<HashMap<Vec<bool>, Arc<Pullback>>>,
}

impl Function {
    pub(crate) fn new(body: Arc<Body>, options: Options) -> Result<Self> {
        let plan = Plan::new(optimize(&body, options)?, options)?;
        Ok(Self { body, options, plan, pullbacks: Mutex::default() })
    }

    pub(crate) fn run(
        &self,
        inputs: impl Iterator<Item = Array>,
        clock: &mut Clock,
    ) -> Result<Vec<Array>> {
        self.plan.run(inputs.map(Value::Array), clock)?.into_iter().map(Value::into_array).collect()
    }

    pub(crate) fn call(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let inputs: Vec<_> = inputs.iter().collect();
        if !records(&inputs) {
            let results = self.run(inputs.into_iter().map(Array::from), &mut Clock::off())?;
            return Ok(results.into_iter().map(Tensor::from).collect());
        }
        let wanted: Vec<_> = inputs.iter().map(|input| input.requires_grad()).collect();
        let mut pullbacks = self.pullbacks.lock().unwrap_or_else(PoisonError::into_inner);
        let pullback = match pullbacks.get(&wanted) {
            Some(pullback) => Arc::clone(pullback),
            None => Arc::new(Pullback::new(&self.body, &wanted, self.options)?),
        };
        pullbacks.insert(wanted, Arc::clone(&pullback));
        drop(pullbacks);
        Tensor::apply_custom(Arc::new(Call { pullback, kept: OnceLock::new() }), &inputs)
    }
}

/// A body and its derivative, optimised together and then cut in two.
struct Pullback {
    /// From the inputs to the outputs and then what the backward part reads.
    forward: Plan,
    /// From that and the outputs' gradients to the inputs'.
    backward: Plan,
    outputs: usize,
    /// The inputs that get a gradient.
    reached: Vec<usize>,
    /// From the inputs and the outputs' gradients to the inputs', for a gradient that is
    /// differentiated in turn.
    whole: Arc<Body>,
    compiled_whole: OnceLock<Function>,
    options: Options,
}

impl Pullback {
    fn new(body: &Body, wanted: &[bool], options: Options) -> Result<Self> {
        let inputs = body.arguments();
        let outputs = body.replay(inputs.clone())?;
        let grads: Vec<_> =
            outputs.iter().map(|y| Symbol::argument(y.signature().clone(), false)).collect();
        let seeds = outputs
            .iter()
            .cloned()
            .zip(grads.iter().cloned())
            .filter(|(y, _)| y.dtype().is_inexact());
        let positions: Vec<_> = (0..inputs.len()).filter(|&at| wanted[at]).collect();
        let targets: Vec<_> = positions.iter().map(|&at| inputs[at].clone()).collect();
        let keeping = if options.recomputes { Gather::Recomputed } else { Gather::Stacked };
        let found = positions.into_iter().zip(backpropagate(seeds.collect(), &targets, keeping)?);
        let (reached, found): (Vec<_>, Vec<_>) = found.filter_map(|(at, g)| Some((at, g?))).unzip();

        let arguments = [inputs, grads].concat();
        let joint =
            optimize(&Body::between(&arguments, &[&outputs[..], &found].concat()), options)?;
        let [forward, backward] =
            cut(&joint, body.inputs, outputs.len())?.map(|part| Plan::new(part, options));
        Ok(Self {
            forward: forward?,
            backward: backward?,
            outputs: outputs.len(),
            reached,
            whole: Arc::new(Body::between(&arguments, &found)),
            compiled_whole: OnceLock::new(),
            options,
        })
    }

    fn whole(&self) -> Result<&Function> {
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

/// One recorded call, with what its backward pass reads.
struct Call {
    pullback: Arc<Pullback>,
    kept: OnceLock<Vec<Value>>,
}

impl Erased<Tensor> for Call {
    fn name(&self) -> &str {
        "a compiled graph"
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let inputs = inputs.iter().map(|&input| Value::Array(input.clone()));
        let mut results = self.pullback.forward.run(inputs, &mut Clock::off())?;
        self.kept.get_or_init(|| results.drain(self.pullback.outputs..).collect());
        results.into_iter().map(Value::into_array).collect()
    }

    fn results_like(&self, _: &[Tensor]) -> Result<Option<Vec<Tensor>>> {
        Ok(None)
    }

    fn backward(
        &self,
        inputs: &[Tensor],
        _: &[Tensor],
        grads: &[Tensor],
    ) -> Result<Vec<Option<Tensor>>> {
        let arguments = [inputs, grads].concat();
        let found = match self.kept.get() {
            Some(kept) if !records(&arguments.iter().collect::<Vec<_>>()) => {
                let inputs =
                    kept.iter().cloned().chain(grads.iter().map(|g| Value::Array(g.into())));
                let found = self.pullback.backward.run(inputs, &mut Clock::off())?;
                found
                    .into_iter()
                    .map(|g| g.into_array().map(Tensor::from))
                    .collect::<Result<_>>()?
            }
            _ => self.pullback.whole()?.call(&arguments)?,
        };
        let mut shares = vec![None; inputs.len()];
        self.pullback.reached.iter().zip(found).for_each(|(&at, g)| shares[at] = Some(g));
        Ok(shares)
    }
}
