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

pub mod backend;
mod buffer;
mod cores;
pub mod device;
mod dtype;
mod element;
mod error;
mod fork_join;
pub mod kernel;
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
