//! Adagrad and `RMSprop`, which divide the gradient by the root of a sum of its squares.

use tenuis_autograd::prelude::*;

use super::positive;
use crate::optimizer::optimizer;
use crate::rule::{Rule, ensure_fractions, ensure_sizes};
use crate::step::{Kernel, Real, Rows, Update};
use crate::update::Step;
use crate::update::operator::Formula;

optimizer! {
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
    } => {
        let rule = RootSquare::new([1.0, 1.0, initial_accumulator, eps]);
        Update::new(RootSquare { lr_decay, row_wise, ..rule }).l2(weight_decay)
    }
}

optimizer! {
    /// `RMSprop`: `h = alpha * h + (1 - alpha) * g²` and `w -= lr * g / (sqrt(h) + eps)`.
    RmsProp {
        /// The share of `h` that lasts to the next step.
        alpha: f64 = 0.99,
        /// What keeps the divisor from zero.
        eps: f64 = 1e-8,
        /// The multiple of `w` that is added to `g`.
        weight_decay: f64 = 0.0,
    } => Update::new(RootSquare::new([alpha, 1.0 - alpha, 0.0, eps])).l2(weight_decay)
}

/// `h' = h + g²` and `w' = w - lr * (g / sqrt(h' + epsilon) + wd * w)`.
pub fn adagrad_update<V: Ops>(
    w: &mut V,
    gradient: &V,
    h: &mut V,
    epsilon: f64,
    step: Step,
) -> Result<()> {
    let operator = step.operator("adagrad_update", &ROOT_SQUARE, &[1.0, 1.0, epsilon, 0.0]);
    operator.apply(&mut [w, h], &[gradient])
}

pub(super) const ROOT_SQUARE: Formula =
    Formula::new("root_square", &["keep", "gain", "floor", "eps"], |settings, decay| {
        Update::new(RootSquare::new(settings)).decay(decay)
    });

/// `h' = keep * h + gain * g²` and `w' = w - lr * g / (sqrt(h' + floor) + eps)`.
#[derive(Debug)]
struct RootSquare {
    keep: f64,
    gain: f64,
    floor: f64,
    eps: f64,
    lr_decay: f64,
    row_wise: bool,
}

impl RootSquare {
    fn new([keep, gain, floor, eps]: [f64; 4]) -> Self {
        Self { keep, gain, floor, eps, lr_decay: 0.0, row_wise: false }
    }

    fn is_adagrad(&self) -> bool {
        self.keep == 1.0 && self.gain > 0.0
    }
}

impl Rule for RootSquare {
    fn states(&self) -> &'static [&'static str] {
        match (self.is_adagrad(), self.row_wise) {
            (true, true) => &["row_sum"],
            (true, false) => &["sum"],
            (false, _) => &["square_avg"],
        }
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, count: &V) -> Result<V> {
        let mut squares = g.square()?;
        if self.row_wise && g.ndim() > 1 {
            squares = squares.mean(keepdims(Vec::from_iter(1..g.ndim() as isize)))?;
        }
        states[0] = states[0].try_mul(self.keep)?.try_add(squares.try_mul(self.gain)?)?;
        let divisor = states[0].try_add(self.floor)?.sqrt()?.try_add(positive(self.eps))?;
        let lr = lr.try_div(count.try_sub(1)?.try_mul(self.lr_decay)?.try_add(1)?)?;
        w.try_sub(g.try_div(divisor)?.try_mul(lr)?)
    }

    fn check(&self, _: f64) -> Result<()> {
        if !self.is_adagrad() {
            ensure_fractions([("alpha", self.keep)])?;
        }
        let floor = ("the number under the root (initial_accumulator or epsilon)", self.floor);
        ensure_sizes([floor, ("eps", self.eps), ("lr_decay", self.lr_decay)])
    }

    fn is_row_wise(&self) -> bool {
        self.row_wise
    }

    fn ignores_zeros(&self) -> bool {
        self.is_adagrad()
    }

    fn kernel(&self, lr: f64, count: f64) -> Option<Kernel> {
        fn sweep<A: Real>(rows: Rows<'_, A>, lr: A, settings: [f64; 4]) {
            let [keep, gain, floor, eps] = settings.map(A::of);
            rows.step(move |w, g, [h]| {
                let h = keep * h + gain * g * g;
                (w - lr * (g / ((h + floor).sqrt() + eps)), [h])
            });
        }
        fn by_rows<A: Real>(rows: Rows<'_, A>, lr: A, settings: [f64; 4]) {
            let [_, _, floor, eps] = settings.map(A::of);
            rows.step_by_rows(lr, move |h| (h + floor).sqrt() + eps);
        }
        let lr = lr / (1.0 + (count - 1.0) * self.lr_decay);
        let settings = &[self.keep, self.gain, self.floor, positive(self.eps)];
        Some(match self.row_wise {
            true => Kernel::new("row_root_square", lr, settings, (by_rows::<f32>, by_rows::<f64>)),
            false => Kernel::new("root_square", lr, settings, (sweep::<f32>, sweep::<f64>)),
        })
    }
}
