//! Tensors with gradients that are as sparse as the mathematics allows.
//!
//! A [`Tensor`] is an array of any format that remembers how it was made from parameters. There is
//! nothing to declare: a sparse input's gradient has its pattern, and a parameter reached only by
//! row gathers and sparse products gets a row-sparse one.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//!
//! let table = Tensor::param(Tensor::ones([1_000_000, 4], DType::F32)?);
//! let loss = table.take([7, 42, 7], 0)?.square()?.sum(..)?;
//! let grads = loss.backward()?;
//!
//! let grad = grads.get(&table).expect("the loss depends on the table");
//! assert_eq!((grad.format(), grad.stored()?), (Format::RowSparse, 2));
//! assert_eq!(grad.get::<f32>([7, 0])?, 4.0);
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

// The docs of forwarded methods link to their traits by this name.
extern crate self as tenuis_autograd;

pub mod backend;
mod control;
mod custom;
mod derivative;
mod gradcheck;
mod gradients;
pub mod nn;
mod op;
mod ops;
mod param;
pub mod random;
mod tape;
mod tensor;
mod update;

pub use control::{MapTree, Tree, cond, foreach, map_tree, while_loop};
pub use custom::CustomOp;
pub use gradcheck::{GradCheck, gradcheck};
pub use gradients::Gradients;
pub use ops::{Ops, grad};
pub use tape::no_grad;
pub use tensor::Tensor;
pub use tenuis_core::{Error, ErrorKind, Result};

/// [`Tensor`], and all that calling its methods takes.
pub mod prelude {
    pub use tenuis_sparse::prelude::*;

    pub use crate::{
        Gradients, Ops, Tensor, cond, foreach, grad, nn, no_grad, random, tree, while_loop,
    };
}
