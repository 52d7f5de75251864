//! Operations that reshape, pick or sort elements.

use pyo3::prelude::*;
use tenuis::Scalar;
use tenuis::prelude::*;
use tenuis_core::backend::{named, resolve_axis};
use tenuis_core::{bail, ensure};
use tenuis_dense::backend::iota;

use super::{along, beside, operations};
use crate::args::{Ints, Lens, Number, Operand, Tuple, View, axes, choice};
use crate::call::is_small;
use crate::tensor::PyTensor;
use crate::value::Value;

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
