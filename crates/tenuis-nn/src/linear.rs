//! Fully connected layers.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::{UnaryOp, ensure};

use crate::layer::{ensure_width, layer, shape_of, uniform_param};
use crate::{Dropout, Mode};

/// `x @ weight + bias`, for a dense or sparse `x` with the features on its last axis.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let layer = tenuis_nn::Linear::new(1000, 4)?;
/// let x = Tensor::eye(1000, DType::F32)?.narrow(0, 2, 0)?.to_csr()?;
/// let grads = layer.forward(&x)?.sum(..)?.backward()?;
/// assert_eq!(grads.get(&layer.weight).map(Tensor::format), Some(Format::RowSparse));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linear<V = Tensor> {
    /// `[inputs, outputs]`, the transpose of PyTorch's.
    pub weight: V,
    /// `[outputs]`.
    pub bias: Option<V>,
}
layer!(Linear { weight, bias });

impl Linear {
    /// With a weight and a bias that are uniform within `±1 / sqrt(inputs)`.
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        named("Linear", || {
            let weight = uniform_param(inputs, [inputs, outputs])?;
            Ok(Self { weight, bias: Some(uniform_param(inputs, outputs)?) })
        })
    }
}

impl<V: Ops> Linear<V> {
    /// With tensors of your own. Those that are [parameters](Tensor::param) are trained.
    pub fn from_parts(weight: V, bias: Option<V>) -> Self {
        Self { weight, bias }
    }

    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `[…, inputs]` to `[…, outputs]`.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the last axis has another length.
    pub fn forward(&self, x: &V) -> Result<V> {
        named("Linear", || {
            let [inputs, _] = shape_of("weight", &self.weight)?;
            ensure_width(x, inputs)?;
            nn::linear(x, &self.weight, self.bias.as_ref())
        })
    }
}

/// Linear layers with an activation and dropout between them, and neither after the last.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_core::UnaryOp;
/// # use tenuis_nn::{Mlp, Mode};
/// let mlp = Mlp::new([16, 64, 3])?.activation(UnaryOp::Gelu).dropout(0.1);
/// assert_eq!(mlp.forward(&random::randn([5, 16])?, Mode::Train)?.shape(), [5, 3]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mlp<V = Tensor> {
    /// From the first to the last.
    pub layers: Vec<Linear<V>>,
    activation: UnaryOp,
    dropout: Dropout,
}
layer!(Mlp { layers } skip { activation, dropout });

impl Mlp {
    /// With the widths of the input and of each layer's output, `relu`, and no dropout.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for fewer than two widths.
    pub fn new(widths: impl AsRef<[usize]>) -> Result<Self> {
        named("Mlp", || {
            let widths = widths.as_ref();
            ensure!(widths.len() >= 2, Value, "the widths {widths:?} lack an input or an output");
            let layers = widths.array_windows().map(|&[from, to]| Linear::new(from, to));
            layers.collect::<Result<_>>().map(Self::from_layers)
        })
    }
}

impl<V: Ops> Mlp<V> {
    /// With layers of your own, `relu`, and no dropout.
    pub fn from_layers(layers: Vec<Linear<V>>) -> Self {
        Self { layers, activation: UnaryOp::Relu, dropout: Dropout::default() }
    }

    /// With another function between the layers.
    #[must_use]
    pub fn activation(self, activation: UnaryOp) -> Self {
        Self { activation, ..self }
    }

    /// With dropout at this rate after each activation.
    #[must_use]
    pub fn dropout(self, rate: f64) -> Self {
        Self { dropout: Dropout::new(rate), ..self }
    }

    /// From `[…, first width]` to `[…, last width]`.
    ///
    /// # Errors
    /// Those of [`Linear::forward`] and [`Dropout::forward`].
    pub fn forward(&self, x: &V, mode: Mode) -> Result<V> {
        named("Mlp", || {
            self.layers.iter().enumerate().try_fold(x.clone(), |x, (position, layer)| {
                let x = match position {
                    0 => x,
                    _ => self.dropout.forward(&x.unary(self.activation)?, mode)?,
                };
                layer.forward(&x).map_err(|error| error.context(format_args!("layers.{position}")))
            })
        })
    }
}
