//! Which columns a call is about.

use std::fmt;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};

use tenuis_core::{Result, ensure, error};

/// How many of a table's names an error lists.
const LISTED_NAMES: usize = 50;

/// A column, by its name or by its position from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column(Key);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Key {
    Name(String),
    Position(usize),
}

/// One [`Column`], which gives a vector; or a list or a range of them, which gives a matrix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns(Choice);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Choice {
    One(Column),
    List(Vec<Column>),
    Range { start: usize, end: Option<usize> },
}

impl From<usize> for Column {
    fn from(position: usize) -> Self {
        Self(Key::Position(position))
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<&String> for Column {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self(Key::Name(name))
    }
}

impl From<&Column> for Column {
    fn from(column: &Column) -> Self {
        column.clone()
    }
}

impl<C: Into<Column>> From<C> for Columns {
    fn from(column: C) -> Self {
        Self(Choice::One(column.into()))
    }
}

impl<C: Into<Column>> From<Vec<C>> for Columns {
    fn from(columns: Vec<C>) -> Self {
        Self(Choice::List(columns.into_iter().map(Into::into).collect()))
    }
}

impl<C: Into<Column>, const N: usize> From<[C; N]> for Columns {
    fn from(columns: [C; N]) -> Self {
        Vec::from(columns).into()
    }
}

impl<C: Into<Column> + Clone> From<&[C]> for Columns {
    fn from(columns: &[C]) -> Self {
        columns.to_vec().into()
    }
}

macro_rules! from_ranges {
    ($($Range:ty: |$range:pat_param| $start:expr, $end:expr;)*) => {$(
        impl From<$Range> for Columns {
            fn from($range: $Range) -> Self {
                Self(Choice::Range { start: $start, end: $end })
            }
        }
    )*};
}

from_ranges! {
    Range<usize>: |range| range.start, Some(range.end);
    RangeInclusive<usize>: |range| *range.start(), Some(range.end().saturating_add(1));
    RangeFrom<usize>: |range| range.start, None;
    RangeTo<usize>: |range| 0, Some(range.end);
    RangeFull: |_| 0, None;
}

impl Column {
    pub(crate) fn is_name(&self) -> bool {
        matches!(self.0, Key::Name(_))
    }
}

impl Columns {
    pub(super) fn is_one(&self) -> bool {
        matches!(self.0, Choice::One(_))
    }

    pub(super) fn has_a_name(&self) -> bool {
        match &self.0 {
            Choice::One(column) => column.is_name(),
            Choice::List(columns) => columns.iter().any(Column::is_name),
            Choice::Range { .. } => false,
        }
    }
}

/// What is known of a column before its cells are read.
#[derive(Clone, Debug)]
pub(super) struct Field {
    /// Empty if it has none.
    pub(super) name: String,
    /// Where it stands in the file.
    pub(super) position: usize,
    /// Whether its numbers are known to be written like `3,5`.
    pub(super) decimal_comma: bool,
}

/// As an editor or a spreadsheet counts, from 1.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}", self.position + 1)?;
        if self.name.is_empty() { Ok(()) } else { write!(f, " ({:?})", self.name) }
    }
}

/// The columns of a table.
#[derive(Clone, Debug, Default)]
pub(super) struct Schema(pub(super) Vec<Field>);

impl Schema {
    pub(super) fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|field| field.name.as_str())
    }

    pub(super) fn select(&self, columns: &Columns) -> Result<Self> {
        Ok(Self(self.find_all(columns)?.into_iter().map(|at| self.0[at].clone()).collect()))
    }

    pub(super) fn find_all(&self, columns: &Columns) -> Result<Vec<usize>> {
        match columns.0 {
            Choice::One(ref column) => Ok(vec![self.find(column)?]),
            Choice::List(ref columns) => columns.iter().map(|column| self.find(column)).collect(),
            Choice::Range { start, end } => {
                (start..end.unwrap_or(self.0.len())).map(|at| self.find(&at.into())).collect()
            }
        }
    }

    pub(super) fn find(&self, column: &Column) -> Result<usize> {
        let count = self.0.len();
        let name = match column.0 {
            Key::Name(ref name) => name,
            Key::Position(at) => {
                ensure!(at < count, Index, "position {at} is past the table's {count} columns");
                return Ok(at);
            }
        };
        let mut found = (0..count).filter(|&at| self.0[at].name == *name);
        let first = found.next().ok_or_else(|| {
            if self.names().all(str::is_empty) {
                return error!(
                    Value,
                    "no column is named {name:?}, as the table has no header; if its first line is \
                     one, set `ReadOptions::header(true)`"
                );
            }
            let names = Vec::from_iter(self.names().take(LISTED_NAMES));
            let more = if count > LISTED_NAMES { " and more" } else { "" };
            error!(Value, "no column is named {name:?}; there are {names:?}{more}")
        })?;
        ensure!(
            found.all(|other| self.0[other].position == self.0[first].position),
            Value,
            "several columns are named {name:?}; choose one by its position"
        );
        Ok(first)
    }
}
