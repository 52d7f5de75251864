"""The types of arguments, for annotations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar

import numpy as np


class SupportsArray(Protocol):
    """A tensor, a NumPy array, or what NumPy can make one of."""

    def __array__(self) -> Any: ...


class SupportsDLPack(Protocol):
    """An array that lends its memory by DLPack."""

    def __dlpack_device__(self) -> Any: ...


class SciPySparse(Protocol):
    """A sparse array or matrix of SciPy."""

    def tocoo(self) -> Any: ...


Number: TypeAlias = complex | np.number[Any] | np.bool
ArrayLike: TypeAlias = Number | SupportsArray | SupportsDLPack | SciPySparse | Sequence[Any]
Arrays: TypeAlias = Iterable[ArrayLike]
NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: A NumPy dtype. Only `bfloat16`, which NumPy lacks, is a string.
DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = DType | type | str

#: A shape, or one or more axes.
Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Subscript: TypeAlias = SupportsIndex | slice | EllipsisType | ArrayLike | None
Key: TypeAlias = Subscript | tuple[Subscript, ...]

NamedArrays: TypeAlias = Mapping[str, ArrayLike]

#: An id is text. A whole number counts as its digits, and None or NaN as missing.
Id: TypeAlias = str | SupportsIndex | float | None
Ids: TypeAlias = Iterable[Id]

#: A column of a table, by its name or its position.
Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column]

#: What approximates the inverse of a matrix: its diagonal, a matrix, or a function of residuals.
Preconditioner: TypeAlias = Literal["jacobi"] | ArrayLike | Callable[[Any], ArrayLike]

#: What a decorator takes and gives.
Function = TypeVar("Function", bound=Callable[..., Any])

#: Whether a model is being trained. It has no bearing on gradients.
Mode: TypeAlias = Literal["train", "eval"]
Aggregation: TypeAlias = Literal["sum", "mean", "max", "min"]

#: So many zeros at both ends of each axis, or a pair `(before, after)` for each axis.
Padding: TypeAlias = Literal["same"] | Ints | Sequence[tuple[int, int]]
