//! A compiled loss and its gradients, which an optimizer then follows.

use std::collections::HashSet;

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;
use tenuis_optim::Optimizer;
use tenuis_random::Generator;

use crate::ir::Region;
use crate::{Compiled, Graph, Options, Symbol, Variable};

/// A training step whose forward and backward passes are one compiled graph.
///
/// The rate and the count of steps are operands of the optimizer's rule, not constants of the graph.
/// So one compiled step serves any optimizer, with its groups, schedule and checkpoints.
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_graph::{Graph, OptimizerStep, Symbol};
/// use tenuis_optim::{Optimizer, Schedule, Sgd};
///
/// let mut weights = Tensor::param(Tensor::zeros([1000], DType::F32)?);
/// let w = Symbol::variable_like("w", &weights);
/// let ids = Symbol::variable("ids", [2], DType::I32);
/// let loss = (w.take(&ids, 0)? - 1.0).square()?.sum(..)?;
///
/// let step = OptimizerStep::new(&Graph::new(&[&w, &ids], &[&loss])?, 1)?;
/// let mut optimizer = Sgd::new(0.5).schedule(Schedule::warm_up(2));
/// let loss = step.run(&mut optimizer, [&mut weights], &[&Tensor::new([3, 7])?])?.remove(0);
/// assert_eq!((loss.item::<f32>()?, weights.get::<f32>([7])?), (2.0, 0.5));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OptimizerStep {
    /// It gives the graph's outputs, and then the gradients of `trained`.
    compiled: Compiled,
    param_count: usize,
    /// The positions of the parameters that the loss uses.
    trained: Vec<usize>,
}

impl OptimizerStep {
    /// Compiles a graph whose first output is a loss, and whose first `param_count` inputs are the
    /// parameters.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if it has fewer, and those of [`grad`] and
    /// [`Graph::compile`].
    pub fn new(graph: &Graph, param_count: usize) -> Result<Self> {
        Self::with_options(graph, param_count, Options::new())
    }

    /// As [`new`](Self::new), with other options.
    pub fn with_options(graph: &Graph, param_count: usize, options: Options) -> Result<Self> {
        let (inputs, outputs) = (graph.inputs().len(), graph.output_count());
        ensure!(
            param_count <= inputs && outputs > 0,
            Value,
            "a graph with {inputs} inputs and {outputs} outputs has no loss of {param_count} \
             parameters"
        );
        let symbols = Vec::from_iter(graph.inputs().iter().map(Variable::to_symbol));
        let inputs = Vec::from_iter(&symbols);
        let outputs = graph.call(&inputs)?;
        let used: HashSet<_> =
            Region::of([&outputs[0]], |_| false).frontier.iter().map(Symbol::id).collect();
        let trained =
            Vec::from_iter((0..param_count).filter(|&at| used.contains(&inputs[at].id())));
        let gradients = grad(&outputs[0], &Vec::from_iter(trained.iter().map(|&at| inputs[at])))?;
        let whole = Graph::new(&inputs, &Vec::from_iter(outputs.iter().chain(&gradients)))?;
        Ok(Self { compiled: whole.compile_with(options)?, param_count, trained })
    }

    /// Steps the parameters in place, given the other inputs. Gives the graph's outputs from before
    /// the step, through which no gradient flows.
    ///
    /// # Errors
    /// Those of [`Compiled::run`] and [`Optimizer::step`]. Nothing has changed then.
    pub fn run<'a>(
        &self,
        optimizer: &mut impl Optimizer,
        params: impl IntoIterator<Item = &'a mut Tensor>,
        inputs: &[&Tensor],
    ) -> Result<Vec<Tensor>> {
        self.advance(optimizer, params.into_iter().collect(), inputs, None)
    }

    /// As [`run`](Self::run), drawing with a generator of one's own.
    pub fn run_with<'a>(
        &self,
        optimizer: &mut impl Optimizer,
        params: impl IntoIterator<Item = &'a mut Tensor>,
        inputs: &[&Tensor],
        generator: &mut Generator,
    ) -> Result<Vec<Tensor>> {
        self.advance(optimizer, params.into_iter().collect(), inputs, Some(generator))
    }

    fn advance(
        &self,
        optimizer: &mut impl Optimizer,
        params: Vec<&mut Tensor>,
        inputs: &[&Tensor],
        generator: Option<&mut Generator>,
    ) -> Result<Vec<Tensor>> {
        let (given, due) = (params.len(), self.param_count);
        ensure!(given == due, Value, "this step has {due} parameters, not {given}");
        let all = params.iter().map(|param| &**param).chain(inputs.iter().copied());
        let constants = Vec::from_iter(all.map(Tensor::detach));
        let mut outputs = match generator {
            Some(generator) => self.compiled.run_with(&Vec::from_iter(&constants), generator)?,
            None => self.compiled.run(&Vec::from_iter(&constants))?,
        };
        // They share the parameters' memory, which the step would then have to copy.
        drop(constants);
        let (first_gradient, mut grads) =
            (outputs.len() - self.trained.len(), Gradients::default());
        for (&at, gradient) in self.trained.iter().zip(outputs.drain(first_gradient..)) {
            grads.set(params[at], &gradient).map_err(|e| e.context(format_args!("input {at}")))?;
        }
        optimizer.step(params, &grads).map(|()| outputs)
    }
}
