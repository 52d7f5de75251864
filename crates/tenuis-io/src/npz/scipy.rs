//! The members of `scipy.sparse.save_npz`: `format`, `shape`, `data`, and the format's indices.

use std::io::Write;

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, bail, ensure, error};
use tenuis_sparse::backend::Components;
use tenuis_sparse::prelude::*;

use super::archive::{Member, write_members};
use super::member;
use crate::binary::Bytes;
use crate::convert::plain_coo;
use crate::fallible::TryGrow;
use crate::npy::header::Header;
use crate::{Arrays, Limits};

/// Whether a member is the three letters of a format, as bytes or, in old files, as UTF-32.
pub(super) fn names_format(name: &str, header: &Header) -> bool {
    name == "format" && header.shape.is_empty() && matches!(header.code().0, "S3" | "U3")
}

pub(super) fn read_format(header: &Header, bytes: &mut Bytes<'_>) -> Result<String> {
    let text = bytes.header(if header.code().0 == "S3" { 3 } else { 12 })?;
    Ok(text.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
}

pub(super) fn assemble(format: &str, members: &Arrays, limits: &Limits) -> Result<Array> {
    let is_known = matches!(format, "coo" | "csr" | "csc" | "bsr" | "dia");
    ensure!(
        is_known,
        Unsupported,
        "\"format\" holds the text {format:?}, which is no format of SciPy"
    );
    let part = |name: &str| {
        let part = members.get(name).ok().and_then(Array::as_dense).cloned();
        part.ok_or_else(|| error!(Format, "the {format:?} array lacks its {name:?}"))
    };
    let (shape, values) = (shape_of(&part("shape")?, limits)?, part("data")?);
    let (format, indptr, indices) = match format {
        "coo" if members.contains("coords") => ("coo", None, part("coords")?),
        "coo" => ("coo", None, Dense::stack(&[part("row")?, part("col")?], 0)?),
        "dia" => return from_diagonals(&part("offsets")?, &values, &shape),
        _ => (format, Some(part("indptr")?), part("indices")?),
    };
    let (mut indices, mut values) = (indices, values);
    if let Some(indptr) = &indptr {
        (indices, values) = without_spare_room(indptr, indices, values)?;
    }
    let parts =
        Components { format: format.to_owned(), shape, indptr, indices: Some(indices), values };
    match parts.shape[..] {
        // SciPy has CSR vectors, which it keeps as one row.
        [len] if format == "csr" => Components { shape: vec![1, len], ..parts }
            .assemble_unsorted()?
            .to_format(Format::Coo)?
            .reshape([len]),
        _ => parts.assemble_unsorted(),
    }
}

fn shape_of(lens: &Dense, limits: &Limits) -> Result<Vec<usize>> {
    limits.ensure_rank(lens.size()?)?;
    let wrong = || error!(Format, "\"shape\" is not a vector of lengths");
    let lens = lens.to_vec::<i64>().ok().filter(|_| lens.ndim() == 1).ok_or_else(wrong)?;
    lens.into_iter().map(|len| usize::try_from(len).map_err(|_| wrong())).collect()
}

/// SciPy allows room for more entries after the last row's.
fn without_spare_room(indptr: &Dense, indices: Dense, values: Dense) -> Result<(Dense, Dense)> {
    let end = indptr.select(-1, 0).and_then(|end| end.item::<i64>()).ok();
    match (end.and_then(|end| usize::try_from(end).ok()), indices.shape(), values.shape()) {
        (Some(end), &[room], &[same, ..]) if end < room && room == same => {
            Ok((indices.narrow(0, end, 0)?, values.narrow(0, end, 0)?))
        }
        _ => Ok((indices, values)),
    }
}

/// DIA has a row of `data` for each diagonal, with each value under its column. Zeros are padding.
fn from_diagonals(offsets: &Dense, data: &Dense, shape: &[usize]) -> Result<Array> {
    let (&[rows, columns], &[count], &[diagonals, width]) = (shape, offsets.shape(), data.shape())
    else {
        bail!(Format, "\"data\" of shape {} is not the diagonals of a matrix", Tuple(data.shape()));
    };
    ensure!(count == diagonals, Format, "there are {count} offsets for {diagonals} diagonals");
    let (offsets, filled) = (offsets.to_vec::<i64>()?, data.cast(DType::Bool)?.to_vec::<bool>()?);
    let (mut cells, mut places) = (Vec::new(), Vec::new());
    for place in (0..filled.len()).filter(|&place| filled[place]) {
        let column = (place % width) as i64;
        let row = column.checked_sub(offsets[place / width]).unwrap_or(-1);
        if (0..rows as i64).contains(&row) && column < columns as i64 {
            cells.try_extend([row, column])?;
            places.try_push(place as i64)?;
        }
    }
    let index = DType::index_for(rows.max(columns));
    let indices = Dense::from_vec(cells, [places.len(), 2])?.t()?.cast(index)?.contiguous()?;
    Ok(Coo::new(indices, data.flatten()?.take(&Dense::from(places), 0)?, [rows, columns])?.into())
}

pub(super) fn write(out: &mut dyn Write, array: &Array, compress: bool) -> Result<()> {
    let dtype = array.dtype();
    ensure!(
        dtype == dtype.widened(),
        DType,
        "SciPy's sparse arrays have no {dtype}; `cast` it to f32"
    );
    ensure!(array.ndim() > 0, Shape, "SciPy's sparse arrays need an axis; `reshape` it to [1]");
    Limits::ensure_writable_rank(array.ndim())?;
    let is_kept =
        matches!(array.format(), Format::Csr | Format::Csc | Format::Bsr(_)) && array.ndim() == 2;
    let parts =
        if is_kept { Components::of(array) } else { Components::of(&plain_coo(array)?.into()) };
    let Components { format, shape, indptr, indices, values } = parts;
    let mut arrays = vec![
        ("shape", Dense::from(Vec::from_iter(shape.iter().map(|&len| len as i64)))),
        ("data", values),
        ("_is_array", Dense::new(true)?),
    ];
    match (indptr, indices) {
        (Some(indptr), Some(indices)) => arrays.extend([("indptr", indptr), ("indices", indices)]),
        // Older versions of SciPy know only this spelling.
        (_, Some(indices)) if shape.len() == 2 => {
            arrays.extend([("row", indices.select(0, 0)?), ("col", indices.select(1, 0)?)]);
        }
        (_, indices) => arrays.extend(indices.map(|indices| ("coords", indices))),
    }
    let write_format = |out: &mut dyn Write| {
        Header { descr: "|S3".to_owned(), fortran_order: false, shape: Vec::new() }.write(out)?;
        Ok(out.write_all(format.as_bytes())?)
    };
    let mut members: Vec<Member<'_>> = vec![("format", 0, Box::new(write_format))];
    for (name, array) in &arrays {
        members.push(member(name, array)?);
    }
    write_members(out, &members, compress)
}
