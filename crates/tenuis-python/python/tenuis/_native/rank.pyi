"""
What a recommender needs around its model.
"""

import typing
from os import PathLike
from typing import SupportsFloat, SupportsIndex, final

from _typeshed import SupportsGetItem

from tenuis.typing import ArrayLike, Ints

from . import Tensor
from .random import Generator

__all__ = ["Best", "NegativeSampler", "QuantizedTable", "Retrieval"]

@final
class Best:
    """
    A row for each query, from its best item down.
    """
    def __new__(self, /, items: ArrayLike, scores: ArrayLike) -> Best: ...
    @property
    def items(self, /) -> Tensor:
        """
        The items' numbers, and -1 where a query has run out of items.
        """
    @property
    def scores(self, /) -> Tensor:
        """
        Their scores, and -∞ there.
        """

@final
class NegativeSampler:
    """
    Draws, for rows of a `[users, items]` matrix, items that those rows have no entry for.

    A row that has every item gives the id `padding`, or without one an error.
    """
    @staticmethod
    def by_popularity(
        seen: ArrayLike, power: SupportsFloat | SupportsIndex, padding: SupportsIndex | None = None
    ) -> NegativeSampler:
        """
        An item weighs the number of rows that have it, to a power such as 0.75.
        """
    def sample(
        self, /, rows: ArrayLike, shape: Ints = ..., generator: Generator | None = None
    ) -> Tensor:
        """
        Draws `shape` items for each of `rows`.
        """
    @staticmethod
    def uniform(seen: ArrayLike, padding: SupportsIndex | None = None) -> NegativeSampler:
        """
        Each item that a row lacks is as likely as the others.
        """
    @staticmethod
    def weighted(
        seen: ArrayLike, weights: ArrayLike, padding: SupportsIndex | None = None
    ) -> NegativeSampler:
        """
        Each item has a weight of your choice. One of 0 is never drawn.
        """

@final
class QuantizedTable:
    """
    A trained embedding table in 8 or 4 `bits` a number, for serving.
    """
    def __new__(cls, /, table: ArrayLike, bits: SupportsIndex) -> QuantizedTable: ...
    def __reduce__(self, /) -> tuple[typing.Any, ...]: ...
    @staticmethod
    def _from_arrays(arrays: SupportsGetItem[int, tuple[str, ArrayLike]]) -> QuantizedTable: ...
    @property
    def bits(self, /) -> int:
        """
        The bits of a number: 8 or 4.
        """
    def dequantize(self, /) -> Tensor:
        """
        The whole table as `float32`.
        """
    def embedding(self, /, ids: ArrayLike, padding: SupportsIndex | None = None) -> Tensor:
        """
        The `float32` row for each id, as `nn.embedding` gives it.
        """
    def embedding_bag(
        self,
        /,
        ids: ArrayLike,
        how: str,
        offsets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        padding: SupportsIndex | None = None,
    ) -> Tensor:
        """
        A row for each bag, as `nn.embedding_bag` gives it.
        """
    @staticmethod
    def load(path: str | PathLike[str]) -> QuantizedTable:
        """
        Loads what `save` wrote, to the CPU.
        """
    @property
    def nbytes(self, /) -> int:
        """
        The bytes that it takes.
        """
    def save(self, /, path: str | PathLike[str]) -> None:
        """
        Saves it as safetensors.
        """
    @property
    def shape(self, /) -> tuple[int, int]:
        """
        The numbers of rows and of columns.
        """
    def to_device(self, /, device: str) -> QuantizedTable:
        """
        The table on a device.
        """

@final
class Retrieval:
    """
    Finds the `k` largest of each row of `queries @ items.T`, exactly, and never holds them all.

    It leaves out each query's entries of `excluding`, a `[queries, items]` matrix. Of equal scores
    the lower item ranks first.
    """
    def __new__(cls, /, k: SupportsIndex, excluding: ArrayLike | None = None) -> Retrieval: ...
    def neighbors(self, /, queries: ArrayLike, items: ArrayLike | QuantizedTable) -> Tensor:
        """
        A `[queries, items]` CSR matrix of each query's best scores other than 0.
        """
    def search(self, /, queries: ArrayLike, items: ArrayLike | QuantizedTable) -> Best:
        """
        The best items for each query, in order. Both matrices may have any format.
        """
