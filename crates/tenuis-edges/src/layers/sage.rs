//! The layer that aggregates sampled neighbours.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_nn::{Linear, layer};

use super::{ensure_features, of_targets, projected};
use crate::Edges;

/// A linear layer of the mean of each node's neighbours, plus one of the node itself (Hamilton et al.,
/// 2017). The edges' values, if any, weigh the neighbours.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, Sage};
/// let block = Edges::bipartite([2, 3, 4], [0, 0, 1], [5, 2])?;
/// assert_eq!(Sage::new(8, 3)?.forward(&random::randn([5, 8])?, &block)?.shape(), [2, 3]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sage<V = Tensor> {
    /// Takes the aggregate, and has the bias.
    pub neighbors: Linear<V>,
    /// Takes the node's own features.
    pub root: Linear<V>,
    aggregation: Aggregation,
}
layer!(Sage { neighbors, root } skip { aggregation });

impl Sage {
    /// With parameters as [`Linear::new`] draws them.
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        named("Sage", || {
            let neighbors = Linear::new(inputs, outputs)?;
            let root = Linear::new(inputs, outputs)?.without_bias();
            Ok(Self { neighbors, root, aggregation: Aggregation::Mean })
        })
    }
}

impl<V: Ops> Sage<V> {
    /// With another aggregation than the mean.
    #[must_use]
    pub fn aggregation(self, aggregation: Aggregation) -> Self {
        Self { aggregation, ..self }
    }

    /// From `[sources, inputs]`, dense or sparse, to `[targets, outputs]`. The targets are the first
    /// sources.
    ///
    /// # Errors
    /// Those of [`Edges::aggregate`] and [`Linear::forward`].
    pub fn forward(&self, x: &V, edges: &Edges<V>) -> Result<V> {
        named("Sage", || {
            ensure_features(x, edges)?;
            let own = self.root.forward(&of_targets(x, edges)?)?;
            projected(&self.neighbors, x, edges, self.aggregation)?.try_add(own)
        })
    }
}
