//! The layers of a transformer.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{Shape, UnaryOp, bail, ensure};

use crate::layer::{constant_param, layer};
use crate::{Attend, Dropout, LayerNorm, Linear, Mode, attention};

/// Attention by several heads, each on its share of the features, between linear layers.
///
/// An input is `[…, positions, width]`, or the values of a [`Ragged`](crate::Ragged) batch with
/// [`Attend::within`]. A [mask](Attend::mask) is `[…, queries, keys]`; one with an axis more than the
/// input is `[…, heads, queries, keys]`.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// use tenuis_nn::{Attend, Mode, MultiHeadAttention};
///
/// let (layer, x) = (MultiHeadAttention::new(16, 4)?, random::randn([2, 5, 16])?);
/// assert_eq!(layer.forward(&x, Attend::causal(), Mode::Eval)?.shape(), [2, 5, 16]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MultiHeadAttention<V = Tensor> {
    /// Makes the queries. PyTorch keeps this and the next two as thirds of `in_proj_weight`.
    pub q_proj: Linear<V>,
    /// Makes the keys.
    pub k_proj: Linear<V>,
    /// Makes the values.
    pub v_proj: Linear<V>,
    /// Mixes the heads' results.
    pub out_proj: Linear<V>,
    heads: usize,
    dropout: Dropout,
}
layer!(MultiHeadAttention { q_proj, k_proj, v_proj, out_proj } skip { heads, dropout });

impl MultiHeadAttention {
    /// With no dropout and zero biases. The first three weights are Glorot-uniform as one matrix.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless the heads share the width evenly.
    pub fn new(width: usize, heads: usize) -> Result<Self> {
        named("MultiHeadAttention", || {
            ensure!(
                heads > 0 && width.is_multiple_of(heads),
                Value,
                "{heads} heads cannot share a width of {width} evenly"
            );
            let linear = |bound_squared: f64| -> Result<_> {
                let bound = (bound_squared / width.max(1) as f64).sqrt();
                let weight = Tensor::param(random::uniform(-bound, bound).sample([width, width])?);
                Ok(Linear::from_parts(weight, Some(constant_param(0.0, width)?)))
            };
            let (q_proj, k_proj, v_proj) = (linear(1.5)?, linear(1.5)?, linear(1.5)?);
            let (out_proj, dropout) = (linear(1.0)?, Dropout::default());
            Ok(Self { q_proj, k_proj, v_proj, out_proj, heads, dropout })
        })
    }
}

impl<V: Ops> MultiHeadAttention<V> {
    /// With dropout at this rate on the attention's weights.
    #[must_use]
    pub fn dropout(self, rate: f64) -> Self {
        Self { dropout: Dropout::new(rate), ..self }
    }

    /// Self-attention, which keeps the shape.
    ///
    /// # Errors
    /// Those of [`Linear::forward`] and [`attention`].
    pub fn forward(&self, x: &V, attend: Attend<'_, V>, mode: Mode) -> Result<V> {
        self.cross(x, x, attend, mode)
    }

    /// The positions of `x` attend to those of `memory`. The result has the shape of `x`.
    ///
    /// # Errors
    /// As [`forward`](Self::forward).
    pub fn cross(&self, x: &V, memory: &V, attend: Attend<'_, V>, mode: Mode) -> Result<V> {
        named("MultiHeadAttention", || {
            let queries = self.split(&self.q_proj.forward(x)?)?;
            let keys = self.split(&self.k_proj.forward(memory)?)?;
            let values = self.split(&self.v_proj.forward(memory)?)?;
            let lacks_heads = |mask: &&V| (3..=x.ndim().max(memory.ndim())).contains(&mask.ndim());
            let mask =
                attend.mask.filter(lacks_heads).map(|mask| mask.unsqueeze(-3)).transpose()?;
            let attend = mask.as_ref().map_or(attend, |mask| attend.mask(mask));
            let heads = attention(&queries, &keys, &values, attend, self.dropout.rate_in(mode)?)?;
            let heads = heads.transpose(-2, -3)?;
            let (rows, features) = heads.shape().split_at(heads.ndim() - 2);
            let joined = Shape::from([rows, &[features[0] * features[1]]].concat());
            self.out_proj.forward(&heads.reshape(joined)?)
        })
    }

    /// From `[…, positions, width]` to `[…, heads, positions, width / heads]`.
    fn split(&self, x: &V) -> Result<V> {
        let (shape, heads) = (Tuple(x.shape()), self.heads);
        match shape.0 {
            [rows @ .., width] if !rows.is_empty() && width.is_multiple_of(heads) => {
                x.reshape(Shape::from([rows, &[heads, width / heads]].concat()))?.transpose(-2, -3)
            }
            _ => bail!(Shape, "{shape} is not […, positions, width] for {heads} heads"),
        }
    }
}

/// Self-attention and then two linear layers, each part with a residual connection and a
/// normalisation: PyTorch's `TransformerEncoderLayer`. It takes what [`MultiHeadAttention`] does.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// use tenuis_nn::{Attend, Mode, Ragged, TransformerLayer};
///
/// let layer = TransformerLayer::new(16, 4, 64)?.dropout(0.1);
/// let batch = Ragged::new(random::randn([7, 16])?, [0, 5, 7])?;
/// let states = layer.forward(batch.values(), Attend::causal().within(&batch), Mode::Train)?;
/// assert_eq!(batch.with_values(states)?.last()?.shape(), [2, 16]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TransformerLayer<V = Tensor> {
    /// The first part.
    pub self_attn: MultiHeadAttention<V>,
    /// From the width to the hidden features.
    pub linear1: Linear<V>,
    /// From the hidden features back.
    pub linear2: Linear<V>,
    /// That of the attention.
    pub norm1: LayerNorm<V>,
    /// That of the linear layers.
    pub norm2: LayerNorm<V>,
    activation: UnaryOp,
    dropout: Dropout,
    norm_first: bool,
}
layer!(
    TransformerLayer { self_attn, linear1, linear2, norm1, norm2 }
    skip { activation, dropout, norm_first }
);

impl TransformerLayer {
    /// With `hidden` features between the linear layers, `relu`, and no dropout.
    ///
    /// # Errors
    /// As [`MultiHeadAttention::new`].
    pub fn new(width: usize, heads: usize, hidden: usize) -> Result<Self> {
        named("TransformerLayer", || {
            Ok(Self {
                self_attn: MultiHeadAttention::new(width, heads)?,
                linear1: Linear::new(width, hidden)?,
                linear2: Linear::new(hidden, width)?,
                norm1: LayerNorm::new(width)?,
                norm2: LayerNorm::new(width)?,
                activation: UnaryOp::Relu,
                dropout: Dropout::default(),
                norm_first: false,
            })
        })
    }
}

impl<V: Ops> TransformerLayer<V> {
    /// With dropout at this rate on the attention's weights, the hidden features, and both parts.
    #[must_use]
    pub fn dropout(self, rate: f64) -> Self {
        Self { self_attn: self.self_attn.dropout(rate), dropout: Dropout::new(rate), ..self }
    }

    /// With another function between the linear layers.
    #[must_use]
    pub fn activation(self, activation: UnaryOp) -> Self {
        Self { activation, ..self }
    }

    /// Normalises the input of each part, and not its sum with the result.
    #[must_use]
    pub fn norm_first(self) -> Self {
        Self { norm_first: true, ..self }
    }

    /// From `[…, positions, width]` to the same shape.
    ///
    /// # Errors
    /// Those of [`MultiHeadAttention::forward`].
    pub fn forward(&self, x: &V, attend: Attend<'_, V>, mode: Mode) -> Result<V> {
        named("TransformerLayer", || {
            let residual = |x: &V, norm: &LayerNorm<V>, part: &dyn Fn(&V) -> Result<V>| {
                let input = if self.norm_first { norm.forward(x)? } else { x.clone() };
                let sum = self.dropout.forward(&part(&input)?, mode)?.try_add(x)?;
                if self.norm_first { Ok(sum) } else { norm.forward(&sum) }
            };
            let x = residual(x, &self.norm1, &|x| self.self_attn.forward(x, attend, mode))?;
            residual(&x, &self.norm2, &|x| {
                let hidden = self.linear1.forward(x)?.unary(self.activation)?;
                self.linear2.forward(&self.dropout.forward(&hidden, mode)?)
            })
        })
    }
}
