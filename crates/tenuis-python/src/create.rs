//! New tensors. As in NumPy, floats are `float64` unless a dtype is given.

use pyo3::prelude::*;
use tenuis::args::Placement;
use tenuis::prelude::*;
use tenuis::{Scalar, Shape};
use tenuis_core::backend::element_count;
use tenuis_core::kernel::Storage;

use crate::args::{Arrays, Lens, Named, Number, PyDevice};
use crate::dtype::PyDType;
use crate::operations::functions;
use crate::value::Value;

fn placement(dtype: Option<PyDType>, default: DType, device: Option<PyDevice>) -> Placement {
    (dtype.map_or(default, |it| it.0), &device.unwrap_or_default().0).into()
}

/// The dtype and the device that are given, or else those of `x`.
fn like(x: &Value, dtype: Option<PyDType>, device: Option<PyDevice>) -> Placement {
    placement(dtype, x.dtype(), device.or(Some(PyDevice(x.device().clone()))))
}

fn is_few(shape: &Lens) -> bool {
    element_count(&shape.0).is_ok_and(|size| size <= 1 << 14)
}

functions! {
    /// New tensors.
    mod create;

    /// A tensor of zeros. A sparse one has no entries.
    fn zeros(
        shape: Lens,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
        format: Option<Named<Format>> = None,
    ) -> Value, small if is_few(&shape) => {
        if device.is_none() && format.is_none() {
            let (dtype, size) = (dtype.map_or(DType::F64, |it| it.0), element_count(&shape.0)?);
            return Ok(Dense::from_storage(Storage::zeros(dtype, size)?, shape.0).into());
        }
        let format = format.map_or(Format::Dense, |it| it.0);
        Value::zeros_in(format, shape.0, placement(dtype, DType::F64, device))
    }

    /// A tensor of ones.
    fn ones(shape: Lens, dtype: Option<PyDType> = None, device: Option<PyDevice> = None)
        -> Value, small if is_few(&shape) => {
        Dense::ones(shape.0, placement(dtype, DType::F64, device)).map(Value::from)
    }

    /// A tensor of one value.
    fn full(
        shape: Lens,
        fill_value: Number,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        Value::full(shape.0, fill_value.0, placement(dtype, fill_value.dtype(), device))
    }

    /// Zeros with the shape and the format of `x`.
    fn zeros_like(
        x: Value,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        let device = device.map_or_else(|| x.device().clone(), |it| it.0);
        x.zeros_like()?.cast(dtype.map_or(x.dtype(), |it| it.0))?.to(&device)
    }

    /// Ones with the shape of `x`.
    fn ones_like(
        x: Value,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        Value::ones(x.shape(), like(&x, dtype, device))
    }

    /// One value with the shape of `x`.
    fn full_like(
        x: Value,
        fill_value: Number,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        Value::full(x.shape(), fill_value.0, like(&x, dtype, device))
    }

    /// The vector `start, start + step, …`, up to but not including `stop`. The step defaults to 1.
    fn arange(
        start: Number,
        stop: Option<Number> = None,
        step: Number = (Number::ONE),
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        let numbers = stop.map_or([Number::ZERO, start, step], |stop| [start, stop, step]);
        let common = numbers.iter().fold(DType::I64, |dtype, it| dtype.promote(it.dtype()));
        let [start, stop, step]: [Scalar; 3] = numbers.map(|it| it.0.cast(common));
        Value::arange(start, stop, step, placement(dtype, common, device))
    }

    /// `num` evenly spaced numbers from `start` to `stop`.
    fn linspace(
        start: f64,
        stop: f64,
        num: usize = 50,
        endpoint: bool = true,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
    ) -> Value {
        let len = num.saturating_add(usize::from(!endpoint));
        Value::linspace(start, stop, len, placement(dtype, DType::F64, device))?.narrow(0, num, 0)
    }

    /// A matrix with ones on diagonal `k`, in any format.
    fn eye(
        n_rows: usize,
        n_cols: Option<usize> = None,
        k: isize = 0,
        dtype: Option<PyDType> = None,
        device: Option<PyDevice> = None,
        format: Option<Named<Format>> = None,
    ) -> Value {
        let (placement, format) =
            (placement(dtype, DType::F64, device), format.map_or(Format::Dense, |it| it.0));
        match (n_cols.unwrap_or(n_rows), k) {
            (n_cols, 0) if n_cols == n_rows => Value::eye_in(format, n_rows, placement),
            (n_cols, k) => {
                let one = Tensor::ones([], placement)?;
                Tensor::from_diagonals(format, &[(k, one)], [n_rows, n_cols]).map(Value::from)
            }
        }
    }

    /// A COO tensor from `indices` with a row for each sparse axis, and a value for each of its
    /// columns.
    ///
    /// Entries at one position add up. Gradients flow to the values. With no shape, it is the
    /// smallest.
    fn from_coordinates(indices: Value, values: Value, shape: Option<Lens> = None) -> Value {
        let shape: Option<Shape> = shape.map(|it| it.0);
        Tensor::from_coordinates(&indices.tensor()?, &values.tensor()?, shape).map(Value::from)
    }

    /// A CSR matrix with each of `values` at its row and column; see `from_coordinates`.
    fn from_triplets(rows: Value, columns: Value, values: Value, shape: Option<Lens> = None)
        -> Value {
        let (rows, columns, values) = (rows.tensor()?, columns.tensor()?, values.tensor()?);
        let shape: Option<Shape> = shape.map(|it| it.0);
        if let [Some(rows), Some(columns), Some(values)] =
            [&rows, &columns, &values].map(Tensor::as_plain)
        {
            return Ok(Array::from(Csr::from_triplets(rows, columns, values, shape)?).into());
        }
        let cells = Tensor::stack(&[rows, columns], 0)?;
        Tensor::from_coordinates(&cells, &values, shape)?.to_csr().map(Value::from)
    }

    /// A matrix with each of `diagonals` at its offset, as CSR unless a format is given. A number
    /// is repeated along its diagonal.
    fn from_diagonals(
        diagonals: Arrays,
        offsets: Vec<isize>,
        shape: (usize, usize),
        format: Named<Format> = (Named(Format::Csr)),
    ) -> Value {
        let (given, due) = (offsets.len(), diagonals.0.len());
        tenuis_core::ensure!(
            given == due,
            Value,
            "from_diagonals: {given} offsets for {due} diagonals"
        );
        let diagonals = Vec::from_iter(offsets.into_iter().zip(diagonals.tensors()?));
        Tensor::from_diagonals(format.0, &diagonals, shape.into()).map(Value::from)
    }

    /// A matrix with the given ones along its diagonal, as CSR unless a format is given.
    fn block_diag(blocks: Arrays, format: Named<Format> = (Named(Format::Csr))) -> Value {
        Tensor::block_diag(format.0, &blocks.tensors()?).map(Value::from)
    }

    /// The dtype of a result that mixes the two: the higher kind wins, as in PyTorch.
    fn promote_types(type1: PyDType, type2: PyDType) -> PyDType, small if true => {
        Ok(PyDType(type1.0.promote(type2.0)))
    }
}

functions! {
    /// Functions of a list of tensors.
    mod join;

    /// Joins tensors along an axis that they have; with None, their flattened forms.
    fn concat(arrays: Arrays, axis: Option<isize> = (Some(0)))
        -> Value, small if arrays.are_small() => {
        match axis {
            Some(axis) => Value::concat(&arrays.0, axis),
            None => {
                Value::concat(&arrays.0.iter().map(Value::flatten).collect::<Result<Vec<_>>>()?, 0)
            }
        }
    }

    /// Joins tensors of one shape along a new axis.
    fn stack(arrays: Arrays, axis: isize = 0) -> Value, small if arrays.are_small() => {
        Value::stack(&arrays.0, axis)
    }

    /// Joins vectors end to end, and other tensors along axis 1.
    fn hstack(arrays: Arrays) -> Value { Value::hstack(&arrays.0) }

    /// Joins along axis 0, a vector counting as one row.
    fn vstack(arrays: Arrays) -> Value { Value::vstack(&arrays.0) }

    /// Joins along axis 2, a matrix counting as one layer.
    fn dstack(arrays: Arrays) -> Value { Value::dstack(&arrays.0) }

    /// A sum of products in Einstein's notation.
    fn _einsum(equation: &str, operands: Arrays) -> Value { Value::einsum(equation, &operands.0) }
}
