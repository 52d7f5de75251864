//! The layer of the graph attention network.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure};
use tenuis_nn::{Dropout, Mode, layer};

use super::{ensure_features, glorot, of_targets, zeros};
use crate::Edges;

/// Each head gives a node the mean of its neighbours' messages, under weights that it learns
/// (Veličković et al., 2018).
///
/// An edge's score is `leaky_relu` of a term from each end, plus the edge's value if it has one. The
/// weights are the scores' softmax. For a node to hear itself, add self loops.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, Gat};
/// # use tenuis_nn::Mode;
/// let (edges, x) = (Edges::new([0, 1, 2], [1, 1, 0], 3)?, random::randn([3, 16])?);
/// assert_eq!(Gat::new(16, 4, 8)?.dropout(0.6).forward(&x, &edges, Mode::Train)?.shape(), [3, 32]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gat<V = Tensor> {
    /// `[inputs, heads * width]`, which makes the messages.
    pub weight: V,
    /// `[heads, width]`. Its dot product with a node's message goes to the scores of the edges out of it.
    pub sending: V,
    /// The same for the edges into it.
    pub receiving: V,
    /// `[heads * width]`, which is added last.
    pub bias: Option<V>,
    slope: f64,
    dropout: Dropout,
}
layer!(Gat { weight, sending, receiving, bias } skip { slope, dropout });

impl Gat {
    /// With so many heads of this width, Glorot's uniform weights, a bias of zeros, and no dropout.
    pub fn new(inputs: usize, heads: usize, width: usize) -> Result<Self> {
        named("Gat", || {
            let outputs = heads.saturating_mul(width);
            Ok(Self {
                weight: glorot([inputs, outputs])?,
                sending: glorot([heads, width])?,
                receiving: glorot([heads, width])?,
                bias: Some(zeros(outputs)?),
                slope: 0.2,
                dropout: Dropout::default(),
            })
        })
    }
}

impl<V: Ops> Gat<V> {
    /// With dropout of the edges' weights at this rate, for each head apart.
    #[must_use]
    pub fn dropout(self, rate: f64) -> Self {
        Self { dropout: Dropout::new(rate), ..self }
    }

    /// With another slope than 0.2 for negative scores.
    #[must_use]
    pub fn negative_slope(self, slope: f64) -> Self {
        Self { slope, ..self }
    }

    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `[sources, inputs]`, dense or sparse, to `[targets, heads * width]`. The targets are the
    /// first sources.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the features or the edges' values do not fit, and
    /// those of [`Dropout::forward`].
    pub fn forward(&self, x: &V, edges: &Edges<V>, mode: Mode) -> Result<V> {
        named("Gat", || {
            let (messages, weights) = self.messages_and_weights(x, edges)?;
            let weighted = edges.with_values(&self.dropout.forward(&weights, mode)?)?;
            let mixed = weighted.aggregate(&messages, Aggregation::Sum)?;
            let mixed = mixed.reshape([edges.target_count(), self.weight.shape()[1]])?;
            self.bias.iter().try_fold(mixed, |mixed, bias| mixed.try_add(bias))
        })
    }

    /// The weight of each edge in each head, `[edges, heads]`. It fails as
    /// [`forward`](Self::forward) does.
    pub fn attention(&self, x: &V, edges: &Edges<V>) -> Result<V> {
        named("Gat", || Ok(self.messages_and_weights(x, edges)?.1))
    }

    fn messages_and_weights(&self, x: &V, edges: &Edges<V>) -> Result<(V, V)> {
        ensure_features(x, edges)?;
        let (sending, receiving) = (Tuple(self.sending.shape()), Tuple(self.receiving.shape()));
        let &[heads, width] = sending.0 else {
            bail!(Shape, "its `sending` has shape {sending}, not [heads, width]")
        };
        ensure!(sending.0 == receiving.0, Shape, "its `receiving` is {receiving}, not {sending}");
        let messages = nn::linear(x, &self.weight, None)?.densified()?;
        let messages = messages.reshape([edges.source_count(), heads, width])?;

        let term =
            |messages: &V, vector: &V, ids: &V| messages.try_mul(vector)?.sum(2)?.take(ids, 0);
        let sent = term(&messages, &self.sending, edges.sources())?;
        let received = term(&of_targets(&messages, edges)?, &self.receiving, edges.targets())?;
        let scores = sent.try_add(received)?.leaky_relu(self.slope)?;
        let bias = edges.values_for_each_of(&[heads])?;
        let scores = bias.into_iter().try_fold(scores, |scores, bias| scores.try_add(bias))?;
        Ok((messages, edges.softmax(&scores)?))
    }
}
