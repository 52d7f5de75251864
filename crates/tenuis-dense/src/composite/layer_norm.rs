//! `layer_norm` and `rms_norm`.

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{Result, ensure};

use super::deviations::Deviations;
use super::{Few, Rules, Saved, ensure_type, ensure_wide, exactly, last_axis, one, only};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// From `x`, `scale` and `shift` to `(x - mean) / sqrt(variance + eps) * scale + shift`, along the
/// last axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerNorm {
    /// What is added to the variance.
    pub eps: f64,
    /// Whether the mean counts as 0, so that a row is divided by its root mean square.
    pub rms: bool,
}

impl LayerNorm {
    /// The standardised rows and what their distances were divided by, both in `f64`.
    fn standardised<V: ArrayOps>(&self, x: &V) -> Result<(V, V)> {
        let (axis, eps) = (x.ndim() - 1, self.eps);
        Deviations::of(x, &[axis], !self.rms, eps.sqrt())?.standardised(x.shape()[axis] as f64, eps)
    }

    /// The type of the scale and the shift.
    fn row_type(&self, x: &Type) -> Result<Type> {
        ensure!(self.eps >= 0.0, Value, "eps is {}, not a number from 0 up", self.eps);
        ensure_wide(x)?;
        Ok(x.with_shape(last_axis(x)?))
    }
}

impl Rules for LayerNorm {
    fn key(&self) -> &'static str {
        "layer_norm"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("eps", Attribute::Real(&mut self.eps)), ("rms", Attribute::Flag(&mut self.rms))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, scale, shift] = exactly(operands)?;
        let row = self.row_type(x)?;
        ensure_type("scale", scale, &row)?;
        ensure_type("shift", shift, &row)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, scale, shift] = exactly(operands)?;
        let rows = self.standardised(&x.densified()?)?.0.cast(x.dtype())?;
        one(rows.try_mul(scale.densified()?)?.try_add(shift)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let op = LayerNormGradient(self.clone()).into();
        Ok(V::apply_composite(op, &[saved[0], saved[1], only(grads)])?
            .into_iter()
            .map(Some)
            .collect())
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::layer_norm::forward(self, *exactly(operands)?)?.map(one).transpose()
    }
}

/// From `x`, `scale` and the gradient of [`LayerNorm`]'s result to those of its three operands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerNormGradient(LayerNorm);

impl Rules for LayerNormGradient {
    fn key(&self) -> &'static str {
        "layer_norm_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, scale, g] = exactly(operands)?;
        ensure_type("scale", scale, &self.0.row_type(x)?)?;
        ensure_type("gradient", g, x)?;
        Ok(smallvec![x.clone(), scale.clone(), scale.clone()])
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, scale, g] = exactly(operands)?;
        let (rows, deviations) = self.0.standardised(x)?;
        let (rows, scaled) = (rows.cast(x.dtype())?, g.try_mul(scale)?);
        // Neither a shift nor a stretch of a row changes the result.
        let stretch = rows.try_mul(scaled.try_mul(&rows)?.mean(keepdims(-1))?)?;
        let centred =
            if self.0.rms { scaled } else { scaled.try_sub(scaled.mean(keepdims(-1))?)? };
        let rest = centred.try_sub(stretch)?;
        let batch: Vec<_> = (0..x.ndim() as isize - 1).collect();
        Ok(smallvec![
            rest.try_div(deviations.cast(x.dtype())?)?,
            g.try_mul(rows)?.sum(&batch[..])?,
            g.sum(batch)?,
        ])
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        Ok(fused::layer_norm::gradient(&self.0, *exactly(operands)?)?.map(Few::from))
    }
}
