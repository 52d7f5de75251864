//! What the kernel family of optimizers' steps is given.

use super::Flat;

/// One step for a weight `w`. Each formula starts from `g = clip(scale * gradient + l2 * w)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpdateRule {
    /// What is done with `g`.
    pub formula: UpdateFormula,
    /// The learning rate.
    pub lr: f64,
    /// The factor of the gradient.
    pub scale: f64,
    /// The weight decay that goes through the states.
    pub l2: f64,
    /// The limit of `g` in both directions. It may be infinite.
    pub clip: f64,
    /// The share of itself that the weight loses, whatever the gradient.
    pub decay: f64,
}

/// A way to move a weight. Unless it says otherwise, it gives the direction `d` of
/// `w' = w * (1 - decay) - lr * d`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants' docs explain their fields")]
pub enum UpdateFormula {
    /// `d = g`.
    Sgd,
    /// `u' = momentum * u + gain * g`, and `d = u'`, or `g + momentum * u'` if `nesterov`.
    Momentum { momentum: f64, gain: f64, nesterov: bool },
    /// `u' = momentum * u - lr * g - decay * w`, and `w' = w + u'`.
    Velocity { momentum: f64 },
    /// `h' = keep * h + gain * g²`, and `d = g / (sqrt(h' + floor) + eps)`.
    RootSquare { keep: f64, gain: f64, floor: f64, eps: f64 },
    /// `h' = h + mean(g²)` over each row, and `d = g / (sqrt(h' + floor) + eps)`. The weight has
    /// as many rows as `h` has elements.
    RowRootSquare { floor: f64, eps: f64 },
    /// `m` and `v` are running means of `g` and `g²`, and `d = m' / (sqrt(v') + eps)`.
    Adam { beta1: f64, beta2: f64, eps: f64 },
    /// `n' = n + g²`, `z' = z + g - (sqrt(n') - sqrt(n)) * w / lr`, and
    /// `w' = (clamp(z', -l1, l1) - z') / ((beta + sqrt(n')) / lr + l2)`, or 0 within `l1`.
    Ftrl { l1: f64, l2: f64, beta: f64 },
}

impl UpdateRule {
    /// A formula with the gradient as it is, and no decay.
    pub fn new(formula: UpdateFormula, lr: f64) -> Self {
        Self { formula, lr, scale: 1.0, l2: 0.0, clip: f64::INFINITY, decay: 0.0 }
    }

    /// The number of states: `u`; `h`; `m` and `v`; or `z` and `n`.
    pub fn states(&self) -> usize {
        use UpdateFormula::*;
        match self.formula {
            Sgd => 0,
            Momentum { .. } | Velocity { .. } | RootSquare { .. } | RowRootSquare { .. } => 1,
            Adam { .. } | Ftrl { .. } => 2,
        }
    }

    /// Whether a gradient of zero leaves any weight and its states as they are.
    pub fn ignores_zeros(&self) -> bool {
        use UpdateFormula::*;
        matches!(self.formula, Sgd | RootSquare { keep: 1.0, .. } | RowRootSquare { .. })
            && (self.l2, self.decay) == (0.0, 0.0)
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
    pub scale: Option<Flat<'a>>,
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
