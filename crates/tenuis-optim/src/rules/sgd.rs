//! Gradient descent, and momentum in the conventions of PyTorch and of MXNet.

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

use crate::optimizer::optimizer;
use crate::rule::{Rule, ensure_sizes};
use crate::step::{Kernel, Real, Rows, Update};
use crate::update::Step;
use crate::update::operator::Formula;

optimizer! {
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
    } => match momentum == 0.0 && !nesterov {
        true => Update::new(Descent).l2(weight_decay),
        false => Update::new(Momentum { momentum, dampening, nesterov }).l2(weight_decay),
    }
}

/// `w' = w - lr * (g + wd * w)`.
pub fn sgd_update<V: Ops>(w: &mut V, gradient: &V, step: Step) -> Result<()> {
    step.operator("sgd_update", &SGD, &[]).apply(&mut [w], &[gradient])
}

/// `u' = momentum * u - lr * (g + wd * w)` and `w' = w + u'`.
pub fn sgd_mom_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    u: &mut V,
    momentum: f64,
    step: Step,
) -> Result<()> {
    step.operator("sgd_mom_update", &VELOCITY, &[momentum]).apply(&mut [w, u], &[gradient])
}

pub(super) const SGD: Formula =
    Formula::new("sgd", &[], |_, decay| Update::new(Descent).decay(decay));

pub(super) const MOMENTUM: Formula = Formula {
    flags: &["nesterov"],
    ..Formula::new("momentum", &["momentum", "gain"], |[momentum, gain, nesterov, _], decay| {
        let rule = Momentum { momentum, dampening: 1.0 - gain, nesterov: nesterov != 0.0 };
        Update::new(rule).decay(decay)
    })
};

pub(super) const VELOCITY: Formula =
    Formula::new("velocity", &["momentum"], |[momentum, ..], decay| {
        Update::new(Velocity { momentum, decay })
    });

#[derive(Debug)]
struct Descent;

impl Rule for Descent {
    fn states(&self) -> &'static [&'static str] {
        &[]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, _: &mut [V], lr: &V, _: &V) -> Result<V> {
        w.try_sub(g.try_mul(lr)?)
    }

    fn ignores_zeros(&self) -> bool {
        true
    }

    fn kernel(&self, lr: f64, _: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, _: [f64; 4]) {
            rows.step(move |w, g, []| (w - lr * g, []));
        }
        Some(Kernel::new("sgd", lr, &[], (sweep::<f32>, sweep::<f64>)))
    }
}

/// PyTorch's: the state is a sum of gradients.
#[derive(Debug)]
struct Momentum {
    momentum: f64,
    dampening: f64,
    nesterov: bool,
}

impl Rule for Momentum {
    fn states(&self) -> &'static [&'static str] {
        &["momentum"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, count: &V) -> Result<V> {
        let damped = count.equal(1)?.if_else(g, g.try_mul(1.0 - self.dampening)?)?;
        states[0] = states[0].try_mul(self.momentum)?.try_add(damped)?;
        match self.nesterov {
            true => w.try_sub(states[0].try_mul(self.momentum)?.try_add(g)?.try_mul(lr)?),
            false => w.try_sub(states[0].try_mul(lr)?),
        }
    }

    fn check(&self, _: f64) -> Result<()> {
        let &Self { momentum, dampening, nesterov } = self;
        ensure!(
            !nesterov || (momentum > 0.0 && dampening == 0.0),
            Value,
            "nesterov takes a momentum above 0 and no dampening"
        );
        ensure_sizes([("momentum", momentum), ("dampening", dampening)])
    }

    fn kernel(&self, lr: f64, count: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, settings: [f64; 4]) {
            let [momentum, gain, nesterov, _] = settings.map(A::of);
            rows.step(move |w, g, [u]| {
                let u = momentum * u + gain * g;
                (w - lr * if nesterov.is_zero() { u } else { g + momentum * u }, [u])
            });
        }
        let gain = if count == 1.0 { 1.0 } else { 1.0 - self.dampening };
        let settings = [self.momentum, gain, self.nesterov.into()];
        Some(Kernel::new("momentum", lr, &settings, (sweep::<f32>, sweep::<f64>)))
    }
}

/// MXNet's: the state is a sum of steps, the weight's decay included.
#[derive(Debug)]
struct Velocity {
    momentum: f64,
    decay: f64,
}

impl Rule for Velocity {
    fn states(&self) -> &'static [&'static str] {
        &["velocity"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, _: &V) -> Result<V> {
        let pushed = states[0].try_mul(self.momentum)?.try_sub(g.try_mul(lr)?)?;
        states[0] = pushed.try_sub(w.try_mul(self.decay)?)?;
        w.try_add(&states[0])
    }

    fn check(&self, _: f64) -> Result<()> {
        ensure_sizes([("momentum", self.momentum)])
    }

    fn kernel(&self, lr: f64, _: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, settings: [f64; 4]) {
            let [momentum, decay, ..] = settings.map(A::of);
            rows.step(move |w, g, [u]| {
                let u = momentum * u - lr * g - decay * w.unless_negligible();
                (w + u, [u])
            });
        }
        let settings = [self.momentum, self.decay];
        Some(Kernel::new("velocity", lr, &settings, (sweep::<f32>, sweep::<f64>)))
    }
}
