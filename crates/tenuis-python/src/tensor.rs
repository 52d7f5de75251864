//! The class `Tensor`: its properties, its conversions to Python's own types, and changes in place.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyStopIteration, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyInt, PyTuple};
use smallvec::SmallVec;
use tenuis::c128;
use tenuis::prelude::*;
use tenuis_core::backend::collected;

use crate::args::{Ints, Lens, Number, Operand, PyDevice, Tuple, View, choice};
use crate::call::{is_small, plain, plain_view, raise, run, run_if_small, run_plain};
use crate::caller::is_temporary;
use crate::convert::{import, independent, to_numpy};
use crate::dtype::PyDType;
use crate::layouts;
use crate::operators::Made;
use crate::value::Value;

/// A dense or sparse array whose gradient can be taken. `asarray` makes one.
///
/// Every operation takes every format. Tensors are values: writing to one, or to a slice of it,
/// never changes another. Inside a function that is being compiled a tensor is traced: it has a
/// shape, a dtype and a format, but no elements yet.
#[pyclass(name = "Tensor", module = "tenuis", weakref)]
pub(crate) struct PyTensor(pub(crate) Value);

impl PyTensor {
    /// Changes the value in place. Another thread that uses it meanwhile gets an error.
    pub(crate) fn change(
        slf: &Bound<'_, Self>,
        change: impl FnOnce(&mut Value) -> Result<()> + Send,
    ) -> PyResult<()> {
        let value = &mut slf.try_borrow_mut()?.0;
        run_if_small(slf.py(), is_small(value), || change(value))
    }

    /// [`change`](Self::change), for a statement that has no other effect. That of `x[i] += v`
    /// has one, since Python then assigns the result.
    pub(crate) fn change_kept(
        slf: &Bound<'_, Self>,
        change: impl FnOnce(&mut Value) -> Result<()> + Send,
    ) -> PyResult<()> {
        if is_temporary(slf)? {
            return Err(PyValueError::new_err(
                "this writes to a tensor that nothing keeps, and to no other; write `x[i, j] = v` \
                 for `x[i][j] = v`, and `x[i] = v` for `x[i].copy_from(v)`",
            ));
        }
        Self::change(slf, change)
    }

    /// Reads the tensor's elements.
    fn read<T: Send>(
        slf: &Bound<'_, Self>,
        read: impl FnOnce(&Tensor) -> Result<T> + Send,
    ) -> PyResult<T> {
        let value = import(slf)?;
        run_if_small(slf.py(), is_small(&value), || read(&*value.peek()?))
    }

    /// Another arrangement of the elements.
    fn view(
        slf: &Bound<'_, Self>,
        view: impl FnOnce(&Value) -> Result<Value> + Send,
    ) -> PyResult<View> {
        let value = import(slf)?;
        run_if_small(slf.py(), is_small(&value), || view(&value)).map(Self)
    }
}

/// The integers of `f(2, 3)` or of `f((2, 3))`.
fn spread(args: &Bound<'_, PyTuple>) -> PyResult<Ints> {
    if args.len() == 1 { args.get_borrowed_item(0)?.extract() } else { args.extract() }
}

fn reversed_axes(x: &Value) -> Result<Value> {
    x.permute(SmallVec::<[_; 4]>::from_iter((0..x.ndim() as isize).rev()))
}

#[pymethods]
impl PyTensor {
    /// Masked arrays leave an operator with a tensor to the tensor.
    #[classattr]
    #[pyo3(name = "__array_priority__")]
    const PRIORITY: f64 = 1000.0;

    /// The length of each axis.
    #[getter]
    fn shape(&self) -> Tuple<usize> {
        Tuple(collected(self.0.shape().iter().copied()))
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.ndim()
    }

    /// The number of elements, stored or not.
    #[getter]
    fn size(&self) -> PyResult<usize> {
        self.0.size().map_err(raise)
    }

    /// The type of the elements: one of NumPy's dtypes, or the string `"bfloat16"`.
    #[getter]
    fn dtype(&self) -> PyDType {
        PyDType(self.0.dtype())
    }

    /// Where the elements are: `"cpu"`, or a GPU such as `"cuda:0"`.
    #[getter]
    fn device(&self) -> String {
        self.0.device().to_string()
    }

    /// How the elements are stored, such as `"dense"`, `"csr"` or `"row_sparse"`.
    #[getter]
    fn format(&self) -> &'static str {
        self.0.format().name()
    }

    /// The rows and columns of a block, if the format has blocks.
    #[getter]
    fn blocksize(&self) -> Option<(usize, usize)> {
        let (Format::Bsr(block) | Format::Bsc(block)) = self.0.format() else { return None };
        Some(block.into())
    }

    /// Whether the format is any but dense.
    #[getter]
    fn is_sparse(&self) -> bool {
        self.0.is_sparse()
    }

    /// The number of batch axes, which come first.
    #[getter]
    fn batch_dim(&self) -> usize {
        self.0.batch_dim()
    }

    /// The number of sparse axes.
    #[getter]
    fn sparse_dim(&self) -> usize {
        self.0.sparse_dim()
    }

    /// The number of dense axes, which come last.
    #[getter]
    fn dense_dim(&self) -> usize {
        self.0.dense_dim()
    }

    /// Whether it stands for a value of a graph that is being built.
    #[getter]
    fn is_traced(&self) -> bool {
        self.0.is_traced()
    }

    /// Whether its numbers are another library's, which may change them.
    #[getter]
    fn is_borrowed(&self) -> bool {
        self.0.is_borrowed()
    }

    /// The number of stored elements, as in SciPy: a block or a row counts with all that it holds.
    #[getter]
    fn nnz(slf: &Bound<'_, Self>) -> PyResult<usize> {
        Self::read(slf, |x| x.detach().values()?.size())
    }

    /// The bytes that its values and indices take.
    #[getter]
    fn nbytes(slf: &Bound<'_, Self>) -> PyResult<usize> {
        Self::read(slf, |x| Ok(x.nbytes()))
    }

    /// The tensor with its axes in reverse order.
    #[getter(T)]
    fn reversed<'py>(slf: &Bound<'py, Self>) -> Made<'py> {
        if let Some(view) = plain_view(slf.py(), &slf.try_borrow()?.0, layouts::reversed) {
            return view;
        }
        Bound::new(slf.py(), Self::view(slf, reversed_axes)?)
    }

    /// The transpose of each matrix: the last two axes are swapped.
    #[getter(mT)]
    fn matrix_transpose(slf: &Bound<'_, Self>) -> PyResult<View> {
        Self::view(slf, |x| x.transpose(-2, -1))
    }

    /// The real part.
    #[getter]
    fn real(slf: &Bound<'_, Self>) -> PyResult<View> {
        Self::view(slf, Value::real)
    }

    /// The imaginary part.
    #[getter]
    fn imag(slf: &Bound<'_, Self>) -> PyResult<View> {
        Self::view(slf, Value::imag)
    }

    /// The elements, in row-major order, under another shape. One length may be -1.
    #[pyo3(signature = (*shape: "tenuis.typing.Ints", order = "C"))]
    fn reshape<'py>(slf: &Bound<'py, Self>, shape: &Bound<'_, PyTuple>, order: &str) -> Made<'py> {
        choice("order", order, &[("C", ())]).map_err(raise)?;
        let Ints(shape) = spread(shape)?;
        let reshaped = |layout: &_| layouts::reshaped(layout, &shape);
        if let Some(view) = plain_view(slf.py(), &slf.try_borrow()?.0, reshaped) {
            return view;
        }
        if let Some(x) = plain(&slf.try_borrow()?.0) {
            return run_plain(slf.py(), true, || x.reshape(&shape[..]));
        }
        Bound::new(slf.py(), Self::view(slf, |x| x.reshape(&shape[..]))?)
    }

    /// Reorders the axes as in NumPy: axis `i` of the result is `axes[i]`. With none, reverses
    /// them.
    #[pyo3(signature = (*axes: "tenuis.typing.Ints | None"))]
    fn transpose<'py>(slf: &Bound<'py, Self>, axes: &Bound<'_, PyTuple>) -> Made<'py> {
        if axes.iter().all(|axis| axis.is_none()) {
            return Self::reversed(slf);
        }
        let Ints(axes) = spread(axes)?;
        Bound::new(slf.py(), Self::view(slf, |x| x.permute(&axes))?)
    }

    /// The tensor on a device: a copy, unless it is there already.
    fn to_device(slf: &Bound<'_, Self>, device: PyDevice) -> PyResult<View> {
        Self::view(slf, |x| x.to(&device.0))
    }

    /// A copy that borrows nothing. Gradients flow through it, and it is no parameter.
    fn copy<'py>(slf: &Bound<'py, Self>) -> Made<'py> {
        if let Some(x) = plain(&slf.try_borrow()?.0) {
            return run_plain(slf.py(), false, || x.copied(x.dtype()));
        }
        Bound::new(slf.py(), Self::view(slf, independent)?)
    }

    /// The number of stored entries, blocks or rows.
    fn stored(slf: &Bound<'_, Self>) -> PyResult<usize> {
        Self::read(slf, Tensor::stored)
    }

    /// The value of a tensor with one element, as a Python number.
    #[pyo3(signature = () -> "typing.Any")]
    fn item<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (py, dtype) = (slf.py(), slf.try_borrow()?.0.dtype());
        match dtype {
            DType::Bool => Self::read(slf, Tensor::item::<bool>)?.into_bound_py_any(py),
            _ if dtype.is_integer() => Self::read(slf, Tensor::item::<i64>)?.into_bound_py_any(py),
            _ if dtype.is_float() => Self::read(slf, Tensor::item::<f64>)?.into_bound_py_any(py),
            _ => Self::__complex__(slf).map(Bound::into_any),
        }
    }

    /// The elements as nested lists of Python numbers.
    #[pyo3(signature = () -> "typing.Any")]
    fn tolist<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(slf.py(), import(slf)?, false)?.call_method0("tolist")
    }

    /// Takes the values of `source`, which broadcasts, and keeps its own format, dtype and device.
    fn copy_from(slf: &Bound<'_, Self>, source: Value) -> PyResult<()> {
        Self::change_kept(slf, |x| x.tensor_mut()?.copy_from(&source.tensor()?))
    }

    /// Sets every stored value, and leaves the pattern as it is.
    fn fill_stored(slf: &Bound<'_, Self>, value: Number) -> PyResult<()> {
        Self::change_kept(slf, |x| x.tensor_mut()?.fill_stored(value.0))
    }

    /// Makes every element zero. A sparse tensor has no entries afterwards.
    fn clear(slf: &Bound<'_, Self>) -> PyResult<()> {
        Self::change_kept(slf, |x| x.tensor_mut()?.clear())
    }

    /// Changes the length of each axis in place. Elements keep their coordinates, and new ones are
    /// 0.
    fn resize(slf: &Bound<'_, Self>, shape: Lens) -> PyResult<()> {
        Self::change_kept(slf, |x| x.tensor_mut()?.resize(shape.0))
    }

    fn __len__(&self) -> PyResult<usize> {
        self.0
            .shape()
            .first()
            .copied()
            .ok_or_else(|| PyTypeError::new_err("a 0-d tensor has no length"))
    }

    fn __iter__(&self) -> PyResult<Rows> {
        Ok(Rows { of: self.0.clone(), left: 0..self.__len__()? })
    }

    fn __contains__(slf: &Bound<'_, Self>, value: Operand) -> PyResult<bool> {
        let x = import(slf)?;
        run(slf.py(), || x.equal(&value)?.any(..)?.peek()?.item())
    }

    #[pyo3(signature = (ndigits = None) -> "typing.Any")]
    fn __round__<'py>(slf: &Bound<'py, Self>, ndigits: Option<i64>) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("builtins")?.call_method1("round", (Self::item(slf)?, ndigits))
    }

    fn __bool__(slf: &Bound<'_, Self>) -> PyResult<bool> {
        if slf.try_borrow()?.0.shape().iter().any(|&len| len != 1) {
            return Err(PyValueError::new_err(
                "only one element is true or false; use `any` or `all`",
            ));
        }
        Self::item(slf)?.is_truthy()
    }

    fn __int__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyInt>> {
        Ok(slf.py().get_type::<PyInt>().call1((Self::item(slf)?,))?.cast_into()?)
    }

    fn __float__(slf: &Bound<'_, Self>) -> PyResult<f64> {
        Self::item(slf)?.extract()
    }

    fn __complex__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyComplex>> {
        let number: c128 = Self::read(slf, |x| x.detach().cast(DType::C128)?.item())?;
        Ok(PyComplex::from_doubles(slf.py(), number.re, number.im))
    }

    fn __index__(slf: &Bound<'_, Self>) -> PyResult<i64> {
        if slf.try_borrow()?.0.ndim() > 0 {
            return Err(PyTypeError::new_err("only a 0-d tensor is an integer"));
        }
        Self::read(slf, Tensor::item)
    }

    fn __format__(slf: &Bound<'_, Self>, spec: &str) -> PyResult<String> {
        if spec.is_empty() {
            return Self::__str__(slf);
        }
        Self::item(slf)?.call_method1("__format__", (spec,))?.extract()
    }

    fn __str__(slf: &Bound<'_, Self>) -> PyResult<String> {
        match import(slf)? {
            Value::Traced(symbol) => Ok(symbol.to_string()),
            Value::Eager(_) => Self::read(slf, |x| Ok(x.to_string())),
        }
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        match import(slf)? {
            Value::Traced(symbol) => Ok(format!("Traced: {symbol}")),
            Value::Eager(_) => Self::read(slf, |x| Ok(format!("{x:?}"))),
        }
    }

    /// What a notebook shows of a sparse matrix: its pattern.
    fn _repr_svg_(slf: &Bound<'_, Self>) -> PyResult<Option<String>> {
        let x = import(slf)?;
        if x.is_traced() || !x.is_sparse() || x.ndim() != 2 {
            return Ok(None);
        }
        run(slf.py(), || Ok(Some(tenuis::io::spy(&*x.peek()?)?.to_string())))
    }

    #[pyo3(signature = (*, api_version = None) -> "typing.Any")]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> PyResult<Bound<'py, PyModule>> {
        let _ = api_version;
        py.import("tenuis")
    }
}

/// An iterator over the slices of a tensor along its first axis.
#[pyclass(name = "_Rows", module = "tenuis._native")]
pub(crate) struct Rows {
    of: Value,
    left: std::ops::Range<usize>,
}

#[pymethods]
impl Rows {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<View> {
        let row = self.left.next().ok_or_else(|| PyStopIteration::new_err(()))?;
        run_if_small(py, !self.of.is_sparse(), || self.of.select(row, 0).map(PyTensor))
    }
}
