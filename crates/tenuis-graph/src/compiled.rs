//! A graph that is ready to run.

use std::fmt;
use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_core::Result;
use tenuis_random::Generator;
use tenuis_random::internal::default_key;
use tenuis_sparse::Array;

use crate::exec::{Clock, Profile, key_array};
use crate::function::Function;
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
        self.function.call(&self.graph.with_keys(inputs, None)?)
    }

    /// As [`run`](Self::run), drawing with a generator of one's own.
    pub fn run_with(&self, inputs: &[&Tensor], generator: &mut Generator) -> Result<Vec<Tensor>> {
        self.function.call(&self.graph.with_keys(inputs, Some(generator))?)
    }

    /// Runs it once, and times each node. On a GPU it waits for each.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn profile(&self, inputs: &[&Tensor]) -> Result<Profile> {
        let mut clock = Clock::on();
        self.function
            .run(self.graph.with_keys(inputs, None)?.into_iter().map(Array::from), &mut clock)?;
        Ok(clock.into_profile())
    }
}

impl Graph {
    /// All that its body takes.
    pub(crate) fn with_keys(
        &self,
        inputs: &[&Tensor],
        mut generator: Option<&mut Generator>,
    ) -> Result<Vec<Tensor>> {
        self.ensure_takes(inputs)?;
        let key = |device| {
            let key =
                generator.as_mut().map_or_else(|| default_key(device), |own| Ok(own.next_key()))?;
            Ok(key_array(key).into())
        };
        inputs.iter().copied().cloned().map(Ok).chain(self.keys.iter().map(key)).collect()
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiled {:?}", self.graph)
    }
}
