//! The arithmetic of an optimizer, apart from all bookkeeping.

use std::fmt::Debug;

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

use crate::step::Kernel;

/// How a weight follows its gradient. A [`RuleOptimizer`](crate::RuleOptimizer) makes an optimizer
/// of it, with groups, schedules, lazy rows, halves and checkpoints, on every device.
///
/// This is Lion (Chen et al., 2023):
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_optim::{Optimizer, Rule, RuleOptimizer};
///
/// #[derive(Debug)]
/// struct Lion(f64, f64);
///
/// impl Rule for Lion {
///     fn states(&self) -> &'static [&'static str] {
///         &["exp_avg"]
///     }
///
///     fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, _count: &V) -> Result<V> {
///         let mean = |beta: f64| &states[0] * beta + g * (1.0 - beta);
///         let direction = mean(self.0).sign()?;
///         states[0] = mean(self.1);
///         Ok(w - direction * lr)
///     }
/// }
///
/// let mut table = Tensor::param(Tensor::ones([3], DType::F32)?);
/// let grads = table.take([1], 0)?.square()?.backward()?;
/// RuleOptimizer::new(Lion(0.9, 0.99), 0.25).lazy().step([&mut table], &grads)?;
/// assert_eq!(table.to_vec::<f32>()?, [1.0, 0.75, 1.0]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
pub trait Rule: Debug + Send + Sync + 'static {
    /// The names of the arrays that it keeps for each weight. They start as zeros. Checkpoints use
    /// the names, and keep `step`, `group` and `master` for themselves.
    fn states(&self) -> &'static [&'static str];

    /// Gives the next weight, and replaces the states by their next values.
    ///
    /// All operands are dense, on one device, and `f64` for a weight of `f64` or else `f32`. The
    /// weight `w`, its gradient `g` and the states hold the rows that take the step, or a sparse
    /// parameter's stored values. `lr` is 0-d, and so is `count`, which is 1 in a parameter's first
    /// step.
    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, count: &V) -> Result<V>;

    /// Refuses settings that are out of range, or do not suit this learning rate.
    fn check(&self, _lr: f64) -> Result<()> {
        Ok(())
    }

    /// Whether the states have one number for each row. They then broadcast against the weight.
    fn is_row_wise(&self) -> bool {
        false
    }

    /// Whether a gradient of zero leaves any weight and its states as they are. The rows that a
    /// gradient does not store are then skipped without [`lazy`](crate::Optimizer::lazy).
    fn ignores_zeros(&self) -> bool {
        false
    }

    /// Whether a gradient of zero changes nothing right after a step at the same rate.
    #[doc(hidden)]
    fn ignores_zeros_after_a_step(&self) -> bool {
        false
    }

    /// The fused form of [`step`](Self::step).
    #[doc(hidden)]
    fn kernel(&self, _lr: f64, _count: f64) -> Option<Kernel> {
        None
    }
}

/// A [`Rule`] for tensors alone, which unlike it can be a trait object.
pub(crate) trait AnyRule: Debug + Send + Sync {
    fn states(&self) -> &'static [&'static str];
    fn step(&self, operands: [&Tensor; 4], states: &mut [Tensor]) -> Result<Tensor>;
    fn check(&self, lr: f64) -> Result<()>;
    fn is_row_wise(&self) -> bool;
    fn ignores_zeros(&self, repeats_a_step: bool) -> bool;
    fn kernel(&self, lr: f64, count: f64) -> Option<Kernel>;
}

impl<R: Rule> AnyRule for R {
    fn states(&self) -> &'static [&'static str] {
        Rule::states(self)
    }

    fn step(&self, [w, g, lr, count]: [&Tensor; 4], states: &mut [Tensor]) -> Result<Tensor> {
        Rule::step(self, w, g, states, lr, count)
    }

    fn check(&self, lr: f64) -> Result<()> {
        let names = Rule::states(self);
        for (at, name) in names.iter().enumerate() {
            let is_taken = ["step", "group", "master"].contains(name) || names[..at].contains(name);
            ensure!(!is_taken, Value, "the name {name:?} is taken; give that state another");
        }
        Rule::check(self, lr)
    }

    fn is_row_wise(&self) -> bool {
        Rule::is_row_wise(self)
    }

    fn ignores_zeros(&self, repeats_a_step: bool) -> bool {
        Rule::ignores_zeros(self) || (repeats_a_step && self.ignores_zeros_after_a_step())
    }

    fn kernel(&self, lr: f64, count: f64) -> Option<Kernel> {
        Rule::kernel(self, lr, count)
    }
}

pub(crate) fn ensure_sizes<const N: usize>(settings: [(&str, f64); N]) -> Result<()> {
    for (name, value) in settings {
        let is_size = value.is_finite() && value >= 0.0;
        ensure!(is_size, Value, "{name} is {value}, not a finite number from 0 up");
    }
    Ok(())
}

pub(crate) fn ensure_fractions<const N: usize>(settings: [(&str, f64); N]) -> Result<()> {
    for (name, value) in settings {
        ensure!((0.0..1.0).contains(&value), Value, "{name} is {value}, not from 0 to below 1");
    }
    Ok(())
}
