//! Which entries of a list add up to each entry of the coalesced one.

use tenuis_core::Result;
use tenuis_core::backend::ReduceOp;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use crate::cpu;
use crate::entries::owners_of;

pub(crate) struct Merge {
    /// The stable order that sorts the entries, unless they are sorted.
    pub(crate) order: Option<Dense>,
    /// If a cell repeats: where in that order each one starts, and where the last one ends.
    pub(crate) starts: Option<Dense>,
}

impl Merge {
    /// The entries' values, cell after cell.
    pub(crate) fn sorted(&self, values: &Dense) -> Result<Dense> {
        self.order.as_ref().map_or_else(|| Ok(values.clone()), |order| values.take(order, 0))
    }

    /// The sum of each cell's values.
    pub(crate) fn fold(&self, values: &Dense) -> Result<Dense> {
        let sorted = self.sorted(values)?;
        let Some(starts) = &self.starts else { return Ok(sorted) };
        match cpu::run_sums(&sorted, starts)? {
            Some(sums) => Ok(sums),
            None => Dense::apply(Primitive::Segment(ReduceOp::Sum), &[&sorted, starts]),
        }
    }

    /// The transpose of [`fold`](Self::fold): each of so many entries gets the value of its cell.
    pub(crate) fn unfold(&self, values: &Dense, entries: usize) -> Result<Dense> {
        let sorted = match &self.starts {
            Some(starts) => values.take(&owners_of(starts, entries)?, 0)?,
            None => values.clone(),
        };
        match &self.order {
            Some(order) => sorted.zeros_like()?.index_add(order, &sorted, 0),
            None => Ok(sorted),
        }
    }
}
