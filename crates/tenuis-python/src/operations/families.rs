//! The operations that are not rows of a table.

use pyo3::prelude::*;
use tenuis::Scalar;
use tenuis::prelude::*;
use tenuis_core::backend::{named, resolve_axis};
use tenuis_core::{bail, ensure};
use tenuis_dense::backend::iota;

use super::tables::reduced;
use super::{on_plain, operations};
use crate::args::{Ints, Lens, Named, Number, Operand, PyDevice, Tuple, View, axes, choice};
use crate::call::is_small;
use crate::convert::independent;
use crate::dtype::PyDType;
use crate::tensor::PyTensor;
use crate::value::Value;

/// The array and the axis that NumPy's `axis` means: with None, that of the flattened array.
fn along(x: &Value, axis: Option<isize>) -> Result<(Value, isize)> {
    axis.map_or_else(|| Ok((x.flatten()?, 0)), |axis| Ok((x.clone(), axis)))
}

/// Indices, which are often a list, go to the device of the tensor that they index.
fn beside(x: &Value, indices: Value) -> Result<Value> {
    if indices.device() == x.device() { Ok(indices) } else { indices.to(x.device()) }
}

/// A copy of a part of a pattern. Another library could write to the part itself, by DLPack.
fn copy_of(x: &Value, part: fn(&Tensor) -> Result<Tensor>) -> Result<Value> {
    Value::from(part(&*x.peek()?)?).copied()
}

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

operations! {
    /// Other arrangements of the same elements.
    mod shapes;

    /// The elements as a vector that borrows nothing.
    fn flatten(x) -> Value, small if is_small(&x) => { x.flatten() }

    /// The elements as a vector, without a copy if that can be.
    fn ravel(x) -> View, small if is_small(&x) => { x.flatten().map(PyTensor) }

    /// The tensor with its elements side by side in row-major order: a copy, unless they are.
    fn contiguous(x) -> View { x.contiguous().map(PyTensor) }

    /// Adds an axis of length 1, which is `axis` of the result.
    fn expand_dims(x, axis: isize = 0) -> View, small if is_small(&x) => {
        x.unsqueeze(axis).map(PyTensor)
    }

    /// Removes axes of length 1: those given, or all that there are.
    fn squeeze(x, axis: Option<Ints> = None) -> View, small if is_small(&x) => {
        x.squeeze(axes(axis, false)).map(PyTensor)
    }

    /// Reorders the axes: axis `i` of the result is `axes[i]`.
    fn permute_dims(x, axes: Ints) -> View, small if is_small(&x) => {
        x.permute(&axes.0).map(PyTensor)
    }

    /// Swaps two axes.
    fn swapaxes(x, axis1: isize, axis2: isize) -> View, small if is_small(&x) => {
        x.transpose(axis1, axis2).map(PyTensor)
    }

    /// Moves some axes to new places, and keeps the order of the others.
    fn moveaxis(x, source: Ints, destination: Ints) -> View {
        let resolve = |axes: Ints| -> Result<Vec<_>> {
            axes.0.iter().map(|&axis| resolve_axis("moveaxis", axis, x.ndim())).collect()
        };
        let (from, to) = (resolve(source)?, resolve(destination)?);
        ensure!(from.len() == to.len(), Value, "moveaxis: {from:?} and {to:?} are not as many");
        let mut others = (0..x.ndim()).filter(|axis| !from.contains(axis));
        let source = |place| to.iter().position(|&it| it == place).map(|at| from[at]);
        let order = (0..x.ndim()).filter_map(|place| source(place).or_else(|| others.next()));
        let order = Vec::from_iter(order.map(|axis| axis as isize));
        named("moveaxis", || x.permute(order)).map(PyTensor)
    }

    /// Repeats the tensor to a larger shape.
    fn broadcast_to(x, shape: Lens) -> View { x.broadcast_to(shape.0).map(PyTensor) }

    /// Reverses the order along some axes, or all.
    fn flip(x, axis: Option<Ints> = None) -> View, small if is_small(&x) => {
        x.flip(axes(axis, false)).map(PyTensor)
    }

    /// Cuts an axis as NumPy does: into so many equal parts, or at each of some positions.
    fn split(x, indices_or_sections: Cuts, axis: isize = 0) -> Vec<View> {
        let len = x.shape()[resolve_axis("split", axis, x.ndim())?];
        let parts = match indices_or_sections {
            Cuts::Sections(count) => {
                ensure!(
                    len.checked_rem(count) == Some(0),
                    Value,
                    "split: {count} equal parts do not make {len}; use `chunk`"
                );
                x.chunk(count, axis)
            }
            Cuts::Positions(cuts) => {
                let ends = [&[0], &cuts[..], &[len]].concat();
                ensure!(
                    ends.is_sorted(),
                    Value,
                    "split: {cuts:?} do not ascend within a length of {len}"
                );
                x.split(Vec::from_iter(ends.array_windows().map(|[start, end]| end - start)), axis)
            }
        };
        Ok(parts?.into_iter().map(PyTensor).collect())
    }

    /// Cuts an axis into `count` parts whose lengths differ by at most 1, the longer ones first.
    fn chunk(x, count: usize, axis: isize = 0) -> Vec<View> {
        Ok(x.chunk(count, axis)?.into_iter().map(PyTensor).collect())
    }

    /// Repeats the whole tensor so many times along each axis, matched from the last.
    fn tile(x, repetitions: Lens) -> Value { x.tile(&repetitions.0[..]) }

    /// Repeats each position of an axis in place; with no axis, of the flattened tensor. There is
    /// one count, or one for each position.
    fn repeat(x, repeats: Operand, axis: Option<isize> = None) -> Value {
        let (x, axis) = along(&x, axis)?;
        named("repeat", || match repeats {
            Operand::Number(Scalar::Int(count @ 0..)) => x.repeat(count as usize, axis),
            Operand::Number(count) => bail!(Value, "{count} is not a whole number from 0 up"),
            Operand::Array(counts) => repeat_each(&x, &beside(&x, counts)?, axis),
        })
    }

    /// Shifts the positions of some axes forward, and brings those that leave back in at the
    /// start; with no axis, those of the flattened tensor.
    fn roll(x, shift: Ints, axis: Option<Ints> = None) -> Value {
        let (lanes, axes) = match &axis {
            Some(axes) => (x.clone(), &axes.0[..]),
            None => (x.flatten()?, &[0][..]),
        };
        let Ints(shifts) = shift;
        let are_paired = shifts.len() == 1 || shifts.len() == axes.len();
        ensure!(are_paired, Value, "roll: the shifts {shifts:?} do not suit the axes {axes:?}");
        let mut moves = axes.iter().zip(shifts.iter().cycle());
        moves.try_fold(lanes, |lanes, (&axis, &shift)| lanes.roll(shift, axis))?.reshape(x.shape())
    }

    /// Surrounds the tensor with a value. `pad_width` has a `(before, after)` for each axis.
    fn pad(x, pad_width: Vec<(usize, usize)>, constant_values: Number = (Number::ZERO)) -> Value {
        x.pad(pad_width, constant_values.0)
    }
}

fn repeat_each(x: &Value, counts: &Value, axis: isize) -> Result<Value> {
    ensure!(counts.dtype().is_integer(), DType, "the counts are {}, not integers", counts.dtype());
    let counts = counts.cast(DType::I64)?.broadcast_to([length(x, axis)?])?;
    let total = counts.peek()?.to_vec::<usize>()?.into_iter().fold(0, usize::saturating_add);
    x.take(&counts.cumsum(0)?.searchsorted(&iota(total, x.device())?, Side::Right)?, axis)
}

#[derive(FromPyObject)]
pub(crate) enum Cuts {
    Sections(usize),
    Positions(Vec<usize>),
}

operations! {
    /// Reading and writing at positions that arrays give. Negative ones count from the end.
    mod indexing;

    /// The slices at `indices` along an axis; with no axis, the elements of the flattened tensor.
    fn take(x, indices: Value, axis: Option<isize> = None) -> Value {
        let (x, axis) = along(&x, axis)?;
        x.take(&beside(&x, indices)?, axis)
    }

    /// `out[i, j] = x[i, indices[i, j]]` for axis 1. The default axis is the last.
    fn take_along_axis(x, indices: Value, axis: isize = (-1)) -> Value {
        x.gather(&beside(&x, indices)?, axis)
    }

    /// The tensor with the slices of `values` added at `indices`. Repeated indices add up.
    fn index_add(x, indices: Value, values: Value, axis: isize = 0) -> Value {
        x.index_add(&beside(&x, indices)?, &values, axis)
    }

    /// The tensor with the slices at `indices` replaced. If an index repeats, the last value wins.
    fn index_assign(x, indices: Value, values: Operand, axis: isize = 0) -> Value {
        x.index_assign(&beside(&x, indices)?, &values, axis)
    }

    /// The reverse of `take_along_axis`: the tensor with each of `values` written at its index.
    fn scatter(x, indices: Value, values: Operand, axis: isize = (-1)) -> Value {
        x.scatter(&beside(&x, indices)?, &values, axis)
    }

    /// Like `scatter`, but the values are added.
    fn scatter_add(x, indices: Value, values: Value, axis: isize = (-1)) -> Value {
        x.scatter_add(&beside(&x, indices)?, &values, axis)
    }

    /// The tensor with `value` wherever the mask, which broadcasts to it, is true.
    fn masked_fill(x, mask: Value, value: Operand) -> Value { x.masked_fill(&mask, &value) }

    /// How often each of `range(bins)` occurs among these integers.
    fn bincount(x, bins: usize) -> Value { x.bincount(bins) }

    /// A `bool` tensor with a new last axis of length `classes`, true at each element's value.
    fn one_hot(x, classes: usize) -> Value { x.one_hot(classes) }

    /// The positions of the non-zero elements, one to a row, in row-major order.
    fn argwhere(x) -> Value { x.peek()?.nonzero().map(Value::from) }

    /// The positions of the non-zero elements, as a vector for each axis.
    fn nonzero(x) -> Tuple<Value> {
        let positions = Value::from(x.peek()?.nonzero()?);
        (0..x.ndim()).map(|axis| positions.select(axis, 1)).collect::<Result<_>>().map(Tuple)
    }
}

operations! {
    /// Sorting and searching. Sorts are stable, and NaN counts as greater than any number.
    mod sorting;

    /// A new tensor with the elements in order along an axis, by default the last.
    fn sort(x, axis: isize = (-1), descending: bool = false, stable: bool = true) -> Value {
        let _ = stable;
        if descending { Ok(x.top_k(length(&x, axis)?, axis)?.0) } else { x.sort(axis) }
    }

    /// The positions that `sort` takes its elements from.
    fn argsort(x, axis: isize = (-1), descending: bool = false, stable: bool = true) -> Value {
        let _ = stable;
        if descending { Ok(x.top_k(length(&x, axis)?, axis)?.1) } else { x.argsort(axis) }
    }

    /// The `k` largest elements along an axis, by default the last, and their positions.
    fn top_k(x, k: usize, axis: isize = (-1)) -> (Value, Value) { x.top_k(k, axis) }

    /// The value below which a share `q` of the elements lie. A list of shares gives a first axis.
    fn quantile(x, q: Value, axis: Option<Ints> = None, keepdims: bool = false) -> Value {
        let (shares, axes) = (q.cast(DType::F64)?.peek()?.to_vec::<f64>()?, axes(axis, keepdims));
        match q.ndim() {
            0 => x.quantile(shares[0], axes),
            1 => x.quantile(shares, axes),
            _ => bail!(Shape, "quantile: q is neither a number nor a list of numbers"),
        }
    }

    /// The middle value, or the mean of the two.
    fn median(x, axis: Option<Ints> = None, keepdims: bool = false) -> Value {
        named("median", || x.quantile(0.5, axes(axis, keepdims)))
    }

    /// The position at which each of `values` would go into this ascending vector, or into the one
    /// that the positions `sorter` make of it.
    fn searchsorted(x, values: Value, side: &str = "left", sorter: Option<Value> = None) -> Value {
        let x = match sorter {
            Some(sorter) => x.take(&beside(&x, sorter)?, 0)?,
            None => x,
        };
        x.searchsorted(
            &values,
            choice("side", side, &[("left", Side::Left), ("right", Side::Right)])?,
        )
    }

    /// The distinct values in ascending order, each element's position among them, and their
    /// counts.
    fn _unique(x) -> (Value, Value, Value) {
        let unique = x.tensor()?.unique()?;
        Ok((unique.values.into(), unique.inverse.into(), unique.counts.into()))
    }
}

fn length(x: &Value, axis: isize) -> Result<usize> {
    Ok(x.shape()[resolve_axis("sort", axis, x.ndim())?])
}

operations! {
    /// Operations on matrices, which are the last two axes.
    mod matrices;

    /// The matrix of all products of an element of this tensor and one of `other`.
    fn outer(x, other: Value) -> Value { x.outer(&other) }

    /// The elements of one diagonal of the last two axes. An offset above 0 is above the main one.
    fn diagonal(x, offset: isize = 0) -> Value { x.diagonal(offset) }

    /// A vector becomes diagonal `k` of a square matrix, and a matrix gives that up.
    fn diag(x, k: isize = 0) -> Value { x.diag(k) }

    /// The sum of the main diagonal of the last two axes.
    fn trace(x) -> Value { x.trace() }

    /// The Kronecker product: a block for each element, which is `other` times that.
    fn kron(x, other: Value) -> Value { x.kron(&other) }

    /// Zeroes the elements above diagonal `k`.
    fn tril(x, k: isize = 0) -> Value { x.tril(k) }

    /// Zeroes the elements below diagonal `k`.
    fn triu(x, k: isize = 0) -> Value { x.triu(k) }
}

operations! {
    /// Matrix products of any two formats.
    mod products;

    /// `x @ other`, which is sparse if both are. With a `format`, the result has that.
    fn matmul(x, other: Value, format: Option<Named<Format>> = None)
        -> Value, small if is_small(&x) && is_small(&other) => {
        format.map_or_else(|| x.matmul(&other), |format| x.matmul_as(&other, format.0))
    }

    /// `x @ other`, for vectors and matrices.
    fn dot(x, other: Value) -> Value, small if is_small(&x) && is_small(&other) => {
        ensure!(other.ndim() <= 2, Shape, "dot: for a batch of matrices, use `@` or `einsum`");
        x.matmul(&other)
    }

    /// `x.T @ other` as a row-sparse tensor, at a cost that the number of columns plays no part in.
    fn transposed_matmul(x, other: Value) -> Value { x.transposed_matmul(&other) }

    /// `lhs @ rhs` at the stored positions of this tensor alone (SDDMM). Its values are not used.
    fn sampled_matmul(x, lhs: Value, rhs: Value) -> Value { x.sampled_matmul(&lhs, &rhs) }

    /// `beta * x + alpha * lhs @ rhs`, sparse if this tensor and a factor are. Both default to 1.
    fn addmm(
        x,
        lhs: Value,
        rhs: Value,
        beta: Number = (Number::ONE),
        alpha: Number = (Number::ONE),
    ) -> Value {
        x.addmm(&lhs, &rhs, beta.0, alpha.0)
    }

    /// `addmm` at the stored positions of this tensor alone.
    fn sampled_addmm(
        x,
        lhs: Value,
        rhs: Value,
        beta: Number = (Number::ONE),
        alpha: Number = (Number::ONE),
    ) -> Value {
        x.sampled_addmm(&lhs, &rhs, beta.0, alpha.0)
    }

    /// `x @ other` for a sparse matrix, with `"sum"`, `"mean"`, `"max"` or `"min"` over each row's
    /// entries. A row with none gives zeros.
    fn aggregate(x, other: Value, how: &str) -> Value {
        use Aggregation::{Max, Mean, Min, Sum};
        x.aggregate(
            &other,
            choice("how", how, &[("sum", Sum), ("mean", Mean), ("max", Max), ("min", Min)])?,
        )
    }
}

operations! {
    /// Formats and patterns. Converting drops a dense tensor's zeros, and keeps a sparse one's.
    mod formats;

    /// The tensor in a format such as `"csr"` or `"bsr 2x2"`, whose last `dense_dim` axes are
    /// dense.
    fn to_format(x, format: Named<Format>, dense_dim: Option<usize> = None) -> View {
        dense_dim
            .map_or_else(|| x.to_format(format.0), |axes| x.to_hybrid(format.0, axes))
            .map(PyTensor)
    }

    /// The tensor with its zeros filled in.
    fn to_dense(x) -> View { x.to_dense().map(PyTensor) }

    /// The tensor as entries with their coordinates.
    fn to_coo(x) -> View { x.to_coo().map(PyTensor) }

    /// The tensor as compressed sparse rows.
    fn to_csr(x) -> View { x.to_csr().map(PyTensor) }

    /// The tensor as compressed sparse columns.
    fn to_csc(x) -> View { x.to_csc().map(PyTensor) }

    /// The tensor as rows of blocks that have so many rows and columns.
    fn to_bsr(x, block: (usize, usize)) -> View { x.to_bsr(block.into()).map(PyTensor) }

    /// The tensor as columns of blocks that have so many rows and columns.
    fn to_bsc(x, block: (usize, usize)) -> View { x.to_bsc(block.into()).map(PyTensor) }

    /// The tensor as some whole slices along axis 0.
    fn to_row_sparse(x) -> View { x.to_row_sparse().map(PyTensor) }

    /// The matrix as two of every four elements along each row.
    fn to_semi_structured(x) -> Value { x.to_semi_structured() }

    /// The matrix as `"semi_structured"` or `"semi_structured_t"`, with each group's largest
    /// elements.
    fn prune(x, format: Named<Format>) -> Value { x.prune(format.0) }

    /// The tensor with its entries in order and duplicates added up. No operation needs this first.
    fn coalesce(x) -> View { x.coalesce().map(PyTensor) }

    /// The tensor without the entries, blocks or rows that are all zero.
    fn drop_zeros(x) -> Value { x.peek()?.drop_zeros().map(Value::from) }

    /// The stored values, without a copy. Duplicates are added up first.
    fn values(x) -> View { x.values().map(PyTensor) }

    /// The same pattern with other values, in the order of `values()`. Gradients flow to them.
    fn with_values(x, values: Value) -> Value { x.with_values(&values) }

    /// A copy of the indices beside the values: CSR's columns, CSC's rows, or COO's coordinates.
    fn indices(x) -> Value { copy_of(&x, Tensor::indices) }

    /// A copy of the offsets at which the rows of CSR or the columns of CSC start.
    fn indptr(x) -> Value { copy_of(&x, Tensor::indptr) }

    /// The coordinates of the values, with a row for each batch or sparse axis.
    fn coordinates(x) -> Value { copy_of(&x, Tensor::coordinates) }

    /// This tensor, which broadcasts, at the stored positions of `mask`, in the mask's format.
    fn sparse_mask(x, mask: Value) -> Value { x.sparse_mask(&mask) }

    /// Drops the entries outside the given rows, and keeps the shape.
    fn retain(x, rows: Value) -> Value {
        x.retain(&beside(&x, rows)?)
    }

    /// The softmax of the stored entries along an axis, by default the last. Absent ones stay
    /// absent.
    fn sparse_softmax(x, axis: isize = (-1)) -> Value { x.sparse_softmax(axis) }

    /// The logarithm of `sparse_softmax`, at the stored entries.
    fn sparse_log_softmax(x, axis: isize = (-1)) -> Value { x.sparse_log_softmax(axis) }
}
