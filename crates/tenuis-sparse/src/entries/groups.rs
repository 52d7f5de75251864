//! Grouping and joining by integer keys.

use tenuis_core::Result;
use tenuis_core::backend::ReduceOp;
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::kernel::Runs;
use tenuis_dense::prelude::*;

use super::Cells;
use crate::cpu;

/// The items that share a key, with the groups in ascending order.
pub(crate) struct Groups {
    /// The stable order that sorts the items, unless they are sorted.
    order: Option<Dense>,
    /// Where each group starts in that order, and where the last one ends.
    pub(crate) starts: Dense,
    items: usize,
}

impl Groups {
    pub(crate) fn of(keys: &Dense) -> Result<Self> {
        let Runs { order, starts, .. } = Runs::of(keys)?;
        Ok(Self { order, starts, items: keys.shape()[0] })
    }

    pub(crate) fn count(&self) -> usize {
        self.starts.shape()[0] - 1
    }

    pub(crate) fn sizes(&self) -> Result<Dense> {
        self.starts.slice(s![1..])?.try_sub(self.starts.slice(s![..-1])?)
    }

    /// The items' values, group after group.
    pub(crate) fn sorted(&self, values: &Dense) -> Result<Dense> {
        self.order.as_ref().map_or(Ok(values.clone()), |order| values.take(order, 0))
    }

    /// The values of each group folded into one.
    pub(crate) fn fold(&self, op: ReduceOp, values: &Dense) -> Result<Dense> {
        let sorted = self.sorted(values)?;
        if self.count() == self.items {
            return Ok(sorted);
        }
        Dense::apply(Primitive::Segment(op), &[&sorted, &self.starts])
    }

    /// The cell of each group's first item.
    pub(crate) fn distinct(&self, cells: &Cells) -> Result<Cells> {
        if self.count() == self.items {
            return cells.map(self.items, |coordinate| self.sorted(coordinate));
        }
        let firsts = self.starts.narrow(0, self.count(), 0)?;
        cells.take(&self.order.as_ref().map_or(Ok(firsts.clone()), |order| order.take(&firsts, 0))?)
    }

    /// The group of each item.
    pub(crate) fn ids(&self) -> Result<Dense> {
        let ids = owners_of(&self.starts, self.items)?;
        match &self.order {
            Some(order) => ids.zeros_like()?.index_add(order, &ids, 0),
            None => Ok(ids),
        }
    }
}

/// For each of `items`, the `i64` number of the run that it is in, given the runs' offsets.
pub(crate) fn owners_of(offsets: &Dense, items: usize) -> Result<Dense> {
    if !offsets.device().is_cpu() {
        let items: Dense = iota(items, offsets.device())?;
        return offsets.slice(s![1..])?.searchsorted(&items, Side::Right);
    }
    cpu::coordinates(offsets, &[offsets.shape()[0] - 1], None, DType::I64)?.reshape([items])
}

/// The reverse of [`owners_of`]: the `i64` offsets of `runs` runs.
pub(crate) fn offsets_of(owners: &Dense, runs: usize) -> Result<Dense> {
    if !owners.device().is_cpu() {
        return owners.searchsorted(&iota(runs.saturating_add(1), owners.device())?, Side::Left);
    }
    cpu::offsets(owners, runs, DType::I64)
}

/// Ranges of items, one for each probe, written out as pairs.
pub(crate) struct Pairs {
    /// The probe of each pair, ascending.
    pub(crate) probes: Dense,
    /// The item of each pair.
    pub(crate) items: Dense,
    /// Where each probe's pairs start, and where the last one's end.
    pub(crate) offsets: Dense,
}

impl Pairs {
    /// Pairs each probe with the items from its start up to its end.
    pub(crate) fn in_ranges(starts: &Dense, ends: &Dense) -> Result<Self> {
        let offsets = ends.try_sub(starts)?.pad([(1, 0)], 0)?.cumsum(0)?;
        let pairs = offsets.select(-1, 0)?.item::<i64>()? as usize;
        let probes = owners_of(&offsets, pairs)?;
        let shifts = starts.try_sub(offsets.slice(s![..-1])?)?.take(&probes, 0)?;
        let items = shifts.try_add(iota::<Dense>(pairs, starts.device())?)?;
        Ok(Self { probes, items, offsets })
    }

    /// Pairs each probe with the items of the table that have its key, in their order.
    pub(crate) fn matching(table: &Dense, probes: &Dense) -> Result<Self> {
        let order = table.argsort(0)?;
        let sorted = table.take(&order, 0)?;
        let [starts, ends] =
            [Side::Left, Side::Right].map(|side| sorted.searchsorted(probes, side));
        let pairs = Self::in_ranges(&starts?, &ends?)?;
        Ok(Self { items: order.take(&pairs.items, 0)?, ..pairs })
    }
}
