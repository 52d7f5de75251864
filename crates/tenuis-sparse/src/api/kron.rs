//! The Kronecker product of arrays with formats.

use tenuis_core::Result;
use tenuis_dense::backend::dense_kron;

use super::Formats;
use crate::format::{Format, Structure};
use crate::op::SparseOp;

/// [`ArrayLike::kron_of_one_rank`](tenuis_dense::ArrayLike) for a type with formats.
pub fn kron<V: Formats>(a: &V, b: &V) -> Result<V> {
    let format = match [a.format(), b.format()] {
        [Format::Dense, Format::Dense] => return dense_kron(a, b),
        _ if a.ndim() != 2 => Format::Coo,
        formats if formats.contains(&Format::Csc) => Format::Csc,
        _ => Format::Csr,
    };
    // The zeros of a dense factor are entries too, so that they get their gradient.
    let stored = |x: &V| match x.is_sparse() {
        true => Ok(x.clone()),
        false => V::apply_sparse(SparseOp::StoreAll(Structure::plain(format, x.ndim())), &[x]),
    };
    V::apply_sparse(SparseOp::Kron, &[&stored(a)?, &stored(b)?])
}
