//! Elementwise functions with a sparse result: choose its positions, read the operands there, and
//! apply the dense function to what was read.

use std::borrow::Cow;

use tenuis_core::backend::BinaryZeros;
use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_dense::prelude::*;

use super::{Few, by_rows, semi};
use crate::array::{Array, ArrayRef};
use crate::entries::{Cells, Entries, Groups, compact, sample};
use crate::fallback;
use crate::format::Signature;
use crate::sparse::Sparse;

/// A primitive of the operands at the positions of a coalesced pattern.
pub(super) fn at_stored(pattern: &Sparse, op: &Primitive, operands: &[&Array]) -> Result<Array> {
    let mut cells = None;
    let values = operands.iter().map(|operand| read(pattern, &mut cells, operand));
    let values = values.collect::<Result<Few<_>>>()?;
    let result = Dense::apply(op.clone(), &values.iter().collect::<Few<_>>())?;
    pattern.holding_cells(&result).map(Array::from)
}

/// What `x` holds at each stored position of the pattern, shaped as its values.
pub(super) fn values_at(pattern: &Sparse, x: &Array) -> Result<Dense> {
    if let Some(x) = x.as_sparse()
        && let Some(values) = pattern.unmerged_values(x)?
    {
        return Ok(values);
    }
    Ok(pattern.holding_cells(&read(pattern, &mut None, x)?)?.values().clone())
}

/// The pattern's cells are worked out only if an operand needs them, and then once.
fn read(pattern: &Sparse, cells: &mut Option<Cells>, x: &Array) -> Result<Dense> {
    match x.to_ref() {
        ArrayRef::Sparse(x)
            if let x = x.coalesced()?
                && x.aligns_with(pattern) =>
        {
            x.cell_values()
        }
        ArrayRef::Dense(x) if is_uniform(x) => compact(x)?.reshape(()),
        ArrayRef::Dense(x) if let Some(values) = semi::gather(pattern, x)? => Ok(values),
        _ if let Some(values) = by_rows::read(pattern, x)? => Ok(values),
        _ => {
            let cells = match cells {
                Some(cells) => cells,
                None => cells.insert(pattern.cells()?),
            };
            sample(x, cells).map(|sample| sample.values)
        }
    }
}

fn is_uniform(x: &Dense) -> bool {
    let repeats = |(&len, &stride): (&usize, &isize)| len == 1 || (len > 1 && stride == 0);
    x.shape().iter().zip(x.strides()).all(repeats)
}

/// The dtype in which so many terms can be added one by one, and stay within a relative 10⁻⁴.
pub fn summing_dtype(dtype: DType, terms: usize) -> DType {
    /// So many roundings of an `f32` make an error of at most 3 · 10⁻⁵.
    const MOST_IN_F32: usize = 512;
    match terms {
        _ if terms < 2 || !dtype.is_inexact() => dtype,
        ..=MOST_IN_F32 => dtype.widened(),
        _ => dtype.promote(DType::F64),
    }
}

pub(super) fn add_all(parts: &[&Array]) -> Result<Array> {
    /// Merges move the values once for each doubling of the terms, and a sort moves them once.
    const FEW_TERMS: usize = 4;
    let Some(first) = parts[0].as_sparse() else { unreachable!("only sparse shares are kept") };
    let (dtype, wide) = (parts[0].dtype(), summing_dtype(parts[0].dtype(), parts.len()));
    let aligned = parts.iter().map(|part| part.as_sparse().filter(|part| part.aligns_with(first)));
    if let Some(aligned) = aligned.collect::<Option<Vec<_>>>() {
        let mut sum = first.values().cast(wide)?;
        aligned[1..].iter().try_for_each(|part| sum.try_add_assign(part.values()))?;
        return Ok(first.holding(sum.cast(dtype)?).coalesced()?.into_owned().into());
    }
    if first.groups().is_some() {
        let mut sum = parts[0].cast(wide)?;
        parts[1..].iter().try_for_each(|&part| sum.try_add_assign(part))?;
        return sum.cast(dtype);
    }
    if first.values().device().is_cpu() && (first.values().ndim() == 1 || parts.len() <= FEW_TERMS)
    {
        return add_by_halves(parts, wide)?.cast(dtype);
    }
    let entries = parts.iter().map(|part| Entries::of(part, 0)).collect::<Result<_>>()?;
    Entries::concat(entries)?.build(first.structure)
}

/// Adds the entries to a dense array of their shape and dtype.
pub(super) fn add_to(x: &Sparse, target: &mut Dense) -> Result<()> {
    by_rows::add_to(x, target)?.map_or_else(|| x.entries()?.add_to(target), Ok)
}

/// The sum or difference of a sparse and a dense operand that are alike, with no dense copy of the
/// sparse one.
pub(super) fn beside_dense(
    op: BinaryOp,
    pair: &[&Array],
    result: &Signature,
) -> Result<Option<Dense>> {
    let (sparse, dense, is_reversed) = match [pair[0].to_ref(), pair[1].to_ref()] {
        [ArrayRef::Dense(dense), ArrayRef::Sparse(sparse)] => (sparse, dense, false),
        [ArrayRef::Sparse(sparse), ArrayRef::Dense(dense)] => (sparse, dense, true),
        _ => return Ok(None),
    };
    let (dtype, are_alike) = (dense.dtype(), pair.iter().all(|&x| Type::of(x) == result.ty));
    let is_plain = dtype == dtype.widened() && dtype != DType::Bool && sparse.groups().is_none();
    if !are_alike || !is_plain || dense.layout().is_broadcast() {
        return Ok(None);
    }
    let with_zero = Primitive::WithScalar { op, scalar: 0.into(), reversed: is_reversed };
    let (mut sum, mut terms) = (Dense::apply(with_zero, &[dense])?, sparse.coalesced()?);
    if op == BinaryOp::Sub && !is_reversed {
        terms = Cow::Owned(terms.holding(terms.values().binary_reversed(op, 0)?));
    }
    add_to(&terms, &mut sum)?;
    Ok(Some(sum))
}

fn add_by_halves(parts: &[&Array], dtype: DType) -> Result<Array> {
    match parts.split_at(parts.len() / 2) {
        ([], [part]) => part.cast(dtype),
        (first, second) => add_by_halves(first, dtype)?.try_add(add_by_halves(second, dtype)?),
    }
}

pub(super) fn binary(op: BinaryOp, lhs: &Array, rhs: &Array, result: &Signature) -> Result<Array> {
    let function = Primitive::Binary(op);
    let is_result = |x: &Sparse| (x.structure, &x.shape) == (result.structure, &result.ty.shape);
    match (lhs.as_sparse(), rhs.as_sparse()) {
        (Some(x), None) | (None, Some(x)) if is_result(x) => {
            return at_stored(&*x.coalesced()?, &function, &[lhs, rhs]);
        }
        (Some(a), Some(b)) if is_result(a) && is_result(b) => {
            let (a, b) = (a.coalesced()?, b.coalesced()?);
            if a.aligns_with(&b) {
                return at_stored(&a, &function, &[lhs, rhs]);
            }
        }
        _ => {}
    }
    binary_by_entries(op, lhs, rhs, result)
}

pub(super) fn binary_by_entries(
    op: BinaryOp,
    lhs: &Array,
    rhs: &Array,
    result: &Signature,
) -> Result<Array> {
    let (shape, indexed) = (&result.ty.shape, result.structure.indexed);
    let spread = |x: &Sparse| x.entries()?.broadcast(shape)?.deepen(indexed);
    let (entries, operands) = match (lhs.as_sparse(), rhs.as_sparse()) {
        (Some(a), Some(b)) if op.zeros() == BinaryZeros::Both => {
            permit_stretching([a, b], result)?;
            union(spread(a)?, spread(b)?)?
        }
        (Some(a), b) if b.is_none_or(|b| spread_size(a, shape) <= spread_size(b, shape)) => {
            intersection(spread(a)?, rhs)?
        }
        (_, Some(b)) => intersection(spread(b)?, lhs).map(|(entries, [b, a])| (entries, [a, b]))?,
        _ => unreachable!("a sparse result has a sparse operand"),
    };
    let values =
        operands[0].binary(op, &operands[1])?.broadcast_to(entries.cells.values_shape())?;
    Entries { values, ..entries }.build(result.structure)
}

/// An operand that is stretched over most of a large result makes that dense in all but name.
fn permit_stretching(operands: [&Sparse; 2], result: &Signature) -> Result<()> {
    const SMALL: usize = 1 << 20;
    let shape = &result.ty.shape;
    let half = shape.iter().map(|&len| len as f64).product::<f64>() / 2.0;
    if !operands.iter().any(|x| x.shape != *shape && spread_size(x, shape) > half) {
        return Ok(());
    }
    fallback::permit(
        result,
        SMALL.max(operands[0].values().size()?).max(operands[1].values().size()?),
    )
}

/// How many values an operand has once it is broadcast, roughly.
fn spread_size(x: &Sparse, shape: &[usize]) -> f64 {
    let size = |shape: &[usize]| shape.iter().map(|&len| len.max(1) as f64).product::<f64>();
    x.values().layout().size() as f64 * size(shape) / size(&x.shape)
}

/// The positions of either, and both operands' values there.
fn union(a: Entries, b: Entries) -> Result<(Entries, [Dense; 2])> {
    let (values, split) = ([a.values.clone(), b.values.clone()], [a.cells.len, b.cells.len]);
    let both = Entries::concat(vec![a, b])?;
    let groups = Groups::of(&both.cells.keys()?)?;
    let (cells, ids) = (groups.distinct(&both.cells)?, groups.ids()?.split(split, 0)?);
    let placed = |side: usize| {
        let zeros = Dense::zeros(cells.values_shape(), (values[side].dtype(), &cells.device))?;
        zeros.index_add(&ids[side], &values[side], 0)
    };
    let operands = [placed(0)?, placed(1)?];
    Ok((Entries { cells, ..both }, operands))
}

/// The entries at which `other` stores something too, and both operands' values there.
fn intersection(entries: Entries, other: &Array) -> Result<(Entries, [Dense; 2])> {
    let found = sample(other, &entries.cells)?;
    let (entries, values) = match found.is_stored {
        Some(keep) => (entries.filter(&keep)?, found.values.masked_select(&keep)?),
        None => (entries, found.values),
    };
    let operands = [entries.values.clone(), values];
    Ok((entries, operands))
}
