//! LibSVM files.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use tenuis::io::libsvm::{self as library, ReadOptions, WriteOptions};
use tenuis::prelude::*;
use tenuis_core::ensure;

use crate::args::with;
use crate::call::run;
use crate::dtype::PyDType;
use crate::operations::functions;
use crate::value::Value;

/// The contents of a file, or one batch of them.
#[pyclass(module = "tenuis.io.libsvm", frozen, get_all, new = "from_fields")]
pub(crate) struct Dataset {
    /// A CSR matrix with a row for each example.
    features: Value,
    /// A vector of the labels as the file has them, or for a multilabel file a CSR matrix.
    labels: Value,
    /// A vector of each row's `qid`, if the file has them.
    query_ids: Option<Value>,
    /// How many entries were left out for lying beyond the `width`.
    dropped_entries: usize,
}

impl<Labels: Into<Array>> From<library::Dataset<Labels>> for Dataset {
    fn from(data: library::Dataset<Labels>) -> Self {
        Self {
            features: Array::from(data.features).into(),
            labels: data.labels.into().into(),
            query_ids: data.query_ids.map(Value::from),
            dropped_entries: data.dropped_entries,
        }
    }
}

/// The batches of a file. The last may be short.
#[pyclass(module = "tenuis.io.libsvm", frozen)]
pub(crate) struct Batches(Mutex<Box<dyn Iterator<Item = Result<Dataset>> + Send>>);

#[pymethods]
impl Batches {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Dataset> {
        let next =
            run(py, || self.0.lock().unwrap_or_else(PoisonError::into_inner).next().transpose());
        next?.ok_or_else(|| pyo3::exceptions::PyStopIteration::new_err(()))
    }
}

fn options(
    zero_based: bool,
    dtype: Option<PyDType>,
    width: Option<usize>,
    any_order: bool,
) -> ReadOptions {
    let dtype = dtype.map(|it| it.0);
    with!(ReadOptions::new().zero_based(zero_based).any_order(any_order), dtype, width)
}

functions! {
    /// LibSVM and SVMlight files: a label and sparse features on each line.
    mod libsvm exports Batches, Dataset;

    /// Reads a file, on all cores. Indices start at 1 and values are `float32`, unless it is told.
    ///
    /// `width` is the number of columns. A `multilabel` file has labels like `0,3,4`, below
    /// `classes`. `any_order` says that a line is one row, whatever the order of its features.
    fn read(
        path: PathBuf,
        zero_based: bool = false,
        dtype: Option<PyDType> = None,
        width: Option<usize> = None,
        multilabel: bool = false,
        classes: Option<usize> = None,
        any_order: bool = false,
    ) -> Dataset {
        ensure!(multilabel || classes.is_none(), Value, "`classes` is for a `multilabel` file");
        let options = options(zero_based, dtype, width, any_order);
        match multilabel {
            true => with!(options.multilabel(), classes).read(path).map(Dataset::from),
            false => options.read(path).map(Dataset::from),
        }
    }

    /// Reads a file `rows` at a time, so that it need not fit in memory; see `read`.
    fn batches(
        path: PathBuf,
        rows: usize,
        zero_based: bool = false,
        dtype: Option<PyDType> = None,
        width: Option<usize> = None,
        multilabel: bool = false,
        classes: Option<usize> = None,
        any_order: bool = false,
    ) -> Batches {
        ensure!(multilabel || classes.is_none(), Value, "`classes` is for a `multilabel` file");
        let options = options(zero_based, dtype, width, any_order);
        Ok(Batches(Mutex::new(match multilabel {
            true => Box::new(
                with!(options.multilabel(), classes)
                    .batches(path, rows)?
                    .map(|it| it.map(Dataset::from)),
            ),
            false => Box::new(options.batches(path, rows)?.map(|it| it.map(Dataset::from))),
        })))
    }

    /// Writes a matrix and its labels: a vector, or a matrix that is 1 at each row's classes.
    fn write(
        path: PathBuf,
        features: Value,
        labels: Value,
        zero_based: bool = false,
        query_ids: Option<Value> = None,
    ) -> () {
        let query_ids = query_ids.map(|ids| Array::from(ids.tensor()?).into_dense()).transpose()?;
        let options = with!(WriteOptions::new().zero_based(zero_based), query_ids);
        options.write(path, &*features.peek()?, &*labels.peek()?)
    }
}
