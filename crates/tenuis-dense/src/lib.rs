//! Dense n-dimensional arrays with NumPy's broadcasting, on the CPU or a GPU.
//!
//! [`Dense`] is the array. Its methods stand in traits, one for each family, which the sparse
//! arrays and tensors of tenuis implement too; the [`prelude`] brings them all in.
//!
//! ```
//! use tenuis_dense::prelude::*;
//!
//! let images = Dense::linspace(0.0, 1.0, 24, DType::F32)?.reshape([2, 3, 2, 2])?;
//! let mean = images.mean([0, 2, 3])?;
//! let centred = &images - mean.slice(s![.., None, None])?;
//! assert!(centred.sum(..)?.item::<f32>()?.abs() < 1e-5);
//! # Ok::<(), tenuis_dense::Error>(())
//! ```

// The docs of forwarded methods link to their traits by this name.
extern crate self as tenuis_dense;

mod access;
mod api;
mod args;
pub mod backend;
mod chain;
mod composite;
mod cpu;
mod dense;
mod eval;
pub mod kernel;
mod math;
mod primitive;
mod print;
#[cfg(feature = "serde")]
mod serialize;
#[cfg(feature = "ndarray")]
mod with_ndarray;

pub use api::{
    ArrayLike, ArrayOps, Create, Elementwise, Indexing, Inspect, Join, Matrix, Reduce, Reshape,
    Segments, Sorting, Unique,
};
pub use args::{Axes, Indices, Integer, Nested, NewShape, Operand, Placement, Subscript, keepdims};
pub use dense::Dense;
pub use tenuis_core::{
    BinaryOp, DType, Device, Element, Error, ErrorKind, FromElement, MatMul, Result, Scalar, Shape,
    Side, UnaryOp, bf16, broadcast_shapes, c64, c128, f16,
};

/// [`Dense`], and all that calling its methods takes.
pub mod prelude {
    pub use crate::{
        ArrayLike, ArrayOps, Create, DType, Dense, Device, Elementwise, Indexing, Inspect, Join,
        MatMul, Matrix, Reduce, Reshape, Result, Segments, Side, Sorting, keepdims, s,
    };
}
