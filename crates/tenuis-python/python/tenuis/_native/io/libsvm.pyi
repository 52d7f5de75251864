"""
LibSVM and SVMlight files: a label and sparse features on each line.
"""

from os import PathLike
from typing import SupportsIndex, final

from tenuis.typing import ArrayLike, DTypeLike

from .. import Tensor

__all__ = ["Batches", "Dataset", "batches", "read", "write"]

@final
class Batches:
    """
    The batches of a file. The last may be short.
    """
    def __iter__(self, /) -> Batches: ...
    def __next__(self, /) -> Dataset: ...

@final
class Dataset:
    """
    The contents of a file, or one batch of them.
    """
    def __new__(
        self,
        /,
        features: ArrayLike,
        labels: ArrayLike,
        query_ids: ArrayLike | None,
        dropped_entries: SupportsIndex,
    ) -> Dataset: ...
    @property
    def dropped_entries(self, /) -> int:
        """
        How many entries were left out for lying beyond the `width`.
        """
    @property
    def features(self, /) -> Tensor:
        """
        A CSR matrix with a row for each example.
        """
    @property
    def labels(self, /) -> Tensor:
        """
        A vector of the labels as the file has them, or for a multilabel file a CSR matrix.
        """
    @property
    def query_ids(self, /) -> Tensor | None:
        """
        A vector of each row's `qid`, if the file has them.
        """

def batches(
    path: str | PathLike[str],
    rows: SupportsIndex,
    zero_based: bool = False,
    dtype: DTypeLike | None = None,
    width: SupportsIndex | None = None,
    multilabel: bool = False,
    classes: SupportsIndex | None = None,
    any_order: bool = False,
) -> Batches:
    """
    Reads a file `rows` at a time, so that it need not fit in memory; see `read`.
    """

def read(
    path: str | PathLike[str],
    zero_based: bool = False,
    dtype: DTypeLike | None = None,
    width: SupportsIndex | None = None,
    multilabel: bool = False,
    classes: SupportsIndex | None = None,
    any_order: bool = False,
) -> Dataset:
    """
    Reads a file, on all cores. Indices start at 1 and values are `float32`, unless it is told.

    `width` is the number of columns. A `multilabel` file has labels like `0,3,4`, below
    `classes`. `any_order` says that a line is one row, whatever the order of its features.
    """

def write(
    path: str | PathLike[str],
    features: ArrayLike,
    labels: ArrayLike,
    zero_based: bool = False,
    query_ids: ArrayLike | None = None,
) -> None:
    """
    Writes a matrix and its labels: a vector, or a matrix that is 1 at each row's classes.
    """
