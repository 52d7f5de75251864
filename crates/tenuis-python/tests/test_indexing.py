"""Reading and writing with brackets, against NumPy on seeded random keys."""

from typing import Any

import numpy as np
import pytest
from operands import FORMATS, assert_close, noise

import tenuis


def random_key(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Any mix of items. NumPy refuses some, such as arrays that do not broadcast."""
    key: list[Any] = []
    for axis, length in enumerate(shape[: rng.integers(1, len(shape) + 1)]):
        start, stop = (None if end == 7 else end for end in rng.integers(-7, 8, 2))
        choices = [
            int(rng.integers(-length, length)),
            slice(start, stop, [None, 1, 2, -1, -3][rng.integers(5)]),
            slice(None),
            rng.integers(-length, length, 2).tolist(),
            rng.integers(0, length, (3, 1)),
            rng.random(length) < 0.5,
            rng.random(shape[axis : axis + 2]) < 0.5,
        ]
        key.append(choices[rng.integers(len(choices))])
    for extra in (None, ...):
        if rng.random() < 0.25:
            key.insert(rng.integers(len(key) + 1), extra)
    return tuple(key)


@pytest.mark.parametrize(
    ("format", "shape"),
    [(format, (4, 6)) for format in FORMATS]
    + [("csr", (12, 12)), ("dense", (4, 4, 4, 4)), ("coo", (4, 4, 4)), ("dense", (12, 12, 12, 12))],
)
def test_random_keys_read_and_write_as_in_numpy(format: str, shape: tuple[int, ...]) -> None:
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        key, array = random_key(rng, shape), noise(*shape, density=0.5)
        x = tenuis.asarray(array, format=format, copy=True)
        try:
            want = array[key]
        except IndexError:
            refused += 1
            with pytest.raises(IndexError):
                x[key]
            continue
        assert_close(x[key], want)
        for value in (noise(*want.shape, seed=1), 7.0, 0):
            array[key] = x[key] = value
            assert_close(x, array)
            assert format.startswith(x.format)
    assert 0 < refused < 150


@pytest.mark.parametrize("key", [4, -5, 2**70, (0, 0, 0), [0, 4], ([0], [6]), 1.5, "a", [True]])
def test_a_bad_key_is_an_index_error_and_changes_nothing(key: Any) -> None:
    x = tenuis.ones((4, 6))
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0
    assert x.all()


def test_a_few_rows_of_a_large_tensor_are_written_in_place_or_not_at_all() -> None:
    table = tenuis.zeros((100_000, 8))
    tenuis.memory.reset_peak()
    table[[5, -1, 5]] = np.arange(3.0)[:, None]
    with pytest.raises(IndexError):
        table[[6, 100_000]] = 9
    assert tenuis.memory.usage()["peak"] == tenuis.memory.usage()["live"]
    assert table[[5, 6, -1], 0].tolist() == [2, 0, 1]


def test_tensors_and_empty_lists_are_keys() -> None:
    x = tenuis.arange(6) * 10
    assert x[x > 20].tolist() == x[tenuis.arange(3, 6)].tolist() == [30, 40, 50]
    assert x[x.argmax()].item() == x[np.int8(-1)].item() == 50
    assert x[[]].shape == (0,)


def test_a_slice_is_a_value_of_its_own() -> None:
    x = tenuis.zeros(3)
    part = x[1:]
    part += 1
    x[:2] += 5
    assert (x.tolist(), part.tolist()) == ([5, 5, 0], [1, 1])


def test_rows_of_a_sparse_matrix_stay_sparse() -> None:
    a = tenuis.eye(10**6, format="csr")
    assert [(it.format, it.nnz) for it in (a[[5, 7]], a[5:8], a[:, [5]])] == [
        ("csr", 2),
        ("csr", 3),
        ("csr", 1),
    ]


WRITES = ["{}[1] = 5", "{}[1] += 5", "{}.copy_from(2.0)", "{}.fill_stored(2)", "{}.resize(1)"]
#: From Python 3.14 on, a local variable's object has the reference count of a temporary.
SCOPES = ["{}", "def f(x): {}\nf(x)", "def f():\n def g(): {}\n g()\nf()", "class C: {}"]


@pytest.mark.parametrize("write", [*WRITES, "{}.clear()"])
@pytest.mark.parametrize("scope", SCOPES)
def test_a_write_that_would_be_lost_is_refused(write: str, scope: str) -> None:
    for part in "x[0]", "x.T", "x.reshape(4)", "x.to_csr().values()", "x.detach()":
        with pytest.raises(ValueError, match=r"nothing keeps.*x\[i, j\]"):
            exec(scope.format(write.format(part)), {"x": tenuis.eye(2)})


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("scope", SCOPES)
def test_a_write_to_what_is_kept_is_not(write: str, scope: str) -> None:
    for keep, name in ("row = x[0]", "row"), ("rows = [x[0]]", "rows[0]"):
        seen: list[Any] = []
        code = f"{keep}; {write.format(name)}; seen.append({name}.tolist())"
        exec(scope.format(code), {"x": tenuis.eye(2), "seen": seen})
        assert seen != [[1, 0]]


def test_a_comprehension_and_an_argument_keep_a_tensor() -> None:
    def cleared(x: tenuis.Tensor) -> Any:
        x.clear()
        return x.tolist()

    assert cleared(tenuis.ones(1)) == [0]
    assert eval("[row.clear() or row.tolist() for row in x]", {"x": tenuis.ones((1, 1))}) == [[0]]


def test_two_ellipses_beside_an_array() -> None:
    with pytest.raises(IndexError, match="only one"):
        tenuis.zeros((2, 3))[..., ..., [0]]
