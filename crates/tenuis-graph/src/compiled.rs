//! A graph that is ready to run.

use std::fmt;
use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_core::Result;
use tenuis_random::Generator;

use crate::exec::{Clock, Profile, Value, fresh_keys};
use crate::function::{Function, arrays};
use crate::{Graph, Options};

/// An optimised [`Graph`]. It is cheap to clone, and any number of threads may run it at once.
#[derive(Clone)]
pub struct Compiled {
    graph: Graph,
    function: Arc<Function>,
}

impl Compiled {
    pub(crate) fn new(graph: &Graph, options: Options) -> Result<Self> {
        let function = Function::new(Arc::clone(&graph.body), options)?;
        Ok(Self { graph: graph.clone(), function })
    }

    /// The graph that it was compiled from.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The outputs. Gradients flow through them to the inputs, as through any operation.
    ///
    /// Each place in the graph that draws counts as one draw of the default generator.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for too few or too many inputs,
    /// [`Shape`](tenuis_core::ErrorKind::Shape), [`DType`](tenuis_core::ErrorKind::DType),
    /// [`Device`](tenuis_core::ErrorKind::Device) or [`Format`](tenuis_core::ErrorKind::Format) if
    /// one differs from its variable in that, and those of the operations.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.function.call(inputs, self.graph.keys_for(inputs, None)?)
    }

    /// As [`run`](Self::run), drawing with a generator of one's own.
    pub fn run_with(&self, inputs: &[&Tensor], generator: &mut Generator) -> Result<Vec<Tensor>> {
        self.function.call(inputs, self.graph.keys_for(inputs, Some(generator))?)
    }

    /// Runs it once, and times each node. On a GPU it waits for each.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn profile(&self, inputs: &[&Tensor]) -> Result<Profile> {
        let mut clock = Clock::on();
        self.function.run(arrays(inputs), self.graph.keys_for(inputs, None)?, &mut clock)?;
        Ok(clock.into_profile())
    }
}

impl Graph {
    /// Checks the inputs of a run, and gives its keys.
    pub(crate) fn keys_for(
        &self,
        inputs: &[&Tensor],
        generator: Option<&mut Generator>,
    ) -> Result<Vec<Value>> {
        self.ensure_takes(inputs)?;
        fresh_keys(&self.keys, generator)
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiled {:?}", self.graph)
    }
}
