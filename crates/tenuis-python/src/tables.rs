//! The tables of `tenuis.tables`. The ids of one that grows are part of its weight.

use pyo3::prelude::*;
use tenuis::prelude::*;
use tenuis::tables::{GrowingTable, JoinedTables};
use tenuis_autograd::backend::{RowKeys, Visit};

use crate::args::with;
use crate::call::{raise, run};
use crate::model::with_tensors;
use crate::nn::args::{aggregation, bags, field, mode_of};
use crate::nn::layer::{blank, tensors};
use crate::tensor::PyTensor;
use crate::value::Value;

/// Lends a Python table's weight to one of the library's with the same settings.
fn with_table<T: Send>(
    object: &Bound<'_, PyAny>,
    changes: bool,
    work: impl FnOnce(&mut GrowingTable) -> Result<T> + Send,
) -> PyResult<T> {
    let weight: Bound<'_, PyTensor> = field!(object.weight);
    let (columns, padding) = (field!(object.columns), field!(object.padding));
    let mut table = with!(GrowingTable::new(0, 0).map_err(raise)?, columns, padding)
        .init_bound(field!(object.init_bound));
    let lent = |weight: &mut Tensor| {
        let mut swap = |table: &mut GrowingTable| {
            let mut own = Vec::new();
            table.list_mut(&mut own);
            std::mem::swap(own[0], weight);
        };
        swap(&mut table);
        let result = work(&mut table);
        swap(&mut table);
        result
    };
    if changes {
        return with_tensors(object.py(), [&weight], |mut weights| lent(weights[0]));
    }
    // A clone will do, so threads can share the table.
    let weight: Value = weight.extract()?;
    run(object.py(), || lent(&mut weight.tensor()?))
}

/// The library's struct for a Python `JoinedTables`.
fn joined(object: &Bound<'_, PyAny>) -> PyResult<JoinedTables<Value>> {
    let (mut tables, mut own) = (blank(|| JoinedTables::new(&[0], 0))?, Vec::new());
    tables.list_mut(&mut own);
    (*own[0], *own[1]) = (field!(object.weight), field!(object.offsets));
    let padding = field!(object.padding);
    Ok(with!(tables, padding))
}

/// What the classes of `tenuis.tables` call.
#[pymodule(submodule)]
pub(crate) mod tables {
    use super::*;

    /// The weight of an empty table.
    #[pyfunction]
    fn new(py: Python<'_>, width: usize, seed: u64, columns: Option<usize>) -> PyResult<Value> {
        run(py, || Ok(with!(GrowingTable::new(width, seed)?, columns).weight().clone().into()))
    }

    /// How many rows of a weight have ids, if it is that of a table.
    #[pyfunction]
    fn rows(weight: &PyTensor) -> Option<usize> {
        let Value::Eager(weight) = &weight.0 else { return None };
        weight.keys().map(RowKeys::rows)
    }

    /// `GrowingTable.forward`.
    #[pyfunction]
    #[pyo3(signature = (table: "object", ids, mode))]
    fn forward(table: &Bound<'_, PyAny>, ids: Value, mode: &str) -> PyResult<Value> {
        let forward = |it: &mut GrowingTable| it.forward(&ids.tensor()?, mode_of(mode)?);
        with_table(table, mode == "train", forward).map(Value::from)
    }

    /// `GrowingTable.forward_bags`.
    #[pyfunction]
    #[pyo3(signature = (table: "object", ids, how, mode, offsets, weights))]
    fn forward_bags(
        table: &Bound<'_, PyAny>,
        ids: Value,
        how: &str,
        mode: &str,
        offsets: Option<Value>,
        weights: Option<Value>,
    ) -> PyResult<Value> {
        with_table(table, mode == "train", |table| {
            let [offsets, weights] =
                [offsets, weights].map(|it| it.map(|it| it.tensor()).transpose());
            let (ids, offsets, weights) = (ids.tensor()?, offsets?, weights?);
            let bags = bags(&ids, offsets.as_ref(), weights.as_ref(), None);
            table.forward_bags(bags, aggregation(how)?, mode_of(mode)?).map(Value::from)
        })
    }

    /// The id, the column, the count and the idle time of each row.
    #[pyfunction]
    #[pyo3(signature = (table: "object"))]
    fn usage(table: &Bound<'_, PyAny>) -> PyResult<Value> {
        with_table(table, false, |table| {
            let rows = table.usage()?.into_iter();
            let cells =
                rows.flat_map(|it| [it.id, it.column as i64, it.count as i64, it.idle as i64]);
            Tensor::from(Vec::from_iter(cells)).reshape([table.len(), 4]).map(Value::from)
        })
    }

    /// `GrowingTable.retain`.
    #[pyfunction]
    #[pyo3(signature = (table: "object", keep))]
    fn retain(table: &Bound<'_, PyAny>, keep: Value) -> PyResult<usize> {
        with_table(table, true, |table| {
            let is_mask = keep.dtype() == DType::Bool && keep.shape() == [table.len()];
            tenuis_core::ensure!(
                is_mask,
                Value,
                "retain takes a bool for each of {} rows",
                table.len()
            );
            let mut keep = keep.peek()?.to_vec::<bool>()?.into_iter();
            table.retain(|_| keep.next() == Some(true))
        })
    }

    /// `GrowingTable.keep_most_frequent`.
    #[pyfunction]
    #[pyo3(signature = (table: "object", count))]
    fn keep_most_frequent(table: &Bound<'_, PyAny>, count: usize) -> PyResult<usize> {
        with_table(table, true, |table| table.keep_most_frequent(count))
    }

    /// The tensor that carries the ids of `GrowingTable.index`.
    #[pyfunction]
    #[pyo3(signature = (table: "object"))]
    fn index(table: &Bound<'_, PyAny>) -> PyResult<Vec<Value>> {
        with_table(table, false, |table| tensors(table.index()))
    }

    /// `IdIndex.forward`.
    #[pyfunction]
    #[pyo3(signature = (index: "object", ids))]
    fn find(index: &Bound<'_, PyAny>, ids: Value) -> PyResult<Value> {
        let rows: Value = field!(index.rows);
        let (columns, padding) = (field!(index.columns), field!(index.padding));
        run(index.py(), || {
            let mut index = with!(GrowingTable::new(0, 0)?, columns, padding).index()?;
            let mut own = Vec::new();
            index.list_mut(&mut own);
            *own[0] = rows.tensor()?;
            index.rows(&ids.tensor()?).map(Value::from)
        })
    }

    /// The weight and the offsets of new `JoinedTables`.
    #[pyfunction]
    fn new_joined(py: Python<'_>, sizes: Vec<usize>, width: usize) -> PyResult<Vec<Value>> {
        run(py, || tensors(JoinedTables::new(&sizes, width)))
    }

    /// `JoinedTables.forward`.
    #[pyfunction]
    #[pyo3(signature = (tables: "object", ids))]
    fn joined_rows(tables: &Bound<'_, PyAny>, ids: Value) -> PyResult<Value> {
        let (py, tables) = (tables.py(), joined(tables)?);
        run(py, || tables.forward(&ids.owned()?))
    }

    /// `JoinedTables.forward_bags`.
    #[pyfunction]
    #[pyo3(signature = (tables: "object", ids, how, offsets, weights))]
    fn joined_bags(
        tables: &Bound<'_, PyAny>,
        ids: Value,
        how: &str,
        offsets: Option<Value>,
        weights: Option<Value>,
    ) -> PyResult<Value> {
        let (py, tables) = (tables.py(), joined(tables)?);
        run(py, || {
            let (ids, offsets) = (ids.owned()?, offsets.map(Value::owned).transpose()?);
            let bags = bags(&ids, offsets.as_ref(), weights.as_ref(), None);
            tables.forward_bags(bags, aggregation(how)?)
        })
    }
}
