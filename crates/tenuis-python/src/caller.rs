//! What can be told of the Python code that made a call.

#![expect(unsafe_code, reason = "PyO3 has no safe form of these")]

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{ffi, intern};

/// Whether nothing but the interpreter's stack holds an object, so that it dies with this call.
pub(crate) fn is_temporary(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let py = object.py();
    // SAFETY: the object is alive, and this thread has the GIL.
    if unsafe { ffi::Py_REFCNT(object.as_ptr()) } > 1 {
        return Ok(false);
    }
    // From Python 3.14 on, the stack does not count what it has from a local variable.
    // SAFETY: that gives the running frame, which outlasts this call, or null.
    let frame = unsafe { Borrowed::from_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
    let Some(frame) = frame else { return Ok(false) };
    let locals = frame.getattr(intern!(py, "f_locals"))?;
    for local in locals.call_method0(intern!(py, "values"))?.try_iter()? {
        if local?.is(object) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The name of the module that the running code is in.
pub(crate) fn calling_module(py: Python<'_>) -> Option<Bound<'_, PyString>> {
    // SAFETY: that gives the globals of the running frame, which outlast this call, or null.
    let globals = unsafe { Borrowed::from_ptr_or_opt(py, ffi::PyEval_GetGlobals()) }?;
    let name = globals.cast::<PyDict>().ok()?.get_item(intern!(py, "__name__")).ok()??;
    name.cast_into().ok()
}
