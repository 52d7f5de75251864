//! The vocabulary that all of tenuis shares: shapes, dtypes, devices, memory and errors.
//!
//! It holds no kernel. Most programs use it through the `tenuis` crate.
//!
//! ```
//! use tenuis_core::{DType, ErrorKind, broadcast_shapes};
//!
//! assert_eq!(DType::I64.promote(DType::F32), DType::F32);
//! assert_eq!(broadcast_shapes(&[&[8, 1, 3], &[5, 1]])?, [8, 5, 3]);
//! assert_eq!(broadcast_shapes(&[&[2], &[3]]).unwrap_err().kind(), ErrorKind::Shape);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod buffer;
mod device;
mod dtype;
mod element;
mod error;
mod fork_join;
mod kernels;
mod layout;
pub mod memory;
mod naming;
mod ops;
mod parallel;
mod scalar;
mod shape;
mod simd;
mod storage;
mod sum;
mod task_queues;
mod tuning;
mod vectors;
mod workspace;

pub use device::Device;
pub use dtype::DType;
pub use element::{Element, FromElement, c64, c128};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use ops::{BinaryOp, MatMul, Side, UnaryOp};
pub use scalar::Scalar;
pub use shape::{Shape, broadcast_shapes};

/// What only the other tenuis crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::buffer::{Buffer, reserve, try_collect};
    pub use crate::dtype::Kind;
    pub use crate::element::{Index, Stored};
    pub use crate::kernels::*;
    pub use crate::layout::{Layout, Span, Strides, is_within};
    pub use crate::naming::{current_call, named};
    pub use crate::ops::{BinaryZeros, Promotion, ReduceOp};
    pub use crate::shape::{Dims, Tuple, element_count, resolve_axis, resolve_position};
    pub use crate::storage::Storage;
    pub use crate::workspace::Workspace;

    /// Work splitting.
    pub mod parallel {
        pub use crate::parallel::*;
    }

    /// Thresholds and block sizes.
    pub mod tuning {
        pub use crate::tuning::*;
    }

    /// Sums that stay accurate at any length.
    pub mod sum {
        pub use crate::sum::*;
    }

    /// Run-time choice of the instruction set.
    pub mod simd {
        pub use crate::simd::*;
        pub use crate::vectors::{Scalar128b, Simd, Vectors, once};
    }
}
