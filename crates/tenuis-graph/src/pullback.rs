//! A body and its derivative, optimised together and then cut in two.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use tenuis_autograd::Tensor;
use tenuis_core::Result;

use crate::Symbol;
use crate::compiler::Compiler;
use crate::exec::{Clock, Plan, Slot, Value, fresh_keys};
use crate::function::Function;
use crate::grad::{Gradient, backpropagate};
use crate::ir::{Body, Key, Region};

pub(crate) struct Pullback {
    /// From the inputs and their keys to the outputs and then what the backward part reads.
    forward: Plan,
    /// From that, the outputs' gradients and `keys` to what is `found`.
    backward: Plan,
    outputs: usize,
    /// Those that the derivatives of custom operations ask for.
    keys: Vec<Key>,
    /// For each input, what the backward part gives of its gradient.
    found: Vec<Found>,
    whole: Arc<Body>,
    compiled_whole: OnceLock<Arc<Function>>,
    compiler: Arc<Compiler>,
}

/// What a program gives of a gradient.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    Nothing,
    Value,
    /// A value, and then a flag that says whether it counts.
    Flagged,
}

impl Found {
    /// That of each gradient, and the results that give them all.
    pub(crate) fn of(gradients: Vec<Option<Gradient>>) -> Result<(Vec<Self>, Vec<Symbol>)> {
        let (mut found, mut results) = (vec![Self::Nothing; gradients.len()], Vec::new());
        for (found, g) in found.iter_mut().zip(gradients) {
            let Some(Gradient { value, presence, .. }) = g else { continue };
            let flag = (!presence.is_sure()).then(|| presence.flag()).transpose()?;
            *found = if flag.is_some() { Self::Flagged } else { Self::Value };
            results.extend([value].into_iter().chain(flag));
        }
        Ok((found, results))
    }

    /// The gradients that exist, from the values of those results.
    pub(crate) fn gradients(found: &[Self], results: Vec<Tensor>) -> Result<Vec<Option<Tensor>>> {
        let mut results = results.into_iter();
        let gradient = |&found: &Self| {
            let value = if found == Self::Nothing { None } else { results.next() };
            let flag = if found == Self::Flagged { results.next() } else { None };
            let counts = flag.map_or(Ok(true), |flag| flag.item())?;
            Ok(value.filter(|_| counts))
        };
        found.iter().map(gradient).collect()
    }
}

impl Pullback {
    /// That from the `seeded` outputs to the `wanted` inputs, which the body's keys follow.
    pub(crate) fn new(
        body: &Body,
        wanted: &[bool],
        seeded: &[bool],
        compiler: &Arc<Compiler>,
    ) -> Result<Self> {
        let chosen = |choice: &[bool]| Vec::from_iter((0..choice.len()).filter(|&at| choice[at]));
        let arguments = body.arguments();
        let outputs = body.replay(arguments.clone())?;
        let ys: Vec<_> = chosen(seeded).into_iter().map(|at| outputs[at].clone()).collect();
        let grads =
            Vec::from_iter(ys.iter().map(|y| Symbol::argument(y.signature().clone(), false)));
        let seeds = ys.into_iter().zip(grads.iter().cloned().map(Gradient::sure)).collect();
        let targets: Vec<_> = chosen(wanted).into_iter().map(|at| arguments[at].clone()).collect();
        let options = compiler.options;

        let mut gradients = backpropagate(seeds, &targets, options.keeping())?.into_iter();
        let of_input = |&is_wanted: &bool| if is_wanted { gradients.next()? } else { None };
        let (found, results) = Found::of(wanted.iter().map(of_input).collect())?;
        let mut own_keys = Region::of(&results, |_| false).frontier;
        own_keys.retain(|x| Key::of(x).is_some());

        let joint_inputs = [&arguments[..], &grads, &own_keys].concat();
        let joint = Body::between(&joint_inputs, &[&outputs[..], &results].concat());
        let [forward, backward] = cut(&compiler.optimize(&joint)?, body.inputs, outputs.len())?;
        let (inputs, keys) = arguments.split_at(wanted.len());
        Ok(Self {
            forward: Plan::new(forward, options)?,
            backward: Plan::new(backward, options)?,
            outputs: outputs.len(),
            keys: own_keys.iter().filter_map(Key::of).collect(),
            found,
            whole: Arc::new(Body::between(&[inputs, &grads, keys, &own_keys].concat(), &results)),
            compiled_whole: OnceLock::new(),
            compiler: Arc::clone(compiler),
        })
    }

    /// The outputs, and what to keep for [`backward`](Self::backward).
    pub(crate) fn forward<'a>(
        &'a self,
        inputs: impl Iterator<Item = Slot<'a>>,
        keys: &[Value],
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let inputs = inputs.chain(keys.iter().cloned().map(Slot::Own));
        let mut outputs = self.forward.run(inputs, &mut Clock::off())?.into_vec();
        let kept = outputs.split_off(self.outputs);
        Ok((outputs, kept))
    }

    pub(crate) fn backward<'a>(
        &'a self,
        kept: Vec<Value>,
        grads: impl Iterator<Item = Slot<'a>>,
    ) -> Result<Vec<Tensor>> {
        let keys = fresh_keys(&self.keys, None)?.into_iter().map(Slot::Own);
        let inputs = kept.into_iter().map(Slot::Own).chain(grads).chain(keys);
        let found = self.backward.run(inputs, &mut Clock::off())?;
        found.into_iter().map(|g| g.into_array().map(Tensor::from)).collect()
    }

    /// Both parts as one call on the inputs and the outputs' gradients, which can be differentiated
    /// in turn.
    pub(crate) fn whole(&self, arguments: &[&Tensor], keys: &[Value]) -> Result<Vec<Tensor>> {
        let function = match self.compiled_whole.get() {
            Some(function) => function,
            None => {
                let function = Function::new(Arc::clone(&self.whole), &self.compiler)?;
                self.compiled_whole.get_or_init(|| function)
            }
        };
        function.call(arguments, [keys, &fresh_keys(&self.keys, None)?].concat())
    }

    /// The gradient of each input that has one, from what either of those gave.
    pub(crate) fn gradients(&self, results: Vec<Tensor>) -> Result<Vec<Option<Tensor>>> {
        Found::gradients(&self.found, results)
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
