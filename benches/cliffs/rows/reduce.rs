//! Reducing, scanning and sorting dense arrays.

use tenuis::Side;

use super::{Row, Table, n};

pub(super) const TABLES: &[Table] = &[Table::dense(REDUCTIONS), Table::dense(SORTING)];

const REDUCTIONS: &[Row] = rows! {
    "sum all": (p) p.sum(..), "p.sum()", "p.sum()";
    "sum down": (x) x.sum(0), "x.sum(0)", "x.sum(0)";
    "sum along": (x) x.sum(1), "x.sum(1)", "x.sum(1)";
    "sum middle": (cube) cube.sum(1), "cube.sum(1)", "cube.sum(1)";
    "sum outer": (cube) cube.sum([0, 2]), "cube.sum((0, 2))", "cube.sum((0, 2))";
    "sum integers": (integers) integers.sum(1), "integers.sum(1)", "integers.sum(1)";
    "sum mask": (mask) mask.sum(..), "mask.sum()", "mask.sum()";
    "prod": (signs) signs.prod(1), "signs.prod(1)", "signs.prod(1)";
    "max all": (x) x.max(..), "x.max()", "x.max()";
    "max down": (x) x.max(0), "x.max(0)", "x.amax(0)";
    "max along": (x) x.max(1), "x.max(1)", "x.amax(1)";
    "min": (x) x.min(1), "x.min(1)", "x.amin(1)";
    "any": (mask) mask.any(1), "mask.any(1)", "mask.any(1)";
    "all": (mask) mask.all(0), "mask.all(0)", "mask.all(0)";
    "mean down": (x) x.mean(0), "x.mean(0)", "x.mean(0)";
    "mean along": (x) x.mean(1), "x.mean(1)", "x.mean(1)";
    "var down": (x) x.var(0, 1), "x.var(0, ddof=1)", "x.var(0)";
    "var along": (x) x.var(1, 1), "x.var(1, ddof=1)", "x.var(1)";
    "std": (x) x.std(.., 1), "x.std(ddof=1)", "x.std()";
    "norm all": (x) x.norm(2.0, ..), "np.linalg.norm(x)", "x.norm()";
    "norm along": (x) x.norm(2.0, 1), "np.linalg.norm(x, 2, 1)", "x.norm(2, 1)";
    "norm 1": (x) x.norm(1.0, 1), "np.linalg.norm(x, 1, 1)", "x.norm(1, 1)";
    "logsumexp": (x) x.logsumexp(1), "", "x.logsumexp(1)";
    "count_nonzero": (x) x.count_nonzero(..), "np.count_nonzero(x)", "x.count_nonzero()";
    "argmax all": (flat) flat.argmax(0), "flat.argmax()", "flat.argmax()";
    "argmax down": (x) x.argmax(0), "x.argmax(0)", "x.argmax(0)";
    "argmax along": (x) x.argmax(1), "x.argmax(1)", "x.argmax(1)";
    "argmin": (x) x.argmin(1), "x.argmin(1)", "x.argmin(1)";
    "cumsum all": (keys) keys.cumsum(0), "keys.cumsum()", "keys.cumsum(0)";
    "cumsum down": (p) p.cumsum(0), "p.cumsum(0)", "p.cumsum(0)";
    "cumsum along": (x) x.cumsum(1), "x.cumsum(1)", "x.cumsum(1)";
    "cumprod": (signs) signs.cumprod(1), "signs.cumprod(1)", "signs.cumprod(1)";
    "softmax down": (x) x.softmax(0), "special.softmax(x, 0)", "x.softmax(0)";
    "softmax along": (x) x.softmax(1), "special.softmax(x, 1)", "x.softmax(1)";
    "log_softmax": (x) x.log_softmax(1), "special.log_softmax(x, 1)", "x.log_softmax(1)";
    "rolling_sum": (x) x.rolling_sum(7, 0), "np.lib.stride_tricks.sliding_window_view(x, 7, 0).sum(-1)", "x.unfold(0, 7, 1).sum(-1)";
    "rolling_mean": (flat) flat.rolling_mean(30, 0), "np.convolve(flat, np.full(30, 1 / 30, np.float32), 'valid')", "F.avg_pool1d(flat[None], 30, 1)";
    "segment_sum": (x, groups) x.segment_sum(groups, n(x) / 8), "", "x.new_zeros(n // 8, m).index_add_(0, groups, x)";
    "segment_mean": (x, groups) x.segment_mean(groups, n(x) / 8), "", "x.new_zeros(n // 8, m).index_reduce_(0, groups, x, 'mean', include_self=False)";
    "segment_max": (x, groups) x.segment_max(groups, n(x) / 8), "", "x.new_zeros(n // 8, m).scatter_reduce_(0, groups[:, None].expand(n, m), x, 'amax', include_self=False)";
    "segment_min": (x, groups) x.segment_min(groups, n(x) / 8), "", "x.new_zeros(n // 8, m).scatter_reduce_(0, groups[:, None].expand(n, m), x, 'amin', include_self=False)";
};

const SORTING: &[Row] = rows! {
    "sort all": (flat) flat.sort(0), "np.sort(flat)", "flat.sort().values";
    "sort integers": (keys) keys.sort(0), "np.sort(keys)", "keys.sort().values";
    "sort down": (x) x.sort(0), "np.sort(x, 0)", "x.sort(0).values";
    "sort along": (x) x.sort(1), "np.sort(x, 1)", "x.sort(1).values";
    "argsort all": (flat) flat.argsort(0), "flat.argsort()", "";
    "argsort along": (x) x.argsort(1), "x.argsort(1)", "x.argsort(1)";
    "top_k all": (flat) flat.top_k(100, 0).map(|top| top.0), "np.sort(np.partition(flat, -100)[-100:])", "flat.topk(100).values";
    "top_k along": (x) x.top_k(3, 1).map(|top| top.0), "", "x.topk(3, 1).values";
    "searchsorted": (ordered, column) ordered.searchsorted(column, Side::Left), "ordered.searchsorted(column)", "torch.searchsorted(ordered, column)";
    "unique": (keys) keys.unique().map(|it| vec![it.values, it.inverse, it.counts]), "np.unique(keys, return_inverse=True, return_counts=True)", "keys.unique(return_inverse=True, return_counts=True)";
};
