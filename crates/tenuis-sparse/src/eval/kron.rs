//! The Kronecker product, which has an entry for each pair of entries.

use tenuis_core::Result;
use tenuis_core::backend::element_count;

use super::{convert, first_sparse};
use crate::entries::{Cells, Entries};
use crate::format::{Format, Signature, Structure};
use crate::sparse::Sparse;
use crate::{Array, cpu};

pub(super) fn kron(factors: [&Array; 2], result: &Signature) -> Result<Array> {
    let (shape, is_listed) = (&result.ty.shape, result.structure.format == Format::Coo);
    let stored = factors.map(|x| first_sparse(&[x]).stored());
    // A list may have far more rows than entries, and then cannot afford an offset for each.
    if shape.len() == 2 && !(is_listed && shape[0] > stored[0].saturating_mul(stored[1])) {
        let structure = if is_listed { Structure::CSR } else { result.structure };
        if let Some(product) = by_lanes(factors, structure, result)? {
            return convert(&product.into(), result.structure);
        }
    }
    by_entries(factors, result)
}

fn by_lanes(
    factors: [&Array; 2],
    structure: Structure,
    result: &Signature,
) -> Result<Option<Sparse>> {
    let [a, b] = factors.map(|x| convert(x, structure)?.cast(result.ty.dtype));
    let (a, b) = (a?, b?);
    let (a, b) = (first_sparse(&[&a]), first_sparse(&[&b]));
    element_count(&[a.stored(), b.stored()])?;
    let Some(patterns) = a.matrix_pattern().zip(b.matrix_pattern()) else { return Ok(None) };
    let found = cpu::kron(patterns.into(), [a.values(), b.values()])?;
    Ok(found.map(|(pattern, values)| Sparse::new(&result.ty.shape, structure, pattern, values)))
}

fn by_entries(factors: [&Array; 2], result: &Signature) -> Result<Array> {
    let shape = result.ty.shape.clone();
    let (a, b) = (Entries::of(factors[0], shape.len())?, Entries::of(factors[1], shape.len())?);
    let coordinate = |axis: usize| {
        let corners = a.cells.coords[axis].try_mul(b.cells.shape[axis])?;
        corners.unsqueeze(1)?.try_add(&b.cells.coords[axis])?.flatten()
    };
    let coords = (0..shape.len()).map(coordinate).collect::<Result<_>>()?;
    let values = a.values.outer(&b.values)?.flatten()?;
    let cells = Cells { shape, coords, len: values.shape()[0], device: result.ty.device.clone() };
    Entries { cells, values, least_index: a.least_index.promote(b.least_index) }
        .build(result.structure)
}
