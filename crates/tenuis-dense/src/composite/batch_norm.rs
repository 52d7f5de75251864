//! Batch normalisation. The channels are axis 1, and each has its statistics over all other axes.

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{Result, ensure};

use super::deviations::{Deviations, lane_len};
use super::{Few, Rules, Saved, apply_composite, ensure_type, ensure_wide, exactly, one, only};
use crate::Axes;
use crate::api::detached;
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// The type of a value for each channel of `x`.
fn channel_type(x: &Type) -> Result<Type> {
    ensure_wide(x)?;
    ensure!(x.shape.len() >= 2, Shape, "shape {} has no axis 1 of channels", x.shape);
    Ok(x.with_shape(x.shape[1]))
}

/// Checks `x`, `scale` and `shift`, and gives the type of the last two.
fn scale_type([x, scale, shift]: &[Type; 3]) -> Result<Type> {
    let channels = channel_type(x)?;
    ensure_type("scale", scale, &channels)?;
    ensure_type("shift", shift, &channels).map(|()| channels)
}

/// Every axis but that of the channels.
fn others(x: &impl ArrayLike) -> Vec<usize> {
    (0..x.ndim()).filter(|&axis| axis != 1).collect()
}

/// A vector over the channels, in a shape that broadcasts against `x`.
fn along_channels<V: ArrayOps>(vector: &V, x: &V) -> Result<V> {
    (2..x.ndim()).try_fold(vector.densified()?, |vector, _| vector.unsqueeze(-1))
}

/// From `x`, `scale` and `shift` to `(x - mean) / sqrt(variance + eps) * scale + shift`, the means,
/// and the unbiased variances. No gradient flows through the last two.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchNorm {
    /// What is added to the variance.
    pub eps: f64,
}

impl BatchNorm {
    fn ensure_takes(&self, x: &Type) -> Result<()> {
        ensure!(self.eps >= 0.0, Value, "eps is {}, not a number from 0 up", self.eps);
        ensure!(
            x.shape.iter().enumerate().any(|(axis, &len)| axis != 1 && len > 1)
                && !x.shape.contains(&0),
            Shape,
            "a batch of shape {} has no two values of a channel to take a variance of; leave out a \
             last batch of one row",
            x.shape
        );
        Ok(())
    }

    /// The standardised elements and what their distances were divided by, in the dtype of `x`.
    fn standardised<V: ArrayOps>(&self, x: &V) -> Result<(V, V)> {
        let (x, axes) = (x.densified()?, others(x));
        let deviations = Deviations::of(&x, &axes, true, self.eps.sqrt())?;
        let (y, divisors) = deviations.standardised(lane_len(x.shape(), &axes), self.eps)?;
        Ok((y.cast(x.dtype())?, divisors.cast(x.dtype())?))
    }
}

impl Rules for BatchNorm {
    fn key(&self) -> &'static str {
        "batch_norm"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("eps", Attribute::Real(&mut self.eps))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let channels = scale_type(exactly(operands)?)?;
        self.ensure_takes(&operands[0])?;
        Ok(smallvec![operands[0].clone(), channels.clone(), channels])
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, scale, shift] = exactly(operands)?;
        let y = apply_composite(ChannelAffine, &[&self.standardised(x)?.0, scale, shift])?;
        let (x, axes) = (detached(x)?.densified()?, || Axes::resolved(&others(x)));
        Ok(smallvec![y, x.mean(axes())?, x.var(axes(), 1)?])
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
        let Some(g) = &grads[0] else { return Ok(smallvec![None; 3]) };
        let op = BatchNormGradient(self.clone()).into();
        Ok(V::apply_composite(op, &[saved[0], saved[1], g])?.into_iter().map(Some).collect())
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        Ok(fused::batch_norm::forward(*exactly(operands)?, self.eps)?.map(Few::from))
    }
}

/// From `x`, `scale` and the gradient of [`BatchNorm`]'s first result to those of its operands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchNormGradient(BatchNorm);

impl Rules for BatchNormGradient {
    fn key(&self) -> &'static str {
        "batch_norm_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, scale, g] = exactly(operands)?;
        ensure_type("scale", scale, &channel_type(x)?)?;
        ensure_type("gradient", g, x)?;
        self.0.ensure_takes(x)?;
        Ok(smallvec![x.clone(), scale.clone(), scale.clone()])
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, scale, g] = exactly(operands)?;
        let ((y, divisors), g) = (self.0.standardised(x)?, g.densified()?);
        let (axes, count) = (|| Axes::resolved(&others(x)), lane_len(x.shape(), &others(x)));
        let (of_scale, of_shift) = (g.try_mul(&y)?.sum(axes())?, g.sum(axes())?);
        // Neither a shift nor a stretch of a channel changes the result.
        let [stretch, shift] = [&of_scale, &of_shift].map(|sums| sums.try_div(count));
        let rest = g.try_sub(apply_composite(ChannelAffine, &[&y, &stretch?, &shift?])?)?;
        Ok(smallvec![
            rest.try_mul(along_channels(scale, x)?.try_div(divisors)?)?,
            of_scale,
            of_shift
        ])
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        Ok(fused::batch_norm::gradient(*exactly(operands)?, self.0.eps)?.map(Few::from))
    }
}

/// From `x`, `scale` and `shift` to `x * scale + shift`, with one of the last two for each channel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChannelAffine;

impl Rules for ChannelAffine {
    fn key(&self) -> &'static str {
        "channel_affine"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        scale_type(exactly(operands)?)?;
        one(operands[0].clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, scale, shift] = exactly(operands)?;
        one(x
            .densified()?
            .try_mul(along_channels(scale, x)?)?
            .try_add(along_channels(shift, x)?)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        wanted: &[bool],
    ) -> Result<Few<Option<V>>> {
        let (&[x, scale, _], g) = (exactly(saved)?, only(grads));
        let axes = || Axes::resolved(&others(x));
        Ok(smallvec![
            wanted[0].then(|| g.try_mul(along_channels(scale, x)?)).transpose()?,
            wanted[1].then(|| g.try_mul(x)?.sum(axes())).transpose()?,
            wanted[2].then(|| g.sum(axes())).transpose()?,
        ])
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        one(fused::batch_norm::affine(*exactly(operands)?)?).map(Some)
    }
}
