//! Pooling over `[batch, channels, length]` and `[batch, channels, height, width]`.

use tenuis_core::backend::{Tuple, named};
use tenuis_core::{Result, ensure};
use tenuis_dense::backend::composite::{AveragePool, Composite, MaxPool, Pooling, Window};
use tenuis_dense::backend::{apply_composite, widened};

use super::convolution::PerAxis;
use crate::Ops;

/// The windows of a pooling along `N` axes: `Pool::new(3).stride(2).padding(1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Pool<const N: usize> {
    size: PerAxis<N>,
    stride: PerAxis<N>,
    dilation: PerAxis<N>,
    padding: [PerAxis<N>; 2],
    ceil: bool,
    counts_padding: bool,
}

impl<const N: usize> Pool<N> {
    /// Windows of this size that lie side by side, with no padding.
    pub fn new(size: impl Into<PerAxis<N>>) -> Self {
        let size = size.into();
        Self {
            size,
            stride: size,
            dilation: 1.into(),
            padding: [0.into(); 2],
            ceil: false,
            counts_padding: true,
        }
    }

    /// The distance between the window's places.
    pub fn stride(self, stride: impl Into<PerAxis<N>>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The distance between the window's taps.
    pub fn dilation(self, dilation: impl Into<PerAxis<N>>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// So many positions at both ends of each axis: -∞ for a maximum, and zeros for an average.
    pub fn padding(self, padding: impl Into<PerAxis<N>>) -> Self {
        Self { padding: [padding.into(); 2], ..self }
    }

    /// So many positions at the start and at the end.
    pub fn uneven_padding(
        self,
        before: impl Into<PerAxis<N>>,
        after: impl Into<PerAxis<N>>,
    ) -> Self {
        Self { padding: [before.into(), after.into()], ..self }
    }

    /// Keeps a last window that hangs over the end, as PyTorch's `ceil_mode` does.
    pub fn ceil(self) -> Self {
        Self { ceil: true, ..self }
    }

    /// Averages over the input's own elements alone, as PyTorch's `count_include_pad=False` does.
    pub fn exclude_padding(self) -> Self {
        Self { counts_padding: false, ..self }
    }

    fn pooling(&self) -> Pooling {
        let [before, after] = self.padding.map(PerAxis::dims);
        let window =
            Window { stride: self.stride.dims(), dilation: self.dilation.dims(), before, after };
        Pooling { taps: self.size.dims(), window: Box::new(window), ceil: self.ceil }
    }

    fn average(&self) -> Composite {
        AveragePool { pooling: self.pooling(), counts_padding: self.counts_padding }.into()
    }
}

/// As [`max_pool2d`], over `[batch, channels, length]`.
///
/// # Errors
/// As [`max_pool2d`].
pub fn max_pool1d<V: Ops>(x: &V, windows: Pool<1>) -> Result<V> {
    named("max_pool1d", || pool(MaxPool(windows.pooling()).into(), x))
}

/// The largest element of each window over `[batch, channels, height, width]`, or NaN if it has one.
/// The first of equal ones takes the gradient.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let x = Tensor::new([[[[1.0, 5.0, 2.0, 0.0], [3.0, 4.0, 1.0, 7.0]]]])?;
/// assert_eq!(nn::max_pool2d(&x, nn::Pool::new(2))?.to_vec::<f64>()?, [5.0, 7.0]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) for another rank, or a window that is larger than the padded
/// input; [`Value`](crate::ErrorKind::Value) for a size, stride or dilation of 0, or a padding that
/// fills a window; and [`Empty`](crate::ErrorKind::Empty) if a plane has no elements.
pub fn max_pool2d<V: Ops>(x: &V, windows: Pool<2>) -> Result<V> {
    named("max_pool2d", || pool(MaxPool(windows.pooling()).into(), x))
}

/// As [`avg_pool2d`], over `[batch, channels, length]`.
///
/// # Errors
/// As [`max_pool2d`].
pub fn avg_pool1d<V: Ops>(x: &V, windows: Pool<1>) -> Result<V> {
    named("avg_pool1d", || pool(windows.average(), x))
}

/// The mean of each window over `[batch, channels, height, width]`.
///
/// # Errors
/// As [`max_pool2d`].
pub fn avg_pool2d<V: Ops>(x: &V, windows: Pool<2>) -> Result<V> {
    named("avg_pool2d", || pool(windows.average(), x))
}

fn pool<V: Ops>(op: Composite, x: &V) -> Result<V> {
    apply_composite(op, &[&widened(&x.densified()?)?])?.cast(x.dtype().inexact())
}

/// From `[batch, channels, …]` to `[batch, channels]`: the mean of each channel.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) for fewer than three axes.
pub fn global_avg_pool<V: Ops>(x: &V) -> Result<V> {
    named("global_avg_pool", || x.mean(plane_axes(x)?))
}

/// From `[batch, channels, …]` to `[batch, channels]`: the largest element of each channel. Equal
/// ones share the gradient.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) for fewer than three axes, and
/// [`Empty`](crate::ErrorKind::Empty) if a channel has no elements.
pub fn global_max_pool<V: Ops>(x: &V) -> Result<V> {
    named("global_max_pool", || x.max(plane_axes(x)?))
}

fn plane_axes<V: Ops>(x: &V) -> Result<Vec<isize>> {
    ensure!(x.ndim() > 2, Shape, "the input is {}, not [batch, channels, …]", Tuple(x.shape()));
    Ok((2..x.ndim() as isize).collect())
}
