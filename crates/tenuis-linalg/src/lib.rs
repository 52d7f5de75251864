//! Low-rank factorizations, eigenpairs and linear solves, for matrices too large to make dense.
//!
//! | Finds | With the defaults | With settings |
//! |---|---|---|
//! | the largest singular triplets | [`svd_lowrank`] | [`LowRank::svd`] |
//! | principal components | [`pca_lowrank`] | [`LowRank::pca`] |
//! | extreme eigenpairs of a symmetric matrix | [`lobpcg`] | [`Lobpcg`] |
//! | `x` in `a x = b` for a positive definite `a`, differentiably | [`cg`] | [`Cg`] |
//! | the same for any regular `a` | [`bicgstab`] | [`BiCgStab`] |
//!
//! A matrix may have any format and be on any device, where its products and the results stay.
//! `f32` and `f64` are computed as they are, and halves, integers and `bool` as `f32`.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//!
//! let a = Tensor::new([[3.0, 0.0], [0.0, 0.0], [0.0, -4.0]])?.to_csr()?;
//! let svd = tenuis_linalg::svd_lowrank(&a, 2)?;
//! assert!(svd.s.allclose(&Tensor::new([4.0, 3.0])?, 1e-12, 0.0)?);
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```
//!
//! # Errors
//! Every solver fails with [`Shape`](tenuis_core::ErrorKind::Shape) for an operand that is no
//! matrix or does not fit, [`DType`](tenuis_core::ErrorKind::DType) for a complex one,
//! [`Device`](tenuis_core::ErrorKind::Device) for one on another device than the matrix, and
//! [`Value`](tenuis_core::ErrorKind::Value) for one that holds NaN or ∞, a tolerance that is
//! negative or not finite, or a result that overflows. Those without a derivative fail with
//! [`Gradient`](tenuis_core::ErrorKind::Gradient) if an operand needs one.

mod basis;
mod bicgstab;
mod block;
mod cg;
mod check;
mod lobpcg;
mod low_rank;
mod operator;
mod preconditioner;
mod small;
mod solve;
mod subspace;

pub use bicgstab::{BiCgStab, bicgstab};
pub use cg::{Cg, cg};
pub use lobpcg::{Eigenpairs, Lobpcg, Which, lobpcg};
pub use low_rank::{LowRank, Pca, Svd, pca_lowrank, svd_lowrank};
pub use preconditioner::Preconditioner;
pub use solve::Solution;
