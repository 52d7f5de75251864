//! The values of a matrix product at given positions.

use tenuis_core::Result;
use tenuis_core::backend::{ReduceOp, element_count};
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::SAMPLED_TERMS_AT_ONCE;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::convert::{holding_as, restructure};
use super::elementwise::at_stored;
use super::matmul::{is_modest, lanes_of};
use crate::array::{Array, ArrayRef};
use crate::entries::{Cells, Entries, Pairs, compact, sample};
use crate::format::{Format, Structure};
use crate::pattern::Ragged;
use crate::sparse::Sparse;
use crate::{cpu, device};

/// `lhs @ rhs` at the positions of a coalesced pattern (SDDMM).
pub(super) fn sampled_matmul(
    pattern: &Sparse,
    lhs: &Array,
    rhs: &Array,
    dtype: DType,
) -> Result<Array> {
    // Half the cells are wanted, so the whole product is the quicker.
    if pattern.groups().is_some() {
        let product = lhs.matmul_as(rhs, Format::Dense)?.cast(dtype)?;
        return at_stored(pattern, &Primitive::Detach, &[&product]);
    }
    let wide = dtype.widened();
    let values = match (lhs.to_ref(), rhs.to_ref()) {
        (ArrayRef::Dense(a), ArrayRef::Dense(b))
            if let Some(product) = tuned(pattern, a, b, dtype)? =>
        {
            return Ok(product.into());
        }
        (ArrayRef::Sparse(a), ArrayRef::Sparse(b))
            if let Some(values) = tuned_sparse(pattern, [a, b], wide)? =>
        {
            values
        }
        _ => by_cells(pattern, lhs, rhs, wide)?,
    };
    pattern.holding_cells(&values.cast(dtype)?).map(Array::from)
}

fn tuned(pattern: &Sparse, lhs: &Dense, rhs: &Dense, dtype: DType) -> Result<Option<Sparse>> {
    let (rank, format) = (pattern.shape.len(), pattern.format());
    if (rank, pattern.structure.indexed) == (2, 1) {
        let rows = lhs.take(&pattern.pattern.indices().flatten()?, 0)?;
        return Ok(Some(pattern.holding(rows.matmul(rhs)?)));
    }
    let format = if format == Format::Coo { Format::Csr } else { format.unblocked() };
    let is_tuned =
        device::is_tuned(dtype, lhs.device()) || cpu::is_tuned(dtype.widened(), lhs.device());
    if !is_tuned || pattern.structure.indexed < rank || pattern.shape.contains(&0) {
        return Ok(None);
    }
    if format != pattern.format() && !pattern.suits(format) {
        return Ok(None);
    }
    let entries = restructure(pattern, Structure { format, indexed: rank })?;
    let (matrix, batch) = (entries.block_diagonal()?, &pattern.shape[..rank - 2]);
    let lanes = lanes_of(&matrix);
    let stacked = |factor: Dense| -> Result<Option<Dense>> {
        let &[.., rows, inner] = factor.shape() else { unreachable!("the factors are matrices") };
        let all = factor.broadcast_to([batch, &[rows, inner]].concat())?;
        let rows = element_count(&[batch, &[rows]].concat())?;
        let is_cheap = batch.is_empty() || all.is_contiguous() || rows <= lanes.len();
        is_cheap.then(|| all.reshape([rows, inner])).transpose()
    };
    let [by_lane, by_place] = format.orient([lhs.clone(), rhs.t()?]).map(stacked);
    let (Some(by_lane), Some(by_place)) = (by_lane?, by_place?) else { return Ok(None) };
    let Some(dots) = sddmm(lanes, &by_lane, &by_place, dtype)? else { return Ok(None) };
    match pattern.format().block() {
        Some(_) => holding_as(pattern, &entries, dots).map(Some),
        None => Ok(Some(pattern.holding(dots))),
    }
}

/// For each entry, the dot product of its lane's row of `by_lane` and its place's of `by_place`, if
/// a kernel serves them.
pub(super) fn sddmm(
    pattern: &Ragged,
    by_lane: &Dense,
    by_place: &Dense,
    dtype: DType,
) -> Result<Option<Dense>> {
    let (wide, own) = (dtype.widened(), by_lane.dtype());
    let stored = if own == by_place.dtype() && own.widened() == wide { own } else { wide };
    if !cpu::is_tuned(wide, by_lane.device()) {
        return device::sddmm(pattern, by_lane, by_place, dtype);
    }
    // Converting or packing a table costs more than gathering a few rows of it.
    let is_costly =
        |x: &Dense| (x.dtype() != stored || !x.is_contiguous()) && x.shape()[0] > pattern.len();
    if is_costly(by_lane) || is_costly(by_place) {
        return Ok(None);
    }
    let dots = cpu::sddmm(pattern, &*by_lane.packed(stored)?, &*by_place.packed(stored)?)?;
    dots.cast(dtype).map(Some)
}

fn tuned_sparse(pattern: &Sparse, [lhs, rhs]: [&Sparse; 2], dtype: DType) -> Result<Option<Dense>> {
    if !cpu::is_tuned(dtype, lhs.values().device()) || !is_modest(lhs) {
        return Ok(None);
    }
    let columns = Array::from(rhs.clone()).t()?;
    let Some(columns) = columns.as_sparse().filter(|&x| is_modest(x) && pattern.shape.len() == 2)
    else {
        return Ok(None);
    };
    let Some(matrix) = as_compressed(pattern)? else { return Ok(None) };
    let [by_lane, by_place] =
        matrix.format().orient([lhs, columns]).map(|x| restructure(x, Structure::CSR));
    cpu::sparse_dots(lanes_of(&matrix), [&by_lane?, &by_place?], dtype)
}

/// A matrix as CSR or CSC, if that keeps the order of its values.
fn as_compressed(matrix: &Sparse) -> Result<Option<Sparse>> {
    Ok(match matrix.format() {
        Format::Csr | Format::Csc => Some(matrix.clone()),
        Format::Coo if matrix.structure.indexed == 2 => Some(restructure(matrix, Structure::CSR)?),
        _ => None,
    })
}

pub(super) fn by_cells(pattern: &Sparse, lhs: &Array, rhs: &Array, dtype: DType) -> Result<Dense> {
    let (stored, rank) = (pattern.cells()?, pattern.shape.len());
    let (cells, inner) = (stored.deepen(rank)?, lhs.shape()[lhs.ndim() - 1]);
    let lines = |factor: Array, axis: usize| {
        let at = cells.project((0..rank - 2).chain([axis]));
        let shape = [&at.shape[..], &[inner]].concat().into();
        Lines { factor, at: Cells { shape, ..at } }
    };
    let (rows, columns) = (lines(lhs.clone(), rank - 2), lines(rhs.t()?, rank - 1));
    let dots = match (rows.stored()?, columns.stored()?) {
        (None, None) => dense_dots([&rows, &columns], dtype)?,
        (Some(own), None) => own.dots(&columns, dtype)?,
        (None, Some(own)) => own.dots(&rows, dtype)?,
        // Each cell goes along the shorter of its two lines, so a hub's costs only its partner's.
        (Some(mut of_rows), Some(mut of_columns)) => {
            let is_row_shorter = of_rows.lens.less(&of_columns.lens)?;
            of_rows.lens = is_row_shorter.if_else(of_rows.lens, 0)?;
            of_columns.lens = is_row_shorter.if_else(0, of_columns.lens)?;
            of_rows.dots(&columns, dtype)?.try_add(of_columns.dots(&rows, dtype)?)?
        }
    };
    dots.cast(dtype)?.reshape(stored.values_shape())
}

/// A factor as `[batch…, row or column, inner]`, and the line of it that each cell reads.
struct Lines {
    factor: Array,
    at: Cells,
}

impl Lines {
    fn stored(&self) -> Result<Option<StoredLines>> {
        let Some(sparse) = self.factor.as_sparse() else { return Ok(None) };
        let entries = sparse.entries()?.deepen(sparse.shape.len())?.broadcast(&self.at.shape)?;
        let [keys, wanted] = entries.cells.project(0..self.at.indexed()).joint_keys(&self.at)?;
        let order = keys.argsort(0)?;
        let keys = keys.take(&order, 0)?;
        let starts = keys.searchsorted(&wanted, Side::Left)?;
        let lens = keys.searchsorted(&wanted, Side::Right)?.try_sub(&starts)?;
        Ok(Some(StoredLines { entries: entries.take(&order)?, starts, lens }))
    }
}

/// A factor's entries, line after line, and those that each cell reads.
struct StoredLines {
    entries: Entries,
    starts: Dense,
    lens: Dense,
}

impl StoredLines {
    /// The dot product of each cell's line with its line of the other factor.
    fn dots(&self, other: &Lines, dtype: DType) -> Result<Dense> {
        let Self { entries: Entries { cells, values, .. }, starts, lens } = self;
        // Each pass reads all of a sparse partner, so it does at least as much work of its own.
        let (partner, stored) = match other.factor.to_ref() {
            ArrayRef::Dense(dense) => (compact(dense)?.contiguous()?.into(), 0),
            ArrayRef::Sparse(sparse) => (other.factor.clone(), sparse.values().size()?),
        };
        let (at_once, total) = (SAMPLED_TERMS_AT_ONCE.max(stored), lens.sum(..)?.item::<usize>()?);
        let limits = Dense::arange(at_once, total, at_once, (DType::I64, &cells.device))?;
        let mut ends = lens.cumsum(0)?.searchsorted(&limits, Side::Right)?.to_vec::<usize>()?;
        ends.push(other.at.len);
        ends.dedup();

        let (mut dots, mut start) = (Vec::new(), 0);
        for end in ends {
            let (starts, lens) = (starts.slice(s![start..end])?, lens.slice(s![start..end])?);
            let pairs = Pairs::in_ranges(&starts, &starts.try_add(lens)?)?;
            let mut partners = other.at.take(&pairs.probes.try_add(start)?)?;
            partners.coords.push(cells.coords[other.at.indexed()].take(&pairs.items, 0)?);
            let found = sample(&partner, &partners)?;
            let mut terms = values.take(&pairs.items, 0)?.cast(dtype)?.try_mul(found.values)?;
            if let Some(is_stored) = found.is_stored {
                terms = is_stored.if_else(terms, false)?;
            }
            dots.push(Dense::apply(Primitive::Segment(ReduceOp::Sum), &[&terms, &pairs.offsets])?);
            start = end;
        }
        Dense::concat(&dots, 0)
    }
}

fn dense_dots(factors: [&Lines; 2], dtype: DType) -> Result<Dense> {
    let Cells { shape, len, device, .. } = &factors[0].at;
    let inner = shape[shape.len() - 1];
    let mut dots = vec![Dense::zeros(0, (dtype, device))?];
    for cells in parallel::ranges(*len, SAMPLED_TERMS_AT_ONCE.div_ceil(inner.max(1))) {
        let [rows, columns] = factors.map(|Lines { factor, at }| {
            let at = at.map(cells.len(), |coordinate| coordinate.slice(s![cells.clone()]))?;
            sample(factor, &at)?.values.cast(dtype)
        });
        dots.push(rows?.try_mul(columns?)?.broadcast_to([cells.len(), inner])?.sum(1)?);
    }
    Dense::concat(&dots, 0)
}
