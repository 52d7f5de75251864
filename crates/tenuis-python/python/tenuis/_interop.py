"""The arrays of other libraries as tensors, and back. No library but NumPy is imported for that."""

from __future__ import annotations

import sys
from contextlib import suppress
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from tenuis import _native, tables
from tenuis._native import Tensor, _from_bfloat16_bits, asarray, from_parts, param
from tenuis._native.join import stack

if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType

    from tenuis.typing import DType, NDArray

#: The unsigned integers that have no dtype of their own are widened, as in Rust.
_WIDER = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}

#: The method of its right operand that an operator of NumPy's stands for.
REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}

#: Our names for those of NumPy's functions that have another.
_RENAMED = {"absolute": "abs", "conjugate": "conj", "invert": "bitwise_not", "power": "pow"}

#: The operators for which a SciPy matrix tries to make an array of its right operand.
_TRYING = {f"__{it}__" for it in ("matmul", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge")}


def to_tensor(source: Any) -> Tensor:
    """Anything but a tensor or a plain NumPy array, which the native module takes by itself."""
    if isinstance(source, list | tuple | int | float | complex | range):
        return from_lists(source)
    if (scipy := sys.modules.get("scipy.sparse")) and scipy.issparse(source):
        return _from_scipy(source)
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame):
        return _from_frame(source)
    if isinstance(source, _native.random.Distribution):
        raise TypeError("this is a distribution; call its `sample` for a tensor")
    if (masked := sys.modules.get("numpy.ma")) and masked.is_masked(source):
        raise TypeError("a tensor has no mask; call `filled` first")
    if (torch := sys.modules.get("torch")) and isinstance(source, torch.Tensor):
        if source.requires_grad:
            raise TypeError("PyTorch's gradients do not flow through a tensor; call `detach` first")
        # PyTorch may only note that a view is negated or conjugated, and DLPack has no such mark.
        source = source.resolve_neg().resolve_conj()
        if source.dtype is torch.bfloat16:
            # NumPy, which reads DLPack for us, knows only the bits.
            return _from_bfloat16_bits(np.from_dlpack(source.view(torch.int16)))
    # If the dtype is NumPy's, as JAX's is, NumPy knows the array even where its DLPack does not.
    if hasattr(source, "__dlpack__") and not isinstance(getattr(source, "dtype", None), np.dtype):
        array = np.from_dlpack(source)
    else:
        array = np.asarray(source)
    if array.dtype.name == "bfloat16":
        return _from_bfloat16_bits(np.require(array, requirements="A").view(np.int16))
    plain = _plain(array, source)
    # A copy that was made here is nobody's to change, so the tensor need not look out for that.
    is_fresh = plain is not source and plain.base is None
    return asarray(plain, copy=is_fresh or None)


def from_lists(source: Any, dtype: DType | None = None) -> Tensor:
    """Numbers, or nested lists of those. Tensors among them keep their gradients."""
    if isinstance(source, list | tuple) and _has_tensors(source):
        return stack(source)
    try:
        return asarray(_plain(np.asarray(source, dtype), source), copy=True)
    except OverflowError as error:
        raise ValueError(str(error)) from None


def _has_tensors(items: Sequence[object]) -> bool:
    types = set(map(type, items))
    if types.isdisjoint((list, tuple)):
        return Tensor in types
    return Tensor in types or any(_has_tensors(it) for it in items if isinstance(it, list | tuple))


def _plain(array: NDArray, source: object) -> NDArray:
    """The array in a dtype, a byte order and an alignment that can be borrowed."""
    name = array.dtype.name
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"a tensor holds numbers, but this {type(source).__name__} has {name}")
    if name == "uint64" and array.size and array.max() >= 2**63:
        raise ValueError(f"{array.max()} does not fit an array of int64")
    dtype = np.dtype(_WIDER.get(name, name))
    is_even = all(step % array.itemsize == 0 for step in array.strides)
    if not (array.dtype == dtype and array.flags.aligned and is_even):
        array = np.array(array, dtype, order="C")
    # The machine's own byte order may be spelled out, as in `<f8`, and a cast keeps that.
    return array if array.dtype.byteorder in "=|" else array.view(dtype)


def _from_scipy(matrix: Any) -> Tensor:
    if matrix.format in ("csr", "csc", "bsr") and matrix.ndim == 2:
        # SciPy allows spare room after the last entry.
        end = matrix.indptr[-1]
        parts = matrix.data[:end], matrix.indices[:end], matrix.indptr
        tensor = from_parts(matrix.format, matrix.shape, *parts)
        # SciPy's `eliminate_zeros` moves the other values in place, away from our indices.
        return tensor.copy() if tensor.is_borrowed and not tensor.values().all() else tensor
    if matrix.format != "coo" and matrix.ndim == 2:
        return _from_scipy(matrix.tocsr()).copy()
    entries = matrix.tocoo()
    return from_parts("coo", entries.shape, entries.data, np.stack(entries.coords))


def _from_frame(frame: Any) -> Tensor:
    """NumPy would make objects of columns that differ in kind, and fill in sparse ones."""
    if others := [name for name, it in frame.dtypes.items() if it.kind not in "biufc"]:
        raise TypeError(f"a tensor holds numbers, but the columns {others} do not")
    if frame.size and all(getattr(it, "fill_value", None) == 0 for it in frame.dtypes):
        return asarray(frame.sparse.to_coo(), format="csr")
    array = frame.to_numpy()
    if array.dtype == object:
        columns = [column.to_numpy() for _, column in frame.items()]
        if any(it.dtype == object for it in columns):
            raise ValueError("a tensor has no missing values; call `fillna` first")
        return asarray(np.stack(columns, 1), copy=True)
    return asarray(array)


def id_text(id: Any) -> str:
    """An id that is no text, as a CSV file would have it."""
    pandas = sys.modules.get("pandas")
    if id is None or (pandas and id is pandas.NA) or (isinstance(id, float) and isnan(id)):
        return ""
    # pandas makes floats of a column of integers that has a gap.
    is_whole = isinstance(id, float) and id.is_integer() and abs(id) < 2**53
    if is_whole or hasattr(id, "__index__") and not isinstance(id, bool):
        return str(int(id) if is_whole else id.__index__())
    raise TypeError(f"an id is text or a whole number, but one is {id!r}")


def apply_ufunc(ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """A function of a sparse tensor is ours to compute. All else is NumPy's, `array += tensor` too."""
    is_call = method == "__call__" and not options
    if is_call and any(type(it) is Tensor and it.is_sparse for it in inputs):
        own = _RENAMED.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))
        for family in _native.unary, _native.binary, _native.products:
            if getattr(np, ufunc.__name__, None) is ufunc and hasattr(family, own):
                return getattr(family, own)(*inputs)
    if Tensor in map(type, inputs[:1] if method == "at" else options.get("out", ())):
        raise TypeError(f"NumPy's {ufunc.__name__} cannot write to a tensor; assign its result")

    def plain(it: Any) -> Any:
        return np.asarray(it) if type(it) is Tensor else it

    options = {key: plain(it) for key, it in options.items()}
    return getattr(ufunc, method)(*map(plain, inputs), **options)


def is_tried_as_operand() -> bool:
    """Whether it is an operator of a SciPy matrix that asks for a tensor's array, in a place where
    it leaves the work to an operand that has none. SciPy has no protocol for that."""
    frame: FrameType | None = sys._getframe(1)
    if not frame or "object_" not in frame.f_code.co_names:
        return False
    while frame and frame.f_globals.get("__name__", "").startswith("scipy.sparse._"):
        if frame.f_code.co_name in _TRYING:
            # The `*` of the older classes is their matrix product.
            return str(frame.f_globals["__name__"]) != "scipy.sparse._matrix"
        frame = frame.f_back
    return False


def to_scipy(tensor: Tensor, copy: bool) -> Any:
    from scipy import sparse

    tensor = tensor.detach()
    if tensor.dtype in ("bfloat16", np.float16):
        tensor = tensor.astype(np.float32)
    if tensor.ndim != 2 or tensor.format == "coo":
        tensor = tensor.to_format("coo", dense_dim=0)
    elif tensor.format == "bsc" and tensor.blocksize:
        tensor = tensor.to_bsr(tensor.blocksize)
    elif tensor.format not in ("csr", "csc", "bsr"):
        tensor = tensor.to_csr()
    values, indices = tensor.values().to_numpy(copy=copy), tensor.indices().to_numpy(copy=True)
    if tensor.format == "coo":
        matrix = sparse.coo_array((values, tuple(indices)), tensor.shape)
    else:
        parts = values, indices, tensor.indptr().to_numpy(copy=True)
        matrix = getattr(sparse, f"{tensor.format}_array")(parts, tensor.shape)
    # Otherwise SciPy would sort the values in place before some operations.
    matrix.has_canonical_format = True
    return matrix


def to_dlpack(tensor: Tensor, *, copy: bool | None = None, **options: Any) -> Any:
    if tensor.is_sparse:
        raise BufferError("DLPack has no sparse formats; use `to_dense` or `to_scipy`")
    if copy is False and tensor.device != "cpu":
        raise BufferError(f"a tensor on {tensor.device} is copied to be lent, but `copy` is False")
    # PyTorch overlooks that the memory is marked as read-only.
    if not copy and sys._getframe(1).f_globals.get("__name__", "").startswith("torch."):
        with suppress(RuntimeError):  # Another thread is reading the tensor.
            tensor._expect_writes(copy is None)

    def export(array: NDArray) -> Any:
        # The first version cannot mark memory as read-only, and PyTorch takes no reversed axes.
        is_old = (options.get("max_version") or (0, 0)) < (1, 0)
        must_copy = is_old or min(array.strides, default=0) < 0
        return array.__dlpack__(copy=True if must_copy and copy is None else copy, **options)

    return tensor._lend_bits(export) if tensor.dtype == "bfloat16" else export(tensor.to_numpy())


def reduce(tensor: Tensor) -> tuple[Any, ...]:
    """A pickle has NumPy arrays, so that protocol 5 can pass them out of band."""
    if _native.tables.rows(tensor) is not None:
        return tables._reduce(tensor)
    parts = [None if part is None else part.to_numpy() for part in tensor._parts()]
    facts = tensor.format, tensor.shape, str(tensor.dtype), tensor.device, tensor.is_param
    return rebuild, (1, *facts, *parts)


def rebuild(version: int, *fields: Any) -> Tensor:
    """Pickles name this function, so it stays here and reads every version."""
    if version != 1:
        raise ValueError(f"this tensor was pickled in version {version}; upgrade tenuis to read it")
    format, shape, dtype, device, is_param, values, indices, indptr = fields
    tensor = from_parts(format, shape, asarray(values, dtype, copy=True), indices, indptr)
    tensor = tensor.to_device(device)
    return param(tensor) if is_param else tensor
