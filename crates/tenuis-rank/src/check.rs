//! Checks of operands.

use tenuis_core::backend::Tuple;
use tenuis_core::{Device, Result, ensure, error};

/// The lengths of what must be a matrix.
pub(crate) fn matrix_shape(role: &str, shape: &[usize]) -> Result<[usize; 2]> {
    shape.try_into().map_err(|_| error!(Shape, "{role} must be a matrix, not {}", Tuple(shape)))
}

pub(crate) fn ensure_on(due: &Device, role: &str, own: &Device) -> Result<()> {
    ensure!(own == due, Device, "{role} must be on {due}, not {own}; move them with `to`");
    Ok(())
}
