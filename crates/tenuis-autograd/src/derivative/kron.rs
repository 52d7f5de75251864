//! The Kronecker product of sparse arrays.

use tenuis_core::{Result, Shape};

use super::{SavedValues, conj};
use crate::Ops;

/// Weighs each entry of `g` with its other factor, and adds up those that share the wanted one.
pub(super) fn derivative<V: Ops>(saved: &SavedValues<V>, position: usize, g: &V) -> Result<V> {
    let [a, b] = [0, 1].map(|at| saved.inputs[at].value());
    let ones = |x: &V| V::ones([], (x.dtype(), x.device()))?.sparse_mask(x);
    let others =
        if position == 0 { ones(a)?.kron(&conj(b)?)? } else { conj(a)?.kron(&ones(b)?)? };
    let pairs: Shape = a.shape().iter().zip(b.shape()).flat_map(|(&a, &b)| [a, b]).collect();
    let others_axes = (0..a.ndim()).map(|axis| (2 * axis + 1 - position) as isize);
    g.try_mul(others)?.reshape(pairs)?.sum(Vec::from_iter(others_axes))
}
