//! The reader. All numbers are little-endian.

use tenuis_core::{Result, bail, ensure, error};
use tenuis_sparse::backend::Components;
use tenuis_sparse::prelude::*;

use super::{CSR, DENSE, FILE_MAGIC, Params, ROW_SPARSE, TYPES, VERSION_1, VERSION_2, VERSION_3};
use crate::Arrays;
use crate::binary::{Bytes, Encoding};
use crate::fallible::TryGrow;

pub(super) fn params(bytes: &mut Bytes<'_>) -> Result<Params> {
    let magic = u64::from_le_bytes(bytes.field()?);
    ensure!(
        magic == FILE_MAGIC,
        Parse,
        "this is not an MXNet file, which starts with {FILE_MAGIC:#x}"
    );
    let _reserved: [u8; 8] = bytes.field()?;
    let mut arrays = Vec::new();
    for position in 0..u64::from_le_bytes(bytes.field()?) {
        let array = array(bytes).map_err(|error| error.context(format_args!("array {position}")));
        arrays.try_push(array?)?;
    }
    let (names, count) = (u64::from_le_bytes(bytes.field()?), arrays.len());
    if names == 0 {
        return Ok(Params::List(arrays));
    }
    ensure!(names == count as u64, Parse, "there are {names} names for {count} arrays");
    let mut named = Arrays::default();
    for array in arrays {
        let len = u64::from_le_bytes(bytes.field()?);
        let name = String::from_utf8(bytes.header(len)?);
        named.push(name.map_err(|_| error!(Parse, "a name is not UTF-8"))?, array)?;
    }
    Ok(Params::Dictionary(named))
}

fn array(bytes: &mut Bytes<'_>) -> Result<Array> {
    let version = u32::from_le_bytes(bytes.field()?);
    let storage = match version {
        VERSION_2 | VERSION_3 => i32::from_le_bytes(bytes.field()?),
        _ => DENSE,
    };
    let format = match storage {
        DENSE => "dense",
        ROW_SPARSE => "row_sparse",
        CSR => "csr",
        _ => bail!(Parse, "{storage} is not a storage type"),
    };
    if storage != DENSE {
        // MXNet writes the shape of the values before it waits for them, so that may be stale.
        shape(bytes)?;
    }
    let shape = match version {
        VERSION_1 | VERSION_2 | VERSION_3 => shape(bytes)?,
        rank => lens(bytes, rank, |bytes| Ok(u32::from_le_bytes(bytes.field()?).into()))?,
    };
    let exists = version == VERSION_3 || !shape.is_empty();
    ensure!(exists, Unsupported, "it was saved before it had a shape or values");
    let _device: [u8; 8] = bytes.field()?;
    let encoding = dtype(bytes)?;
    if storage == DENSE {
        return Ok(bytes.array(encoding, &shape)?.into());
    }

    let mut describe = || Result::<_>::Ok((dtype(bytes)?, self::shape(bytes)?));
    let (indptr, indices) = ((storage == CSR).then(&mut describe).transpose()?, describe()?);
    let row = shape.iter().skip(1).filter(|_| storage == ROW_SPARSE);
    let values = bytes.array(encoding, &Vec::from_iter(indices.1.iter().chain(row).copied()))?;
    let mut read = |(encoding, shape): (Encoding, Vec<usize>)| bytes.array(encoding, &shape);
    let (indptr, indices) = (indptr.map(&mut read).transpose()?, read(indices)?);
    // A matrix that was never given an entry may lack its row pointers too. COO needs none.
    if indptr.as_ref().is_some_and(|indptr| indptr.shape() == [0]) && indices.shape() == [0] {
        return Array::zeros_in(Format::Coo, shape, values.dtype());
    }
    Components { format: format.to_owned(), shape, indptr, indices: Some(indices), values }
        .assemble_unsorted()
}

fn shape(bytes: &mut Bytes<'_>) -> Result<Vec<usize>> {
    let rank = u32::from_le_bytes(bytes.field()?);
    lens(bytes, rank, |bytes| Ok(i64::from_le_bytes(bytes.field()?)))
}

fn lens(
    bytes: &mut Bytes<'_>,
    rank: u32,
    len: fn(&mut Bytes<'_>) -> Result<i64>,
) -> Result<Vec<usize>> {
    bytes.limits.ensure_rank(rank as usize)?;
    let next = |_| {
        let len = len(bytes)?;
        usize::try_from(len).map_err(|_| error!(Parse, "{len} is not the length of an axis"))
    };
    (0..rank).map(next).collect()
}

fn dtype(bytes: &mut Bytes<'_>) -> Result<Encoding> {
    let flag = u32::from_le_bytes(bytes.field()?);
    TYPES
        .get(flag as usize)
        .copied()
        .ok_or_else(|| error!(Parse, "{flag} is not the flag of a dtype"))
}
