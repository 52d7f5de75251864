"""
The compiled part of tenuis. Import its names from `tenuis`.
"""

import typing
from typing import Any, Final, SupportsFloat, SupportsIndex, final

from _typeshed import SupportsGetItem

import tenuis.typing
from tenuis.typing import ArrayLike, Arrays, DType, DTypeLike, Ints, Key, Number

from . import batching as batching
from . import binary as binary
from . import create as create
from . import edges as edges
from . import elementwise as elementwise
from . import fallback as fallback
from . import flow as flow
from . import formats as formats
from . import graph as graph
from . import graph_layers as graph_layers
from . import indexing as indexing
from . import io as io
from . import join as join
from . import layers as layers
from . import linalg as linalg
from . import matrices as matrices
from . import memory as memory
from . import models as models
from . import nn as nn
from . import optim as optim
from . import products as products
from . import programs as programs
from . import random as random
from . import rank as rank
from . import reductions as reductions
from . import shapes as shapes
from . import sorting as sorting
from . import statistics as statistics
from . import tables as tables
from . import unary as unary

__all__ = [
    "Gradients",
    "Tensor",
    "_Rows",
    "__version__",
    "_after_fork_in_child",
    "_after_fork_in_parent",
    "_before_fork",
    "_from_bfloat16_bits",
    "asarray",
    "batching",
    "binary",
    "create",
    "edges",
    "elementwise",
    "fallback",
    "flow",
    "formats",
    "from_parts",
    "grad",
    "graph",
    "graph_layers",
    "indexing",
    "io",
    "join",
    "layers",
    "linalg",
    "matrices",
    "memory",
    "models",
    "nn",
    "no_grad",
    "optim",
    "param",
    "products",
    "programs",
    "random",
    "rank",
    "reductions",
    "shapes",
    "sorting",
    "statistics",
    "tables",
    "unary",
]

__version__: Final[str]

@final
class Gradients:
    """
    The gradient of each parameter that a loss depends on: `grads[w]`.

    That of a sparse parameter has its pattern, and that of a dense one is dense or row-sparse.
    """
    def __contains__(self, param: ArrayLike, /) -> bool: ...
    def __getitem__(self, param: ArrayLike, /) -> Tensor: ...
    def __len__(self, /) -> int: ...
    def __new__(cls, /) -> Gradients: ...
    def __setitem__(self, param: ArrayLike, gradient: ArrayLike, /) -> None: ...
    def accumulate(self, /, other: Gradients) -> None:
        """
        Adds the gradients of another loss, at the cost of their size.
        """
    def clip_norm(self, /, limit: SupportsFloat | SupportsIndex) -> float:
        """
        Scales the gradients down, if need be, to a norm of `limit`. Gives the norm that they had.
        """
    def clip_value(self, /, limit: SupportsFloat | SupportsIndex) -> None:
        """
        Limits every element to the range from `-limit` to `limit`.
        """
    def get(self, /, param: ArrayLike) -> Tensor | None:
        """
        A parameter's gradient, or None if it has none.
        """
    def norm(self, /) -> float:
        """
        The Euclidean norm of all gradients together.
        """
    def scale(self, /, factor: SupportsFloat | SupportsIndex) -> None:
        """
        Multiplies every gradient by a number.
        """
    def split_off(self, /, params: Arrays) -> Gradients:
        """
        Takes out the gradients of some parameters, to be clipped or applied apart from the rest.
        """

@final
class Tensor:
    """
    A dense or sparse array whose gradient can be taken. `asarray` makes one.

    Every operation takes every format. Tensors are values: writing to one, or to a slice of it,
    never changes another. Inside a function that is being compiled a tensor is traced: it has a
    shape, a dtype and a format, but no elements yet.
    """

    __array_priority__: Final = 1000.0
    """
    Masked arrays leave an operator with a tensor to the tensor.
    """
    @property
    def T(self, /) -> Tensor:
        """
        The tensor with its axes in reverse order.
        """
    def __abs__(self, /) -> Tensor: ...
    def __add__(self, other: object, /) -> Tensor: ...
    def __and__(self, other: object, /) -> Tensor: ...
    def __array__(
        self, /, dtype: Any | None = None, copy: bool | None = None
    ) -> tenuis.typing.NDArray: ...
    def __array_namespace__(self, /, *, api_version: str | None = None) -> typing.Any: ...
    def __array_ufunc__(self, /, *args: typing.Any, **options: typing.Any) -> typing.Any: ...
    def __bool__(self, /) -> bool: ...
    def __complex__(self, /) -> complex: ...
    def __contains__(self, value: ArrayLike, /) -> bool: ...
    def __dlpack__(self, /, **options: typing.Any) -> typing.Any:
        """
        Lends the elements of a dense tensor to another library, which must not write to them.
        """
    def __dlpack_device__(self, /) -> tuple[int, int]: ...
    def __eq__(self, other: object, /) -> Tensor: ...
    def __float__(self, /) -> float: ...
    def __floordiv__(self, other: object, /) -> Tensor: ...
    def __format__(self, /, spec: str) -> str: ...
    def __ge__(self, other: object, /) -> Tensor: ...
    def __getitem__(self, key: Key, /) -> Tensor: ...
    def __gt__(self, other: object, /) -> Tensor: ...
    def __iadd__(self, other: object, /) -> typing.Self: ...
    def __iand__(self, other: object, /) -> typing.Self: ...
    def __ifloordiv__(self, other: object, /) -> typing.Self: ...
    def __ilshift__(self, other: object, /) -> typing.Self: ...
    def __imatmul__(self, other: object, /) -> typing.Self: ...
    def __imod__(self, other: object, /) -> typing.Self: ...
    def __imul__(self, other: object, /) -> typing.Self: ...
    def __index__(self, /) -> int: ...
    def __int__(self, /) -> int: ...
    def __invert__(self, /) -> Tensor: ...
    def __ior__(self, other: object, /) -> typing.Self: ...
    def __ipow__(self, other: object, modulus: object, /) -> typing.Self: ...
    def __irshift__(self, other: object, /) -> typing.Self: ...
    def __isub__(self, other: object, /) -> typing.Self: ...
    def __iter__(self, /) -> _Rows: ...
    def __itruediv__(self, other: object, /) -> typing.Self: ...
    def __ixor__(self, other: object, /) -> typing.Self: ...
    def __le__(self, other: object, /) -> Tensor: ...
    def __len__(self, /) -> int: ...
    def __lshift__(self, other: object, /) -> Tensor: ...
    def __lt__(self, other: object, /) -> Tensor: ...
    def __matmul__(self, other: object, /) -> Tensor: ...
    def __mod__(self, other: object, /) -> Tensor: ...
    def __mul__(self, other: object, /) -> Tensor: ...
    def __ne__(self, other: object, /) -> Tensor: ...
    def __neg__(self, /) -> Tensor: ...
    def __or__(self, other: object, /) -> Tensor: ...
    def __pos__(self, /) -> Tensor: ...
    def __pow__(self, other: object, modulus: object = None, /) -> Tensor: ...
    def __radd__(self, other: object, /) -> Tensor: ...
    def __rand__(self, other: object, /) -> Tensor: ...
    def __reduce__(self, /) -> tuple[typing.Any, ...]: ...
    def __rfloordiv__(self, other: object, /) -> Tensor: ...
    def __rlshift__(self, other: object, /) -> Tensor: ...
    def __rmatmul__(self, other: object, /) -> Tensor: ...
    def __rmod__(self, other: object, /) -> Tensor: ...
    def __rmul__(self, other: object, /) -> Tensor: ...
    def __ror__(self, other: object, /) -> Tensor: ...
    def __round__(self, /, ndigits: SupportsIndex | None = None) -> typing.Any: ...
    def __rpow__(self, other: object, modulus: object = None, /) -> Tensor: ...
    def __rrshift__(self, other: object, /) -> Tensor: ...
    def __rshift__(self, other: object, /) -> Tensor: ...
    def __rsub__(self, other: object, /) -> Tensor: ...
    def __rtruediv__(self, other: object, /) -> Tensor: ...
    def __rxor__(self, other: object, /) -> Tensor: ...
    def __setitem__(self, key: Key, value: ArrayLike, /) -> None: ...
    def __sub__(self, other: object, /) -> Tensor: ...
    def __truediv__(self, other: object, /) -> Tensor: ...
    def __xor__(self, other: object, /) -> Tensor: ...
    def _expect_writes(self, /, may_be_copied: bool) -> None:
        """
        Makes the tensor borrow its own elements, which a library that may write to them is about to
        get. Integers that are shared may be checked indices elsewhere, so those are copied if that
        is allowed.
        """
    def _lend_bits(self, /, export: typing.Callable[..., typing.Any]) -> typing.Any:
        """
        The DLPack capsule of a `bfloat16` tensor. `export` makes that of an `int16` array of its
        bits.
        """
    def _parts(self, /) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """
        The values, indices and offsets as they are stored, duplicates included.
        """
    def _repr_svg_(self, /) -> str | None:
        """
        What a notebook shows of a sparse matrix: its pattern.
        """
    def _unique(self, /) -> tuple[Tensor, Tensor, Tensor]:
        """
        The distinct values in ascending order, each element's position among them, and their
        counts.
        """
    def abs(self, /) -> Tensor:
        """
        The absolute value, which is real.
        """
    def acos(self, /) -> Tensor:
        """
        The inverse cosine.
        """
    def acosh(self, /) -> Tensor:
        """
        The inverse hyperbolic cosine.
        """
    def add(self, /, other: ArrayLike) -> Tensor:
        """
        The sum: the `+` operator, returning its error.
        """
    def addmm(
        self, /, lhs: ArrayLike, rhs: ArrayLike, beta: Number = ..., alpha: Number = ...
    ) -> Tensor:
        """
        `beta * x + alpha * lhs @ rhs`, sparse if this tensor and a factor are. Both default to 1.
        """
    def aggregate(self, /, other: ArrayLike, how: str) -> Tensor:
        """
        `x @ other` for a sparse matrix, with `"sum"`, `"mean"`, `"max"` or `"min"` over each row's
        entries. A row with none gives zeros.
        """
    def all(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        Whether all elements are non-zero.
        """
    def allclose(
        self,
        /,
        other: ArrayLike,
        rtol: SupportsFloat | SupportsIndex = 1e-5,
        atol: SupportsFloat | SupportsIndex = 1e-8,
    ) -> bool:
        """
        Whether every pair of elements is close. Sparse tensors are not made dense for it.
        """
    def angle(self, /) -> Tensor:
        """
        The angle in the complex plane, in radians.
        """
    def any(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        Whether any element is non-zero.
        """
    def argmax(
        self, /, axis: Ints | None = None, out: Any | None = None, keepdims: bool = False
    ) -> Tensor:
        """
        The position of the first largest element, or of the first NaN; with no axis, in the
        flattened tensor.
        """
    def argmin(
        self, /, axis: Ints | None = None, out: Any | None = None, keepdims: bool = False
    ) -> Tensor:
        """
        Like `argmax`, for the smallest.
        """
    def argsort(
        self, /, axis: SupportsIndex = ..., descending: bool = False, stable: bool = True
    ) -> Tensor:
        """
        The positions that `sort` takes its elements from.
        """
    def argwhere(self, /) -> Tensor:
        """
        The positions of the non-zero elements, one to a row, in row-major order.
        """
    def asin(self, /) -> Tensor:
        """
        The inverse sine.
        """
    def asinh(self, /) -> Tensor:
        """
        The inverse hyperbolic sine.
        """
    def astype(self, /, dtype: DTypeLike, copy: bool = True, device: str | None = None) -> Tensor:
        """
        The tensor in another dtype. Integers wrap, and floats saturate and are rounded towards
        zero.
        """
    def atan(self, /) -> Tensor:
        """
        The inverse tangent.
        """
    def atan2(self, /, other: ArrayLike) -> Tensor:
        """
        The angle of the point whose y is the first operand and whose x is the second.
        """
    def atanh(self, /) -> Tensor:
        """
        The inverse hyperbolic tangent.
        """
    def backward(self, /) -> Gradients:
        """
        The gradient of this single number for each parameter that it depends on.

        This frees what the operations saved, so it can be called once; see `grad`.
        """
    @property
    def batch_dim(self, /) -> int:
        """
        The number of batch axes, which come first.
        """
    def bincount(self, /, bins: SupportsIndex) -> Tensor:
        """
        How often each of `range(bins)` occurs among these integers.
        """
    def bitwise_and(self, /, other: ArrayLike) -> Tensor:
        """
        The bits that are set in both.
        """
    def bitwise_not(self, /) -> Tensor:
        """
        Each bit flipped.
        """
    def bitwise_or(self, /, other: ArrayLike) -> Tensor:
        """
        The bits that are set in either.
        """
    def bitwise_xor(self, /, other: ArrayLike) -> Tensor:
        """
        The bits that are set in exactly one.
        """
    @property
    def blocksize(self, /) -> tuple[int, int] | None:
        """
        The rows and columns of a block, if the format has blocks.
        """
    def broadcast_to(self, /, shape: Ints) -> Tensor:
        """
        Repeats the tensor to a larger shape.
        """
    def ceil(self, /) -> Tensor:
        """
        Rounds up.
        """
    def chunk(self, /, count: SupportsIndex, axis: SupportsIndex = 0) -> list[Tensor]:
        """
        Cuts an axis into `count` parts whose lengths differ by at most 1, the longer ones first.
        """
    def clear(self, /) -> None:
        """
        Makes every element zero. A sparse tensor has no entries afterwards.
        """
    def clip(
        self, /, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Any | None = None
    ) -> Tensor:
        """
        Limits each element to the range from `min` to `max`. NaN stays NaN.
        """
    def coalesce(self, /) -> Tensor:
        """
        The tensor with its entries in order and duplicates added up. No operation needs this first.
        """
    def conj(self, /) -> Tensor:
        """
        The complex conjugate.
        """
    def contiguous(self, /) -> Tensor:
        """
        The tensor with its elements side by side in row-major order: a copy, unless they are.
        """
    def coordinates(self, /) -> Tensor:
        """
        The coordinates of the values, with a row for each batch or sparse axis.
        """
    def copy(self, /) -> Tensor:
        """
        A copy that borrows nothing. Gradients flow through it, and it is no parameter.
        """
    def copy_from(self, /, source: ArrayLike) -> None:
        """
        Takes the values of `source`, which broadcasts, and keeps its own format, dtype and device.
        """
    def cos(self, /) -> Tensor:
        """
        The cosine.
        """
    def cosh(self, /) -> Tensor:
        """
        The hyperbolic cosine.
        """
    def count_nonzero(self, /, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        """
        How many elements are not zero.
        """
    def cumprod(
        self,
        /,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
    ) -> Tensor:
        """
        The running product; with no axis, of the flattened tensor.
        """
    def cumsum(
        self,
        /,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
    ) -> Tensor:
        """
        The running sum; with no axis, of the flattened tensor.
        """
    def deg2rad(self, /) -> Tensor:
        """
        Degrees as radians.
        """
    @property
    def dense_dim(self, /) -> int:
        """
        The number of dense axes, which come last.
        """
    def detach(self, /) -> Tensor:
        """
        The same values, through which no gradient flows.
        """
    @property
    def device(self, /) -> str:
        """
        Where the elements are: `"cpu"`, or a GPU such as `"cuda:0"`.
        """
    def diag(self, /, k: SupportsIndex = 0) -> Tensor:
        """
        A vector becomes diagonal `k` of a square matrix, and a matrix gives that up.
        """
    def diagonal(self, /, offset: SupportsIndex = 0) -> Tensor:
        """
        The elements of one diagonal of the last two axes. An offset above 0 is above the main one.
        """
    def digamma(self, /) -> Tensor:
        """
        The derivative of `lgamma`.
        """
    def divide(self, /, other: ArrayLike) -> Tensor:
        """
        The true quotient: the `/` operator, returning its error.
        """
    def dot(self, /, other: ArrayLike) -> Tensor:
        """
        `x @ other`, for vectors and matrices.
        """
    def drop_zeros(self, /) -> Tensor:
        """
        The tensor without the entries, blocks or rows that are all zero.
        """
    @property
    def dtype(self, /) -> DType:
        """
        The type of the elements: one of NumPy's dtypes, or the string `"bfloat16"`.
        """
    def elu(self, /, alpha: SupportsFloat | SupportsIndex = 1.0) -> Tensor:
        """
        The value where it is positive, else `alpha * (exp(x) - 1)`. A sparse tensor stays sparse.
        """
    def equal(self, /, other: ArrayLike) -> Tensor:
        """
        Whether they are equal.
        """
    def erf(self, /) -> Tensor:
        """
        The error function.
        """
    def erfinv(self, /) -> Tensor:
        """
        The inverse error function.
        """
    def exp(self, /) -> Tensor:
        """
        The exponential.
        """
    def expand_dims(self, /, axis: SupportsIndex = 0) -> Tensor:
        """
        Adds an axis of length 1, which is `axis` of the result.
        """
    def expm1(self, /) -> Tensor:
        """
        `exp(x) - 1`, accurate near zero.
        """
    def fill_stored(self, /, value: Number) -> None:
        """
        Sets every stored value, and leaves the pattern as it is.
        """
    def flatten(self, /) -> Tensor:
        """
        The elements as a vector that borrows nothing.
        """
    def flip(self, /, axis: Ints | None = None) -> Tensor:
        """
        Reverses the order along some axes, or all.
        """
    def floor(self, /) -> Tensor:
        """
        Rounds down.
        """
    def floor_divide(self, /, other: ArrayLike) -> Tensor:
        """
        The quotient rounded down. An integer divided by zero gives 0.
        """
    @property
    def format(self, /) -> str:
        """
        How the elements are stored, such as `"dense"`, `"csr"` or `"row_sparse"`.
        """
    def gelu(self, /) -> Tensor:
        """
        `x` times the standard normal distribution function of `x`.
        """
    def greater(self, /, other: ArrayLike) -> Tensor:
        """
        Whether the first is greater.
        """
    def greater_equal(self, /, other: ArrayLike) -> Tensor:
        """
        Whether the first is greater or equal.
        """
    @property
    def imag(self, /) -> Tensor:
        """
        The imaginary part.
        """
    def index_add(
        self, /, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex = 0
    ) -> Tensor:
        """
        The tensor with the slices of `values` added at `indices`. Repeated indices add up.
        """
    def index_assign(
        self, /, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex = 0
    ) -> Tensor:
        """
        The tensor with the slices at `indices` replaced. If an index repeats, the last value wins.
        """
    def indices(self, /) -> Tensor:
        """
        A copy of the indices beside the values: CSR's columns, CSC's rows, or COO's coordinates.
        """
    def indptr(self, /) -> Tensor:
        """
        A copy of the offsets at which the rows of CSR or the columns of CSC start.
        """
    @property
    def is_borrowed(self, /) -> bool:
        """
        Whether its numbers are another library's, which may change them.
        """
    @property
    def is_param(self, /) -> bool:
        """
        Whether it is a parameter.
        """
    @property
    def is_sparse(self, /) -> bool:
        """
        Whether the format is any but dense.
        """
    @property
    def is_traced(self, /) -> bool:
        """
        Whether it stands for a value of a graph that is being built.
        """
    def isclose(
        self,
        /,
        other: ArrayLike,
        rtol: SupportsFloat | SupportsIndex = 1e-5,
        atol: SupportsFloat | SupportsIndex = 1e-8,
    ) -> Tensor:
        """
        Whether `|x - other| <= atol + rtol * |other|`. Equal infinities are close; NaN is not.
        """
    def isfinite(self, /) -> Tensor:
        """
        Whether the value is neither infinite nor NaN.
        """
    def isinf(self, /) -> Tensor:
        """
        Whether the value is infinite.
        """
    def isnan(self, /) -> Tensor:
        """
        Whether the value is NaN.
        """
    def isneginf(self, /) -> Tensor:
        """
        Whether the value is -∞.
        """
    def isposinf(self, /) -> Tensor:
        """
        Whether the value is +∞.
        """
    def item(self, /) -> typing.Any:
        """
        The value of a tensor with one element, as a Python number.
        """
    def kron(self, /, other: ArrayLike) -> Tensor:
        """
        The Kronecker product: a block for each element, which is `other` times that.
        """
    def leaky_relu(self, /, slope: SupportsFloat | SupportsIndex = 0.01) -> Tensor:
        """
        The value where it is positive, else `slope` times it. A sparse tensor stays sparse.
        """
    def left_shift(self, /, other: ArrayLike) -> Tensor:
        """
        The bits moved up. A count that is negative, or the dtype's width or more, gives 0.
        """
    def less(self, /, other: ArrayLike) -> Tensor:
        """
        Whether the first is less.
        """
    def less_equal(self, /, other: ArrayLike) -> Tensor:
        """
        Whether the first is less or equal.
        """
    def lgamma(self, /) -> Tensor:
        """
        The logarithm of the gamma function's absolute value.
        """
    def log(self, /) -> Tensor:
        """
        The natural logarithm.
        """
    def log10(self, /) -> Tensor:
        """
        The logarithm to base 10.
        """
    def log1p(self, /) -> Tensor:
        """
        `log(1 + x)`, accurate near zero.
        """
    def log2(self, /) -> Tensor:
        """
        The logarithm to base 2.
        """
    def log_softmax(self, /, axis: SupportsIndex = ...) -> Tensor:
        """
        The logarithm of `softmax`, accurate where that underflows.
        """
    def logical_and(self, /, other: ArrayLike) -> Tensor:
        """
        Whether both are non-zero.
        """
    def logical_not(self, /) -> Tensor:
        """
        Whether the value is zero.
        """
    def logical_or(self, /, other: ArrayLike) -> Tensor:
        """
        Whether either is non-zero.
        """
    def logical_xor(self, /, other: ArrayLike) -> Tensor:
        """
        Whether exactly one is non-zero.
        """
    def logsumexp(self, /, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        """
        `log(sum(exp(x)))`, without overflow.
        """
    @property
    def mT(self, /) -> Tensor:
        """
        The transpose of each matrix: the last two axes are swapped.
        """
    def masked_fill(self, /, mask: ArrayLike, value: ArrayLike) -> Tensor:
        """
        The tensor with `value` wherever the mask, which broadcasts to it, is true.
        """
    def matmul(self, /, other: ArrayLike, format: str | None = None) -> Tensor:
        """
        `x @ other`, which is sparse if both are. With a `format`, the result has that.
        """
    def matvec(self, x: ArrayLike, /) -> tenuis.typing.NDArray:
        """
        `self @ x` as a new NumPy array. SciPy's solvers call it.
        """
    def max(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The largest element, or NaN if there is one.
        """
    def maximum(self, /, other: ArrayLike) -> Tensor:
        """
        The larger, or NaN if either is.
        """
    def mean(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The mean; NaN of no elements.
        """
    def median(self, /, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        """
        The middle value, or the mean of the two.
        """
    def min(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The smallest element, or NaN if there is one.
        """
    def minimum(self, /, other: ArrayLike) -> Tensor:
        """
        The smaller, or NaN if either is.
        """
    def moveaxis(self, /, source: Ints, destination: Ints) -> Tensor:
        """
        Moves some axes to new places, and keeps the order of the others.
        """
    def multiply(self, /, other: ArrayLike) -> Tensor:
        """
        The product: the `*` operator, returning its error.
        """
    @property
    def nbytes(self, /) -> int:
        """
        The bytes that its values and indices take.
        """
    @property
    def ndim(self, /) -> int:
        """
        The number of axes.
        """
    def negative(self, /) -> Tensor:
        """
        The negation: the `-` operator, returning its error.
        """
    @property
    def nnz(self, /) -> int:
        """
        The number of stored elements, as in SciPy: a block or a row counts with all that it holds.
        """
    def nonzero(self, /) -> tuple[Tensor, ...]:
        """
        The positions of the non-zero elements, as a vector for each axis.
        """
    def norm(
        self,
        /,
        p: SupportsFloat | SupportsIndex = 2.0,
        axis: Ints | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The `p`-norm of the elements: 2 is Euclid's, or Frobenius's over two axes. With ±inf it is
        the largest or smallest magnitude, and with 0 the number of non-zero elements.
        """
    def not_equal(self, /, other: ArrayLike) -> Tensor:
        """
        Whether they differ.
        """
    def one_hot(self, /, classes: SupportsIndex) -> Tensor:
        """
        A `bool` tensor with a new last axis of length `classes`, true at each element's value.
        """
    def outer(self, /, other: ArrayLike) -> Tensor:
        """
        The matrix of all products of an element of this tensor and one of `other`.
        """
    def pad(
        self,
        /,
        pad_width: SupportsGetItem[int, tuple[SupportsIndex, SupportsIndex]],
        constant_values: Number = ...,
    ) -> Tensor:
        """
        Surrounds the tensor with a value. `pad_width` has a `(before, after)` for each axis.
        """
    def permute_dims(self, /, axes: Ints) -> Tensor:
        """
        Reorders the axes: axis `i` of the result is `axes[i]`.
        """
    def pow(self, /, other: ArrayLike) -> Tensor:
        """
        The power. An integer to a negative power is an error.
        """
    def prod(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The product. Integers and `bool` give `i64`.
        """
    def prune(self, /, format: str) -> Tensor:
        """
        The matrix as `"semi_structured"` or `"semi_structured_t"`, with each group's largest
        elements.
        """
    def quantile(self, /, q: ArrayLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        """
        The value below which a share `q` of the elements lie. A list of shares gives a first axis.
        """
    def rad2deg(self, /) -> Tensor:
        """
        Radians as degrees.
        """
    def ravel(self, /) -> Tensor:
        """
        The elements as a vector, without a copy if that can be.
        """
    @property
    def real(self, /) -> Tensor:
        """
        The real part.
        """
    def reciprocal(self, /) -> Tensor:
        """
        One over the value.
        """
    def relu(self, /) -> Tensor:
        """
        The value where it is positive, else 0.
        """
    def remainder(self, /, other: ArrayLike) -> Tensor:
        """
        What `floor_divide` leaves, with the sign of the divisor.
        """
    def repeat(self, /, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
        """
        Repeats each position of an axis in place; with no axis, of the flattened tensor. There is
        one count, or one for each position.
        """
    @property
    def requires_grad(self, /) -> bool:
        """
        Whether it is a parameter or was computed from one, so that gradients flow through it.
        """
    def reshape(self, /, *shape: tenuis.typing.Ints, order: str = "C") -> Tensor:
        """
        The elements, in row-major order, under another shape. One length may be -1.
        """
    def resize(self, /, shape: Ints) -> None:
        """
        Changes the length of each axis in place. Elements keep their coordinates, and new ones are
        0.
        """
    def retain(self, /, rows: ArrayLike) -> Tensor:
        """
        Drops the entries outside the given rows, and keeps the shape.
        """
    def right_shift(self, /, other: ArrayLike) -> Tensor:
        """
        The bits moved down, keeping the sign. A count that is negative, or the dtype's width
        or more, leaves only the sign: 0 or -1.
        """
    def rmatmat(self, x: ArrayLike, /) -> tenuis.typing.NDArray:
        """
        `rmatvec` for a matrix `x`.
        """
    def rmatvec(self, x: ArrayLike, /) -> tenuis.typing.NDArray:
        """
        The conjugate transpose times `x`, as a new NumPy array. SciPy's solvers call it.
        """
    def roll(self, /, shift: Ints, axis: Ints | None = None) -> Tensor:
        """
        Shifts the positions of some axes forward, and brings those that leave back in at the
        start; with no axis, those of the flattened tensor.
        """
    def rolling_mean(self, /, window: SupportsIndex, axis: SupportsIndex = ...) -> Tensor:
        """
        The mean of each run of `window` neighbours along an axis, by default the last.
        """
    def rolling_sum(self, /, window: SupportsIndex, axis: SupportsIndex = ...) -> Tensor:
        """
        The sum of each run of `window` neighbours along an axis, by default the last.
        """
    def round(self, /, decimals: SupportsIndex = 0) -> Tensor:
        """
        The nearest number with so many decimals, and of two the even one.
        """
    def rsqrt(self, /) -> Tensor:
        """
        One over the square root.
        """
    def sampled_addmm(
        self, /, lhs: ArrayLike, rhs: ArrayLike, beta: Number = ..., alpha: Number = ...
    ) -> Tensor:
        """
        `addmm` at the stored positions of this tensor alone.
        """
    def sampled_matmul(self, /, lhs: ArrayLike, rhs: ArrayLike) -> Tensor:
        """
        `lhs @ rhs` at the stored positions of this tensor alone (SDDMM). Its values are not used.
        """
    def scatter(
        self, /, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex = ...
    ) -> Tensor:
        """
        The reverse of `take_along_axis`: the tensor with each of `values` written at its index.
        """
    def scatter_add(
        self, /, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex = ...
    ) -> Tensor:
        """
        Like `scatter`, but the values are added.
        """
    def searchsorted(
        self, /, values: ArrayLike, side: str = "left", sorter: ArrayLike | None = None
    ) -> Tensor:
        """
        The position at which each of `values` would go into this ascending vector, or into the one
        that the positions `sorter` make of it.
        """
    def segment_max(self, /, ids: ArrayLike, count: SupportsIndex) -> Tensor:
        """
        The largest of the rows of each group; see `segment_sum`. An empty group gives zeros.
        """
    def segment_mean(self, /, ids: ArrayLike, count: SupportsIndex) -> Tensor:
        """
        The mean of the rows of each group; see `segment_sum`. An empty group gives zeros.
        """
    def segment_min(self, /, ids: ArrayLike, count: SupportsIndex) -> Tensor:
        """
        The smallest of the rows of each group; see `segment_sum`. An empty group gives zeros.
        """
    def segment_sum(self, /, ids: ArrayLike, count: SupportsIndex) -> Tensor:
        """
        The sum of the rows of each of `count` groups. `ids` gives each row's group, in any order.
        """
    @property
    def shape(self, /) -> tuple[int, ...]:
        """
        The length of each axis.
        """
    def sigmoid(self, /) -> Tensor:
        """
        `1 / (1 + exp(-x))`.
        """
    def sign(self, /) -> Tensor:
        """
        -1, 0 or 1, or `z / |z|` for a complex number.
        """
    def signbit(self, /) -> Tensor:
        """
        Whether the sign bit is set, as it is in -0.0.
        """
    def silu(self, /) -> Tensor:
        """
        `x` times its sigmoid.
        """
    def sin(self, /) -> Tensor:
        """
        The sine.
        """
    def sinh(self, /) -> Tensor:
        """
        The hyperbolic sine.
        """
    @property
    def size(self, /) -> int:
        """
        The number of elements, stored or not.
        """
    def softmax(self, /, axis: SupportsIndex = ...) -> Tensor:
        """
        `exp(x)`, scaled to sum to 1 along an axis, by default the last.
        """
    def softplus(self, /) -> Tensor:
        """
        `log(1 + exp(x))`, without overflow.
        """
    def sort(
        self, /, axis: SupportsIndex = ..., descending: bool = False, stable: bool = True
    ) -> Tensor:
        """
        A new tensor with the elements in order along an axis, by default the last.
        """
    @property
    def sparse_dim(self, /) -> int:
        """
        The number of sparse axes.
        """
    def sparse_log_softmax(self, /, axis: SupportsIndex = ...) -> Tensor:
        """
        The logarithm of `sparse_softmax`, at the stored entries.
        """
    def sparse_mask(self, /, mask: ArrayLike) -> Tensor:
        """
        This tensor, which broadcasts, at the stored positions of `mask`, in the mask's format.
        """
    def sparse_softmax(self, /, axis: SupportsIndex = ...) -> Tensor:
        """
        The softmax of the stored entries along an axis, by default the last. Absent ones stay
        absent.
        """
    def split(
        self,
        /,
        indices_or_sections: SupportsIndex | SupportsGetItem[int, SupportsIndex],
        axis: SupportsIndex = 0,
    ) -> list[Tensor]:
        """
        Cuts an axis as NumPy does: into so many equal parts, or at each of some positions.
        """
    def sqrt(self, /) -> Tensor:
        """
        The square root.
        """
    def square(self, /) -> Tensor:
        """
        The square.
        """
    def squeeze(self, /, axis: Ints | None = None) -> Tensor:
        """
        Removes axes of length 1: those given, or all that there are.
        """
    def std(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        ddof: SupportsIndex = 0,
        keepdims: bool = False,
        correction: SupportsFloat | SupportsIndex | None = None,
    ) -> Tensor:
        """
        The standard deviation: the square root of `var`.
        """
    def stored(self, /) -> int:
        """
        The number of stored entries, blocks or rows.
        """
    def subtract(self, /, other: ArrayLike) -> Tensor:
        """
        The difference: the `-` operator, returning its error.
        """
    def sum(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """
        The sum, added up pairwise. Integers and `bool` give `i64`.
        """
    def swapaxes(self, /, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor:
        """
        Swaps two axes.
        """
    def take(self, /, indices: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
        """
        The slices at `indices` along an axis; with no axis, the elements of the flattened tensor.
        """
    def take_along_axis(self, /, indices: ArrayLike, axis: SupportsIndex = ...) -> Tensor:
        """
        `out[i, j] = x[i, indices[i, j]]` for axis 1. The default axis is the last.
        """
    def tan(self, /) -> Tensor:
        """
        The tangent.
        """
    def tanh(self, /) -> Tensor:
        """
        The hyperbolic tangent.
        """
    def tile(self, /, repetitions: Ints) -> Tensor:
        """
        Repeats the whole tensor so many times along each axis, matched from the last.
        """
    def to_bsc(self, /, block: tuple[SupportsIndex, SupportsIndex]) -> Tensor:
        """
        The tensor as columns of blocks that have so many rows and columns.
        """
    def to_bsr(self, /, block: tuple[SupportsIndex, SupportsIndex]) -> Tensor:
        """
        The tensor as rows of blocks that have so many rows and columns.
        """
    def to_coo(self, /) -> Tensor:
        """
        The tensor as entries with their coordinates.
        """
    def to_csc(self, /) -> Tensor:
        """
        The tensor as compressed sparse columns.
        """
    def to_csr(self, /) -> Tensor:
        """
        The tensor as compressed sparse rows.
        """
    def to_dense(self, /) -> Tensor:
        """
        The tensor with its zeros filled in.
        """
    def to_device(self, /, device: str) -> Tensor:
        """
        The tensor on a device: a copy, unless it is there already.
        """
    def to_format(self, /, format: str, dense_dim: SupportsIndex | None = None) -> Tensor:
        """
        The tensor in a format such as `"csr"` or `"bsr 2x2"`, whose last `dense_dim` axes are
        dense.
        """
    def to_numpy(self, /, *, copy: bool = False) -> tenuis.typing.NDArray:
        """
        The tensor as a NumPy array, with any zeros filled in; `bfloat16` becomes `float32`.

        The array shares a dense tensor's memory and is read-only, unless `copy` is true. It stays
        as it is when the tensor changes.
        """
    def to_row_sparse(self, /) -> Tensor:
        """
        The tensor as some whole slices along axis 0.
        """
    def to_scipy(self, /, *, copy: bool = False) -> typing.Any:
        """
        The tensor as a SciPy sparse array, in its own format if SciPy has that, and else as CSR or
        COO.

        The indices are copied. The values are shared and read-only, unless `copy` is true.
        """
    def to_semi_structured(self, /) -> Tensor:
        """
        The matrix as two of every four elements along each row.
        """
    def tolist(self, /) -> typing.Any:
        """
        The elements as nested lists of Python numbers.
        """
    def top_k(self, /, k: SupportsIndex, axis: SupportsIndex = ...) -> tuple[Tensor, Tensor]:
        """
        The `k` largest elements along an axis, by default the last, and their positions.
        """
    def trace(self, /) -> Tensor:
        """
        The sum of the main diagonal of the last two axes.
        """
    def transpose(self, /, *axes: tenuis.typing.Ints | None) -> Tensor:
        """
        Reorders the axes as in NumPy: axis `i` of the result is `axes[i]`. With none, reverses
        them.
        """
    def transposed_matmul(self, /, other: ArrayLike) -> Tensor:
        """
        `x.T @ other` as a row-sparse tensor, at a cost that the number of columns plays no part in.
        """
    def trigamma(self, /) -> Tensor:
        """
        The derivative of `digamma`.
        """
    def tril(self, /, k: SupportsIndex = 0) -> Tensor:
        """
        Zeroes the elements above diagonal `k`.
        """
    def triu(self, /, k: SupportsIndex = 0) -> Tensor:
        """
        Zeroes the elements below diagonal `k`.
        """
    def trunc(self, /) -> Tensor:
        """
        Rounds towards zero.
        """
    def values(self, /) -> Tensor:
        """
        The stored values, without a copy. Duplicates are added up first.
        """
    def var(
        self,
        /,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        out: Any | None = None,
        ddof: SupportsIndex = 0,
        keepdims: bool = False,
        correction: SupportsFloat | SupportsIndex | None = None,
    ) -> Tensor:
        """
        The variance: the squared distances from the mean, summed, over their count less `ddof`,
        which the Array API standard calls `correction`.
        """
    def where(self, /, x1: ArrayLike, x2: ArrayLike) -> Tensor:
        """
        `x1` where the condition is true, and `x2` elsewhere.
        """
    def with_values(self, /, values: ArrayLike) -> Tensor:
        """
        The same pattern with other values, in the order of `values()`. Gradients flow to them.
        """

@final
class _Rows:
    """
    An iterator over the slices of a tensor along its first axis.
    """
    def __iter__(self, /) -> _Rows: ...
    def __next__(self, /) -> Tensor: ...

@final
class no_grad:
    """
    Inside `with no_grad():` this thread records nothing, and may assign to parameters.
    `@no_grad()` does that for each call of a function.
    """
    def __call__(self, /, function: tenuis.typing.Function) -> tenuis.typing.Function: ...
    def __enter__(self, /) -> None: ...
    def __exit__(self, /, *_exception: object) -> None: ...
    def __new__(cls, /) -> no_grad: ...

def _after_fork_in_child() -> None:
    """
    Tells the kernels that their threads are gone.
    """

def _after_fork_in_parent() -> None:
    """
    Lets the parent's calls go on.
    """

def _before_fork() -> None:
    """
    Holds back new calls, and waits for those of other threads to end.
    """

def _from_bfloat16_bits(bits: Any) -> Tensor:
    """
    A `bfloat16` tensor on the memory of an `int16` array.
    """

def asarray(
    obj: tenuis.typing.ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
    format: str | None = None,
) -> Tensor:
    """
    A tensor from a NumPy array, a SciPy sparse array, nested lists, or anything with DLPack.

    Dense elements and sparse values are shared where their dtype allows, so later changes to them
    show in the tensor, which never writes to them. `copy=True` copies them, and `copy=False`
    refuses to. The indices of a sparse array are always copied.
    """

def from_parts(
    format: str,
    shape: Ints,
    values: ArrayLike,
    indices: ArrayLike | None = None,
    indptr: ArrayLike | None = None,
) -> Tensor:
    """
    A tensor from the parts of a format, such as `"csr"`, which are checked.

    Indices may be in any order, and repeated ones add up. They are copied, and the values are
    shared. Blocks have the shape that `values` gives them. No gradient flows to the values: for
    that, see `from_coordinates` and `with_values`.
    """

def grad(y: ArrayLike, wrt: Arrays) -> list[Tensor]:
    """
    The gradient of the single number `y` with respect to each tensor of the list `wrt`.

    Unlike `backward` it frees nothing, takes intermediate results as well as parameters, can be
    differentiated again, and works in compiled functions.
    """

def param(value: ArrayLike, /, dtype: DTypeLike | None = None) -> Tensor:
    """
    A new parameter with a copy of `value`: a tensor that gradients are taken for, and that
    optimizers update. It keeps its identity through their steps, and through assignments under
    `no_grad`.
    """
