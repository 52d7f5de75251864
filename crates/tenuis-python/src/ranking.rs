//! Retrieval, negative sampling and quantised tables.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, type_hint_union};
use tenuis::prelude::*;
use tenuis::rank::{self as library, Items};

use crate::args::{Lens, PyDevice, argument, with};
use crate::call::{raise, run};
use crate::methods::methods;
use crate::nn::args::{aggregation, bags};
use crate::optim::owned_arrays;
use crate::random::PyGenerator;
use crate::value::Value;

/// The name of a table in its pickle.
const PICKLED: &str = "table";

/// A matrix or a quantised table.
pub(crate) enum Table {
    Plain(Value),
    Quantized(library::QuantizedTable),
}

argument!(
    Table,
    type_hint_union!(Value::INPUT_TYPE, <QuantizedTable as IntoPyObject>::OUTPUT_TYPE),
    |object| match object.cast::<QuantizedTable>() {
        Ok(table) => Ok(Self::Quantized(table.get().0.clone())),
        Err(_) => object.extract().map(Self::Plain),
    }
);

impl Table {
    fn with<T>(&self, work: impl FnOnce(Items<'_>) -> Result<T>) -> Result<T> {
        match self {
            Self::Plain(matrix) => work(Items::from(&*matrix.peek()?)),
            Self::Quantized(table) => work(table.into()),
        }
    }
}

/// Finds the `k` largest of each row of `queries @ items.T`, exactly, and never holds them all.
///
/// It leaves out each query's entries of `excluding`, a `[queries, items]` matrix. Of equal scores
/// the lower item ranks first.
#[pyclass(module = "tenuis.rank", frozen)]
pub(crate) struct Retrieval(library::Retrieval);

#[pymethods]
impl Retrieval {
    #[new]
    #[pyo3(signature = (k, excluding = None))]
    fn new(py: Python<'_>, k: usize, excluding: Option<Value>) -> PyResult<Self> {
        run(py, || {
            let excluding = excluding.map(|seen| seen.detach().tensor()).transpose()?;
            let excluding = excluding.as_ref();
            Ok(Self(with!(library::Retrieval::top(k), excluding)))
        })
    }
}

/// A row for each query, from its best item down.
#[pyclass(module = "tenuis.rank", frozen, get_all, new = "from_fields")]
pub(crate) struct Best {
    /// The items' numbers, and -1 where a query has run out of items.
    items: Value,
    /// Their scores, and -∞ there.
    scores: Value,
}

methods! {
    impl Retrieval, |slf| &slf.get().0;

    /// The best items for each query, in order. Both matrices may have any format.
    fn search(retrieval, queries: Value, items: Table) -> Best {
        let best = items.with(|items| retrieval.search(&*queries.peek()?, items))?;
        Ok(Best { items: best.items.into(), scores: best.scores.into() })
    }

    /// A `[queries, items]` CSR matrix of each query's best scores other than 0.
    fn neighbors(retrieval, queries: Value, items: Table) -> Value {
        items.with(|items| retrieval.neighbors(&*queries.peek()?, items)).map(Value::from)
    }
}

/// Draws, for rows of a `[users, items]` matrix, items that those rows have no entry for.
///
/// A row that has every item gives the id `padding`, or without one an error.
#[pyclass(module = "tenuis.rank", frozen)]
pub(crate) struct NegativeSampler(library::NegativeSampler);

impl NegativeSampler {
    fn of(
        py: Python<'_>,
        seen: Value,
        padding: Option<i64>,
        new: impl FnOnce(&Tensor) -> Result<library::NegativeSampler> + Send,
    ) -> PyResult<Self> {
        run(py, || Ok(Self(with!(new(&seen.tensor()?)?, padding))))
    }
}

#[pymethods]
impl NegativeSampler {
    /// Each item that a row lacks is as likely as the others.
    #[staticmethod]
    #[pyo3(signature = (seen, padding = None))]
    fn uniform(py: Python<'_>, seen: Value, padding: Option<i64>) -> PyResult<Self> {
        Self::of(py, seen, padding, library::NegativeSampler::uniform)
    }

    /// An item weighs the number of rows that have it, to a power such as 0.75.
    #[staticmethod]
    #[pyo3(signature = (seen, power, padding = None))]
    fn by_popularity(
        py: Python<'_>,
        seen: Value,
        power: f64,
        padding: Option<i64>,
    ) -> PyResult<Self> {
        Self::of(py, seen, padding, |seen| library::NegativeSampler::by_popularity(seen, power))
    }

    /// Each item has a weight of your choice. One of 0 is never drawn.
    #[staticmethod]
    #[pyo3(signature = (seen, weights, padding = None))]
    fn weighted(
        py: Python<'_>,
        seen: Value,
        weights: Value,
        padding: Option<i64>,
    ) -> PyResult<Self> {
        Self::of(py, seen, padding, |seen| {
            library::NegativeSampler::weighted(seen, &weights.tensor()?)
        })
    }
}

methods! {
    impl NegativeSampler, |slf| &slf.get().0;

    /// Draws `shape` items for each of `rows`.
    fn sample(
        sampler,
        rows: Value,
        shape: Lens = (Lens::default()),
        generator: Option<&mut PyGenerator> = None,
    ) -> Value {
        match generator {
            Some(own) => sampler.sample_with(&rows.tensor()?, shape.0, &mut own.0),
            None => sampler.sample(&rows.tensor()?, shape.0),
        }
        .map(Value::from)
    }
}

/// A trained embedding table in 8 or 4 `bits` a number, for serving.
#[pyclass(module = "tenuis.rank", frozen)]
pub(crate) struct QuantizedTable(library::QuantizedTable);

#[pymethods]
impl QuantizedTable {
    #[new]
    fn new(py: Python<'_>, table: Value, bits: u32) -> PyResult<Self> {
        run(py, || library::QuantizedTable::new(&*table.peek()?, bits).map(Self))
    }

    /// Loads what `save` wrote, to the CPU.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || library::QuantizedTable::load(path).map(Self))
    }

    #[staticmethod]
    fn _from_arrays(py: Python<'_>, arrays: Vec<(String, Value)>) -> PyResult<Self> {
        run(py, || library::QuantizedTable::from_arrays(&owned_arrays(arrays)?, PICKLED).map(Self))
    }

    #[pyo3(signature = () -> "tuple[typing.Any, ...]")]
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let arrays = slf.get().0.to_arrays(PICKLED).map_err(raise)?.into_iter();
        let arrays = Vec::from_iter(arrays.map(|(name, array)| (name, Value::from(array))));
        (slf.getattr("_from_arrays")?, (arrays,)).into_bound_py_any(slf.py())
    }

    /// The numbers of rows and of columns.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    /// The bits of a number: 8 or 4.
    #[getter]
    fn bits(&self) -> u32 {
        self.0.bits()
    }

    /// The bytes that it takes.
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.nbytes()
    }
}

methods! {
    impl QuantizedTable, |slf| &slf.get().0;

    /// Saves it as safetensors.
    fn save(table, path: PathBuf) -> () { table.save(path) }

    /// The table on a device.
    fn to_device(table, device: PyDevice) -> QuantizedTable {
        table.to(&device.0).map(QuantizedTable)
    }

    /// The whole table as `float32`.
    fn dequantize(table) -> Value { table.dequantize().map(Value::from) }

    /// The `float32` row for each id, as `nn.embedding` gives it.
    fn embedding(table, ids: Value, padding: Option<i64> = None) -> Value {
        table.embedding(&ids.tensor()?, padding).map(Value::from)
    }

    /// A row for each bag, as `nn.embedding_bag` gives it.
    fn embedding_bag(
        table,
        ids: Value,
        how: &str,
        offsets: Option<Value> = None,
        weights: Option<Value> = None,
        padding: Option<i64> = None,
    ) -> Value {
        let [offsets, weights] = [offsets, weights].map(|it| it.map(|it| it.tensor()).transpose());
        let (ids, offsets, weights) = (ids.tensor()?, offsets?, weights?);
        let bags = bags(&ids, offsets.as_ref(), weights.as_ref(), padding);
        table.embedding_bag(bags, aggregation(how)?).map(Value::from)
    }
}

/// What a recommender needs around its model.
#[pymodule(submodule)]
pub(crate) mod rank {
    #[pymodule_export]
    use super::{Best, NegativeSampler, QuantizedTable, Retrieval};
}
