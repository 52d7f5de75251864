//! Single steps with the formulas of MXNet, for those who keep the states themselves.
//!
//! Each is one pass that replaces the weight `w` and the states: in place if they own their memory,
//! and never touching a clone or the gradient. A parameter keeps its identity, and no gradient
//! flows through a step. Below, `g = clip(rescale_grad * gradient)`.
//!
//! The gradient has the weight's dtype and any format. The states have that dtype too, but `f32`
//! for halves. Weights and states are dense or row-sparse; a row-sparse one gains the gradient's
//! rows, or all rows if the gradient, the weight or a state is dense. A half parameter, and a half
//! in the state of a `TrainingStep`, takes the step on its master copy, as under an optimizer.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//! use tenuis_optim::update::{Step, sgd_mom_update};
//!
//! let (mut w, mut velocity) = (Tensor::new([1.0, 2.0])?, Tensor::new([0.0, 0.0])?);
//! let gradient = Tensor::new([0.0, 8.0])?.to_row_sparse()?;
//! sgd_mom_update(&mut w, &gradient, &mut velocity, 0.9, Step::new(0.5).wd(0.5).lazy())?;
//! assert_eq!(w.to_vec::<f64>()?, [1.0, -2.5]);
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```
//!
//! # Errors
//! [`Shape`](tenuis_core::ErrorKind::Shape), [`DType`](tenuis_core::ErrorKind::DType),
//! [`Device`](tenuis_core::ErrorKind::Device) or [`Format`](tenuis_core::ErrorKind::Format) for
//! operands that do not fit the weight, and [`Value`](tenuis_core::ErrorKind::Value) for a setting
//! out of range. No value has changed then.

pub(crate) mod operator;
mod rows;

use self::operator::{Formula, Operator};
pub use crate::rules::adagrad::adagrad_update;
pub use crate::rules::adam::{Moments, adam_update, adamw_update, mp_adamw_update};
pub use crate::rules::ftrl::ftrl_update;
pub use crate::rules::sgd::{sgd_mom_update, sgd_update};

/// The settings that all the operators have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub(crate) lr: f64,
    pub(crate) wd: f64,
    rescale_grad: f64,
    clip_gradient: f64,
    is_lazy: bool,
}

impl Step {
    /// With this learning rate, no weight decay, and the gradient as it is.
    pub fn new(lr: f64) -> Self {
        Self { lr, wd: 0.0, rescale_grad: 1.0, clip_gradient: f64::INFINITY, is_lazy: false }
    }

    /// Sets the weight decay.
    #[must_use]
    pub fn wd(self, wd: f64) -> Self {
        Self { wd, ..self }
    }

    /// Multiplies the gradient by a number.
    #[must_use]
    pub fn rescale_grad(self, rescale_grad: f64) -> Self {
        Self { rescale_grad, ..self }
    }

    /// Limits the rescaled gradient in both directions. A negative limit is none.
    #[must_use]
    pub fn clip_gradient(self, limit: f64) -> Self {
        Self { clip_gradient: if limit < 0.0 { f64::INFINITY } else { limit }, ..self }
    }

    /// Leaves the weight and the states as they are in the rows that the gradient does not store.
    #[must_use]
    pub fn lazy(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    /// The operator of a formula with its own settings, whose weight loses `lr * wd` of itself.
    pub(crate) fn operator(
        self,
        name: &'static str,
        formula: &'static Formula,
        own: &[f64],
    ) -> Operator {
        let Self { lr, wd, rescale_grad: scale, clip_gradient: clip, is_lazy } = self;
        let settings = std::array::from_fn(|at| own.get(at).copied().unwrap_or(0.0));
        Operator { name, formula, settings, lr, scale, l2: 0.0, clip, decay: lr * wd, is_lazy }
    }
}
