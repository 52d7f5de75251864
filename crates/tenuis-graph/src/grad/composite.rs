//! The gradient of a composite that has no derivative of its own is that of its definition.

use tenuis_core::Result;
use tenuis_dense::backend::composite::Composite;

use super::{Gradient, unrounded};
use crate::ir::Gather;
use crate::symbol::Symbol;

/// The gradient of each wanted operand that has one, with its position.
pub(super) fn derivatives(
    op: &Composite,
    operands: &[Symbol],
    grads: &[Option<Gradient>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, Gradient)>> {
    // Each operand gets a node of its own, since one may be made from another.
    let operands = operands.iter().map(Symbol::contiguous).collect::<Result<Vec<_>>>()?;
    let results = op.define(&Vec::from_iter(&operands))?;
    let seeds = results.into_iter().zip(grads).filter_map(|(y, g)| Some((y, g.clone()?)));
    let (positions, targets): (Vec<_>, Vec<_>) =
        operands.into_iter().enumerate().filter(|&(at, _)| wanted[at]).unzip();
    let gradients = unrounded(seeds.collect(), &targets, keeping)?;
    Ok(positions.into_iter().zip(gradients).filter_map(|(at, g)| Some((at, g?))).collect())
}
