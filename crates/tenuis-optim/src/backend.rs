//! What the macros expand to, and what graphs need to save and run update operators.
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::checkpoint::keys_name;
pub use crate::parameters::{assign, tensors_mut};
pub use crate::rules::FORMULAS;
pub use crate::update::operator::{Formula, Operator};
pub use tenuis_autograd::{Tensor, impl_visit};
