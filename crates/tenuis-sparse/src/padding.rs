//! Matrices grown to the tiles that a kernel takes.

use tenuis_core::Result;
use tenuis_dense::prelude::*;

/// The matrix with `value` added below and to the right, up to multiples of `units`.
pub(crate) fn padded_to(x: &Dense, units: [usize; 2], value: u8) -> Result<Dense> {
    let missing = |axis: usize| x.shape()[axis].next_multiple_of(units[axis]) - x.shape()[axis];
    match [missing(0), missing(1)] {
        [0, 0] => Ok(x.clone()),
        [rows, columns] => x.pad([(0, rows), (0, columns)], value),
    }
}
