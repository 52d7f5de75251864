//! One value of a table, whatever the kind of file.

use std::fmt;

use tenuis_core::{Error, Result, Scalar, error};

use super::number;

/// How much of a bad cell an error quotes.
const QUOTED_CHARS: usize = 40;

#[derive(Clone, Copy, Debug)]
pub(super) enum Cell<'a> {
    Missing,
    Text(&'a str),
}

impl<'a> Cell<'a> {
    /// The number, unless it is missing. A whole one is exact if `whole` asks for that.
    #[inline(always)]
    pub(super) fn number(self, whole: bool, decimal_comma: bool) -> Result<Option<Scalar>> {
        match self {
            Self::Missing => Ok(None),
            Self::Text(text) => {
                number::parse(text, whole, decimal_comma).map_err(|problem| self.bad(problem))
            }
        }
    }

    /// The id, which is empty if it is missing.
    #[inline(always)]
    pub(super) fn id<'b>(self, _digits: &'b mut itoa::Buffer) -> Result<&'b str>
    where
        'a: 'b,
    {
        match self {
            Self::Missing => Ok(""),
            Self::Text(text) => Ok(text),
        }
    }

    /// Visits the ids of a bag, other than the missing ones.
    pub(super) fn for_each_id(
        self,
        separator: char,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let digits = &mut itoa::Buffer::new();
        let ids = self.id(digits)?.split(separator).map(str::trim);
        ids.filter(|id| !id.is_empty()).try_for_each(&mut visit)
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
        }
    }
}
