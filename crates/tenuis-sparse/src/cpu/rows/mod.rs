//! The general kernels over compressed rows, in which the operations that are no products are
//! expressed.
//!
//! | Kernel | Does |
//! |---|---|
//! | [`filter`] | keeps some entries, and renumbers their places |
//! | [`merge`] | pairs up the entries of two arrays, for their union or intersection |
//! | [`gather`] | picks lanes, and joins them |
//! | [`sort`] | puts each lane's entries back in order, and adds up repeated ones |
//! | [`fold`] | reduces along lanes, and across them |
//! | [`spread`] | hands each entry something of its lane, such as its coordinates |
//!
//! All but the folds move values as bytes, and leave arithmetic to the dense kernels. So they serve
//! every dtype and function, and an entry may hold a block or a dense slice. A loop over one short
//! lane ends where the processor does not expect it to, so they work on many lanes at once where
//! they can, by way of [`Marks`].

mod band;
mod divisor;
mod filter;
mod fold;
mod gather;
mod list;
mod marks;
mod merge;
mod packing;
mod sort;
mod spread;
mod top;

use std::sync::Arc;

pub(crate) use band::{Diagonal, band};
pub(crate) use divisor::unravel;
pub(crate) use list::{List, Source};
pub(crate) use marks::Marks;
use tenuis_core::backend::element_count;
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use crate::format::Structure;
use crate::pattern::{Compressed, Listed, Pattern};
use crate::sparse::Sparse;

/// An array of any format as lanes of entries, on the host.
///
/// Its axes are the array's indexed ones in the order of storage, and count blocks if it has those.
/// The last holds the places, and the others, the *grid*, number the lanes.
#[derive(Clone)]
pub(crate) struct Rows {
    pub(crate) grid: Shape,
    pub(crate) pattern: Arc<Compressed>,
    /// `[entries, block…, dense axes…]`.
    pub(crate) values: Dense,
    /// `i64` if an operand's indices were, since a user may have asked for that.
    least_index: DType,
}

/// Whether a table of `len` items costs no more than a few passes over so many entries.
pub(crate) fn is_affordable(len: usize, entries: usize) -> bool {
    len / 8 <= entries.saturating_add(512)
}

impl Rows {
    /// `None` on a device, and for a list of coordinates with far more lanes than entries.
    pub(crate) fn of(x: &Sparse) -> Result<Option<Self>> {
        Self::beside(x, 0)
    }

    /// [`of`](Self::of), for an operation that handles so many other entries anyway.
    pub(crate) fn beside(x: &Sparse, others: usize) -> Result<Option<Self>> {
        let indexed = x.structure.indexed;
        if !x.values().device().is_cpu() || indexed == 0 {
            return Ok(None);
        }
        let (x, mut grid) = (x.coalesced()?, Shape::from(&x.shape[..indexed - 1]));
        let pattern = match &x.pattern {
            Pattern::Grouped(_) => return Self::of(&*x.ungrouped()?),
            Pattern::Compressed(pattern) => {
                grid[indexed - 2] = x.structure.lanes(&x.shape)[0];
                pattern
            }
            Pattern::Listed(listed) if indexed == 1 => {
                let indices = listed.indices.flatten()?;
                return Self::one_lane(&indices, x.shape[0], x.values(), indices.dtype()).map(Some);
            }
            Pattern::Listed(listed) => match element_count(&grid) {
                Ok(lanes) if is_affordable(lanes, x.stored() + others) => {
                    listed.by_rows(&x.shape[..indexed])?
                }
                _ => return Ok(None),
            },
        };
        let (pattern, values) = (Arc::clone(pattern), x.values().clone());
        Ok(Some(Self { grid, pattern, values, least_index: x.index_dtype() }))
    }

    /// Two arrays of one shape and structure, cut into lanes alike. Those that have too many lanes
    /// are a single one, whose places are the row-major positions.
    pub(crate) fn pair(a: &Sparse, b: &Sparse) -> Result<Option<[Self; 2]>> {
        let (a, b) = (a.coalesced()?, b.coalesced()?);
        if let (Some(a), Some(b)) = (Self::beside(&a, b.stored())?, Self::beside(&b, a.stored())?) {
            return Ok(Some([a, b]));
        }
        let places = element_count(&a.shape[..a.structure.indexed]).ok();
        let Some(places) =
            places.filter(|_| a.values().device().is_cpu() && a.structure.indexed > 0)
        else {
            return Ok(None);
        };
        let flat = |x: &Sparse| {
            let list = List::of(x)?.expect("compressed arrays have lanes");
            Self::one_lane(&list.positions(&x.shape)?, places, x.values(), x.index_dtype())
        };
        Ok(Some([flat(&a)?, flat(&b)?]))
    }

    fn one_lane(
        indices: &Dense,
        places: usize,
        values: &Dense,
        least_index: DType,
    ) -> Result<Self> {
        let dtype = DType::index_for(places).promote(indices.dtype());
        let indptr = Dense::from(vec![0, indices.shape()[0] as i64]).cast(dtype)?;
        let pattern = Compressed::new(indptr, indices.packed(dtype)?.into_owned(), places).into();
        Ok(Self { grid: Shape::default(), pattern, values: values.clone(), least_index })
    }

    /// The array whose entries these are, in the order of its storage.
    pub(crate) fn into_sparse(self, shape: &[usize], structure: Structure) -> Result<Sparse> {
        let lens = &shape[..structure.indexed];
        let pattern = if structure.format.is_compressed() {
            Pattern::Compressed(self.narrowest()?)
        } else {
            let longest = lens.iter().copied().fold(self.len(), usize::max);
            let dtype = DType::index_for(longest).promote(self.least_index);
            match *self.lens() == *lens && !self.grid.is_empty() {
                true => Listed::from_rows(&self.narrowest()?, &self.grid)?.into(),
                false => Listed::new(self.coordinates(lens, dtype)?, true).into(),
            }
        };
        Ok(Sparse::new(shape, structure, pattern, self.values))
    }

    /// The number of entries.
    pub(crate) fn len(&self) -> usize {
        self.pattern.len()
    }

    /// The length of each axis.
    pub(crate) fn lens(&self) -> Shape {
        self.grid.iter().copied().chain([self.pattern.places]).collect()
    }

    /// The same entries with other values.
    pub(crate) fn holding(&self, values: Dense) -> Self {
        Self { values, ..self.clone() }
    }

    /// Other entries in the same grid. `indptr` and `indices` are contiguous and of one dtype.
    fn with_entries(&self, [indptr, indices]: [Dense; 2], places: usize, values: Dense) -> Self {
        let pattern = Arc::new(Compressed::new(indptr, indices, places));
        Self { grid: self.grid.clone(), pattern, values, least_index: self.least_index }
    }

    fn index_dtype(&self) -> DType {
        self.pattern.indices.dtype()
    }

    /// The pattern with indices of `dtype`, which holds them.
    fn pattern_in(&self, dtype: DType) -> Result<Arc<Compressed>> {
        let pattern = &self.pattern;
        if dtype == self.index_dtype() {
            return Ok(Arc::clone(pattern));
        }
        let (indptr, indices) = (pattern.indptr.cast(dtype)?, pattern.indices.cast(dtype)?);
        Ok(Arc::new(Compressed::new(indptr, indices, pattern.places)))
    }

    fn narrowest(&self) -> Result<Arc<Compressed>> {
        let longest = self.len().max(self.pattern.lanes()).max(self.pattern.places);
        self.pattern_in(DType::index_for(longest).promote(self.least_index))
    }
}

/// `len` items like those on axis 0 of `like`. `write` is given their bytes, and the size of one.
fn items_like(
    like: &Dense,
    len: usize,
    write: impl FnOnce(&mut [u8], usize) -> Result<()>,
) -> Result<Dense> {
    let mut result = Type::of(like);
    result.shape[0] = len;
    Dense::compute(result, |out| write(out.as_mut_slice(), item_size(like)))
}

/// The bytes of one item on axis 0.
fn item_size(items: &Dense) -> usize {
    items.shape()[1..].iter().fold(items.dtype().size(), |size, &len| size.saturating_mul(len))
}

/// The elements of a contiguous array, or their bytes.
fn host<T: bytemuck::Pod>(x: &Dense) -> &[T] {
    x.flat().as_slice()
}

/// Evaluates a body in which the common sizes of an item are constants, so that copying one is a
/// load and a store.
macro_rules! with_size {
    ($size:ident, $body:expr) => {
        with_size!(@cases $size, $body, 1 2 4 8)
    };
    (@cases $size:ident, $body:expr, $($constant:literal)+) => {
        match $size {
            $($constant => {
                let $size = $constant;
                $body
            })+
            _ => $body,
        }
    };
}
use with_size;
