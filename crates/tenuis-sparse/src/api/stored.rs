//! The stored entries themselves, whose number is known only once the array is.

use std::borrow::Borrow;

use tenuis_core::backend::{Span, Tuple, named};
use tenuis_core::kernel::try_collect;
use tenuis_core::{Result, Scalar, Shape, bail, ensure};
use tenuis_dense::backend::{Primitive, Type, diagonal_len, iota};
use tenuis_dense::prelude::*;
use tenuis_macros::forwarded;

use super::SparseOps;
use super::formats::{stored_like, zeros};
use crate::array::{Array, ArrayRef};
use crate::components::Components;
use crate::cpu::rows::{Diagonal, band, is_affordable};
use crate::eval::without_zeros;
use crate::format::Structure;
use crate::op::SparseOp;
use crate::sparse::Sparse;
use crate::{Coo, Format, SparseShape};

/// Reading and replacing the stored entries. Duplicates are added up first. A dense array counts as
/// storing everything, so its values are itself.
///
/// ```
/// # use tenuis_sparse::prelude::*;
/// // The rows and columns of four entries, of which two are at [1, 2].
/// let cells = Array::new([[1, 0, 1, 0], [2, 1, 2, 0]])?;
/// let x = Array::from_coordinates(&cells, &Array::new([3, 5, 4, 0])?, [2, 3])?;
/// assert_eq!(x.stored()?, 3);
/// assert_eq!(x.coordinates()?, Array::new([[0_i64, 0, 1], [0, 1, 2]])?);
///
/// let x = x.drop_zeros()?.to_csr()?;
/// assert_eq!(x.indptr()?.to_vec::<usize>()?, [0, 1, 2]);
/// assert_eq!(x.indices()?.to_vec::<usize>()?, [1, 2]);
/// assert_eq!(x.values()?.to_vec::<i32>()?, [5, 7]);
/// # Ok::<(), tenuis_sparse::Error>(())
/// ```
#[forwarded(stored_values)]
pub trait StoredValues: SparseOps + Inspect {
    /// The array, without any record of how it was made.
    #[doc(hidden)]
    fn array(&self) -> &Array;

    /// Whether a gradient may flow through it.
    #[doc(hidden)]
    fn is_tracked(&self) -> bool;

    /// Takes another value, as an assignment does.
    #[doc(hidden)]
    fn replace(&mut self, op: &str, value: Self) -> Result<()>;

    /// Whether it is known to have no duplicates, as every format but COO is.
    #[doc(alias = "has_canonical_format")]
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
    #[doc(alias = "copy")]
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
    #[doc(alias("copy_", "copyto"))]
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
            let entries = self.coalesce()?;
            self.replace("fill_stored", entries.with_values(&entries.values()?.full_like(value)?)?)
        })
    }

    /// Makes every element zero. A sparse array has no entries afterwards, but a
    /// semi-structured one keeps its pattern.
    #[doc(alias = "zero_")]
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
    #[doc(alias("nnz", "_nnz", "getnnz"))]
    fn stored(&self) -> Result<usize> {
        match self.array().to_ref() {
            ArrayRef::Dense(dense) => dense.size(),
            ArrayRef::Sparse(sparse) => Ok(sparse.coalesced()?.stored()),
        }
    }

    /// The `i64` coordinates of the values, with a row for each batch or sparse axis and a column
    /// for each entry, or for each cell of a block.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for a dense array; see `nonzero`.
    #[doc(alias = "coords")]
    fn coordinates(&self) -> Result<Self> {
        let ArrayRef::Sparse(sparse) = self.array().to_ref() else {
            bail!(Format, "coordinates: a dense array has no pattern; use `nonzero`")
        };
        sparse.coalesced()?.coordinates().map(Self::constant)
    }

    /// The offsets at which the lanes of a compressed format start, such as the rows of CSR, and
    /// the end of the last. They share the array's memory.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for any other format.
    #[doc(alias("crow_indices", "ccol_indices"))]
    fn indptr(&self) -> Result<Self> {
        let Some(indptr) = Components::of(self.array()).indptr else {
            bail!(Format, "indptr: a {} array has none; use `to_csr`", self.format().name())
        };
        Ok(Self::constant(indptr))
    }

    /// The indices that its format keeps beside the [`values`](crate::Formats::values), in their own dtype:
    /// the columns of CSR, the rows of CSC or of a row-sparse array, or the coordinates of COO.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for a dense array.
    #[doc(alias("col_indices", "row_indices"))]
    fn indices(&self) -> Result<Self> {
        let coalesced = crate::Formats::coalesce(self.array())?;
        let Some(indices) = Components::of(&coalesced).indices else {
            bail!(Format, "indices: a dense array has no pattern; use `nonzero`")
        };
        Ok(Self::constant(indices))
    }

    /// The array without the entries, blocks or rows that are all zero. A semi-structured matrix
    /// has no entry to spare.
    #[doc(alias = "eliminate_zeros")]
    fn drop_zeros(&self) -> Result<Self> {
        named("drop_zeros", || {
            let sparse = self.array().as_sparse().filter(|sparse| sparse.groups().is_none());
            let Some(sparse) = sparse else { return Ok(self.clone()) };
            let pruned = Self::from(Array::from(without_zeros(sparse)?));
            if self.is_tracked() { self.sparse_mask(&pruned) } else { Ok(pruned) }
        })
    }

    /// A COO array; see [`Coo::new`]. Gradients flow to `values`.
    ///
    /// # Errors
    /// As [`Coo::new`].
    #[doc(alias("sparse_coo_tensor", "coo_array", "coo_matrix"))]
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
    #[doc(alias("diags", "diags_array", "spdiags"))]
    fn from_diagonals(
        format: Format,
        diagonals: &[(isize, impl Borrow<Self>)],
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        named("from_diagonals", || {
            let (mut placed, mut vectors, mut number) = (Vec::new(), Vec::new(), 0_usize);
            for &(offset, ref values) in diagonals {
                let (distance, len) =
                    (offset.unsigned_abs(), diagonal_len([rows, columns], offset));
                let [row, column] = if offset < 0 { [distance, 0] } else { [0, distance] };
                let values = Borrow::<Self>::borrow(values).broadcast_to(len);
                vectors.push(
                    values.map_err(|error| error.context(format_args!("diagonal {offset}")))?,
                );
                placed.push((offset, Diagonal { rows: row..row + len, column, number }));
                number = number.saturating_add(len);
            }
            let values = Self::concat(&vectors, 0)?;
            placed.sort_by_key(|&(offset, _)| offset);
            let are_distinct = placed.array_windows().all(|[a, b]| a.0 != b.0);
            let placed = Vec::from_iter(placed.into_iter().map(|(_, diagonal)| diagonal));
            on_diagonals(&placed, are_distinct, &values, [rows, columns])?.to_format(format)
        })
    }

    /// A matrix with the given ones along its diagonal, each starting where the one before ends.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if one is no matrix, and
    /// [`Value`](crate::ErrorKind::Value) if there are none.
    fn block_diag(format: Format, blocks: &[impl Borrow<Self>]) -> Result<Self> {
        named("block_diag", || {
            // The blocks are joined as the result's lanes follow one another.
            let own = if format.is_compressed() { format.unblocked() } else { Format::Coo };
            let ([along, across], structure) = (own.orient([0, 1]), Structure::plain(own, 2));
            let blocks = blocks.iter().map(Borrow::<Self>::borrow);
            if let Some(odd) = blocks.clone().find(|block| block.ndim() != 2) {
                bail!(Shape, "block_diag: shape {} is not a matrix's", Tuple(odd.shape()));
            }
            let width = |block: &Self| block.shape()[across];
            let (total, mut before) = (blocks.clone().map(width).fold(0, usize::saturating_add), 0);
            let padded = blocks.map(|block| {
                let mut widths = [(0, 0); 2];
                widths[across] = (before, (total - before).saturating_sub(width(block)));
                before = before.saturating_add(width(block));
                // The zeros of a dense block are entries too, so that they get their gradient.
                let stored = match block.is_sparse() {
                    true => block.to_hybrid(own, 0),
                    false => Self::apply_sparse(SparseOp::StoreAll(structure), &[block]),
                };
                stored?.pad(widths, 0)
            });
            Self::concat(&try_collect(padded)?, along as isize)?.to_format(format)
        })
    }
}

impl StoredValues for Array {
    fn replace(&mut self, _: &str, value: Self) -> Result<()> {
        Self::close_checks_for(Some(self), &[&value])?;
        *self = value;
        Ok(())
    }

    fn array(&self) -> &Array {
        self
    }

    fn is_tracked(&self) -> bool {
        false
    }
}

/// A matrix with the `values` that the diagonals' numbers name, in a format that costs those.
fn on_diagonals<V: StoredValues>(
    diagonals: &[Diagonal],
    are_distinct: bool,
    values: &V,
    shape: [usize; 2],
) -> Result<V> {
    let (len, device) = (values.shape()[0], values.device());
    if are_distinct && is_affordable(shape[0], len) {
        Structure::CSR.ensure_holds(&shape)?;
        let (pattern, order) = band(diagonals, shape)?;
        let pattern = Array::from(Sparse::new(shape, Structure::CSR, pattern, order).to(device)?);
        let values = values.take(&V::from(pattern.values()?), 0)?;
        return V::apply_sparse(SparseOp::WithValues, &[&pattern.into(), &values]);
    }
    let (mut diagonals, index) =
        (Vec::from_iter(diagonals), DType::index_for(shape[0].max(shape[1])));
    diagonals.sort_by_key(|diagonal| diagonal.number);
    let cells = diagonals.iter().map(|Diagonal { rows, column, .. }| {
        let corner = Dense::new([rows.start, *column].map(|at| [at as i64]))?.to(device)?;
        corner.try_add(iota::<Dense>(rows.len(), device)?)
    });
    let indices = Dense::concat(&try_collect(cells)?, 1)?.cast(index)?;
    V::from_coordinates(&V::constant(indices), values, shape)
}
