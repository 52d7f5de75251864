//! Finding the entries at a few positions of one axis, without a pass over all the others.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tenuis_core::Result;
use tenuis_dense::prelude::*;

use crate::entries::{Entries, Pairs};
use crate::format::Format;
use crate::pattern::{Listed, Pattern};
use crate::sparse::Sparse;

/// The axes along which an array was searched, each with its index if that happened twice. The
/// format tells a matrix from its transpose, which shares these.
#[derive(Default)]
pub(crate) struct AxisIndexes {
    searched: Mutex<Vec<Searched>>,
    /// How often a kernel went through all the entries for a few of them.
    scans: AtomicUsize,
}

struct Searched {
    format: Format,
    axis: usize,
    index: Option<Arc<AxisIndex>>,
}

/// An array's entries, the order that sorts them by one coordinate, and that coordinate so sorted.
struct AxisIndex {
    entries: Entries,
    order: Dense,
    sorted: Dense,
}

impl Sparse {
    /// Notes that `wanted` of an axis's `len` positions are about to be picked by a pass over all the
    /// entries, and tells whether such passes have cost about what an index would.
    pub(crate) fn is_searched_often(&self, wanted: usize, len: usize) -> bool {
        const SCANS_PER_INDEX: usize = 128;
        /// A search must pass over this share of the entries, and so many, to be the quicker.
        const SKIPPED: (usize, usize) = (1 << 10, 1 << 18);
        let gains = wanted.saturating_mul(SKIPPED.0) <= len && self.stored() >= SKIPPED.1;
        gains && self.cache.indexes.scans.fetch_add(1, Ordering::Relaxed) >= SCANS_PER_INDEX
    }

    /// The entries whose position on an indexed axis is from one of `firsts` to the matching one of
    /// `lasts`, and for each the number of that range.
    ///
    /// An index costs more than one pass over the entries. So where one is needed, the first
    /// request gives `None`, and the second builds it.
    pub(crate) fn entries_between(
        &self,
        axis: usize,
        [firsts, lasts]: [&Dense; 2],
    ) -> Result<Option<(Entries, Dense)>> {
        let find = |sorted: &Dense| {
            let bound = |at: &Dense, side| sorted.searchsorted(&at.cast(sorted.dtype())?, side);
            Pairs::in_ranges(&bound(firsts, Side::Left)?, &bound(lasts, Side::Right)?)
        };
        if let (Pattern::Listed(_), 0) = (&self.pattern, axis) {
            let x = self.coalesced()?;
            let Pairs { items, probes, .. } = find(&x.pattern.indices().select(0, 0)?)?;
            let found = Listed::new(x.pattern.indices().take(&items, 1)?, false);
            let found = Self::new(&x.shape, x.structure, found, x.values().take(&items, 0)?);
            return Ok(Some((found.raw_entries()?, probes)));
        }
        let Some(index) = self.index_of(axis)? else { return Ok(None) };
        let Pairs { items, probes, .. } = find(&index.sorted)?;
        Ok(Some((index.entries.take(&index.order.take(&items, 0)?)?, probes)))
    }

    fn index_of(&self, axis: usize) -> Result<Option<Arc<AxisIndex>>> {
        // The lock is not held while sorting, since this thread may take up other work then.
        let searched =
            || self.cache.indexes.searched.lock().unwrap_or_else(PoisonError::into_inner);
        let (format, mut list) = (self.format(), searched());
        let Some(at) = list.iter().position(|it| (it.format, it.axis) == (format, axis)) else {
            list.push(Searched { format, axis, index: None });
            return Ok(None);
        };
        if let Some(index) = &list[at].index {
            return Ok(Some(Arc::clone(index)));
        }
        drop(list);
        let entries = self.entries()?;
        let order = entries.cells.coords[axis].argsort(0)?;
        let sorted = entries.cells.coords[axis].take(&order, 0)?;
        let index = Arc::new(AxisIndex { entries, order, sorted });
        searched()[at].index = Some(Arc::clone(&index));
        Ok(Some(index))
    }
}
