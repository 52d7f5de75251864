//! The decoded cells of one column.

use std::ops::Range;

use crate::ids::Ids;
use crate::records::cell::Cell;

/// The values that are not null, in the few types that a table tells apart.
#[derive(Debug)]
pub(in crate::records) enum Values {
    Integers(Vec<i64>),
    Unsigned(Vec<u64>),
    Floats(Vec<f64>),
    Texts(Ids),
    /// What they are instead. That is an error only if the column is used.
    Unreadable(&'static str),
}

impl Values {
    #[inline(always)]
    pub(in crate::records) fn get(&self, at: usize) -> Cell<'_> {
        match self {
            Self::Integers(values) => Cell::Integer(values[at]),
            Self::Unsigned(values) => Cell::Unsigned(values[at]),
            Self::Floats(values) if values[at].is_nan() => Cell::Missing,
            Self::Floats(values) => Cell::Float(values[at]),
            Self::Texts(texts) => Cell::of(texts.at(at)),
            Self::Unreadable(what) => Cell::Unreadable(what),
        }
    }
}

pub(in crate::records) struct Cells {
    pub(super) values: Values,
    /// Where the values of each row start, and those of one more would. It is empty if each has one.
    pub(super) starts: Vec<usize>,
    pub(super) are_lists: bool,
}

impl Cells {
    #[inline(always)]
    pub(in crate::records) fn get(&self, row: usize) -> Cell<'_> {
        let Range { start, end } = match self.starts.get(row..row + 2) {
            Some(&[start, end]) => start..end,
            _ => row..row + 1,
        };
        if start == end {
            Cell::Missing
        } else if self.are_lists {
            Cell::List { values: &self.values, start, end }
        } else {
            self.values.get(start)
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.starts[..])
            + match &self.values {
                Values::Integers(values) => size_of_val(&values[..]),
                Values::Unsigned(values) => size_of_val(&values[..]),
                Values::Floats(values) => size_of_val(&values[..]),
                Values::Texts(texts) => texts.bytes(),
                Values::Unreadable(_) => 0,
            }
    }
}
