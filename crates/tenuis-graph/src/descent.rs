//! A loss and the gradients of its parameters, as one program.

use std::sync::Arc;

use tenuis_autograd::backend::seed_of;
use tenuis_autograd::{Gradients, Tensor};
use tenuis_core::{Result, bail};
use tenuis_random::Generator;

use crate::compiler::Compiler;
use crate::exec::fresh_keys;
use crate::function::Function;
use crate::grad::{Gradient, backpropagate};
use crate::pullback::Found;
use crate::{Graph, Symbol};

pub(crate) struct Descent {
    /// It gives the outputs, and then what is `found`.
    pub(crate) graph: Graph,
    function: Arc<Function>,
    outputs: usize,
    /// The positions of the parameters among the inputs.
    pub(crate) params: Vec<usize>,
    found: Vec<Found>,
}

impl Descent {
    /// The loss is the first output.
    pub(crate) fn new(
        inputs: &[Symbol],
        outputs: &[Symbol],
        params: Vec<usize>,
        compiler: &Arc<Compiler>,
    ) -> Result<Self> {
        let Some(loss) = outputs.first() else { bail!(Value, "a training step gives no loss") };
        loss.ensure_in_scope("the loss")?;
        let seed = Gradient::sure(seed_of(loss).map_err(|error| error.context("the loss"))?);
        let targets = Vec::from_iter(params.iter().map(|&at| inputs[at].clone()));
        let keeping = compiler.options.keeping();
        let (found, gradients) =
            Found::of(backpropagate(vec![(loss.clone(), seed)], &targets, keeping)?)?;
        let results = Vec::from_iter(outputs.iter().chain(&gradients));
        let graph = Graph::new(&Vec::from_iter(inputs), &results)?;
        let function = Function::new(Arc::clone(&graph.body), compiler)?;
        Ok(Self { graph, function, outputs: outputs.len(), params, found })
    }

    /// The outputs, and the gradients, for inputs that are known to fit.
    pub(crate) fn run(
        &self,
        inputs: &[&Tensor],
        generator: Option<&mut Generator>,
    ) -> Result<(Vec<Tensor>, Gradients)> {
        let keys = fresh_keys(&self.graph.keys, generator)?;
        let mut outputs = self.function.evaluate(inputs, keys)?;
        let found = Found::gradients(&self.found, outputs.split_off(self.outputs))?;
        let mut grads = Gradients::default();
        for (&at, gradient) in self.params.iter().zip(found) {
            let Some(gradient) = gradient else { continue };
            add(&mut grads, inputs[at], &gradient)
                .map_err(|error| error.context(format_args!("input {at}")))?;
        }
        Ok((outputs, grads))
    }
}

/// A parameter may be several inputs, as tied weights are.
fn add(grads: &mut Gradients, param: &Tensor, gradient: &Tensor) -> Result<()> {
    if grads.try_get(param)?.is_none() {
        return grads.set(param, gradient);
    }
    let mut further = Gradients::default();
    further.set(param, gradient)?;
    grads.accumulate(further)
}
