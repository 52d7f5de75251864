//! Turns each block of lines into a part of the data set.

use memchr::memchr_iter;
use tenuis_core::{DType, Result, Scalar, ensure};
use tenuis_dense::prelude::*;

use super::grammar::{self, COMMENT};
use super::joins::{Order, Unordered};
use crate::fallible::{TryGrow, try_collect};
use crate::text::{Fields, Float, Text};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) zero_based: bool,
    pub(super) any_order: bool,
    pub(super) dtype: DType,
    pub(super) width: Option<usize>,
    pub(super) multilabel: bool,
    pub(super) classes: Option<usize>,
}

/// The rows of one block.
#[derive(Debug)]
pub(super) struct ParsedBlock {
    pub(super) features: Pattern,
    pub(super) values: Dense,
    /// Empty if the file is multilabel.
    pub(super) labels: Vec<f64>,
    /// Empty unless the file is multilabel.
    pub(super) classes: Pattern,
    pub(super) query_ids: Vec<i64>,
    pub(super) dropped_entries: usize,
    order: Order,
    lines: usize,
}

/// Which columns some rows of a matrix have, in ascending order for each row.
#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) row_ends: Vec<usize>,
    pub(super) columns: Dense,
    /// One more than the largest column.
    pub(super) width: usize,
}

impl Pattern {
    fn new(row_ends: Vec<usize>, columns: Vec<i64>) -> Result<Self> {
        let last_of_rows = row_ends.iter().filter_map(|end| columns.get(end.checked_sub(1)?));
        let width = last_of_rows.max().map_or(0, |&last| last as usize + 1);
        let columns = match DType::index_for(width) {
            DType::I32 => try_collect(columns.iter().map(|&column| column as i32))?.into(),
            _ => columns.into(),
        };
        Ok(Self { row_ends, columns, width })
    }
}

/// Whether the rows have query ids, which the first decides.
pub(super) fn have_query_ids(text: &mut Text<'_>) -> Result<bool> {
    Ok(text.peek_record(COMMENT)?.is_some_and(grammar::has_query_id))
}

/// Parses a whole text into one part or more, and tells the order of its features.
pub(super) fn read(
    text: Text<'_>,
    settings: &Settings,
    query_ids: bool,
) -> Result<(Vec<ParsedBlock>, Order)> {
    let parse = if settings.dtype == DType::F32 { parse::<f32> } else { parse::<f64> };
    let (mut parts, mut line) = (Vec::new(), text.line_number());
    text.parse(
        COMMENT,
        |fields| parse(fields, settings, query_ids),
        |more| parts.try_extend(more),
    )?;
    let mut order = Order::default();
    for part in &parts {
        order.add(&part.order, line);
        line += part.lines;
    }
    Ok((parts, order))
}

fn parse<T: Float>(
    fields: &mut Fields<'_>,
    settings: &Settings,
    query_ids: bool,
) -> Result<ParsedBlock> {
    // Counting is far cheaper than growing. An entry has a colon, and takes four bytes or more.
    let entries = memchr_iter(b':', fields.rest()).count().min(fields.rest().len() / 4);
    let mut rows = Rows::<T>::default();
    rows.columns.try_reserve_exact(entries)?;
    rows.values.try_reserve_exact(entries)?;
    while fields.find_record() {
        rows.push_labels(fields, settings)?;
        if let Some(id) = grammar::query_id(fields, query_ids)? {
            rows.query_ids.try_push(id)?;
        }
        rows.push_features(fields, settings)?;
        fields.next_line();
    }
    rows.finish(settings, fields.lines_passed())
}

/// A [`ParsedBlock`] while it grows.
#[derive(Default)]
struct Rows<'a, T> {
    unordered: Unordered<'a>,
    row_ends: Vec<usize>,
    /// These two have room for every entry of the block from the start.
    columns: Vec<i64>,
    values: Vec<T>,
    labels: Vec<f64>,
    class_ends: Vec<usize>,
    classes: Vec<i64>,
    query_ids: Vec<i64>,
    dropped_entries: usize,
}

impl<'a, T: Float> Rows<'a, T> {
    fn push_labels(&mut self, fields: &mut Fields<'_>, settings: &Settings) -> Result<()> {
        if settings.multilabel {
            let mut classes = grammar::classes(fields, settings.classes)?;
            classes.sort_unstable();
            classes.dedup();
            self.classes.try_extend(classes)?;
            self.class_ends.try_push(self.classes.len())
        } else {
            self.labels.try_push(grammar::label(fields)?)
        }
    }

    fn push_features(&mut self, fields: &mut Fields<'a>, settings: &Settings) -> Result<()> {
        let start = self.columns.len();
        let base = u64::from(!settings.zero_based);
        let width = settings.width.map_or(u64::MAX, |width| width as u64);
        let (row, mut least, mut is_ordered) = (fields.clone(), 0, true);
        while !fields.at_line_end() {
            let (column, value) = grammar::feature(fields, base, settings.dtype)?;
            is_ordered &= column >= least;
            least = column + 1;
            if column < width {
                self.columns.push(column as i64);
                self.values.push(value);
            } else {
                self.dropped_entries += 1;
            }
        }
        if !is_ordered {
            self.unordered.push(row)?;
            self.sort_and_sum(start, settings)?;
        }
        self.row_ends.try_push(self.columns.len())
    }

    /// Orders the entries from `start` on, and adds up those of one column in the file's order.
    fn sort_and_sum(&mut self, start: usize, settings: &Settings) -> Result<()> {
        let entries = self.columns.drain(start..).zip(self.values.drain(start..));
        let mut row =
            try_collect(entries.enumerate().map(|(at, (column, value))| (column, at, value)))?;
        // The stable sort would allocate without a check.
        row.sort_unstable_by_key(|&(column, at, _)| (column, at));
        for entries in row.chunk_by(|a, b| a.0 == b.0) {
            let column = entries[0].0;
            let sum: f64 = entries.iter().map(|&(_, _, value)| Into::<f64>::into(value)).sum();
            let (index, dtype) = (column + i64::from(!settings.zero_based), settings.dtype);
            ensure!(
                !grammar::overflows(sum, dtype)
                    || entries.iter().any(|&(_, _, value)| f64::is_infinite(value.into())),
                Parse,
                "the values of feature {index} add up to too much for {dtype}; see \
                 `ReadOptions::dtype`"
            );
            self.columns.push(column);
            self.values.push(T::from_scalar(Scalar::Float(sum)));
        }
        Ok(())
    }

    fn finish(mut self, settings: &Settings, lines: usize) -> Result<ParsedBlock> {
        self.values.shrink_to_fit();
        let labels =
            self.labels.iter().copied().chain(self.classes.iter().map(|&class| class as f64));
        Ok(ParsedBlock {
            order: self.unordered.order(self.row_ends.len(), labels)?,
            lines,
            features: Pattern::new(self.row_ends, self.columns)?,
            values: Dense::from(self.values).cast(settings.dtype)?,
            labels: self.labels,
            classes: Pattern::new(self.class_ends, self.classes)?,
            query_ids: self.query_ids,
            dropped_entries: self.dropped_entries,
        })
    }
}
