//! Blocks: tall dense matrices whose columns are the vectors that a solver works on.
//!
//! A block stays in the operand's dtype and on its device. What is *small*, having no long axis,
//! is `f64` on the CPU.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Distribution, Generator};

/// A residual of this many roundings of the matrix's norm counts as the least that can be had.
pub(crate) const ROUNDINGS: f64 = 32.0;

/// The distance from 1 to the next number of a solver's dtype.
pub(crate) fn epsilon(dtype: DType) -> f64 {
    if dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// Standard normal columns, with the dtype and device of `like`.
pub(crate) fn random(
    generator: &mut Generator,
    shape: [usize; 2],
    like: &impl ArrayLike,
) -> Result<Dense> {
    generator.sample(&Distribution::normal(0, 1).dtype(like.dtype()).on(like.device()), shape)
}

/// Brings a small array to the CPU.
pub(crate) fn fetch(small: &Dense) -> Result<Dense> {
    small.to(&Device::cpu())?.cast(DType::F64)
}

/// Gives a small array the dtype and device of a block.
pub(crate) fn beside(x: &impl ArrayLike, small: &Dense) -> Result<Dense> {
    small.cast(x.dtype())?.to(x.device())
}

/// `xᵀ y`, which is small.
pub(crate) fn inner(x: &Dense, y: &Dense) -> Result<Dense> {
    fetch(&x.t()?.matmul(y)?)
}

/// `x` times a small matrix.
pub(crate) fn combine(x: &Dense, weights: &Dense) -> Result<Dense> {
    x.matmul(&beside(x, weights)?)
}

/// Each column times its own number.
pub(crate) fn scale(x: &Dense, factors: &Dense) -> Result<Dense> {
    x.try_mul(beside(x, factors)?)
}

/// The inner product of each column of `x` with the same column of `y`.
pub(crate) fn dots(x: &Dense, y: &Dense) -> Result<Vec<f64>> {
    // A matrix product needs no temporary.
    if x.shape()[1] == 1 { inner(x, y)? } else { x.try_mul(y)?.sum(0)? }.to_vec()
}

/// `xᵀ d x` for each column and the diagonal `d` of a semidefinite matrix. The rounding errors of
/// `xᵀ a x` are in proportion to it, however much the rows differ in scale.
pub(crate) fn diagonal_forms(x: &Dense, diagonal: &Dense) -> Result<Vec<f64>> {
    dots(x, &x.try_mul(diagonal)?)
}

/// The length of each column.
pub(crate) fn norms(x: &Dense) -> Result<Vec<f64>> {
    Ok(dots(x, x)?.into_iter().map(f64::sqrt).collect())
}

/// For each column, the sign that makes its element of largest magnitude positive.
pub(crate) fn signs(x: &Dense) -> Result<Dense> {
    let is_negative = fetch(&x.max(0)?.try_add(x.min(0)?)?)?.less(0)?;
    is_negative.if_else(-1, 1)?.cast(DType::F64)
}
