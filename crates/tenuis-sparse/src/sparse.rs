//! What every sparse format is inside: a shared pattern and its values.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tenuis_core::backend::{Dims, ReduceOp, element_count};
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::prelude::*;

use crate::entries::{Cells, Entries, unravel};
use crate::format::{Format, Structure};
use crate::lookup::AxisIndexes;
use crate::pattern::{Compressed, Grouped, Listed, Pattern, cached};

#[derive(Clone)]
pub(crate) struct Sparse {
    pub(crate) shape: Shape,
    pub(crate) structure: Structure,
    pub(crate) pattern: Pattern,
    /// `[entries, block…, dense axes…]`, or `[lanes, kept]` for groups, on the pattern's device.
    values: Dense,
    pub(crate) cache: Arc<Cache>,
}

/// What was worked out from an array's values, and is kept until they change.
#[derive(Default)]
pub(crate) struct Cache {
    /// The values in the order of the pattern's merge or regrouping, once a product asked for them.
    rearranged: OnceLock<Dense>,
    pub(crate) indexes: AxisIndexes,
}

impl Sparse {
    pub(crate) fn new(
        shape: impl Into<Shape>,
        structure: Structure,
        pattern: impl Into<Pattern>,
        values: Dense,
    ) -> Self {
        let (shape, pattern) = (shape.into(), pattern.into());
        Self { shape, structure, pattern, values, cache: Arc::default() }
    }

    /// A row-sparse array from ascending rows.
    pub(crate) fn from_rows(shape: impl Into<Shape>, rows: &Dense, values: Dense) -> Result<Self> {
        Ok(Self::new(shape, Structure::ROWS, Listed::new(rows.unsqueeze(0)?, true), values))
    }

    pub(crate) fn format(&self) -> Format {
        self.structure.format
    }

    pub(crate) fn values(&self) -> &Dense {
        &self.values
    }

    /// The values for writing, with their shape and device kept.
    pub(crate) fn values_mut(&mut self) -> &mut Dense {
        self.cache = Arc::default();
        &mut self.values
    }

    /// The number of entries, blocks or rows, duplicates included.
    pub(crate) fn stored(&self) -> usize {
        self.values.shape()[0] * self.groups().map_or(1, |pattern| pattern.kept)
    }

    pub(crate) fn index_dtype(&self) -> DType {
        self.pattern.indices().dtype()
    }

    pub(crate) fn is_coalesced(&self) -> bool {
        !matches!(&self.pattern, Pattern::Listed(listed) if !listed.is_coalesced)
    }

    /// The pattern, if this is one compressed matrix, without batch axes or dense axes.
    pub(crate) fn matrix_pattern(&self) -> Option<&Compressed> {
        match &self.pattern {
            Pattern::Compressed(pattern) if self.shape.len() == 2 => Some(pattern),
            _ => None,
        }
    }

    /// The pattern, if this is a semi-structured matrix.
    pub(crate) fn groups(&self) -> Option<&Grouped> {
        if let Pattern::Grouped(pattern) = &self.pattern { Some(pattern) } else { None }
    }

    /// A semi-structured matrix as CSR or CSC, with the same values. Any other array as it is.
    pub(crate) fn ungrouped(&self) -> Result<Cow<'_, Self>> {
        let Some(grouped) = self.groups() else { return Ok(Cow::Borrowed(self)) };
        let (pattern, values) = (Arc::clone(grouped.compressed()?), self.values.flatten()?);
        let structure = self.structure.ungrouped();
        let ungrouped = Self::new(&self.shape, structure, Pattern::Compressed(pattern), values);
        Ok(Cow::Owned(Self { cache: Arc::clone(&self.cache), ..ungrouped }))
    }

    /// Whether the values of both stand for the same positions.
    pub(crate) fn aligns_with(&self, other: &Self) -> bool {
        self.pattern.is(&other.pattern)
            && (self.structure, &self.shape) == (other.structure, &other.shape)
    }

    /// The same pattern with values of the same shape.
    pub(crate) fn holding(&self, values: Dense) -> Self {
        Self::new(&self.shape, self.structure, self.pattern.clone(), values)
    }

    /// [`holding`](Self::holding) for a user's values, which may have other dense axes.
    pub(crate) fn with_values(&self, values: Dense) -> Result<Self> {
        self.values.device().ensure_same(values.device(), "the pattern and the values")?;
        let dense_axes = self.shape.len() - self.structure.indexed;
        let leading = &self.values.shape()[..self.values.ndim() - dense_axes];
        ensure!(
            values.shape().starts_with(leading),
            Shape,
            "values of shape {:?} do not start with the pattern's {leading:?}",
            values.shape()
        );
        let indexed = &self.shape[..self.structure.indexed];
        let shape: Shape =
            indexed.iter().chain(&values.shape()[leading.len()..]).copied().collect();
        self.structure.ensure_holds(&shape)?;
        Ok(Self::new(shape, self.structure, self.pattern.clone(), values))
    }

    /// The same array without duplicates and in order.
    pub(crate) fn coalesced(&self) -> Result<Cow<'_, Self>> {
        let (Pattern::Listed(listed), false) = (&self.pattern, self.is_coalesced()) else {
            return Ok(Cow::Borrowed(self));
        };
        let merge = listed.merge(&self.shape)?;
        let values =
            cached(&self.cache.rearranged, || merge.groups.fold(ReduceOp::Sum, &self.values))?;
        let pattern = Pattern::Listed(Arc::clone(&merge.pattern));
        Ok(Cow::Owned(Self::new(&self.shape, self.structure, pattern, values.clone())))
    }

    /// Swaps the matrix axes of a compressed or semi-structured array, copying nothing.
    pub(crate) fn transposed(&self) -> Result<Self> {
        let Structure { format, indexed } = self.structure;
        let mut turned = self.clone();
        turned.shape.swap(indexed - 2, indexed - 1);
        turned.structure.format = format.transposed();
        if format.block().is_some() {
            *turned.values_mut() = self.values.transpose(1, 2)?;
        }
        Ok(turned)
    }

    /// The same compressed matrix by columns if it is by rows, and the reverse.
    pub(crate) fn regrouped(&self, pattern: &Compressed) -> Result<Self> {
        let values = cached(&self.cache.rearranged, || pattern.regrouped_values(&self.values))?;
        let format = match self.format() {
            Format::Bsr(block) => Format::Bsc(block),
            Format::Bsc(block) => Format::Bsr(block),
            other => other.transposed(),
        };
        let pattern = Pattern::Compressed(Arc::clone(pattern.regrouped()?));
        Ok(Self::new(&self.shape, Structure { format, indexed: 2 }, pattern, values.clone()))
    }

    /// The position of each value, in the order in which they are stored. A block is its cells.
    pub(crate) fn cells(&self) -> Result<Cells> {
        let pattern = match &self.pattern {
            Pattern::Listed(listed) => return listed.cells(&self.shape),
            Pattern::Compressed(compressed) => compressed,
            Pattern::Grouped(_) => return self.ungrouped()?.cells(),
        };
        let (Structure { format, indexed }, device) = (self.structure, self.values.device());
        let mut lens = Dims::from_slice(&self.shape[..indexed - 2]);
        lens.push(self.structure.lanes(&self.shape)[0]);
        let mut coords = unravel(&pattern.lane_of_each()?, &lens)?;
        let lane = coords.remove(indexed - 2);
        coords.extend(format.orient([lane, pattern.indices.cast(DType::I64)?]));
        let shape = self.shape.clone();
        let cells = Cells { shape, coords, len: pattern.len(), device: device.clone() };
        match format.block() {
            Some(block) => cells.within_blocks(block),
            None => Ok(cells),
        }
    }

    /// `[cells, dense axes…]`: the values in the order of [`cells`](Self::cells).
    pub(crate) fn cell_values(&self) -> Result<Dense> {
        self.values.reshape(self.cell_values_shape()?)
    }

    /// The same pattern with values that broadcast to the shape of the cell values.
    pub(crate) fn holding_cells(&self, values: &Dense) -> Result<Self> {
        let shape = self.cell_values_shape()?;
        Ok(self.holding(values.broadcast_to(shape)?.contiguous()?.reshape(self.values.shape())?))
    }

    /// The entries, without duplicates.
    pub(crate) fn entries(&self) -> Result<Entries> {
        self.coalesced()?.raw_entries()
    }

    /// The entries as they are stored.
    pub(crate) fn raw_entries(&self) -> Result<Entries> {
        let least_index = self.index_dtype();
        Ok(Entries { cells: self.cells()?, values: self.cell_values()?, least_index })
    }

    pub(crate) fn to(&self, device: &Device) -> Result<Self> {
        let pattern = self.pattern.map_arrays(|array| array.to(device))?;
        Ok(Self::new(&self.shape, self.structure, pattern, self.values.to(device)?))
    }

    pub(crate) fn nbytes(&self) -> usize {
        let bytes = |array: &Dense| array.layout().size().saturating_mul(array.dtype().size());
        let indptr = match &self.pattern {
            Pattern::Compressed(pattern) => bytes(&pattern.indptr),
            Pattern::Listed(_) | Pattern::Grouped(_) => 0,
        };
        (indptr + bytes(self.pattern.indices())).saturating_add(bytes(&self.values))
    }

    fn cell_values_shape(&self) -> Result<Shape> {
        let dense_axes = &self.shape[self.structure.indexed..];
        let leading = &self.values.shape()[..self.values.ndim() - dense_axes.len()];
        Ok([&[element_count(leading)?], dense_axes].concat().into())
    }
}
