//! Sparse arrays, but for their products. Each call meets a pattern that has cached nothing.
//!
//! All functions of one operand take the same path, so a few stand for them. Where SciPy lacks an
//! operation in a format, it converts to CSR first, as its users would.

use tenuis::prelude::*;

use super::shape::resized;
use super::{Row, Table, dense, n};
use crate::scene::BLOCK;

pub(super) const TABLES: &[Table] = &[
    Table::sparse(ELEMENTWISE),
    Table::sparse(REDUCTIONS),
    Table::sparse(INDEXING),
    Table::sparse(SHAPES),
    Table::sparse(FORMATS),
    Table::sparse(PARTS).unchecked(),
    Table::of(&[Format::Csr], BUILDING),
    Table::of(&[Format::SemiStructured], PRUNING),
];

const ELEMENTWISE: &[Row] = rows! {
    "abs": (a) a.abs(), "abs(a)", "a.abs()";
    "sin": (a) a.sin(), "a.sin()", "a.sin()";
    "cast": (a) a.cast(DType::F64), "a.astype(np.float64)", "a.double()";
    "pow": (a) a.pow(2), "a.power(2)", "a**2";
    "greater number": (a) a.greater(0), "a > 0", "";
    "try_mul number": (a) a.try_mul(2), "a * 2", "a * 2";
    "try_mul": (a, b) a.try_mul(b), "a * b", "a * b";
    "try_mul itself": (a) a.try_mul(a), "a * a", "a * a";
    "try_mul dense": (s, x) s.try_mul(x), "s * x", "s * x";
    "try_mul row": (a, vector) a.try_mul(vector), "a * vector", "a * vector";
    "try_div column": (a, vector) a.try_div(vector.unsqueeze(1)?), "a * (1 / vector[:, None])", "a * (1 / vector[:, None])";
    "try_add": (a, b) a.try_add(b), "a + b", "a + b";
    "try_add transpose": (a) a.try_add(a.t()?), "a + a.T", "a + a.t()";
    "try_add dense": (s, x) x.try_add(s), "x + s", "x + s";
    "try_sub": (a, b) a.try_sub(b), "a - b", "a - b";
    "maximum": (a, b) a.maximum(b), "a.maximum(b)", "";
    "less": (a, b) a.less(b), "a < b", "";
    "try_add_assign dense": [x](s) x.try_add_assign(s), "x + s", "x.add_(s)";
    "try_mul_assign": [a]() a.try_mul_assign(-1), "a.__imul__(-1)", "a.mul_(-1)";
    "sparse_mask": (fixed_s, x) x.sparse_mask(fixed_s), "fixed_s.astype(bool) * x", "x.sparse_mask(fixed_s)";
    "drop_zeros": (holed) holed.drop_zeros(), "((y := holed.copy()).eliminate_zeros(), y)", "";
    "allclose": (a, b) a.allclose(b, 0.1, 0.1), "abs(a - b).max() < 0.1", "";
};

const REDUCTIONS: &[Row] = rows! {
    "sum all": (holed) holed.sum(..), "holed.sum()", "holed.sum()";
    "sum down": (a) a.sum(0), "a.sum(0)", "a.sum(0, keepdim=True)";
    "sum along": (a) a.sum(1), "a.sum(1)", "a.sum(1, keepdim=True)";
    "mean": (a) a.mean(1), "a.mean(1)", "";
    "max down": (a) a.max(0), "a.max(0)", "";
    "max along": (a) a.max(1), "a.max(1)", "";
    "argmax": (a) a.argmax(1), "a.argmax(1)", "";
    "norm": (a) a.norm(2.0, 1), "sp.linalg.norm(a, axis=1)", "";
    "var": (a) a.var(0, 0), "a.power(2).mean(0) - a.mean(0) ** 2", "";
    "count_nonzero": (holed) holed.count_nonzero(1), "holed.tocsr().count_nonzero(1)", "";
    "top_k": (a) a.top_k(3, 1), "", "";
    "sparse_softmax": (a) a.sparse_softmax(1), "", "torch.sparse.softmax(a.to_sparse_coo(), 1)";
    "sparse_log_softmax": (a) a.sparse_log_softmax(1), "", "torch.sparse.log_softmax(a.to_sparse_coo(), 1)";
};

const INDEXING: &[Row] = rows! {
    "take rows": (a, nodes) a.take(nodes, 0), "indexable(a)[nodes]", "a.index_select(0, nodes)";
    "take columns": (a, nodes) a.take(nodes, 1), "indexable(a)[:, nodes]", "a.index_select(1, nodes)";
    "take submatrix": (a, nodes) a.take(nodes, 1)?.take(nodes, 0), "indexable(a)[:, nodes][nodes]", "";
    "take permuted": (a, order) a.take(order, 1)?.take(order, 0), "indexable(a)[:, order][order].sorted_indices()", "";
    "narrow rows": (a) a.narrow(4, n(a) / 2, 0), "indexable(a)[4 : 4 + n // 2]", "a.narrow_copy(0, 4, n // 2)";
    "narrow columns": (a) a.narrow(4, n(a) / 2, 1), "indexable(a)[:, 4 : 4 + n // 2]", "a.narrow_copy(1, 4, n // 2)";
    "slice": (a) a.slice(s![..;2, 1..;3]), "indexable(a)[::2, 1::3]", "";
    "select row": (a) a.select(5, 0), "indexable(a)[5:6]", "a.select(0, 5)";
    "select column": (a) a.select(5, 1), "indexable(a)[:, 5:6]", "a.select(1, 5)";
    "get": (a) a.get::<f64>([5, 6]), "indexable(a)[5, 6]", "";
    "retain": (a, nodes) a.retain(nodes), "sp.diags_array((np.bincount(nodes, minlength=n) > 0).astype(a.dtype)) @ a", "";
    "diagonal": (a) a.diagonal(0), "a.diagonal()", "";
    "trace": (a) a.trace(), "a.trace()", "";
    "tril": (a) a.tril(0), "sp.tril(a, format=a.format)", "";
    "triu": (a) a.triu(1), "sp.triu(a, 1, a.format)", "";
    "nonzero": (holed) holed.nonzero(), "holed.nonzero()", "";
};

const SHAPES: &[Row] = rows! {
    "t": (a) a.t(), "a.T", "a.t()";
    "reshape": (a) a.reshape([n(a) / 2, n(a) * 2]), "a.reshape(n // 2, n * 2)", "";
    "unsqueeze": (a) a.unsqueeze(0), "", "a.unsqueeze(0)";
    "flip": (a) a.flip(0), "indexable(a)[::-1]", "";
    "hstack": (a, b) Tensor::hstack(&[a, b]), "sp.hstack([a, b])", "torch.cat([a, b], 1)";
    "vstack": (a, b) Tensor::vstack(&[a, b]), "sp.vstack([a, b])", "torch.cat([a, b])";
    "stack": (a, b) Tensor::stack(&[a, b], 0), "", "torch.stack([a, b])";
    "pad": (a) a.pad([(4, 0), (4, 0)], 0), "sp.block_diag([sp.csr_array((4, 4), dtype=a.dtype), a])", "";
    "resize": (fixed_a) resized(fixed_a, [n(fixed_a) / 2; 2]), "((y := fixed_a.copy()).resize(n // 2, n // 2), y)", "";
    "block_diag": (a, b) Tensor::block_diag(Format::Csr, &[a, b]), "sp.block_diag([a, b], 'csr')", "";
};

const FORMATS: &[Row] = rows! {
    "to_dense": (s) s.to_dense(), "s.toarray()", "s.to_dense()";
    "to_format dense": (fixed_s, filled) filled.to_format(fixed_s.format()), "type(fixed_s)(filled)", "filled.to_sparse(layout=fixed_s.layout, dense_dim=fixed_s.dense_dim(), blocksize=fixed_s.values().shape[1:] if fixed_s.values().ndim == 3 else None)";
    "to_coo": (a) a.to_coo(), "a.tocoo()", "a.to_sparse_coo()";
    "to_csr": (a) a.to_csr(), "a.tocsr()", "a.to_sparse_csr()";
    "to_csc": (a) a.to_csc(), "a.tocsc()", "a.to_sparse_csc()";
    "to_bsr": (a) a.to_bsr([2, 2]), "a.tobsr((2, 2)).sorted_indices()", "";
    "to_bsc": (a) a.to_bsc(BLOCK), "a.T.tobsr((4, 4)).sorted_indices()", "";
    "to_row_sparse": (s) s.to_row_sparse(), "", "s.to_dense().to_sparse(1)";
    "deep_copy": (a) a.deep_copy(), "a.copy()", "a.clone()";
    "zeros_like": (a) a.zeros_like(), "type(a)(a.shape, dtype=a.dtype)", "torch.zeros_like(a)";
};

/// What the parts hold depends on the format, which the peers may lack.
const PARTS: &[Row] = rows! {
    "values": (a) a.values(), "", "a.values()";
    "with_values": (fixed_a, stored) fixed_a.with_values(stored), "fixed_a._with_data(stored.reshape(fixed_a.data.shape), copy=False)", "";
    "coordinates": (a) a.coordinates(), "np.stack(a.tocoo().coords)", "";
};

const BUILDING: &[Row] = rows! {
    "from_triplets": (vector, sources, targets, weights) Csr::from_triplets(dense(sources), dense(targets), dense(weights), [n(vector); 2]).map(Tensor::from), "sp.csr_array((weights, (sources, targets)), (n, n))", "";
    "from_coordinates": (vector, pairs, weights) Tensor::from_coordinates(pairs, weights, [n(vector); 2]), "sp.coo_array((weights, pairs), (n, n))", "torch.sparse_coo_tensor(pairs, weights, (n, n), check_invariants=True)";
    "coalesce": (vector, pairs, weights) Tensor::from_coordinates(pairs, weights, [n(vector); 2])?.coalesce(), "sp.coo_array((weights, pairs), (n, n)).tocsr()", "torch.sparse_coo_tensor(pairs, weights, (n, n)).coalesce()";
    "from_diagonals": (vector) Tensor::from_diagonals(Format::Csr, &[(0, vector), (1, &vector.slice(s![1..])?)], [n(vector); 2]), "sp.diags_array([vector, vector[1:]], offsets=[0, 1], format='csr')", "";
    "eye_in": (vector) Tensor::eye_in(Format::Csr, n(vector), DType::F32), "sp.eye_array(n, dtype=np.float32, format='csr')", "";
    "zeros_in": (vector) Tensor::zeros_in(Format::Csr, [n(vector); 2], DType::F32), "sp.csr_array((n, n), dtype=np.float32)", "";
    "to_hybrid": (filled) filled.to_hybrid(Format::Coo, 1), "", "filled.to_sparse(1)";
};

const PRUNING: &[Row] = rows! {
    "prune": (x) x.prune(Format::SemiStructured), "", "(y := x.view(n, -1, 2)).gather(2, y.abs().argmax(2, True))";
    "to_semi_structured": (filled) filled.to_semi_structured(), "", "filled.to_sparse_csr()";
};
