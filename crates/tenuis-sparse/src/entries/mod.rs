//! The form in which every operation has its general definition.
//!
//! Any format can be read as a list of [`Entries`] and built from one. Between the two stand only
//! dense primitives (sort, scan, gather, segment reduction), so a definition serves every device,
//! dtype, batch and hybrid shape. It is also what the tuned kernels are tested against.

mod build;
mod cells;
mod groups;
mod sample;

pub(crate) use cells::{Cells, unravel};
pub(crate) use groups::{Groups, Pairs, offsets_of, owners_of};
pub(crate) use sample::{compact, sample};
use tenuis_core::backend::{Dims, element_count};
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::Type;
use tenuis_dense::kernel::true_positions;
use tenuis_dense::prelude::*;

use crate::array::{Array, ArrayRef};

/// Values at positions, in any order. Values at the same position add up.
#[derive(Clone)]
pub(crate) struct Entries {
    pub(crate) cells: Cells,
    /// `[cells, dense axes…]`.
    pub(crate) values: Dense,
    /// `i64` if an operand's indices were, since a user may have asked for that.
    pub(crate) least_index: DType,
}

impl Entries {
    pub(crate) fn new(cells: Cells, values: Dense) -> Self {
        Self { cells, values, least_index: DType::I32 }
    }

    pub(crate) fn none(Type { shape, dtype, device }: &Type, indexed: usize) -> Result<Self> {
        let coords = vec![Dense::zeros(0, (DType::I64, device))?; indexed];
        let cells = Cells { shape: shape.clone(), coords, len: 0, device: device.clone() };
        let values = Dense::zeros(cells.values_shape(), (*dtype, device))?;
        Ok(Self::new(cells, values))
    }

    /// The distinct entries of an array, over at least `indexed` axes. Those of a dense array are
    /// its slices that are not all zero.
    pub(crate) fn of(x: &Array, indexed: usize) -> Result<Self> {
        match x.to_ref() {
            ArrayRef::Sparse(sparse) => sparse.entries()?.deepen(indexed),
            ArrayRef::Dense(dense) => {
                Self::nonzero(&compact(dense)?, indexed)?.broadcast(dense.shape())
            }
        }
    }

    fn nonzero(x: &Dense, indexed: usize) -> Result<Self> {
        let all = Cells::whole(x.shape(), x.device());
        let (lens, dense_lens) = x.shape().split_at(indexed);
        let slices = x.reshape([&[element_count(lens)?], dense_lens].concat())?;
        let dense_axes: Vec<isize> = (1..slices.ndim() as isize).collect();
        let found = true_positions(&slices.any(dense_axes)?)?;
        let cells = Cells { coords: unravel(&found, lens)?, len: found.shape()[0], ..all };
        Ok(Self::new(cells, slices.take(&found, 0)?))
    }

    /// Every slice of a dense array over its first `indexed` axes, zero or not.
    pub(crate) fn all(x: &Dense, indexed: usize) -> Result<Self> {
        Self::new(Cells::whole(x.shape(), x.device()), x.unsqueeze(0)?).deepen(indexed)
    }

    /// Turns dense axes into indexed ones until there are `indexed`.
    pub(crate) fn deepen(self, indexed: usize) -> Result<Self> {
        if indexed <= self.cells.indexed() {
            return Ok(self);
        }
        let cells = self.cells.deepen(indexed)?;
        Ok(Self { values: self.values.reshape(cells.values_shape())?, cells, ..self })
    }

    pub(crate) fn take(&self, picks: &Dense) -> Result<Self> {
        let (cells, values) = (self.cells.take(picks)?, self.values.take(picks, 0)?);
        Ok(Self { cells, values, least_index: self.least_index })
    }

    pub(crate) fn filter(&self, keep: &Dense) -> Result<Self> {
        self.take(&true_positions(keep)?)
    }

    /// The entries of parts of one shape, indexed as deeply as the deepest.
    pub(crate) fn concat(parts: Vec<Self>) -> Result<Self> {
        let indexed = parts.iter().map(|part| part.cells.indexed()).max().unwrap_or(0);
        let parts = parts.into_iter().map(|part| part.deepen(indexed));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let values: Vec<_> = parts.iter().map(|part| &part.values).collect();
        Ok(Self {
            cells: Cells::concat(&parts.iter().map(|part| &part.cells).collect::<Vec<_>>())?,
            values: Dense::concat(&values, 0)?,
            least_index: parts.iter().fold(DType::I32, |all, part| all.promote(part.least_index)),
        })
    }

    /// Repeats the entries to fill a shape that theirs broadcasts to.
    pub(crate) fn broadcast(self, shape: &[usize]) -> Result<Self> {
        if *self.cells.shape == *shape {
            return Ok(self);
        }
        let (cells, copies) = self.cells.broadcast(shape)?;
        let values = self.values.repeat(copies, 0)?.broadcast_to(cells.values_shape())?;
        Ok(Self { cells, values, ..self })
    }

    /// Reorders the axes. All up to the last indexed one are indexed afterwards.
    pub(crate) fn permute(self, order: &[usize]) -> Result<Self> {
        let (old, indexed) = (self.cells.indexed(), indexed_after(order, self.cells.indexed()));
        // First the dense axes take their new order, so that those to be indexed lead.
        let staged: Dims =
            (0..old).chain(order.iter().copied().filter(|&axis| axis >= old)).collect();
        let value_axes = staged[old..].iter().map(|&axis| (axis - old + 1) as isize);
        let values = self.values.permute([0].into_iter().chain(value_axes).collect::<Vec<_>>())?;
        let shape: Shape = order.iter().map(|&axis| self.cells.shape[axis]).collect();
        let staged_shape = staged.iter().map(|&axis| self.cells.shape[axis]).collect();
        let cells = Cells { shape: staged_shape, ..self.cells };
        let mut entries = Self { cells, values, ..self }.deepen(indexed)?;
        let from = tenuis_dense::backend::inverse_permutation(&staged);
        let moved = order[..indexed].iter().map(|&axis| entries.cells.coords[from[axis]].clone());
        entries.cells.coords = moved.collect();
        entries.cells.shape = shape;
        Ok(entries)
    }
}

/// How many axes must be indexed after a permutation, if `indexed` were before.
pub(crate) fn indexed_after(order: &[usize], indexed: usize) -> usize {
    order.iter().rposition(|&axis| axis < indexed).map_or(0, |last| last + 1)
}
