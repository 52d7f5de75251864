//! The layer of the graph isomorphism network.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_nn::{BatchNorm, Linear, Mode, layer};

use super::{ensure_features, has_scalar_weights, of_targets, projected_first};
use crate::Edges;

/// A small network of the sum of each node and its neighbours (Xu et al., 2019): a linear layer, batch
/// normalisation, `relu`, and another linear layer. The edges' values, if any, weigh the neighbours.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gin<V = Tensor> {
    /// From the inputs to the outputs.
    pub first: Linear<V>,
    /// Of the first layer's outputs.
    pub norm: BatchNorm<V>,
    /// From the outputs to as many.
    pub second: Linear<V>,
    /// If there is one, a node counts `1 + eps` times in its own sum.
    pub eps: Option<V>,
}
layer!(Gin { first, norm, second, eps });

impl Gin {
    /// With parameters as its layers' `new` draws them, and no `eps`.
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        named("Gin", || {
            let (first, second) = (Linear::new(inputs, outputs)?, Linear::new(outputs, outputs)?);
            Ok(Self { first, norm: BatchNorm::new(outputs)?, second, eps: None })
        })
    }

    /// With an `eps` that is trained, from this value.
    pub fn trained_eps(self, eps: f64) -> Result<Self> {
        let like = &self.first.weight;
        let eps = Tensor::full([], eps, (like.dtype(), like.device()))?;
        Ok(Self { eps: Some(Tensor::param(eps)), ..self })
    }
}

impl<V: Ops> Gin<V> {
    /// From `[sources, inputs]`, dense or sparse, to `[targets, outputs]`. The targets are the first
    /// sources.
    ///
    /// # Errors
    /// Those of [`Edges::aggregate`], [`Linear::forward`] and [`BatchNorm::forward`].
    pub fn forward(&mut self, x: &V, edges: &Edges<V>, mode: Mode) -> Result<V> {
        named("Gin", || {
            ensure_features(x, edges)?;
            let sum = |x: &V| {
                let mut own = of_targets(x, edges)?;
                if let Some(eps) = &self.eps {
                    own = own.try_mul(eps.try_add(1)?)?;
                }
                edges.aggregate(x, Aggregation::Sum)?.try_add(own)
            };
            // The sums of sparse rows would be dense.
            let hidden = match x.is_sparse() && has_scalar_weights(edges) {
                true => projected_first(&self.first, x, sum)?,
                false => self.first.forward(&sum(x)?)?,
            };
            self.second.forward(&self.norm.forward(&hidden, mode)?.relu()?)
        })
    }
}
