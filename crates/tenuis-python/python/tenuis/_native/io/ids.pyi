"""
Ids that are text, and the rows of a table that they get.
"""

from collections.abc import Iterator
from typing import SupportsIndex, final

from tenuis.typing import ArrayLike, Id
from tenuis.typing import Ids as Ids2

from .. import Tensor

__all__ = ["Ids", "Vocabulary", "key"]

@final
class Ids:
    """
    A list of ids, which are text: `007` is not `7`. A missing id is the empty text.

    Wherever ids are taken, an integer counts as its digits, and None or NaN as missing.
    """
    def __getitem__(self, position: SupportsIndex, /) -> str: ...
    def __getnewargs__(self, /) -> tuple[list[str]]: ...
    def __iter__(self, /) -> Iterator: ...
    def __len__(self, /) -> int: ...
    def __new__(cls, /, ids: Ids2) -> Ids: ...
    def buckets(self, /, buckets: SupportsIndex, seed: SupportsIndex = 0) -> Tensor:
        """
        A vector of which of so many buckets each id falls in.
        """
    def keys(self, /) -> Tensor:
        """
        A vector of each id's 64-bit key.
        """

@final
class Vocabulary:
    """
    Gives a row to each id that appears at least `min_count` times, in the order of first
    appearance. One more row, the last, serves every other id and the missing ones.
    """
    def __getnewargs__(self, /) -> tuple[Ids]: ...
    def __len__(self, /) -> int: ...
    def __new__(cls, /, ids: Ids2, min_count: SupportsIndex = 1) -> Vocabulary: ...
    @staticmethod
    def from_array(array: ArrayLike) -> Vocabulary:
        """
        From what `to_array` gave.
        """
    def id(self, /, row: SupportsIndex) -> str | None:
        """
        The id of a row. The unknown row has none, and nor has the -1 that fills up a short result.
        """
    def ids(self, /) -> Ids:
        """
        The ids that have a row of their own, in the order of those.
        """
    def row(self, /, id: Id) -> int | None:
        """
        The row of an id, if it has one of its own.
        """
    def rows(self, /, ids: Ids2) -> Tensor:
        """
        A vector of each id's row, which for some may be the unknown one.
        """
    @property
    def table_rows(self, /) -> int:
        """
        How many rows a table needs, the unknown one included.
        """
    def to_array(self, /) -> Tensor:
        """
        The vocabulary as a vector of bytes, to be saved in the same file as a model's tensors.
        """
    @property
    def unknown_row(self, /) -> int:
        """
        The row that unknown and missing ids share.
        """

def key(id: Id) -> int:
    """
    The 64-bit key of an id: XXH3 of its UTF-8 bytes, as a signed integer.
    """
