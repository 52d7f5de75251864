//! A compiled loss and its gradients, which an optimizer then follows.

use std::fmt;
use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;
use tenuis_optim::Optimizer;
use tenuis_random::Generator;

use crate::descent::Descent;
use crate::lengths::PerSize;
use crate::{Graph, Options, Variable};

/// A training step from a graph, such as a loaded one. For model code, see
/// [`compile_step`](crate::compile_step).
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
#[derive(Clone)]
pub struct OptimizerStep {
    descents: Arc<PerSize<Descent>>,
    param_count: usize,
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
        let descents = PerSize::new(graph, options, move |graph, compiler| {
            let inputs = Vec::from_iter(graph.inputs().iter().map(Variable::to_symbol));
            let outputs = graph.call(&Vec::from_iter(&inputs))?;
            Descent::new(&inputs, &outputs, (0..param_count).collect(), compiler)
        })?;
        Ok(Self { descents, param_count })
    }

    /// Steps the parameters in place, given the other inputs. Gives the graph's outputs from before
    /// the step, through which no gradient flows.
    ///
    /// # Errors
    /// Those of [`Compiled::run`](crate::Compiled::run) and [`Optimizer::step`]. Nothing has changed then.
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
        let all = Vec::from_iter(params.iter().map(|param| &**param).chain(inputs.iter().copied()));
        let (outputs, grads) = self.descents.with(&all, |it| it.run(&all, generator))?;
        optimizer.step(params, &grads).map(|()| outputs)
    }
}

impl fmt::Debug for OptimizerStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OptimizerStep of {} parameters: {:?}", self.param_count, self.descents.graph)
    }
}
