"""
Other arrangements of the same elements.
"""

from typing import SupportsIndex

from _typeshed import SupportsGetItem

from tenuis.typing import ArrayLike, Ints, Number

from . import Tensor

__all__ = [
    "broadcast_to",
    "chunk",
    "contiguous",
    "expand_dims",
    "flatten",
    "flip",
    "moveaxis",
    "pad",
    "permute_dims",
    "ravel",
    "repeat",
    "roll",
    "split",
    "squeeze",
    "swapaxes",
    "tile",
]

def broadcast_to(x: ArrayLike, shape: Ints) -> Tensor:
    """
    Repeats the tensor to a larger shape.
    """

def chunk(x: ArrayLike, count: SupportsIndex, axis: SupportsIndex = 0) -> list[Tensor]:
    """
    Cuts an axis into `count` parts whose lengths differ by at most 1, the longer ones first.
    """

def contiguous(x: ArrayLike) -> Tensor:
    """
    The tensor with its elements side by side in row-major order: a copy, unless they are.
    """

def expand_dims(x: ArrayLike, axis: SupportsIndex = 0) -> Tensor:
    """
    Adds an axis of length 1, which is `axis` of the result.
    """

def flatten(x: ArrayLike) -> Tensor:
    """
    The elements as a vector that borrows nothing.
    """

def flip(x: ArrayLike, axis: Ints | None = None) -> Tensor:
    """
    Reverses the order along some axes, or all.
    """

def moveaxis(x: ArrayLike, source: Ints, destination: Ints) -> Tensor:
    """
    Moves some axes to new places, and keeps the order of the others.
    """

def pad(
    x: ArrayLike,
    pad_width: SupportsGetItem[int, tuple[SupportsIndex, SupportsIndex]],
    constant_values: Number = ...,
) -> Tensor:
    """
    Surrounds the tensor with a value. `pad_width` has a `(before, after)` for each axis.
    """

def permute_dims(x: ArrayLike, axes: Ints) -> Tensor:
    """
    Reorders the axes: axis `i` of the result is `axes[i]`.
    """

def ravel(x: ArrayLike) -> Tensor:
    """
    The elements as a vector, without a copy if that can be.
    """

def repeat(x: ArrayLike, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """
    Repeats each position of an axis in place; with no axis, of the flattened tensor. There is
    one count, or one for each position.
    """

def roll(x: ArrayLike, shift: Ints, axis: Ints | None = None) -> Tensor:
    """
    Shifts the positions of some axes forward, and brings those that leave back in at the
    start; with no axis, those of the flattened tensor.
    """

def split(
    x: ArrayLike,
    indices_or_sections: SupportsIndex | SupportsGetItem[int, SupportsIndex],
    axis: SupportsIndex = 0,
) -> list[Tensor]:
    """
    Cuts an axis as NumPy does: into so many equal parts, or at each of some positions.
    """

def squeeze(x: ArrayLike, axis: Ints | None = None) -> Tensor:
    """
    Removes axes of length 1: those given, or all that there are.
    """

def swapaxes(x: ArrayLike, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor:
    """
    Swaps two axes.
    """

def tile(x: ArrayLike, repetitions: Ints) -> Tensor:
    """
    Repeats the whole tensor so many times along each axis, matched from the last.
    """
