"""The names of the Array API standard and of NumPy that are other spellings of native functions."""

from __future__ import annotations

import builtins
import itertools
from contextlib import suppress
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np

from tenuis._native import Tensor, asarray
from tenuis._native.binary import atan2, left_shift, pow, right_shift
from tenuis._native.create import arange, promote_types, zeros, zeros_like
from tenuis._native.join import _einsum, concat, stack
from tenuis._native.unary import bitwise_not

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tenuis.typing import ArrayLike, DType, DTypeLike, Ints

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "arctan2",
    "array",
    "bfloat16",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_right_shift",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "can_cast",
    "complex64",
    "complex128",
    "concatenate",
    "copysign",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "e",
    "einsum",
    "empty",
    "empty_like",
    "finfo",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "hypot",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "isin",
    "logaddexp",
    "matrix_transpose",
    "meshgrid",
    "nan",
    "newaxis",
    "pi",
    "positive",
    "power",
    "real",
    "reshape",
    "result_type",
    "tensordot",
    "transpose",
    "uint8",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "vecdot",
]

__array_api_version__ = "2024.12"

bool = np.dtype("bool")
uint8 = np.dtype("uint8")
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
float16 = np.dtype("float16")
bfloat16 = cast("DType", "bfloat16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
complex64 = np.dtype("complex64")
complex128 = np.dtype("complex128")

newaxis = None
broadcast_shapes, finfo, iinfo, isdtype = np.broadcast_shapes, np.finfo, np.iinfo, np.isdtype

arctan2 = atan2
bitwise_invert = bitwise_not
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
concatenate = concat
empty = zeros
empty_like = zeros_like
power = pow


class __array_namespace_info__:
    """What the Array API standard lets a program ask of a library."""

    def capabilities(self) -> dict[str, Any]:
        """Those of a tensor that is not traced."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": None}

    def default_device(self) -> str:
        """Where a new tensor is."""
        return "cpu"

    def devices(self) -> list[str]:
        """The processor, and each GPU that can be used."""
        found = ["cpu"]
        with suppress(ValueError):
            for number in itertools.count():
                found.append(zeros((), device=f"cuda:{number}").device)
        return found

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """Those of tensors that are made from Python's numbers."""
        kinds = "real floating", "complex floating", "integral", "indexing"
        return dict(zip(kinds, (float64, complex128, int64, int64), strict=True))

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """Those of the standard's that a tensor can have, perhaps of one kind; see `isdtype`."""
        known = bool, uint8, int8, int16, int32, int64, float32, float64, complex64, complex128
        return {it.name: it for it in known if kind is None or isdtype(it, kind)}


def array(x: ArrayLike, /, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor with a copy of the numbers; see `asarray`."""
    return asarray(x, dtype, copy=True)


def from_dlpack(
    x: ArrayLike, /, *, device: str | None = None, copy: builtins.bool | None = None
) -> Tensor:
    """A tensor on the memory of another library's array; see `asarray`."""
    return asarray(x, device=device, copy=copy)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype of a result that mixes these. A number counts only if it is of a higher kind."""
    result = zeros((), bool)
    numbers_last = sorted(arrays_and_dtypes, key=lambda it: isinstance(it, int | float | complex))
    for it in numbers_last:
        if isinstance(it, int | float | complex):
            result = result * it
        else:
            dtype = it if isinstance(it, type) else getattr(it, "dtype", it)
            result = zeros((), promote_types(result.dtype, dtype))
    return result.dtype


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether mixing the two gives the dtype `to`."""
    return result_type(from_, to) == result_type(to)


def positive(x: ArrayLike, /) -> Tensor:
    """`+x`."""
    return +asarray(x)


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    size = abs(asarray(x1))
    return asarray(x2).signbit().where(-size, size)


def _pair(*operands: ArrayLike) -> Tensor:
    """Both along a new first axis. A number takes the dtype of the array beside it."""
    given = [it if isinstance(it, int | float) else asarray(it) for it in operands]
    dtype = result_type(*given)
    return stack(broadcast_arrays(*(asarray(it, dtype) for it in given)))


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """`sqrt(x1**2 + x2**2)`, without overflow."""
    pair = _pair(x1, x2)
    return pair.isinf().any(0).where(inf, pair.norm(2, 0))


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return _pair(x1, x2).logsumexp(0)


def real(x: ArrayLike, /) -> Tensor:
    """The real part."""
    return asarray(x).real


def imag(x: ArrayLike, /) -> Tensor:
    """The imaginary part."""
    return asarray(x).imag


def reshape(x: ArrayLike, /, shape: Ints, *, copy: Literal[True] | None = None) -> Tensor:
    """The elements, in row-major order, under another shape. One length may be -1."""
    return asarray(asarray(x).reshape(shape), copy=copy)


def transpose(x: ArrayLike, /, axes: Ints | None = None) -> Tensor:
    """Reorders the axes, or with None reverses them."""
    return asarray(x).transpose(axes)


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """Swaps the last two axes."""
    return asarray(x).mT


def broadcast_arrays(*arrays: ArrayLike) -> list[Tensor]:
    """The tensors, each repeated to the shape that they broadcast to."""
    tensors = [asarray(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return [x.broadcast_to(shape) for x in tensors]


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """A grid of coordinates for each vector. With `"xy"` the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing is {indexing!r}, not "xy" or "ij"')
    rank = len(arrays)
    lines = (asarray(x).reshape(-1, *[1] * (rank - 1 - axis)) for axis, x in enumerate(arrays))
    grids = broadcast_arrays(*lines)
    return [grid.swapaxes(0, 1) for grid in grids] if indexing == "xy" and rank > 1 else grids


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis."""
    return tuple(asarray(x).moveaxis(axis, 0))


def _with_initial(totals: Tensor, axis: int | None, value: int) -> Tensor:
    widths = [(0, 0)] * totals.ndim
    widths[axis or 0] = (1, 0)
    return totals.pad(widths, value)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: builtins.bool = False,
) -> Tensor:
    """The running sum, perhaps from the 0 before the first element on."""
    totals = asarray(x).cumsum(axis, dtype)
    return _with_initial(totals, axis, 0) if include_initial else totals


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: builtins.bool = False,
) -> Tensor:
    """The running product, perhaps from the 1 before the first element on."""
    totals = asarray(x).cumprod(axis, dtype)
    return _with_initial(totals, axis, 1) if include_initial else totals


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The differences between neighbours along an axis, taken `n` times, after the ends are added."""
    if n < 0:
        raise ValueError(f"diff: n is {n}, not a number from 0 up")
    lanes = asarray(x).swapaxes(axis, 0)

    def end(given: ArrayLike | None) -> list[Tensor]:
        if given is None:
            return []
        part = asarray(given, result_type(lanes, given) if np.isscalar(given) else None)
        return [part.swapaxes(axis, 0) if part.ndim else part.broadcast_to((1, *lanes.shape[1:]))]

    lanes = concat([*end(prepend), lanes, *end(append)])
    for _ in range(n):
        lanes = lanes[1:] != lanes[:-1] if lanes.dtype == bool else lanes[1:] - lanes[:-1]
    return lanes.swapaxes(axis, 0)


def einsum(equation: str, /, *operands: ArrayLike) -> Tensor:
    """A sum of products in Einstein's notation, `...` included, for any formats."""
    return _einsum(equation, operands)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The dot products along an axis, with the conjugate of `x1`."""
    left, right = (asarray(x).moveaxis(axis, -1) for x in (x1, x2))
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(f"vecdot: the axis has the lengths {left.shape[-1]} and {right.shape[-1]}")
    return einsum(
        "...i,...i", left.conj() if left.dtype in (complex64, complex128) else left, right
    )


def tensordot(
    x1: ArrayLike, x2: ArrayLike, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """The sum of products over pairs of axes, or over the last of `x1` and as many first of `x2`."""
    left, right = asarray(x1), asarray(x2)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    letters = map(chr, itertools.count(ord("a")))
    ours, theirs = ([next(letters) for _ in x.shape] for x in (left, right))
    for own, other in zip(*pairs, strict=True):
        if left.shape[own] != right.shape[other]:
            raise ValueError(f"tensordot: shapes {left.shape} and {right.shape} differ on {axes}")
        theirs[other] = ours[own]
    return einsum(f"{''.join(ours)},{''.join(theirs)}", left, right)


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: builtins.bool = False) -> Tensor:
    """Whether each element of `x1` is among those of `x2`, or with `invert` is not."""
    given, known = asarray(x1), asarray(x2).flatten().sort()
    if len(known):
        found = known[known.searchsorted(given).minimum(len(known) - 1)] == given
    else:
        found = zeros(given.shape, bool, given.device)
    return ~found if invert else found


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_values(x: ArrayLike, /) -> Tensor:
    """The distinct values in ascending order. All NaNs count as one."""
    return asarray(x)._unique()[0]


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The distinct values, where each first occurs, `unique_inverse`'s positions, and the counts."""
    tensor = asarray(x)
    values, inverse, counts = tensor._unique()
    firsts = arange(tensor.size, device=tensor.device).segment_min(inverse.flatten(), len(values))
    return UniqueAll(values, firsts, inverse.reshape(tensor.shape), counts)


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    values, _, counts = asarray(x)._unique()
    return UniqueCounts(values, counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The distinct values, and the position of each element among them."""
    tensor = asarray(x)
    values, inverse, _ = tensor._unique()
    return UniqueInverse(values, inverse.reshape(tensor.shape))


unique = unique_values
