//! The operations that a gradient can be taken through.

use tenuis_dense::backend::Primitive;
use tenuis_sparse::backend::SparseOp;

/// An operation that is not composed of others. It has one result.
#[derive(Clone, Debug, PartialEq)]
pub enum BasicOp {
    /// One that every array has.
    Primitive(Primitive),
    /// One that knows of formats.
    Sparse(SparseOp),
}

impl BasicOp {
    /// The name of the method that users know it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Primitive(op) => op.name(),
            Self::Sparse(op) => op.name(),
        }
    }
}
