//! What is asked of operands and settings. `name` is what an error calls the operand.

use tenuis_autograd::backend::records;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{bail, ensure};

/// The array of a tensor that no gradient is owed to.
pub(crate) fn constant<'a>(name: &str, x: &'a Tensor) -> Result<&'a Array> {
    ensure!(
        !records(&[x]),
        Gradient,
        "{name} depends on a parameter, and this has no derivative; use `detach` or `no_grad`"
    );
    Ok(x.as_array())
}

/// The dtype that operands of this one are computed in.
pub(crate) fn working_dtype(dtype: DType) -> Result<DType> {
    ensure!(
        !dtype.is_complex(),
        DType,
        "{dtype} is complex; use the real matrix [[re, -im], [im, re]], whose spectrum is the same \
         twice over"
    );
    Ok(dtype.inexact().widened())
}

/// The rows and columns of a matrix.
pub(crate) fn matrix(name: &str, x: &Array) -> Result<[usize; 2]> {
    let &[rows, columns] = x.shape() else {
        bail!(Shape, "{name} must have two axes, but has shape {}", Tuple(x.shape()))
    };
    Ok([rows, columns])
}

/// The side of a square matrix.
pub(crate) fn square(name: &str, x: &Array) -> Result<usize> {
    let [rows, columns] = matrix(name, x)?;
    ensure!(rows == columns, Shape, "{name} must be square, but has shape {}", Tuple(x.shape()));
    Ok(rows)
}

/// Demands a square matrix that can act on the same vectors as `a`.
pub(crate) fn companion(name: &str, x: &Array, a: &Array) -> Result<()> {
    let (shape, wanted) = (Tuple(x.shape()), Tuple(a.shape()));
    ensure!(shape.0 == wanted.0, Shape, "{name} has shape {shape}, but the matrix {wanted}");
    a.device().ensure_same(x.device(), name)
}

/// A vector or the columns of a matrix, as a block that `a` can multiply.
pub(crate) fn columns(name: &str, x: &Array, a: &Array) -> Result<Dense> {
    let (shape, side) = (Tuple(x.shape()), a.shape()[1]);
    ensure!(
        matches!(x.ndim(), 1 | 2) && x.shape()[0] == side,
        Shape,
        "{name} must have shape [{side}] or [{side}, k], but has {shape}"
    );
    a.device().ensure_same(x.device(), name)?;
    working_dtype(x.dtype())?;
    let x = x.cast(a.dtype())?.densified()?;
    magnitude(name, &x)?;
    if x.ndim() == 1 { x.unsqueeze(1)? } else { x }.into_dense()
}

/// The largest magnitude of an element. All must be finite.
pub(crate) fn magnitude(name: &str, x: &Array) -> Result<f64> {
    let values = x.values()?;
    if values.size()? == 0 {
        return Ok(0.0);
    }
    let (least, most): (f64, f64) = (values.min(..)?.item()?, values.max(..)?.item()?);
    if least.is_finite() && most.is_finite() {
        return Ok(most.max(-least));
    }
    let at = first_position(&x.isnan()?.logical_or(x.isinf()?)?)?;
    bail!(Value, "{name} has {} at {at:?}, but all must be finite", x.get::<f64>(&at)?)
}

/// A result, unless its dtype has no room for it.
pub(crate) fn result(name: &str, x: impl Into<Tensor>) -> Result<Tensor> {
    let x = x.into();
    let is_finite = x.isfinite()?.all(..)?.item::<bool>()?;
    ensure!(is_finite, Value, "{name} overflows {}; rescale the operands", x.dtype());
    Ok(x)
}

/// Where the first true element of a mask is.
pub(crate) fn first_position(mask: &Array) -> Result<Vec<usize>> {
    let position = mask.nonzero()?.select(0, 0)?.to_vec::<i64>()?;
    Ok(position.into_iter().map(|at| at as usize).collect())
}

/// Demands a tolerance that means something.
pub(crate) fn tolerance(tolerance: Option<f64>) -> Result<()> {
    match tolerance {
        Some(tolerance) if !(tolerance >= 0.0 && tolerance.is_finite()) => {
            bail!(Value, "the tolerance is {tolerance}, but it must be finite and not negative")
        }
        _ => Ok(()),
    }
}
