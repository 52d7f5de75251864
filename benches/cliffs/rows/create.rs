//! Making dense arrays, and reading them.

use tenuis::prelude::*;

use super::{Row, Table, dense, n};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS), Table::dense(READS).unchecked()];

/// Zeros are summed, since NumPy leaves their pages to be filled in by the first use.
const ROWS: &[Row] = rows! {
    "zeros": (x) Tensor::zeros(x.shape(), DType::F32)?.sum(..), "np.zeros((n, m), np.float32).sum()", "torch.zeros(n, m).sum()";
    "ones": (x) Tensor::ones(x.shape(), DType::F32), "np.ones((n, m), np.float32)", "torch.ones(n, m)";
    "full": (x) Tensor::full(x.shape(), 7, DType::F32), "np.full((n, m), 7, np.float32)", "torch.full((n, m), 7.0)";
    "zeros_like": (x) x.zeros_like(), "np.zeros_like(x)", "torch.zeros_like(x)";
    "ones_like": (x) x.ones_like(), "np.ones_like(x)", "torch.ones_like(x)";
    "full_like": (x) x.full_like(7), "np.full_like(x, 7)", "torch.full_like(x, 7)";
    "arange": (flat) Tensor::arange(0, n(flat), 1, DType::I64), "np.arange(n)", "torch.arange(n)";
    "linspace": (flat) Tensor::linspace(0.0, 1.0, n(flat), DType::F32), "np.linspace(0, 1, n, dtype=np.float32)", "torch.linspace(0, 1, n)";
    "eye": (edge) Tensor::eye(n(edge), DType::F32), "np.eye(n, dtype=np.float32)", "torch.eye(n)";
    "from_slice": (keys) Tensor::from_slice(dense(keys).as_slice::<i64>()?, n(keys)), "keys.copy()", "keys.clone()";
    "deep_copy": (x) x.deep_copy(), "x.copy()", "x.clone()";
    "copy_from": [x](y) x.copy_from(y), "(np.copyto(x, y), x)", "x.copy_(y)";
    "fill_stored": [x]() x.fill_stored(2), "(x.fill(2), x)", "x.fill_(2)";
    "clear": [x]() x.clear(), "(x.fill(0), x)", "x.zero_()";
    "get": (x) x.get::<f64>([1, 2]), "x.item(1, 2)", "x[1, 2].item()";
};

const READS: &[Row] = rows! {
    "to_vec": (keys) keys.to_vec::<i64>().map(|all| all[0] as f64), "keys.copy()", "keys.clone()";
};
