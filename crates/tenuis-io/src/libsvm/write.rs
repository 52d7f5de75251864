//! The writer and its options.

use std::io::Write;

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, ensure};
use tenuis_sparse::prelude::*;

use crate::Sink;
use crate::convert::plain_csr;
use crate::text::{Line, write_lines};

/// Writes a matrix and its labels, with indices from 1. [`WriteOptions`] writes the other kinds.
///
/// # Errors
/// As for [`WriteOptions::write`].
pub fn write<'a>(
    sink: impl Into<Sink<'a>>,
    features: impl Into<Array>,
    labels: impl Into<Array>,
) -> Result<()> {
    WriteOptions::new().write(sink, features, labels)
}

/// How to write a file.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    zero_based: bool,
    query_ids: Option<Dense>,
}

impl WriteOptions {
    /// Indices from 1, and no query ids.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the first feature has index 0 rather than 1.
    pub fn zero_based(self, zero_based: bool) -> Self {
        Self { zero_based, ..self }
    }

    /// A vector of integers, to write as each row's `qid`.
    pub fn query_ids(self, query_ids: Dense) -> Self {
        Self { query_ids: Some(query_ids), ..self }
    }

    /// Writes a matrix of any format. `labels` is a vector, or for a multilabel file a matrix of
    /// two or more columns that is 1 at each row's classes.
    ///
    /// The format does not record the width, so give it to the reader if the last columns are
    /// empty.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless the features are a matrix and each row has
    /// its labels and query id; [`Value`](tenuis_core::ErrorKind::Value) if a matrix of labels
    /// holds anything but 0 and 1; [`DType`](tenuis_core::ErrorKind::DType) for complex numbers, or
    /// query ids that are not integers; [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
    pub fn write<'a>(
        &self,
        sink: impl Into<Sink<'a>>,
        features: impl Into<Array>,
        labels: impl Into<Array>,
    ) -> Result<()> {
        let (features, labels) = (features.into(), labels.into());
        sink.into().text(&mut |out| self.write_rows(out, &features, &labels))
    }

    fn write_rows(&self, out: &mut dyn Write, features: &Array, labels: &Array) -> Result<()> {
        let (rows, count) = (Rows::of(features)?, features.shape()[0]);
        ensure!(
            labels.ndim() <= 2 && labels.shape().first() == Some(&count),
            Shape,
            "labels of shape {} do not give one to each of {count} rows",
            Tuple(labels.shape())
        );
        let labels = match labels.ndim() {
            1 => Labels::Single(Numbers::of(&labels.clone().into_dense()?)?),
            _ => Labels::Classes(checked_classes(labels)?),
        };
        let query_ids =
            self.query_ids.as_ref().map(|ids| checked_query_ids(ids, count)).transpose()?;
        let base = i64::from(!self.zero_based);
        write_lines(out, count, count + rows.columns.len(), |row, line| {
            let has_label = labels.print(row, line);
            if let Some(query_ids) = &query_ids {
                line.text(" qid:").whole(query_ids[row]);
            } else if !has_label && rows.entries(row).is_empty() {
                // A blank line would not count as a row.
                line.text(" ").whole(base).text(":0");
            }
            for entry in rows.entries(row) {
                rows.values
                    .print(entry, line.text(" ").whole(rows.columns[entry] + base).text(":"));
            }
        })
    }
}

/// A multilabel file records only where the ones are, so any other matrix would be lost.
fn checked_classes(labels: &Array) -> Result<Rows> {
    let rows = labels.shape()[0];
    ensure!(
        labels.shape() != [rows, 1],
        Shape,
        "the labels are a column; `reshape` them to [{rows}]"
    );
    let classes = Rows::of(labels)?;
    let values = labels.values()?;
    let is_binary = values.equal(0)?.logical_or(values.equal(1)?)?.all(..)?.item()?;
    ensure!(is_binary, Value, "a matrix of labels marks classes, so it must hold only 0 and 1");
    Ok(classes)
}

fn checked_query_ids(ids: &Dense, rows: usize) -> Result<Vec<i64>> {
    let (shape, dtype) = (Tuple(ids.shape()), ids.dtype());
    ensure!(shape.0 == [rows], Shape, "query ids of shape {shape} do not fit {rows} rows");
    ensure!(dtype.is_integer(), DType, "query ids must be integers, not {dtype}");
    ids.to_vec()
}

/// Real numbers, in a type that holds them exactly.
enum Numbers {
    Whole(Vec<i64>),
    Float(Vec<f64>),
}

impl Numbers {
    fn of(values: &Dense) -> Result<Self> {
        let dtype = values.dtype();
        ensure!(!dtype.is_complex(), DType, "LibSVM has no complex numbers; use Matrix Market");
        if dtype.is_float() {
            values.to_vec().map(Self::Float)
        } else {
            values.cast(DType::I64)?.to_vec().map(Self::Whole)
        }
    }

    fn is_zero(&self, at: usize) -> bool {
        match self {
            Self::Whole(values) => values[at] == 0,
            Self::Float(values) => values[at] == 0.0,
        }
    }

    fn print(&self, at: usize, line: &mut Line) {
        match self {
            Self::Whole(values) => line.whole(values[at]),
            Self::Float(values) => line.float(values[at]),
        };
    }
}

/// A matrix on the host, row by row.
struct Rows {
    indptr: Vec<i64>,
    columns: Vec<i64>,
    values: Numbers,
}

impl Rows {
    fn of(matrix: &Array) -> Result<Self> {
        let csr = plain_csr(matrix, "LibSVM")?;
        let (indptr, columns) = (csr.indptr().to_vec()?, csr.indices().to_vec()?);
        Ok(Self { indptr, columns, values: Numbers::of(csr.values())? })
    }

    fn entries(&self, row: usize) -> std::ops::Range<usize> {
        self.indptr[row] as usize..self.indptr[row + 1] as usize
    }
}

enum Labels {
    Single(Numbers),
    Classes(Rows),
}

impl Labels {
    /// Returns whether there was anything to print.
    fn print(&self, row: usize, line: &mut Line) -> bool {
        match self {
            Self::Single(labels) => {
                labels.print(row, line);
                true
            }
            Self::Classes(classes) => {
                let mut any = false;
                for entry in classes.entries(row).filter(|&entry| !classes.values.is_zero(entry)) {
                    line.text(if any { "," } else { "" }).whole(classes.columns[entry]);
                    any = true;
                }
                any
            }
        }
    }
}
