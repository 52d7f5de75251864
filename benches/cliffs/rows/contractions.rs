//! `einsum`, `kron`, and what counts or writes by index.

use tenuis::prelude::*;

use super::{Row, Table, m};
use crate::scene::SPARSE_FORMATS;

pub(super) const TABLES: &[Table] =
    &[Table::dense(DENSE), Table::of(SPARSE_FORMATS.split_at(3).0, SPARSE)];

const DENSE: &[Row] = rows! {
    "einsum": (x, weight) Tensor::einsum("ij,jk->ki", &[x, weight]), "np.einsum('ij,jk->ki', x, weight, optimize=True)", "torch.einsum('ij,jk->ki', x, weight)";
    "einsum rows": (x, y) Tensor::einsum("ij,ij->i", &[x, y]), "np.einsum('ij,ij->i', x, y)", "torch.einsum('ij,ij->i', x, y)";
    "einsum batch": (tiles, other_tiles) Tensor::einsum("bij,bkj->bik", &[tiles, other_tiles]), "", "torch.einsum('bij,bkj->bik', tiles, other_tiles)";
    "einsum chain": (x, weight, bias) Tensor::einsum("ij,jk,k->i", &[x, weight, bias]), "np.einsum('ij,jk,k->i', x, weight, bias, optimize=True)", "torch.einsum('ij,jk,k->i', x, weight, bias)";
    "kron": (corner) corner.kron(corner), "np.kron(corner, corner)", "corner.kron(corner)";
    "scatter": (x, distinct_picks, column) x.scatter(distinct_picks, column, 1), "(np.put_along_axis(z := x.copy(), distinct_picks, column, 1), z)[1]", "x.scatter(1, distinct_picks, column.expand(distinct_picks.shape))";
    "index_assign": (x, distinct_ids, y) x.index_assign(distinct_ids, y, 0), "((z := x.copy()).__setitem__(distinct_ids, y), z)[1]", "x.index_copy(0, distinct_ids, y)";
    "bincount": (picks) picks.bincount(m(picks)), "np.bincount(picks.ravel(), minlength=m)", "picks.ravel().bincount(minlength=m)";
    "quantile": (flat) flat.quantile([0.1, 0.5], 0), "np.quantile(flat, [0.1, 0.5])", "flat.quantile(torch.tensor([0.1, 0.5], dtype=flat.dtype))";
    "quantile along": (x) x.quantile(0.5, 1), "np.quantile(x, 0.5, 1)", "x.quantile(0.5, 1)";
};

const SPARSE: &[Row] = rows! {
    "kron": (few, tiny) few.kron(tiny), "sp.kron(few, tiny, few.format)", "";
};
