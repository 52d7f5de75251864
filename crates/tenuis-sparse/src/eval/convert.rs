//! Changes of format. Between two sparse formats, only one to a semi-structured matrix, which has
//! half of all elements, goes by way of a dense array.

use std::sync::Arc;

use tenuis_core::Result;
use tenuis_dense::prelude::*;

use super::semi;
use crate::array::{Array, ArrayRef};
use crate::cpu;
use crate::entries::Entries;
use crate::format::{Format, Structure};
use crate::pattern::Pattern;
use crate::sparse::Sparse;

pub(crate) fn convert(x: &Array, structure: Structure) -> Result<Array> {
    match x.to_ref() {
        ArrayRef::Dense(_) if !structure.is_sparse() => Ok(x.clone()),
        ArrayRef::Sparse(x) if !structure.is_sparse() => to_dense(x).map(Array::Dense),
        ArrayRef::Sparse(x) => restructure(x, structure).map(Array::from),
        ArrayRef::Dense(x) if structure.is_semi_structured() => {
            semi::from_dense(x, structure).map(Array::from)
        }
        ArrayRef::Dense(dense) => match cpu::from_dense(dense, structure)? {
            Some(matrix) => Ok(matrix.into()),
            None => Entries::of(x, structure.indexed)?.build(structure),
        },
    }
}

/// Unlike a conversion, it keeps zeros as entries.
pub(super) fn store_all(x: &Dense, structure: Structure) -> Result<Array> {
    if structure.is_semi_structured() {
        return convert(&x.into(), structure);
    }
    Entries::all(x, structure.indexed)?.build(structure)
}

pub(crate) fn to_dense(x: &Sparse) -> Result<Dense> {
    if x.format() == Format::RowSparse && x.values().shape()[0] == x.shape[0] {
        return Ok(x.values().clone());
    }
    if let Some(dense) = semi::spread(x)? {
        return Ok(dense);
    }
    let mut dense = Dense::zeros(&x.shape, (x.values().dtype(), x.values().device()))?;
    x.entries()?.add_to(&mut dense)?;
    Ok(dense)
}

/// What the patterns keep of this makes the next conversion of the same array free.
pub(super) fn restructure(x: &Sparse, structure: Structure) -> Result<Sparse> {
    let x = x.coalesced()?;
    if x.structure == structure {
        return Ok(x.into_owned());
    }
    match (&x.pattern, &*x.shape) {
        (Pattern::Grouped(_), _) => restructure(&*x.ungrouped()?, structure),
        (Pattern::Compressed(pattern), [_, _])
            if structure.format.is_compressed()
                && structure.format.block() == x.format().block() =>
        {
            x.regrouped(pattern)
        }
        (Pattern::Listed(listed), &[rows, columns])
            if (x.format(), x.structure.indexed, structure) == (Format::Coo, 2, Structure::CSR) =>
        {
            let pattern = Pattern::Compressed(Arc::clone(listed.by_rows([rows, columns])?));
            Ok(Sparse::new(&x.shape, structure, pattern, x.values().clone()))
        }
        _ => x.entries()?.build_sparse(structure),
    }
}
