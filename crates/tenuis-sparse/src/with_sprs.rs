//! Conversions to and from `sprs`, which share the buffers wherever both can.

use sprs::{CompressedStorage, CsMatI, CsMatViewI, SpIndex};
use tenuis_core::backend::Tuple;
use tenuis_core::kernel::{Index, try_collect};
use tenuis_core::{Element, Error, Result, bail, error};
use tenuis_dense::prelude::*;

use crate::{Array, Csc, Csr, Format};

/// Gives CSR or CSC, as the matrix is, and takes over its buffers if its indices have 32 or 64 bits.
impl<T: Element, I: SpIndex, Pointer: SpIndex> TryFrom<CsMatI<T, I, Pointer>> for Array {
    type Error = Error;

    fn try_from(matrix: CsMatI<T, I, Pointer>) -> Result<Self> {
        let (format, shape) =
            (if matrix.is_csr() { Format::Csr } else { Format::Csc }, matrix.shape());
        let longest = shape.0.max(shape.1).max(matrix.nnz());
        let (indptr, indices, values) = matrix.into_raw_storage();
        // A matrix that was cut from another may count its entries from where it started there.
        let start = indptr[0].index();
        let (indptr, indices) = (adopt(indptr, start, longest)?, adopt(indices, 0, longest)?);
        Self::compressed(format, indptr, indices, values.into(), [shape.0, shape.1])
    }
}

fn adopt<I: SpIndex>(positions: Vec<I>, start: usize, longest: usize) -> Result<Dense> {
    if size_of::<I>() <= size_of::<i32>() && DType::index_for(longest) == DType::I32 {
        adopt_as::<I, i32>(positions, start)
    } else {
        adopt_as::<I, i64>(positions, start)
    }
}

fn adopt_as<I: SpIndex, Own: Index>(positions: Vec<I>, start: usize) -> Result<Dense> {
    let positions = positions.into_iter().map(|position| Own::at(position.index() - start));
    // Collecting into a type of the same size reuses the buffer.
    if size_of::<I>() == size_of::<Own>() {
        return Ok(positions.collect::<Vec<_>>().into());
    }
    try_collect(positions.map(Ok)).map(Dense::from)
}

/// Borrows the parts of a CSR or CSC matrix on the CPU. `I` must be its index dtype, and `T` its dtype.
impl<'a, T: Element, I: SpIndex + Element> TryFrom<&'a Array> for CsMatViewI<'a, T, I> {
    type Error = Error;

    fn try_from(array: &'a Array) -> Result<Self> {
        match array {
            Array::Csr(matrix) => matrix.try_into(),
            Array::Csc(matrix) => matrix.try_into(),
            _ => bail!(Format, "sprs has no view of {}; use `to_csr`", array.format()),
        }
    }
}

macro_rules! views {
    ($($type:ident: $storage:ident),*) => {$(
        /// Borrows the parts of a matrix on the CPU. `I` must be its index dtype, and `T` its dtype.
        impl<'a, T: Element, I: SpIndex + Element> TryFrom<&'a $type> for CsMatViewI<'a, T, I> {
            type Error = Error;

            fn try_from(matrix: &'a $type) -> Result<Self> {
                view(CompressedStorage::$storage, matrix.shape(), [matrix.indptr(), matrix.indices(), matrix.values()])
            }
        }
    )*};
}

views!(Csr: CSR, Csc: CSC);

fn view<'a, T: Element, I: SpIndex + Element>(
    storage: CompressedStorage,
    shape: &[usize],
    [indptr, indices, values]: [&'a Dense; 3],
) -> Result<CsMatViewI<'a, T, I>> {
    let shape = matrix_shape(shape)?;
    let (indptr, indices, values) = (indptr.as_slice()?, indices.as_slice()?, values.as_slice()?);
    let view = match storage {
        CompressedStorage::CSR => CsMatViewI::try_new(shape, indptr, indices, values),
        CompressedStorage::CSC => CsMatViewI::try_new_csc(shape, indptr, indices, values),
    };
    view.map_err(|(.., cause)| error!(Format, "sprs: {cause}"))
}

/// Copies a matrix of any format, from any device. It becomes CSR unless it is CSC.
impl<T: Element, I: SpIndex> TryFrom<&Array> for CsMatI<T, I> {
    type Error = Error;

    fn try_from(array: &Array) -> Result<Self> {
        let (shape, is_csc) = (matrix_shape(array.shape())?, array.format() == Format::Csc);
        let rows =
            Csr::try_from(if is_csc { array.t()? } else { array.to_hybrid(Format::Csr, 0)? })?;
        let positions = |positions: &Dense| {
            let positions = positions.to_vec::<i64>()?.into_iter();
            let too_narrow = || error!(DType, "sprs: the index type is too narrow");
            try_collect(positions.map(|at| I::try_from_usize(at as usize).ok_or_else(too_narrow)))
        };
        let (indptr, indices, values) =
            (positions(rows.indptr())?, positions(rows.indices())?, rows.values().to_vec()?);
        let matrix = if is_csc {
            Self::try_new_csc(shape, indptr, indices, values)
        } else {
            Self::try_new(shape, indptr, indices, values)
        };
        matrix.map_err(|(.., cause)| error!(Format, "sprs: {cause}"))
    }
}

fn matrix_shape(shape: &[usize]) -> Result<(usize, usize)> {
    match *shape {
        [rows, columns] => Ok((rows, columns)),
        _ => bail!(Shape, "sprs holds matrices, not shape {}", Tuple(shape)),
    }
}
