"""Low-rank, eigenvalue and linear solvers for matrices of any format, and the products and norms
of the Array API standard."""

from __future__ import annotations

from math import inf as _inf
from typing import TYPE_CHECKING

from tenuis import _native
from tenuis._native.linalg import *
from tenuis._native.matrices import diagonal as diagonal
from tenuis._native.matrices import outer as outer
from tenuis._native.products import matmul as matmul
from tenuis._standard import matrix_transpose as matrix_transpose
from tenuis._standard import tensordot as tensordot
from tenuis._standard import vecdot as vecdot

if TYPE_CHECKING:
    from tenuis._native import Tensor
    from tenuis.typing import ArrayLike, DTypeLike, Ints


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of one diagonal of the last two axes."""
    return diagonal(x, offset).sum(-1, dtype)


def vector_norm(
    x: ArrayLike, /, *, axis: Ints | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """`Tensor.norm` under the standard's names."""
    return _native.asarray(x).norm(ord, axis, keepdims)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """Frobenius's norm of the last two axes, or with ±1 or ±inf the extreme of the sums of
    magnitudes along the columns or the rows."""
    matrix = _native.asarray(x)
    if ord == "fro":
        return matrix.norm(2, (-2, -1), keepdims)
    if isinstance(ord, str) or abs(ord) not in (1, _inf):
        raise ValueError(f'matrix_norm: ord is {ord!r}, not "fro", ±1 or ±inf')
    sums = matrix.norm(1, -2 if abs(ord) == 1 else -1, keepdims=True)
    return (sums.max if ord > 0 else sums.min)((-2, -1), keepdims=keepdims)


def matrix_power(x: ArrayLike, n: int, /) -> Tensor:
    """The product of `n` copies of a square matrix. It is sparse if that is."""
    matrix = _native.asarray(x)
    if n < 0 or matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"matrix_power takes a square and n from 0 up, not {matrix.shape} and {n}")
    if n == 0:
        format = "csr" if matrix.is_sparse else "dense"
        eye = _native.create.eye(matrix.shape[-1], None, 0, matrix.dtype, matrix.device, format)
        return eye.broadcast_to(matrix.shape)
    if n == 1:
        return +matrix
    half = matrix_power(matrix, n // 2)
    return half @ half @ matrix if n % 2 else half @ half


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The cross product of the vectors of length 3 along an axis."""
    a, b = (_native.asarray(x).moveaxis(axis, -1) for x in (x1, x2))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise ValueError(f"cross: the axis has the lengths {a.shape[-1]} and {b.shape[-1]}, not 3")
    return (a * b.roll(-1, -1) - a.roll(-1, -1) * b).roll(-1, -1).moveaxis(-1, axis)
