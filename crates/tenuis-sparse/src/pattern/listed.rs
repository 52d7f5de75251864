//! Entries with their coordinates.

use std::sync::{Arc, OnceLock};

use tenuis_core::Result;
use tenuis_dense::prelude::*;

use super::{Compressed, cached};
use crate::entries::{Cells, Groups};

pub(crate) struct Listed {
    /// A row for each indexed axis, and a column for each entry.
    pub(crate) indices: Dense,
    /// Whether the coordinates are known to be distinct and in row-major order.
    pub(crate) is_coalesced: bool,
    merge: OnceLock<Merge>,
    transposed_merge: OnceLock<Merge>,
    by_rows: OnceLock<Arc<Compressed>>,
}

/// How to coalesce.
pub(crate) struct Merge {
    pub(crate) pattern: Arc<Listed>,
    /// The entries that add up to each of the pattern's.
    pub(crate) groups: Groups,
}

impl Listed {
    pub(crate) fn new(indices: Dense, is_coalesced: bool) -> Self {
        let (merge, transposed_merge, by_rows) = Default::default();
        Self { indices, is_coalesced, merge, transposed_merge, by_rows }
    }

    /// From cells that are sorted and distinct.
    pub(crate) fn from_sorted(cells: &Cells, least_index: DType) -> Result<Self> {
        let longest = cells.lens().iter().copied().fold(cells.len, usize::max);
        let dtype = DType::index_for(longest).promote(least_index);
        Ok(Self::new(cells.stacked(dtype)?, true))
    }

    pub(crate) fn cells(&self, shape: &[usize]) -> Result<Cells> {
        let &[indexed, len] = self.indices.shape() else { unreachable!("indices are a matrix") };
        let row = |axis| self.indices.select(axis, 0)?.cast(DType::I64);
        let coords = (0..indexed).map(row).collect::<Result<_>>()?;
        Ok(Cells { shape: shape.into(), coords, len, device: self.indices.device().clone() })
    }

    pub(crate) fn merge(&self, shape: &[usize]) -> Result<&Merge> {
        cached(&self.merge, || self.sort_and_group(shape))
    }

    /// How to coalesce the entries of a matrix as those of its transpose, which has this shape.
    pub(crate) fn transposed_merge(&self, shape: &[usize]) -> Result<&Merge> {
        cached(&self.transposed_merge, || {
            Self::new(self.indices.flip(0)?, false).sort_and_group(shape)
        })
    }

    fn sort_and_group(&self, shape: &[usize]) -> Result<Merge> {
        let cells = self.cells(shape)?;
        let groups = Groups::of(&cells.keys()?)?;
        let pattern = Self::from_sorted(&groups.distinct(&cells)?, self.indices.dtype())?;
        Ok(Merge { pattern: Arc::new(pattern), groups })
    }

    /// The entries of a coalesced matrix as rows, in the same order.
    pub(crate) fn by_rows(&self, shape: [usize; 2]) -> Result<&Arc<Compressed>> {
        cached(&self.by_rows, || {
            let (rows, columns) = (self.indices.select(0, 0)?, self.indices.select(1, 0)?);
            Compressed::from_sorted([&rows, &columns], shape, rows.dtype()).map(Arc::new)
        })
    }
}
