//! Dtypes are NumPy's. It has no `bfloat16`, for which that name stands.

use pyo3::exceptions::PyTypeError;
use pyo3::inspect::PyStaticExpr;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use tenuis::DType;

use crate::args::{argument, hint};
use crate::convert::numpy;

const NAMES: [(DType, &str); 12] = [
    (DType::F32, "float32"),
    (DType::F64, "float64"),
    (DType::I64, "int64"),
    (DType::I32, "int32"),
    (DType::Bool, "bool"),
    (DType::I16, "int16"),
    (DType::I8, "int8"),
    (DType::U8, "uint8"),
    (DType::F16, "float16"),
    (DType::BF16, "bfloat16"),
    (DType::C64, "complex64"),
    (DType::C128, "complex128"),
];

/// A dtype as an argument or a result.
#[derive(Clone, Copy)]
pub(crate) struct PyDType(pub(crate) DType);

/// The object that stands for each dtype.
fn objects(py: Python<'_>) -> PyResult<&[(DType, Py<PyAny>)]> {
    static OBJECTS: PyOnceLock<Vec<(DType, Py<PyAny>)>> = PyOnceLock::new();
    let object = |(dtype, name)| match dtype {
        DType::BF16 => Ok((dtype, PyString::intern(py, name).into_any().unbind())),
        _ => Ok((dtype, numpy(py)?.dtype.call1(py, (name,))?)),
    };
    OBJECTS.get_or_try_init(py, || NAMES.into_iter().map(object).collect()).map(Vec::as_slice)
}

/// Ours for a `numpy.dtype` in the machine's byte order, if we have one.
#[inline]
pub(crate) fn native_dtype(given: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
    let mut known = objects(given.py())?.iter().filter(|known| known.0 != DType::BF16);
    let found = known.clone().find(|known| given.is(&known.1));
    Ok(found.or_else(|| known.find(|known| given.eq(&known.1).unwrap_or(false))).map(|it| it.0))
}

argument!(PyDType, hint!("DTypeLike"), |object| {
    let py = object.py();
    let known = |given: &Bound<'_, PyAny>| {
        PyResult::Ok(objects(py)?.iter().find(|(_, known)| given.is(known)).map(|it| Self(it.0)))
    };
    if let Some(dtype) = known(&object)? {
        return Ok(dtype);
    }
    if object.cast::<PyString>().is_ok_and(|name| *name == "bfloat16") {
        return Ok(Self(DType::BF16));
    }
    let dtype = numpy(py)?.dtype.bind(py).call1((object,))?;
    if let Some(dtype) = known(&dtype)? {
        return Ok(dtype);
    }
    let name: String = dtype.getattr("name")?.extract()?;
    NAMES.iter().find(|known| known.1 == name).map(|known| Self(known.0)).ok_or_else(|| {
        let names = NAMES.map(|(_, name)| name).join(", ");
        PyTypeError::new_err(format!("the dtype {name} is none of {names}"))
    })
});

impl<'py> IntoPyObject<'py> for PyDType {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    const OUTPUT_TYPE: PyStaticExpr = hint!("DType");

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let found = objects(py)?.iter().find(|(dtype, _)| *dtype == self.0);
        Ok(found.expect("every dtype has a name").1.bind(py).clone())
    }
}
