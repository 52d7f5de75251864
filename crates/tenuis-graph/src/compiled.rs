//! A graph that is ready to run.

use std::fmt;
use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_core::Result;
use tenuis_random::Generator;

use crate::exec::{Clock, Profile, fresh_keys};
use crate::function::{Function, arrays};
use crate::lengths::PerSize;
use crate::{Graph, Options};

/// An optimised [`Graph`]. It is cheap to clone, and any number of threads may run it at once.
#[derive(Clone)]
pub struct Compiled(Arc<PerSize<Arc<Function>>>);

impl Compiled {
    pub(crate) fn new(graph: &Graph, options: Options) -> Result<Self> {
        PerSize::new(graph, options, |it, compiler| Function::new(Arc::clone(&it.body), compiler))
            .map(Self)
    }

    /// The graph that it was compiled from.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// As [`CompiledFn::compilations`](crate::CompiledFn::compilations).
    pub fn compilations(&self) -> usize {
        self.0.compiler.compilations()
    }

    /// The outputs. Gradients flow through them to the inputs, as through any operation.
    ///
    /// Each place in the graph that draws counts as one draw of the default generator.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for too few or too many inputs,
    /// [`Shape`](tenuis_core::ErrorKind::Shape), [`DType`](tenuis_core::ErrorKind::DType),
    /// [`Device`](tenuis_core::ErrorKind::Device) or [`Format`](tenuis_core::ErrorKind::Format) if
    /// one differs from its variable in that or two differ in a named length, and those of the operations.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.0.with(inputs, |it| it.call(inputs, fresh_keys(&self.graph().keys, None)?))
    }

    /// As [`run`](Self::run), drawing with a generator of one's own.
    pub fn run_with(&self, inputs: &[&Tensor], generator: &mut Generator) -> Result<Vec<Tensor>> {
        self.0.with(inputs, |it| it.call(inputs, fresh_keys(&self.graph().keys, Some(generator))?))
    }

    /// Runs it once, and times each node. On a GPU it waits for each.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn profile(&self, inputs: &[&Tensor]) -> Result<Profile> {
        let mut clock = Clock::on();
        let keys = || fresh_keys(&self.graph().keys, None);
        self.0.with(inputs, |it| it.run(arrays(inputs), keys()?, &mut clock))?;
        Ok(clock.into_profile())
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiled {:?}", self.graph())
    }
}
