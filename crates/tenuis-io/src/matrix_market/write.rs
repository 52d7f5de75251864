//! The writer and its options.

use std::io::Write;

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, bail, c128, ensure};
use tenuis_sparse::prelude::*;

use super::Symmetry;
use super::header::{Banner, Field, Layout};
use super::value::Value;
use crate::Sink;
use crate::convert::plain_coo;
use crate::fallible::try_collect;
use crate::text::write_lines;

/// The format allows 1024 characters on a line.
const COMMENT_BYTES: usize = 1020;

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

    /// Writes the lower triangle alone, after checking that the upper follows from it, and that
    /// the diagonal is zero for a skew-symmetric matrix and real for a Hermitian one.
    ///
    /// The format has `hermitian` only for complex values, and neither that nor `skew-symmetric`
    /// for a pattern. Such files say `symmetric`, which they are.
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
        let symmetry = match (field, symmetry) {
            (Field::Real | Field::Integer | Field::Pattern, Symmetry::Hermitian)
            | (Field::Pattern, Symmetry::SkewSymmetric) => Symmetry::Symmetric,
            _ => symmetry,
        };
        let banner = Banner { layout, field, symmetry };
        writeln!(out, "{banner}")?;
        for mut line in self.comment.lines().flat_map(|line| line.split('\r')) {
            while line.len() > COMMENT_BYTES {
                let start;
                (start, line) = line.split_at(line.floor_char_boundary(COMMENT_BYTES));
                writeln!(out, "% {start}")?;
            }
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
        let cells = (0..columns).flat_map(|column| (0..rows).map(move |row| (row, column)));
        for (row, column) in cells.clone().filter(|(row, column)| row >= column) {
            let (value, across) = (values[column * rows + row], values[row * rows + column]);
            ensure_mirrored([row as i64, column as i64], value, across, banner.symmetry)?;
        }
        let mut are_listed = cells.map(|(row, column)| row >= banner.first_row(column));
        values.retain(|_| are_listed.next() == Some(true));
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
    let mut entries: Vec<([i64; 2], T)> = try_collect(cells.zip(values))?;
    if banner.symmetry != Symmetry::General {
        for &([row, column], value) in &entries {
            let found = entries.binary_search_by_key(&[column, row], |&(cell, _)| cell).ok();
            let across = found.map_or(T::default(), |at| entries[at].1);
            let (value, across) = match found {
                _ if !is_pattern => (value, across),
                Some(_) => continue,
                None => (T::ONE, T::default()),
            };
            ensure_mirrored([row, column], value, across, banner.symmetry)?;
        }
        entries.retain(|&([row, column], _)| row as usize >= banner.first_row(column as usize));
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
    let (is_diagonal, shown) = (cell[0] == cell[1], value.into());
    // A NaN is its own negative, but the file has no place for it on the diagonal.
    let is_mirrored = if is_diagonal && symmetry == Symmetry::SkewSymmetric {
        value == T::default()
    } else {
        across.mirrored(symmetry).is_some_and(|mirrored| value.is_same(mirrored))
    };
    ensure!(
        is_mirrored || !is_diagonal,
        Value,
        "the matrix is not {symmetry}: element {cell:?}, on the diagonal, is {shown}"
    );
    ensure!(
        is_mirrored,
        Value,
        "the matrix is not {symmetry}: element {cell:?} is {shown}, against {} across the diagonal",
        across.into()
    );
    Ok(())
}
