//! Dropout.

use tenuis_core::device::Key;
use tenuis_core::ensure;
use tenuis_dense::backend::{Primitive, Type};
use tenuis_random::Generator;
use tenuis_sparse::backend::SparseOp;
use tenuis_sparse::prelude::*;

use crate::Ops;

/// Zeroes each stored value with probability `rate`, and divides the others by `1 - rate`.
///
/// A sparse array keeps its pattern, and costs only its stored entries. The mask is drawn by the
/// device's default generator. When not training, leave the call out or give a rate of 0.
///
/// # Errors
/// [`Value`](crate::ErrorKind::Value) unless `rate` is from 0 to 1, and
/// [`DType`](crate::ErrorKind::DType) for integers.
pub fn dropout<V: Ops>(x: &V, rate: f64) -> Result<V> {
    dropped(x, rate, || x.fresh_dropout_mask(rate))
}

/// [`dropout`] with a generator of one's own. It counts as one draw.
///
/// # Errors
/// As [`dropout`].
pub fn dropout_with<V: StoredValues>(x: &V, rate: f64, generator: &mut Generator) -> Result<V> {
    let key = generator.next_key();
    dropped(x, rate, || dropout_mask(key, x.array(), rate).map(V::from))
}

/// Whether each stored value is dropped, in the format and pattern of `x`.
pub fn dropout_mask(key: Key, x: &Array, rate: f64) -> Result<Array> {
    let flags = Type::of(&x.values()?).with_dtype(DType::Bool);
    x.coalesce()?.with_values(&tenuis_random::bernoulli(rate).draw(key, flags)?.into())
}

fn dropped<V: SparseOps>(x: &V, rate: f64, mask: impl FnOnce() -> Result<V>) -> Result<V> {
    let dtype = x.dtype();
    ensure!(
        (0.0..=1.0).contains(&rate),
        Value,
        "dropout: rate is {rate}, but it must be from 0 to 1"
    );
    ensure!(dtype.is_inexact(), DType, "dropout: {dtype} cannot be scaled; `cast` it to a float");
    if rate == 0.0 {
        return Ok(x.clone());
    }
    // A selection, since a product with the mask would turn a dropped infinity into NaN.
    let (is_dropped, zero) = (mask()?, V::zeros([], (dtype, x.device()))?);
    let kept = match x.is_sparse() {
        true => {
            V::apply_sparse(SparseOp::AtStored(Primitive::Select), &[x, &is_dropped, &zero, x])?
        }
        false => is_dropped.if_else(zero, x)?,
    };
    if rate < 1.0 { kept.try_mul(1.0 / (1.0 - rate)) } else { Ok(kept) }
}
