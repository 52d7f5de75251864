//! The writer, which keeps to what MXNet 1.9 loads.

use std::io::Write;

use tenuis_core::{Result, bail, ensure};
use tenuis_dense::prelude::*;
use tenuis_sparse::Array;

use super::{CSR, DENSE, FILE_MAGIC, ROW_SPARSE, TYPES, VERSION_2, VERSION_3};
use crate::Limits;
use crate::arrays::ensure_distinct;
use crate::binary::{Encoding, write_elements};
use crate::convert::plain_csr;

/// The type and the number of the device that arrays are loaded to.
const CPU: [i32; 2] = [1, 0];

pub(super) fn params(out: &mut dyn Write, arrays: &[(String, Array)], named: bool) -> Result<()> {
    ensure_distinct(arrays)?;
    // MXNet loads a whole file with its own shapes or with NumPy's, and only those have scalars.
    let has_scalar = arrays.iter().any(|(_, array)| array.ndim() == 0);
    let version = if has_scalar { VERSION_3 } else { VERSION_2 };
    out.write_all(&[FILE_MAGIC, 0, arrays.len() as u64].map(u64::to_le_bytes).concat())?;
    for (name, array) in arrays {
        write_array(out, array, version)
            .map_err(|error| error.context(format_args!("{name:?}")))?;
    }
    let named = if named { arrays } else { &[] };
    out.write_all(&(named.len() as u64).to_le_bytes())?;
    for (name, _) in named {
        Limits::ensure_writable_header("a name", name.len() as u64)?;
        out.write_all(&(name.len() as u64).to_le_bytes())?;
        out.write_all(name.as_bytes())?;
    }
    Ok(())
}

fn write_array(out: &mut dyn Write, array: &Array, version: u32) -> Result<()> {
    let (storage, values, indices) = match array {
        Array::Dense(dense) => (DENSE, dense.clone(), vec![]),
        Array::RowSparse(rows) => (ROW_SPARSE, rows.values().clone(), vec![rows.indices()]),
        _ => {
            let csr = plain_csr(array, "MXNet's CSR")?;
            (CSR, csr.values().clone(), vec![csr.indptr().clone(), csr.indices().clone()])
        }
    };
    ensure!(
        storage == DENSE || version == VERSION_2,
        Shape,
        "MXNet cannot load a sparse array beside one of no axes; `reshape` that one to [1]"
    );
    out.write_all(&[version.to_le_bytes(), storage.to_le_bytes()].concat())?;
    if storage != DENSE {
        write_shape(out, values.shape())?;
    }
    write_shape(out, array.shape())?;
    out.write_all(&CPU.map(i32::to_le_bytes).concat())?;
    write_dtype(out, values.dtype())?;
    for part in &indices {
        write_dtype(out, DType::I64)?;
        write_shape(out, part.shape())?;
    }
    write_elements(out, &values)?;
    indices.iter().try_for_each(|part| write_elements(out, &part.cast(DType::I64)?))
}

fn write_shape(out: &mut dyn Write, shape: &[usize]) -> Result<()> {
    Limits::ensure_writable_rank(shape.len())?;
    out.write_all(&(shape.len() as u32).to_le_bytes())?;
    Ok(shape.iter().try_for_each(|&len| out.write_all(&(len as u64).to_le_bytes()))?)
}

fn write_dtype(out: &mut dyn Write, dtype: DType) -> Result<()> {
    match TYPES.iter().position(|&encoding| encoding == Encoding::of(dtype)) {
        // Only MXNet 2 knows the flag of `i16`.
        Some(flag) if dtype != DType::I16 => Ok(out.write_all(&(flag as u32).to_le_bytes())?),
        _ => bail!(DType, "MXNet has no {dtype}; `cast` the array"),
    }
}
