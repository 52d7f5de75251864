"""MXNet csr and row_sparse arrays. Each result is checked against NumPy on the densified inputs."""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import mxnet as mx
import numpy as np
from common import INF, NAN, NUMPY_NAME, Array, Json, Suite, array, close, reason, wrap
from mxutil import SOURCE, STYPE, from_mx, stored, to_mx

nd, sparse = mx.nd, mx.nd.sparse
BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
SPARSE = ["csr", "row_sparse"]


def key(index: list) -> tuple:
    return tuple(slice(*i) if isinstance(i, list) else i for i in index)


def build(make: Callable[..., Any], parts: tuple, shape: list | None) -> mx.nd.NDArray:
    out = make(parts, shape=shape and tuple(shape))
    out.check_format(full_check=True)
    return out


def in_place(x: mx.nd.NDArray, y: mx.nd.NDArray, fn: str) -> mx.nd.NDArray:
    return getattr(operator, "i" + BINARY[fn].__name__)(x, y)


SHARED: dict[str, Callable[..., Any]] = (
    BINARY
    | {
        f"{n}_scalar": lambda x, scalar, reverse, f=f: f(scalar, x) if reverse else f(x, scalar)
        for n, f in BINARY.items()
    }
    | {
        "cast": lambda x, dtype: x.astype(NUMPY_NAME[dtype]),
        "assign_op": in_place,
        "neg": operator.neg,
    }
)
OPS = (
    SHARED
    | {n: getattr(nd, n) for n in ["abs", "sqrt", "square", "exp", "cos", "tanh", "sign"]}
    | {
        "add": sparse.add,
        "sub": sparse.subtract,
        "mul": sparse.multiply,
        "div": sparse.divide,
        "make_csr": lambda ptr, idx, v, shape: build(sparse.csr_matrix, (v, idx, ptr), shape),
        "make_row_sparse": lambda idx, v, shape: build(sparse.row_sparse_array, (v, idx), shape),
        "csr_from_triplets": lambda r, c, v, shape: build(sparse.csr_matrix, (v, (r, c)), shape),
        "zeros": lambda format, shape, dtype: sparse.zeros(
            format, tuple(shape), dtype=NUMPY_NAME[dtype]
        ),
        "convert": lambda x, format: x.tostype(STYPE[format]),
        "index": lambda x, index: x[key(index)[0] if len(index) == 1 else key(index)],
        "row": lambda x, index: x[index],
        "slice": lambda x, begin, end: nd.slice(x, begin=begin, end=end),
        "retain": sparse.retain,
        "dot": sparse.dot,
        "concat": lambda *xs, axis: nd.concat(*xs, dim=axis),
        "sum": lambda x, axes, keepdims: nd.sum(x, axis=axes, keepdims=keepdims),
        "mean": lambda x, axes, keepdims: nd.mean(x, axis=axes, keepdims=keepdims),
        "embedding": lambda ids, w, sparse_grad: nd.Embedding(
            ids, w, *w.shape, dtype=w.dtype, sparse_grad=sparse_grad
        ),
    }
)
CHECK: dict[str, Callable[..., Any]] = (
    SHARED
    | {n: getattr(np, n) for n in ["abs", "sqrt", "square", "exp", "cos", "tanh", "sign"]}
    | {
        "convert": lambda x, format: x,
        "index": lambda x, index: x[key(index)],
        "row": lambda x, index: x[[index]],
        "slice": lambda x, begin, end: x[tuple(map(slice, begin, end))],
        "retain": lambda x, rows: (x.T * np.isin(np.arange(len(x)), rows)).T,
        "dot": lambda x, y, transpose_a, transpose_b, **_: (
            (x.T if transpose_a else x) @ (y.T if transpose_b else y)
        ),
        "concat": lambda *xs, axis: np.concatenate(xs, axis),
        "sum": lambda x, axes, keepdims: x.sum(tuple(axes), keepdims=keepdims),
        "mean": lambda x, axes, keepdims: x.mean(tuple(axes), keepdims=keepdims),
        "embedding": lambda ids, w, sparse_grad: w[ids],
    }
)
S = Suite("sparse_mx", SOURCE)
m, n, k = S.dims(3, low=3)


def make(fmt: str, *shape: int, dtype: str = "f32") -> Array:
    return stored(
        S.rand(shape, dtype) if fmt == "dense" else S.thin(shape, dtype, rows=fmt == "row_sparse"),
        fmt,
    )


def empty(fmt: str, *shape: int) -> Array:
    return stored(np.zeros(shape, np.float32), fmt)


def case(op: str, *xs: Any, error: str | None = None, **attrs: Any) -> None:
    extra: Json = {}
    try:
        out = from_mx(OPS[op](*map(to_mx, xs), **attrs))
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        if error:
            return S.emit(op, xs, attrs, error=error)
        print("VIA DENSE", op, *(f"{x.format}{x.shape}" for x in map(wrap, xs)), reason(e))
        out, extra = (
            from_mx(OPS[op](*(to_mx(wrap(x).dense()) for x in xs), **attrs)),
            {"via_dense": True},
        )
    if error:
        return S.drop(op, xs, attrs, f"accepted, giving {out.format}{out.shape}")
    if out.format == "csr":
        if not np.array_equal(out.indices, out.sorted().indices):
            print("NOT CANONICAL", op, *(wrap(x).format for x in xs))
        out = out.sorted()
    if out.format != "dense" and out.values.size:
        to_mx(out).check_format(full_check=True)
    if op in CHECK and not close(out, CHECK[op](*(wrap(x).dense().copy() for x in xs), **attrs)):
        return S.drop(op, xs, attrs, f"differs from NumPy: {out.format} {out.dense().ravel()[:8]}")
    S.emit(op, xs, attrs, [out], **extra)


def gradient(op: str, x: Any, w: Any, fmt: str, **attrs: Any) -> None:
    """Gradient of an operation that is linear in its second input, stored as `fmt`."""
    weight = to_mx(w)
    weight.attach_grad(stype=STYPE[fmt])
    with mx.autograd.record():
        out = OPS[op](to_mx(x), weight, **attrs)
    cot = S.rand(out.shape)
    out.backward(to_mx(cot))
    basis = np.eye(weight.size).reshape(-1, *weight.shape)
    want = np.reshape(
        [(CHECK[op](wrap(x).dense(), e, **attrs) * cot).sum() for e in basis], weight.shape
    )
    assert close(from_mx(weight.grad), want), (op, attrs)
    S.emit(op, [x, w], attrs, [from_mx(out)], cotangents=[cot], grads=[None, from_mx(weight.grad)])


def constructors() -> None:
    def ints(*v: int) -> np.ndarray:
        return array(v, "i64")

    for dtype in ("f32", "f64", "i32"):
        x, y = make("csr", m, n, dtype=dtype), make("row_sparse", m, 2, 2, dtype=dtype)
        for given in (False, True):
            case("make_csr", x.indptr, x.indices, x.values, shape=[m, n + 2] if given else None)
            case("make_row_sparse", y.indices, y.values, shape=[m + 2, 2, 2] if given else None)
            case(
                "csr_from_triplets",
                S.rng.integers(0, 3, 8),
                S.rng.integers(0, m, 8),
                S.rand((8,), dtype),
                shape=[4, m] if given else None,
            )
    case("make_csr", ints(0, 1, 2, 2, 3), ints(1, 0, 2), array([1, 0, 3]), shape=[4, 3])
    case("csr_from_triplets", ints(1, 1, 0), ints(1, 1, 0), array([m, -m, 1]), shape=None)
    case("csr_from_triplets", ints(2), ints(0), array([1]), shape=[2, 2], error="format")
    for ptr, idx in [
        ((0, 2, 3), (1, 0, 2)),
        ((0, 2, 3), (1, 1, 2)),
        ((0, 2, 3), (0, 1, m)),
        ((0, 2, 3), (-1, 1, 2)),
        ((1, 2, 3), (0, 1, 2)),
        ((0, 4, 3), (0, 1, 2)),
        ((0, -1, 3), (0, 1, 2)),
        ((0, 1, 2), (0, 1, 2)),
        ((0, 3), (0, 1, 2)),
        ((0, 1, 2), (0, 1)),
    ]:
        case("make_csr", ints(*ptr), ints(*idx), S.rand((3,)), shape=[2, m], error="format")
    for idx in [(1, 0), (1, 1), (0, m), (-1, 0), (0,), (0, 1, 2)]:
        case("make_row_sparse", ints(*idx), S.rand((2, 2)), shape=[m, 2], error="format")
    case("make_row_sparse", ints(0, 1), S.rand((2, 2)), shape=[m, 3], error="format")
    for fmt in SPARSE:
        case("zeros", format=fmt, shape=[m, n], dtype="f32")


def structure() -> None:
    for fmt in SPARSE:
        for dtype in ["f16", "f32", "f64", "u8", "i8", "i32", "i64"]:
            case("convert", S.thin((m, n), dtype, rows=fmt != "csr"), format=fmt)
            case("convert", make(fmt, m, 2, dtype=dtype), format="dense")
        for x in (
            np.zeros((m, n), np.float32),
            S.rand((2, 2)),
            array([[0, NAN], [-0.0, 0], [INF, 0]]),
        ):
            case("convert", x, format=fmt)
        for dtype in ("f16", "f64", "i32"):
            case("cast", make(fmt, m, n), dtype=dtype)
        for op in ["neg", "abs", "sqrt", "square", "exp", "cos", "tanh", "sign"]:
            case(op, make(fmt, m, 2))
    case("convert", S.thin((m, 2, 2), rows=True), format="row_sparse")
    case("convert", S.thin((m,)), format="row_sparse")
    case("convert", S.thin((m, 2, 2)), format="csr", error="unsupported")
    case("convert", make("csr", m, n), format="row_sparse", error="unsupported")
    case("convert", make("row_sparse", m, n), format="csr", error="unsupported")
    x = make("csr", m + 1, n)
    for i in [
        [1, 3, None],
        [None, 2, None],
        [1, None, None],
        [-3, -1, None],
        [None] * 3,
        [0, 99, None],
    ]:
        case("index", x, index=[i])
    for i in (0, 2, -1, -2):
        case("row", x, index=i)
    case("row", x, index=m + 1, error="index")
    for y, index in [(x, [[0, 3, 2]]), (x, [0, 1]), (make("row_sparse", m, n), [[0, 2, None]])]:
        case("index", y, index=index, error="unsupported")
    for begin, end in [([0, 1], [2, 3]), ([1, 0], [m, n - 1]), ([0, 2], [m + 1, 3])]:
        case("slice", x, begin=begin, end=end)
    for y in (
        make("row_sparse", 6, 2),
        make("row_sparse", 6, 2, 2),
        empty("row_sparse", 6, 2),
        stored(S.rand((6, 2)), "row_sparse"),
    ):
        for size in (1, 3, 6):
            case("retain", y, np.sort(S.rng.permutation(6)[:size]))
    for axis in (0, 1):
        case("concat", x, make("csr", m + 1, n), axis=axis)
        for op, keep in product(["sum", "mean"], [False, True]):
            case(op, x, axes=[axis], keepdims=keep)


def arithmetic() -> None:
    for op in BINARY:
        for p, q in product(STYPE, repeat=2):
            if (p, q) != ("dense", "dense"):
                case(op, make(p, m, n), make(q, m, n))
                case(op, make(p, m, 2), make(q, 1, 2))
                case(op, make(p, m, 1), make(q, m, 2))
            if p != "dense" and q in (p, "dense"):
                case("assign_op", make(p, m, 2), make(q, m, 2), fn=op)
        for p in SPARSE:
            x = make(p, m, n)
            for shape in [(m, 1), (n,), (1,)]:
                case(op, x, S.rand(shape))
            case(op, x, x)
            case(op, x, empty(p, m, n))
            case(op, x, make(p, n, m), error="shape")
            for value, reverse in [(k / 2, False), (-k / 2, True), (0.0, False)]:
                case(f"{op}_scalar", x, scalar=value, reverse=reverse)
    case("add", make("row_sparse", m, 2, 2), make("row_sparse", m, 2, 2))
    case("add", make("csr", m, n), make("csr", m, n, dtype="f64"), error="unsupported")
    case("div", stored(array([[0, 1], [2, 0]]), "csr"), array([[0, 1]]))
    case("mul", stored(array([[0, 1], [2, 0]]), "csr"), array([[INF, 1], [1, NAN]]))


def products() -> None:
    plain: Json = {"transpose_a": False, "transpose_b": False}
    for p, q, ta, tb in product(STYPE, STYPE, [False, True], [False, True]):
        x, y = make(p, *((k, m) if ta else (m, k))), make(q, *((n, k) if tb else (k, n)))
        case("dot", x, y, transpose_a=ta, transpose_b=tb)
        if "csr" in (p, q) and "dense" in (p, q):
            case("dot", x, y, transpose_a=ta, transpose_b=tb, forward_stype="default")
    for ta in (False, True):
        attrs: Json = {"transpose_a": ta, "transpose_b": False}
        inner = m if ta else k
        gappy = stored(S.thin((k, m), rows=True).T.copy(), "csr")
        for x, shape in product([gappy, empty("csr", m, k)], [(inner, 2), (inner,)]):
            case("dot", x, S.rand(shape), **attrs)
        for fmt in ["dense"] + ["row_sparse"] * (not ta):
            gradient("dot", gappy, S.rand((inner, 2)), fmt, **attrs)
    case("dot", make("csr", m, k, dtype="f64"), S.rand((k, n), "f64"), **plain)
    case("dot", make("csr", m, k), S.rand((n, k)), error="shape", **plain)
    for shape, fmt in product([(5,), (2, 3), (1,)], ["dense", "row_sparse"]):
        gradient(
            "embedding",
            S.rng.integers(0, 2 * m, shape),
            S.rand((2 * m, 2)),
            fmt,
            sparse_grad=fmt != "dense",
        )
    case("embedding", array([0, 2, 1, 2], "i64"), make("row_sparse", m, 2), sparse_grad=True)
    for flag in (False, True):
        case("embedding", array([m], "i64"), S.rand((m, 2)), sparse_grad=flag, error="index")


if __name__ == "__main__":
    for part in (constructors, structure, arithmetic, products):
        part()
    S.save()
