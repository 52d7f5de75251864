//! Sequences of different lengths, with no padding.

use std::fmt::Display;

use tenuis_autograd::MapTree;
use tenuis_autograd::backend::{Found, Visit, Visitor};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::{ReduceOp, Tuple, named};
use tenuis_core::kernel::reserve;
use tenuis_core::{Element, Scalar, Shape, bail, ensure};
use tenuis_dense::Indices;
use tenuis_dense::backend::Primitive;
use tenuis_dense::backend::composite::Packing;
use tenuis_sparse::backend::{BagOp, SparseOp};

use crate::Bags;

/// A batch of sequences that lie end to end: sequence `s` is the rows `offsets[s]..offsets[s + 1]` of
/// the values, as a row of a CSR matrix is.
///
/// A layer that treats each position alike takes the [`values`](Self::values) as they are, and
/// attention keeps the sequences apart by [`Attend::within`](crate::Attend::within). So no work is
/// spent on padding. [`Batches`](crate::Batches) takes its sequences for rows.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let batch = tenuis_nn::Ragged::from_rows([vec![7, 8, 9], vec![], vec![5]])?;
/// assert_eq!(batch.positions()?.to_vec::<i64>()?, [0, 1, 2, 0]);
/// assert_eq!(batch.to_padded(0)?, Tensor::new([[7, 8, 9], [0, 0, 0], [5, 0, 0]])?);
/// assert_eq!(batch.pool(Aggregation::Max)?, Tensor::new([9, 0, 5])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ragged<V = Tensor> {
    values: V,
    offsets: V,
    longest: usize,
}

impl<V: Ops> Visit<V> for Ragged<V> {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>) {
        visitor(path, Found::Packed);
        visitor(&format_args!("{path}.values"), Found::Value(&self.values));
        visitor(&format_args!("{path}.offsets"), Found::Value(&self.offsets));
        visitor(path, Found::Setting(&self.longest));
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut V>) {
        list.extend([&mut self.values, &mut self.offsets]);
    }
}

impl<V: Ops, W: Ops> MapTree<V, W> for Ragged<V> {
    type Output = Ragged<W>;

    fn refill(&self, next: &mut dyn FnMut() -> W) -> Ragged<W> {
        Ragged { values: next(), offsets: next(), longest: self.longest }
    }
}

impl Ragged {
    /// From values `[positions, …]` and one more offset than there are sequences.
    ///
    /// # Errors
    /// As [`from_parts`](Self::from_parts).
    pub fn new(values: Tensor, offsets: impl Indices<Tensor>) -> Result<Self> {
        named("Ragged", || {
            let offsets = checked_offsets(&values, offsets.into_array(values.device())?)?;
            let batch = Self { values, offsets, longest: 0 };
            Ok(Self { longest: batch.lens()?.pad([(1, 0)], 0)?.max(..)?.item()?, ..batch })
        })
    }

    /// From a list of numbers for each sequence, such as its ids.
    pub fn from_rows<T: Element>(rows: impl IntoIterator<Item: AsRef<[T]>>) -> Result<Self> {
        let (mut values, mut offsets, mut longest) = (Vec::new(), vec![0], 0);
        for row in rows {
            let row = row.as_ref();
            named("Ragged", || reserve(&mut values, row.len()).and(reserve(&mut offsets, 1)))?;
            values.extend_from_slice(row);
            offsets.push(values.len() as i64);
            longest = longest.max(row.len());
        }
        Ok(Self { values: values.into(), offsets: offsets.into(), longest })
    }

    /// The cells of `padded`, which is `[sequences, length, …]`, where `is_real`, which is
    /// `[sequences, length]`, is true. The padding may be on either side, and gets no gradient.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes do not fit, and
    /// [`DType`](tenuis_core::ErrorKind::DType) unless the flags are `bool`.
    pub fn from_padded(padded: &Tensor, is_real: &Tensor) -> Result<Self> {
        named("Ragged", || {
            let (own, due) = (Tuple(is_real.shape()), Tuple(padded.shape()));
            ensure!(
                due.0.get(..2) == Some(own.0),
                Shape,
                "flags {own} are not [sequences, length] for the padded values {due}"
            );
            let dtype = is_real.dtype();
            ensure!(dtype == DType::Bool, DType, "the flags are {dtype}, not bool");
            let cells = Shape::from([&[is_real.size()?], &due.0[2..]].concat());
            let values = padded.densified()?.reshape(cells)?.compress(&is_real.flatten()?, 0)?;
            Self::new(values, &offsets_of(&is_real.densified()?.sum(1)?)?)
        })
    }

    /// The sequences with these numbers, in this order. Negative ones count from the end.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a number that is out of range.
    pub fn take(&self, sequences: impl Indices<Tensor>) -> Result<Self> {
        named("Ragged::take", || {
            let sequences = sequences.into_array(self.offsets.device())?.flatten()?;
            let pick = |x: &Tensor| x.take(&sequences, 0);
            let [values, offsets] = picked_sequences([&self.values, &self.offsets], pick)?;
            Self::new(values, &offsets)
        })
    }
}

/// The values and offsets of the sequences that `pick` takes from a list with an entry for each. The
/// other sequences play no part in the cost.
pub(crate) fn picked_sequences(
    [values, offsets]: [&Tensor; 2],
    pick: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<[Tensor; 2]> {
    let (starts, ends) = (pick(&offsets.slice(s![..-1])?)?, pick(&offsets.slice(s![1..])?)?);
    let offsets = offsets_of(&ends.try_sub(&starts)?)?;
    let len = offsets.select(-1, 0)?.item()?;
    let packing = Packing { offsets: &offsets, len, longest: len };
    let owners = packing.owners()?;
    let rows = starts.take(&owners, 0)?.try_add(packing.places(&owners)?)?;
    Ok([values.take(&rows, 0)?, offsets])
}

fn offsets_of<V: Ops>(lens: &V) -> Result<V> {
    lens.pad([(1, 0)], 0)?.cumsum(0)
}

fn checked_offsets<V: Ops>(values: &V, offsets: V) -> Result<V> {
    let Some(&len) = values.shape().first() else {
        bail!(Shape, "0-d values have no axis of positions")
    };
    values.device().ensure_same(offsets.device(), "Ragged")?;
    V::apply_sparse(SparseOp::Bags(BagOp::Offsets { len }), &[&offsets])
}

impl<V: Ops> Ragged<V> {
    /// As [`new`](Ragged::new), with a length that no sequence exceeds. A graph needs that, since it
    /// cannot read the offsets while it is built.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless the offsets rise from 0 to the number of
    /// positions, and [`Index`](tenuis_core::ErrorKind::Index) for a sequence that is too long.
    pub fn from_parts(values: V, offsets: V, longest: usize) -> Result<Self> {
        named("Ragged", || {
            Self { offsets: checked_offsets(&values, offsets)?, values, longest }.within_longest()
        })
    }

    /// The batch, unless a sequence is too long. A compiled model keeps the `longest` of its example
    /// and takes other offsets, so whatever pads checks this again, lest it cut a sequence short.
    fn within_longest(&self) -> Result<Self> {
        let len = self.longest.min(isize::MAX as usize - 1) + 1;
        let check = Primitive::Positions { op: "the length of a sequence", len, wrap: false };
        // A graph keeps only those checks that its results depend on.
        let offsets = offsets_of(&V::apply(check, &[&self.lens()?])?)?;
        Ok(Self { values: self.values.clone(), offsets, longest: self.longest })
    }

    /// `[positions, …]`.
    pub fn values(&self) -> &V {
        &self.values
    }

    /// Where each sequence starts, and where the last one ends, as `i64`.
    pub fn offsets(&self) -> &V {
        &self.offsets
    }

    /// The number of sequences.
    pub fn count(&self) -> usize {
        self.packing().count()
    }

    /// The length of the padded form, which no sequence exceeds.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The length of each sequence.
    pub fn lens(&self) -> Result<V> {
        self.packing().lens()
    }

    /// The number of the sequence that each row of the values is in. `x.take(&owners, 0)` spreads
    /// a row for each sequence over its positions.
    pub fn owners(&self) -> Result<V> {
        self.packing().owners()
    }

    /// The position of each row of the values within its sequence, from 0.
    pub fn positions(&self) -> Result<V> {
        self.packing().places(&self.owners()?)
    }

    /// The same sequences with other values, such as what a layer has made of these.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless there is a row for each position.
    pub fn with_values(&self, values: V) -> Result<Self> {
        let (len, shape) = (self.packing().len, Tuple(values.shape()));
        ensure!(
            shape.0.first() == Some(&len),
            Shape,
            "Ragged::with_values: values {shape} do not have a row for each of {len} positions"
        );
        Ok(Self { values, offsets: self.offsets.clone(), longest: self.longest })
    }

    /// The batch on a device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        let (values, offsets) = (self.values.to(device)?, self.offsets.to(device)?);
        Ok(Self { values, offsets, longest: self.longest })
    }

    /// `[sequences, longest, …]`, with `fill` after each sequence.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) if a compiled model is given a sequence that is longer
    /// than the [`longest`](Self::longest) of its example.
    pub fn to_padded(&self, fill: impl Into<Scalar>) -> Result<V> {
        named("Ragged::to_padded", || {
            self.within_longest()?.packing().padded(&self.values.densified()?, 0, fill)
        })
    }

    /// Which cells of the padded form, `[sequences, longest]`, are no padding. It fails as
    /// [`to_padded`](Self::to_padded) does.
    pub fn is_real(&self) -> Result<V> {
        named("Ragged::is_real", || self.within_longest()?.packing().is_real())
    }

    /// Each sequence of ids as a bag, for [`embedding_bag`](crate::embedding_bag).
    pub fn bags(&self) -> Bags<'_, V> {
        Bags::ragged(&self.values, &self.offsets)
    }

    /// The sum, mean or extreme of each sequence, `[sequences, …]`. An empty one gives zeros.
    pub fn pool(&self, how: Aggregation) -> Result<V> {
        named("Ragged::pool", || {
            let fold = |op, x: &V| V::apply(Primitive::Segment(op), &[x, &self.offsets]);
            let x = self.values.densified()?;
            match how {
                Aggregation::Sum => x.segment_sum(&self.owners()?, self.count()),
                Aggregation::Mean => x.segment_mean(&self.owners()?, self.count()),
                Aggregation::Max => fold(ReduceOp::Max, &x),
                Aggregation::Min => fold(ReduceOp::Min, &x),
                _ => bail!(Unsupported, "it has no {how:?}"),
            }
        })
    }

    /// The last row of each sequence, `[sequences, …]`. An empty one gives zeros.
    pub fn last(&self) -> Result<V> {
        named("Ragged::last", || {
            let (x, count) = (self.values.densified()?, self.count());
            if x.shape()[0] == 0 {
                return self.pool(Aggregation::Max);
            }
            let rows = x.take(&self.offsets.narrow(1, count, 0)?.try_sub(1)?, 0)?;
            let column = x.shape().iter().map(|_| 1).collect::<Shape>().with(0, count);
            rows.masked_fill(&self.lens()?.equal(0)?.reshape(column)?, false)
        })
    }

    pub(crate) fn packing(&self) -> Packing<'_, V> {
        Packing { offsets: &self.offsets, len: self.values.shape()[0], longest: self.longest }
    }
}
