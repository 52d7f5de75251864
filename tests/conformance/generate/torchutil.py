"""Conversions between corpus arrays and torch tensors."""

from typing import Any

import ml_dtypes
import numpy as np
import torch
from common import Array, wrap

SOURCE = f"torch {torch.__version__.split('+')[0]}"
LAYOUT = {
    "dense": torch.strided,
    "coo": torch.sparse_coo,
    "csr": torch.sparse_csr,
    "csc": torch.sparse_csc,
    "bsr": torch.sparse_bsr,
    "bsc": torch.sparse_bsc,
}
FORMAT = {layout: name for name, layout in LAYOUT.items()}


def tensor(x: np.ndarray) -> torch.Tensor:
    if x.dtype == ml_dtypes.bfloat16:
        return torch.tensor(x.astype(np.float32)).bfloat16()
    return torch.tensor(np.array(x, order="C"))


def numpy(t: torch.Tensor) -> np.ndarray:
    if t.dtype == torch.bfloat16:
        return t.float().numpy().astype(ml_dtypes.bfloat16)
    return t.numpy(force=True).copy()


def to_torch(x: Any) -> torch.Tensor:
    """Raises if `x` breaks an invariant of its format."""
    x = wrap(x)
    if x.format == "dense":
        return tensor(x.values)
    if x.format == "coo":
        return torch.sparse_coo_tensor(
            tensor(x.indices),
            tensor(x.values),
            x.shape,
            is_coalesced=x.coalesced,
            check_invariants=True,
        )
    return torch.sparse_compressed_tensor(
        tensor(x.indptr),
        tensor(x.indices),
        tensor(x.values),
        x.shape,
        layout=LAYOUT[x.format],
        check_invariants=True,
    )


def from_torch(t: torch.Tensor) -> Array:
    t, fmt, shape = t.detach(), FORMAT[t.layout], tuple(t.shape)
    if fmt == "dense":
        return wrap(numpy(t))
    if fmt == "coo":
        return Array(
            fmt, shape, numpy(t._values()), numpy(t._indices()), coalesced=t.is_coalesced()
        )
    ptr, idx = (
        (t.crow_indices(), t.col_indices())
        if fmt[-1] == "r"
        else (t.ccol_indices(), t.row_indices())
    )
    return Array(fmt, shape, numpy(t.values()), numpy(idx), numpy(ptr))
