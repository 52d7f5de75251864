"""
Sorting and searching. Sorts are stable, and NaN counts as greater than any number.
"""

from typing import SupportsIndex

from tenuis.typing import ArrayLike, Ints

from . import Tensor

__all__ = ["_unique", "argsort", "median", "quantile", "searchsorted", "sort", "top_k"]

def _unique(x: ArrayLike) -> tuple[Tensor, Tensor, Tensor]:
    """
    The distinct values in ascending order, each element's position among them, and their
    counts.
    """

def argsort(
    x: ArrayLike, axis: SupportsIndex = ..., descending: bool = False, stable: bool = True
) -> Tensor:
    """
    The positions that `sort` takes its elements from.
    """

def median(x: ArrayLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """
    The middle value, or the mean of the two.
    """

def quantile(
    x: ArrayLike, q: ArrayLike, axis: Ints | None = None, keepdims: bool = False
) -> Tensor:
    """
    The value below which a share `q` of the elements lie. A list of shares gives a first axis.
    """

def searchsorted(
    x: ArrayLike, values: ArrayLike, side: str = "left", sorter: ArrayLike | None = None
) -> Tensor:
    """
    The position at which each of `values` would go into this ascending vector, or into the one
    that the positions `sorter` make of it.
    """

def sort(
    x: ArrayLike, axis: SupportsIndex = ..., descending: bool = False, stable: bool = True
) -> Tensor:
    """
    A new tensor with the elements in order along an axis, by default the last.
    """

def top_k(x: ArrayLike, k: SupportsIndex, axis: SupportsIndex = ...) -> tuple[Tensor, Tensor]:
    """
    The `k` largest elements along an axis, by default the last, and their positions.
    """
