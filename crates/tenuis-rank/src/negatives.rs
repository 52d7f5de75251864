//! Drawing items that a row does not have.
//!
//! The items lie along a line, each taking a whole *length* in proportion to its weight. A row's own
//! items are cut out of the line. A draw is a point on what is left, which a search among the row's
//! cuts moves back to the whole line. Nothing is rejected, so a nearly full row costs no more.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::SORT_COST;
use tenuis_core::{Shape, bail, ensure};
use tenuis_dense::Indices;
use tenuis_dense::backend::{Backend, Primitive, Type, iota};
use tenuis_random::{Distribution, Generator, randint};

use crate::check::{ensure_on, first_true, matrix_shape};
use crate::entries::Entries;

/// The most that the lengths add up to, before each is rounded up.
const LINE: f64 = (1_u64 << 62) as f64;

/// Draws, for rows of a `[users, items]` matrix, items that those rows have no entry for.
///
/// The draws are independent, and follow the weights of the row's other items. The entries of CSR,
/// CSC and COO are what they store, even a 0; those of any other format are its non-zeros.
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_rank::NegativeSampler;
///
/// let seen = Tensor::new([[1, 0, 1], [0, 1, 1]])?.to_csr()?;
/// let negatives = NegativeSampler::uniform(&seen)?.sample([0, 1, 0], [2])?;
/// assert_eq!(negatives, Tensor::new([[1_i64, 1], [0, 0], [1, 1]])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NegativeSampler {
    /// Where each row's entries start, and where the last one's end.
    offsets: Dense,
    /// For each entry, where its cut lies on what is left of its row's line.
    cuts: Dense,
    /// The lengths of all entries before each. The sums may wrap, but not their differences in a row.
    cut_before: Dense,
    /// The length of what is left of each row's line.
    left: Dense,
    /// Where each item ends on the whole line, unless all have the length 1.
    item_ends: Option<Dense>,
    padding: Option<i64>,
}

impl NegativeSampler {
    /// Each item that a row lacks is exactly as likely as the others.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless `seen` is a matrix.
    pub fn uniform(seen: &Tensor) -> Result<Self> {
        named("NegativeSampler", || {
            let (entries, items) = read(seen)?;
            let lengths = entries.columns.ones_like()?;
            Self::new(&entries, &entries.columns, &lengths, items as i64)
        })
    }

    /// An item weighs the number of rows that have it, to a power such as 0.75. With any power above
    /// 0, an item that no row has is never drawn.
    ///
    /// # Errors
    /// As for [`weighted`](Self::weighted), and [`Value`](tenuis_core::ErrorKind::Value) for a power
    /// that is negative or not finite.
    pub fn by_popularity(seen: &Tensor, power: f64) -> Result<Self> {
        named("NegativeSampler", || {
            let is_valid = power >= 0.0 && power.is_finite();
            ensure!(is_valid, Value, "the power is {power}, but must be finite and at least 0");
            let (entries, items) = read(seen)?;
            let counts = entries.columns.bincount(items)?.cast(DType::F64)?;
            Self::with_weights(&entries, &counts.pow(power)?)
        })
    }

    /// Each item has a weight of your choice. One of 0 is never drawn.
    ///
    /// A weight is rounded up to a multiple of the largest, times the number of items, times 2⁻⁶².
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless `seen` is a matrix with a column for each
    /// weight, and [`Value`](tenuis_core::ErrorKind::Value) for a weight that is negative or not
    /// finite, or if none is above 0.
    pub fn weighted(seen: &Tensor, weights: &Tensor) -> Result<Self> {
        named("NegativeSampler", || {
            let ((entries, items), shape) = (read(seen)?, Tuple(weights.shape()));
            ensure!(
                shape.0 == [items],
                Shape,
                "the weights are {shape}, but there are {items} items"
            );
            ensure!(!weights.dtype().is_complex(), DType, "the weights are {}", weights.dtype());
            ensure_on(seen.device(), "the weights", weights.device())?;
            Self::with_weights(
                &entries,
                &weights.as_array().to_dense()?.into_dense()?.cast(DType::F64)?,
            )
        })
    }

    /// Gives this id for a row that has every item that could be drawn. Otherwise that is an error.
    #[must_use]
    pub fn padding(self, id: i64) -> Self {
        Self { padding: Some(id), ..self }
    }

    /// Draws `shape` items for each of `rows`, with the device's default generator. The result is
    /// `i64`, and has the axes of `rows` and then those of `shape`; `[]` gives one item for each.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a row that the matrix lacks, and
    /// [`Value`](tenuis_core::ErrorKind::Value) for one with nothing to draw, unless there is
    /// [`padding`](Self::padding).
    pub fn sample(&self, rows: impl Indices<Tensor>, shape: impl Into<Shape>) -> Result<Tensor> {
        let (rows, shape) = (rows.into_array(self.left.device())?, shape.into());
        self.draw(&rows, &mut |points| points.sample(shape.clone()))
    }

    /// [`sample`](Self::sample) with a generator of one's own. It counts as one draw.
    pub fn sample_with(
        &self,
        rows: impl Indices<Tensor>,
        shape: impl Into<Shape>,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let (rows, shape) = (rows.into_array(self.left.device())?, shape.into());
        self.draw(&rows, &mut |points| generator.sample(points, shape.clone()))
    }

    fn with_weights(entries: &Entries, weights: &Dense) -> Result<Self> {
        let is_valid = weights.isfinite()?.logical_and(weights.greater_equal(0)?)?;
        if let Some(item) = first_true(&is_valid.logical_not()?)? {
            let weight: f64 = weights.get([item])?;
            bail!(Value, "item {item} weighs {weight}, but must be finite and at least 0");
        }
        ensure!(weights.greater(0)?.any(..)?.item()?, Value, "no item has a weight above 0");
        let shares = weights.try_div(weights.max(..)?)?;
        let lengths = shares.try_mul(LINE / weights.size()? as f64)?.ceil()?.cast(DType::I64)?;
        let ends = lengths.cumsum(0)?;
        let own_lengths = lengths.take(&entries.columns, 0)?;
        let own_starts = ends.take(&entries.columns, 0)?.try_sub(&own_lengths)?;
        let sampler = Self::new(entries, &own_starts, &own_lengths, ends.select(-1, 0)?.item()?)?;
        Ok(Self { item_ends: Some(ends), ..sampler })
    }

    /// From where each entry starts on a `line` of that length, and how long it is.
    fn new(entries: &Entries, starts: &Dense, lengths: &Dense, line: i64) -> Result<Self> {
        let (offsets, count) = (entries.offsets.clone(), starts.size()?);
        let cut_before = lengths.cumsum(0)?.pad([(1, 0)], 0)?;
        let before_row = cut_before.take(&offsets, 0)?;
        let row_ends = offsets.slice(s![1..])?;
        let rows = row_ends.searchsorted(&iota(count, offsets.device())?, Side::Right)?;
        let cut_in_row = cut_before.narrow(0, count, 0)?.try_sub(before_row.take(&rows, 0)?)?;
        let left =
            before_row.slice(s![..-1])?.try_sub(before_row.slice(s![1..])?)?.try_add(line)?;
        let cuts = starts.try_sub(cut_in_row)?;
        Ok(Self { offsets, cuts, cut_before, left, item_ends: None, padding: None })
    }

    fn draw(
        &self,
        rows: &Tensor,
        sample: &mut dyn FnMut(&Distribution<Dense>) -> Result<Dense>,
    ) -> Result<Tensor> {
        named("NegativeSampler", || {
            ensure!(rows.dtype().is_integer(), DType, "the rows are {}; `cast` them", rows.dtype());
            ensure_on(self.left.device(), "the rows", rows.device())?;
            let check = Primitive::Positions { op: "rows", len: self.left.size()?, wrap: false };
            let rows = Dense::apply(check, &[&rows.elements()?])?.cast(DType::I64)?;
            let left = self.left.take(&rows, 0)?;
            let is_full = left.equal(0)?;
            if let (None, Some(at)) = (self.padding, first_true(&is_full)?) {
                let row: i64 = rows.flatten()?.get([at])?;
                bail!(
                    Value,
                    "row {row} has every item that could be drawn; skip it, or set `padding`"
                );
            }
            let points = sample(&randint(0, &left.maximum(1)?).dtype(DType::I64))?;

            let count = rows.size()?;
            let by_row = points.reshape([count, points.size()? / count.max(1)])?;
            let mut items = self.items_at(&rows.reshape([count, 1])?, &by_row)?;
            if let Some(padding) = self.padding {
                items = is_full.reshape([count, 1])?.if_else(padding, items)?;
            }
            items.reshape(points.shape()).map(Tensor::from)
        })
    }

    /// The items at some points on what is left of a column of rows.
    fn items_at(&self, rows: &Dense, points: &Dense) -> Result<Dense> {
        let (starts, ends) =
            (self.offsets.take(rows, 0)?, self.offsets.take(&rows.try_add(1)?, 0)?);
        let search = if points.device().is_cpu() { search_on_cpu } else { search_by_definition };
        let passed = self.cut_before.take(&search(&self.cuts, [&starts, &ends], points)?, 0)?;
        let points = passed.try_sub(self.cut_before.take(&starts, 0)?)?.try_add(points)?;
        match &self.item_ends {
            Some(item_ends) => item_ends.searchsorted(&points, Side::Right),
            None => Ok(points),
        }
    }
}

/// The entries of a matrix, and its number of columns.
fn read(seen: &Tensor) -> Result<(Entries, usize)> {
    let [_, items] = matrix_shape("the seen items", seen.shape())?;
    Ok((Entries::of(seen.as_array())?, items))
}

/// For each of `points`, the first place past all `cuts` up to it, within its row's ascending run of
/// them. The runs' starts and ends are columns.
fn search_by_definition(
    cuts: &Dense,
    [starts, ends]: [&Dense; 2],
    points: &Dense,
) -> Result<Dense> {
    let longest: usize = ends.try_sub(starts)?.pad([(1, 0), (0, 0)], 0)?.max(..)?.item()?;
    let mut places = points.zeros_like()?.try_add(starts)?;
    for bit in (0..usize::BITS - longest.leading_zeros()).rev() {
        let further = places.try_add(1_i64 << bit)?.minimum(ends)?;
        // In an empty run this reads another's cut, but `further` is no further.
        let is_passed = cuts.take(&further.try_sub(1)?, 0)?.less_equal(points)?;
        places = is_passed.if_else(further, places)?;
    }
    Ok(places)
}

fn search_on_cpu(cuts: &Dense, [starts, ends]: [&Dense; 2], points: &Dense) -> Result<Dense> {
    let (starts, ends) = (starts.as_slice::<i64>()?, ends.as_slice::<i64>()?);
    let (cuts, values) = (cuts.as_slice::<i64>()?, points.as_slice::<i64>()?);
    let each = points.shape()[1];
    Dense::compute(Type::of(points), |out| {
        parallel::for_each_rows(out.as_mut_slice(), each, each * SORT_COST, |first, out| {
            for (row, out) in (first..).zip(out.chunks_mut(each)) {
                let run = &cuts[starts[row] as usize..ends[row] as usize];
                for (place, point) in out.iter_mut().zip(&values[row * each..]) {
                    *place = starts[row] + run.partition_point(|cut| cut <= point) as i64;
                }
            }
        });
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_agrees_with_its_definition() -> Result<()> {
        let rng = &mut fastrand::Rng::with_seed(0);
        for len in 0..40 {
            let cuts = Dense::from_fn(len, |_| rng.i64(0..20))?.sort(0)?;
            let runs = Dense::from_fn([len * 3, 2], |_| rng.i64(0..=len as i64))?.sort(1)?;
            let [starts, ends] = [0, 1].map(|at| runs.narrow(at, 1, 1)?.contiguous());
            let points = Dense::from_fn([len * 3, len % 5], |_| rng.i64(0..21))?;
            let runs = [&starts?, &ends?];
            assert_eq!(
                search_on_cpu(&cuts, runs, &points)?,
                search_by_definition(&cuts, runs, &points)?
            );
        }
        Ok(())
    }
}
