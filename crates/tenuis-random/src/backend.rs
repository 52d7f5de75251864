//! What an array type needs to carry out draws, or to record them.
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::defaults::default_key;
pub use crate::family::Family;
pub use crate::op::DrawOp;
pub use crate::stream::split_key;
pub use crate::zipfian::Zipfian;
pub use tenuis_dense::{Operand, Result, Shape};

/// Runs of some code that only learn the shapes of its results.
pub mod trial {
    pub use crate::trial::{end, is_on, run};
}
