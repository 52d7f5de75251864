//! The graph convolution.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_nn::{Linear, layer};

use super::{ensure_features, glorot, projected, zeros};
use crate::Edges;

/// A linear layer of the weighted sum of each node's neighbours (Kipf and Welling, 2017).
///
/// The weights are the edges' values. [`Edges::with_self_loops`] and then [`Edges::normalized`]
/// make the paper's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gcn<V = Tensor> {
    /// Its bias is added after the sum.
    pub linear: Linear<V>,
}
layer!(Gcn { linear });

impl Gcn {
    /// With Glorot's uniform weight, and a bias of zeros.
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        named("Gcn", || {
            let linear = Linear::from_parts(glorot([inputs, outputs])?, Some(zeros(outputs)?));
            Ok(Self { linear })
        })
    }
}

impl<V: Ops> Gcn<V> {
    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { linear: self.linear.without_bias() }
    }

    /// From `[sources, inputs]`, dense or sparse, to `[targets, outputs]`.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for edges with no values, and those of
    /// [`Edges::aggregate`] and [`Linear::forward`].
    pub fn forward(&self, x: &V, edges: &Edges<V>) -> Result<V> {
        named("Gcn", || {
            ensure_features(x, edges)?;
            ensure!(
                edges.values().is_some(),
                Value,
                "the edges have no weights; give it `with_self_loops()?.normalized(Normalization::Symmetric)?`"
            );
            projected(&self.linear, x, edges, Aggregation::Sum)
        })
    }
}
