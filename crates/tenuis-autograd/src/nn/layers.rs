//! Layers, as functions of their parameters.

use tenuis_core::internal::{Tuple, named};
use tenuis_core::{Result, ensure};
use tenuis_dense::keepdims;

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
        product.densified()?.try_add(bias)
    })
}

/// `(x - mean) / sqrt(variance + eps) * scale + shift` along the last axis. PyTorch's `eps` is 1e-5.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) unless scale and shift are vectors as long as that axis, and
/// [`Value`](crate::ErrorKind::Value) if `eps` is negative or NaN.
pub fn layer_norm<V: Ops>(x: &V, scale: Option<&V>, shift: Option<&V>, eps: f64) -> Result<V> {
    named("layer_norm", || {
        ensure!(x.ndim() > 0, Shape, "layer_norm: a 0-d array has no axis to normalise");
        ensure!(eps >= 0.0, Value, "layer_norm: eps is {eps}, not a number from 0 up");
        let (dtype, len) = (x.dtype().inexact(), x.shape()[x.ndim() - 1]);
        let x = x.cast(dtype.widened())?;
        let centred = x.try_sub(x.mean(keepdims(-1))?)?;
        let mut y = centred.try_div(centred.square()?.mean(keepdims(-1))?.try_add(eps)?.sqrt()?)?;
        if let Some(scale) = scale {
            ensure_vector("layer_norm", "scale", scale, len)?;
            y = y.try_mul(scale)?;
        }
        if let Some(shift) = shift {
            ensure_vector("layer_norm", "shift", shift, len)?;
            y = y.try_add(shift)?;
        }
        y.cast(dtype)
    })
}

pub(super) fn ensure_vector<V: Ops>(op: &str, role: &str, x: &V, len: usize) -> Result<()> {
    ensure!(x.shape() == [len], Shape, "{op}: the {role} is {}, not [{len}]", Tuple(x.shape()));
    Ok(())
}
