//! Single steps with the formulas of MXNet, for those who keep the states themselves.
//!
//! Each is one pass that replaces the weight `w` and the states: in place if they own their memory,
//! and never touching a clone or the gradient. A parameter keeps its identity, and no gradient
//! flows through a step. Below, `g = clip(rescale_grad * gradient)`.
//!
//! The gradient has the weight's dtype and any format. The states have that dtype too, but `f32`
//! for halves. Weights and states are dense or row-sparse; a row-sparse one gains the gradient's
//! rows, or all rows if the gradient, the weight or a state is dense.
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

use tenuis_autograd::Ops;
use tenuis_autograd::internal::UpdateOp;
use tenuis_core::internal::{UpdateFormula, UpdateRule};
use tenuis_core::{Result, ensure};

use crate::settings::{ensure_fractions, ensure_sizes};

/// The settings that all the operators have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    lr: f64,
    wd: f64,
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

    /// The rule of a formula whose weight loses `lr * wd` of itself.
    fn rule(self, formula: UpdateFormula) -> UpdateRule {
        let Self { lr, wd, rescale_grad: scale, clip_gradient: clip, .. } = self;
        UpdateRule { formula, lr, scale, l2: 0.0, clip, decay: lr * wd }
    }

    fn check(self, formula: UpdateFormula) -> Result<()> {
        let Self { lr, wd, rescale_grad, clip_gradient, .. } = self;
        ensure_sizes([("lr", lr), ("wd", wd)])?;
        ensure!(rescale_grad.is_finite(), Value, "rescale_grad is {rescale_grad}");
        ensure!(!clip_gradient.is_nan(), Value, "clip_gradient is NaN");
        match formula {
            UpdateFormula::Velocity { momentum } => ensure_sizes([("momentum", momentum)]),
            UpdateFormula::RootSquare { floor, .. } => ensure_sizes([("epsilon", floor)]),
            UpdateFormula::Adam { beta1, beta2, eps } => {
                ensure_fractions([("beta1", beta1), ("beta2", beta2)])?;
                ensure_sizes([("epsilon", eps)])
            }
            UpdateFormula::Ftrl { l1, beta, .. } => {
                ensure!(lr > 0.0, Value, "FTRL takes an lr above 0");
                ensure_sizes([("l1", l1), ("beta", beta)])
            }
            _ => Ok(()),
        }
    }

    fn take<V: Ops>(
        self,
        name: &'static str,
        rule: UpdateRule,
        targets: &mut [&mut V],
        inputs: &[&V],
    ) -> Result<()> {
        self.check(rule.formula).map_err(|error| error.context(name))?;
        V::apply_update(UpdateOp { name, rule, is_lazy: self.is_lazy }, targets, inputs)
    }
}

/// The settings of the running means `m' = beta1 * m + (1 - beta1) * g` and
/// `v' = beta2 * v + (1 - beta2) * g²`. They are not corrected for starting at zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments(UpdateFormula);

impl Moments {
    /// With these settings. The default is 0.9, 0.999 and 1e-8.
    pub fn new(beta1: f64, beta2: f64, epsilon: f64) -> Self {
        Self(UpdateFormula::Adam { beta1, beta2, eps: epsilon })
    }
}

impl Default for Moments {
    fn default() -> Self {
        Self::new(0.9, 0.999, 1e-8)
    }
}

/// `w' = w - lr * (g + wd * w)`.
pub fn sgd_update<V: Ops>(w: &mut V, gradient: &V, step: Step) -> Result<()> {
    step.take("sgd_update", step.rule(UpdateFormula::Sgd), &mut [w], &[gradient])
}

/// `u' = momentum * u - lr * (g + wd * w)` and `w' = w + u'`.
pub fn sgd_mom_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    u: &mut V,
    momentum: f64,
    step: Step,
) -> Result<()> {
    let rule = step.rule(UpdateFormula::Velocity { momentum });
    step.take("sgd_mom_update", rule, &mut [w, u], &[gradient])
}

/// `h' = h + g²` and `w' = w - lr * (g / sqrt(h' + epsilon) + wd * w)`.
pub fn adagrad_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    h: &mut V,
    epsilon: f64,
    step: Step,
) -> Result<()> {
    let formula = UpdateFormula::RootSquare { keep: 1.0, gain: 1.0, floor: epsilon, eps: 0.0 };
    step.take("adagrad_update", step.rule(formula), &mut [w, h], &[gradient])
}

/// `w' = w - lr * m' / (sqrt(v') + epsilon)`, where `g = clip(rescale_grad * gradient + wd * w)`.
pub fn adam_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    [m, v]: [&mut V; 2],
    moments: Moments,
    step: Step,
) -> Result<()> {
    let rule = UpdateRule { l2: step.wd, decay: 0.0, ..step.rule(moments.0) };
    step.take("adam_update", rule, &mut [w, m, v], &[gradient])
}

/// `n' = n + g²`, `z' = z + g - (sqrt(n') - sqrt(n)) * w / lr`, and
/// `w' = (sign(z') * l1 - z') / ((beta + sqrt(n')) / lr + wd)` if `|z'| > l1`, else 0.
pub fn ftrl_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    [z, n]: [&mut V; 2],
    l1: f64,
    beta: f64,
    step: Step,
) -> Result<()> {
    let rule = step.rule(UpdateFormula::Ftrl { l1, l2: step.wd, beta });
    step.take("ftrl_update", rule, &mut [w, z, n], &[gradient])
}

/// `w' = w - eta * (lr * m' / (sqrt(v') + epsilon) + wd * w)`.
///
/// `rescale_grad` is an array of one element that multiplies the gradient too. If it is 0, NaN or
/// infinite nothing changes, so a loss scaler can skip a step without waiting for the device.
pub fn adamw_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    [m, v]: [&mut V; 2],
    rescale_grad: &V,
    eta: f64,
    moments: Moments,
    step: Step,
) -> Result<()> {
    adamw("adamw_update", &mut [w, m, v], &[gradient, rescale_grad], eta, moments, step)
}

/// [`adamw_update`] of `master`, the `f32` copy of a half `w`, which is then rounded to `w`.
pub fn mp_adamw_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    [m, v, master]: [&mut V; 3],
    rescale_grad: &V,
    eta: f64,
    moments: Moments,
    step: Step,
) -> Result<()> {
    adamw("mp_adamw_update", &mut [w, m, v, master], &[gradient, rescale_grad], eta, moments, step)
}

fn adamw<V: Ops>(
    name: &'static str,
    targets: &mut [&mut V],
    inputs: &[&V],
    eta: f64,
    moments: Moments,
    step: Step,
) -> Result<()> {
    ensure_sizes([("eta", eta)]).map_err(|error| error.context(name))?;
    let rule = UpdateRule { lr: eta * step.lr, decay: eta * step.wd, ..step.rule(moments.0) };
    step.take(name, rule, targets, inputs)
}
