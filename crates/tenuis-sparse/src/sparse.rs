//! What every sparse format is inside: a shared pattern and its values.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tenuis_core::backend::{Dims, element_count};
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::prelude::*;

use crate::cpu;
use crate::entries::{Cells, Entries, unravel};
use crate::format::{Format, Structure};
use crate::lookup::AxisIndexes;
use crate::notes::Notes;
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
    /// The array without its duplicates.
    coalesced: OnceLock<Sparse>,
    /// The values in the order of the pattern's regrouping, once a product asked for them.
    regrouped: OnceLock<Dense>,
    /// What was worked out from a batch as one matrix.
    of_matrix: OnceLock<Arc<Cache>>,
    pub(crate) indexes: AxisIndexes,
    pub(crate) notes: Notes,
}

impl Cache {
    fn regrouped_values(&self, pattern: &Compressed, values: &Dense) -> Result<&Dense> {
        cached(&self.regrouped, || pattern.regrouped_values(values))
    }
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
        let coalesce = || {
            let (pattern, merge) = listed.coalesced(&self.shape)?;
            let (pattern, values) =
                (Pattern::Listed(Arc::clone(pattern)), merge.fold(&self.values)?);
            Ok(Self::new(&self.shape, self.structure, pattern, values))
        };
        cached(&self.cache.coalesced, coalesce).map(Cow::Borrowed)
    }

    /// If this array has duplicates or is out of order, and `other` has its coalesced pattern: the
    /// value of `other` at each of the entries as they are stored.
    pub(crate) fn unmerged_values(&self, other: &Self) -> Result<Option<Dense>> {
        let (Pattern::Listed(listed), false) = (&self.pattern, self.is_coalesced()) else {
            return Ok(None);
        };
        let (pattern, merge) = listed.coalesced(&self.shape)?;
        let aligns = other.pattern.is(&Pattern::Listed(Arc::clone(pattern)))
            && (self.structure, &self.shape) == (other.structure, &other.shape);
        aligns.then(|| merge.unfold(&other.values, self.stored())).transpose()
    }

    /// Whether the offsets of a compressed format would cost about what the array holds, or less.
    pub(crate) fn suits(&self, format: Format) -> bool {
        const FEW_LANES: usize = 1 << 12;
        let indexed = self.structure.indexed.max(2);
        let lanes = Structure { format, indexed }.lanes(&self.shape)[0];
        let lanes =
            self.shape[..indexed - 2].iter().fold(lanes, |all, &len| all.saturating_mul(len));
        lanes / 8 <= self.values.layout().size().max(FEW_LANES)
    }

    /// Swaps the last two indexed axes of a compressed or semi-structured array, which copies
    /// nothing, or of a COO matrix, which is sorted once.
    pub(crate) fn transposed(&self) -> Result<Self> {
        let Structure { format, indexed } = self.structure;
        let mut turned = self.clone();
        turned.shape.swap(indexed - 2, indexed - 1);
        turned.structure.format = format.transposed();
        if format.block().is_some() {
            *turned.values_mut() = self.values.transpose(1, 2)?;
        }
        let Pattern::Listed(listed) = &self.pattern else { return Ok(turned) };
        let holding = |pattern: &Arc<Listed>, values: &Dense| {
            let pattern = Pattern::Listed(Arc::clone(pattern));
            Self::new(&turned.shape, self.structure, pattern, values.clone())
        };
        if !self.suits(Format::Csr) || !self.suits(Format::Csc) {
            return Ok(holding(listed.flipped()?, &self.values).coalesced()?.into_owned());
        }
        if !listed.is_coalesced {
            return self.coalesced()?.transposed();
        }
        let lens = [self.shape[0], self.shape[1]];
        let values = self.regrouped_values(listed.by_rows(lens)?)?;
        Ok(holding(listed.by_columns(lens)?, values))
    }

    /// A coalesced COO array as CSR.
    pub(crate) fn by_rows(&self, pattern: &Listed) -> Result<Self> {
        let rows = pattern.by_rows(&self.shape[..self.structure.indexed])?;
        Ok(self.in_same_order(Format::Csr, Pattern::Compressed(Arc::clone(rows))))
    }

    /// A CSR array as COO.
    pub(crate) fn listed(&self, pattern: &Arc<Compressed>) -> Result<Self> {
        let listed = Listed::from_rows(pattern, &self.shape[..self.structure.indexed - 1])?;
        Ok(self.in_same_order(Format::Coo, listed.into()))
    }

    fn in_same_order(&self, format: Format, pattern: Pattern) -> Self {
        Self { structure: Structure { format, ..self.structure }, pattern, ..self.clone() }
    }

    /// The same compressed array by columns if it is by rows, and the reverse.
    pub(crate) fn regrouped(&self, pattern: &Arc<Compressed>) -> Result<Self> {
        let structure = Structure { format: self.format().regrouped(), ..self.structure };
        let (values, pattern) = match self.matrices()? {
            1 => (self.regrouped_values(pattern)?, Arc::clone(pattern.regrouped()?)),
            0 => return self.entries()?.build_sparse(structure),
            matrices => {
                let diagonal = pattern.diagonal(matrices)?;
                let values = self.cache_of_matrix().regrouped_values(&diagonal, &self.values)?;
                (values, Arc::new(diagonal.regrouped()?.off_diagonal(matrices)?))
            }
        };
        Ok(Self::new(&self.shape, structure, Pattern::Compressed(pattern), values.clone()))
    }

    fn regrouped_values(&self, pattern: &Compressed) -> Result<&Dense> {
        self.cache.regrouped_values(pattern, &self.values)
    }

    /// How many matrices a compressed array is.
    fn matrices(&self) -> Result<usize> {
        element_count(&self.shape[..self.structure.batch_dim()])
    }

    /// A compressed array as one matrix, which has the batch along its diagonal. There are some
    /// matrices, and no dense axes.
    pub(crate) fn block_diagonal(&self) -> Result<Self> {
        let (Pattern::Compressed(pattern), [_, _, _, ..]) = (&self.pattern, &*self.shape) else {
            return Ok(self.clone());
        };
        let (matrices, matrix) = (self.matrices()?, &self.shape[self.shape.len() - 2..]);
        let [rows, columns] = [0, 1].map(|axis| element_count(&[matrices, matrix[axis]]));
        Ok(Self {
            shape: [rows?, columns?].into(),
            structure: Structure { indexed: 2, ..self.structure },
            pattern: Pattern::Compressed(pattern.diagonal(matrices)?),
            values: self.values.clone(),
            cache: Arc::clone(self.cache_of_matrix()),
        })
    }

    /// A batch of CSR or BSR matrices without dense axes, one below another.
    pub(crate) fn stacked(&self) -> Result<Self> {
        let (columns, rows) = self.shape.split_last().expect("they are matrices");
        let structure = Structure { indexed: 2, ..self.structure };
        let shape = [element_count(rows)?, *columns];
        Ok(Self::new(shape, structure, self.pattern.clone(), self.values.clone()))
    }

    fn cache_of_matrix(&self) -> &Arc<Cache> {
        self.cache.of_matrix.get_or_init(Arc::default)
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

    /// The coordinates of the [`cells`](Self::cells), with a row for each indexed axis.
    pub(crate) fn coordinates(&self) -> Result<Dense> {
        match &self.pattern {
            Pattern::Listed(listed) => listed.indices.cast(DType::I64),
            Pattern::Compressed(rows)
                if self.format() == Format::Csr && rows.indices.device().is_cpu() =>
            {
                let lens = &self.shape[..self.structure.indexed - 1];
                cpu::coordinates(&rows.indptr, lens, Some(&rows.indices), DType::I64)
            }
            _ => self.cells()?.stacked(DType::I64),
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
