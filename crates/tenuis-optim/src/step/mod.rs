//! One step of one weight, which optimizers and update operators alike come down to.
//!
//! Its *targets* are the weight, the rule's states, and perhaps the `f32` master copy of a half
//! weight, in that order. A step is first planned, which does all that can fail, and then applied.

mod cpu;
mod general;
mod gradient;
mod kernel;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

pub(crate) use self::cpu::{Real, Rows};
pub(crate) use self::gradient::StepGradient;
pub(crate) use self::kernel::Kernel;
use crate::rule::{AnyRule, Rule, ensure_sizes};

/// The CPU kernels copy a row or two to memory that they cannot fail to get. Longer rows than this
/// take the general way.
const LONGEST_COPIED_ROW: usize = 1 << 20;

/// A rule, with all the numbers of one step. The rule is given `clip(scale * gradient + l2 * w)`
/// for the gradient, and `w * (1 - decay)` for the weight.
#[derive(Clone, Debug)]
pub(crate) struct Update {
    pub(crate) rule: Arc<dyn AnyRule>,
    pub(crate) lr: f64,
    /// The number of the step, from 1.
    pub(crate) count: u64,
    pub(crate) scale: f64,
    pub(crate) l2: f64,
    pub(crate) clip: f64,
    pub(crate) decay: f64,
    /// With a seed, a half weight is rounded up or down at random.
    pub(crate) rounding_seed: Option<u64>,
}

/// A step that needs no more memory.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Plan {
    Nothing,
    Fused(Kernel, StepGradient),
    /// The next values of the targets, or of some of their rows.
    Computed(Vec<Dense>, Option<Dense>),
}

impl Update {
    /// With the gradient and the weight as they are, and so late in a run that no correction for
    /// its start is left.
    pub(crate) fn new(rule: impl Rule) -> Self {
        let (rule, count, clip) = (Arc::new(rule), u64::MAX, f64::INFINITY);
        Self { rule, lr: 1.0, count, scale: 1.0, l2: 0.0, clip, decay: 0.0, rounding_seed: None }
    }

    pub(crate) fn l2(self, l2: f64) -> Self {
        Self { l2, ..self }
    }

    pub(crate) fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { lr, scale, l2, clip, decay, .. } = *self;
        ensure_sizes([("lr", lr), ("weight_decay", l2), ("weight_decay", decay)])?;
        ensure!(scale.is_finite(), Value, "rescale_grad is {scale}");
        ensure!(clip >= 0.0, Value, "clip_gradient is {clip}");
        self.rule.check(lr)
    }

    /// Whether rows without a gradient would stay as they are. `previous` is the step that gave
    /// the weight its value, if one did.
    pub(crate) fn ignores_zeros(&self, previous: Option<&Self>) -> bool {
        let is_same = |other: &Self| Arc::ptr_eq(&self.rule, &other.rule) && self.lr == other.lr;
        (self.l2, self.decay) == (0.0, 0.0)
            && self.rule.ignores_zeros(previous.is_some_and(is_same))
    }

    /// Changes no value, but copies the targets that share their memory.
    pub(crate) fn plan(&self, gradient: StepGradient, targets: &mut [&mut Dense]) -> Result<Plan> {
        if targets[0].size()? == 0 || (gradient.is_lazy && gradient.values.size()? == 0) {
            return Ok(Plan::Nothing);
        }
        targets.iter_mut().try_for_each(|target| target.storage_mut().map(drop))?;
        let weight = &targets[0];
        let is_half = weight.dtype() != weight.dtype().widened();
        let goes_by_rows = gradient.rows.is_some() || self.rule.is_row_wise();
        let rounds_at_random = is_half && self.rounding_seed.is_some();
        let has_long_rows = goes_by_rows && row_len(weight) > LONGEST_COPIED_ROW;
        match Kernel::of(self, weight.device()).filter(|_| !rounds_at_random && !has_long_rows) {
            Some(kernel) => Ok(Plan::Fused(kernel, gradient)),
            None => general::compute(self, gradient, targets),
        }
    }
}

impl Plan {
    /// Only a device's fault is an error.
    pub(crate) fn apply(self, targets: &mut [&mut Dense]) -> Result<()> {
        match self {
            Self::Nothing => {}
            Self::Fused(kernel, gradient) => kernel.run(&gradient, targets)?,
            Self::Computed(values, rows) => {
                for (target, values) in targets.iter_mut().zip(values) {
                    match &rows {
                        Some(rows) => kernel::put_rows(target, rows, values)?,
                        None => **target = values,
                    }
                }
            }
        }
        Ok(())
    }
}

fn row_len(array: &Dense) -> usize {
    array.shape().iter().skip(1).product()
}
