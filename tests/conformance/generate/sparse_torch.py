"""torch.sparse. Each result is checked against the same operation on the densified inputs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from common import INF, NAN, Array, Json, Shape, Suite, array, close, reason, wrap
from torch import Tensor as T
from torchutil import LAYOUT, SOURCE, from_torch, numpy, tensor, to_torch

COMPRESSED = ["csr", "csc", "bsr", "bsc"]
SPARSE = ["coo"] + COMPRESSED
UNARY = {
    n: getattr(torch, n)
    for n in [
        "abs",
        "asin",
        "asinh",
        "atan",
        "atanh",
        "ceil",
        "floor",
        "log1p",
        "neg",
        "round",
        "sin",
        "sinh",
        "sign",
        "sgn",
        "signbit",
        "tan",
        "tanh",
        "trunc",
        "expm1",
        "sqrt",
        "angle",
        "isinf",
        "isposinf",
        "isneginf",
        "isnan",
        "erf",
        "erfinv",
        "square",
        "rad2deg",
        "deg2rad",
    ]
} | {"conj": torch.conj_physical}


def convert(x: T, format: str, **kw: Any) -> T:
    if format == "dense":
        return x.to_dense()
    return (
        x.to_sparse(kw["sparse_dim"])
        if "sparse_dim" in kw
        else x.to_sparse(layout=LAYOUT[format], **kw)
    )


def build(make: Callable[..., T], *parts: T, shape: list | None) -> T:
    return make(*parts, *([] if shape is None else [shape]), check_invariants=True)


def total(x: T, axes: list | None, keepdims: bool) -> T:
    if x.is_sparse:
        return torch.sparse.sum(x, axes)
    return x.sum() if axes is None else x.sum(axes, keepdim=keepdims)


def addmm(c: T, x: T, y: T, **kw: float) -> T:
    return (torch.sparse.addmm if x.is_sparse and c.layout == torch.strided else torch.addmm)(
        c, x, y, **kw
    )


def matmul(x: T, y: T) -> T:
    if x.ndim == y.ndim == 3:
        return torch.bmm(x, y)
    return torch.sparse.mm(x, y) if x.is_sparse and y.ndim == 2 else x @ y


OPS: dict[str, Callable[..., T]] = (
    UNARY
    | {
        f"make_{f}": lambda *p, shape, f=f: build(
            getattr(torch, f"sparse_{f}_tensor"), *p, shape=shape
        )
        for f in SPARSE
    }
    | {
        "convert": convert,
        "coalesce": T.coalesce,
        "add": torch.add,
        "sub": torch.sub,
        "mul": torch.mul,
        "sum": total,
        "matmul": matmul,
        "addmm": addmm,
        "smm": torch.smm,
        "hspmm": torch.hspmm,
        "sspaddmm": torch.sspaddmm,
        "sparse_mask": T.sparse_mask,
        "sampled_addmm": torch.sparse.sampled_addmm,
        "mul_scalar": lambda x, scalar, reverse: x * scalar,
        "div_scalar": lambda x, scalar, reverse: x / scalar,
        "pow_scalar": lambda x, scalar, reverse: x**scalar,
        "floor_divide_scalar": lambda x, scalar, reverse: x // scalar,
        "index": lambda x, index: x[tuple(slice(*i) if isinstance(i, list) else i for i in index)],
        "select": lambda x, axis, index: x.select(axis, index),
        "take": lambda x, picks, axis: x.index_select(axis, picks),
        "narrow": lambda x, axis, start, length: x.narrow_copy(axis, start, length),
        "concat": lambda *xs, axis: torch.cat(xs, axis),
        "stack": lambda *xs, axis: torch.stack(xs, axis),
        "transpose": lambda x, axes: x.transpose(*axes),
        "permute": lambda x, axes: x.permute(axes),
        "unsqueeze": lambda x, axis: x.unsqueeze(axis),
        "sparse_softmax": lambda x, axis: torch.sparse.softmax(x, axis),
        "sparse_log_softmax": lambda x, axis: torch.sparse.log_softmax(x, axis),
    }
)
S = Suite("sparse_torch", SOURCE)
m, n, k = S.dims(3)
BLOCK = [[2, 1], [1, 2], [2, 2]][S.seed % 3]


def pattern(x: Array) -> T:
    return tensor(replace(x, values=np.ones(x.values.shape)).dense() != 0)


def on_dense(op: str, xs: list[Array], ts: list[T], attrs: dict) -> T:
    """What `op` means, computed on the dense tensors `ts` that stand for `xs`."""
    if op in ("convert", "coalesce"):
        return ts[0]
    if op.endswith("softmax"):
        keep = pattern(xs[0])
        return getattr(torch, op[7:])(ts[0].where(keep, -1e30), attrs["axis"]).where(keep, 0)
    if op == "sparse_mask":
        return ts[0].where(pattern(xs[1]), 0)
    if op == "sampled_addmm":
        return (attrs["beta"] * ts[0] + attrs["alpha"] * ts[1] @ ts[2]).where(pattern(xs[0]), 0)
    return OPS[{"smm": "matmul", "hspmm": "matmul", "sspaddmm": "addmm"}.get(op, op)](*ts, **attrs)


def canonical(op: str, t: T) -> Array:
    """Coalesce COO results and sort the indices of compressed ones."""
    out = from_torch(t)
    if out.format == "coo":
        return from_torch(to_torch(replace(out, coalesced=False)).coalesce())
    if out.indptr is not None and out.indptr.ndim == 1:
        if not np.array_equal(out.indices, out.sorted().indices):
            print(f"UNSORTED indices from {op} ({out.format})")
        out = out.sorted()
    to_torch(out)
    return out


def case(op: str, *given: Any, error: str | None = None, **attrs: Any) -> None:
    xs = [wrap(x) for x in given]
    ts, builds = [to_torch(x) for x in xs], op.startswith("make_")
    want = (
        None if error or builds else numpy(on_dense(op, xs, [tensor(x.dense()) for x in xs], attrs))
    )
    try:
        result = OPS[op](*ts, **attrs)
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        if error:
            return S.emit(op, xs, attrs, error=error)
        if want is None:
            return S.drop(op, xs, attrs, reason(e))
        print(
            "VIA DENSE",
            op,
            *(f"{x.format}{len(x.shape)}:{x.dtype}" for x in xs),
            attrs,
            reason(e)[:90],
        )
        return S.emit(op, xs, attrs, [want], via_dense=True)
    if error:
        return S.drop(op, xs, attrs, "accepted")
    try:
        out = from_torch(result) if builds else canonical(op, result)
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        return S.drop(op, xs, attrs, "invalid result: " + reason(e))
    if want is not None and not close(out, want):
        return S.drop(
            op, xs, attrs, f"differs from dense: {out.dense().ravel()[:6]} vs {want.ravel()[:6]}"
        )
    S.emit(op, xs, attrs, [out])


def masked(grad: T, like: T) -> Array:
    return from_torch(grad if like.layout == torch.strided else grad.sparse_mask(like.detach()))


def gradient(op: str, *given: Any, **attrs: Any) -> None:
    """Gradients of sum(cotangent * dense(output)); a sparse input gets its own pattern."""
    xs = [wrap(x) for x in given]
    ts = [
        to_torch(x).requires_grad_(x.dtype == "f64" and (op, i) != ("sparse_mask", 1))
        for i, x in enumerate(xs)
    ]
    ds = [tensor(x.dense()).requires_grad_(t.requires_grad) for x, t in zip(xs, ts)]
    want = on_dense(op, xs, ds, attrs)
    cot = tensor(S.rand(want.shape, "f64"))
    want.backward(cot)
    try:
        result = OPS[op](*ts, **attrs)
        out = canonical(op, result)
        result.backward(cot if out.format == "dense" else cot.sparse_mask(to_torch(out)))
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        print("VIA DENSE gradient", op, *(x.format for x in xs), reason(e))
        grads = [masked(d.grad, t) if t.requires_grad else None for t, d in zip(ts, ds)]
        return S.emit(
            op, xs, attrs, [numpy(want)], cotangents=[numpy(cot)], grads=grads, via_dense=True
        )
    grads = []
    for x, t, d in zip(xs, ts, ds):
        got = None
        if t.requires_grad:
            got, keep = t.grad.to_dense(), pattern(x)
            if not close(numpy(got * keep), numpy(d.grad * keep)):
                return S.drop(op, xs, attrs, "gradient differs from dense")
            if got[~keep].any():
                print("UNMASKED gradient", op, *(y.format for y in xs), t.grad.layout)
            got = masked(got, t)
        grads.append(got)
    S.emit(op, xs, attrs, [out], cotangents=[numpy(cot)], grads=grads)


def messy(shape: Shape, dense: Shape = (), dtype: str = "f64", scale: float = 1.0) -> Array:
    """Unsorted COO with duplicate coordinates."""
    idx = np.array([S.rng.integers(0, d, 3) for d in shape])[:, [0, 1, 2, 0, 1]]
    return Array("coo", (*shape, *dense), S.rand((5, *dense), dtype, scale), idx, coalesced=False)


def make(
    fmt: str,
    shape: Shape,
    batch: Shape = (),
    dense: Shape = (),
    dtype: str = "f64",
    nnz: int = 3,
    block: Shape = BLOCK,
    scale: float = 1.0,
) -> Array:
    """Canonical array with `nnz` entries or blocks per batch, placed differently in each."""
    if fmt == "dense":
        return wrap(S.rand((*batch, *shape, *dense), dtype))
    unit = block if fmt[0] == "b" else [1] * len(shape)
    grid = [d // u for d, u in zip(shape, unit)]
    keep = [
        np.kron(S.rng.permutation(np.prod(grid)).reshape(grid) < nnz, np.ones(unit, bool))
        for _ in np.ndindex(*batch)
    ]
    x = S.rand((*batch, *shape, *dense), dtype, scale)
    x[~np.reshape(keep, (*batch, *shape))] = 0
    kw = (
        {"sparse_dim": x.ndim - len(dense)}
        if fmt == "coo"
        else dict(dense_dim=len(dense), **blocks(fmt, block))
    )
    return from_torch(convert(tensor(x), fmt, **kw))


def blocks(fmt: str, block: Shape = BLOCK) -> dict:
    return {"blocksize": list(block)} if fmt[0] == "b" else {}


def constructors() -> None:
    for x, given in product(
        [messy((m,)), messy((m, n), dtype="i64"), messy((m, n), (2,))], [False, True]
    ):
        case("make_coo", x.indices, x.values, shape=list(x.shape) if given else None)
    case("make_coo", np.zeros((2, 0), np.int64), S.rand((0,)), shape=[m, n])
    for coordinates, values in [
        ([[0, m], [0, 0]], (2,)),
        ([[0, -1], [0, 0]], (2,)),
        ([[0, 1], [0, 0]], (3,)),
        ([[0, 1]], (2,)),
        ([[0, 1]], (2, n + 1)),
        ([[0], [0], [0]], (1,)),
    ]:
        case("make_coo", array(coordinates, "i64"), S.rand(values), shape=[m, n], error="format")
    for fmt in COMPRESSED:
        op, cell = f"make_{fmt}", (2, 2) if fmt[0] == "b" else ()
        for batch, dense, given in [
            ((), (), False),
            ((), (), True),
            ((2,), (), False),
            ((2,), (2,), True),
        ]:
            x = make(fmt, (4, 4), batch, dense)
            case(op, x.indptr, x.indices, x.values, shape=list(x.shape) if given else None)
        shape = [d * (2 if cell else 1) for d in ([2, 3] if fmt[-1] == "r" else [3, 2])]
        for ptr, idx in [
            ([1, 1, 2], [0, 1]),
            ([0, 1, 1], [0, 1]),
            ([0, 3, 2], [0, 1]),
            ([0, 2], [0, 1]),
            ([0, 2, 2], [1, 0]),
            ([0, 2, 2], [1, 1]),
            ([0, 1, 2], [0, 3]),
            ([0, 1, 2], [-1, 0]),
            ([0, 1, 1], [0]),
        ]:
            case(
                op,
                array(ptr, "i64"),
                array(idx, "i64"),
                S.rand((2, *cell)),
                shape=shape,
                error="format",
            )
        case(
            op,
            array([[0, 1, 2], [0, 1, 1]], "i64"),
            array([[0, 1], [0, 1]], "i64"),
            S.rand((2, 2, *cell)),
            shape=[2, *shape],
            error="format",
        )
        if cell:
            case(
                op,
                array([0, 1, 1], "i64"),
                array([0], "i64"),
                S.rand((1, 2, 2)),
                shape=[5, 5],
                error="format",
            )


def conversions() -> None:
    for x in [
        messy((m,)),
        messy((m, n, k)),
        messy((m, n), (2,)),
        make("coo", (m, n), nnz=0),
        *(messy((m, n), dtype=d) for d in ["bool", "u8", "i32", "f16", "bf16", "f32", "c64"]),
        Array("coo", (m,), array([k, 1, -k]), array([[1, 0, 1]], "i64"), coalesced=False),
    ]:
        case("coalesce", x)
        case("convert", x, format="dense")
    for (batch, dense), p, q in product([((), ()), ((2,), ()), ((), (2,))], LAYOUT, LAYOUT):
        shape = (4, 2 * m) if not batch + dense else (4, 2) if S.seed % 2 else (2, 4)
        if p != q:
            x = make("csr" if p == "dense" else p, shape, batch, dense, "f32")
            if batch:  # whole 2x2 tiles give each batch the same entry count in every format
                tiles = tensor(make("bsr", shape, batch, dtype="f32", nnz=1, block=[2, 2]).dense())
                x = from_torch(convert(tiles, p, **blocks(p)))
            kw = blocks(q)
            if p == "dense" and q != "dense":
                kw |= {"sparse_dim": len(batch) + 2} if q == "coo" else {"dense_dim": len(dense)}
            case("convert", x.dense() if p == "dense" else x, format=q, **kw)
    for fmt in COMPRESSED:
        case("convert", messy((4, 4)), format=fmt, **blocks(fmt))
        case("convert", np.zeros((2, 4)), format=fmt, **blocks(fmt))
        case("convert", make(fmt, (2, 2), (2, 2), (2,), nnz=1), format="dense")
        case(
            "convert",
            array([[[1, 0], [0, 0]], [[1, 0], [0, 1]]]),
            format=fmt,
            error="format",
            **blocks(fmt, [1, 1]),
        )
        case("convert", S.rand((m,)), format=fmt, error="shape", **blocks(fmt, [1, 1]))
    for dims in (1, 2, 3):
        case("convert", S.thin((m, 2, 2)), format="coo", sparse_dim=dims)
    case("convert", array([[0, NAN], [-0.0, INF]]), format="csr")
    case("convert", S.thin((3, 4)), format="bsr", blocksize=[2, 2], error="shape")


def structure() -> None:
    every = [None] * 3
    for x in (messy((m, n), (2,)), make("coo", (m, n, 2), nnz=5)):
        for index in (
            [1],
            [1, 0],
            [1, 0, 1],
            [-1, every, 0],
            [1, 0, [1, None, None]],
            [[0, 2, None]],
            [every, every, [0, 2, 2]],
        ):
            case("index", x, index=index)
        for axis in range(3):
            case("select", x, axis=axis, index=-1)
            case("take", x, array([1, 0, 1], "i64"), axis=axis)
            case("narrow", x, axis=axis, start=1, length=x.shape[axis] - 1)
            case("concat", x, replace(x, values=x.values + 4), axis=axis)
            case("stack", x, replace(x, values=x.values + 4), axis=axis)
        for axis in (0, 2, 3):
            case("unsqueeze", x, axis=axis)
        for pair in ([0, 1], [0, 2]):
            case("transpose", x, axes=pair)
        case("permute", x, axes=[1, 0, 2])
        for axes in (None, [0], [1], [2], [0, 1], [0, -1]):
            case("sum", x, axes=axes, keepdims=False)
        for op, axis in product(["sparse_softmax", "sparse_log_softmax"], range(3)):
            case(op, x, axis=axis)
    x = messy((m, n))
    case("take", x, array([], "i64"), axis=0)
    case("concat", x, messy((k, n)), make("coo", (1, n), nnz=0), axis=0)
    case("select", x, axis=0, index=m, error="index")
    case("take", x, array([n], "i64"), axis=1, error="index")
    case("narrow", x, axis=0, start=1, length=m, error="index")
    case("concat", x, messy((m, k)), axis=0, error="shape")
    case("transpose", x, axes=[0, 2], error="axis")
    zero = Array(
        "coo",
        (3, 3),
        array([0, m, 1000, 1001], "f64"),
        array([[0, 0, 2, 2], [0, 2, 0, 1]], "i64"),
        None,
        True,
    )
    for op in ("sparse_softmax", "sparse_log_softmax"):
        case(op, zero, axis=1)
    for fmt in COMPRESSED:
        x, batched = make(fmt, (4, 2 * m)), make(fmt, (2, 4), (2,))
        case("transpose", x, axes=[0, 1])
        case("transpose", batched, axes=[-2, -1])
        case("transpose", make(fmt, (2, 4), dense=(2,)), axes=[0, 1])
        case("select", batched, axis=0, index=1)
        case("sum", x, axes=None, keepdims=False)
        for axis in (0, 1):
            case("select", x, axis=axis, index=1)
            case("sum", x, axes=[axis], keepdims=True)


def elementwise() -> None:
    special = array([NAN, INF, -INF, 0, -0.0, 1, -1, 2.5, -m / 8], "f32")
    for i, op in enumerate(UNARY):
        scale = 0.125 if op in ("asin", "atanh", "erfinv") else 1.0
        case(op, messy((m, n), scale=scale))
        values = (
            special[1:] if op in ("sign", "sgn") else special
        )  # torch and NumPy differ on the sign of NaN
        case(op, Array("coo", (10,), values, np.arange(1, len(values) + 1)[None], coalesced=True))
        for fmt in (COMPRESSED[(i + S.seed) % 4], COMPRESSED[(i + S.seed + 2) % 4]):
            case(op, make(fmt, (2, 4), dtype="f32", nnz=2, scale=scale))
    for op in ["abs", "sgn", "angle", "conj", "sqrt", "neg"]:
        case(op, messy((m, n), dtype="c128"))
        case(op, make("csr", (m, n), dtype="c64"))
    for op in ["abs", "neg", "sign", "square"]:
        case(op, messy((m, n), dtype="i64"))
    for op in ("isnan", "isinf"):
        case(op, Array("coo", (2,), array([INF, -INF]), array([[1, 1]], "i64"), coalesced=False))
    for op in ("add", "sub", "mul"):
        case(op, messy((2, m)), messy((2, m)))
        case(op, messy((2, m), (2,)), messy((2, m), (2,)))
        case(op, messy((m, n)), messy((m, k)), error="shape")
        for fmt in SPARSE:
            case(op, make(fmt, (2, 4)), make(fmt, (2, 4)))
            case(op, S.rand((2, 4), "f64"), make(fmt, (2, 4)))
    for shape in [(n,), (m, 1), ()]:
        case("mul", messy((m, n)), S.rand(shape, "f64"))
    for op, x in product(["mul", "div", "pow"], [messy((m, n)), make("csr", (m, n))]):
        case(f"{op}_scalar", x, scalar=float(k), reverse=False)
    case("floor_divide_scalar", messy((m, n)), scalar=2.0, reverse=False)
    for mask in [make("coo", (2,), dense=(4,), nnz=1), *(make(f, (2, 4)) for f in SPARSE)]:
        case("sparse_mask", S.thin((2, 4), "f64"), mask)


def products() -> None:
    def mat(fmt: str, *shape: int, **kw: Any) -> Array:
        defaults: Json = {"nnz": 2 if fmt[0] == "b" else 5, "block": [2, 2]}
        return make(fmt, shape, **(defaults | kw))

    scales: Json = {"alpha": m / 2, "beta": -0.5}
    for fmt in SPARSE:
        for dtype in ("f32", "f64", "i64", "c128"):
            case("matmul", mat(fmt, 4, 6, dtype=dtype), S.rand((6, 2), dtype))
        case("matmul", mat(fmt, 4, 6), mat("dense", 6))
        case("matmul", mat("dense", m, 4), mat(fmt, 4, 6))
        case("matmul", mat(fmt, 4, 2, nnz=0), mat("dense", 2, m))
        case(
            "matmul",
            mat(fmt, 2, 4, batch=(2,), nnz=1 if fmt[0] == "b" else 3),
            mat("dense", 2, 4, 2),
        )
        case("matmul", mat(fmt, 2, 4), mat("dense", 3, 2), error="shape")
        case("addmm", mat("dense", 4, m), mat(fmt, 4, 4), mat("dense", 4, m), **scales)
        case("addmm", mat("dense", m), mat(fmt, 4, 4), mat("dense", 4, m), **scales)
        case("addmm", np.full((4, 2), NAN), mat(fmt, 4, 4), mat("dense", 4, 2), alpha=1.0, beta=0.0)
    for p, q in [("coo", "coo"), *product(["csr", "csc"], repeat=2)] * 2:
        case("matmul", mat(p, m + 1, k, nnz=7), mat(q, k, n + 1, nnz=7))
    case("matmul", messy((m, k)), messy((k, n)))
    case("addmm", mat("csr", m, n), mat("csr", m, k), mat("csr", k, n), **scales)
    for x in (messy((m, k)), mat("coo", m, k)):
        for op in ("matmul", "smm", "hspmm"):
            case(op, x, mat("dense", k, n))
        case("sspaddmm", messy((m, n)), x, mat("dense", k, n), **scales)
    for batch, beta in product([(), (2,)], [0.0, 0.5]):
        case(
            "sampled_addmm",
            mat("csr", m, n, batch=batch, nnz=3),
            mat("dense", *batch, m, k),
            mat("dense", *batch, k, n),
            alpha=2.0,
            beta=beta,
        )
    for fmt in ("coo", "csr", "csc"):
        gradient("matmul", mat(fmt, m, k, nnz=4), mat("dense", k, n))
        gradient("matmul", mat(fmt, m, k, nnz=4), mat("dense", k))
        gradient("matmul", mat("dense", m, k), mat(fmt, k, n, nnz=4))
        gradient("addmm", mat("dense", m, n), mat(fmt, m, k, nnz=4), mat("dense", k, n), **scales)
        gradient("convert", mat(fmt, m, n, nnz=4), format="dense")
        gradient("sparse_mask", mat("dense", m, n), mat(fmt, m, n, nnz=4))
    x = mat("coo", m, n, nnz=4)
    gradient("matmul", x, mat("coo", n, k, nnz=4))
    gradient(
        "sampled_addmm", mat("csr", m, n, nnz=4), mat("dense", m, k), mat("dense", k, n), **scales
    )
    for op, y in product(["add", "mul"], [mat("coo", m, n, nnz=4), mat("dense", m, n)]):
        gradient(op, y, x)
    for axes in (None, [0], [1]):
        gradient("sum", x, axes=axes, keepdims=False)
    for op, axis in product(["sparse_softmax", "sparse_log_softmax"], [0, 1]):
        gradient(op, x, axis=axis)
        gradient(op, make("coo", (m, n), dense=(2,), nnz=4), axis=axis + 1)
    for op in ("neg", "abs", "sin", "tanh", "expm1"):
        gradient(op, x)


if __name__ == "__main__":
    for part in (constructors, conversions, structure, elementwise, products):
        part()
    S.save()
