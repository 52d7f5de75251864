//! The stored entries themselves, whose number is known only once the array is.

use std::borrow::Borrow;

use tenuis_core::backend::{Span, Tuple, named};
use tenuis_core::{Result, Scalar, Shape, bail, ensure};
use tenuis_dense::backend::{Primitive, Type, iota};
use tenuis_dense::prelude::*;
use tenuis_macros::forwarded;

use super::SparseOps;
use super::formats::{stored_like, zeros};
use crate::array::{Array, ArrayRef};
use crate::components::Components;
use crate::entries::Entries;
use crate::op::SparseOp;
use crate::sparse::Sparse;
use crate::{Coo, Format, SparseShape};

/// Reading and replacing the stored entries. Duplicates are added up first. A dense array counts as
/// storing everything, so its values are itself.
#[forwarded(stored_values)]
pub trait StoredValues: SparseOps + Inspect {
    /// The array, without any record of how it was made.
    #[doc(hidden)]
    fn array(&self) -> &Array;

    /// Takes another value, as an assignment does.
    #[doc(hidden)]
    fn replace(&mut self, op: &str, value: Self) -> Result<()>;

    /// Whether it is known to have no duplicates, as every format but COO is.
    fn is_coalesced(&self) -> bool {
        self.array().as_sparse().is_none_or(Sparse::is_coalesced)
    }

    /// The bytes that its values and indices take.
    fn nbytes(&self) -> usize {
        match self.array().to_ref() {
            ArrayRef::Dense(dense) => dense.layout().size().saturating_mul(dense.dtype().size()),
            ArrayRef::Sparse(sparse) => sparse.nbytes(),
        }
    }

    /// A copy that shares no memory with this array, and that no gradient flows through.
    fn deep_copy(&self) -> Result<Self> {
        let copy = |x: &Dense| x.copied(x.dtype());
        Ok(Self::from(match self.array().to_ref() {
            ArrayRef::Dense(dense) => copy(dense)?.into(),
            ArrayRef::Sparse(x) => {
                Sparse::new(&x.shape, x.structure, x.pattern.map_arrays(copy)?, copy(x.values())?)
                    .into()
            }
        }))
    }

    /// Takes the values of `source`, which broadcasts, keeping this array's format, dtype and
    /// device.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if it does not broadcast. A failure changes nothing.
    fn copy_from(&mut self, source: &Self) -> Result<()> {
        named("copy_from", || {
            let source =
                source.cast(self.dtype())?.to(self.device())?.broadcast_to(self.shape())?;
            self.replace("copy_from", stored_like(self, &source)?)
        })
    }

    /// Sets every stored value, leaving the pattern as it is.
    ///
    /// # Errors
    /// [`Value`](crate::ErrorKind::Value) if the dtype cannot hold the value.
    fn fill_stored(&mut self, value: impl Into<Scalar>) -> Result<()> {
        named("fill_stored", || {
            self.replace("fill_stored", self.with_values(&self.values()?.full_like(value)?)?)
        })
    }

    /// Makes every element zero. A sparse array has no entries afterwards, but a
    /// semi-structured one keeps its pattern.
    fn clear(&mut self) -> Result<()> {
        named("clear", || self.replace("clear", self.zeros_like()?))
    }

    /// Changes the length of each axis. Elements keep their coordinates, those outside the new
    /// shape are dropped, and new ones are zero.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) for another rank, or a shape that blocks do not divide.
    fn resize(&mut self, shape: impl Into<Shape>) -> Result<()> {
        named("resize", || {
            let (shape, old) = (shape.into(), Shape::from(self.shape()));
            ensure!(shape.len() == old.len(), Shape, "resize: {old} and {shape} differ in rank");
            let common = shape.iter().zip(&*old).map(|(new, old)| Span::run(0, *new.min(old)));
            let kept = Self::apply(Primitive::Slice(common.clone().collect()), &[self])?;
            let structure = self.structure().ungrouped();
            let mut resized = zeros::<Self>(Type::of(self).with_shape(&shape), structure)?;
            resized.apply_assign(Primitive::SetSlice(common.collect()), &[&kept])?;
            self.replace("resize", stored_like(self, &resized)?)
        })
    }

    /// The number of stored entries, blocks or rows.
    fn stored(&self) -> Result<usize> {
        match self.array().to_ref() {
            ArrayRef::Dense(dense) => dense.size(),
            ArrayRef::Sparse(sparse) => Ok(sparse.coalesced()?.stored()),
        }
    }

    /// The values, as `[stored, block…, dense axes…]`, without a copy. Those of a semi-structured
    /// matrix are `[rows, columns / 2]`, and its transpose has the same.
    fn values(&self) -> Result<Self> {
        if self.is_sparse() {
            Self::apply_sparse(SparseOp::Values, &[self])
        } else {
            Ok(self.clone())
        }
    }

    /// The same pattern, shared, holding other values. Their dtype and dense axes may differ.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) unless there is a value for each entry.
    fn with_values(&self, values: &Self) -> Result<Self> {
        named("with_values", || {
            if self.is_sparse() {
                let pattern = Self::from(crate::Formats::coalesce(self.array())?);
                return Self::apply_sparse(SparseOp::WithValues, &[&pattern, values]);
            }
            let (shape, given) = (Tuple(self.shape()), Tuple(values.shape()));
            ensure!(
                shape.0 == given.0,
                Shape,
                "with_values: {given} values do not fill shape {shape}"
            );
            Ok(values.clone())
        })
    }

    /// The `i64` coordinates of the values, with a row for each batch or sparse axis and a column
    /// for each entry, or for each cell of a block.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for a dense array; see `nonzero`.
    fn coordinates(&self) -> Result<Self> {
        let ArrayRef::Sparse(sparse) = self.array().to_ref() else {
            bail!(Format, "coordinates: a dense array has no pattern; use `nonzero`")
        };
        sparse.coalesced()?.cells()?.stacked(DType::I64).map(Self::constant)
    }

    /// The offsets at which the lanes of a compressed format start, such as the rows of CSR, and
    /// the end of the last. They share the array's memory.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for any other format.
    fn indptr(&self) -> Result<Self> {
        let Some(indptr) = Components::of(self.array()).indptr else {
            bail!(Format, "indptr: a {} array has none; use `to_csr`", self.format().name())
        };
        Ok(Self::constant(indptr))
    }

    /// The indices that its format keeps beside the [`values`](Self::values), in their own dtype:
    /// the columns of CSR, the rows of CSC or of a row-sparse array, or the coordinates of COO.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for a dense array.
    fn indices(&self) -> Result<Self> {
        let coalesced = crate::Formats::coalesce(self.array())?;
        let Some(indices) = Components::of(&coalesced).indices else {
            bail!(Format, "indices: a dense array has no pattern; use `nonzero`")
        };
        Ok(Self::constant(indices))
    }

    /// The array without the entries, blocks or rows that are all zero. A semi-structured matrix
    /// has no entry to spare.
    fn drop_zeros(&self) -> Result<Self> {
        named("drop_zeros", || {
            let sparse = self.array().as_sparse().filter(|sparse| sparse.groups().is_none());
            let Some(sparse) = sparse else { return Ok(self.clone()) };
            let entries = sparse.entries()?;
            let dense_axes: Vec<isize> = (1..entries.values.ndim() as isize).collect();
            let pattern =
                entries.filter(&entries.values.any(dense_axes)?)?.build(sparse.structure)?;
            self.sparse_mask(&pattern.into())
        })
    }

    /// A COO array; see [`Coo::new`]. Gradients flow to `values`.
    ///
    /// # Errors
    /// As [`Coo::new`].
    fn from_coordinates(
        indices: &Self,
        values: &Self,
        shape: impl Into<SparseShape>,
    ) -> Result<Self> {
        named("from_coordinates", || {
            let pattern = Array::from(Coo::new(indices.elements()?, values.elements()?, shape)?);
            Self::apply_sparse(SparseOp::WithValues, &[&pattern.into(), values])
        })
    }

    /// A matrix with each vector on the diagonal that its offset names, as in
    /// [`diagonal`](Matrix::diagonal). One value is repeated along its diagonal.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if a vector is not as long as its diagonal, and
    /// [`Value`](crate::ErrorKind::Value) if there are none.
    fn from_diagonals(
        format: Format,
        diagonals: &[(isize, impl Borrow<Self>)],
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        named("from_diagonals", || {
            let place = |(offset, values): &(isize, _)| {
                let (values, distance): (&Self, _) =
                    (Borrow::borrow(values), offset.unsigned_abs());
                let corner = if *offset < 0 { [distance, 0] } else { [0, distance] };
                let len = rows.saturating_sub(corner[0]).min(columns.saturating_sub(corner[1]));
                let values = values
                    .broadcast_to(len)
                    .map_err(|error| error.context(format_args!("diagonal {offset}")))?;
                Ok((shifted(&iota(len, values.device())?, corner)?, values))
            };
            assemble(diagonals.iter().map(place), [rows, columns], format)
        })
    }

    /// A matrix with the given ones along its diagonal, each starting where the one before ends.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if one is no matrix, and
    /// [`Value`](crate::ErrorKind::Value) if there are none.
    fn block_diag(format: Format, blocks: &[impl Borrow<Self>]) -> Result<Self> {
        named("block_diag", || {
            let (mut corner, mut parts) = ([0_usize; 2], Vec::new());
            for block in blocks.iter().map(Borrow::borrow) {
                let &[rows, columns] = block.shape() else {
                    bail!(Shape, "block_diag: shape {} is not a matrix's", Tuple(block.shape()))
                };
                // The zeros of a dense block are entries too, so that they get their gradient.
                let (cells, values) = match block.array().as_dense() {
                    Some(dense) => {
                        (Entries::all(dense, 2)?.cells.stacked(DType::I64)?, block.flatten()?)
                    }
                    None => {
                        let block = block.to_hybrid(Format::Coo, 0)?;
                        (block.coordinates()?.elements()?, block.values()?)
                    }
                };
                parts.push(Ok((shifted(&cells, corner)?, values)));
                corner = [corner[0].saturating_add(rows), corner[1].saturating_add(columns)];
            }
            assemble(parts.into_iter(), corner, format)
        })
    }
}

impl StoredValues for Array {
    fn replace(&mut self, _: &str, value: Self) -> Result<()> {
        *self = value;
        Ok(())
    }

    fn array(&self) -> &Array {
        self
    }
}

/// Coordinates that broadcast to `[2, entries]`, moved by so many rows and columns.
fn shifted(coordinates: &Dense, by: [usize; 2]) -> Result<Dense> {
    coordinates.try_add(Dense::new(by.map(|shift| [shift as i64]))?.to(coordinates.device())?)
}

fn assemble<V: StoredValues>(
    parts: impl Iterator<Item = Result<(Dense, V)>>,
    shape: [usize; 2],
    format: Format,
) -> Result<V> {
    let (indices, values): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    let indices = Dense::concat(&indices, 1)?.cast(DType::index_for(shape[0].max(shape[1])))?;
    V::from_coordinates(&V::constant(indices), &V::concat(&values, 0)?, shape)?.to_format(format)
}
