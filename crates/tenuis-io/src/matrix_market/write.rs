//! The writer and its options.

use std::io::Write;

use tenuis_core::internal::Tuple;
use tenuis_core::{Result, bail, c128, ensure};
use tenuis_sparse::prelude::*;

use super::Symmetry;
use super::header::{Banner, Field, Layout};
use super::value::Value;
use crate::Sink;
use crate::convert::plain_coo;
use crate::text::write_lines;

/// Writes every entry of a matrix. [`WriteOptions`] writes the other kinds of file.
///
/// # Errors
/// As for [`WriteOptions::write`].
pub fn write<'a>(sink: impl Into<Sink<'a>>, matrix: impl Into<Array>) -> Result<()> {
    WriteOptions::new().write(sink, matrix)
}

/// How to write a file.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    symmetry: Symmetry,
    pattern: bool,
    comment: String,
}

impl WriteOptions {
    /// No symmetry, all values, and no comment.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the lower triangle alone, after checking that the upper follows from it.
    pub fn symmetry(self, symmetry: Symmetry) -> Self {
        Self { symmetry, ..self }
    }

    /// Whether to write where the entries are, without their values.
    pub fn pattern(self, pattern: bool) -> Self {
        Self { pattern, ..self }
    }

    /// Text to put below the banner, on any number of lines.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }

    /// Writes a dense matrix as an array file, and a sparse one, or a pattern, as a coordinate
    /// file.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless it has two axes;
    /// [`Value`](tenuis_core::ErrorKind::Value) if it lacks the symmetry, naming an entry at fault;
    /// [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
    pub fn write<'a>(&self, sink: impl Into<Sink<'a>>, matrix: impl Into<Array>) -> Result<()> {
        let matrix = matrix.into();
        sink.into().text(&mut |out| match matrix.dtype() {
            dtype if dtype.is_complex() => self.write_as::<c128>(out, &matrix, Field::Complex),
            dtype if dtype.is_float() => self.write_as::<f64>(out, &matrix, Field::Real),
            _ => self.write_as::<i64>(out, &matrix, Field::Integer),
        })
    }

    fn write_as<T: Value>(&self, out: &mut dyn Write, matrix: &Array, field: Field) -> Result<()> {
        let (shape, symmetry) = (matrix.shape(), self.symmetry);
        let &[rows, columns] = shape else {
            bail!(Shape, "Matrix Market holds matrices, not shape {}; `reshape` it", Tuple(shape));
        };
        let is_possible = symmetry == Symmetry::General || rows == columns;
        ensure!(is_possible, Value, "a {symmetry} matrix must be square, not {rows} by {columns}");
        let (layout, field) = match matrix {
            _ if self.pattern => (Layout::Coordinate, Field::Pattern),
            Array::Dense(_) => (Layout::Array, field),
            _ => (Layout::Coordinate, field),
        };
        let banner = Banner { layout, field, symmetry };
        writeln!(out, "{banner}")?;
        for line in self.comment.lines().flat_map(|line| line.split('\r')) {
            writeln!(out, "% {line}")?;
        }
        match layout {
            Layout::Array => write_array::<T>(out, &matrix.clone().into_dense()?, banner),
            Layout::Coordinate => write_coordinates::<T>(out, matrix, banner),
        }
    }
}

fn write_array<T: Value>(out: &mut dyn Write, matrix: &Dense, banner: Banner) -> Result<()> {
    let (rows, columns) = (matrix.shape()[0], matrix.shape()[1]);
    let mut values = matrix.t()?.cast(T::DTYPE)?.to_vec::<T>()?;
    if banner.symmetry != Symmetry::General {
        let (all, mut kept) = (values, Vec::new());
        for (at, &value) in all.iter().enumerate() {
            let (row, column) = (at % rows, at / rows);
            // The file has no place for the diagonal of a skew-symmetric array.
            if row != column || banner.symmetry == Symmetry::SkewSymmetric {
                let across = if row == column { T::default() } else { all[row * rows + column] };
                ensure_mirrored([row as i64, column as i64], value, across, banner.symmetry)?;
            }
            kept.extend((row >= banner.first_row(column)).then_some(value));
        }
        values = kept;
    }
    writeln!(out, "{rows} {columns}")?;
    write_lines(out, values.len(), values.len(), |at, line| values[at].print(line))
}

fn write_coordinates<T: Value>(out: &mut dyn Write, matrix: &Array, banner: Banner) -> Result<()> {
    let (coo, is_pattern) = (plain_coo(matrix)?, banner.field == Field::Pattern);
    let (indices, values) =
        (coo.indices().to_vec::<i64>()?, coo.values().cast(T::DTYPE)?.to_vec()?);
    let (rows, columns) = indices.split_at(values.len());
    let cells = rows.iter().zip(columns).map(|(&row, &column)| [row, column]);
    let mut entries: Vec<([i64; 2], T)> = cells.zip(values).collect();
    if banner.symmetry != Symmetry::General {
        for &([row, column], value) in entries.iter().filter(|([row, column], _)| row != column) {
            let found = entries.binary_search_by_key(&[column, row], |&(cell, _)| cell).ok();
            let across = found.map_or(T::default(), |at| entries[at].1);
            let (value, across) = match found {
                _ if !is_pattern => (value, across),
                Some(_) => continue,
                None => (T::ONE, T::default()),
            };
            ensure_mirrored([row, column], value, across, banner.symmetry)?;
        }
        entries.retain(|([row, column], _)| row >= column);
    }
    writeln!(out, "{} {} {}", matrix.shape()[0], matrix.shape()[1], entries.len())?;
    write_lines(out, entries.len(), 3 * entries.len(), |at, line| {
        let ([row, column], value) = entries[at];
        line.whole(row + 1).text(" ").whole(column + 1);
        if !is_pattern {
            value.print(line.text(" "));
        }
    })
}

fn ensure_mirrored<T: Value>(
    cell: [i64; 2],
    value: T,
    across: T,
    symmetry: Symmetry,
) -> Result<()> {
    let is_nan = |value: T| value.ne(&value);
    ensure!(
        value == across.mirrored(symmetry) || (is_nan(value) && is_nan(across)),
        Value,
        "the matrix is not {symmetry}: element {cell:?} is {}, against {} across the diagonal",
        value.into(),
        across.into()
    );
    Ok(())
}
