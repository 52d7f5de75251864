//! What the kernel family of optimizers' steps is given.

use super::Flat;

/// The numbers of a fused step. The rule is given `clip(scale * gradient + l2 * w)` for the
/// gradient and `w * (1 - decay)` for the weight. Results that are subnormal become zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpdateKernel {
    /// The name of the rule's kernel; `tenuis-optim` defines the rules. `"assign"` is no rule, and
    /// writes the gradient over the weight.
    pub name: &'static str,
    /// The rule's own settings.
    pub settings: [f64; 4],
    /// The learning rate.
    pub lr: f64,
    /// The factor of the gradient.
    pub scale: f64,
    /// The weight decay that goes through the states.
    pub l2: f64,
    /// The limit of the gradient in both directions. It may be infinite.
    pub clip: f64,
    /// The share of itself that the weight loses, whatever the gradient.
    pub decay: f64,
}

impl UpdateKernel {
    /// With the gradient and the weight as they are.
    pub fn named(name: &'static str) -> Self {
        let (settings, clip) = ([0.0; 4], f64::INFINITY);
        Self { name, settings, lr: 1.0, scale: 1.0, l2: 0.0, clip, decay: 0.0 }
    }
}

/// The gradient of a step.
#[derive(Clone, Copy, Debug)]
pub struct UpdateGradient<'a> {
    /// A value for each element of the weight, or of `rows`. They have the weight's dtype.
    pub values: Flat<'a>,
    /// The rows that have values, unless all do.
    pub rows: Option<UpdateRows<'a>>,
    /// One more factor, in the dtype of the states. If it is 0 or not finite, nothing changes.
    pub factor: Option<Flat<'a>>,
}

/// The rows of a row-sparse gradient.
#[derive(Clone, Copy, Debug)]
pub struct UpdateRows<'a> {
    /// Their `i32` or `i64` positions, strictly ascending and in range.
    pub positions: Flat<'a>,
    /// The length of a row.
    pub width: usize,
    /// Whether the other rows are skipped, in which case there are positions. Otherwise their
    /// gradient is zero.
    pub is_lazy: bool,
}
