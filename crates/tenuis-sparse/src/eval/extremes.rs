//! `aggregate` with `Max` or `Min`: one term for each cell of a product.
//!
//! Nothing is kept of the choice. A gradient makes it again, and multiplies by the chosen terms.

use tenuis_core::Result;
use tenuis_core::backend::{ReduceOp, element_count};
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::EXTREMES_TERMS_AT_ONCE;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::kernel::true_positions;
use tenuis_dense::prelude::*;

use super::convert::{holding_as, restructure};
use super::matmul::{lanes_of, occupied_lanes};
use crate::entries::{Cells, Entries, sample, unravel};
use crate::format::{Signature, Structure};
use crate::op::Unknown;
use crate::pattern::{Compressed, Ragged};
use crate::sparse::Sparse;
use crate::{Array, cpu};

pub(super) fn extreme(
    op: ReduceOp,
    matrix: &Sparse,
    rhs: &Array,
    result: &Signature,
) -> Result<Array> {
    let (by_rows, wide) = (restructure(matrix, Structure::CSR)?, result.ty.dtype.widened());
    if let Some((pattern, dense)) = tuned(lanes_of(&by_rows), rhs, wide)? {
        let values = by_rows.values().packed(wide)?;
        let extremes = cpu::extreme_values(op, &pattern, [&values, &dense])?;
        return extremes.cast(result.ty.dtype).map(Array::from);
    }
    let chosen = extreme_term(op, &by_rows, rhs)?;
    chosen_terms_by_cells(Unknown::Product, &by_rows, &[&chosen, rhs], result)
}

pub(super) fn extreme_term(op: ReduceOp, matrix: &Sparse, rhs: &Array) -> Result<Array> {
    let by_rows = restructure(matrix, Structure::CSR)?;
    let (pattern, values) = (lanes_of(&by_rows), by_rows.values());
    let wide = values.dtype().promote(rhs.dtype()).widened();
    let values = values.packed(wide)?;
    match tuned(pattern, rhs, wide)? {
        Some((pattern, dense)) => cpu::extreme_places(op, &pattern, [&values, &dense]),
        None => by_segments(op, pattern, &values, rhs),
    }
    .map(Array::from)
}

/// A pattern and a table with a row for each of its places, as the kernels take them.
fn tuned(pattern: &Ragged, table: &Array, dtype: DType) -> Result<Option<(Ragged, Dense)>> {
    // Converting or packing a table costs more than gathering a few rows of it.
    let is_ready =
        |x: &&Dense| (x.dtype() == dtype && x.is_contiguous()) || pattern.len() >= pattern.places;
    match table.as_dense().filter(|x| cpu::is_tuned(dtype, x.device())).filter(is_ready) {
        Some(table) if let Some(pattern) = pattern.narrowed()? => {
            Ok(Some((pattern, table.packed(dtype)?.into_owned())))
        }
        _ => Ok(None),
    }
}

/// Writes out the terms of a few columns at a time.
pub(super) fn by_segments(
    op: ReduceOp,
    pattern: &Compressed,
    values: &Dense,
    rhs: &Array,
) -> Result<Dense> {
    let (width, lanes) = (rhs.shape()[1], pattern.lane_of_each()?);
    let fold = |op, x: &Dense| Dense::apply(Primitive::Segment(op), &[x, &pattern.indptr]);
    let mut chosen =
        Dense::zeros([pattern.lanes(), width], (DType::index_for(pattern.places), rhs.device()))?;
    let at_once = EXTREMES_TERMS_AT_ONCE.max(chosen.size()? / 4).div_ceil(pattern.len().max(1));
    for columns in parallel::ranges(width, at_once) {
        let rows = rhs.slice(s![.., columns.clone()])?.take(&Array::from(&pattern.indices), 0)?;
        let terms = values.unsqueeze(1)?.try_mul(rows.into_dense()?)?;
        let is_best =
            terms.equal(fold(op, &terms)?.take(&lanes, 0)?)?.logical_or(terms.isnan()?)?;
        let places = is_best.if_else(pattern.indices.unsqueeze(1)?, pattern.places)?;
        chosen.assign(s![.., columns], fold(ReduceOp::Min, &places)?.cast(chosen.dtype())?)?;
    }
    Ok(chosen)
}

/// Each chosen term joins an entry of the matrix, an element of the right factor and a cell of the
/// product. This multiplies the two that are known, and adds that to the third.
pub(super) fn chosen_terms(
    unknown: Unknown,
    pattern: &Sparse,
    inputs: &[&Array],
    result: &Signature,
) -> Result<Array> {
    let (dtype, wide) = (result.ty.dtype, result.ty.dtype.widened());
    let (chosen, by_rows) = (inputs[0].elements()?, restructure(pattern, Structure::CSR)?);
    // The gradient is as large as the positions, so packing it is in proportion.
    let gradient = inputs[inputs.len() - 1].as_dense();
    let gradient =
        gradient.filter(|x| cpu::is_tuned(wide, x.device()) && chosen.dtype() == DType::I32);
    match (unknown, gradient) {
        (Unknown::Lhs, Some(gradient))
            if let Some((lanes, rhs)) = tuned(lanes_of(&by_rows), inputs[1], wide)? =>
        {
            let dots =
                cpu::chosen_dots(&lanes, [&*gradient.packed(wide)?, &rhs], &chosen.contiguous()?)?;
            holding_as(pattern, &by_rows, dots.cast(dtype)?).map(Array::from)
        }
        (Unknown::Rhs, Some(gradient))
            if let (rows, lanes, values) = occupied_lanes(&by_rows.transposed()?)?
                && let Some(lanes) = lanes.narrowed()?
                && DType::index_for(result.ty.shape[0]) == DType::I32 =>
        {
            let factors = [&*values.packed(wide)?, &*gradient.packed(wide)?];
            let sums = cpu::chosen_sums(
                &lanes,
                factors,
                &chosen.contiguous()?,
                &*rows.packed(DType::I32)?,
            )?;
            Sparse::from_rows(&result.ty.shape, &rows, sums.cast(dtype)?).map(Array::from)
        }
        _ => chosen_terms_by_cells(unknown, pattern, inputs, result),
    }
}

pub(super) fn chosen_terms_by_cells(
    unknown: Unknown,
    pattern: &Sparse,
    inputs: &[&Array],
    result: &Signature,
) -> Result<Array> {
    let (matrix, chosen) = (restructure(pattern, Structure::CSR)?, inputs[0].elements()?);
    let (wide, device) = (result.ty.dtype.widened(), &result.ty.device);
    let (rows, inner, width) = (matrix.shape[0], matrix.shape[1], chosen.shape()[1]);
    let known = inputs[1..].iter().map(|x| x.contiguous()).collect::<Result<Vec<_>>>()?;
    // The right factor gets only the rows that the matrix can reach.
    let reached =
        (unknown == Unknown::Rhs).then(|| lanes_of(&matrix).indices.unique()).transpose()?;
    let shape = match (unknown, &reached) {
        (Unknown::Lhs, _) => vec![matrix.stored()],
        (_, Some(reached)) => vec![reached.values.shape()[0], width],
        _ => vec![rows, width],
    };
    let mut sums = Dense::zeros(&shape[..], (wide, device))?;

    let (keys, chosen) = (flat_positions(lanes_of(&matrix))?, chosen.flatten()?);
    let cells = element_count(&[rows, width])?;
    // Each pass may read a whole sparse factor and round the sums, so there are few.
    for part in parallel::ranges(cells, EXTREMES_TERMS_AT_ONCE.max(cells / 64)) {
        let flat = Dense::arange(part.start, part.end, 1, (DType::I64, device))?;
        let (at, places) =
            (unravel(&flat, &[rows, width])?, chosen.slice(s![part])?.cast(DType::I64)?);
        let wanted = at[0].try_mul(inner)?.try_add(&places)?;
        let entries = keys.searchsorted(&wanted, Side::Left)?;
        let stored = true_positions(&keys.take(&entries, 0)?.equal(&wanted)?)?;
        let [row, column, place, entry] =
            [&at[0], &at[1], &places, &entries].map(|x| x.take(&stored, 0));
        let (row, column, place, entry) = (row?, column?, place?, entry?);

        let cells = |shape: &[usize], coords: &[&Dense]| Cells {
            shape: shape.into(),
            coords: coords.iter().copied().cloned().collect(),
            len: stored.shape()[0],
            device: device.clone(),
        };
        let read = |x: &Array, row: &Dense| {
            sample(x, &cells(x.shape(), &[row, &column]))?.values.cast(wide)
        };
        let weights = || matrix.values().take(&entry, 0)?.cast(wide);
        let (targets, terms) = match (unknown, &reached) {
            (Unknown::Lhs, _) => (
                cells(&shape, &[&entry]),
                read(&known[0], &place)?.try_mul(read(&known[1], &row)?)?,
            ),
            (_, Some(reached)) => {
                let targets = cells(&shape, &[&reached.inverse.take(&entry, 0)?, &column]);
                (targets, weights()?.try_mul(read(&known[0], &row)?)?)
            }
            _ => (cells(&shape, &[&row, &column]), weights()?.try_mul(read(&known[0], &place)?)?),
        };
        Entries::new(targets, terms.broadcast_to(stored.shape())?).add_to(&mut sums)?;
    }

    let sums = sums.cast(result.ty.dtype)?;
    Ok(match (unknown, reached) {
        (Unknown::Lhs, _) => holding_as(pattern, &matrix, sums)?.into(),
        (_, Some(reached)) => Sparse::from_rows([inner, width], &reached.values, sums)?.into(),
        _ => sums.into(),
    })
}

/// The row-major position of each entry, and then one that is past them all.
fn flat_positions(pattern: &Compressed) -> Result<Dense> {
    element_count(&[pattern.lanes(), pattern.places])?;
    let mut positions = pattern.lane_of_each()?;
    positions.try_mul_assign(pattern.places)?;
    positions.try_add_assign(&pattern.indices)?;
    positions.pad([(0, 1)], i64::MAX)
}
