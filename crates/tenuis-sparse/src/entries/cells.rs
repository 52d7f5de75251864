//! Lists of positions.

use tenuis_core::backend::{Dims, element_count};
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::iota;
use tenuis_dense::prelude::*;

/// Positions over the leading axes of a shape. Each stands for the whole slice of the other axes.
#[derive(Clone)]
pub(crate) struct Cells {
    pub(crate) shape: Shape,
    /// An `i64` vector of length `len` for each indexed axis.
    pub(crate) coords: Vec<Dense>,
    pub(crate) len: usize,
    pub(crate) device: Device,
}

impl Cells {
    /// The one cell that stands for a whole array.
    pub(crate) fn whole(shape: &[usize], device: &Device) -> Self {
        Self { shape: shape.into(), coords: Vec::new(), len: 1, device: device.clone() }
    }

    pub(crate) fn indexed(&self) -> usize {
        self.coords.len()
    }

    /// The lengths of the indexed axes.
    pub(crate) fn lens(&self) -> &[usize] {
        &self.shape[..self.indexed()]
    }

    pub(crate) fn values_shape(&self) -> Shape {
        [self.len].iter().chain(&self.shape[self.indexed()..]).copied().collect()
    }

    /// The coordinate of every cell on an axis of length 1.
    pub(crate) fn zeros(&self) -> Result<Dense> {
        Dense::zeros([], (DType::I64, &self.device))?.broadcast_to(self.len)
    }

    /// The coordinates as a matrix with a row for each indexed axis.
    pub(crate) fn stacked(&self, dtype: DType) -> Result<Dense> {
        let mut matrix = Dense::zeros([self.indexed(), self.len], (dtype, &self.device))?;
        for (axis, coordinate) in self.coords.iter().enumerate() {
            matrix.assign(s![axis], coordinate)?;
        }
        Ok(matrix)
    }

    pub(crate) fn take(&self, picks: &Dense) -> Result<Self> {
        self.map(picks.shape()[0], |coordinate| coordinate.take(picks, 0))
    }

    /// Applies a rearrangement that gives `len` cells to each coordinate.
    pub(crate) fn map(&self, len: usize, change: impl Fn(&Dense) -> Result<Dense>) -> Result<Self> {
        let coords = self.coords.iter().map(change).collect::<Result<_>>()?;
        Ok(Self { shape: self.shape.clone(), coords, len, device: self.device.clone() })
    }

    /// The cells over some of the indexed axes, and no others.
    pub(crate) fn project(&self, axes: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            shape: axes.clone().map(|axis| self.shape[axis]).collect(),
            coords: axes.map(|axis| self.coords[axis].clone()).collect(),
            len: self.len,
            device: self.device.clone(),
        }
    }

    pub(crate) fn concat(parts: &[&Self]) -> Result<Self> {
        let joined = |axis: usize| {
            Dense::concat(&parts.iter().map(|part| &part.coords[axis]).collect::<Vec<_>>(), 0)
        };
        Ok(Self {
            coords: (0..parts[0].indexed()).map(joined).collect::<Result<_>>()?,
            len: parts.iter().map(|part| part.len).sum(),
            ..parts[0].clone()
        })
    }

    /// Replaces each cell by those that it stands for over the first `indexed` axes.
    pub(crate) fn deepen(&self, indexed: usize) -> Result<Self> {
        let (mut cells, within) = self.multiply(&self.shape[self.indexed()..indexed])?;
        cells.coords.extend(within);
        Ok(cells)
    }

    /// Replaces each cell, which counts blocks on its last two axes, by those of its block.
    pub(crate) fn within_blocks(&self, block: [usize; 2]) -> Result<Self> {
        let (mut cells, within) = self.multiply(&block)?;
        for ((coordinate, within), side) in
            cells.coords[self.indexed() - 2..].iter_mut().zip(within).zip(block)
        {
            *coordinate = coordinate.try_mul(side)?.try_add(within)?;
        }
        Ok(cells)
    }

    /// The cells in a shape that theirs broadcasts to, and how many neighbours each one became.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<(Self, usize)> {
        let added = shape.len() - self.shape.len();
        let is_stretched = |&axis: &usize| axis < added || self.shape[axis - added] != shape[axis];
        let stretched: Dims = (0..added + self.indexed()).filter(is_stretched).collect();
        let lens: Dims = stretched.iter().map(|&axis| shape[axis]).collect();
        let (mut cells, within) = self.multiply(&lens)?;
        cells.coords.splice(0..0, vec![cells.zeros()?; added]);
        for (&axis, coordinate) in stretched.iter().zip(within) {
            cells.coords[axis] = coordinate;
        }
        cells.shape = shape.into();
        Ok((cells, if self.len == 0 { 0 } else { element_count(&lens)? }))
    }

    /// Repeats each cell for every position in `lens`, and gives those positions too.
    fn multiply(&self, lens: &[usize]) -> Result<(Self, Vec<Dense>)> {
        if lens.is_empty() || self.len == 0 {
            return Ok((self.clone(), vec![self.zeros()?; lens.len()]));
        }
        let (copies, len) = (element_count(lens)?, element_count(&[&[self.len], lens].concat())?);
        let within = unravel(&iota(copies, &self.device)?, lens)?;
        let within = within.iter().map(|part| part.tile([self.len])).collect::<Result<_>>()?;
        Ok((self.map(len, |coordinate| coordinate.repeat(copies, 0))?, within))
    }

    /// The row-major position of each cell, or an error if there are too many for `i64`.
    pub(crate) fn ravel(&self) -> Result<Dense> {
        element_count(self.lens())?;
        self.keys()
    }

    /// An `i64` for each cell that sorts and compares as its coordinates do, however vast the shape.
    pub(crate) fn keys(&self) -> Result<Dense> {
        let (mut keys, mut range) = (self.zeros()?, 1_i64);
        for (coordinate, &len) in self.coords.iter().zip(self.lens()).filter(|&(_, &len)| len > 1) {
            (keys, range) = match range.checked_mul(len as i64) {
                _ if range == 1 => (coordinate.clone(), len as i64),
                Some(range) => (keys.try_mul(len)?.try_add(coordinate)?, range),
                // Only the order matters, so ranks can stand for values.
                None => {
                    let (high, low) = (keys.unique()?.inverse, coordinate.unique()?.inverse);
                    let ranks = high.try_mul(self.len)?.try_add(low)?.unique()?.inverse;
                    (ranks, self.len.max(2) as i64)
                }
            };
        }
        Ok(keys)
    }

    /// [`keys`](Self::keys) that also compare between two lists over the same axes.
    pub(crate) fn joint_keys(&self, other: &Self) -> Result<[Dense; 2]> {
        if element_count(self.lens()).is_ok() {
            return Ok([self.keys()?, other.keys()?]);
        }
        let keys = Self::concat(&[self, other])?.keys()?;
        Ok([keys.narrow(0, self.len, 0)?, keys.narrow(self.len, other.len, 0)?])
    }
}

/// The coordinates of row-major positions in axes of these lengths.
pub(crate) fn unravel(positions: &Dense, lens: &[usize]) -> Result<Vec<Dense>> {
    if lens.len() > 1 && positions.device().is_cpu() && positions.ndim() == 1 {
        let coords = crate::cpu::rows::unravel(positions, lens, DType::I64)?;
        return (0..lens.len()).map(|axis| coords.select(axis, 0)).collect();
    }
    let mut coords = vec![positions.clone(); lens.len()];
    for axis in (1..lens.len()).rev() {
        coords[axis - 1] = coords[axis].floor_divide(lens[axis])?;
        coords[axis] = coords[axis].try_sub(coords[axis - 1].try_mul(lens[axis])?)?;
    }
    Ok(coords)
}
