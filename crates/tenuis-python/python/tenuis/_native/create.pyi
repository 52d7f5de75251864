"""
New tensors.
"""

from typing import SupportsFloat, SupportsIndex

from _typeshed import SupportsGetItem

from tenuis.typing import ArrayLike, Arrays, DType, DTypeLike, Ints, Number

from . import Tensor

__all__ = [
    "arange",
    "block_diag",
    "eye",
    "from_coordinates",
    "from_diagonals",
    "from_triplets",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "promote_types",
    "zeros",
    "zeros_like",
]

def arange(
    start: Number,
    stop: Number | None = None,
    step: Number = ...,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """
    The vector `start, start + step, …`, up to but not including `stop`. The step defaults to 1.
    """

def block_diag(blocks: Arrays, format: str = ...) -> Tensor:
    """
    A matrix with the given ones along its diagonal, as CSR unless a format is given.
    """

def eye(
    n_rows: SupportsIndex,
    n_cols: SupportsIndex | None = None,
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    format: str | None = None,
) -> Tensor:
    """
    A matrix with ones on diagonal `k`, in any format.
    """

def from_coordinates(indices: ArrayLike, values: ArrayLike, shape: Ints | None = None) -> Tensor:
    """
    A COO tensor from `indices` with a row for each sparse axis, and a value for each of its
    columns.

    Entries at one position add up. Gradients flow to the values. With no shape, it is the
    smallest.
    """

def from_diagonals(
    diagonals: Arrays,
    offsets: SupportsGetItem[int, SupportsIndex],
    shape: tuple[SupportsIndex, SupportsIndex],
    format: str = ...,
) -> Tensor:
    """
    A matrix with each of `diagonals` at its offset, as CSR unless a format is given. A number
    is repeated along its diagonal.
    """

def from_triplets(
    rows: ArrayLike, columns: ArrayLike, values: ArrayLike, shape: Ints | None = None
) -> Tensor:
    """
    A CSR matrix with each of `values` at its row and column; see `from_coordinates`.
    """

def full(
    shape: Ints, fill_value: Number, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """
    A tensor of one value.
    """

def full_like(
    x: ArrayLike, fill_value: Number, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """
    One value with the shape of `x`.
    """

def linspace(
    start: SupportsFloat | SupportsIndex,
    stop: SupportsFloat | SupportsIndex,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """
    `num` evenly spaced numbers from `start` to `stop`.
    """

def ones(shape: Ints, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """
    A tensor of ones.
    """

def ones_like(x: ArrayLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """
    Ones with the shape of `x`.
    """

def promote_types(type1: DTypeLike, type2: DTypeLike) -> DType:
    """
    The dtype of a result that mixes the two: the higher kind wins, as in PyTorch.
    """

def zeros(
    shape: Ints,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    format: str | None = None,
) -> Tensor:
    """
    A tensor of zeros. A sparse one has no entries.
    """

def zeros_like(x: ArrayLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """
    Zeros with the shape and the format of `x`.
    """
