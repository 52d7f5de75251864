//! The largest and the mean of each window.

use tenuis_core::backend::{Dims, Tuple};
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{Result, ensure};

use super::{Convolution, Slide, Slides, Window, flat_planes, output_shape, output_type};
use crate::api::{detached, iota};
use crate::composite::{
    Few, Rules, Saved, apply_composite, ensure_type, ensure_wide, exactly, one, only,
};
use crate::cpu::windows;
use crate::prelude::*;
use crate::primitive::Type;

/// The windows of a pooling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pooling {
    /// The taps along each axis.
    pub taps: Dims,
    /// How the window moves.
    pub window: Box<Window>,
    /// Whether a last window may hang over the padding's end, if it starts before the input's.
    pub ceil: bool,
}

impl Pooling {
    fn attributes(&mut self) -> Attributes<'_> {
        let mut attributes = self.window.attributes();
        attributes.push(("taps", Attribute::Axes(&mut self.taps)));
        attributes.push(("ceil", Attribute::Flag(&mut self.ceil)));
        attributes
    }

    /// The window, with what hangs over as further padding, and how it slides over `x`.
    fn over(&self, x: &[usize]) -> Result<(Box<Window>, Slides)> {
        let mut window = self.window.clone();
        window.check(x, &self.taps)?;
        for (axis, (&input, &taps)) in x[2..].iter().zip(&self.taps).enumerate() {
            let (extent, stride) = (window.extent(axis, taps), window.stride[axis]);
            let (before, after) = (window.before[axis], window.after[axis]);
            ensure!(input > 0, Empty, "an input of shape {} has nothing to pool", Tuple(x));
            let padding = before.max(after);
            ensure!(
                padding < extent,
                Value,
                "a padding of {padding} fills a window that spans {extent}"
            );
            let last = (before + input + after).saturating_sub(extent).next_multiple_of(stride);
            if self.ceil && last < before + input && extent < before + input + after + stride {
                window.after[axis] = last + extent - before - input;
            }
        }
        let slides = window.slides(x, &self.taps)?;
        Ok((window, slides))
    }

    fn result_type(&self, x: &Type) -> Result<Type> {
        let (_, slides) = self.over(&x.shape)?;
        ensure_wide(x)?;
        output_type(x, x.shape[1], &slides)
    }
}

/// From `x` to the largest element of each window, or NaN if it has one. The first of equal ones
/// takes the gradient.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MaxPool(pub Pooling);

/// `[batch, channels, 1, outputs]`: the tap that each window takes, as a position in its patches.
fn winners<V: ArrayOps>(patches: &V) -> Result<V> {
    detached(patches)?.argmax(keepdims(2))
}

impl Rules for MaxPool {
    fn key(&self) -> &'static str {
        "max_pool"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        one(self.0.result_type(x)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x] = exactly(operands)?;
        let (window, slides) = self.0.over(x.shape())?;
        let patches = window.patches(x, &slides, f64::NEG_INFINITY)?;
        let largest = patches.gather(&winners(&patches)?, 2)?;
        one(largest.reshape(output_shape(x.shape(), x.shape()[1], &slides))?)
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
        one(Some(apply_composite(
            MaxPoolGradient(self.0.clone()),
            &[&detached(saved[0])?, only(grads)],
        )?))
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let (_, slides) = self.0.over(operands[0].shape())?;
        one(windows::max_pool(operands[0], &slides, &results[0])?).map(Some)
    }
}

/// From `x` and the gradient of [`MaxPool`]'s result to that of `x`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MaxPoolGradient(Pooling);

impl Rules for MaxPoolGradient {
    fn key(&self) -> &'static str {
        "max_pool_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, g] = exactly(operands)?;
        ensure_type("gradient", g, &self.0.result_type(x)?)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, g] = exactly(operands)?;
        let (window, slides) = self.0.over(x.shape())?;
        let patches = window.patches(x, &slides, f64::NEG_INFINITY)?;
        let taps = iota::<V>(patches.shape()[2], x.device())?.unsqueeze(1)?;
        let g = flat_planes(&g.densified()?)?.unsqueeze(2)?;
        one(window.spread(&winners(&patches)?.equal(taps)?.if_else(g, 0)?, &slides)?)
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        let &[x, g] = exactly(operands)?;
        windows::max_pool_gradient(x, g, &self.0.over(x.shape())?.1)?.map(one).transpose()
    }
}

/// From `x` to the mean of each window. Its sums are a [`Convolution`] of each channel with ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AveragePool {
    /// The windows.
    pub pooling: Pooling,
    /// Whether the zeros of the padding count. What hangs over its end never does.
    pub counts_padding: bool,
}

impl AveragePool {
    /// The number of taps that count in each window along an axis, unless all do.
    fn counts<V: ArrayOps>(
        &self,
        axis: usize,
        slide: &Slide,
        device: &Device,
    ) -> Result<Option<V>> {
        let (before, after) = (self.pooling.window.before[axis], self.pooling.window.after[axis]);
        let (start, end) = match self.counts_padding {
            true => (0, before + slide.input + after),
            false => (before, before + slide.input),
        };
        if start == 0 && (slide.output - 1) * slide.stride + (slide.taps - 1) * slide.dilation < end
        {
            return Ok(None);
        }
        let corners = iota::<V>(slide.output, device)?.try_mul(slide.stride)?;
        let taps_before = |place: usize| {
            let distance = corners.try_neg()?.try_add(place + slide.dilation - 1)?;
            distance.floor_divide(slide.dilation)?.clamp(0, slide.taps)
        };
        taps_before(end)?.try_sub(taps_before(start)?).map(Some)
    }
}

impl Rules for AveragePool {
    fn key(&self) -> &'static str {
        "average_pool"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        let mut attributes = self.pooling.attributes();
        attributes.push(("counts_padding", Attribute::Flag(&mut self.counts_padding)));
        attributes
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        one(self.pooling.result_type(x)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x] = exactly(operands)?;
        let ((window, slides), channels) = (self.pooling.over(x.shape())?, x.shape()[1]);
        let is_whole = |slide: &Slide| slide.taps == slide.input && slide.dilation == 1;
        if *window.padded(&slides) == x.shape()[2..] && slides.iter().all(is_whole) {
            return one(x.densified()?.mean(keepdims(Vec::from_iter(2..x.ndim() as isize)))?);
        }
        let mut counts = V::ones([], (x.dtype(), x.device()))?;
        let ones =
            counts.broadcast_to([&[channels, channels.min(1)], &self.pooling.taps[..]].concat())?;
        for (axis, slide) in slides.iter().enumerate() {
            counts = counts.unsqueeze(-1)?;
            counts = match self.counts::<V>(axis, slide, x.device())? {
                Some(along) => counts.try_mul(along)?,
                None => counts.try_mul(slide.taps)?,
            };
        }
        one(apply_composite(Convolution { window, groups: channels.max(1) }, &[x, &ones])?
            .try_div(counts)?)
    }
}
