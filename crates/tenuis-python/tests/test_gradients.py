"""Parameters, `backward`, `grad` and `no_grad`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from operands import FORMATS, assert_close, noise
from scipy import sparse

import tenuis


@pytest.mark.parametrize("format", FORMATS)
def test_the_gradient_of_least_squares(format: str) -> None:
    a, y, start = noise(6, 4, density=0.5), noise(6), noise(4)
    w = tenuis.param(start)
    grads = ((tenuis.asarray(a, format=format) @ w - y) ** 2).sum().backward()
    assert_close(grads[w], 2 * a.T @ (a @ start - y))


def test_gradients_are_as_sparse_as_they_can_be() -> None:
    table, a = tenuis.param(np.ones((1000, 2))), tenuis.param(tenuis.eye(3, format="csr"))
    grads = (a @ table[[7, 42, 7]]).sum().backward()
    assert (grads[table].format, grads[table].indices().tolist()) == ("row_sparse", [7, 42])
    assert (grads[a].format, grads[a].values().tolist()) == ("csr", [2, 2, 2])


def test_gradients_flow_through_brackets() -> None:
    w, x = tenuis.param([1.0, 2.0, 3.0]), tenuis.zeros((2, 2))
    x[[0, 1], [1, 0]] = w[w > 1]
    assert (x.copy() * [[1, 10], [100, 1]]).sum().backward()[w].tolist() == [0, 10, 100]


def test_gradients_flow_through_a_list_of_tensors() -> None:
    w = tenuis.param([1.0, 2.0])
    assert tenuis.asarray([[w[1], 5.0], w]).sum().backward()[w].tolist() == [1, 2]


def test_grad_can_be_taken_again() -> None:
    x = tenuis.param(2.0)
    [slope] = tenuis.grad(x**3, [x])
    assert [slope.item(), tenuis.grad(slope, [x])[0].item()] == [12, 12]


def test_a_parameter_is_assigned_only_under_no_grad() -> None:
    w = tenuis.param([1.0, 2.0])
    with pytest.raises(ValueError, match="no_grad"):
        w -= 1
    with tenuis.no_grad():
        w -= np.ones(2)
        w[[0]] = 5
    assert (w.is_param, w.tolist()) == (True, [5, 1])
    assert (w.copy().is_param, w.detach().requires_grad) == (False, False)


def test_no_grad_nests_ends_with_an_exception_and_keeps_to_its_thread() -> None:
    w = tenuis.param(1.0)
    with pytest.raises(ZeroDivisionError), tenuis.no_grad(), ThreadPoolExecutor() as pool:
        with tenuis.no_grad():
            pass
        assert not (w * 2).requires_grad
        assert pool.submit(lambda: w * 2).result().requires_grad
        raise ZeroDivisionError
    assert (w * 2).requires_grad


def test_gradients_are_added_clipped_and_replaced() -> None:
    w, other = tenuis.param([0.0, 0.0]), tenuis.param(0.0)
    grads = (w[0] * 3).backward()
    grads.accumulate((w[1] * 4).backward())
    assert grads.clip_norm(2.5) == 5
    assert grads[w].tolist() == [1.5, 2]
    assert (other in grads, grads.get(other), len(grads)) == (False, None, 1)
    grads[other] = 1.0
    assert grads.split_off([other]).norm() == 1
    with pytest.raises(KeyError):
        grads[other]


def test_no_gradient_is_lost_in_numpy_or_scipy() -> None:
    w, matrix = tenuis.param([1.0, 2.0]), sparse.eye_array(2, format="csr")
    calls: list[Callable[[Any], Any]] = [np.exp, np.ones(2).dot, matrix.multiply]
    for call in calls:
        for x in w, w * 2:
            with pytest.raises(TypeError, match="no gradient flows"):
                call(x)
        call(w.detach())
    assert_close((3 * matrix @ w).sum().backward()[w], [3, 3])
    ones: Any = np.ones(2)
    assert_close((np.float64(3) * (ones @ w)).backward()[w], [3, 3])
