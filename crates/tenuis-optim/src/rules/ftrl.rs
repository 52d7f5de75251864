//! FTRL-Proximal (`McMahan` et al., 2013).

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

use crate::optimizer::optimizer;
use crate::rule::{Rule, ensure_sizes};
use crate::step::{Kernel, Real, Rows, Update};
use crate::update::Step;
use crate::update::operator::Formula;

optimizer! {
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
    } => Update::new(FtrlRule { l1, l2: weight_decay, beta })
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
    step.operator("ftrl_update", &FTRL, &[l1, step.wd, beta]).apply(&mut [w, z, n], &[gradient])
}

pub(super) const FTRL: Formula =
    Formula::new("ftrl", &["lambda1", "lambda2", "beta"], |[l1, l2, beta, _], _| {
        Update::new(FtrlRule { l1, l2, beta })
    });

#[derive(Debug)]
struct FtrlRule {
    l1: f64,
    l2: f64,
    beta: f64,
}

impl Rule for FtrlRule {
    fn states(&self) -> &'static [&'static str] {
        &["z", "n"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, _: &V) -> Result<V> {
        let n = states[1].try_add(g.square()?)?;
        let growth = n.sqrt()?.try_sub(states[1].sqrt()?)?;
        let z = states[0].try_add(g)?.try_sub(growth.try_mul(w)?.try_div(lr)?)?;
        let divisor = n.sqrt()?.try_add(self.beta)?.try_div(lr)?.try_add(self.l2)?;
        let w = z.sign()?.try_mul(self.l1)?.try_sub(&z)?.try_div(divisor)?;
        let is_weak = z.abs()?.less_equal(self.l1)?;
        [states[0], states[1]] = [z, n];
        is_weak.if_else(0, w)
    }

    fn check(&self, lr: f64) -> Result<()> {
        ensure!(lr > 0.0, Value, "FTRL takes an lr above 0");
        ensure_sizes([("l1", self.l1), ("weight_decay", self.l2), ("beta", self.beta)])
    }

    /// The weights follow from the states and the rate, so once set they stay.
    fn ignores_zeros_after_a_step(&self) -> bool {
        true
    }

    fn kernel(&self, lr: f64, _: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, settings: [f64; 4]) {
            let [l1, l2, beta, _] = settings.map(A::of);
            rows.step(move |w, g, [z, n]| {
                let (before, n) = (n.sqrt(), n + g * g);
                let z = z + g - (n.sqrt() - before) * w / lr;
                let w = (l1.copysign(z) - z) / ((beta + n.sqrt()) / lr + l2);
                (if z.abs() <= l1 { A::zero() } else { w }, [z, n])
            });
        }
        Some(Kernel::new("ftrl", lr, &[self.l1, self.l2, self.beta], (sweep::<f32>, sweep::<f64>)))
    }
}
