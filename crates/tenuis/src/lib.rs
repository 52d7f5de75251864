//! Tensors in which sparse data is as ordinary as dense: every format goes through the same
//! operations, gradients, optimizers and devices, and costs what its stored entries cost.
//!
//! ```
//! use tenuis::prelude::*;
//!
//! let x = Tensor::new([[1.0_f32, 0.0, 0.0], [0.0, 0.0, 2.0]])?.to_csr()?;
//! let y = Tensor::new([1.0_f32, 0.0])?;
//! let mut w = Tensor::param(Tensor::zeros([3], DType::F32)?);
//!
//! let grads = nn::binary_cross_entropy_with_logits(&x.matmul(&w)?, &y)?.backward()?;
//! assert_eq!(grads.get(&w).map(Tensor::format), Some(Format::RowSparse));
//! Sgd::new(1.0).step([&mut w], &grads)?;
//! assert_eq!(w.to_vec::<f32>()?, [0.25, 0.0, -0.5]);
//! # Ok::<(), tenuis::Error>(())
//! ```
//!
//! Most programs need [`Tensor`] alone. Its methods stand in the [`traits`], one for each family,
//! which the [`prelude`] brings in. [`Array`] has the same methods without gradients, and [`Dense`]
//! those that know no formats. [`Csr`] and its like hold the parts of one sparse format.

pub use tenuis_autograd::{
    CustomOp, GradCheck, Gradients, MapTree, Ops, Tensor, Tree, cond, foreach, grad, gradcheck,
    map_tree, no_grad, random, tree, while_loop,
};
pub use tenuis_core::{
    BinaryOp, DType, Device, Element, Error, ErrorKind, Result, Scalar, Shape, Side, UnaryOp, bf16,
    broadcast_shapes, c64, c128, f16, memory,
};
#[cfg(feature = "cuda")]
#[doc(inline)]
pub use tenuis_cuda as cuda;
pub use tenuis_dense::{Dense, Unique, keepdims, s};
#[doc(inline)]
pub use tenuis_edges as edges;
#[doc(inline)]
pub use tenuis_graph as graph;
#[doc(inline)]
pub use tenuis_io as io;
#[cfg(feature = "linalg")]
#[doc(inline)]
pub use tenuis_linalg as linalg;
#[cfg(feature = "mpi")]
#[doc(inline)]
pub use tenuis_mpi as mpi;
#[doc(inline)]
pub use tenuis_nn as nn;
#[doc(inline)]
pub use tenuis_optim as optim;
#[doc(inline)]
pub use tenuis_rank as rank;
pub use tenuis_sparse::{
    Aggregation, Array, Bsc, Bsr, Check, Coo, Csc, Csr, Format, RowSparse, SemiStructured, fallback,
};
#[doc(inline)]
pub use tenuis_tables as tables;

/// The methods of arrays and tensors, family by family.
pub mod traits {
    pub use tenuis_core::MatMul;
    pub use tenuis_dense::{
        ArrayLike, ArrayOps, Create, Elementwise, Indexing, Inspect, Join, Matrix, Reduce, Reshape,
        Segments, Sorting,
    };
    pub use tenuis_random::Draws;
    pub use tenuis_sparse::{Formats, Products, SparseOps, StoredValues, ToFormat};
}

/// What the methods' arguments are converted to. Programs rarely name these.
pub mod args {
    pub use tenuis_dense::{
        Axes, FromElement, Indices, Integer, Nested, NewShape, Operand, Placement, Subscript,
    };
    pub use tenuis_sparse::SparseShape;
}

/// All that a typical program names.
pub mod prelude {
    pub use tenuis_autograd::prelude::*;
    #[cfg(feature = "cuda")]
    pub use tenuis_cuda::CudaDevice;
    pub use tenuis_graph::{Graph, Symbol};
    pub use tenuis_optim::{
        Adagrad, Adam, AdamW, Ftrl, Optimizer, Parameters, RmsProp, Sgd, parameters,
    };

    pub use crate::nn;
}

/// The manual's programs are tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/sparse.md")]
    struct Sparse;
    #[doc = include_str!("../../../docs/dense.md")]
    struct Dense;
    #[doc = include_str!("../../../docs/convolution.md")]
    struct Convolution;
    #[doc = include_str!("../../../docs/files.md")]
    struct Files;
    #[doc = include_str!("../../../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../../../docs/graph-files.md")]
    struct GraphFiles;
    #[doc = include_str!("../../../docs/training.md")]
    struct Training;
    #[doc = include_str!("../../../docs/layers.md")]
    struct Layers;
    #[doc = include_str!("../../../docs/sequences.md")]
    struct Sequences;
    #[doc = include_str!("../../../docs/edges.md")]
    struct Edges;
    #[doc = include_str!("../../../docs/recommenders.md")]
    struct Recommenders;
    #[doc = include_str!("../../../docs/ranking.md")]
    struct Ranking;
    #[doc = include_str!("../../../docs/sampling.md")]
    struct Sampling;
    #[doc = include_str!("../../../docs/migrating.md")]
    struct Migrating;
    #[cfg(feature = "linalg")]
    #[doc = include_str!("../../../docs/linalg.md")]
    struct Linalg;
    #[cfg(feature = "cuda")]
    #[doc = include_str!("../../../docs/cuda.md")]
    struct Cuda;
    #[doc = include_str!("../../../docs/random.md")]
    struct Random;
    #[cfg(feature = "mpi")]
    #[doc = include_str!("../../../docs/distributed.md")]
    struct Distributed;
}
