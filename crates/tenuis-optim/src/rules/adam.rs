//! Adam, with either kind of weight decay.

use tenuis_autograd::prelude::*;
use tenuis_core::BinaryOp;

use super::positive;
use crate::optimizer::optimizer;
use crate::rule::{Rule, ensure_fractions, ensure_sizes};
use crate::step::{Kernel, Real, Rows, Update};
use crate::update::Step;
use crate::update::operator::{Formula, Operator};

optimizer! {
    /// Adam: `w -= lr * m / (sqrt(v) + eps)`, for running means `m` of `g` and `v` of `g²` that are
    /// corrected for starting at zero.
    Adam {
        /// The shares of `m` and `v` that last to the next step.
        betas: [f64; 2] = [0.9, 0.999],
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    } => Update::new(AdamRule { betas, eps }).l2(weight_decay)
}

optimizer! {
    /// [`Adam`] with a weight decay that does not go through its means.
    AdamW {
        /// The shares of `m` and `v` that last to the next step.
        betas: [f64; 2] = [0.9, 0.999],
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// Each step multiplies `w` by `1 - lr * weight_decay`.
        weight_decay: f64 = 0.01,
    } => Update::new(AdamRule { betas, eps }).decay(weight_decay)
}

/// The settings of the running means `m' = beta1 * m + (1 - beta1) * g` and
/// `v' = beta2 * v + (1 - beta2) * g²`. They are not corrected for starting at zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments([f64; 3]);

impl Moments {
    /// With these settings. The default is 0.9, 0.999 and 1e-8.
    pub fn new(beta1: f64, beta2: f64, epsilon: f64) -> Self {
        Self([beta1, beta2, epsilon])
    }
}

impl Default for Moments {
    fn default() -> Self {
        Self::new(0.9, 0.999, 1e-8)
    }
}

/// `w' = w - lr * m' / (sqrt(v') + epsilon)`, where `g = clip(rescale_grad * gradient + wd * w)`.
pub fn adam_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    [m, v]: [&mut V; 2],
    moments: Moments,
    step: Step,
) -> Result<()> {
    let operator = step.operator("adam_update", &ADAM, &moments.0);
    Operator { l2: step.wd, decay: 0.0, ..operator }.apply(&mut [w, m, v], &[gradient])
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
    adamw("adamw_update", eta, moments, step)?.apply(&mut [w, m, v], &[gradient, rescale_grad])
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
    let operator = adamw("mp_adamw_update", eta, moments, step)?;
    operator.apply(&mut [w, m, v, master], &[gradient, rescale_grad])
}

fn adamw(name: &'static str, eta: f64, moments: Moments, step: Step) -> Result<Operator> {
    let factors = [("eta", eta), ("lr", step.lr), ("wd", step.wd)];
    ensure_sizes(factors).map_err(|error| error.context(name))?;
    let operator = step.operator(name, &ADAM, &moments.0);
    Ok(Operator { lr: eta * step.lr, decay: eta * step.wd, ..operator })
}

pub(super) const ADAM: Formula =
    Formula::new("adam", &["beta1", "beta2", "eps"], |[beta1, beta2, eps, _], decay| {
        Update::new(AdamRule { betas: [beta1, beta2], eps }).decay(decay)
    });

#[derive(Debug)]
struct AdamRule {
    betas: [f64; 2],
    eps: f64,
}

impl Rule for AdamRule {
    fn states(&self) -> &'static [&'static str] {
        &["exp_avg", "exp_avg_sq"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, count: &V) -> Result<V> {
        let mut corrected_mean = |at: usize, term: &V| {
            let beta = self.betas[at];
            states[at] = states[at].try_mul(beta)?.try_add(term.try_mul(1.0 - beta)?)?;
            states[at].try_div(count.binary_reversed(BinaryOp::Pow, beta)?.try_neg()?.try_add(1)?)
        };
        let (m, v) = (corrected_mean(0, g)?, corrected_mean(1, &g.square()?)?);
        w.try_sub(m.try_div(v.sqrt()?.try_add(positive(self.eps))?)?.try_mul(lr)?)
    }

    fn check(&self, _: f64) -> Result<()> {
        ensure_fractions([("beta1", self.betas[0]), ("beta2", self.betas[1])])?;
        ensure_sizes([("eps", self.eps)])
    }

    fn kernel(&self, lr: f64, count: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, [beta1, beta2, eps, _]: [f64; 4]) {
            let [beta1, gain1, beta2, gain2, eps] =
                [beta1, 1.0 - beta1, beta2, 1.0 - beta2, eps].map(A::of);
            rows.step(move |w, g, [m, v]| {
                let (m, v) = (beta1 * m + gain1 * g, beta2 * v + gain2 * g * g);
                (w - lr * (m / (v.sqrt() + eps)), [m, v])
            });
        }
        // Both corrections of bias fold into the rate and `eps`.
        let [first, second] = self.betas.map(|beta| 1.0 - beta.powf(count));
        let settings = [self.betas[0], self.betas[1], positive(self.eps * second.sqrt())];
        let lr = lr * second.sqrt() / first;
        Some(Kernel::new("adam", lr, &settings, (sweep::<f32>, sweep::<f64>)))
    }
}
