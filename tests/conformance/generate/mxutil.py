"""Conversions between corpus arrays and MXNet NDArrays."""

from typing import Any

import mxnet as mx
import numpy as np
from common import Array, wrap

SOURCE = f"mxnet {mx.__version__}"
STYPE = {"dense": "default", "csr": "csr", "row_sparse": "row_sparse"}


def to_mx(x: Any) -> mx.nd.NDArray:
    x = wrap(x)
    dtype = x.values.dtype
    if x.format == "dense":
        return mx.nd.array(x.values, dtype=dtype)
    if x.values.size == 0:
        return mx.nd.sparse.zeros(x.format, x.shape, dtype=dtype)
    if x.format == "csr":
        return mx.nd.sparse.csr_matrix((x.values, x.indices, x.indptr), shape=x.shape, dtype=dtype)
    return mx.nd.sparse.row_sparse_array((x.values, x.indices), shape=x.shape, dtype=dtype)


def from_mx(x: mx.nd.NDArray) -> Array:
    x.wait_to_read()
    if x.stype == "default":
        return wrap(x.asnumpy())
    csr = x.stype == "csr"
    if x.indices.size == 0:
        return Array(
            x.stype,
            x.shape,
            np.zeros((0,) + (() if csr else x.shape[1:]), x.dtype),
            np.zeros(0, int),
            np.zeros(x.shape[0] + 1, int) if csr else None,
        )
    return Array(
        x.stype, x.shape, x.data.asnumpy(), x.indices.asnumpy(), x.indptr.asnumpy() if csr else None
    )


def stored(x: np.ndarray, fmt: str) -> Array:
    return from_mx(to_mx(x).tostype(STYPE[fmt]))


def listed(x: Any) -> list:
    return list(x) if isinstance(x, (list, tuple)) else [x]


class Backend:
    """The interface of `programs.py` over `mx.nd` or `mx.sym`."""

    def __init__(self, m: Any) -> None:
        self.m, self.steps = m, 0
        self.tanh, self.sigmoid, self.dot, self.total, self.bias = (
            m.tanh,
            m.sigmoid,
            m.dot,
            m.sum,
            m.broadcast_add,
        )

    def split4(self, x: Any) -> list:
        return list(self.m.split(x, num_outputs=4, axis=1))

    def foreach(self, body: Any, data: list, states: list) -> tuple[list, list]:
        ys, last = self.m.contrib.foreach(body, data, states)
        return listed(ys), listed(last)

    def while_loop(
        self, test: Any, body: Any, start: list, max_iterations: int
    ) -> tuple[list, list]:
        def counted(*state: Any) -> Any:
            self.steps += 1
            return body(*state)

        ys, last = self.m.contrib.while_loop(test, counted, start, max_iterations=max_iterations)
        return listed(ys), listed(last)

    def cond(self, test: Any, then: Any, otherwise: Any) -> list:
        return listed(self.m.contrib.cond(test, then, otherwise))
