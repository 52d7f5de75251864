//! Layers that normalise each row.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;

use crate::layer::{constant_param, ensure_width, layer, shape_of};

/// `(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis.
#[derive(Clone, Debug)]
pub struct LayerNorm<V = Tensor> {
    /// `[width]`.
    pub weight: V,
    /// `[width]`.
    pub bias: Option<V>,
    eps: f64,
}
layer!(LayerNorm { weight, bias } skip { eps });

impl LayerNorm {
    /// With a weight of ones and a bias of zeros.
    pub fn new(width: usize) -> Result<Self> {
        named("LayerNorm", || {
            let (weight, bias) = (constant_param(1.0, width)?, constant_param(0.0, width)?);
            Ok(Self { weight, bias: Some(bias), eps: 1e-5 })
        })
    }
}

impl<V: Ops> LayerNorm<V> {
    /// With another `eps` than 1e-5.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `[…, width]` to the same shape.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the last axis has another length, and
    /// [`Value`](tenuis_core::ErrorKind::Value) if `eps` is negative or NaN.
    pub fn forward(&self, x: &V) -> Result<V> {
        named("LayerNorm", || {
            let [width] = shape_of("weight", &self.weight)?;
            ensure_width(x, width)?;
            nn::layer_norm(x, Some(&self.weight), self.bias.as_ref(), self.eps)
        })
    }
}

/// `x / sqrt(mean(x²) + eps) * weight` along the last axis.
#[derive(Clone, Debug)]
pub struct RmsNorm<V = Tensor> {
    /// `[width]`.
    pub weight: V,
    eps: f64,
}
layer!(RmsNorm { weight } skip { eps });

impl RmsNorm {
    /// With a weight of ones.
    pub fn new(width: usize) -> Result<Self> {
        let eps = f32::EPSILON.into();
        named("RmsNorm", || Ok(Self { weight: constant_param(1.0, width)?, eps }))
    }
}

impl<V: Ops> RmsNorm<V> {
    /// With another `eps` than `f32::EPSILON`.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// From `[…, width]` to the same shape.
    ///
    /// # Errors
    /// As [`LayerNorm::forward`].
    pub fn forward(&self, x: &V) -> Result<V> {
        named("RmsNorm", || {
            let [width] = shape_of("weight", &self.weight)?;
            ensure_width(x, width)?;
            nn::rms_norm(x, Some(&self.weight), self.eps)
        })
    }
}
