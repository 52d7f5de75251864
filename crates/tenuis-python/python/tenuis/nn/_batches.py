"""Batches of rows, and of sequences that lie end to end."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from tenuis._native import batching
from tenuis._trees import flatten, is_list_of_numbers, unflatten

if TYPE_CHECKING:
    from tenuis._native import Tensor
    from tenuis.typing import Aggregation, ArrayLike, Number

_T = TypeVar("_T")


@dataclass(init=False, eq=False)
class Ragged:
    """Sequences that lie end to end: sequence `s` is `values[offsets[s]:offsets[s + 1]]`.

    `longest` is a length that none exceeds. A compiled function that makes a batch must give it.
    """

    values: Tensor
    offsets: Tensor
    longest: int

    def __init__(self, values: ArrayLike, offsets: ArrayLike, longest: int | None = None) -> None:
        self.values, self.offsets, self.longest = batching.ragged(values, offsets, longest)

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[Any]]) -> Self:
        """From a list of numbers for each sequence, such as its ids."""
        lists = [list(row) for row in rows]
        values = [number for row in lists for number in row]
        return cls(values or np.zeros(0, np.int64), np.cumsum([0, *map(len, lists)]))

    @classmethod
    def from_padded(cls, padded: ArrayLike, is_real: ArrayLike) -> Self:
        """The cells of `[sequences, length, …]` where `is_real` is true."""
        return cls(*batching.from_padded(padded, is_real))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, sequences: ArrayLike) -> Ragged:
        """The sequences with these numbers, in this order."""
        return Ragged(*batching.take(self, sequences))

    def with_values(self, values: ArrayLike) -> Ragged:
        """The same sequences with other values, such as what a layer has made of these."""
        return Ragged(values, self.offsets, self.longest)

    def to_device(self, device: str) -> Ragged:
        """The batch on a device."""
        return Ragged(self.values.to_device(device), self.offsets.to_device(device), self.longest)

    def lens(self) -> Tensor:
        """The length of each sequence."""
        return batching.lens(self)

    def owners(self) -> Tensor:
        """The number of the sequence that each row of the values is in."""
        return batching.owners(self)

    def positions(self) -> Tensor:
        """The position of each row of the values within its sequence."""
        return batching.positions(self)

    def to_padded(self, fill: Number = 0) -> Tensor:
        """`[sequences, longest, …]`, with `fill` after each sequence."""
        return batching.to_padded(self, fill)

    def is_real(self) -> Tensor:
        """Which cells of the padded form are no padding."""
        return batching.is_real(self)

    def pool(self, how: Aggregation) -> Tensor:
        """The sum, mean or extreme of each sequence. An empty one gives zeros."""
        return batching.pool(self, how)

    def last(self) -> Tensor:
        """The last row of each sequence. An empty one gives zeros."""
        return batching.last(self)


class Batches:
    """Batches of the same `size` rows of every array in a tuple, list, dict or dataclass.

    With a `seed`, each epoch has another order. Without the `remainder`, an epoch's last batch is
    left out if it is smaller. A batch follows from the seed and its number alone. Each `for` over
    the object itself takes the next epoch, from 0 on.
    """

    def __init__(
        self, data: Any, size: int, *, seed: int | None = None, remainder: bool = True
    ) -> None:
        leaves, self._outline = flatten(
            data, lambda part: isinstance(part, Ragged) or is_list_of_numbers(part)
        )
        self._are_ragged = [isinstance(leaf, Ragged) for leaf in leaves]
        ragged = [leaf for leaf in leaves if isinstance(leaf, Ragged)]
        arrays = [leaf for leaf in leaves if not isinstance(leaf, Ragged)]
        self._source = batching.Source(arrays, ragged, size, seed, remainder)
        self._epochs = count()

    def __iter__(self) -> Iterator[Any]:
        return self.epoch(next(self._epochs))

    def __len__(self) -> int:
        return self.per_epoch

    @property
    def per_epoch(self) -> int:
        """How many batches an epoch has."""
        return self._source.per_epoch()

    def epoch(self, number: int) -> Iterator[Any]:
        """The batches of the epoch with this number."""
        return self.steps(number * self.per_epoch, (number + 1) * self.per_epoch)

    def steps(self, start: int, stop: int) -> Iterator[Any]:
        """The batches with these numbers, which count from 0 through all epochs."""
        for arrays, ragged in self._source.steps(start, stop):
            sources = iter(arrays), (Ragged(*parts) for parts in ragged)
            yield unflatten(self._outline, [next(sources[it]) for it in self._are_ragged])


def read_ahead(items: Iterable[_T], depth: int) -> Iterator[_T]:
    """The items in their order, made on another thread up to `depth` ahead of their use.

    If that thread draws random numbers, give it a generator of its own. An exception there is
    raised here, after the items before it.
    """
    # This takes longer to import than the rest of the package.
    from concurrent.futures import ThreadPoolExecutor

    if not 1 <= depth <= 1 << 16:
        raise ValueError(f"read_ahead: the depth is {depth}, but must be from 1 to 65536")
    source, pool = iter(items), ThreadPoolExecutor(1, "tenuis-read-ahead")
    waiting = deque(pool.submit(list, islice(source, 1)) for _ in range(depth))
    try:
        while made := waiting.popleft().result():
            waiting.append(pool.submit(list, islice(source, 1)))
            yield from made
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
