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

mod checkpoint;
mod engine;
mod optimizer;
mod optimizers;
mod parameters;
mod settings;
mod state;
mod store;
pub mod update;

pub use checkpoint::{Checkpoint, SavedRun};
pub use optimizer::Optimizer;
pub use optimizers::{Adagrad, Adam, AdamW, Ftrl, RmsProp, Sgd};
pub use parameters::Parameters;

/// What only the macros and the other tenuis crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tenuis_autograd::{Tensor, impl_visit};

    pub use crate::parameters::{assign, tensors_mut};
}
