"""einsum, kron, quantiles, bit operations, and writing and counting by index.

PyTorch gives the cases with gradients. NumPy gives the others, repeated indices among them, for
which PyTorch promises nothing, and SciPy the sparse products.
"""

from functools import partial

import numpy as np
import scipy
import torch
from common import INF, NAN, NUMPY_NAME, Array, Json, Suite, array
from gradients import emit_with_gradients

S = Suite("functions", f"numpy {np.__version__}")
I, J, K, L = S.dims(4)

EQUATIONS: list[tuple[str, list[list[int]]]] = [
    ("ij,jk->ik", [[I, J], [J, K]]),
    ("ij, kj -> ki", [[I, J], [K, J]]),
    ("ij,jk", [[I, J], [J, K]]),
    ("ba,Cb", [[I, J], [K, I]]),
    ("ij,ij->i", [[I, J], [I, J]]),
    ("ij,ij->j", [[I, J], [I, J]]),
    ("i,j->ij", [[I], [J]]),
    (",ij->ji", [[], [I, J]]),
    ("ii", [[J, J]]),
    ("iji->ij", [[J, I, J]]),
    ("ijk->kj", [[I, J, K]]),
    ("bhqd,bhkd->bqhk", [[I, I, J, K], [I, I, L, K]]),
    ("bn,anm,bm->ba", [[I, J], [K, J, L], [I, L]]),
    ("ij,jk,kl,l->i", [[I, J], [J, K], [K, L], [L]]),
    ("...ij,...jk->...ik", [[I, 1, J, K], [J, K, I]]),
    ("i...j,j", [[I, J, I, K], [K]]),
    ("...i->i...", [[I, J, K]]),
    ("ij,jk->ik", [[I, 1], [J, K]]),
    ("ij,jk->ik", [[I, 0], [0, K]]),
]


def contractions() -> None:
    for equation, shapes in EQUATIONS:
        attrs = {"equation": equation}
        operands = [S.rand(shape) for shape in shapes]
        emit_with_gradients(S, "einsum", operands, attrs, partial(torch.einsum, equation))
        for dtype in ("i8", "c64"):
            operands = [S.rand(shape, dtype) for shape in shapes]
            if dtype == "i8" or len(shapes) == 3:
                S.emit("einsum", operands, attrs, [np.einsum(equation, *operands)])
    for left, right in [
        ([I, J], [K, I]),
        ([J], [K]),
        ([I], [I, J]),
        ([I, I, J], [I, I]),
        ([], [J]),
    ]:
        emit_with_gradients(S, "kron", [S.rand(left), S.rand(right)], {}, torch.kron)
        operands = [S.rand(left, "i16"), S.rand(right, "i16")]
        S.emit("kron", operands, {}, [np.kron(*operands)])
    for name in ("csr", "csc"):
        a, b = (scipy.sparse.coo_array(S.thin(shape)).asformat(name) for shape in ([J, K], [L, J]))
        all_three = (a, b, scipy.sparse.kron(a, b, "coo").asformat(name))
        *factors, product = (Array(name, x.shape, x.data, x.indices, x.indptr) for x in all_three)
        S.emit("kron", factors, {}, [product], source=f"scipy {scipy.__version__}")


def quantiles() -> None:
    distinct = array(S.rng.permutation(I * J * L).reshape(I, J, L) / 4, "f64")
    for q in (0.0, 0.3, 0.5, 1.0, [0.9, 0.25]):
        for axis in (None, 0, -1):
            attrs: Json = {"q": q, "axes": None if axis is None else [axis], "keepdims": axis == 0}
            shares = torch.tensor(q, dtype=torch.float64)
            function = partial(torch.quantile, q=shares, dim=axis, keepdim=axis == 0)
            emit_with_gradients(S, "quantile", [distinct], attrs, function)
        with_nan = S.rand([I, J, L])
        with_nan[0, 1, 1] = NAN
        for x in (with_nan, S.rand([I, J, L], "i32")):
            attrs = {"q": q, "axes": [0, 2], "keepdims": False}
            result = np.quantile(x, q, (0, 2)).astype("f4" if x is with_nan else "f8")
            S.emit("quantile", [x], attrs, [result])
    x = array([1, 2, 3, 4, INF])
    S.emit(
        "quantile", [x], {"q": 0.4, "axes": None, "keepdims": False}, [array(np.quantile(x, 0.4))]
    )
    S.emit("quantile", [x], {"q": 1.5, "axes": None, "keepdims": False}, error="value")


def by_index() -> None:
    for axis in (0, 1, -1):
        x, attrs = S.rand([J, K, L]), {"axis": axis}
        picks = S.rng.random(x.shape).argsort(axis).take([0, 1], axis)
        operands = [x, picks, S.rand(picks.shape)]
        emit_with_gradients(
            S, "put_along_axis", operands, attrs, lambda x, i, v, a=axis: x.scatter(a, i, v)
        )
        ids = S.rng.permutation(x.shape[axis])[:2]
        operands = [x, ids, S.rand(x.take(ids, axis).shape)]
        emit_with_gradients(
            S, "index_assign", operands, attrs, lambda x, i, v, a=axis: x.index_copy(a, i, v)
        )
        for dtype in ("f32", "i16", "bool"):
            x = S.rand([J, K, L], dtype)
            picks = S.rng.integers(-2, 2, x.shape)
            values, out = S.rand(x.shape, dtype), x.copy()
            np.put_along_axis(out, picks, values, axis)
            S.emit("put_along_axis", [x, picks, values], attrs, [out])
            ids, out = S.rng.integers(-2, 2, 6), x.copy()
            values = S.rand(x.take(ids, axis).shape, dtype)
            out.swapaxes(0, axis)[ids] = values.swapaxes(0, axis)
            S.emit("index_assign", [x, ids, values], attrs, [out])
    for dtype in ("u8", "i32", "i64"):
        ids = array(S.rng.integers(0, 7, 30), dtype)
        S.emit("bincount", [ids], {"bins": 9}, [np.bincount(ids, minlength=9)])


def bits() -> None:
    for dtype in ("bool", "u8", "i8", "i16", "i32", "i64"):
        words = S.rng.integers(-(2**63), 2**63, J + K)
        values = words > 0 if dtype == "bool" else words.astype(NUMPY_NAME[dtype])
        x, y = values[:J, None], values[J:]
        S.emit("bitwise_not", [x], {}, [~x])
        for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
            S.emit(op, [x, y], {}, [getattr(np, op)(x, y)])
        if dtype != "bool":
            counts = array([0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 100, -1], "i64").astype(x.dtype)
            for op in ("left_shift", "right_shift"):
                S.emit(op, [x, counts], {}, [getattr(np, op)(x, counts)])
                S.emit(
                    op + "_scalar", [x], {"scalar": 3, "reverse": False}, [getattr(np, op)(x, 3)]
                )
    S.emit("bitwise_and", [S.rand([I]), S.rand([I])], {}, error="dtype")


contractions()
quantiles()
by_index()
bits()
S.save()
