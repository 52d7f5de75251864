"""Memory is shared both ways, and neither side can spoil what the other relies on."""

import ctypes
import gc
import operator
import pickle
import weakref
from contextlib import suppress
from typing import Any

import numpy as np
import pytest
from operands import FORMATS, assert_close, noise
from scipy import sparse

import tenuis

DTYPES = ["uint8", "int8", "int16", "int32", "int64", "f2", "f4", "f8", "complex64", "complex128"]
VIEWS = [
    np.s_[...],
    np.s_[1:, ::2],
    np.s_[::-1, 1],
    np.s_[2:3, None, ::-2],
    np.s_[1, 2, ...],
]


class OnlyDLPack:
    """Stands for the array of a library that NumPy knows nothing of."""

    def __init__(self, array: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("view", VIEWS)
def test_dense_elements_are_shared_both_ways(dtype: str, view: Any) -> None:
    array = np.arange(20).astype(dtype).reshape(4, 5).T[view]
    for x in tenuis.asarray(array, copy=False), tenuis.from_dlpack(OnlyDLPack(array)):
        assert x.dtype == dtype
        assert_close(x + x, array + array)
        assert np.shares_memory(np.asarray(x), array)
        np.testing.assert_array_equal(np.from_dlpack(x), array)


def test_dlpack_lends_without_a_copy() -> None:
    x = tenuis.arange(6.0).reshape(2, 3).T
    lent = np.from_dlpack(x)
    assert np.shares_memory(lent, np.asarray(x))
    assert not lent.flags.writeable


@pytest.mark.parametrize(
    "array",
    [
        np.array([True, False]),
        np.array([2, 0], np.uint8).view(bool),
        np.array([1, 2], ">f8"),
        np.array([1, 60000], np.uint16),
        np.array([1, 2**62], np.uint64),
        np.frombuffer(b"\0" + np.ones(2).tobytes(), offset=1),
        np.ones(2, [("a", "f8"), ("b", "f4")])["a"],
        np.broadcast_to(1.5, (3, 2)),
        np.zeros((0, 3)),
        np.ones((2, 2)).view(np.recarray),
    ],
)
def test_unusual_arrays_keep_their_values(array: Any) -> None:
    assert tenuis.asarray(array).tolist() == array.tolist()


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (["a"], TypeError),
        (None, TypeError),
        (np.array([1], "datetime64[s]"), TypeError),
        (np.ma.array([1, 2], mask=[True, False]), TypeError),
        (np.array([2**63], np.uint64), ValueError),
        ([[1, 2], [3]], ValueError),
    ],
)
def test_what_is_no_array_of_numbers_is_refused(source: Any, error: type[Exception]) -> None:
    with pytest.raises(error):
        tenuis.asarray(source)


def test_copy_is_obeyed() -> None:
    array = np.ones(3)
    assert not np.shares_memory(np.asarray(tenuis.asarray(array, copy=True)), array)
    assert np.array(tenuis.asarray(array)).flags.writeable
    with pytest.raises(ValueError, match="copy"):
        tenuis.asarray(array, np.float32, copy=False)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(tenuis.eye(2, format="csr"), copy=False)


@pytest.mark.parametrize("make", [np.array, sparse.csr_array, sparse.coo_array])
@pytest.mark.parametrize(
    "write",
    ["x *= 2", "x[0, 0] = 5", "x[x > 0] = 5", "x.fill_stored(5)", "x.clear()", "x.copy_from(5)"],
)
def test_pythons_memory_is_never_written(make: Any, write: str) -> None:
    source = make(np.eye(2))
    x = tenuis.asarray(source)
    assert x.is_borrowed
    exec(write)
    assert x.sum() != 2
    assert source.sum() == 2


def test_what_is_lent_stays_valid_and_unchanged() -> None:
    x = tenuis.ones(100_000)
    lent = [np.asarray(x), np.from_dlpack(x)]
    x += 1
    del x
    tenuis.full(100_000, 7.0)
    for array in lent:
        assert (array == 1).all()
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_a_borrowed_array_lives_as_long_as_its_last_view() -> None:
    array = np.arange(4.0)
    watch, part = weakref.ref(array), tenuis.asarray(array)[2:]
    del array
    gc.collect()
    assert part.tolist() == [2, 3]
    del part
    assert watch() is None


def test_only_views_follow_a_change_in_numpy() -> None:
    array = np.ones((2, 2), np.int64)
    x = tenuis.asarray(array)
    views = [x, x.T, x[0], x.reshape(4)]
    results = [+x, x.copy(), x.floor(), x.astype(np.int64), x.flatten(), tenuis.concat([x])]
    results += [x.roll(0), x.sum(()), x[[0, 1]], tenuis.param(x)]
    array[:] = 9
    assert all((view == 9).all() for view in views)
    assert all((result == 1).all() for result in results)


def test_an_assigned_array_is_not_borrowed() -> None:
    source = sparse.csr_array(np.eye(2))
    for format in ("dense", "csr"):
        x, y = tenuis.zeros((2, 2), format=format), tenuis.zeros((2, 2), format=format)
        x[...] = source
        y.copy_from(source)
        assert not (x.is_borrowed or y.is_borrowed)


@pytest.mark.parametrize("make", [np.array, sparse.csr_array, sparse.csc_array])
def test_a_gradient_is_that_of_the_values_in_the_forward_pass(make: Any) -> None:
    batch, w = make([[1.0, 2.0]]), tenuis.param([0.0, 0.0])
    loss = (tenuis.asarray(batch) @ w).sum()
    batch *= 100
    assert loss.backward()[w].tolist() == [1, 2]


def test_indices_that_change_after_a_lookup_do_not_reach_its_gradient() -> None:
    ids, table = np.array([0, 2]), tenuis.param(np.zeros(3))
    loss = table[ids].sum() + table.take(tenuis.asarray(ids), 0).sum()
    ids[:] = 10**9
    assert loss.backward()[table].tolist() == [2, 0, 2]


def test_a_pattern_shares_no_indices() -> None:
    matrix, cells, rows = sparse.csr_array(np.eye(3)), np.array([[0, 1], [1, 2]]), np.array([0, 2])
    a, b = tenuis.asarray(matrix), tenuis.from_coordinates(cells, [1.0, 1.0], (3, 3))
    kept = tenuis.ones((3, 3)).to_row_sparse().retain(rows)
    for indices in matrix.indices, matrix.indptr, cells, rows, a.to_scipy().indices:
        indices[...] = 10**9
    assert [(it @ np.ones(3)).tolist() for it in (a, b, kept)] == [[1, 1, 1], [1, 1, 0], [3, 0, 3]]


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_every_operation_sees_a_change_to_borrowed_sparse_values(format: str) -> None:
    matrix, x = sparse.coo_array(noise(60, 60, density=0.2)).asformat(format), noise(60, 8)
    a, w = tenuis.asarray(matrix), tenuis.param(x[:, 0])
    assert np.shares_memory(a.to_scipy().data, matrix.data)
    for _ in range(3):
        assert_close(a @ x, matrix @ x)
        assert_close(a.T @ x[:, 0], matrix.T @ x[:, 0])
        assert_close(x.T @ a, x.T @ matrix)
        assert_close(a.sum(0), matrix.sum(0))
        assert_close((a @ w).sum().backward()[w], matrix.sum(0))
        matrix.data[-1] += 1


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_every_format_of_scipy_is_taken(format: str, kind: str) -> None:
    array = noise(4, 6, density=0.5, dtype=np.float32)
    x = tenuis.asarray(getattr(sparse, f"{format}_{kind}")(array))
    assert (x.is_sparse, x.dtype) == (True, np.float32)
    assert_close(x, array)


def test_scipys_unsorted_and_repeated_entries_add_up_and_stay_as_they_are() -> None:
    matrix = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), (1, 3))
    assert tenuis.asarray(matrix).tolist() == [[2, 0, 5]]
    assert matrix.indices.tolist() == [2, 0, 2]
    assert tenuis.asarray(sparse.coo_array(np.array([0, 3]))).tolist() == [0, 3]


def test_bad_indices_from_scipy_are_refused() -> None:
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[1] = 7
    with pytest.raises(ValueError, match="has column 7, but there are 3"):
        tenuis.asarray(matrix)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_goes_to_scipy(format: str) -> None:
    array = noise(4, 6, density=0.5)
    matrix = tenuis.asarray(array, format=format).to_scipy()
    np.testing.assert_array_equal(matrix.toarray(), array)
    np.testing.assert_allclose((matrix.T @ abs(matrix)).toarray(), array.T @ abs(array))


def test_bfloat16_goes_to_numpy_as_float32() -> None:
    x = tenuis.asarray([1.5, 257.0], tenuis.bfloat16)
    assert x.dtype == tenuis.bfloat16
    assert (np.asarray(x).dtype, x.tolist()) == (np.float32, [1.5, 256.0])


def test_pytorch_shares_memory_both_ways() -> None:
    torch = pytest.importorskip("torch")
    theirs = torch.arange(6.0).reshape(2, 3).T
    assert torch.from_dlpack(tenuis.asarray(theirs)).data_ptr() == theirs.data_ptr()
    assert torch.from_dlpack(tenuis.arange(3)[::-1]).tolist() == [2, 1, 0]
    halves = theirs.bfloat16()
    back = torch.from_dlpack(tenuis.asarray(halves))
    assert (back.dtype, back.data_ptr()) == (torch.bfloat16, halves.data_ptr())
    assert back.tolist() == tenuis.asarray(halves).tolist() == theirs.tolist()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["f8", "i4", "u2", "c8", "f2"])
def test_a_byte_order_that_is_spelled_out(order: Any, code: str) -> None:
    array = np.arange(6).astype(np.dtype(code).newbyteorder(order))
    unaligned = np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1)
    for source in array, unaligned, array[:0], array[::-2]:
        assert tenuis.asarray(source).tolist() == source.tolist()


def test_an_array_of_ctypes_is_shared() -> None:
    array = np.ctypeslib.as_array((ctypes.c_double * 2)(1, 2))
    assert tenuis.asarray(array, copy=False).tolist() == [1, 2]


@pytest.mark.parametrize("format", ["csr", "csc", "bsr", "coo"])
@pytest.mark.parametrize("method", ["eliminate_zeros", "sum_duplicates"])
@pytest.mark.parametrize("parts", [([0.0, 2, 3], [0, 1, 1]), ([1.0, 2, 3], [1, 0, 1])])
def test_scipy_may_tidy_a_matrix_that_was_taken(format: str, method: str, parts: Any) -> None:
    matrix = sparse.csr_array((*parts, [0, 2, 3]), (2, 2)).asformat(format)
    tensor = tenuis.asarray(matrix)
    getattr(matrix, method)()
    assert_close(tensor, matrix.toarray())


@pytest.mark.parametrize("format", ["csr", "csc", "bsr"])
def test_values_that_scipy_has_moved_are_never_read(format: str) -> None:
    matrix = sparse.csr_array([[1.0, 2], [0, 3]])
    matrix = matrix.tobsr((1, 1)) if format == "bsr" else matrix.asformat(format)
    a, w = tenuis.asarray(matrix), tenuis.param([1.0, 1.0])
    views, copy = [a, a.T, a[:1], a.detach(), a.coalesce()], a.copy()
    matrix.data[0] = 0
    assert ((a @ w).tolist(), (a.T @ w).tolist()) == ([2, 3], [0, 5])
    matrix.eliminate_zeros()

    uses = ["x @ np.ones(2)", "x @ w", "np.ones(len(x)) @ x", "x * 2", "x.copy()", "x.to_scipy()"]
    for x in (view for view in views if view.is_borrowed):
        for use in [*uses, "x.sum(0)", "x[0, 0]", "x.tolist()", "pickle.dumps(x)"]:
            with pytest.raises(ValueError, match="eliminate_zeros"):
                eval(use, {"x": x, "w": w, "np": np, "pickle": pickle})
    assert copy.tolist() == [[1, 2], [0, 3]]
    assert tenuis.asarray(matrix).tolist() == [[0, 2], [0, 3]]


def test_a_matrix_is_watched_no_longer_than_its_tensor_lives() -> None:
    matrix = sparse.csr_array(np.eye(3))
    matrix.indptr = matrix.indptr.copy()
    a, watch = tenuis.asarray(matrix), weakref.ref(matrix.indptr)
    matrix.indptr[:] = 0
    del matrix
    assert a.sum().item() == 3
    del a
    assert watch() is None


@pytest.mark.parametrize("format", ["csr", "csc", "bsr 1x1", "coo"])
@pytest.mark.parametrize("method", ["eliminate_zeros", "sum_duplicates", "sort_indices"])
def test_scipy_cannot_move_values_that_are_lent(format: str, method: str) -> None:
    a = tenuis.from_parts("csr", (2, 2), [0.0, 2, 3], [0, 1, 1], [0, 2, 3]).to_format(format)
    matrix = a.to_scipy()
    with suppress(ValueError, AttributeError):
        getattr(matrix, method)()
    assert a.tolist() == matrix.toarray().tolist() == [[0, 2], [0, 3]]


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("name", ["matmul", "mul", "add", "sub", "lt", "ne"])
def test_an_operator_of_scipy_leaves_a_tensor_sparse(format: str, name: str) -> None:
    tenuis.fallback.set_policy("refuse")
    left, right = noise(4, 4, density=0.5), noise(4, 4, seed=1, density=0.5)
    apply, b = getattr(operator, name), tenuis.asarray(right, format="csr")
    for kind in ["array"] if name == "mul" else ["array", "matrix"]:
        result = apply(getattr(sparse, f"{format}_{kind}")(left), b)
        assert result.is_sparse
        assert_close(result, apply(left, right))


def test_other_libraries_make_a_tensor_dense_only_as_the_policy_allows() -> None:
    array = noise(4, 4, density=0.5)
    a, old = tenuis.asarray(array, format="csr"), sparse.csr_matrix(array)
    calls: list[Any] = [old.__mul__, old.multiply, np.cbrt, np.exp]
    np.testing.assert_allclose(old * a, array @ array)
    tenuis.fallback.set_policy("refuse")
    for call in calls:
        with pytest.raises(ValueError, match="makes a csr array"):
            call(a)
    assert np.asarray(a).tolist() == array.tolist()
    functions: list[Any] = [np.abs, np.arctan, np.expm1, lambda x: np.multiply(x, array)]
    for function in functions:
        assert function(a).is_sparse
        assert_close(function(a), function(array))


def test_what_pytorch_writes_reaches_no_later_gradient_and_no_checked_index() -> None:
    torch = pytest.importorskip("torch")
    x, w, ids = tenuis.ones(2), tenuis.param([0.0, 0.0]), tenuis.arange(2)
    early, address = w[ids].sum(), np.asarray(x).ctypes.data
    theirs = [torch.from_dlpack(x), torch.from_dlpack(ids)]
    late = x @ w + w[ids].sum()
    for it in theirs:
        it += 10**9
    assert theirs[0].data_ptr() == address
    assert (early + late).backward()[w].tolist() == [3, 3]


def test_what_pytorch_notes_beside_the_elements_is_not_lost() -> None:
    torch = pytest.importorskip("torch")
    conjugate = torch.tensor([1 + 2j]).conj()
    assert tenuis.asarray(conjugate).tolist() == [1 - 2j]
    assert tenuis.asarray(conjugate.imag).tolist() == [-2]
    for dtype in torch.float32, torch.bfloat16:
        with pytest.raises(TypeError, match="detach"):
            tenuis.asarray(torch.ones(2, dtype=dtype, requires_grad=True))
