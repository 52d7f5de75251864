//! The squared, the absolute and Huber's loss, and their gradients.

use tenuis_core::Result;

use super::pairwise::Pairwise;
use super::{Float, for_float};
use crate::Dense;
use crate::composite::Distance;
use crate::cpu::number::sign;

/// Calls a method of [`Pairwise`] with one of three functions of the difference: for the absolute
/// loss, for the squared one, and for Huber's.
macro_rules! by_kind {
    ($op:ident.$method:ident $arguments:tt, |$d:ident| $absolute:expr, $squared:expr, $huber:expr) => {
        match ($op.squared, $op.delta > 0.0) {
            (false, _) => by_kind!(@ $op.$method $arguments, $d, $absolute),
            (true, false) => by_kind!(@ $op.$method $arguments, $d, $squared),
            (true, true) => by_kind!(@ $op.$method $arguments, $d, $huber),
        }
    };
    (@ $op:ident.$method:ident $arguments:tt, $d:ident, $body:expr) => {
        Pairwise::new(1, $op.each, #[inline(always)] move |_, x: T, y: T| { let $d = x - y; $body })
            .$method $arguments
    };
}

pub(crate) fn forward(op: &Distance, x: &Dense, y: &Dense) -> Result<Option<Dense>> {
    fn run<T: Float>(op: &Distance, x: &Dense, y: &Dense) -> Result<Option<Dense>> {
        let (delta, half) = (T::of(op.delta), T::of(0.5));
        by_kind!(
            op.loss(x, y),
            |d| d.abs(),
            d * d,
            (d - within(d, delta) * half) * within(d, delta)
        )
    }
    for_float!(x, run(op, x, y))
}

pub(crate) fn gradient(op: &Distance, operands: [&Dense; 3]) -> Result<Dense> {
    fn run<T: Float>(op: &Distance, operands: [&Dense; 3]) -> Result<Dense> {
        let delta = T::of(op.delta);
        by_kind!(op.gradient(operands), |d| sign(d), d + d, within(d, delta))
    }
    for_float!(operands[0], run(op, operands))
}

/// NaN stays.
#[inline(always)]
fn within<T: Float>(x: T, limit: T) -> T {
    let x = if x > limit { limit } else { x };
    if x < -limit { -limit } else { x }
}
