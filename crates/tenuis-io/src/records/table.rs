//! Rows in memory, and the arrays that their columns become.

use std::fmt;
use std::sync::Arc;

use tenuis_core::kernel::{Storage, Stored, parallel};
use tenuis_core::{Device, Element, Result, Scalar, bail, ensure, error, with_type};
use tenuis_dense::prelude::*;

use super::cell::Cell;
use super::chunk::Part;
use super::columns::{Field, Schema};
use super::{Column, Columns, number};
use crate::fallible::{TryGrow, try_collect};
use crate::ids::{self, Ids};
use crate::source::Blame;

/// What converting a cell costs, in elements of a copy.
const CELL_COST: usize = 16;

/// The rows of a table, or of one batch of it.
///
/// A method that takes [`Columns`] gives a vector for one column, and a matrix `[rows, columns]`
/// for a list or a range. Its errors name the file, the line and the column of the first bad cell,
/// counting from 1. A column that is not there is a [`Value`](tenuis_core::ErrorKind::Value) or an
/// [`Index`](tenuis_core::ErrorKind::Index) error.
#[derive(Clone)]
pub struct Records {
    pub(super) layout: Arc<Layout>,
    pub(super) parts: Vec<Part>,
}

/// What the batches of a file share.
pub(super) struct Layout {
    pub(super) schema: Schema,
    pub(super) missing: Vec<String>,
    pub(super) blame: Blame,
}

/// Any number of ids for each row, end to end, as ragged bags and sequences take them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IdBags {
    /// The ids of all rows.
    pub ids: Ids,
    /// A vector of `i64`, one longer than the rows: row `r` has `offsets[r]..offsets[r + 1]`.
    pub offsets: Dense,
}

impl Records {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.rows.len()).sum()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The name of each column, which is empty if it has none.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.layout.schema.names()
    }

    /// The position of a column, from 0.
    pub fn position(&self, column: impl Into<Column>) -> Result<usize> {
        self.layout.blame.on(self.layout.schema.find(&column.into()))
    }

    /// Columns as numbers, none of which is missing. `true` and `false` are 1 and 0.
    ///
    /// # Errors
    /// [`Parse`](tenuis_core::ErrorKind::Parse) if a cell is missing or no number, or is too large
    /// for the dtype, or has a fraction that it cannot hold.
    /// [`DType`](tenuis_core::ErrorKind::DType) if that is complex.
    pub fn numbers(&self, columns: impl Into<Columns>, dtype: DType) -> Result<Dense> {
        self.fill_numbers(&columns.into(), dtype, None)
    }

    /// Columns as numbers, with `fill` for the missing ones: empty cells, and those that say `NaN`,
    /// `NA`, `N/A`, `#N/A`, `<NA>`, `NULL`, `None` or `\N`. Fill with NaN to see where they are.
    ///
    /// # Errors
    /// As for [`numbers`](Self::numbers), and [`Value`](tenuis_core::ErrorKind::Value) if the dtype
    /// cannot hold `fill`.
    pub fn numbers_or(
        &self,
        columns: impl Into<Columns>,
        dtype: DType,
        fill: impl Into<Scalar>,
    ) -> Result<Dense> {
        self.fill_numbers(&columns.into(), dtype, Some(fill.into()))
    }

    /// Which cells are empty, null or one of [`ReadOptions::missing`](super::ReadOptions::missing),
    /// as `bool`. `NA` is not, since it may be an id.
    pub fn is_missing(&self, columns: impl Into<Columns>) -> Result<Dense> {
        self.array(&columns.into(), |cell, _| Ok(matches!(cell, Cell::Missing)))
    }

    /// The [`key`](ids::key) of each id in some columns, as `i64`. Missing ids have that of `""`.
    pub fn keys(&self, columns: impl Into<Columns>) -> Result<Dense> {
        self.fill_keys(&columns.into())
    }

    /// A column as text, which is empty where it is missing. Parquet's integers become their digits.
    pub fn ids(&self, column: impl Into<Column>) -> Result<Ids> {
        self.list_ids(&column.into())
    }

    /// A column whose cells are lists of ids: text such as `tea|rum` that is split at a separator,
    /// or the lists of Parquet. A missing cell is an empty bag.
    pub fn bags(&self, column: impl Into<Column>, separator: char) -> Result<IdBags> {
        self.list_bags(&column.into(), separator)
    }

    /// Where in the file a cell is, such as `line 7, column 3 ("rating")`, for your own messages.
    pub fn place(&self, row: usize, column: impl Into<Column>) -> Result<String> {
        let column = self.position(column)?;
        let mut left = row;
        for part in &self.parts {
            if let Some(row) = part.rows.clone().nth(left) {
                return Ok(self.place_in(part, row, column));
            }
            left -= part.rows.len();
        }
        bail!(Index, "row {row} is past the table's {} rows", self.len())
    }

    fn fill_numbers(&self, columns: &Columns, dtype: DType, fill: Option<Scalar>) -> Result<Dense> {
        ensure!(
            !dtype.is_complex(),
            DType,
            "a table has no {dtype}; read it as floats, then `cast`"
        );
        if let Some(fill) = fill {
            ensure!(number::fits(fill, dtype), Value, "{dtype} cannot hold the fill {fill}");
        }
        with_type!(dtype in [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64], |T| {
            self.array(columns, |cell, field| {
                match cell.number(!T::DTYPE.is_float(), field.decimal_comma)?.or(fill) {
                    Some(number) if number::fits(number, T::DTYPE) => Ok(T::from_scalar(number)),
                    Some(_) => Err(cell.bad(format_args!("does not fit {dtype}"))),
                    None => Err(cell.bad("is missing; `Records::numbers_or` fills such gaps")),
                }
            })
        })
    }

    fn fill_keys(&self, columns: &Columns) -> Result<Dense> {
        self.array(columns, |cell, _| Ok(ids::key(cell.id(&mut itoa::Buffer::new())?)))
    }

    fn list_ids(&self, column: &Column) -> Result<Ids> {
        let push = |ids: &mut Ids, cell: Cell<'_>| ids.push(cell.id(&mut itoa::Buffer::new())?);
        Ids::join(self.fold(column, Ids::with_room, push)?)
    }

    fn list_bags(&self, column: &Column, separator: char) -> Result<IdBags> {
        let parts = self.fold(
            column,
            |rows| Ok((Ids::with_room(rows)?, Vec::new())),
            |(ids, ends), cell| {
                cell.for_each_id(separator, |id| ids.push(id))?;
                ends.try_push(ids.len())
            },
        )?;
        let (mut offsets, mut before) = (vec![0], 0);
        for (ids, ends) in &parts {
            offsets.try_extend(ends.iter().map(|end| (before + end) as i64))?;
            before += ids.len();
        }
        let ids = Ids::join(try_collect(parts.into_iter().map(|(ids, _)| ids))?)?;
        Ok(IdBags { ids, offsets: offsets.into() })
    }

    /// An array with an element for each cell of some columns.
    fn array<T: Element>(
        &self,
        chosen: &Columns,
        convert: impl Fn(Cell<'_>, &Field) -> Result<T> + Sync,
    ) -> Result<Dense> {
        let Layout { schema, blame, .. } = &*self.layout;
        let columns = blame.on(schema.find_all(chosen))?;
        let (rows, width) = (self.len(), columns.len());
        let len = rows.checked_mul(width).ok_or_else(|| error!(Memory, "too many cells"))?;
        let mut storage = Storage::scratch(T::DTYPE, len, &Device::cpu())?;
        let tasks = self.tasks(width)?;
        let lens = tasks.iter().map(|task| task.rows.len() * width);
        let places = parallel::split_mut(storage.as_mut_slice::<T>(), lens);
        blame.on(parallel::try_for_each(places.zip(&tasks), |(out, part)| {
            for (out, row) in out.chunks_exact_mut(width.max(1)).zip(part.rows.clone()) {
                for (out, &column) in out.iter_mut().zip(&columns) {
                    *out =
                        self.with_cell(part, row, column, |cell| convert(cell, &schema.0[column]))?;
                }
            }
            Ok(())
        }))?;
        let shape = [rows, width];
        Ok(Dense::from_storage(storage, &shape[..if chosen.is_one() { 1 } else { 2 }]))
    }

    /// What `add` makes of the cells of a column, for each of some runs of rows. `start` is told
    /// how many they are.
    fn fold<T: Send>(
        &self,
        column: &Column,
        start: impl Fn(usize) -> Result<T> + Sync,
        add: impl Fn(&mut T, Cell<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let column = self.position(column)?;
        let folded = parallel::map(self.tasks(1)?.into_iter(), |part| {
            let mut sum = start(part.rows.len())?;
            for row in part.rows.clone() {
                self.with_cell(&part, row, column, |cell| add(&mut sum, cell))?;
            }
            Ok(sum)
        });
        self.layout.blame.on(folded.into_iter().collect())
    }

    fn tasks(&self, width: usize) -> Result<Vec<Part>> {
        let (mut tasks, step) = (Vec::new(), parallel::task_len(CELL_COST * width));
        for mut part in self.parts.iter().cloned() {
            while !part.rows.is_empty() {
                tasks.try_push(part.take(step))?;
            }
        }
        Ok(tasks)
    }

    #[inline(always)]
    fn with_cell<T>(
        &self,
        part: &Part,
        row: usize,
        column: usize,
        convert: impl FnOnce(Cell<'_>) -> Result<T>,
    ) -> Result<T> {
        let cell = match part.chunk.cell(row, column) {
            Cell::Text(text) if self.layout.missing.iter().any(|mark| mark == text) => {
                Cell::Missing
            }
            cell => cell,
        };
        convert(cell).map_err(|error| error.context(self.place_in(part, row, column)))
    }

    #[cold]
    fn place_in(&self, part: &Part, row: usize, column: usize) -> String {
        format!("{}, {}", part.chunk.place(row), self.layout.schema.0[column])
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.names());
        f.debug_struct("Records").field("rows", &self.len()).field("names", &names).finish()
    }
}
