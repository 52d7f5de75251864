//! What is made of a graph, for each size that it is run at.

use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_core::Result;

use super::Sizes;
use crate::cache::Cache;
use crate::compiler::Compiler;
use crate::{Graph, Options};

type Make<T> = Box<dyn Fn(&Graph, &Arc<Compiler>) -> Result<T> + Send + Sync>;

pub(crate) struct PerSize<T> {
    pub(crate) graph: Graph,
    pub(crate) compiler: Arc<Compiler>,
    make: Make<T>,
    example: OneSize<T>,
    others: Cache<OneSize<T>>,
}

struct OneSize<T> {
    sizes: Sizes,
    graph: Graph,
    made: T,
}

impl<T> PerSize<T> {
    /// `make` is given graphs whose lengths are fixed, and at once that of the example.
    pub(crate) fn new(
        graph: &Graph,
        options: Options,
        make: impl Fn(&Graph, &Arc<Compiler>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let compiler = Compiler::new(options, graph.template.is_some());
        let (sizes, fixed) =
            (graph.sizes_by(|_, _| None)?, Graph { template: None, ..graph.clone() });
        let example = OneSize { sizes, made: make(&fixed, &compiler)?, graph: fixed };
        let (graph, make) = (graph.clone(), Box::new(make));
        Ok(Arc::new(Self { graph, compiler, make, example, others: Cache::default() }))
    }

    /// Checks the inputs, and calls `work` on what was made for their sizes.
    pub(crate) fn with<R>(
        &self,
        inputs: &[&Tensor],
        work: impl FnOnce(&T) -> Result<R>,
    ) -> Result<R> {
        let sizes = self.graph.sizes_by(|input, axis| match axis {
            Some(axis) => inputs.get(input)?.shape().get(axis).copied(),
            None => inputs.get(input)?.stored().ok(),
        })?;
        let checked = |it: &OneSize<T>| it.graph.ensure_takes(inputs).and_then(|()| work(&it.made));
        if sizes == self.example.sizes {
            return checked(&self.example);
        }
        let make = || {
            let graph = self.graph.fixed_at(&sizes)?;
            Ok(OneSize { sizes: sizes.clone(), made: (self.make)(&graph, &self.compiler)?, graph })
        };
        checked(&*self.others.find_or_make(|it| it.sizes == sizes, make)?)
    }
}
