//! Convolutions over `[batch, channels, length]` and `[batch, channels, height, width]`.

use tenuis_core::backend::{Dims, Tuple, named};
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::backend::composite::{Composite, Convolution, TransposedConvolution, Window};
use tenuis_dense::backend::{apply_composite, widened};

use super::layers::beside;
use crate::Ops;

/// A setting for each of `N` axes: one number for all of them, or `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerAxis<const N: usize>(pub(super) [usize; N]);

impl<const N: usize> From<usize> for PerAxis<N> {
    fn from(each: usize) -> Self {
        Self([each; N])
    }
}

impl<const N: usize> From<[usize; N]> for PerAxis<N> {
    fn from(all: [usize; N]) -> Self {
        Self(all)
    }
}

impl<const N: usize> PerAxis<N> {
    pub(super) fn dims(self) -> Dims {
        self.0[..].into()
    }
}

/// The settings of a convolution along `N` axes: `Conv::new().stride(2).padding(1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Conv<const N: usize> {
    stride: PerAxis<N>,
    dilation: PerAxis<N>,
    /// Before and after, unless it is to keep the size.
    padding: Option<[PerAxis<N>; 2]>,
    groups: usize,
}

impl<const N: usize> Default for Conv<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Conv<N> {
    /// A stride and a dilation of 1, no padding, and one group.
    pub fn new() -> Self {
        Self { stride: 1.into(), dilation: 1.into(), padding: Some([0.into(); 2]), groups: 1 }
    }

    /// The distance between the window's places.
    pub fn stride(self, stride: impl Into<PerAxis<N>>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The distance between the window's taps.
    pub fn dilation(self, dilation: impl Into<PerAxis<N>>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// So many zeros at both ends of each axis.
    pub fn padding(self, padding: impl Into<PerAxis<N>>) -> Self {
        Self { padding: Some([padding.into(); 2]), ..self }
    }

    /// So many zeros at the start and at the end. A causal convolution has them at the start alone.
    pub fn uneven_padding(
        self,
        before: impl Into<PerAxis<N>>,
        after: impl Into<PerAxis<N>>,
    ) -> Self {
        Self { padding: Some([before.into(), after.into()]), ..self }
    }

    /// The padding with which a stride of 1 keeps the size. An odd zero goes to the end.
    pub fn same_padding(self) -> Self {
        Self { padding: None, ..self }
    }

    /// Cuts the channels into groups, and lets each output read only the inputs of its own. With as
    /// many groups as input channels, the convolution is depthwise.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The shape of the weight from `inputs` to `outputs` channels, for a window of this size.
    ///
    /// # Errors
    /// [`Value`](crate::ErrorKind::Value) unless the groups divide both numbers of channels.
    pub fn weight_shape(
        &self,
        inputs: usize,
        outputs: usize,
        size: impl Into<PerAxis<N>>,
    ) -> Result<Shape> {
        let groups = self.groups;
        let divides = groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups);
        ensure!(
            divides,
            Value,
            "{groups} groups do not divide {inputs} input and {outputs} output channels"
        );
        Ok([outputs, inputs / groups].into_iter().chain(size.into().0).collect())
    }

    fn with_weight(&self, weight: &[usize]) -> Result<Convolution> {
        ensure!(
            weight.len() == N + 2,
            Shape,
            "the weight is {}, and must have {} axes",
            Tuple(weight),
            N + 2
        );
        let reach =
            |axis: usize| weight[axis + 2].saturating_sub(1).saturating_mul(self.dilation.0[axis]);
        let [before, after] = match self.padding {
            Some(sides) => sides.map(PerAxis::dims),
            None => {
                [0, 1].map(|odd| (0..N).map(|axis| reach(axis).saturating_add(odd) / 2).collect())
            }
        };
        let window =
            Window { stride: self.stride.dims(), dilation: self.dilation.dims(), before, after };
        Ok(Convolution { window: Box::new(window), groups: self.groups })
    }
}

/// As [`conv2d`], from `[batch, inputs, length]` with a weight `[outputs, inputs / groups, size]`.
///
/// # Errors
/// As [`conv2d`].
pub fn conv1d<V: Ops>(x: &V, weight: &V, bias: Option<&V>, settings: Conv<1>) -> Result<V> {
    named("conv1d", || convolve(settings.with_weight(weight.shape())?.into(), x, weight, bias))
}

/// Slides a weight `[outputs, inputs / groups, height, width]` over `[batch, inputs, height, width]`,
/// and adds a bias `[outputs]`. As in PyTorch, the weight is not flipped.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let images = Tensor::ones([8, 3, 32, 32], DType::F32)?;
/// let weight = Tensor::ones([16, 3, 5, 5], DType::F32)?;
/// let y = nn::conv2d(&images, &weight, None, nn::Conv::new().stride(2).padding(2))?;
/// assert_eq!(y.shape(), [8, 16, 16, 16]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the operands do not fit each other or the window is larger
/// than the padded input, [`Value`](crate::ErrorKind::Value) for a stride, dilation or number of
/// groups of 0, and [`DType`](crate::ErrorKind::DType) for complex numbers.
pub fn conv2d<V: Ops>(x: &V, weight: &V, bias: Option<&V>, settings: Conv<2>) -> Result<V> {
    named("conv2d", || convolve(settings.with_weight(weight.shape())?.into(), x, weight, bias))
}

/// As [`conv_transpose2d`], along one axis.
///
/// # Errors
/// As [`conv_transpose2d`].
pub fn conv_transpose1d<V: Ops>(
    x: &V,
    weight: &V,
    bias: Option<&V>,
    settings: Conv<1>,
    output_padding: usize,
) -> Result<V> {
    named("conv_transpose1d", || {
        convolve(transposed(settings, weight.shape(), output_padding.into())?, x, weight, bias)
    })
}

/// The transpose of [`conv2d`] with the same weight and settings, which enlarges by the stride. So
/// the weight is `[inputs, outputs / groups, height, width]`. Several sizes convolve to that of `x`;
/// the result has the smallest, plus `output_padding`.
///
/// # Errors
/// As [`conv2d`], and [`Value`](crate::ErrorKind::Value) unless that padding is below the stride.
pub fn conv_transpose2d<V: Ops>(
    x: &V,
    weight: &V,
    bias: Option<&V>,
    settings: Conv<2>,
    output_padding: impl Into<PerAxis<2>>,
) -> Result<V> {
    named("conv_transpose2d", || {
        convolve(transposed(settings, weight.shape(), output_padding.into())?, x, weight, bias)
    })
}

fn transposed<const N: usize>(
    settings: Conv<N>,
    weight: &[usize],
    extra: PerAxis<N>,
) -> Result<Composite> {
    Ok(TransposedConvolution { of: settings.with_weight(weight)?, extra: extra.dims() }.into())
}

fn convolve<V: Ops>(op: Composite, x: &V, weight: &V, bias: Option<&V>) -> Result<V> {
    let dtype = x.dtype().promote(weight.dtype()).inexact();
    let x = widened(&x.densified()?.cast(dtype)?)?;
    let weight = beside(&x, "weight", &weight.densified()?)?;
    let bias = bias.map(|bias| beside(&x, "bias", bias)).transpose()?;
    apply_composite(op, &Vec::from_iter([&x, &weight].into_iter().chain(&bias)))?.cast(dtype)
}
