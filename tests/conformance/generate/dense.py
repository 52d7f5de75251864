"""Dense operations, with NumPy 2 as the authority."""

from collections.abc import Callable
from itertools import product
from typing import Any

import jax
import ml_dtypes
import numpy as np
import scipy
import torch
from common import INF, NAN, NUMPY_NAME, SHORT_NAME, Json, Suite, array, reason
from scipy import special

jax.config.update("jax_enable_x64", True)
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floor_divide": np.floor_divide,
    "remainder": np.remainder,
    "pow": np.power,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
COMPARE = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
LOGICAL = {n: getattr(np, n) for n in ["logical_and", "logical_or", "logical_xor"]}
SCIPY = {
    "erf": special.erf,
    "erfinv": special.erfinv,
    "sigmoid": special.expit,
    "lgamma": special.gammaln,
    "softmax": special.softmax,
    "log_softmax": special.log_softmax,
}
UNARY = {
    n: getattr(np, n)
    for n in [
        "abs",
        "sign",
        "signbit",
        "ceil",
        "floor",
        "trunc",
        "round",
        "sqrt",
        "square",
        "reciprocal",
        "exp",
        "expm1",
        "log",
        "log1p",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
        "rad2deg",
        "deg2rad",
        "angle",
        "conj",
        "isnan",
        "isinf",
        "isfinite",
        "isposinf",
        "isneginf",
        "logical_not",
    ]
} | {"neg": np.negative}
REDUCE = {
    n: lambda x, axes, keepdims, n=n, **kw: getattr(np, n)(
        x, axis=None if axes is None else tuple(axes), keepdims=keepdims, **kw
    )
    for n in ["sum", "prod", "mean", "max", "min", "any", "all", "var"]
}
OPS: dict[str, Callable[..., Any]] = (
    ARITHMETIC
    | COMPARE
    | LOGICAL
    | SCIPY
    | UNARY
    | REDUCE
    | {
        "where": np.where,
        "matmul": np.matmul,
        "argmax": np.argmax,
        "argmin": np.argmin,
        "cumsum": np.cumsum,
        "take": np.take,
        "broadcast_to": np.broadcast_to,
        "sort": np.sort,
        "unsqueeze": np.expand_dims,
        "permute": np.transpose,
        "reshape": lambda x, shape: x.reshape(shape),
        "argsort": lambda x, axis: np.argsort(x, axis, kind="stable"),
        "concat": lambda *xs, axis: np.concatenate(xs, axis),
        "stack": lambda *xs, axis: np.stack(xs, axis),
        "cast": lambda x, dtype: x.astype(NUMPY_NAME[dtype]),
        "index": lambda x, index: x[tuple(slice(*i) if isinstance(i, list) else i for i in index)],
    }
)
INTS = ["u8", "i8", "i16", "i32", "i64"]
S = Suite("dense", f"numpy {np.__version__}")
a, b, c = S.dims(3)


def case(
    op: str, *xs: np.ndarray, error: str | None = None, extra: dict | None = None, **attrs: Any
) -> None:
    source = f"scipy {scipy.__version__}" if op in SCIPY else S.source
    if "bf16" in [attrs.get("dtype"), *(SHORT_NAME[x.dtype.name] for x in xs)]:
        source += f" + ml_dtypes {ml_dtypes.__version__}"
    try:
        out = np.asarray(OPS[op](*xs, **attrs))
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        return (
            S.emit(op, xs, attrs, error=error, source=source)
            if error
            else S.drop(op, xs, attrs, reason(e))
        )
    assert not error, (op, attrs)
    if out.dtype.name == "uint64":  # the corpus has no u64; these small sums fit i64
        out, extra = out.astype(np.int64), {"note": "NumPy's result dtype is u64"}
    S.emit(op, xs, attrs, [out], source=source, **(extra or {}))


def broadcasting() -> None:
    good = [
        ((a, b), (a, b)),
        ((a, b), (b,)),
        ((a, 1), (b,)),
        ((a, 1, 2), (1, b, 2)),
        ((), (a,)),
        ((), ()),
        ((0, b), (b,)),
        ((a, 1), (0,)),
        ((1,), (1, 1, 1)),
        ((2, 1, a, 1), (2, 1, 2)),
    ]
    bad = [((a, b), (b, a)), ((a, b), (a,)), ((0,), (c,)), ((a, 1, b), (2, c))]
    for n, op in enumerate(ARITHMETIC | COMPARE | LOGICAL):
        for k, (p, q) in enumerate(good):
            if op in ("add", "sub", "div", "lt") or (k + n) % 3 == 0:
                dtype = (
                    "bool"
                    if op in LOGICAL
                    else ["f32", "f64", "i32"][k % (2 if op == "pow" else 3)]
                )
                case(op, S.rand(p, dtype), S.rand(q, dtype))
    for op, (p, q) in product(["add", "mul", "eq"], bad):
        case(op, S.rand(p), S.rand(q), error="shape")
    for op, dtype in product(["add", "sub", "mul", "div", "eq"], ["f16", "bf16", "c64", "c128"]):
        case(op, S.rand((2, 1), dtype), S.rand((a,), dtype))
    for p, q in good:
        case("where", S.rand(p, "bool"), S.rand(q), S.rand(p[-1:]))
        case("broadcast_to", S.rand(p), shape=list(np.broadcast_shapes(p, q)))
    case("where", S.rand((a,), "bool"), S.rand((b,)), S.rand(()), error="shape")
    case("where", array([1, 0], "bool"), array([1, NAN]), array([INF, 2]))
    case("broadcast_to", S.rand((a, b)), shape=[a, 1], error="shape")
    case("broadcast_to", S.rand((1, b)), shape=[b], error="shape")


def promotion() -> None:
    pairs = [("add", p, q) for p, q in product(NUMPY_NAME, repeat=2)] + [
        ("div", p, p) for p in NUMPY_NAME
    ]
    for op, p, q in pairs:
        names = NUMPY_NAME[p], NUMPY_NAME[q]
        by_torch = getattr(torch, op)(
            *(torch.ones(1, dtype=getattr(torch, n)) for n in names)
        ).dtype
        by_jax = getattr(jax.numpy, {"add": "add", "div": "divide"}[op])(
            *(jax.numpy.ones(1, n) for n in names)
        ).dtype
        by_numpy = OPS[op](*(np.ones(1, n) for n in names)).dtype
        answers = {"numpy": by_numpy.name, "torch": str(by_torch)[6:], "jax": by_jax.name}
        case(
            op,
            S.rand((1,), p),
            S.rand((1,), q),
            extra={"promotion": {k: SHORT_NAME[v] for k, v in answers.items()}},
        )


def edges() -> None:
    for dtype in INTS:
        info = np.iinfo(NUMPY_NAME[dtype])
        x = array([info.min, info.max, 7, 0] + ([-7] if info.min else []), dtype)
        y = array([a, 1, info.max] + ([-1, -a] if info.min else []), dtype)
        for op in ["add", "sub", "mul", "floor_divide", "remainder", "lt"]:
            case(op, x[:, None], y)
        for op in ("floor_divide", "remainder"):
            case(op, x, array(0, dtype), extra={"note": "integer division by zero: torch raises"})
        for op in ["neg", "abs", "square", "sign"]:
            case(op, x)
        case("pow", x[:, None], array([0, 1, a, 9], dtype))
        case("sqrt", array([0, a, 100], dtype))
    case("pow", array([2], "i32"), array([-1], "i32"), error="value")
    case("sub", S.rand((a,), "bool"), S.rand((a,), "bool"), error="dtype")
    case("neg", S.rand((a,), "bool"), error="dtype")
    case("lt", array([2**53 + 1, 2**53], "i64"), array([2**53 + 2, 2**53 + 1], "i64"))
    x = array([NAN, INF, -INF, 0.0, -0.0, 1, -1, a + 0.5, -b], "f64")
    for op in ARITHMETIC | COMPARE:
        case(op, x[:, None], x)
    case("floor_divide", array([1, 6, -1], "f64"), array([0.1, 0.1, 1e-3], "f64"))
    case("remainder", array([1, 6, -1e-20], "f64"), array([0.1, 0.1, 1], "f64"))
    values = [NAN, INF, -INF, 0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, 1e-7, 100, -100]
    for op in [*UNARY, "erf", "erfinv", "sigmoid", "lgamma"]:
        for dtype in ["f32", "f64"] + ["f16"] * (
            op in ["exp", "tanh", "sqrt", "round", "abs", "log"]
        ):
            x = array(values + list(S.rng.uniform(-2, 2, 2).round(3)), dtype)
            case(op, x[x != -INF] if op == "lgamma" else x)
    for op, dtype in product(
        ["abs", "neg", "sign", "sqrt", "exp", "log", "sin", "tanh", "angle", "conj", "square"],
        ["c64", "c128"],
    ):
        case(op, S.rand((3,), dtype))


def reductions() -> None:
    x = S.rand((a, b, 2), "f64")
    for op in REDUCE:
        kw: Json = {"ddof": 0} if op == "var" else {}
        y = x > 0 if op in ("any", "all") else x
        for axes, keep in [
            (None, False),
            (None, True),
            ([0], False),
            ([-1], True),
            ([0, 2], False),
            ([], False),
        ]:
            case(op, y, axes=axes, keepdims=keep, **kw)
        for axes in ([0], [1], None):
            error = "empty" if op in ("max", "min") and axes != [1] else None
            case(op, S.rand((0, a)), axes=axes, keepdims=False, error=error, **kw)
        case(op, array([[1, NAN, 3], [INF, -INF, 0], [-1, a, b]]), axes=[1], keepdims=False, **kw)
        case(op, S.rand(()), axes=None, keepdims=False, **kw)
        for dtype in ["bool", "u8", "i8", "i32", "f16"] + ["c64"] * (op in ("sum", "prod", "mean")):
            case(op, S.rand((2, a), dtype), axes=[1], keepdims=False, **kw)
    case("var", x, axes=[1], keepdims=False, ddof=1)
    case("var", array([1e9 + 1, 1e9 + 2, 1e9 + a], "f64"), axes=None, keepdims=False, ddof=1)
    case("sum", array([127] * b, "i8"), axes=None, keepdims=False)
    case("sum", array([2048, 1, 1, 1, 1], "f16"), axes=None, keepdims=False)
    for axes in ([2], [-3], [0, 0], [1, -1]):
        case("sum", S.rand((2, 2)), axes=axes, keepdims=False, error="axis")
    ties = S.rand((a, 5), "i32") // 4
    holes = array([[1, NAN, -INF, NAN, 0], [INF, -0.0, 0.0, INF, -a]])
    for op, y in product(["argmax", "argmin"], [ties, holes]):
        for axis, keep in [(None, False), (0, False), (-1, True)]:
            case(op, y, axis=axis, keepdims=keep)
    case("argmax", S.rand((0, a)), axis=0, keepdims=False, error="empty")
    case("argmax", S.rand((0, a)), axis=1, keepdims=False)
    for op, y, axis in product(
        ["cumsum", "sort", "argsort"], [ties, holes, ties > 0, S.rand((0, a))], [0, -1]
    ):
        case(op, y, axis=axis)
    case("cumsum", ties, axis=None)
    extreme = array(
        [[1000, 1001, 999], [-1000, -1001, -999], [-INF, 0, a], [-INF] * 3, [NAN, 0, 1]]
    )
    for op in ("softmax", "log_softmax"):
        for axis in (0, 1, -1):
            case(op, S.rand((a, 2, b), "f64" if axis else "f32"), axis=axis)
        case(op, extreme, axis=1)


def linear() -> None:
    good = [
        ((a, b), (b, c)),
        ((b,), (b,)),
        ((b,), (b, c)),
        ((a, b), (b,)),
        ((2, a, b), (b, 2)),
        ((b,), (2, b, a)),
        ((2, a, b), (b,)),
        ((2, 1, a, 2), (3, 2, 2)),
        ((a, 0), (0, b)),
        ((0, a), (a, b)),
        ((0, 2, a), (a, 2)),
    ]
    for (p, q), dtype in [
        *product(good, ["f32", "f64"]),
        *product(good[:2], ["i8", "i64", "f16", "c64", "bool"]),
    ]:
        case("matmul", S.rand(p, dtype), S.rand(q, dtype))
    case("matmul", S.rand((15 + a, 15 + b)), S.rand((15 + b, 5 + c)))
    case("matmul", array([[0, 1], [1, 1]]), array([[INF, 1], [1, NAN]]))
    for p, q in [((a, b), (c, a)), ((), (a,)), ((a,), (b,)), ((2, a, a), (3, a, a))]:
        case("matmul", S.rand(p), S.rand(q), error="shape")


def layout() -> None:
    def count(*shape: int) -> np.ndarray:
        return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)

    bounds = [None, None, -9, -4, -1, 0, 1, 3, 9]
    for step in [None, 1, 2, 3, -1, -2, -3] * 6:
        case("index", count(a + 3), index=[[*(bounds[i] for i in S.rng.integers(0, 9, 2)), step]])
    x, every, back = count(a, b, c), [None] * 3, [None, None, -1]
    for index in [
        [1],
        [-1, -2],
        [0, 1, -1],
        [every, 1],
        [back, [1, None, 2], back],
        [None, 0, every, None],
        [[1, 1, None]],
        [every, every, [-1, 0, -2]],
        [],
    ]:
        case("index", x, index=index)
    for index, error in [
        ([a], "index"),
        ([-a - 1], "index"),
        ([0, 0], "index"),
        ([[None, None, 0]], "value"),
    ]:
        case("index", count(a), index=index, error=error)
    for picks, axis in product([[1, 0, 1], [-1, -2], [[0, 1], [1, 1]], 1, []], [0, -1]):
        case("take", count(a, b), array(picks, "i64"), axis=axis)
    for pick in (a, -a - 1):
        case("take", count(a, b), array([pick], "i64"), axis=0, error="index")
    for axis in (0, 1, -1):
        case("concat", *(S.rand((n, a) if axis == 0 else (a, n)) for n in (1, 0, b)), axis=axis)
        case("stack", S.rand((a, b)), S.rand((a, b)), axis=axis)
        case("unsqueeze", count(a, b), axis=axis)
    case("stack", S.rand(()), S.rand(()), axis=0)
    case("concat", S.rand((a,), "i8"), S.rand((b,), "u8"), axis=0)
    for op in ("concat", "stack"):
        case(op, count(a, b), count(a, c), axis=0, error="shape")
        case(op, count(a), count(a), axis=2, error="axis")
    for axes in ([2, 0, 1], [0, -1, 1]):
        case("permute", x, axes=axes)
    for shape in ([-1], [c, -1], [1, b, a * c]):
        case("reshape", x, shape=shape)
    for shape in ([-1, -1], [7, -1], [a]):
        case("reshape", x, shape=shape, error="shape")


def casts() -> None:
    for p, q in product(NUMPY_NAME, repeat=2):
        x = np.append(S.rand((2,), p), array([0], p))
        case("cast", abs(x.real).astype(x.dtype) if q == "u8" and p[0] in "fbc" else x, dtype=q)
    for q in INTS + ["f16", "f32", "f64"]:
        case(
            "cast",
            array(
                [-1, 128, 255, 256 + a, -129, 2**15, 2**24 + 1, 2**31, 2**53 + 1, -(2**63)], "i64"
            ),
            dtype=q,
        )
    rounding = [
        1 + 2**-11,
        1 + 3 * 2**-11,
        1 + 2**-8,
        1 + 3 * 2**-8,
        65519,
        65520,
        2**-25,
        3 * 2**-25,
        3.4e38,
        -0.0,
    ]
    for p, q in product(["f32", "f64"], ["f16", "bf16", "f32", "bool"]):
        case("cast", array(rounding + [NAN, -INF, a / 10], p), dtype=q)
    case("cast", array([1 + 2**-11 + 2**-40, 1e300, 1e-300], "f64"), dtype="f16")


if __name__ == "__main__":
    for part in (broadcasting, promotion, edges, reductions, linear, layout, casts):
        part()
    S.save()
