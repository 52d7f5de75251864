//! What an array type with formats implements, in [`SparseBackend`], and the rules that give the
//! format of each result.
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::api::forwarded;
pub use crate::api::{
    SparseBackend, assign_in_format, choose, densified, diagonal_of_matrices, kron, zeros_beside,
};
pub use crate::bags::BagOp;
pub use crate::components::Components;
pub use crate::format::{Signature, Structure};
pub use crate::op::{SparseOp, Unknown};
pub use crate::rule::primitive_signature;
pub use crate::zeros_template::ZerosTemplate;
pub use tenuis_core::Shape;
