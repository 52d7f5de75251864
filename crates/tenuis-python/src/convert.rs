//! Tensors from other libraries' arrays, and back. `tenuis/_interop.py` knows those libraries.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyDict, PyInt, PyList, PyString, PyTuple};
use tenuis::prelude::*;
use tenuis_core::backend::named;
use tenuis_sparse::backend::Components;

use crate::args::{Lens, Named, PyDevice, View};
use crate::buffer::{borrow, give, lend, mark_as_bfloat16};
use crate::call::{PAUSES, is_small, raise, run, run_if_small};
use crate::caller::calling_module;
use crate::dtype::PyDType;
use crate::tensor::PyTensor;
use crate::value::{Value, watched};

/// What we use of NumPy.
pub(crate) struct NumPy {
    pub(crate) asarray: Py<PyAny>,
    pub(crate) dtype: Py<PyAny>,
    pub(crate) generic: Py<PyAny>,
    pub(crate) ndarray: Py<PyAny>,
}

pub(crate) fn numpy(py: Python<'_>) -> PyResult<&NumPy> {
    static NUMPY: PyOnceLock<NumPy> = PyOnceLock::new();
    NUMPY.get_or_try_init(py, || {
        let module = py.import("numpy")?;
        let [asarray, dtype, generic, ndarray] = ["asarray", "dtype", "generic", "ndarray"]
            .map(|it| module.getattr(it).map(Bound::unbind));
        Ok(NumPy { asarray: asarray?, dtype: dtype?, generic: generic?, ndarray: ndarray? })
    })
}

pub(crate) fn interop(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("tenuis._interop").map(Bound::unbind))?.bind(py))
}

/// The method of its right operand that each of NumPy's operators stands for.
fn reflected(py: Python<'_>) -> PyResult<&Bound<'_, PyDict>> {
    static METHODS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let look_up = || PyResult::Ok(interop(py)?.getattr("REFLECTED")?.cast_into()?.unbind());
    Ok(METHODS.get_or_try_init(py, look_up)?.bind(py))
}

/// Whatever [`asarray`] takes, without a copy if that can be.
#[inline]
pub(crate) fn import(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    match object.cast_exact::<PyTensor>() {
        Ok(tensor) => Ok(tensor.try_borrow()?.0.clone()),
        Err(_) => import_foreign(object),
    }
}

fn import_foreign(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Some(dense) = borrow(object, None)? {
        return Ok(dense.into());
    }
    let tensor = interop(object.py())?.call_method1("to_tensor", (object,))?;
    Ok(tensor.cast::<PyTensor>()?.try_borrow()?.0.clone())
}

/// A tensor from a NumPy array, a SciPy sparse array, nested lists, or anything with DLPack.
///
/// Dense elements and sparse values are shared where their dtype allows, so later changes to them
/// show in the tensor, which never writes to them. `copy=True` copies them, and `copy=False`
/// refuses to. The indices of a sparse array are always copied.
#[pyfunction]
#[pyo3(signature = (
    obj: "tenuis.typing.ArrayLike", /, dtype = None, *, device = None, copy = None, format = None
))]
pub(crate) fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<PyDType>,
    device: Option<PyDevice>,
    copy: Option<bool>,
    format: Option<Named<Format>>,
) -> PyResult<Bound<'py, PyTensor>> {
    let (py, tensor) = (obj.py(), obj.cast_exact::<PyTensor>());
    let is_literal = obj.is_instance_of::<PyList>()
        || obj.is_instance_of::<PyTuple>()
        || obj.is_instance_of::<PyInt>();
    let given = match dtype.filter(|dtype| is_literal && dtype.0.is_integer()) {
        // A cast would wrap a number that does not fit.
        Some(dtype) => import(&interop(py)?.call_method1("from_lists", (obj, dtype))?)?,
        None => import(obj)?,
    };
    let dtype = dtype.map_or(given.dtype(), |it| it.0);
    let device = device.map_or_else(|| given.device().clone(), |it| it.0);
    let format = format.map_or(given.format(), |it| it.0);
    let converts = (dtype, &device, format) != (given.dtype(), given.device(), given.format());
    let is_shared = tensor.is_ok() || given.is_borrowed() || given.shape().contains(&0);
    if copy == Some(false) && (converts || !is_shared) {
        return Err(PyValueError::new_err("asarray: this takes a copy, but `copy` is False"));
    }
    if !converts && copy != Some(true) {
        return tensor.map_or_else(|_| Bound::new(py, PyTensor(given)), |it| Ok(it.clone()));
    }
    let value = run_if_small(py, is_small(&given), || {
        let value = given.cast(dtype)?.to(&device)?;
        let value = if format == value.format() { value } else { value.to_format(format)? };
        if copy == Some(true) { independent(&value) } else { Ok(value) }
    })?;
    Bound::new(py, PyTensor(value))
}

/// An equal value that changes apart from this one, and through which gradients flow.
pub(crate) fn independent(value: &Value) -> Result<Value> {
    match value {
        Value::Eager(tensor) if !tensor.requires_grad() => value.copied(),
        // A clone would be the same parameter.
        Value::Eager(tensor) if tensor.is_param() => value.try_mul(1)?.cast(value.dtype()),
        _ => Ok(value.clone()),
    }
}

/// A `bfloat16` tensor on the memory of an `int16` array.
#[pyfunction(name = "_from_bfloat16_bits")]
pub(crate) fn from_bfloat16_bits(bits: &Bound<'_, PyAny>) -> PyResult<View> {
    let dense = borrow(bits, Some(DType::BF16))?.filter(|dense| dense.dtype() == DType::BF16);
    dense
        .map(|dense| PyTensor(dense.into()))
        .ok_or_else(|| PyTypeError::new_err("no aligned int16"))
}

/// A tensor from the parts of a format, such as `"csr"`, which are checked.
///
/// Indices may be in any order, and repeated ones add up. They are copied, and the values are
/// shared. Blocks have the shape that `values` gives them. No gradient flows to the values: for
/// that, see `from_coordinates` and `with_values`.
#[pyfunction]
#[pyo3(signature = (format, shape, values, indices = None, indptr = None))]
pub(crate) fn from_parts(
    py: Python<'_>,
    format: String,
    shape: Lens,
    values: Value,
    indices: Option<Value>,
    indptr: Option<Value>,
) -> PyResult<View> {
    run(py, || {
        let dense = |value: &Value| value.peek()?.as_array().clone().into_dense();
        let copy = |part: Option<Value>| part.map(|it| dense(&it.copied()?)).transpose();
        let (shape, mut values) = (shape.0.to_vec(), dense(&values)?);
        if let Some(offsets) = &indptr {
            values = watched(values, dense(offsets)?)?;
        }
        let parts =
            Components { format, shape, indptr: copy(indptr)?, indices: copy(indices)?, values };
        Ok(PyTensor(parts.assemble_unsorted()?.into()))
    })
}

/// The elements on the host, with any zeros filled in.
fn on_host(py: Python<'_>, value: Value) -> PyResult<Dense> {
    let is_ready = !value.is_sparse() && value.device().is_cpu();
    run_if_small(py, is_ready, move || {
        value.peek()?.as_array().clone().into_dense()?.to(&Device::cpu())
    })
}

/// A read-only NumPy array that shares the elements, or a writable one that does not.
pub(crate) fn to_numpy(
    py: Python<'_>,
    value: Value,
    is_writable: bool,
) -> PyResult<Bound<'_, PyAny>> {
    let mut dense = on_host(py, value)?;
    if dense.dtype() == DType::BF16 {
        dense = run(py, || dense.cast(DType::F32))?;
    }
    // What nothing else shares was made for this call.
    if is_writable || dense.owns_storage() { give(py, dense) } else { lend(py, dense) }
}

/// What a message calls the library whose code is running, if that makes arrays of its arguments
/// unasked. A sparse tensor then becomes dense only as the fallback policy allows.
fn converting_library(py: Python<'_>) -> Option<&'static str> {
    match calling_module(py)?.to_str().ok()?.split_once('.')? {
        ("scipy", _) => Some("SciPy, unless it is given `to_scipy()`,"),
        ("sklearn", _) => Some("scikit-learn, unless it is given `to_scipy()`,"),
        ("tenuis", "_interop") => Some("a function of NumPy"),
        _ => None,
    }
}

#[pymethods]
impl PyTensor {
    #[pyo3(signature = (dtype = None, copy = None) -> "tenuis.typing.NDArray")]
    fn __array__<'py>(
        slf: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut value) = (slf.py(), import(slf)?);
        let library = converting_library(py);
        if library.is_some() && interop(py)?.call_method0("is_tried_as_operand")?.is_truthy()? {
            // To SciPy an array of one object means that the operator is its operand's to compute.
            return numpy(py)?.asarray.bind(py).call1((py.None(),));
        }
        // NumPy and SciPy call this unasked, as in `np.dot(x, w) + b`, which would train only `b`.
        if PAUSES.get() == 0 && matches!(&value, Value::Eager(it) if it.requires_grad()) {
            return Err(PyTypeError::new_err(
                "no gradient flows through NumPy or SciPy; use a function of tenuis, pass the \
                 other operand through `tenuis.asarray`, or call `detach` for the values alone",
            ));
        }
        let is_shared =
            !value.is_sparse() && value.device().is_cpu() && value.dtype() != DType::BF16;
        if copy == Some(false) && !is_shared {
            return Err(PyValueError::new_err(
                "NumPy needs a copy of this tensor, but `copy` is False",
            ));
        }
        if let Some(library) = library.filter(|_| value.is_sparse()) {
            value = run(py, || named(library, || value.densified()))?;
        }
        let array = to_numpy(py, value, copy == Some(true))?;
        let Some(dtype) = dtype else { return Ok(array) };
        let options = PyDict::new(py);
        options.set_item("copy", copy.filter(|copy| !copy))?;
        numpy(py)?.asarray.bind(py).call((array, dtype), Some(&options))
    }

    #[pyo3(signature = (*args: "typing.Any", **options: "typing.Any") -> "typing.Any")]
    fn __array_ufunc__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = slf.py();
        // NumPy turns `array + tensor` into such a call.
        if options.is_none()
            && args.len() == 4
            && let left = args.get_item(2)?
            && !left.is_exact_instance_of::<Self>()
            && args.get_borrowed_item(1)?.extract::<&str>()? == "__call__"
            && let Some(name) = reflected(py)?.get_item(args.get_borrowed_item(0)?)?
            && let result = slf.call_method1(name.cast::<PyString>()?, (left,))?
            && !result.is(py.NotImplemented())
        {
            return Ok(result);
        }
        interop(py)?.call_method("apply_ufunc", args, options)
    }

    /// The tensor as a NumPy array, with any zeros filled in; `bfloat16` becomes `float32`.
    ///
    /// The array shares a dense tensor's memory and is read-only, unless `copy` is true. It stays
    /// as it is when the tensor changes.
    #[pyo3(signature = (*, copy = false) -> "tenuis.typing.NDArray")]
    fn to_numpy<'py>(slf: &Bound<'py, Self>, copy: bool) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(slf.py(), import(slf)?, copy)
    }

    /// The tensor as a SciPy sparse array, in its own format if SciPy has that, and else as CSR or
    /// COO.
    ///
    /// The indices are copied. The values are shared and read-only, unless `copy` is true.
    #[pyo3(signature = (*, copy = false) -> "typing.Any")]
    fn to_scipy<'py>(slf: &Bound<'py, Self>, copy: bool) -> PyResult<Bound<'py, PyAny>> {
        interop(slf.py())?.call_method1("to_scipy", (slf, copy))
    }

    /// Lends the elements of a dense tensor to another library, which must not write to them.
    #[pyo3(signature = (**options: "typing.Any") -> "typing.Any")]
    fn __dlpack__<'py>(
        slf: &Bound<'py, Self>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        interop(slf.py())?.call_method("to_dlpack", (slf,), options)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        // A tensor on a GPU is lent by way of the host.
        (1, 0)
    }

    #[pyo3(signature = () -> "tuple[typing.Any, ...]")]
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        Ok(interop(slf.py())?.call_method1("reduce", (slf,))?.cast_into()?)
    }

    /// The values, indices and offsets as they are stored, duplicates included.
    fn _parts(&self) -> PyResult<(View, Option<View>, Option<View>)> {
        let Components { values, indices, indptr, .. } =
            Components::of(self.0.peek().map_err(raise)?.as_array());
        let view = |dense: Dense| PyTensor(dense.into());
        Ok((view(values), indices.map(view), indptr.map(view)))
    }

    /// Makes the tensor borrow its own elements, which a library that may write to them is about to
    /// get. Integers that are shared may be checked indices elsewhere, so those are copied if that
    /// is allowed.
    fn _expect_writes(&mut self, py: Python<'_>, may_be_copied: bool) -> PyResult<()> {
        let Value::Eager(tensor) = &self.0 else { return Ok(()) };
        let is_ours = !(tensor.requires_grad() || self.0.is_borrowed());
        let dense = tensor.as_array().as_dense().filter(|it| is_ours && it.device().is_cpu());
        let dense = dense.filter(|it| it.dtype() != DType::Bool && it.layout().size() > 0);
        let Some(dense) = dense else { return Ok(()) };
        let dtype = dense.dtype();
        let dense = match may_be_copied && dtype.is_integer() && !dense.owns_storage() {
            true => run(py, || dense.copied(dtype))?,
            false => dense.clone(),
        };
        if let Some(borrowed) = borrow(&lend(py, dense)?, Some(dtype))? {
            self.0 = borrowed.into();
        }
        Ok(())
    }

    /// The DLPack capsule of a `bfloat16` tensor. `export` makes that of an `int16` array of its
    /// bits.
    #[pyo3(signature = (export: "typing.Callable[..., typing.Any]") -> "typing.Any")]
    fn _lend_bits<'py>(
        slf: &Bound<'py, Self>,
        export: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let capsule =
            export.call1((lend(slf.py(), on_host(slf.py(), import(slf)?)?)?,))?.cast_into()?;
        mark_as_bfloat16(&capsule).map(|()| capsule)
    }
}
