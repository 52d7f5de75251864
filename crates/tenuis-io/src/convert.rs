//! An array of any format, in the one that a writer needs.

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, ensure, error};
use tenuis_sparse::prelude::*;

/// Coalesced, with a value for each coordinate.
pub(crate) fn plain_coo(array: &Array) -> Result<Coo> {
    array.to_hybrid(Format::Coo, 0)?.try_into()
}

/// One matrix, for a kind of `file` that holds no more.
pub(crate) fn plain_csr(array: &Array, file: &str) -> Result<Csr> {
    let shape = Tuple(array.shape());
    ensure!(array.ndim() == 2, Shape, "{file} holds matrices, not shape {shape}; `reshape` it");
    array.to_hybrid(Format::Csr, 0)?.try_into()
}

/// Filling in the zeros unasked could fill the disk.
pub(crate) fn only_dense(array: &Array) -> Result<&Dense> {
    array.as_dense().ok_or_else(|| {
        error!(
            Format,
            "the array is {}; use `npz::write_sparse`, `save` or `to_dense`",
            array.format()
        )
    })
}
