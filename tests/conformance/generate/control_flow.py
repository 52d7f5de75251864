"""Runs each named program in mx.nd and mx.sym. `control_flow_check.py` then merges and checks the runs."""

from typing import Any

import mxnet as mx
import numpy as np
from common import Json, Suite, array, reason
from mxutil import SOURCE, Backend, to_mx
from programs import PROGRAMS

S = Suite("control_flow", SOURCE)


def case(op: str, *xs: np.ndarray, **attrs: Any) -> None:
    names, loops = [f"in{i}" for i in range(len(xs))], op.startswith("while")
    eager = Backend(mx.nd)
    shapes = [o.shape for part in PROGRAMS[op](eager, *map(to_mx, xs), **attrs) for o in part]
    steps = eager.steps
    ys, last = PROGRAMS[op](Backend(mx.sym), *map(mx.sym.var, names), **attrs)
    graph = mx.sym.Group(ys + last)
    padded = len(ys) * loops
    if (
        padded and not steps
    ):  # mx.nd returns no step outputs; their rows are shaped like the last input
        shapes.insert(0, (attrs["max_iterations"], *xs[-1].shape))
    cots = [S.rand(shape, scale=0.5).astype(xs[0].dtype) for shape in shapes]
    for cot in cots[:padded]:
        cot[steps:] = 0

    def trim(arrays: list[np.ndarray]) -> list[np.ndarray]:
        return [x[:steps] for x in arrays[:padded]] + arrays[padded:]

    def symbolic() -> tuple[list, list]:
        grads = {n: to_mx(np.zeros_like(x)) for n, x in zip(names, xs)}
        run = graph.bind(mx.cpu(), dict(zip(names, map(to_mx, xs))), args_grad=grads)
        outs = [o.asnumpy() for o in run.forward(is_train=True)]
        run.backward([to_mx(c) for c in cots])
        return outs, [grads[n].asnumpy() for n in names]

    def imperative() -> tuple[list, list]:
        args = [to_mx(x) for x in xs]
        for x in args:
            x.attach_grad()
        with mx.autograd.record():
            outs = [o * 1 for part in PROGRAMS[op](Backend(mx.nd), *args, **attrs) for o in part]
        missing = len(cots) - len(outs)
        mx.autograd.backward(outs, [to_mx(c) for c in cots[missing:]])
        return cots[:missing] + [o.asnumpy() for o in outs], [x.grad.asnumpy() for x in args]

    for mode, f in (("nd", imperative), ("sym", symbolic)):
        try:
            outs, got = f()
        except Exception as e:  # noqa: BLE001 (any refusal is recorded)
            S.drop(op, xs, attrs, f"{mode}: {reason(e)}")
            continue
        extra: Json = {"steps": steps} if loops else {}
        if padded and steps < attrs["max_iterations"]:
            extra["undefined_rows"] = [steps, attrs["max_iterations"]]
        S.emit(
            op,
            xs,
            attrs,
            trim(outs),
            source=mode,
            cotangents=trim(cots),
            grads=got,
            reference=SOURCE,
            **extra,
        )


def cases(dtype: str, t: int, b: int, d: int) -> None:
    def r(*shape: int) -> np.ndarray:
        return S.rand(shape, dtype, 0.5)

    def v(*values: float) -> np.ndarray:
        return array(values, dtype)

    for op in ("foreach_cumsum", "foreach_doubling", "foreach_states_only", "foreach_outputs_only"):
        case(op, r(t, d), r(d))
    case("foreach_rnn", r(t, b, d), r(b, 2), r(d, 2), r(2, 2), r(2))
    case("foreach_lstm", r(t, b, d), r(b, 2), r(b, 2), r(d, 8), r(2, 8), r(8))
    case("foreach_multi", r(t, d), r(t, d), r(d), r(d))
    case("foreach_captured", r(t, d), r(d), r(d))
    case("foreach_nested", r(t, b, d), r(d), r(d))
    for start, most in [(0, 10), (9, 4), (0, t), (0, 6), (5, 3)]:
        case("while_count", v(start), r(1), limit=5.0, max_iterations=most)
    for limit, most in [(30.0, 12), (0.0, 3), (1e6, t)]:
        case("while_grow", r(d), 1 + abs(r(d)), limit=limit, max_iterations=most)
    for limit, most in [(1e-4, 20), (1e-4, 1), (1e4, 5)]:
        case("while_newton", 1 + abs(r(d)), 9 + r(d), limit=limit, max_iterations=most)
    for limit, most in [(5.0, 8), (9.0, t + 1), (0.0, 2)]:
        case(
            "while_cond",
            v(0),
            r(d) + 1 / 128,
            abs(r(d)) / 2 + 0.25,
            limit=limit,
            max_iterations=most,
        )
    for pair in [(v(1), r(1)), (v(t + 2), 3 + r(1) / 2), (v(2), v(2.5))]:
        case("cond_scalar", *pair)
    for sign in (1, -1):
        case("cond_weights", sign * abs(r(b, d)), r(d, 2), r(d, 2))


if __name__ == "__main__":
    cases("f64", *S.dims(3))
    cases("f32", *S.dims(3)[::-1])
    cases("f64", 1, 1, 1 + S.seed % 3)
    S.save()
