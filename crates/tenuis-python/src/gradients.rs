//! Parameters and their gradients.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tenuis::prelude::*;

use crate::args::{Arrays, View};
use crate::call::{PAUSES, run, run_if_small};
use crate::convert::import;
use crate::dtype::PyDType;
use crate::tensor::PyTensor;
use crate::value::Value;

/// A new parameter with a copy of `value`: a tensor that gradients are taken for, and that
/// optimizers update. It keeps its identity through their steps, and through assignments under
/// `no_grad`.
#[pyfunction]
#[pyo3(signature = (value, /, dtype = None))]
pub(crate) fn param(py: Python<'_>, value: Value, dtype: Option<PyDType>) -> PyResult<Value> {
    run(py, || {
        let value = value.detach().cast(dtype.map_or(value.dtype(), |it| it.0))?;
        Ok(Tensor::param(value.tensor()?).into())
    })
}

/// The gradient of the single number `y` with respect to each tensor of the list `wrt`.
///
/// Unlike `backward` it frees nothing, takes intermediate results as well as parameters, can be
/// differentiated again, and works in compiled functions.
#[pyfunction]
pub(crate) fn grad(py: Python<'_>, y: Value, wrt: Arrays) -> PyResult<Vec<Value>> {
    run(py, || tenuis::grad(&y, &Vec::from_iter(&wrt.0)))
}

/// Inside `with no_grad():` this thread records nothing, and may assign to parameters.
/// `@no_grad()` does that for each call of a function.
#[pyclass(name = "no_grad", module = "tenuis", frozen)]
pub(crate) struct NoGrad;

#[pymethods]
impl NoGrad {
    #[new]
    fn new() -> Self {
        Self
    }

    #[pyo3(signature = (function: "tenuis.typing.Function") -> "tenuis.typing.Function")]
    fn __call__<'py>(&self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        function.py().import("tenuis._model")?.call_method1("without_gradients", (function,))
    }

    fn __enter__(&self) {
        PAUSES.set(PAUSES.get() + 1);
    }

    #[pyo3(signature = (*_exception: "object"))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        PAUSES.set(PAUSES.get().saturating_sub(1));
    }
}

/// The gradient of each parameter that a loss depends on: `grads[w]`.
///
/// That of a sparse parameter has its pattern, and that of a dense one is dense or row-sparse.
#[pyclass(name = "Gradients", module = "tenuis")]
pub(crate) struct PyGradients(pub(crate) Gradients);

#[pymethods]
impl PyGradients {
    #[new]
    fn new() -> Self {
        Self(Gradients::default())
    }

    /// A parameter's gradient, or None if it has none.
    fn get(&self, py: Python<'_>, param: Value) -> PyResult<Option<Value>> {
        run(py, || Ok(self.0.try_get(&*param.peek()?)?.cloned().map(Value::from)))
    }

    fn __getitem__(&self, py: Python<'_>, param: Value) -> PyResult<Value> {
        let none = || PyKeyError::new_err("this tensor is no parameter that the loss depends on");
        self.get(py, param)?.ok_or_else(none)
    }

    fn __setitem__(&mut self, py: Python<'_>, param: Value, gradient: Value) -> PyResult<()> {
        run(py, || self.0.set(&*param.peek()?, &gradient.tensor()?))
    }

    fn __contains__(&self, py: Python<'_>, param: Value) -> PyResult<bool> {
        Ok(self.get(py, param)?.is_some())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Adds the gradients of another loss, at the cost of their size.
    fn accumulate(slf: &Bound<'_, Self>, other: &Bound<'_, Self>) -> PyResult<()> {
        let other = other.try_borrow()?.0.clone();
        let own = &mut slf.try_borrow_mut()?.0;
        run(slf.py(), || own.accumulate(other))
    }

    /// Takes out the gradients of some parameters, to be clipped or applied apart from the rest.
    fn split_off(&mut self, py: Python<'_>, params: Arrays) -> PyResult<Self> {
        run(py, || Ok(Self(self.0.split_off(&params.tensors()?))))
    }

    /// Multiplies every gradient by a number.
    fn scale(&mut self, py: Python<'_>, factor: f64) -> PyResult<()> {
        run(py, || self.0.scale(factor))
    }

    /// The Euclidean norm of all gradients together.
    fn norm(&self, py: Python<'_>) -> PyResult<f64> {
        run(py, || self.0.norm())
    }

    /// Scales the gradients down, if need be, to a norm of `limit`. Gives the norm that they had.
    fn clip_norm(&mut self, py: Python<'_>, limit: f64) -> PyResult<f64> {
        run(py, || self.0.clip_norm(limit))
    }

    /// Limits every element to the range from `-limit` to `limit`.
    fn clip_value(&mut self, py: Python<'_>, limit: f64) -> PyResult<()> {
        run(py, || self.0.clip_value(limit))
    }
}

#[pymethods]
impl PyTensor {
    /// Whether it is a parameter.
    #[getter]
    fn is_param(&self) -> bool {
        matches!(&self.0, Value::Eager(tensor) if tensor.is_param())
    }

    /// Whether it is a parameter or was computed from one, so that gradients flow through it.
    #[getter]
    fn requires_grad(&self) -> bool {
        matches!(&self.0, Value::Eager(tensor) if tensor.requires_grad())
    }

    /// The same values, through which no gradient flows.
    fn detach(&self, py: Python<'_>) -> PyResult<View> {
        run_if_small(py, true, || Ok(Self(self.0.detach())))
    }

    /// The gradient of this single number for each parameter that it depends on.
    ///
    /// This frees what the operations saved, so it can be called once; see `grad`.
    fn backward(slf: &Bound<'_, Self>) -> PyResult<PyGradients> {
        let loss = import(slf)?;
        run(slf.py(), || loss.peek()?.backward().map(PyGradients))
    }
}
