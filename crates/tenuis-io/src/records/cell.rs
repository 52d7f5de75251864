//! One value of a table, whatever the kind of file.

use std::fmt;

use tenuis_core::{DType, Error, Result, Scalar, error};

use super::number;
#[cfg(feature = "parquet")]
use super::parquet::Values;

/// How much of a bad cell an error quotes.
const QUOTED_CHARS: usize = 40;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "only Parquet has types"))]
pub(super) enum Cell<'a> {
    Missing,
    Text(&'a str),
    Integer(i64),
    Unsigned(u64),
    Float(f64),
    /// With what it is.
    Unreadable(&'static str),
    #[cfg(feature = "parquet")]
    List {
        values: &'a Values,
        start: usize,
        end: usize,
    },
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub(super) fn of(text: &'a str) -> Self {
        if text.is_empty() { Self::Missing } else { Self::Text(text) }
    }

    /// The number, unless it is missing. A whole one is exact if `whole` asks for that.
    #[inline(always)]
    pub(super) fn number(self, whole: bool, decimal_comma: bool) -> Result<Option<Scalar>> {
        match self {
            Self::Missing => Ok(None),
            Self::Text(text) => {
                number::parse(text, whole, decimal_comma).map_err(|problem| self.bad(problem))
            }
            Self::Integer(value) => Ok(Some(Scalar::Int(value))),
            Self::Unsigned(value) => {
                Ok(Some(i64::try_from(value).map_or(Scalar::Float(value as f64), Scalar::Int)))
            }
            Self::Float(value) => Ok(Some(Scalar::Float(value))),
            _ => Err(self.bad("is not a number")),
        }
    }

    /// The id, which is empty if it is missing.
    #[inline(always)]
    pub(super) fn id<'b>(self, digits: &'b mut itoa::Buffer) -> Result<&'b str>
    where
        'a: 'b,
    {
        match self {
            Self::Missing => Ok(""),
            Self::Text(text) => Ok(text),
            Self::Integer(value) => Ok(digits.format(value)),
            Self::Unsigned(value) => Ok(digits.format(value)),
            // pandas keeps integers as floats once one of them is missing.
            Self::Float(value) if number::fits(Scalar::Float(value), DType::I64) => {
                Ok(digits.format(value as i64))
            }
            _ => Err(self.bad("is not an id")),
        }
    }

    /// Visits the ids of a bag, other than the missing ones.
    pub(super) fn for_each_id(
        self,
        separator: char,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |id: &str| if id.is_empty() { Ok(()) } else { visit(id) };
        let digits = &mut itoa::Buffer::new();
        match self {
            Self::Text(text) => text.split(separator).map(str::trim).try_for_each(visit),
            #[cfg(feature = "parquet")]
            Self::List { values, start, end } => {
                (start..end).try_for_each(|at| visit(values.get(at).id(digits)?))
            }
            _ => visit(self.id(digits)?),
        }
    }

    /// An error that quotes the cell.
    #[cold]
    pub(super) fn bad(self, problem: impl fmt::Display) -> Error {
        error!(Parse, "{self} {problem}")
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Missing => write!(f, "the value"),
            Self::Text(text) => match text.char_indices().nth(QUOTED_CHARS) {
                Some((end, _)) => write!(f, "{:?}...", &text[..end]),
                None => write!(f, "{text:?}"),
            },
            Self::Integer(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Unreadable(what) => write!(f, "{what}"),
            #[cfg(feature = "parquet")]
            Self::List { .. } => write!(f, "a list, which `Records::bags` reads,"),
        }
    }
}
