//! Convolutional layers.

use tenuis_autograd::nn::{Conv, PerAxis};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::{element_count, named};

use crate::layer::{layer, uniform_param};

macro_rules! convolution {
    ($(#[$doc:meta])* $name:ident, $axes:literal, $function:ident, $lens:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name<V = Tensor> {
            #[doc = concat!("`[outputs, inputs / groups, ", $lens, "]`, as in PyTorch.")]
            pub weight: V,
            /// `[outputs]`.
            pub bias: Option<V>,
            settings: Conv<$axes>,
        }
        layer!($name { weight, bias } skip { settings });

        impl $name {
            /// From `inputs` to `outputs` channels, with a window of this size. The weight and the
            /// bias are uniform within `±1 / sqrt(n)`, where each output reads `n` elements.
            ///
            /// # Errors
            /// [`Value`](tenuis_core::ErrorKind::Value) unless the groups divide the channels.
            pub fn new(
                inputs: usize,
                outputs: usize,
                size: impl Into<PerAxis<$axes>>,
                settings: Conv<$axes>,
            ) -> Result<Self> {
                named(stringify!($name), || {
                    let shape = settings.weight_shape(inputs, outputs, size)?;
                    let fan_in = element_count(&shape[1..])?;
                    let weight = uniform_param(fan_in, shape)?;
                    Ok(Self { weight, bias: Some(uniform_param(fan_in, outputs)?), settings })
                })
            }
        }

        impl<V: Ops> $name<V> {
            /// With tensors of your own. Those that are [parameters](Tensor::param) are trained.
            pub fn from_parts(weight: V, bias: Option<V>, settings: Conv<$axes>) -> Self {
                Self { weight, bias, settings }
            }

            /// The same layer with no bias.
            #[must_use]
            pub fn without_bias(self) -> Self {
                Self { bias: None, ..self }
            }

            #[doc = concat!("From `[batch, inputs, ", $lens, "]` to `outputs` channels.")]
            ///
            /// # Errors
            #[doc = concat!("Those of [`", stringify!($function), "`](nn::", stringify!($function), ").")]
            pub fn forward(&self, x: &V) -> Result<V> {
                named(stringify!($name), || {
                    nn::$function(x, &self.weight, self.bias.as_ref(), self.settings)
                })
            }
        }
    };
}

convolution! {
    /// A convolution along sequences.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_nn::{Conv, Conv1d};
    /// let causal = Conv1d::new(4, 8, 3, Conv::new().uneven_padding(2, 0))?;
    /// assert_eq!(causal.forward(&random::randn([2, 4, 50])?)?.shape(), [2, 8, 50]);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    Conv1d, 1, conv1d, "length"
}

convolution! {
    /// A convolution over images.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_nn::{Conv, Conv2d};
    /// let layer = Conv2d::new(3, 16, 3, Conv::new().stride(2).padding(1))?;
    /// assert_eq!(layer.forward(&random::randn([2, 3, 28, 28])?)?.shape(), [2, 16, 14, 14]);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    Conv2d, 2, conv2d, "height, width"
}
