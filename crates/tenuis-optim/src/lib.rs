//! Optimizers whose steps cost the rows that a gradient touches, and checkpoints of a run.
//!
//! One optimizer takes a model's dense and sparse parts together.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//! use tenuis_optim::{Optimizer, Sgd};
//!
//! let mut table = Tensor::param(Tensor::ones([1000, 2], DType::F32)?);
//! let grads = table.take([3], 0)?.sum(..)?.backward()?;
//! Sgd::new(0.25).step([&mut table], &grads)?;
//! assert_eq!(table.narrow(2, 2, 0)?.to_vec::<f32>()?, [1.0, 1.0, 0.75, 0.75]);
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```
//!
//! Each optimizer applies a [`Rule`], and you can write your own.

mod checkpoint;
mod engine;
mod optimizer;
mod parameters;
mod rule;
mod rules;
mod schedule;
mod state;
mod step;
pub mod update;

pub use checkpoint::{Checkpoint, SavedRun};
pub use engine::RuleOptimizer;
pub use optimizer::Optimizer;
pub use parameters::Parameters;
pub use rule::Rule;
pub use rules::adagrad::{Adagrad, RmsProp};
pub use rules::adam::{Adam, AdamW};
pub use rules::ftrl::Ftrl;
pub use rules::sgd::Sgd;
pub use schedule::Schedule;

/// What only the macros and the other tenuis crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tenuis_autograd::{Tensor, impl_visit};

    pub use crate::parameters::{assign, tensors_mut};
    pub use crate::rules::FORMULAS;
    pub use crate::update::operator::{Formula, Operator};
}
