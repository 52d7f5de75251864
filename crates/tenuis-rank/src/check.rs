//! Checks of operands.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{ensure, error};

/// The lengths of what must be a matrix.
pub(crate) fn matrix_shape(role: &str, shape: &[usize]) -> Result<[usize; 2]> {
    shape.try_into().map_err(|_| error!(Shape, "{role} must be a matrix, not {}", Tuple(shape)))
}

pub(crate) fn ensure_on(due: &Device, role: &str, own: &Device) -> Result<()> {
    ensure!(own == due, Device, "{role} must be on {due}, not {own}; move them with `to`");
    Ok(())
}

/// The row-major position of the first flag that is set.
pub(crate) fn first_true(flags: &Dense) -> Result<Option<usize>> {
    let positions = flags.flat_nonzero()?;
    (positions.shape()[0] > 0).then(|| positions.get([0])).transpose()
}
