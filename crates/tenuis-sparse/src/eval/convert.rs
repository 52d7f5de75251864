//! Changes of format.
//!
//! The sparse formats of a matrix, or of a batch, are a few steps apart: between COO and CSR, between
//! rows and columns, and into blocks or out of them. Only the way to a semi-structured matrix, which
//! has half of all elements, leads through a dense array.

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_dense::prelude::*;

use super::semi;
use crate::array::{Array, ArrayRef};
use crate::cpu;
use crate::entries::Entries;
use crate::format::{Format, Structure};
use crate::pattern::{Compressed, Listed, Pattern};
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
            Some(lanes) => restructure(&lanes, structure).map(Array::from),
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
    let indexed = x.structure.indexed;
    if !x.values().device().is_cpu() || indexed == 0 || element_count(&x.shape)? == 0 {
        return to_dense_by_entries(x);
    }
    if indexed == 1 {
        let x = x.coalesced()?;
        let places = x.pattern.indices().flatten()?;
        let indptr = Dense::new([0, x.stored() as i64])?.cast(places.dtype())?;
        return cpu::to_dense(
            &Compressed::new(indptr, places, x.shape[0]),
            x.values(),
            (true, 1),
            &x.shape,
        );
    }
    let block = x.format().block();
    let (rows, height) =
        (block.map_or(Format::Csr, Format::Bsr), block.map_or(1, |block| block[0]));
    let lanes = match x.format() {
        Format::Csc | Format::Bsc(_) if indexed == 2 => x,
        format if format == rows => x,
        _ if x.suits(rows) => &restructure(x, Structure { format: rows, indexed })?,
        _ => return to_dense_by_entries(x),
    };
    let Pattern::Compressed(pattern) = &lanes.pattern else { unreachable!("they are lanes") };
    cpu::to_dense(pattern, lanes.values(), (lanes.format() == rows, height), &x.shape)
}

fn to_dense_by_entries(x: &Sparse) -> Result<Dense> {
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
    match step(&x, structure)? {
        Some(nearer) => restructure(&nearer, structure),
        None => x.entries()?.build_sparse(structure),
    }
}

/// A coalesced pattern holding values that are in the order of its conversion to `rows`.
pub(super) fn holding_as(pattern: &Sparse, rows: &Sparse, values: Dense) -> Result<Sparse> {
    let back = restructure(&rows.holding(values), pattern.structure.ungrouped())?;
    Ok(pattern.holding(back.values().reshape(pattern.values().shape())?))
}

/// A coalesced array in the next format on the way to `goal`, if there is such a way.
fn step(x: &Sparse, goal: Structure) -> Result<Option<Sparse>> {
    let (from, to) = (x.format(), goal.format);
    let may_take = |format: Format| format == to || x.suits(format);
    let is_by_rows = |format: Format| format.orient([true, false])[0];
    let holding = |format: Format, (pattern, values): (Compressed, Dense)| {
        Sparse::new(&x.shape, Structure { format, ..x.structure }, pattern, values)
    };
    let is_matrix = x.shape.len() == 2 && x.values().device().is_cpu();
    Ok(match &x.pattern {
        Pattern::Grouped(_) => Some(x.ungrouped()?.into_owned()),
        _ if to.is_semi_structured() => None,
        Pattern::Listed(_) if from == Format::RowSparse && is_matrix && goal.indexed == 2 => {
            x.suits(Format::Csr).then(|| rows_as_blocks(x)).transpose()?.flatten()
        }
        Pattern::Compressed(pattern) if from == Format::Csr && is_matrix && goal.indexed == 1 => {
            let (rows, lanes) = pattern.without_empty_lanes()?;
            let lanes = Compressed::new(lanes.indptr, lanes.indices, lanes.places);
            let values = cpu::to_dense(
                &lanes,
                x.values(),
                (true, 1),
                &[lanes.lanes(), lanes.places].into(),
            )?;
            let rows = Listed::new(rows.cast(x.index_dtype())?.unsqueeze(0)?, true);
            Some(Sparse::new(&x.shape, goal, rows, values))
        }
        _ if is_matrix && [x.structure.indexed, goal.indexed] == [2, 1] && x.suits(Format::Csr) => {
            Some(restructure(x, Structure::CSR)?)
        }
        _ if x.structure.indexed != goal.indexed || goal.indexed < 2 => None,

        Pattern::Listed(listed) => may_take(Format::Csr).then(|| x.by_rows(listed)).transpose()?,
        Pattern::Compressed(pattern) if is_by_rows(from) != is_by_rows(to) => {
            may_take(from.regrouped()).then(|| x.regrouped(pattern)).transpose()?
        }
        Pattern::Compressed(pattern) if from.block().is_some() => {
            match may_take(from.unblocked()) {
                true => cpu::out_of_blocks(pattern, x.values(), from)?
                    .map(|parts| holding(from.unblocked(), parts)),
                false => None,
            }
        }
        Pattern::Compressed(pattern) if to == Format::Coo => Some(x.listed(pattern)?),
        Pattern::Compressed(pattern) => {
            cpu::into_blocks(pattern, x.values(), to)?.map(|parts| holding(to, parts))
        }
    })
}

/// A row-sparse matrix as BSR whose blocks are whole rows, unless those are empty.
fn rows_as_blocks(x: &Sparse) -> Result<Option<Sparse>> {
    let (rows, width) = (x.pattern.indices().flatten()?, x.shape[1]);
    let pattern =
        Compressed::from_sorted([&rows, &rows.zeros_like()?], [x.shape[0], 1], rows.dtype())?;
    let structure = Structure { format: Format::Bsr([1, width]), indexed: 2 };
    let blocks = x.values().unsqueeze(1)?;
    Ok((width > 0).then(|| Sparse::new(&x.shape, structure, pattern, blocks)))
}
