//! Layers, as functions of their parameters.

use std::borrow::Cow;

use tenuis_core::backend::{Tuple, named};
use tenuis_core::{BinaryOp, Result, ensure};
use tenuis_dense::backend::composite::LayerNorm;
use tenuis_dense::backend::{Arg, apply_composite, operators, precise};

use crate::Ops;

/// `x @ weight + bias`, for any formats.
///
/// The weight is `[inputs, outputs]`, the transpose of PyTorch's: each input feature has a row, so a
/// sparse `x` gives it a row-sparse gradient.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) unless the weight is such a matrix and the bias `[outputs]`.
pub fn linear<V: Ops>(x: &V, weight: &V, bias: Option<&V>) -> Result<V> {
    named("linear", || {
        let (given, own) = (Tuple(x.shape()), Tuple(weight.shape()));
        ensure!(
            own.0.len() == 2 && given.0.last() == own.0.first(),
            Shape,
            "linear: a weight of shape {own} is not [inputs, outputs] for an input of shape {given}"
        );
        let product = x.matmul(weight)?;
        let Some(bias) = bias else { return Ok(product) };
        ensure_vector("linear", "bias", bias, own.0[1])?;
        // Given by value, the product lends its buffer to the sum.
        let product = if product.is_sparse() { product.densified()? } else { product };
        operators::binary(BinaryOp::Add, Cow::Owned(product), Arg::Array(Cow::Borrowed(bias)))
    })
}

/// `(x - mean) / sqrt(variance + eps) * scale + shift` along the last axis. PyTorch's `eps` is 1e-5.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) unless scale and shift are vectors as long as that axis, and
/// [`Value`](crate::ErrorKind::Value) if `eps` is negative or NaN.
pub fn layer_norm<V: Ops>(x: &V, scale: Option<&V>, shift: Option<&V>, eps: f64) -> Result<V> {
    normalised("layer_norm", LayerNorm { eps, rms: false }, x, scale, shift)
}

/// `x / sqrt(mean(x²) + eps) * scale` along the last axis.
///
/// # Errors
/// As [`layer_norm`].
pub fn rms_norm<V: Ops>(x: &V, scale: Option<&V>, eps: f64) -> Result<V> {
    normalised("rms_norm", LayerNorm { eps, rms: true }, x, scale, None)
}

fn normalised<V: Ops>(
    name: &'static str,
    op: LayerNorm,
    x: &V,
    scale: Option<&V>,
    shift: Option<&V>,
) -> Result<V> {
    named(name, || {
        ensure!(x.ndim() > 0, Shape, "a 0-d array has no axis to normalise");
        let (rows, len) = (precise(&x.densified()?)?, x.shape()[x.ndim() - 1]);
        let vector = |role, given: Option<&V>, otherwise: i64| match given {
            Some(given) => {
                ensure_vector(name, role, given, len)?;
                beside(&rows, role, given)
            }
            None => V::full(len, otherwise, (rows.dtype(), rows.device())),
        };
        let (scale, shift) = (vector("scale", scale, 1)?, vector("shift", shift, 0)?);
        apply_composite(op, &[&rows, &scale, &shift])?.cast(x.dtype().inexact())
    })
}

/// A further operand, dense and in the dtype of the main one, which is no smaller.
pub(super) fn beside<V: Ops>(main: &V, role: &str, x: &V) -> Result<V> {
    let (own, due) = (x.dtype(), main.dtype());
    ensure!(own.kind() <= due.kind(), DType, "the {role} cannot be {own} beside {due}");
    x.to_dense()?.cast(due)
}

pub(super) fn ensure_vector<V: Ops>(op: &str, role: &str, x: &V, len: usize) -> Result<()> {
    ensure!(x.shape() == [len], Shape, "{op}: the {role} is {}, not [{len}]", Tuple(x.shape()));
    Ok(())
}
