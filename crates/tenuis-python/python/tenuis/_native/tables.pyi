"""
What the classes of `tenuis.tables` call.
"""

from typing import SupportsIndex

from _typeshed import SupportsGetItem

from tenuis.typing import ArrayLike

from . import Tensor

__all__ = [
    "find",
    "forward",
    "forward_bags",
    "index",
    "joined_bags",
    "joined_rows",
    "keep_most_frequent",
    "new",
    "new_joined",
    "retain",
    "rows",
    "usage",
]

def find(index: object, ids: ArrayLike) -> Tensor:
    """
    `IdIndex.forward`.
    """

def forward(table: object, ids: ArrayLike, mode: str) -> Tensor:
    """
    `GrowingTable.forward`.
    """

def forward_bags(
    table: object,
    ids: ArrayLike,
    how: str,
    mode: str,
    offsets: ArrayLike | None,
    weights: ArrayLike | None,
) -> Tensor:
    """
    `GrowingTable.forward_bags`.
    """

def index(table: object) -> list[Tensor]:
    """
    The tensor that carries the ids of `GrowingTable.index`.
    """

def joined_bags(
    tables: object, ids: ArrayLike, how: str, offsets: ArrayLike | None, weights: ArrayLike | None
) -> Tensor:
    """
    `JoinedTables.forward_bags`.
    """

def joined_rows(tables: object, ids: ArrayLike) -> Tensor:
    """
    `JoinedTables.forward`.
    """

def keep_most_frequent(table: object, count: SupportsIndex) -> int:
    """
    `GrowingTable.keep_most_frequent`.
    """

def new(width: SupportsIndex, seed: SupportsIndex, columns: SupportsIndex | None) -> Tensor:
    """
    The weight of an empty table.
    """

def new_joined(sizes: SupportsGetItem[int, SupportsIndex], width: SupportsIndex) -> list[Tensor]:
    """
    The weight and the offsets of new `JoinedTables`.
    """

def retain(table: object, keep: ArrayLike) -> int:
    """
    `GrowingTable.retain`.
    """

def rows(weight: Tensor) -> int | None:
    """
    How many rows of a weight have ids, if it is that of a table.
    """

def usage(table: object) -> Tensor:
    """
    The id, the column, the count and the idle time of each row.
    """
