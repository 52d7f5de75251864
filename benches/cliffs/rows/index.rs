//! Picking and placing the elements of dense arrays.

use tenuis::prelude::*;

use super::{Row, Table, m, n};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "take rows": (x, ids) x.take(ids, 0), "x.take(ids, 0)", "x.index_select(0, ids)";
    "take columns": (x, column_ids) x.take(column_ids, 1), "x.take(column_ids, 1)", "x.index_select(1, column_ids)";
    "take elements": (flat, keys) flat.take(keys, 0), "flat.take(keys)", "flat.take(keys) or flat.index_select(0, keys)";
    "index_add rows": (x, ids, y) x.index_add(ids, y, 0), "", "x.index_add(0, ids, y)";
    "index_add columns": (x, column_ids, y) x.index_add(column_ids, y, 1), "", "x.index_add(1, column_ids, y)";
    "index_add elements": (flat, keys, ordered) flat.index_add(keys, ordered, 0), "(np.add.at(y := flat.copy(), keys, ordered), y)", "flat.index_add(0, keys, ordered)";
    "gather": (x, picks) x.gather(picks, 1), "np.take_along_axis(x, picks, 1)", "x.gather(1, picks)";
    "gather one": (x, labels) x.gather(&labels.unsqueeze(1)?, 1), "np.take_along_axis(x, labels[:, None], 1)", "x.gather(1, labels[:, None])";
    "scatter_add": (x, picks, y) x.scatter_add(picks, y, 1), "", "x.scatter_add(1, picks, y)";
    "assign": [x](row) x.assign(s![..;2], row), "(np.copyto(x[::2], row), x)", "(x[::2].copy_(row), x)[1]";
    "masked_fill": (x, mask) x.masked_fill(mask, 0), "np.where(mask, 0, x)", "x.masked_fill(mask, 0)";
    "masked_select": (x, mask) x.masked_select(mask), "x[mask]", "x.masked_select(mask)";
    "compress": (x, kept) x.compress(kept, 0), "x.compress(kept, 0)", "x[kept]";
    "nonzero": (mask) mask.nonzero(), "mask.nonzero()", "mask.nonzero()";
    "one_hot": (x, labels) labels.one_hot(m(x)), "labels[:, None] == np.arange(m)", "F.one_hot(labels, m)";
    "diagonal": (square) square.diagonal(1), "square.diagonal(1)", "square.diagonal(1)";
    "diag": (edge) edge.diag(0), "np.diag(edge)", "edge.diag()";
    "trace": (square) square.trace(), "square.trace()", "square.trace()";
    "tril": (square) square.tril(0), "np.tril(square)", "square.tril()";
    "triu": (square) square.triu(1), "np.triu(square, 1)", "square.triu(1)";
    "slice": (x) x.slice(s![1.., ..;2]), "x[1:, ::2]", "x[1:, ::2]";
    "narrow": (x) x.narrow(1, 2, 1), "x[:, 1:3]", "x.narrow(1, 1, 2)";
    "select": (x) x.select(1, 0), "x[1]", "x[1]";
    "select each": (cube) (0..n(cube)).map(|at| cube.select(at, 0)).collect::<Result<Vec<_>>>(), "[cube[at] for at in range(n)]", "[cube[at] for at in range(n)]";
};
