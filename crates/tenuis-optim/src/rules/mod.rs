//! The library's rules. A file has all of one: its optimizers, its definition, its CPU kernel, and
//! the update operators that apply it.
//!
//! The optimizers' formulas and defaults are PyTorch's, and the operators' are MXNet's.

pub(crate) mod adagrad;
pub(crate) mod adam;
pub(crate) mod ftrl;
pub(crate) mod sgd;

use crate::update::operator::Formula;

/// Those that a graph file can name.
pub const FORMULAS: &[&Formula] =
    &[&sgd::SGD, &sgd::MOMENTUM, &sgd::VELOCITY, &adagrad::ROOT_SQUARE, &adam::ADAM, &ftrl::FTRL];

/// An `eps` that keeps a divisor from zero even if it was given as 0. The running means of an idle
/// row reach zero, and 0 / 0 would make its weights NaN.
fn positive(eps: f64) -> f64 {
    eps.max(f32::MIN_POSITIVE.into())
}
