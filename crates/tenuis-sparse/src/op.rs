//! The operations that only arrays with a format have.

use tenuis_core::backend::ReduceOp;
use tenuis_dense::backend::{Primitive, Type};

use crate::bags::BagOp;
use crate::format::Structure;

/// With the dense [`Primitive`]s, all that the methods of [`Array`](crate::Array) are composed of.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants' docs explain their fields")]
pub enum SparseOp {
    /// An array with no entries, from no input.
    Zeros(Type, Structure),
    /// The input in another structure, coalesced.
    Convert(Structure),
    /// A dense input in a sparse structure, with an entry for every element, zero or not.
    StoreAll(Structure),
    /// The second input in the semi-structured format of the first, and with its pattern wherever
    /// that loses nothing.
    StoreLike,
    /// The input in a semi-structured format, with the largest magnitudes of each group.
    Prune(Structure),
    /// The second input, which broadcasts, at the stored positions of the first.
    Mask,
    /// An elementwise primitive of the other inputs, at the stored positions of the first alone.
    AtStored(Primitive),
    /// The sum of any number of inputs with one signature, merged in one pass.
    AddAll,
    /// The entries of the first input whose position on axis 0 the second lists.
    Retain,
    /// A diagonal of the input, whose last two axes are sparse, as COO.
    Diagonal(isize),
    /// The softmax along an axis, or its logarithm, with absent entries as -∞.
    Softmax { axis: usize, log: bool },

    /// The matrix product in a structure of the caller's choice.
    MatMul(Structure),
    /// The product of the second and third input at the stored positions of the first.
    SampledMatMul,
    /// The Kronecker product of two sparse inputs of one rank.
    Kron,
    /// For each cell of the product of a sparse and a dense matrix, its `Max` or `Min` term; 0 if
    /// there is none.
    Extreme(ReduceOp),
    /// The inner position of that term, as `i32` if all fit; 0 if there is none. Of equal terms
    /// the first wins, and NaN beats every number.
    ExtremeTerm(ReduceOp),
    /// The product of a sparse and a dense matrix that has one term in each cell, or its derivative
    /// by one factor. The inputs are the sparse matrix, the inner position of each cell's term,
    /// and then whichever are known of the right factor and the product's gradient.
    ChosenTerms(Unknown),
    /// A product with bags of rows.
    Bags(BagOp),

    /// The stored values of the input. Their shape depends on its entries.
    Values,
    /// The pattern of the first input, duplicates included, holding the second.
    WithValues,
    /// The reverse of `WithValues`: the second input's values at each stored position of the first.
    ValuesAt,
}

/// What [`SparseOp::ChosenTerms`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// The dense product.
    Product,
    /// The gradient of the sparse matrix, which lends only its pattern.
    Lhs,
    /// The row-sparse gradient of the right factor.
    Rhs,
}

impl Unknown {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Product, Self::Lhs, Self::Rhs];

    /// Its name in a saved graph.
    pub fn name(self) -> &'static str {
        match self {
            Self::Product => "product",
            Self::Lhs => "lhs",
            Self::Rhs => "rhs",
        }
    }
}

impl SparseOp {
    /// The name of the method that users know it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Zeros(..) => "zeros",
            Self::Convert(_) | Self::StoreAll(_) | Self::StoreLike => "to_format",
            Self::Prune(_) => "prune",
            Self::Mask => "sparse_mask",
            Self::AtStored(op) => op.name(),
            Self::AddAll => "add",
            Self::Retain => "retain",
            Self::Diagonal(_) => "diagonal",
            Self::Softmax { log: false, .. } => "sparse_softmax",
            Self::Softmax { log: true, .. } => "sparse_log_softmax",
            Self::MatMul(_) => "matmul",
            Self::Kron => "kron",
            Self::SampledMatMul => "sampled_matmul",
            Self::Extreme(_) | Self::ExtremeTerm(_) | Self::ChosenTerms(_) => "aggregate",
            Self::Bags(_) => "embedding_bag",
            Self::Values | Self::ValuesAt => "values",
            Self::WithValues => "with_values",
        }
    }
}
