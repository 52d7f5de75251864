//! The Kronecker product.

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, Shape, ensure, error};

use super::reshape::reshaped;
use crate::prelude::*;

/// The shape of the product of arrays of one rank.
pub fn kron_shape(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (first, second) = (Tuple(a), Tuple(b));
    ensure!(a.len() == b.len(), Shape, "kron: shapes {first} and {second} differ in rank");
    let len = |(a, b): (&usize, &usize)| a.checked_mul(*b).filter(|&len| len < isize::MAX as usize);
    let shape = a.iter().zip(b).map(len).collect::<Option<Shape>>();
    shape.ok_or_else(|| error!(Shape, "kron: shapes {first} and {second} give too long an axis"))
}

/// The product of dense arrays of one rank: each axis of the one is broadcast beside the other's.
pub fn dense_kron<V: ArrayLike>(a: &V, b: &V) -> Result<V> {
    let left = reshaped(a, a.shape().iter().flat_map(|&len| [len, 1]).collect())?;
    let right = reshaped(b, b.shape().iter().flat_map(|&len| [1, len]).collect())?;
    reshaped(&left.try_mul(&right)?, kron_shape(a.shape(), b.shape())?)
}
