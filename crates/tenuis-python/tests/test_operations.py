"""Functions, methods and operators give NumPy's results in every format."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from operands import FORMATS, assert_close, noise
from scipy import sparse, special

import tenuis
from tenuis._native import binary, unary

A, B = noise(4, 6, density=0.5), noise(4, 6, seed=1, density=0.5)

#: What NumPy has under no such name.
OTHERS: dict[str, Callable[..., Any]] = {
    "bitwise_not": np.invert,
    "digamma": special.digamma,
    "erf": special.erf,
    "erfinv": special.erfinv,
    "gelu": lambda x: x * special.ndtr(x),
    "lgamma": special.gammaln,
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": special.expit,
    "silu": lambda x: x * special.expit(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "trigamma": lambda x: special.polygamma(1, x),
}


@pytest.mark.parametrize("name", unary.__all__ + binary.__all__)
def test_each_row_of_the_tables_is_a_function_and_a_method(name: str) -> None:
    rng = np.random.default_rng(0)
    operands: Any = rng.uniform(0.1, 0.9, (1 if name in unary.__all__ else 2, 3, 5))
    if "bitwise" in name or "shift" in name:
        operands = (operands * 9).astype(np.int64)
    operands += name == "acosh"
    want = (OTHERS.get(name) or getattr(np, name))(*operands)
    assert_close(getattr(tenuis, name)(*operands), want, 1e-9)
    assert_close(getattr(tenuis.asarray(operands[0]), name)(*operands[1:]), want, 1e-9)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["add", "sub", "mul", "lt", "le", "eq", "ne", "gt", "ge"])
def test_operators_take_tensors_arrays_and_numbers_on_either_side(format: str, name: str) -> None:
    apply, a = getattr(operator, name), tenuis.asarray(A, format=format)
    for ours, theirs in [(tenuis.asarray(B, format=format), B), (B, B), (B[0], B[0]), (0.5, 0.5)]:
        assert_close(apply(a, ours), apply(A, theirs))
        assert_close(apply(ours, a), apply(theirs, A))


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
)
def test_integer_operators_and_their_assigning_forms(name: str) -> None:
    a, b = np.array([7, 12, 3]), np.array([2, 5, 3])
    apply, x = getattr(operator, f"__{name}__"), tenuis.asarray(a)
    assert_close(apply(x, b), apply(a, b))
    assert_close(apply(2, x), apply(2, a))
    assert getattr(operator, f"i{name}")(x, b) is x
    assert_close(x, apply(a, b))


def test_a_number_takes_the_dtype_of_the_tensor() -> None:
    x = tenuis.ones(2, np.float32)
    assert {(x * n).dtype for n in (2, 2.5, True, np.float64(2), np.int8(2))} == {tenuis.float32}
    assert (x * 1j).dtype == tenuis.result_type(x, 1j) == np.complex64
    assert tenuis.result_type(np.int64, x) == np.float32


def test_a_tensor_can_be_added_to_itself_in_place() -> None:
    x = tenuis.asarray([1.0, 2.0])
    x += x
    assert x.tolist() == [2.0, 4.0]


@pytest.mark.parametrize("left", FORMATS)
@pytest.mark.parametrize("right", FORMATS)
def test_products_of_any_two_formats(left: str, right: str) -> None:
    assert_close(tenuis.asarray(A, format=left) @ tenuis.asarray(B, format=right).T, A @ B.T)


def test_products_with_the_arrays_of_other_libraries() -> None:
    a = tenuis.asarray(sparse.csr_array(A))
    assert_close(a @ B[0], A @ B[0])
    assert_close(B.T @ a, B.T @ A)
    assert (a @ sparse.csr_array(B.T)).format == "csr"


#: Each is written for a namespace `xp` and an array `x`, and runs on NumPy and on tenuis.
EXPRESSIONS = [
    "-x",
    "abs(x)",
    "x ** 2 / 4",
    "xp.copysign(x, x[0] - 0.5)",
    "xp.hypot(x, x[0])",
    "xp.logaddexp(x, x[0])",
    "x.T",
    "x.mT",
    "x.sum()",
    "x.sum(axis=0)",
    "x.sum((0, 1), keepdims=True)",
    "xp.max(x, axis=-1)",
    "x.min(0)",
    "x.prod(1)",
    "x.any(1)",
    "x.all()",
    "x.mean(axis=1, keepdims=True)",
    "x.var(0, ddof=1)",
    "xp.std(x, axis=1, correction=1)",
    "x.argmax(1)",
    "xp.argmin(x)",
    "xp.count_nonzero(x, axis=0)",
    "x.cumsum()",
    "xp.cumprod(x, axis=0)",
    "xp.cumulative_sum(x, axis=1, include_initial=True)",
    "xp.cumulative_prod(x, axis=0, include_initial=True)",
    "xp.diff(x, 2)",
    "xp.quantile(x, [0.1, 0.5], axis=0)",
    "x.clip(-0.5, 0.5)",
    "xp.clip(x, min=0)",
    "xp.where(x > 0, x, -1.0)",
    "xp.isclose(x, x + 1e-12)",
    "x.astype(xp.int32)",
    "x.reshape(3, -1)",
    "xp.reshape(x, (2, 2, 6)).transpose(2, 0, 1)",
    "xp.moveaxis(x.reshape(2, 2, 6), 0, -1)",
    "xp.permute_dims(x, (1, 0))",
    "x.flatten()",
    "xp.expand_dims(x, axis=1).squeeze(1)",
    "xp.broadcast_to(x, (2, 4, 6))",
    "xp.flip(x, axis=1)",
    "xp.roll(x, 2)",
    "xp.roll(x, -1, axis=0)",
    "xp.roll(x, (1, -2), axis=(1, 0))",
    "xp.roll(x, 1, axis=(0, 1))",
    "xp.moveaxis(x.reshape(2, 2, 6), (0, -1), (1, 0))",
    "xp.repeat(x, xp.asarray([2, 0, 1, 3], xp.int32), axis=0)",
    "xp.diff(x, prepend=0.5, append=x[:, :2])",
    "xp.searchsorted(x[0], x[1], sorter=xp.argsort(x[0]))",
    "xp.isin(x, x[:2])",
    "xp.isin(x, [], invert=True)",
    "xp.unique_all(x).indices",
    "xp.astype(x, xp.float32, device='cpu')",
    "xp.linalg.vector_norm(x, axis=1, ord=1)",
    "xp.linalg.matrix_norm(x)",
    "xp.linalg.matrix_norm(x, ord=1, keepdims=True)",
    "xp.linalg.matrix_norm(x, ord=-xp.inf)",
    "xp.linalg.matrix_power(x[:, :4], 5)",
    "xp.linalg.matrix_power(x[:, :4], 0)",
    "xp.linalg.trace(x, offset=1)",
    "xp.linalg.cross(x[:3], x[1:], axis=0)",
    "x.round(2)",
    "xp.round(x * 100, -1)",
    "xp.round(x * 3)",
    "xp.median(x, axis=1)",
    "xp.array(x, xp.float32)",
    "xp.tile(x, (2, 1))",
    "x.repeat(2, axis=1)",
    "xp.pad(x, [(1, 0), (0, 2)])",
    "xp.split(x, 2)[1]",
    "xp.split(x, [1, 4], axis=1)[1]",
    "xp.unstack(x, axis=1)[2]",
    "xp.concat([x, x], axis=1)",
    "xp.stack([x, x], axis=-1)",
    "xp.vstack([x, x])",
    "xp.hstack([x, x])",
    "x.take([3, 0, 3], axis=0)",
    "xp.take_along_axis(x, xp.argsort(x, stable=True), axis=1)",
    "xp.sort(x, axis=0)",
    "xp.searchsorted(xp.sort(x.flatten()), 0.25, side='right')",
    "xp.stack(x.nonzero())",
    "xp.argwhere(x)",
    "xp.unique(x)",
    "xp.unique_counts(x).counts",
    "xp.unique_inverse(x).inverse_indices",
    "x.diagonal(1)",
    "x.trace()",
    "xp.tril(x, k=-1)",
    "xp.triu(x)",
    "xp.kron(x, x)",
    "xp.outer(x[0], x[1])",
    "x.dot(x.T)",
    "xp.einsum('ij,kj->ik', x, x)",
    "xp.tensordot(x, x, axes=([1], [1]))",
    "xp.tensordot(x, x)",
    "xp.vecdot(x, x, axis=0)",
    "xp.meshgrid(x[0], x[:, 0])[1]",
    "xp.zeros_like(x)",
    "xp.full_like(x, 3)",
]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_code_for_numpy_gives_the_same(expression: str, format: str) -> None:
    want = eval(expression, {"xp": np, "x": A})
    got = eval(expression, {"xp": tenuis, "x": tenuis.asarray(A, format=format)})
    assert_close(got, want)
    assert got.dtype == want.dtype


@pytest.mark.parametrize(
    "expression",
    [
        "xp.zeros((2, 3))",
        "xp.ones(3, dtype=xp.int8)",
        "xp.full((2,), 7)",
        "xp.full((), True)",
        "xp.arange(5)",
        "xp.arange(1, 2, 0.25)",
        "xp.linspace(0, 1, 5, endpoint=False)",
        "xp.eye(3)",
        "xp.eye(3, 5, k=1, dtype=xp.float32)",
        "xp.asarray([[1, 2], [3, 4]])",
        "xp.asarray(2.5)",
        "xp.subtract(1, 2.5)",
    ],
)
def test_new_tensors_are_numpys(expression: str) -> None:
    got, want = (eval(expression, {"xp": xp}) for xp in (tenuis, np))
    assert_close(got, want)
    assert got.dtype == want.dtype


def test_numpys_own_functions_take_a_tensor() -> None:
    x: Any = tenuis.asarray(A, format="csr")
    for function in (np.sum, np.mean, np.max, np.std, np.argmax, np.cumsum, np.transpose, np.exp):
        np.testing.assert_allclose(function(x), function(A))


def test_a_tensor_converts_to_pythons_own_types() -> None:
    x = tenuis.asarray([[1.5, 0.0], [0.0, -2.0]], format="csr")
    assert (len(x), x.size, x.ndim, x.nnz, x.device) == (2, 4, 2, 2, "cpu")
    assert [row.tolist() for row in x] == x.tolist() == [[1.5, 0.0], [0.0, -2.0]]
    assert (float(x[0, 0]), int(x[1, 1]), complex(x.sum()), bool(x.any())) == (1.5, -2, -0.5, True)
    assert "abc"[x.argmin() - 1] == "c"
    assert (1.5 in x, 7 in x, round(x.max() / 7, 2)) == (True, False, 0.21)
    assert f"{x.max():.2f}" == "1.50"
    assert "csr" in repr(x)


def test_sparse_tensors_are_made_from_their_parts() -> None:
    coo = tenuis.from_coordinates([[0, 1, 0], [2, 0, 2]], [1.0, 2.0, 3.0], (2, 3))
    csr = tenuis.from_parts("csr", (2, 3), [4.0, 2.0], [2, 0], [0, 1, 2])
    assert coo.tolist() == csr.tolist() == [[0, 0, 4], [2, 0, 0]]
    assert (csr.indptr().tolist(), csr.indices().tolist()) == ([0, 1, 2], [2, 0])
    assert csr.with_values([1.0, 1.0]).sum(1).tolist() == [1, 1]
    band = sparse.diags_array([-1.0, 2.0], offsets=[-1, 0], shape=(3, 3)).toarray()
    assert_close(tenuis.from_diagonals([-1.0, 2.0], [-1, 0], (3, 3)), band)
    assert_close(tenuis.block_diag([A, B]), sparse.block_diag([sparse.coo_array(A), B]).toarray())


def test_the_products_beyond_matmul() -> None:
    a, x = tenuis.asarray(A, format="csr"), noise(6, 3)
    assert_close(a.sampled_matmul(B, np.eye(6)), np.where(A != 0, B, 0))
    assert_close(a.transposed_matmul(B), A.T @ B)
    assert_close(a.aggregate(x, "mean"), A @ x / np.maximum((A != 0).sum(1, keepdims=True), 1))
    assert a.matmul(x, format="csc").format == "csc"


def test_a_notebook_shows_the_pattern_of_a_sparse_matrix() -> None:
    assert "<svg" in (tenuis.asarray(A, format="csr")._repr_svg_() or "")
    assert tenuis.asarray(A)._repr_svg_() is None


def test_the_corners_of_functions_that_are_made_of_others() -> None:
    x = tenuis.asarray([3.0, np.nan], tenuis.float32)
    assert tenuis.hypot(x, 4).dtype == tenuis.logaddexp(1.0, x).dtype == tenuis.float32
    assert tenuis.hypot(x, -np.inf).tolist() == [np.inf, np.inf]
    with pytest.raises(ValueError, match="from 0 up"):
        tenuis.diff(x, -1)


@pytest.mark.parametrize(
    "sign",
    ["+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>",
     "==", "!=", "<", "<=", ">", ">="],
)  # fmt: skip
def test_numpy_on_the_left_gives_a_tensor(sign: str) -> None:
    right = np.array([1, 2, 4])
    for left in [np.array([3, 2, 1]), *([] if sign == "@" else [np.int64(2)])]:
        got = eval(f"a {sign} b", {"a": left, "b": tenuis.asarray(right)})
        assert_close(got, eval(f"a {sign} b", {"a": left, "b": right}))


def test_numpy_writes_to_its_own_arrays_alone() -> None:
    total: Any = np.ones(2)
    same, x = total, tenuis.asarray([1.0, 2.0])
    total += x
    assert total is same
    assert total.tolist() == [2, 3]
    add: Any = np.add
    assert add(x, 1, out=total, where=x > 1).tolist() == [2, 3]
    assert add.reduce(x) == 3
    with pytest.raises(TypeError, match="cannot write"):
        add(total, 1, out=x)
    with pytest.raises(TypeError, match="cannot write"):
        add.at(x, [0], 1)


def test_a_product_in_place() -> None:
    w: Any = tenuis.param(np.eye(2))
    same = w
    with tenuis.no_grad():
        w @= [[1.0, 2.0], [3.0, 4.0]]
        with pytest.raises(ValueError, match="shape"):
            w @= np.ones(2)
    assert w is same
    assert w.is_param
    assert_close(w, [[1, 2], [3, 4]])


def test_the_inspection_object_of_the_standard() -> None:
    info = tenuis.__array_namespace_info__()
    assert info.default_device() == info.devices()[0] == tenuis.ones(1).device
    assert info.default_dtypes()["real floating"] == tenuis.asarray(1.0).dtype
    assert [*info.dtypes(kind="unsigned integer")] == ["uint8"]


def test_bad_counts_and_axes_are_refused() -> None:
    x = tenuis.ones((2, 3))
    calls = ["repeat([1, 2], 1)", "repeat([1, -1], 0)", "repeat(-1)", "roll((1, 2, 3), (0, 1))"]
    for call in [*calls, "moveaxis((0, 0), (0, 1))", "moveaxis((0, 1), (1, 1))"]:
        with pytest.raises(ValueError, match=call.partition("(")[0]):
            eval(f"x.{call}", {"x": x})


def test_triplets_add_up_and_pass_gradients_on() -> None:
    rows, columns, w = np.array([1, 0, 1]), np.array([2, 0, 2]), tenuis.param([1.0, 2, 4])
    for values in w, w.to_numpy():
        matrix = tenuis.from_triplets(rows, columns, values)
        assert (matrix.format, matrix.tolist()) == ("csr", [[2, 0, 0], [0, 0, 5]])
    assert_close(tenuis.from_triplets(rows, columns, w, (3, 3))[1].sum().backward()[w], [1, 0, 1])
    with pytest.raises(ValueError, match="indptr"):
        tenuis.from_parts("csr", (2, 3), np.ones(3), columns, rows[:0])
