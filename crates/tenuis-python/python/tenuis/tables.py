"""Embedding tables for any 64-bit ids, and many tables in one lookup."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tenuis._model import Layer
from tenuis._native import models, optim
from tenuis._native import tables as _native

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tenuis._native import Tensor
    from tenuis.typing import Aggregation, ArrayLike, Mode

__all__ = ["GrowingTable", "IdIndex", "JoinedTables", "Usage"]


class Usage(NamedTuple):
    """How training has used the rows of a table. Each part is a vector with a number for each."""

    ids: Tensor
    columns: Tensor
    #: How often the id was looked up.
    counts: Tensor
    #: How many lookups have passed since its last.
    idle: Tensor


class GrowingTable(Layer):
    """Training adds a row when it first meets an id. In evaluation an unknown id gives zeros.

    A new row is uniform within `±init_bound`, and depends on the seed and its id alone. With
    `columns` it is so many tables in one, and ids are `[…, columns]`.
    """

    def __init__(
        self,
        width: int,
        seed: int = 0,
        *,
        columns: int | None = None,
        padding: int | None = None,
        init_bound: float = 0.05,
    ) -> None:
        self.weight = _native.new(width, seed, columns)
        self.columns, self.padding, self.init_bound = columns, padding, init_bound

    def forward(self, ids: ArrayLike, mode: Mode) -> Tensor:
        """From ids of any shape to `[…, width]`."""
        return _native.forward(self, ids, mode)

    def forward_bags(
        self,
        ids: ArrayLike,
        how: Aggregation,
        mode: Mode,
        offsets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Tensor:
        """A row for each bag; see `nn.embedding_bag`."""
        return _native.forward_bags(self, ids, how, mode, offsets, weights)

    @property
    def rows(self) -> int:
        """How many ids have a row."""
        return _native.rows(self.weight) or 0

    def values(self) -> Tensor:
        """The rows in use, without a gradient. A step copies the table while they are held."""
        return self.weight.detach()[: self.rows]

    def usage(self) -> Usage:
        """The id of each row, and how training has used it."""
        return Usage(*_native.usage(self).T)

    def retain(self, keep: ArrayLike) -> int:
        """Evicts the rows where `keep` is false, with their optimizer's state. Tells how many."""
        return _native.retain(self, keep)

    def keep_most_frequent(self, count: int) -> int:
        """Evicts all but the `count` most frequent ids. Tells how many."""
        return _native.keep_most_frequent(self, count)

    def index(self) -> IdIndex:
        """The row that each id has now, to serve `values()` in another form, such as quantised."""
        return IdIndex(self)


class IdIndex(Layer):
    """A table's ids without its values. It can be part of a model, and is saved with it."""

    def __init__(self, table: GrowingTable) -> None:
        [self.rows], self.columns, self.padding = _native.index(table), table.columns, table.padding

    def forward(self, ids: ArrayLike) -> Tensor:
        """The row of each id. That of padding or an unknown id is -1."""
        return _native.find(self, ids)


class JoinedTables(Layer):
    """Tables of these sizes and one width, one for each column of a batch. They share a matrix, so
    they take one lookup, one gradient and one update. The id `padding` gives zeros."""

    def __init__(self, sizes: Sequence[int], width: int, *, padding: int | None = None) -> None:
        (self.weight, self.offsets), self.padding = _native.new_joined(sizes, width), padding

    def forward(self, ids: ArrayLike) -> Tensor:
        """From ids `[…, tables]` to their rows side by side, `[…, tables * width]`."""
        return _native.joined_rows(self, ids)

    def forward_bags(
        self,
        ids: ArrayLike,
        how: Aggregation,
        offsets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Tensor:
        """Likewise from a bag for each table: ids `[…, tables, size]`, or ragged ones example by
        example; see `nn.embedding_bag`."""
        return _native.joined_bags(self, ids, how, offsets, weights)


def _reduce(weight: Tensor) -> tuple[Any, ...]:
    """The weight of a table is pickled as a checkpoint has it, with its ids."""
    return _rebuild, (dict(optim.to_arrays([("0", weight)], None)), weight.device)


def _rebuild(arrays: dict[str, Tensor], device: str) -> Tensor:
    """Pickles name this function. The arrays have a version of their own."""
    # Any number of columns is accepted here. The table says how many it has.
    table = GrowingTable(arrays["0"].shape[1], columns=2**31)
    is_index = arrays["0"].dtype == "uint8"
    model = [("0", table.index().rows if is_index else table.weight)]
    if not is_index:
        models.cast_to(model, arrays["0"].dtype)
    models.move_to(model, device)
    optim.from_arrays(list(arrays.items())).restore(model, None)
    return model[0][1]
