//! The entries.

use std::sync::{Mutex, PoisonError};

use tenuis_core::kernel::Index;
use tenuis_core::{DType, Element, Result, bail, c128, ensure, error, with_index};
use tenuis_dense::prelude::*;
use tenuis_sparse::{Array, Coo};

use super::header::{Field, Header, Layout};
use super::value::Value;
use super::{COMMENT, Symmetry};
use crate::Source;
use crate::fallible::{TryGrow, try_collect};
use crate::text::{Fields, Text, join};

/// Reads a file, on all cores.
///
/// # Errors
/// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name, and the number and text of the
/// first line at fault; [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for a `vector` file;
/// [`Memory`](tenuis_core::ErrorKind::Memory) if the entries do not fit;
/// [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Array> {
    let source = source.into();
    source.blame().on(source.text().and_then(read_text))
}

fn read_text(mut text: Text<'_>) -> Result<Array> {
    let header = Header::read(&mut text)?;
    match header.banner.field {
        Field::Real | Field::Pattern => read_body::<f64>(text, &header),
        Field::Integer => read_body::<i64>(text, &header),
        Field::Complex => read_body::<c128>(text, &header),
    }
}

fn read_body<T: Value>(text: Text<'_>, header: &Header) -> Result<Array> {
    let [rows, columns] = header.shape;
    match header.banner.layout {
        Layout::Array => read_array::<T>(text, header).map(Array::from),
        Layout::Coordinate => with_index!(DType::index_for(rows.max(columns)), |I| {
            read_coordinates::<I, T>(text, header).map(Array::from)
        }),
    }
}

/// Parses each block into a part and its number of lines, which must add up as the header says.
fn read_parts<Part: Send>(
    text: Text<'_>,
    header: &Header,
    parse: impl Fn(&mut Fields<'_>) -> Result<(Part, usize)> + Sync,
    mut accept: impl FnMut(Vec<Part>) -> Result<()>,
) -> Result<()> {
    let (&Header { entries, size_line, .. }, mut found) = (header, 0);
    text.parse(COMMENT, parse, |parts| {
        found += parts.iter().map(|(_, lines)| lines).sum::<usize>();
        ensure!(
            found <= entries,
            Parse,
            "line {size_line} gives {entries} entries, but more follow"
        );
        accept(parts.into_iter().map(|(part, _)| part).collect())
    })?;
    ensure!(
        found == entries,
        Parse,
        "line {size_line} gives {entries} entries, but the file is cut short after {found}"
    );
    Ok(())
}

/// The entries of one block.
#[derive(Default)]
struct Entries<I, T> {
    rows: Vec<I>,
    columns: Vec<I>,
    values: Vec<T>,
    /// Whether a file with a symmetry lists entries below the diagonal, and above it.
    triangles: [bool; 2],
}

impl<I: Index, T: Value> Entries<I, T> {
    /// Replaces the entries by those of a block, and returns its number of lines.
    fn parse(&mut self, fields: &mut Fields<'_>, header: &Header) -> Result<usize> {
        let ([rows, columns], symmetry) = (header.shape, header.banner.symmetry);
        let (is_pattern, is_half) =
            (header.banner.field == Field::Pattern, symmetry != Symmetry::General);
        self.rows.clear();
        self.columns.clear();
        self.values.clear();
        self.triangles = [false; 2];
        let mut found = 0;
        while fields.find_record() {
            let (row, column) =
                (position(fields, rows, "row")?, position(fields, columns, "column")?);
            let value = if is_pattern { T::ONE } else { T::parse(fields)? };
            self.push(row, column, value)?;
            if is_half && row != column {
                self.triangles[usize::from(row < column)] = true;
                self.push(column, row, mirrored(value, symmetry)?)?;
            }
            found += 1;
            // Further fields, such as the time of a graph's edge, are ignored as SciPy ignores them.
            fields.next_line();
        }
        Ok(found)
    }

    #[inline(always)]
    fn push(&mut self, row: usize, column: usize, value: T) -> Result<()> {
        self.rows.try_push(I::at(row))?;
        self.columns.try_push(I::at(column))?;
        self.values.try_push(value)
    }
}

#[inline(always)]
fn mirrored<T: Value>(value: T, symmetry: Symmetry) -> Result<T> {
    let across = value.mirrored(symmetry);
    across.ok_or_else(|| error!(Parse, "the negative of {} does not fit i64", value.into()))
}

/// Reads an index from 1 to `len` as a position from 0.
#[inline(always)]
fn position(fields: &mut Fields<'_>, len: usize, axis: &str) -> Result<usize> {
    match fields.digits() {
        Some((index, digits)) if (1..=len as u64).contains(&index) && fields.ends_after(digits) => {
            fields.skip(digits);
            Ok(index as usize - 1)
        }
        _ => unusual_position(fields, len, axis),
    }
}

/// `numpy.savetxt` and MATLAB write indices like `1.0e+00`.
#[cold]
fn unusual_position(fields: &mut Fields<'_>, len: usize, axis: &str) -> Result<usize> {
    let start = fields.clone();
    match i64::parse(fields) {
        Ok(index) if (1..=len as i64).contains(&index) => Ok(index as usize - 1),
        _ => Err(start.bad(&format!("is not a {axis} from 1 to {len}"))),
    }
}

/// Refuses a file that lists an entry and the one across the diagonal, which would both be doubled.
/// In `indices`, each entry off the diagonal is followed by its mirror image.
fn ensure_listed_once<I: Index>(indices: &[I], symmetry: Symmetry) -> Result<()> {
    let (rows, columns) = indices.split_at(indices.len() / 2);
    let cells = rows.iter().zip(columns).map(|(row, column)| (row.position(), column.position()));
    let mut listed = cells.filter(|(row, column)| row != column).step_by(2);
    let mut upper = try_collect(listed.clone().filter(|(row, column)| row < column))?;
    upper.sort_unstable();
    if let Some((row, column)) =
        listed.find(|&(row, column)| upper.binary_search(&(column, row)).is_ok())
    {
        let (row, column) = (row + 1, column + 1);
        bail!(
            Parse,
            "both ({row}, {column}) and ({column}, {row}) are listed, but a {symmetry} file holds \
             one triangle; if this one holds the whole matrix, its banner must say general"
        );
    }
    Ok(())
}

fn read_coordinates<I: Index, T: Value>(text: Text<'_>, header: &Header) -> Result<Coo> {
    // Fresh pages of the heap cost as much as parsing into them. So the blocks' vectors are used
    // again and again, and what they held moves to the pool, which has huge pages.
    let spares = Mutex::new(Vec::<Entries<I, T>>::new());
    let spares = || spares.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let parse = |fields: &mut Fields<'_>| {
        let mut entries = spares().pop().unwrap_or_default();
        entries.parse(fields, header).map(|lines| (entries, lines))
    };
    let mut triangles = [false; 2];
    read_parts(text, header, parse, |parts| {
        rows.try_push(join(parts.iter().map(|part| &part.rows[..]))?)?;
        columns.try_push(join(parts.iter().map(|part| &part.columns[..]))?)?;
        values.try_push(join(parts.iter().map(|part| &part.values[..]))?)?;
        for part in &parts {
            triangles = [0, 1].map(|side| triangles[side] | part.triangles[side]);
        }
        spares().extend(parts);
        Ok(())
    })?;
    rows.try_extend(columns)?;
    let (indices, values) = (concatenated::<I>(rows)?, concatenated::<T>(values)?);
    if triangles == [true; 2] {
        ensure_listed_once::<I>(indices.as_slice()?, header.banner.symmetry)?;
    }
    Coo::new(indices.reshape([2, values.shape()[0]])?, values, header.shape)
}

fn concatenated<T: Element>(vectors: Vec<Dense>) -> Result<Dense> {
    join(vectors.iter().map(|vector| vector.flat().as_slice::<T>()))
}

fn read_array<T: Value>(text: Text<'_>, header: &Header) -> Result<Dense> {
    let parse = |fields: &mut Fields<'_>| {
        let mut values = Vec::new();
        while fields.find_record() {
            values.try_push(T::parse(fields)?)?;
            if !fields.at_line_end() && fields.float::<f64>(0).is_some() {
                return Err(fields.bad(
                    "is one value too many: an array file has one on each line, column after \
                     column",
                ));
            }
            fields.next_line();
        }
        let found = values.len();
        Ok((values, found))
    };
    let mut parts = Vec::new();
    read_parts(text, header, parse, |more| parts.try_extend(more))?;
    let (banner, [rows, columns]) = (header.banner, header.shape);
    if banner.symmetry == Symmetry::General {
        // The file goes down one column after another.
        return join(parts.iter().map(|part| &part[..]))?
            .reshape([columns, rows])?
            .t()?
            .contiguous();
    }
    let mut matrix = Dense::zeros(header.shape, T::DTYPE)?;
    let cells = matrix.as_mut_slice()?;
    let lower = (0..columns)
        .flat_map(|column| (banner.first_row(column)..rows).map(move |row| (row, column)));
    for ((row, column), &value) in lower.zip(parts.iter().flatten()) {
        cells[column * columns + row] = mirrored(value, banner.symmetry)?;
        cells[row * columns + column] = value;
    }
    Ok(matrix)
}
