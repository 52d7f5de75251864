//! Comparing whole arrays.

use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::{Primitive, Type};
use tenuis_dense::prelude::*;

use crate::Array;
use crate::entries::compact;

/// Whether all elements are close: those at the positions that either array stores, and the others.
pub(crate) fn allclose(pair: [&Array; 2], rtol: f64, atol: f64) -> Result<bool> {
    let flags = |x: &Array| x.cast(DType::Bool);
    let pattern = match pair.map(Array::as_dense) {
        [Some(x), Some(y)] => return x.allclose(y, rtol, atol),
        [None, None] => flags(pair[0])?.logical_or(flags(pair[1])?)?,
        [None, _] => pair[0].clone(),
        [_, None] => pair[1].clone(),
    };
    let types = pair.map(Type::of);
    let shape = Primitive::Binary(BinaryOp::Equal).result_type(&types)?.shape;
    let pattern = pattern.broadcast_to(&shape)?;
    let at_stored = |x: &Array| x.sparse_mask(&pattern)?.values()?.elements();
    if !at_stored(pair[0])?.allclose(&at_stored(pair[1])?, rtol, atol)? {
        return Ok(false);
    }

    // Each element of a dense operand that is far from zero must be at a stored position.
    let [x, y] = pair.map(|x| match x.as_dense() {
        Some(dense) => compact(dense),
        None => Dense::zeros([], (x.dtype(), x.device())),
    });
    let is_far = x?.isclose(&y?, rtol, atol)?.logical_not()?;
    let count = |flags: &Dense| flags.sum(..)?.item::<i64>().map(|count| count as u128);
    let cells = shape.iter().fold(1_u128, |cells, &len| cells.saturating_mul(len as u128));
    let copies = cells / is_far.size()?.max(1) as u128;
    Ok(count(&at_stored(&Array::from(&is_far))?)? == count(&is_far)?.saturating_mul(copies))
}
