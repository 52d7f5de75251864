//! The optimizers. Their formulas and defaults are PyTorch's.

use crate::engine::Engine;
use crate::optimizer::{HasEngine, Optimizer};
use crate::settings::{Method, Settings};

/// Defines each optimizer, with a method for each of its settings.
macro_rules! optimizers {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$about:meta])* $setting:ident: $type:ty = $default:expr,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Engine);

        impl $name {
            /// With this learning rate.
            pub fn new(lr: f64) -> Self {
                Self(Engine::new(Settings { $($setting: $default,)* ..Settings::new(Method::$name, lr) }))
            }

            $(
                $(#[$about])*
                #[doc = concat!("The default is `", stringify!($default), "`.")]
                #[must_use]
                pub fn $setting(mut self, $setting: $type) -> Self {
                    self.0.settings_mut(None).$setting = $setting;
                    self
                }
            )*
        }

        impl HasEngine for $name {
            fn engine(&self) -> &Engine {
                &self.0
            }

            fn engine_mut(&mut self) -> &mut Engine {
                &mut self.0
            }
        }

        impl Optimizer for $name {}
    )*};
}

optimizers! {
    /// Stochastic gradient descent: `w -= lr * g`, or with momentum `u = momentum * u + g` and
    /// `w -= lr * u`.
    Sgd {
        /// The share of `u` that lasts to the next step.
        momentum: f64 = 0.0,
        /// The share of `g` that `u` does not get, from the second step on.
        dampening: f64 = 0.0,
        /// Whether to step by `g + momentum * u`.
        nesterov: bool = false,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    }

    /// Adagrad: `h += g²` and `w -= lr * g / (sqrt(h) + eps)`.
    Adagrad {
        /// What keeps the divisor from zero.
        eps: f64 = 1e-10,
        /// What `h` starts at.
        initial_accumulator: f64 = 0.0,
        /// After `t` steps the rate is `lr / (1 + t * lr_decay)`.
        lr_decay: f64 = 0.0,
        /// Whether `h` is one number for each row of the stored values, which grows by the row's
        /// mean of `g²`. That nearly halves the memory that a wide table takes.
        row_wise: bool = false,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    }

    /// `RMSprop`: `h = alpha * h + (1 - alpha) * g²` and `w -= lr * g / (sqrt(h) + eps)`.
    RmsProp {
        /// The share of `h` that lasts to the next step.
        alpha: f64 = 0.99,
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    }

    /// Adam: `w -= lr * m / (sqrt(v) + eps)`, for running means `m` of `g` and `v` of `g²` that are
    /// corrected for starting at zero.
    Adam {
        /// The shares of `m` and `v` that last to the next step.
        betas: [f64; 2] = [0.9, 0.999],
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    }

    /// [`Adam`] with a weight decay that does not go through its means.
    AdamW {
        /// The shares of `m` and `v` that last to the next step.
        betas: [f64; 2] = [0.9, 0.999],
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// Each step multiplies `w` by `1 - lr * weight_decay`.
        weight_decay: f64 = 0.01,
    }

    /// FTRL-Proximal, which makes weights exactly zero; see
    /// [`ftrl_update`](crate::update::ftrl_update). PyTorch has none, so the defaults are those of
    /// MXNet.
    Ftrl {
        /// The strength of the L1 penalty.
        l1: f64 = 0.01,
        /// What damps the first steps.
        beta: f64 = 1.0,
        /// The strength of the L2 penalty.
        weight_decay: f64 = 0.0,
    }
}
