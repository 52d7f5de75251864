//! Matrix products, dense and sparse.

use tenuis::prelude::*;

use super::{Row, Table, n};
use crate::scene::SPARSE_FORMATS;

pub(super) const TABLES: &[Table] = &[
    Table::dense(DENSE),
    Table::sparse(WITH_DENSE).reusing_patterns(),
    // The other formats are too full for their squares to be sparse.
    Table::of(SPARSE_FORMATS.split_at(5).0, WITH_SPARSE).reusing_patterns(),
    Table::of(&[Format::Coo], FROM_COORDINATES),
];

const DENSE: &[Row] = rows! {
    "matmul": (x, weight) x.matmul(weight), "x @ weight", "x @ weight";
    "matmul narrow": (x, narrow) x.matmul(narrow), "x @ narrow", "x @ narrow";
    "matmul vector": (x, row) x.matmul(row), "x @ row", "x @ row";
    "matmul dot": (flat, ordered) flat.matmul(ordered), "flat @ ordered", "flat @ ordered";
    "matmul few rows": (square) square.narrow(0, 4, 0)?.matmul(square), "square[:4] @ square", "square[:4] @ square";
    "matmul transposed": (x, outputs) x.t()?.matmul(outputs), "x.T @ outputs", "x.t() @ outputs";
    "matmul batch": (tiles, other_tiles) tiles.matmul(other_tiles), "tiles @ other_tiles", "tiles @ other_tiles";
    "matmul i8": (bytes, byte_weight) bytes.matmul(byte_weight), "", "bytes @ byte_weight or torch._int_mm(bytes, byte_weight).char()";
    "addmm": (outputs, x, weight) outputs.addmm(x, weight, 1, 2), "outputs + 2 * (x @ weight)", "outputs.addmm(x, weight, alpha=2)";
    "outer": (edge) edge.outer(edge), "np.outer(edge, edge)", "edge.outer(edge)";
};

const WITH_DENSE: &[Row] = rows! {
    "matmul": (fixed_a, factor) fixed_a.matmul(factor), "fixed_a @ factor", "fixed_a @ factor or F.embedding_bag(fixed_a.col_indices(), factor, fixed_a.crow_indices(), mode='sum', per_sample_weights=fixed_a.values(), include_last_offset=True)";
    "matmul both": (a, factor) a.matmul(factor), "a @ factor", "torch.sparse.mm(a, factor)";
    "matmul vector": (fixed_a, vector) fixed_a.matmul(vector), "fixed_a @ vector", "fixed_a @ vector";
    "matmul left": (fixed_a, left_factor) left_factor.matmul(fixed_a), "left_factor @ fixed_a", "left_factor @ fixed_a";
    "matmul batch": (fixed_a, fixed_batch, factors) fixed_batch.matmul(factors), "[fixed_a @ x for x in factors]", "[fixed_a @ x for x in factors]";
    "transposed_matmul": (fixed_a, factor) fixed_a.transposed_matmul(factor), "fixed_a.T @ factor", "fixed_a.t() @ factor";
    "matmul_as": (fixed_a, factor) fixed_a.matmul_as(factor, Format::RowSparse), "", "torch.hspmm(fixed_a, factor)";
    "addmm": (fixed_a, factor, other_factor) other_factor.addmm(fixed_a, factor, 1, 2), "other_factor + 2 * (fixed_a @ factor)", "other_factor.addmm(fixed_a, factor, alpha=2)";
    "sampled_matmul": (fixed_a, factor, other_factor) fixed_a.sampled_matmul(factor, &other_factor.t()?), "", "torch.sparse.sampled_addmm(fixed_a, factor, other_factor.t(), beta=0)";
    "sampled_addmm": (a, factor, left_factor) a.sampled_addmm(factor, left_factor, 1, 2), "", "torch.sparse.sampled_addmm(a, factor, left_factor, alpha=2)";
    "aggregate mean": (fixed_a, factor) fixed_a.aggregate(factor, Aggregation::Mean), "", "torch.sparse.mm(fixed_a, factor, 'mean')";
    "aggregate max": (fixed_a, factor) fixed_a.aggregate(factor, Aggregation::Max), "", "torch.sparse.mm(fixed_a, factor, 'amax')";
};

const WITH_SPARSE: &[Row] = rows! {
    "matmul sparse": (few) few.matmul(few), "few @ few", "few @ few";
};

const FROM_COORDINATES: &[Row] = rows! {
    "matmul unsorted": (factor, pairs, weights) Tensor::from_coordinates(pairs, weights, [n(factor); 2])?.matmul(factor), "sp.coo_array((weights, pairs), (n, n)) @ factor", "torch.sparse.mm(torch.sparse_coo_tensor(pairs, weights, (n, n)), factor) or torch.zeros_like(factor).index_add(0, pairs[0], factor[pairs[1]] * weights[:, None])";
};
