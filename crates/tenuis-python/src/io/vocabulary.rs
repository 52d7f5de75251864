//! Ids that are text, and the rows that they get.

use std::sync::Arc;

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyString};
use tenuis::io::ids::{self as library, IdCounts, Ids, Vocabulary};
use tenuis_core::backend::resolve_position;

use crate::args::{argument, hint};
use crate::call::{raise, run};
use crate::convert::interop;
use crate::operations::functions;
use crate::value::Value;

/// A list of ids, which are text: `007` is not `7`. A missing id is the empty text.
///
/// Wherever ids are taken, an integer counts as its digits, and None or NaN as missing.
#[pyclass(name = "Ids", module = "tenuis.io.ids", frozen, sequence)]
pub(crate) struct PyIds(pub(super) Ids);

/// One id as an argument, which is spelled as a table's file would have it.
pub(crate) struct Id(String);

argument!(Id, hint!("Id"), |object| match object.cast::<PyString>() {
    Ok(text) => Ok(Self(text.to_str()?.to_owned())),
    Err(_) => interop(object.py())?.call_method1("id_text", (object,))?.extract().map(Self),
});

/// `Ids`, or a list, an array or a column of another library.
pub(crate) struct AnyIds(Py<PyIds>);

argument!(AnyIds, hint!("Ids"), |object| {
    if let Ok(ids) = object.cast::<PyIds>() {
        return Ok(Self(ids.to_owned().unbind()));
    }
    if object.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("this takes a list of ids, not one text"));
    }
    let items = match object.hasattr("tolist")? {
        true => object.call_method0("tolist")?,
        false => object.to_owned(),
    };
    let mut ids = Ids::default();
    for item in items.try_iter()? {
        ids.push(&item?.extract::<Id>()?.0).map_err(raise)?;
    }
    Py::new(object.py(), PyIds(ids)).map(Self)
});

#[pymethods]
impl PyIds {
    #[new]
    fn new(ids: AnyIds) -> Self {
        Self(ids.0.get().0.clone())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__(&self, position: i64) -> PyResult<&str> {
        let id = resolve_position(position, self.0.len()).and_then(|at| self.0.get(at));
        id.ok_or_else(|| {
            PyIndexError::new_err(format!("{} ids have no number {position}", self.0.len()))
        })
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.0.iter())?.try_iter()
    }

    /// A vector of each id's 64-bit key.
    fn keys(&self, py: Python<'_>) -> PyResult<Value> {
        run(py, || self.0.keys().map(Value::from))
    }

    /// A vector of which of so many buckets each id falls in.
    #[pyo3(signature = (buckets, seed = 0))]
    fn buckets(&self, py: Python<'_>, buckets: usize, seed: u64) -> PyResult<Value> {
        run(py, || self.0.buckets(buckets, seed).map(Value::from))
    }

    fn __getnewargs__(&self) -> (Vec<&str>,) {
        (self.0.iter().collect(),)
    }
}

/// Gives a row to each id that appears at least `min_count` times, in the order of first
/// appearance. One more row, the last, serves every other id and the missing ones.
#[pyclass(name = "Vocabulary", module = "tenuis.io.ids", frozen)]
#[derive(Clone)]
pub(crate) struct PyVocabulary(pub(super) Arc<Vocabulary>);

#[pymethods]
impl PyVocabulary {
    #[new]
    #[pyo3(signature = (ids, min_count = 1))]
    fn new(py: Python<'_>, ids: AnyIds, min_count: u64) -> PyResult<Self> {
        run(py, || {
            let mut counts = IdCounts::new();
            counts.add(&ids.0.get().0)?;
            Ok(Self(counts.vocabulary(min_count)?.into()))
        })
    }

    /// The row that unknown and missing ids share.
    #[getter]
    fn unknown_row(&self) -> usize {
        self.0.unknown_row()
    }

    /// How many rows a table needs, the unknown one included.
    #[getter]
    fn table_rows(&self) -> usize {
        self.0.table_rows()
    }

    /// The row of an id, if it has one of its own.
    fn row(&self, id: Id) -> Option<usize> {
        self.0.row(&id.0)
    }

    /// A vector of each id's row, which for some may be the unknown one.
    fn rows(&self, py: Python<'_>, ids: AnyIds) -> PyResult<Value> {
        run(py, || self.0.rows(&ids.0.get().0).map(Value::from))
    }

    /// The id of a row. The unknown row has none, and nor has the -1 that fills up a short result.
    fn id(&self, row: i64) -> Option<&str> {
        self.0.id(row.try_into().ok()?)
    }

    /// The ids that have a row of their own, in the order of those.
    fn ids(&self) -> PyIds {
        PyIds(self.0.ids().clone())
    }

    fn __len__(&self) -> usize {
        self.0.ids().len()
    }

    /// The vocabulary as a vector of bytes, to be saved in the same file as a model's tensors.
    fn to_array(&self, py: Python<'_>) -> PyResult<Value> {
        run(py, || self.0.to_array().map(Value::from))
    }

    /// From what `to_array` gave.
    #[staticmethod]
    fn from_array(py: Python<'_>, array: Value) -> PyResult<Self> {
        run(py, || Ok(Self(Vocabulary::from_array(&*array.peek()?)?.into())))
    }

    fn __getnewargs__(&self) -> (PyIds,) {
        (self.ids(),)
    }
}

functions! {
    /// Ids that are text, and the rows of a table that they get.
    mod ids exports PyIds, PyVocabulary;

    /// The 64-bit key of an id: XXH3 of its UTF-8 bytes, as a signed integer.
    fn key(id: Id) -> i64, small if true => { Ok(library::key(&id.0)) }
}
