//! From entries to any format.

use tenuis_core::backend::{ReduceOp, element_count};
use tenuis_core::{Result, Shape};
use tenuis_dense::kernel::add_to_rows;
use tenuis_dense::prelude::*;

use super::{Cells, Entries, Groups};
use crate::format::Structure;
use crate::pattern::{Compressed, Listed, Pattern};
use crate::sparse::Sparse;
use crate::{Array, cpu, eval};

impl Entries {
    /// The array in a structure that can hold its shape.
    pub(crate) fn build(self, structure: Structure) -> Result<Array> {
        if structure.is_sparse() {
            return self.build_sparse(structure).map(Array::from);
        }
        let placement = (self.values.dtype(), &self.cells.device);
        let mut dense = Dense::zeros(&self.cells.shape, placement)?;
        self.add_to(&mut dense)?;
        Ok(dense.into())
    }

    /// Adds the entries to a dense array of their shape and dtype.
    pub(crate) fn add_to(&self, target: &mut Dense) -> Result<()> {
        let (dtype, shape) = (target.dtype(), &self.cells.shape);
        if self.values.layout().size() == 0 {
            return Ok(());
        }
        let (positions, len) = (self.cells.ravel()?, element_count(self.cells.lens())?);
        if dtype == DType::Bool || dtype != dtype.widened() {
            let slices = self.cells.values_shape().with(0, len);
            *target = target
                .reshape(slices)?
                .index_add(&positions, &self.values, 0)?
                .reshape(shape.clone())?;
            return Ok(());
        }
        add_to_rows(target, len, &positions, &self.values)
    }

    pub(crate) fn build_sparse(self, structure: Structure) -> Result<Sparse> {
        if structure.is_semi_structured() {
            return eval::semi::from_entries(self, structure);
        }
        if let ([row, column], DType::I32) = (&self.cells.coords[..], self.least_index)
            && let Some(matrix) =
                cpu::from_triplets([row, column], &self.values, &self.cells.shape, structure)?
        {
            return Ok(matrix);
        }
        self.build_by_sorting(structure)
    }

    pub(crate) fn build_by_sorting(self, structure: Structure) -> Result<Sparse> {
        let Self { cells, values, least_index } = self.deepen(structure.indexed)?;
        let (items, within) = split(&cells, structure)?;
        let groups = Groups::of(&items.keys()?)?;
        let values = if within.indexed() == 0 {
            groups.fold(ReduceOp::Sum, &values)?.contiguous()?
        } else {
            let shape: Shape = [groups.count()].iter().chain(&*within.shape).copied().collect();
            let coords = [groups.ids()?].into_iter().chain(within.coords).collect();
            let mut stored = Dense::zeros(&shape, (values.dtype(), values.device()))?;
            Self::new(Cells { shape, coords, ..within }, values).add_to(&mut stored)?;
            stored
        };
        let pattern = pattern_of(&groups.distinct(&items)?, structure, least_index)?;
        Ok(Sparse::new(cells.shape, structure, pattern, values))
    }
}

/// For each cell, which stored item it belongs to, over axes in the order of storage, and where it
/// lies within that item: in a block, or on axes that the structure keeps dense.
fn split(cells: &Cells, Structure { format, indexed }: Structure) -> Result<(Cells, Cells)> {
    let mut items = cells.project(0..indexed);
    let mut within = cells.project(indexed..cells.indexed());
    within.shape = cells.shape[indexed..].into();
    if let Some(block) = format.block() {
        for (axis, side) in [(indexed - 1, block[1]), (indexed - 2, block[0])] {
            within.coords.insert(0, items.coords[axis].remainder(side)?);
            items.coords[axis] = items.coords[axis].floor_divide(side)?;
            items.shape[axis] /= side;
        }
        within.shape = [&block, &within.shape[..]].concat().into();
    }
    if format.is_compressed() {
        items = items.project((0..indexed - 2).chain(format.orient([indexed - 2, indexed - 1])));
    }
    Ok((items, within))
}

fn pattern_of(items: &Cells, structure: Structure, least_index: DType) -> Result<Pattern> {
    if !structure.format.is_compressed() {
        return Listed::from_sorted(items, least_index).map(Pattern::from);
    }
    let last = items.indexed() - 1;
    let lanes = items.project(0..last);
    let lens = [element_count(lanes.lens())?, items.shape[last]];
    Compressed::from_sorted([&lanes.ravel()?, &items.coords[last]], lens, least_index)
        .map(Pattern::from)
}
