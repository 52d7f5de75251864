//! What an array type implements, and what operations are written with.
//!
//! A type that says how it carries out [`Primitive`]s and composites, in [`Backend`], gets every
//! method. This one knows no elements, and only applies the type rules:
//!
//! ```
//! use tenuis_dense::backend::composite::{Composite, Few};
//! use tenuis_dense::backend::{Backend, Primitive, Type, assign_anew};
//! use tenuis_dense::prelude::*;
//!
//! #[derive(Clone)]
//! struct Typed(Type);
//!
//! fn types(arrays: &[&Typed]) -> Vec<Type> {
//!     arrays.iter().map(|array| array.0.clone()).collect()
//! }
//!
//! impl Backend for Typed {
//!     fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
//!         op.result_type(&types(inputs)).map(Self)
//!     }
//!     fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
//!         Ok(op.result_types(&types(operands))?.into_iter().map(Self).collect())
//!     }
//!     fn constant(value: Dense) -> Self {
//!         Self(Type::of(&value))
//!     }
//!     fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
//!         Self::apply(op, &[before, &[&self], after].concat())
//!     }
//!     fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
//!         assign_anew(self, op, others)
//!     }
//! }
//!
//! impl ArrayLike for Typed {
//!     fn shape(&self) -> &[usize] { &self.0.shape }
//!     fn dtype(&self) -> DType { self.0.dtype }
//!     fn device(&self) -> &Device { &self.0.device }
//! }
//!
//! let deviations = Typed::zeros([1 << 30, 3], DType::I32)?.std(0, 1)?;
//! assert_eq!((deviations.shape(), deviations.dtype()), (&[3][..], DType::F32));
//! # Ok::<(), tenuis_dense::Error>(())
//! ```
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::api::{
    Backend, Deferred, OnPattern, added_to_zeros, assign_anew, detached, forwarded, iota,
    operators, precise, widened,
};
pub use crate::api::{dense_kron, kron_shape};
pub use crate::api::{diagonal_len, on_diagonal, sliced_diagonal};
pub use crate::args::Arg;
pub use crate::composite::apply_composite;
pub use crate::eval::inverse_permutation;
pub use crate::primitive::{
    Primitive, Spans, Type, common_dtype, ensure_arity, matmul_shape, runs_of,
};

/// Operations that are defined in terms of others.
pub mod composite {
    pub use tenuis_core::device::Attribute;

    pub use crate::composite::*;
}
