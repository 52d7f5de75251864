//! What all layers share.
//!
//! A layer is a struct `Name<V = Tensor>`, listed in [`layer!`]. Its tensors are public fields with
//! PyTorch's names, which are their names in a checkpoint too, and its settings are private. Since
//! users may replace a field, `forward` trusts no shape. It runs inside `named("Name", …)`, so that
//! every error names the layer.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{Shape, bail, ensure};

/// Makes a struct a tree, as `tree!` does with the same lists, and prints it as its summary.
#[doc(hidden)]
#[macro_export]
macro_rules! layer {
    ($name:ident $($lists:tt)+) => {
        tenuis_autograd::tree!($name $($lists)+);

        impl std::fmt::Display for $name<tenuis_autograd::Tensor> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&tenuis_optim::Parameters::summary(self), f)
            }
        }
    };
}
pub(crate) use layer;

/// A parameter that is uniform within `±1 / sqrt(fan_in)`, as most of PyTorch's are.
pub(crate) fn uniform_param(fan_in: usize, shape: impl Into<Shape>) -> Result<Tensor> {
    let bound = (fan_in.max(1) as f64).sqrt().recip();
    random::uniform(-bound, bound).sample(shape).map(Tensor::param)
}

/// A parameter with one value throughout.
pub(crate) fn constant_param(value: f64, shape: impl Into<Shape>) -> Result<Tensor> {
    Tensor::full(shape, value, DType::F32).map(Tensor::param)
}

/// The shape of a layer's tensor, which must have `N` axes.
pub(crate) fn shape_of<const N: usize>(field: &str, x: &impl Ops) -> Result<[usize; N]> {
    let Ok(shape) = x.shape().try_into() else {
        bail!(Shape, "its {field} has shape {}, but must have {N} axes", Tuple(x.shape()))
    };
    Ok(shape)
}

/// Checks that the last axis of an input has the layer's width.
pub(crate) fn ensure_width(x: &impl Ops, width: usize) -> Result<()> {
    ensure!(
        x.shape().last() == Some(&width),
        Shape,
        "the input has shape {}, but its last axis must have the layer's {width} features",
        Tuple(x.shape())
    );
    Ok(())
}
