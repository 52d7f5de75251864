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

// `tenuis` shows this crate whole, and its users have no need of this.
#[doc(hidden)]
pub mod backend;
mod checkpoint;
mod engine;
mod optimizer;
mod parameters;
mod rule;
mod rules;
mod schedule;
mod state;
mod step;
mod summary;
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
pub use summary::Summary;
