"""The named control-flow programs, written once for any backend `F`.

Each returns (stacked step outputs, final values). `F` supplies foreach, while_loop, cond,
tanh, sigmoid, dot, bias (add a vector to each row), total (sum of everything, shape [1]) and split4 (along axis 1).
"""

from collections.abc import Callable
from typing import Any

V = Any
Result = tuple[list, list]
PROGRAMS: dict[str, Callable[..., Result]] = {}


def program(f: Callable[..., Result]) -> Callable[..., Result]:
    PROGRAMS[f.__name__] = f
    return f


def emit_state(s: V, *rest: V) -> Result:
    return [s], [s, *rest]


@program
def foreach_cumsum(F: Any, x: V, s: V) -> Result:
    return F.foreach(lambda x, s: emit_state(s[0] + x[0]), [x], [s])


@program
def foreach_doubling(F: Any, x: V, s: V) -> Result:
    return F.foreach(lambda x, s: ([x[0] + s[0]], [s[0] * 2]), [x], [s])


@program
def foreach_rnn(F: Any, x: V, h: V, wx: V, wh: V, b: V) -> Result:
    return F.foreach(
        lambda x, h: emit_state(F.tanh(F.bias(F.dot(x[0], wx) + F.dot(h[0], wh), b))), [x], [h]
    )


@program
def foreach_lstm(F: Any, x: V, h: V, c: V, wx: V, wh: V, b: V) -> Result:
    def step(x: list, s: list) -> Result:
        i, f, g, o = F.split4(F.bias(F.dot(x[0], wx) + F.dot(s[0], wh), b))
        cell = F.sigmoid(f) * s[1] + F.sigmoid(i) * F.tanh(g)
        return emit_state(F.sigmoid(o) * F.tanh(cell), cell)

    return F.foreach(step, [x], [h, c])


@program
def foreach_multi(F: Any, a: V, b: V, s: V, u: V) -> Result:
    def step(data: list, states: list) -> Result:
        (a, b), (s, u) = data, states
        return [a * s + u, b - s], [F.tanh(s + a * b), u * 0.5 + b]

    return F.foreach(step, [a, b], [s, u])


@program
def foreach_outputs_only(F: Any, x: V, w: V) -> Result:
    return F.foreach(lambda x, _: ([F.tanh(x[0]) * w], []), [x], [])


@program
def foreach_states_only(F: Any, x: V, s: V) -> Result:
    return F.foreach(lambda x, s: ([], [s[0] * 0.5 + x[0] * x[0]]), [x], [s])


@program
def foreach_captured(F: Any, x: V, s: V, w: V) -> Result:
    k = F.tanh(w)
    ys, (last,) = F.foreach(lambda x, s: emit_state(s[0] * k + x[0]), [x], [s])
    return ys, [last * k]


@program
def foreach_nested(F: Any, x: V, s: V, w: V) -> Result:
    def outer(rows: list, s: list) -> Result:
        ys, (last,) = F.foreach(lambda x, r: emit_state(F.tanh(r[0] * w + x[0])), rows, s)
        return ys, [last * 0.5]

    return F.foreach(outer, [x], [s])


@program
def while_count(F: Any, i: V, s: V, *, limit: float, max_iterations: int) -> Result:
    return F.while_loop(
        lambda i, s: i <= limit, lambda i, s: ([i + s], [i + 1, s + i]), [i, s], max_iterations
    )


@program
def while_grow(F: Any, v: V, w: V, *, limit: float, max_iterations: int) -> Result:
    return F.while_loop(
        lambda v: F.total(v * v) < limit,
        lambda v: emit_state(v * w + F.tanh(v) * 0.5),
        [v],
        max_iterations,
    )


@program
def while_newton(F: Any, x: V, a: V, *, limit: float, max_iterations: int) -> Result:
    return F.while_loop(
        lambda x: F.total((x * x - a) * (x * x - a)) > limit,
        lambda x: ([], [(x + a / x) * 0.5]),
        [x],
        max_iterations,
    )


@program
def while_cond(F: Any, i: V, v: V, w: V, *, limit: float, max_iterations: int) -> Result:
    def step(i: V, v: V) -> Result:
        (new,) = F.cond(F.total(v) > 0, lambda: [v * w - 1], lambda: [F.tanh(v) + w])
        return [new], [i + 1, new]

    return F.while_loop(lambda i, v: i < limit, step, [i, v], max_iterations)


@program
def cond_scalar(F: Any, a: V, b: V) -> Result:
    return [], F.cond(a * b < 5, lambda: [(a + 5) * (b + 5)], lambda: [(a - 5) * (b - 5)])


@program
def cond_weights(F: Any, x: V, w: V, u: V) -> Result:
    return [], F.cond(
        F.total(x) > 0, lambda: [F.tanh(F.dot(x, w)), x * 2], lambda: [F.dot(x, u), x * x]
    )
