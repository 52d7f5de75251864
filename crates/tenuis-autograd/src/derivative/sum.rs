//! Adding up the shares of one gradient.

use std::collections::HashSet;

use tenuis_core::Result;
use tenuis_core::internal::Span;
use tenuis_dense::internal::{Primitive, Spans, Type, iota};
use tenuis_sparse::internal::{SparseOp, Structure, summing_dtype};
use tenuis_sparse::prelude::*;

use crate::Tensor;

/// Terms wait until they hold this many values, and `GROWTH` times as many as their sum is sure to
/// have. So memory follows the sum, and merging it again adds a constant share to the work.
const LEAST_WAITING: usize = 1 << 18;
const GROWTH: usize = 4;

/// What a waiting term takes beside its values, counted in values.
const HEADER: usize = size_of::<Array>();

fn is_due(waiting: usize, least_of_sum: usize) -> bool {
    waiting > LEAST_WAITING.max(least_of_sum.saturating_mul(GROWTH))
}

/// One share of a gradient.
#[derive(Debug)]
pub enum Part<V> {
    /// One with the gradient's shape.
    Whole(V),
    /// One for some positions of a dense array of this type.
    Slice(Type, Spans, V),
    /// The same for a table, whose gradient is row-sparse unless the shares reach all its rows.
    Rows(Type, Spans, V),
    /// A few rows of a gradient that must be dense in the end, as a row-sparse array.
    FewRows(V),
    /// A few entries of the gradient of a sparse array, whose pattern they are yet to be given.
    Unmasked {
        /// The entries, in a format whose size does not depend on its shape.
        share: V,
        /// The sparse array.
        pattern: V,
    },
}

impl<V> Part<V> {
    /// The same share with other values.
    pub fn try_map(self, change: impl FnOnce(V) -> Result<V>) -> Result<Self> {
        Ok(match self {
            Self::Whole(share) => Self::Whole(change(share)?),
            Self::Slice(ty, spans, share) => Self::Slice(ty, spans, change(share)?),
            Self::Rows(ty, spans, share) => Self::Rows(ty, spans, change(share)?),
            Self::FewRows(share) => Self::FewRows(change(share)?),
            Self::Unmasked { share, pattern } => Self::Unmasked { share: change(share)?, pattern },
        })
    }
}

/// A gradient that is being collected. Each share costs its own size: dense ones are added in
/// place, and sparse ones are merged many at a time. The more shares, the wider the sum's dtype.
#[derive(Clone, Debug)]
pub struct Sum<V> {
    /// How many shares there were, and their dtype.
    count: usize,
    dtype: DType,
    dense: Option<V>,
    sparse: Waiting<V>,
    /// Whether the sum must be dense, even if no share was.
    is_dense: bool,
    rows: Option<Box<Rows<V>>>,
    /// With their pattern.
    unmasked: Option<Box<(Waiting<V>, V)>>,
}

impl Default for Sum<Tensor> {
    fn default() -> Self {
        Self::new(|term| (term.nbytes() / term.dtype().size()).saturating_add(HEADER))
    }
}

impl Sum<Tensor> {
    /// The sum of one share, which may be wider than the sum's `dtype`.
    pub(crate) fn of(share: Tensor, dtype: DType) -> Self {
        let mut sum = Self { count: 1, dtype, ..Self::default() };
        if share.is_sparse() {
            sum.sparse.push(share);
        } else {
            sum.dense = Some(share);
        }
        sum
    }
}

impl<V: SparseOps> Sum<V> {
    /// A sum of no shares, given the memory that a sparse one takes, counted in values.
    pub fn new(held_by: fn(&V) -> usize) -> Self {
        let (sparse, dtype) = (Waiting::new(held_by), DType::Bool);
        Self { count: 0, dtype, dense: None, sparse, is_dense: false, rows: None, unmasked: None }
    }

    /// Adds a share.
    pub fn add(&mut self, part: Part<V>) -> Result<()> {
        let (Part::Whole(share)
        | Part::Slice(.., share)
        | Part::Rows(.., share)
        | Part::FewRows(share)
        | Part::Unmasked { share, .. }) = &part;
        (self.count, self.dtype) = (self.count + 1, self.dtype.promote(share.dtype()));
        let wide = self.wide_dtype();
        match part {
            Part::Whole(share) if share.is_sparse() => self.sparse.add(share, wide),
            Part::Whole(share) => match &mut self.dense {
                Some(total) => widened(total, wide)?.try_add_assign(share),
                none => {
                    *none = Some(share);
                    Ok(())
                }
            },
            Part::Rows(ty, spans, share) if self.dense.is_none() => self.add_rows(ty, spans, share),
            Part::Slice(ty, spans, share) | Part::Rows(ty, spans, share) => {
                self.add_slice(&ty, spans, &share)
            }
            Part::FewRows(share) => {
                self.is_dense = true;
                self.sparse.add(share, wide)
            }
            Part::Unmasked { share, pattern } => {
                let unmasked = self
                    .unmasked
                    .get_or_insert_with(|| (Waiting::new(self.sparse.held_by), pattern).into());
                unmasked.0.add(share, wide)
            }
        }
    }

    /// The sum, unless there was no share.
    pub fn total(self) -> Result<Option<V>> {
        let dtype = self.dtype;
        self.total_in(dtype)?.map(|total| total.cast(dtype)).transpose()
    }

    /// The sum before it is rounded to the shares' dtype.
    pub(crate) fn wide_total(self) -> Result<Option<V>> {
        let wide = self.wide_dtype();
        self.total_in(wide)
    }

    /// The sum, at least as wide as `dtype`.
    fn total_in(mut self, dtype: DType) -> Result<Option<V>> {
        self.place_rows()?;
        if let Some((shares, pattern)) = self.unmasked.take().map(|unmasked| *unmasked)
            && let Some(entries) = shares.merged(dtype)?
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

    /// The dtype of the shares.
    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    /// The part of adding another sum of whole shares that can fail. It spoils only `other`.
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

    fn add_slice(&mut self, ty: &Type, spans: Spans, share: &V) -> Result<()> {
        let wide = self.wide_dtype();
        let Some(total) = &mut self.dense else {
            let total = self.dense.insert(V::zeros(&ty.shape, (ty.dtype, &ty.device))?);
            return total.apply_assign(Primitive::SetSlice(spans), &[share]);
        };
        let total = widened(total, wide)?;
        let part = V::apply(Primitive::Slice(spans.clone()), &[total])?.try_add(share)?;
        total.apply_assign(Primitive::SetSlice(spans), &[&part])
    }

    fn add_rows(&mut self, ty: Type, spans: Spans, share: V) -> Result<()> {
        let rows = self.rows.get_or_insert_with(|| Box::new(Rows::of(ty)));
        rows.push(spans, share);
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
        if self.dense.is_none() && !rows.fill_table() {
            return self.sparse.add(row_sparse(ty.with_dtype(wide), slices)?, wide);
        }
        slices.into_iter().try_for_each(|(spans, share)| self.add_slice(&ty, spans, &share))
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

    fn push(&mut self, spans: Spans, share: V) {
        if self.seen.insert(spans[0]) {
            self.reached += spans[0].len;
        }
        self.waiting += spans[0].len * self.width() + HEADER;
        self.slices.push((spans, share));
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
    for (mut spans, mut share) in slices {
        let Span { start, step, len } = spans[0];
        positions.push(iota::<V>(len, &table.device)?.try_mul(step as i64)?.try_add(start)?);
        spans[0] = Span::run(0, len);
        if spans.iter().zip(&*table.shape).skip(1).any(|(span, &len)| *span != Span::run(0, len)) {
            let whole = V::zeros(table.shape.clone().with(0, len), (share.dtype(), &table.device))?;
            share = V::apply(Primitive::SetSlice(spans), &[&whole, &share])?;
        }
        rows.push(share);
    }
    let joined =
        |parts: Vec<V>| if let [one] = &parts[..] { Ok(one.clone()) } else { V::concat(&parts, 0) };
    let empty = V::apply_sparse(SparseOp::Zeros(table, Structure::ROWS), &[])?;
    empty.index_add(&joined(positions)?, &joined(rows)?, 0)
}
