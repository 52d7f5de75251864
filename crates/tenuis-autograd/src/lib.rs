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

/// What only the other tenuis crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::control::eager::lengthened;
    pub use crate::control::tree::{FieldName, Found, Visit, Visitor, any};
    pub use crate::control::{Branch, LoopResults, LoopSpec, ensure_alike, ensure_same_states};
    pub use crate::custom::DynCustomOp;
    pub use crate::derivative::{
        Accumulator, Contribution, Contributions, Needs, SavedInput, SavedValues,
        composite_derivatives, conform, custom_derivatives, derivatives, seed_of, zeros,
    };
    pub use crate::op::BasicOp;
    pub use crate::ops::{Arith, Differentiable, Imply, Is, WithArrays, WithNumbers, ops};
    pub use crate::param::{Attached, Positions};
    pub use crate::random::dropout::dropout_mask;
    pub use crate::tape::{ParamId, Version, records};
    pub use crate::update::{UpdateOp, UpdateOperator};
}
