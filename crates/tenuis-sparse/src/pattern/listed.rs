//! Entries with their coordinates.

use std::sync::{Arc, OnceLock};

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_dense::backend::iota;
use tenuis_dense::prelude::*;

use super::{Compressed, Merge, cached};
use crate::cpu;
use crate::entries::{Cells, Groups, unravel};

pub(crate) struct Listed {
    /// A row for each indexed axis, and a column for each entry.
    pub(crate) indices: Dense,
    /// Whether the coordinates are known to be distinct and in row-major order.
    pub(crate) is_coalesced: bool,
    coalesced: OnceLock<(Arc<Listed>, Merge)>,
    flipped: OnceLock<Arc<Listed>>,
    by_rows: OnceLock<Arc<Compressed>>,
    by_columns: OnceLock<Arc<Listed>>,
}

impl Listed {
    pub(crate) fn new(indices: Dense, is_coalesced: bool) -> Self {
        let (coalesced, flipped, by_rows, by_columns) = Default::default();
        Self { indices, is_coalesced, coalesced, flipped, by_rows, by_columns }
    }

    /// From cells that are sorted and distinct.
    pub(crate) fn from_sorted(cells: &Cells, least_index: DType) -> Result<Self> {
        let longest = cells.lens().iter().copied().fold(cells.len, usize::max);
        let dtype = DType::index_for(longest).promote(least_index);
        Ok(Self::new(cells.stacked(dtype)?, true))
    }

    /// The entries of rows that run through axes of these lengths, in the same order.
    pub(crate) fn from_rows(rows: &Arc<Compressed>, lens: &[usize]) -> Result<Self> {
        let longest = lens.iter().copied().fold(0, usize::max);
        let dtype = DType::index_for(longest).promote(rows.indices.dtype());
        let indices = if rows.indices.device().is_cpu() {
            cpu::coordinates(&rows.indptr, lens, Some(&rows.indices), dtype)?
        } else {
            let mut coords = unravel(&rows.lane_of_each()?, lens)?;
            coords.push(rows.indices.clone());
            Dense::stack(&coords, 0)?.cast(dtype)?
        };
        Ok(Self { by_rows: Arc::clone(rows).into(), ..Self::new(indices, true) })
    }

    pub(crate) fn cells(&self, shape: &[usize]) -> Result<Cells> {
        let coords = self.coords()?.iter().map(|x| x.cast(DType::I64)).collect::<Result<_>>()?;
        let (len, device) = (self.indices.shape()[1], self.indices.device().clone());
        Ok(Cells { shape: shape.into(), coords, len, device })
    }

    fn coords(&self) -> Result<Vec<Dense>> {
        (0..self.indices.shape()[0]).map(|axis| self.indices.select(axis, 0)).collect()
    }

    /// The distinct cells in order, and the entries that add up to each.
    pub(crate) fn coalesced(&self, shape: &[usize]) -> Result<&(Arc<Self>, Merge)> {
        cached(&self.coalesced, || {
            let coords = self.coords()?;
            let (coords, index) = (Vec::from_iter(&coords), self.indices.dtype());
            let Some(sorted) = cpu::sort_cells(&coords, &shape[..coords.len()], None, index)?
            else {
                return self.coalesce_by_sorting(shape);
            };
            let merge = Merge { order: Some(sorted.words), starts: sorted.starts };
            Ok((Arc::new(Self::new(sorted.cells, true)), merge))
        })
    }

    pub(crate) fn coalesce_by_sorting(&self, shape: &[usize]) -> Result<(Arc<Self>, Merge)> {
        let cells = self.cells(shape)?;
        let groups = Groups::of(&cells.keys()?)?;
        let pattern = Self::from_sorted(&groups.distinct(&cells)?, self.indices.dtype())?;
        let order = Some(groups.sorted(&iota(cells.len, &cells.device)?)?);
        let starts = (groups.count() < cells.len).then_some(groups.starts);
        Ok((Arc::new(pattern), Merge { order, starts }))
    }

    /// The same entries of a matrix, in the same order, as those of its transpose.
    pub(crate) fn flipped(&self) -> Result<&Arc<Self>> {
        cached(&self.flipped, || {
            Ok(Arc::new(Self::new(self.indices.flip(0)?.contiguous()?, false)))
        })
    }

    /// The coalesced entries of a matrix, or of a batch of them, as rows, in the same order. `lens`
    /// are those of the indexed axes.
    pub(crate) fn by_rows(&self, lens: impl AsRef<[usize]>) -> Result<&Arc<Compressed>> {
        cached(&self.by_rows, || {
            let (lens, last) = (lens.as_ref(), self.indices.shape()[0] - 1);
            let rows = match last {
                1 => self.indices.select(0, 0)?,
                _ => self.cells(lens)?.project(0..last).ravel()?,
            };
            let (columns, index) = (self.indices.select(last, 0)?, self.indices.dtype());
            let lens = [element_count(&lens[..last])?, lens[last]];
            Compressed::from_sorted([&rows, &columns], lens, index).map(Arc::new)
        })
    }

    /// The transpose of a coalesced matrix, in the order of its rows regrouped.
    pub(crate) fn by_columns(&self, shape: [usize; 2]) -> Result<&Arc<Self>> {
        cached(&self.by_columns, || {
            Self::from_rows(self.by_rows(shape)?.regrouped()?, &shape[1..]).map(Arc::new)
        })
    }
}
