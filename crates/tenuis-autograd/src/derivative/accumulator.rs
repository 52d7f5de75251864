//! Adding up the contributions to one gradient.

use std::collections::HashSet;

use tenuis_core::Result;
use tenuis_core::backend::Span;
use tenuis_dense::backend::{Primitive, Spans, Type, iota};
use tenuis_sparse::backend::{SparseOp, Structure};
use tenuis_sparse::kernel::summing_dtype;
use tenuis_sparse::prelude::*;

use super::pieces::{Picks, Pieces, scattered};
use crate::Tensor;

/// Terms wait until they hold this many values, and `GROWTH` times as many as their sum is sure to
/// have. So memory follows the sum, and merging it again adds only a constant factor to the work.
const LEAST_WAITING: usize = 1 << 18;
const GROWTH: usize = 4;

/// What a waiting term takes beside its values, counted in values.
const HEADER: usize = size_of::<Array>();

fn is_due(waiting: usize, least_of_sum: usize) -> bool {
    waiting > LEAST_WAITING.max(least_of_sum.saturating_mul(GROWTH))
}

/// One contribution to a gradient.
#[derive(Debug)]
pub enum Contribution<V> {
    /// One with the gradient's shape.
    Whole(V),
    /// One for some positions of a dense array of this type.
    Slice(Type, Spans, V),
    /// The same for a table, whose gradient is row-sparse unless the contributions reach all its
    /// rows.
    Rows(Type, Spans, V),
    /// One for what was gathered from a dense array of this type.
    Picked(Type, Picks<V>, V),
    /// A few rows of a gradient that must be dense in the end, as a row-sparse array.
    FewRows(V),
    /// A few entries of the gradient of a sparse array, whose pattern they are yet to be given.
    Unmasked {
        /// The entries, in a format whose size does not depend on its shape.
        grad: V,
        /// The sparse array.
        pattern: V,
    },
}

impl<V> Contribution<V> {
    /// The same contribution with other values.
    pub fn try_map(self, change: impl FnOnce(V) -> Result<V>) -> Result<Self> {
        Ok(match self {
            Self::Whole(grad) => Self::Whole(change(grad)?),
            Self::Slice(ty, spans, grad) => Self::Slice(ty, spans, change(grad)?),
            Self::Rows(ty, spans, grad) => Self::Rows(ty, spans, change(grad)?),
            Self::Picked(ty, picks, grad) => Self::Picked(ty, picks, change(grad)?),
            Self::FewRows(grad) => Self::FewRows(change(grad)?),
            Self::Unmasked { grad, pattern } => Self::Unmasked { grad: change(grad)?, pattern },
        })
    }
}

/// A gradient that is being collected. Each contribution costs its own size: dense ones are added
/// in place, and sparse ones and pieces are merged many at a time. The more contributions, the wider
/// the sum's dtype.
#[derive(Clone, Debug)]
pub struct Accumulator<V> {
    /// How many contributions there were, and their dtype.
    count: usize,
    dtype: DType,
    dense: Option<V>,
    sparse: Waiting<V>,
    /// Whether the sum must be dense, even if no contribution was.
    is_dense: bool,
    rows: Option<Box<Rows<V>>>,
    pieces: Option<Box<Pieces<V>>>,
    /// The [`Contribution::Unmasked`] entries, and the pattern that will mask them.
    unmasked: Option<Box<(Waiting<V>, V)>>,
}

impl Default for Accumulator<Tensor> {
    fn default() -> Self {
        Self::new(|term| (term.nbytes() / term.dtype().size()).saturating_add(HEADER))
    }
}

impl Accumulator<Tensor> {
    /// The sum of one contribution, which may be wider than the sum's `dtype`.
    pub(crate) fn of(grad: Tensor, dtype: DType) -> Self {
        let mut sum = Self { count: 1, dtype, ..Self::default() };
        if grad.is_sparse() {
            sum.sparse.push(grad);
        } else {
            sum.dense = Some(grad);
        }
        sum
    }
}

impl<V: SparseOps> Accumulator<V> {
    /// An empty sum. `held_by` gives the memory of a sparse contribution, counted in values.
    pub fn new(held_by: fn(&V) -> usize) -> Self {
        let (sparse, dtype) = (Waiting::new(held_by), DType::Bool);
        Self {
            count: 0,
            dtype,
            dense: None,
            sparse,
            is_dense: false,
            rows: None,
            pieces: None,
            unmasked: None,
        }
    }

    /// Adds a contribution.
    pub fn add(&mut self, contribution: Contribution<V>) -> Result<()> {
        let (Contribution::Whole(grad)
        | Contribution::Slice(.., grad)
        | Contribution::Rows(.., grad)
        | Contribution::Picked(.., grad)
        | Contribution::FewRows(grad)
        | Contribution::Unmasked { grad, .. }) = &contribution;
        (self.count, self.dtype) = (self.count + 1, self.dtype.promote(grad.dtype()));
        let wide = self.wide_dtype();
        match contribution {
            Contribution::Whole(grad) if grad.is_sparse() => self.sparse.add(grad, wide),
            Contribution::Whole(grad) => self.add_dense(grad),
            Contribution::Rows(ty, spans, grad) if !self.has_dense_terms() => {
                self.add_rows(ty, spans, grad)
            }
            Contribution::Slice(ty, spans, grad) | Contribution::Rows(ty, spans, grad) => {
                self.add_slice(ty, spans, grad)
            }
            Contribution::Picked(ty, picks, grad) => {
                self.add_piece(ty, |pieces| pieces.push_picks(picks, grad))
            }
            Contribution::FewRows(grad) => {
                self.is_dense = true;
                self.sparse.add(grad, wide)
            }
            Contribution::Unmasked { grad, pattern } => {
                let unmasked = self
                    .unmasked
                    .get_or_insert_with(|| (Waiting::new(self.sparse.held_by), pattern).into());
                unmasked.0.add(grad, wide)
            }
        }
    }

    /// The sum, unless there was no contribution.
    pub fn total(self) -> Result<Option<V>> {
        let dtype = self.dtype;
        self.total_as(dtype)
    }

    /// The sum, rounded once to this dtype.
    pub fn total_as(self, dtype: DType) -> Result<Option<V>> {
        let wide = self.dtype.promote(dtype);
        self.total_in(wide)?.map(|total| total.cast(dtype)).transpose()
    }

    /// The sum before it is rounded to the contributions' dtype.
    pub(crate) fn wide_total(self) -> Result<Option<V>> {
        let wide = self.wide_dtype();
        self.total_in(wide)
    }

    /// The sum, at least as wide as `dtype`.
    fn total_in(mut self, dtype: DType) -> Result<Option<V>> {
        self.place_rows()?;
        self.place_pieces()?;
        if let Some((grads, pattern)) = self.unmasked.take().map(|unmasked| *unmasked)
            && let Some(entries) = grads.merged(dtype)?
        {
            self.sparse.push(entries.sparse_mask(&pattern)?);
        }
        let wide = self.wide_dtype();
        let Some(mut total) = self.dense else {
            let total = self.sparse.merged(dtype)?;
            return if self.is_dense {
                total.as_ref().map(V::to_dense).transpose()
            } else {
                Ok(total)
            };
        };
        if let Some(sparse) = self.sparse.merged(wide)? {
            widened(&mut total, sparse.dtype())?;
            total.try_add_assign(sparse.cast(total.dtype())?)?;
        }
        Ok(Some(total))
    }

    /// The dtype of the contributions.
    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    /// Does the fallible half of adding `other`, a sum of whole contributions. After an error
    /// `self` still has its value, but `other` may not.
    pub(crate) fn prepare_to_join(&mut self, other: &mut Self) -> Result<()> {
        let wide = summing_dtype(self.dtype, self.count + other.count);
        self.sparse.merge_if_due(wide)?;
        match (&self.dense, &mut other.dense) {
            (Some(own), Some(total)) => {
                widened(total, wide.promote(own.dtype()))?.try_add_assign(own)
            }
            _ => Ok(()),
        }
    }

    /// Adds a sum that has been through [`prepare_to_join`](Self::prepare_to_join).
    pub(crate) fn join(&mut self, mut other: Self) {
        self.count += other.count;
        self.dense = other.dense.or(self.dense.take());
        if self.sparse.terms.len() < other.sparse.terms.len() {
            std::mem::swap(&mut self.sparse, &mut other.sparse);
        }
        other.sparse.terms.into_iter().for_each(|term| self.sparse.push(term));
    }

    fn wide_dtype(&self) -> DType {
        summing_dtype(self.dtype, self.count)
    }

    fn has_dense_terms(&self) -> bool {
        self.dense.is_some() || self.pieces.is_some()
    }

    fn add_dense(&mut self, grad: V) -> Result<()> {
        let wide = self.wide_dtype();
        match &mut self.dense {
            Some(total) if total.device().is_cpu() => widened(total, wide)?.try_add_assign(grad),
            // An assignment would wait for the device's checks of indices.
            Some(total) => {
                let dtype = widened(total, wide)?.dtype();
                *total = total.try_add(grad)?.cast(dtype)?;
                Ok(())
            }
            none => {
                *none = Some(grad);
                Ok(())
            }
        }
    }

    fn add_slice(&mut self, ty: Type, spans: Spans, grad: V) -> Result<()> {
        match self.dense {
            Some(_) => self.place_slice(&ty, spans, &grad),
            None => self.add_piece(ty, |pieces| pieces.push_slice(spans, grad)),
        }
    }

    fn add_piece(&mut self, ty: Type, push: impl FnOnce(&mut Pieces<V>)) -> Result<()> {
        let pieces = self.pieces.get_or_insert_with(|| Box::new(Pieces::of(ty)));
        push(pieces);
        if pieces.is_due() { self.place_pieces() } else { Ok(()) }
    }

    /// Moves the waiting pieces to the dense sum.
    fn place_pieces(&mut self) -> Result<()> {
        let Some(pieces) = self.pieces.take() else { return Ok(()) };
        for group in &pieces.groups {
            self.add_dense(scattered(&pieces.whole, group)?)?;
        }
        if let Some(joined) = pieces.joined_slices() {
            return self.add_dense(joined?);
        }
        let Pieces { whole, slices, .. } = *pieces;
        slices.into_iter().try_for_each(|(spans, grad)| self.place_slice(&whole, spans, &grad))
    }

    fn place_slice(&mut self, ty: &Type, spans: Spans, grad: &V) -> Result<()> {
        let wide = self.wide_dtype();
        let Some(total) = &mut self.dense else {
            let total = self.dense.insert(V::zeros(&ty.shape, (ty.dtype, &ty.device))?);
            return total.apply_assign(Primitive::SetSlice(spans), &[grad]);
        };
        let total = widened(total, wide)?;
        let updated = V::apply(Primitive::Slice(spans.clone()), &[total])?.try_add(grad)?;
        total.apply_assign(Primitive::SetSlice(spans), &[&updated])
    }

    fn add_rows(&mut self, ty: Type, spans: Spans, grad: V) -> Result<()> {
        let rows = self.rows.get_or_insert_with(|| Box::new(Rows::of(ty)));
        rows.push(spans, grad);
        let due = rows.fill_table() || is_due(rows.waiting, rows.reached * rows.width());
        if due { self.place_rows() } else { Ok(()) }
    }

    /// Moves the waiting slices of a table to the dense or the sparse terms.
    fn place_rows(&mut self) -> Result<()> {
        let wide = self.wide_dtype();
        let Some(rows) = self.rows.as_mut().filter(|rows| !rows.slices.is_empty()) else {
            return Ok(());
        };
        let (ty, slices) = (rows.table.clone(), std::mem::take(&mut rows.slices));
        rows.waiting = 0;
        if !(rows.fill_table() || self.has_dense_terms()) {
            return self.sparse.add(row_sparse(ty.with_dtype(wide), slices)?, wide);
        }
        slices.into_iter().try_for_each(|(spans, grad)| self.add_slice(ty.clone(), spans, grad))
    }
}

/// Makes a sum at least as wide as `dtype`.
fn widened<V: SparseOps>(total: &mut V, dtype: DType) -> Result<&mut V> {
    let dtype = dtype.promote(total.dtype());
    if total.dtype() != dtype {
        *total = total.cast(dtype)?;
    }
    Ok(total)
}

/// Sparse terms of one shape and format.
#[derive(Clone, Debug)]
struct Waiting<V> {
    terms: Vec<V>,
    /// The values that all of them hold, and those of the largest.
    held: usize,
    largest: usize,
    held_by: fn(&V) -> usize,
}

impl<V: SparseOps> Waiting<V> {
    fn new(held_by: fn(&V) -> usize) -> Self {
        Self { terms: Vec::new(), held: 0, largest: 0, held_by }
    }

    fn add(&mut self, term: V, dtype: DType) -> Result<()> {
        self.push(term);
        self.merge_if_due(dtype)
    }

    fn push(&mut self, term: V) {
        let held = (self.held_by)(&term);
        (self.held, self.largest) = (self.held.saturating_add(held), self.largest.max(held));
        self.terms.push(term);
    }

    fn merge_if_due(&mut self, dtype: DType) -> Result<()> {
        if is_due(self.held, self.largest)
            && let Some(sum) = self.merged(dtype)?
        {
            *self = Self::new(self.held_by);
            self.push(sum);
        }
        Ok(())
    }

    /// Their sum, at least as wide as `dtype`.
    fn merged(&self, dtype: DType) -> Result<Option<V>> {
        let dtype = self.terms.iter().map(V::dtype).fold(dtype, DType::promote);
        if self.terms.len() < 2 {
            return self.terms.first().map(|term| term.cast(dtype)).transpose();
        }
        let terms = self.terms.iter().map(|term| term.cast(dtype)).collect::<Result<Vec<_>>>()?;
        V::apply_sparse(SparseOp::AddAll, &terms.iter().collect::<Vec<_>>()).map(Some)
    }
}

/// Slices of a table's gradient that wait to see how many of its rows they reach.
#[derive(Clone, Debug)]
struct Rows<V> {
    table: Type,
    slices: Vec<(Spans, V)>,
    /// The values that those have as whole rows.
    waiting: usize,
    /// The different spans of rows so far, and their total length.
    seen: HashSet<Span>,
    reached: usize,
}

impl<V> Rows<V> {
    fn of(table: Type) -> Self {
        Self { table, slices: Vec::new(), waiting: 0, seen: HashSet::new(), reached: 0 }
    }

    fn width(&self) -> usize {
        self.table.shape[1..].iter().product()
    }

    fn push(&mut self, spans: Spans, grad: V) {
        if self.seen.insert(spans[0]) {
            self.reached += spans[0].len;
        }
        self.waiting += spans[0].len * self.width() + HEADER;
        self.slices.push((spans, grad));
    }

    /// Whether a dense gradient is the cheaper. That of a vector soon is, as it needs no indices.
    fn fill_table(&self) -> bool {
        const COST_OF_LONE_VALUE: usize = 8;
        let cost = if self.table.shape.len() == 1 { COST_OF_LONE_VALUE } else { 1 };
        self.reached.saturating_mul(cost) >= self.table.shape[0]
    }
}

/// The sum of slices of a table, as the rows that they reach.
fn row_sparse<V: SparseOps>(table: Type, slices: Vec<(Spans, V)>) -> Result<V> {
    let (mut positions, mut rows) = (Vec::new(), Vec::new());
    for (mut spans, mut grad) in slices {
        let Span { start, step, len } = spans[0];
        positions.push(iota::<V>(len, &table.device)?.try_mul(step as i64)?.try_add(start)?);
        spans[0] = Span::run(0, len);
        if spans.iter().zip(&*table.shape).skip(1).any(|(span, &len)| *span != Span::run(0, len)) {
            let whole = V::zeros(table.shape.clone().with(0, len), (grad.dtype(), &table.device))?;
            grad = V::apply(Primitive::SetSlice(spans), &[&whole, &grad])?;
        }
        rows.push(grad);
    }
    let joined =
        |parts: Vec<V>| if let [one] = &parts[..] { Ok(one.clone()) } else { V::concat(&parts, 0) };
    let empty = V::apply_sparse(SparseOp::Zeros(table, Structure::ROWS), &[])?;
    empty.index_add(&joined(positions)?, &joined(rows)?, 0)
}
