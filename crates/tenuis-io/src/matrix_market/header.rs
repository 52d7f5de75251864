//! The banner and the size line.

use std::fmt;

use tenuis_core::backend::element_count;
use tenuis_core::{Result, bail, ensure, error};

use super::COMMENT;
use crate::text::{Fields, Text};

/// How the upper triangle of a matrix follows from the lower, which is all that the file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Symmetry {
    /// It does not: the file has every entry.
    #[default]
    General,
    /// It is the same.
    Symmetric,
    /// It is negated.
    SkewSymmetric,
    /// It is conjugated.
    Hermitian,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

// Of two words with one meaning, the first is written.
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Integer),
    ("unsigned-integer", Field::Integer),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];
const SYMMETRIES: &[(&str, Symmetry)] = &[
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::SkewSymmetric),
    ("hermitian", Symmetry::Hermitian),
];

/// The first line of a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Banner {
    pub(super) layout: Layout,
    pub(super) field: Field,
    pub(super) symmetry: Symmetry,
}

impl Banner {
    fn parse(mut fields: Fields<'_>) -> Result<Self> {
        let start = fields.field();
        let is_banner = [&b"%%MatrixMarket"[..], b"%MatrixMarket"]
            .iter()
            .any(|banner| banner.eq_ignore_ascii_case(start));
        if !is_banner {
            return Err(fields.bad("is not %%MatrixMarket, with which the file must start"));
        }
        fields.skip(start.len());
        ensure!(
            !fields.field().eq_ignore_ascii_case(b"vector"),
            Unsupported,
            "\"vector\" is an extension of the format; write a matrix with one column"
        );
        keyword(&mut fields, &[("matrix", ())])?;
        let banner = Self {
            layout: keyword(&mut fields, LAYOUTS)?,
            field: keyword(&mut fields, FIELDS)?,
            symmetry: keyword(&mut fields, SYMMETRIES)?,
        };
        let has_values = banner.field != Field::Pattern;
        ensure!(
            has_values || banner.layout != Layout::Array,
            Parse,
            "an array cannot be a pattern"
        );
        Ok(banner)
    }

    /// The first row of a column that an array file holds.
    pub(super) fn first_row(self, column: usize) -> usize {
        match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric | Symmetry::Hermitian => column,
            Symmetry::SkewSymmetric => column + 1,
        }
    }
}

impl fmt::Display for Banner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, field) = (word(LAYOUTS, self.layout), word(FIELDS, self.field));
        write!(f, "%%MatrixMarket matrix {layout} {field} {}", self.symmetry)
    }
}

impl fmt::Display for Symmetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(word(SYMMETRIES, *self))
    }
}

fn keyword<T: Copy>(fields: &mut Fields<'_>, words: &[(&str, T)]) -> Result<T> {
    let field = fields.field();
    let known = words.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(field));
    let Some(&(_, meaning)) = known else {
        let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
        return Err(fields.bad(&format!("stands where the banner needs {}", words.join(" or "))));
    };
    fields.skip(field.len());
    Ok(meaning)
}

fn word<T: PartialEq>(words: &[(&'static str, T)], meaning: T) -> &'static str {
    words.iter().find(|(_, other)| *other == meaning).map_or("", |&(word, _)| word)
}

/// All that stands before the entries.
#[derive(Debug)]
pub(super) struct Header {
    pub(super) banner: Banner,
    pub(super) shape: [usize; 2],
    /// How many lines of values follow.
    pub(super) entries: usize,
    pub(super) size_line: usize,
}

impl Header {
    pub(super) fn read(text: &mut Text<'_>) -> Result<Self> {
        // The banner looks like a comment, so until it has passed there are none.
        let (banner, _) = record(text, b'\n', "the banner", Banner::parse)?;
        let ((shape, entries), size_line) =
            record(text, COMMENT, "the size line", |fields| sizes(fields, banner))?;
        Ok(Self { banner, shape, entries, size_line })
    }
}

/// Parses the next line that has fields, and returns its number too.
fn record<T>(
    text: &mut Text<'_>,
    comment: u8,
    name: &str,
    parse: impl FnOnce(Fields<'_>) -> Result<T>,
) -> Result<(T, usize)> {
    let parsed = text.peek_record(comment)?.map(parse);
    let parsed = parsed.unwrap_or_else(|| Err(error!(Parse, "the file ends before {name}")));
    let line = text.line_number();
    text.take_line();
    Ok((parsed.map_err(|error| error.context(format_args!("line {line}")))?, line))
}

fn sizes(mut fields: Fields<'_>, banner: Banner) -> Result<([usize; 2], usize)> {
    let mut size = |name: &str| {
        let size = fields.parse::<isize>(0).and_then(|size| usize::try_from(size).ok());
        let size = size.ok_or_else(|| fields.bad(&format!("is not a number of {name}")))?;
        fields.skip(fields.field().len());
        Result::<_>::Ok(size)
    };
    let (rows, columns) = (size("rows")?, size("columns")?);
    let entries = match (banner.layout, banner.symmetry) {
        (Layout::Coordinate, _) => Some(size("entries")?),
        (Layout::Array, Symmetry::General) => {
            let parts = 1 + usize::from(banner.field == Field::Complex);
            element_count(&[rows, columns, parts]).ok().map(|count| count / parts)
        }
        (Layout::Array, _) => {
            let longest = rows.saturating_sub(banner.first_row(0));
            longest.checked_mul(longest + 1).map(|twice| twice / 2)
        }
    };
    if !fields.at_line_end() {
        return Err(fields.bad("is one number too many for the size line"));
    }
    let symmetry = banner.symmetry;
    let is_possible = symmetry == Symmetry::General || rows == columns;
    ensure!(is_possible, Parse, "a {symmetry} matrix must be square, not {rows} by {columns}");
    let Some(entries) = entries else {
        bail!(Parse, "{rows} by {columns} is larger than any file")
    };
    Ok(([rows, columns], entries))
}
