//! Elementwise functions and statistics that are not rows of a table.

use pyo3::prelude::*;
use tenuis::prelude::*;
use tenuis_core::ensure;

use super::tables::reduced;
use super::{along, beside, on_plain, operations};
use crate::args::{Ints, Operand, PyDevice, View, axes};
use crate::call::is_small;
use crate::convert::independent;
use crate::dtype::PyDType;
use crate::tensor::PyTensor;
use crate::value::Value;

operations! {
    /// Functions of each element that have settings, or several operands.
    mod elementwise;

    /// The tensor in another dtype. Integers wrap, and floats saturate and are rounded towards
    /// zero.
    fn astype(x, dtype: PyDType, copy: bool = true, device: Option<PyDevice> = None)
        -> View, small if is_small(&x) => {
        let x = match device {
            Some(device) => x.to(&device.0)?,
            None => x,
        };
        if copy && dtype.0 == x.dtype() { independent(&x) } else { x.cast(dtype.0) }.map(PyTensor)
    }

    /// Limits each element to the range from `min` to `max`. NaN stays NaN.
    fn clip(
        x,
        min: Option<Operand> = None,
        max: Option<Operand> = None,
        out: Option<Py<PyAny>> = None,
    ) -> Value {
        reduced(&x, None, out.is_some(), |x| match (&min, &max) {
            (Some(min), Some(max)) => x.clamp(min, max),
            (Some(min), None) => x.maximum(min),
            (None, Some(max)) => x.minimum(max),
            (None, None) => independent(x),
        })
    }

    /// The nearest number with so many decimals, and of two the even one.
    fn round(x, decimals: i32 = 0) -> Value, small if is_small(&x) => {
        if decimals == 0 || (decimals > 0 && !x.dtype().is_inexact()) {
            return x.round();
        }
        let wide = x.cast(x.dtype().promote(DType::F64))?;
        let scale = 10_f64.powi(decimals.saturating_abs().min(f64::MAX_10_EXP));
        let rounded = match decimals > 0 {
            true => wide.try_mul(scale)?.round()?.try_div(scale)?,
            false => wide.try_div(scale)?.round()?.try_mul(scale)?,
        };
        // What overflows on the way has no such decimals.
        rounded.isinf()?.if_else(&wide, &rounded)?.cast(x.dtype())
    }

    /// The value where it is positive, else `slope` times it. A sparse tensor stays sparse.
    fn leaky_relu(x, slope: f64 = 0.01) -> Value { x.leaky_relu(slope) }

    /// The value where it is positive, else `alpha * (exp(x) - 1)`. A sparse tensor stays sparse.
    fn elu(x, alpha: f64 = 1.0) -> Value { x.elu(alpha) }

    /// `x1` where the condition is true, and `x2` elsewhere.
    fn r#where(condition, x1: Operand, x2: Operand)
        -> Value, small if is_small(&condition) && x1.is_small() && x2.is_small() => {
        condition.cast(DType::Bool)?.if_else(&x1, &x2)
    }

    /// Whether `|x - other| <= atol + rtol * |other|`. Equal infinities are close; NaN is not.
    fn isclose(x, other: Value, rtol: f64 = 1e-5, atol: f64 = 1e-8) -> Value {
        x.isclose(&other, rtol, atol)
    }

    /// Whether every pair of elements is close. Sparse tensors are not made dense for it.
    fn allclose(x, other: Value, rtol: f64 = 1e-5, atol: f64 = 1e-8) -> bool {
        x.detach().peek()?.allclose(&*other.detach().peek()?, rtol, atol)
    }
}

operations! {
    /// Means, spreads, norms, and what runs along an axis.
    mod statistics;

    /// The mean; NaN of no elements.
    fn mean(
        x,
        axis: Option<Ints> = None,
        dtype: Option<PyDType> = None,
        out: Option<Py<PyAny>> = None,
        keepdims: bool = false,
    ) -> Value, small if is_small(&x) => {
        reduced(&x, dtype, out.is_some(), |x| on_plain!(x.mean(axes(axis, keepdims))))
    }

    /// The variance: the squared distances from the mean, summed, over their count less `ddof`,
    /// which the Array API standard calls `correction`.
    fn var(
        x,
        axis: Option<Ints> = None,
        dtype: Option<PyDType> = None,
        out: Option<Py<PyAny>> = None,
        ddof: usize = 0,
        keepdims: bool = false,
        correction: Option<f64> = None,
    ) -> Value {
        let ddof = degrees(ddof, correction)?;
        reduced(&x, dtype, out.is_some(), |x| x.var(axes(axis, keepdims), ddof))
    }

    /// The standard deviation: the square root of `var`.
    fn std(
        x,
        axis: Option<Ints> = None,
        dtype: Option<PyDType> = None,
        out: Option<Py<PyAny>> = None,
        ddof: usize = 0,
        keepdims: bool = false,
        correction: Option<f64> = None,
    ) -> Value {
        let ddof = degrees(ddof, correction)?;
        reduced(&x, dtype, out.is_some(), |x| x.std(axes(axis, keepdims), ddof))
    }

    /// The `p`-norm of the elements: 2 is Euclid's, or Frobenius's over two axes. With ±inf it is
    /// the largest or smallest magnitude, and with 0 the number of non-zero elements.
    fn norm(x, p: f64 = 2.0, axis: Option<Ints> = None, keepdims: bool = false) -> Value {
        x.norm(p, axes(axis, keepdims))
    }

    /// `log(sum(exp(x)))`, without overflow.
    fn logsumexp(x, axis: Option<Ints> = None, keepdims: bool = false) -> Value {
        x.logsumexp(axes(axis, keepdims))
    }

    /// How many elements are not zero.
    fn count_nonzero(x, axis: Option<Ints> = None, keepdims: bool = false) -> Value {
        x.count_nonzero(axes(axis, keepdims))
    }

    /// The position of the first largest element, or of the first NaN; with no axis, in the
    /// flattened tensor.
    fn argmax(x, axis: Option<Ints> = None, out: Option<Py<PyAny>> = None, keepdims: bool = false)
        -> Value, small if is_small(&x) => {
        reduced(&x, None, out.is_some(), |x| on_plain!(x.argmax(axes(axis, keepdims))))
    }

    /// Like `argmax`, for the smallest.
    fn argmin(x, axis: Option<Ints> = None, out: Option<Py<PyAny>> = None, keepdims: bool = false)
        -> Value, small if is_small(&x) => {
        reduced(&x, None, out.is_some(), |x| on_plain!(x.argmin(axes(axis, keepdims))))
    }

    /// The running sum; with no axis, of the flattened tensor.
    fn cumsum(
        x,
        axis: Option<isize> = None,
        dtype: Option<PyDType> = None,
        out: Option<Py<PyAny>> = None,
    ) -> Value, small if is_small(&x) => {
        let (x, axis) = along(&x, axis)?;
        reduced(&x, dtype, out.is_some(), |x| x.cumsum(axis))
    }

    /// The running product; with no axis, of the flattened tensor.
    fn cumprod(
        x,
        axis: Option<isize> = None,
        dtype: Option<PyDType> = None,
        out: Option<Py<PyAny>> = None,
    ) -> Value, small if is_small(&x) => {
        let (x, axis) = along(&x, axis)?;
        reduced(&x, dtype, out.is_some(), |x| x.cumprod(axis))
    }

    /// `exp(x)`, scaled to sum to 1 along an axis, by default the last.
    fn softmax(x, axis: isize = (-1)) -> Value { x.softmax(axis) }

    /// The logarithm of `softmax`, accurate where that underflows.
    fn log_softmax(x, axis: isize = (-1)) -> Value { x.log_softmax(axis) }

    /// The sum of each run of `window` neighbours along an axis, by default the last.
    fn rolling_sum(x, window: usize, axis: isize = (-1)) -> Value { x.rolling_sum(window, axis) }

    /// The mean of each run of `window` neighbours along an axis, by default the last.
    fn rolling_mean(x, window: usize, axis: isize = (-1)) -> Value { x.rolling_mean(window, axis) }

    /// The sum of the rows of each of `count` groups. `ids` gives each row's group, in any order.
    fn segment_sum(x, ids: Value, count: usize) -> Value {
        x.segment_sum(&beside(&x, ids)?, count)
    }

    /// The mean of the rows of each group; see `segment_sum`. An empty group gives zeros.
    fn segment_mean(x, ids: Value, count: usize) -> Value {
        x.segment_mean(&beside(&x, ids)?, count)
    }

    /// The largest of the rows of each group; see `segment_sum`. An empty group gives zeros.
    fn segment_max(x, ids: Value, count: usize) -> Value {
        x.segment_max(&beside(&x, ids)?, count)
    }

    /// The smallest of the rows of each group; see `segment_sum`. An empty group gives zeros.
    fn segment_min(x, ids: Value, count: usize) -> Value {
        x.segment_min(&beside(&x, ids)?, count)
    }
}

fn degrees(ddof: usize, correction: Option<f64>) -> Result<usize> {
    let Some(correction) = correction else { return Ok(ddof) };
    ensure!(ddof == 0, Value, "give `ddof` or `correction`, not both");
    let whole = correction as usize;
    ensure!(
        whole as f64 == correction,
        Value,
        "correction is {correction}, not a whole number from 0 up"
    );
    Ok(whole)
}
