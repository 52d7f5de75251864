"""MXNet optimizer steps, each checked against the formula given in the README."""

from itertools import product
from typing import Any

import mxnet as mx
import numpy as np
from common import INF, NAN, Array, Json, Suite, close, reason
from mxutil import SOURCE, from_mx, stored, to_mx

S = Suite("optim", SOURCE)
SHAPE = (4 + S.seed % 2, 2)
STATES = {
    "sgd_update": 0,
    "sgd_mom_update": 1,
    "adam_update": 2,
    "adagrad_update": 1,
    "ftrl_update": 2,
    "adamw_update": 2,
    "mp_adamw_update": 3,
    "adam_step": 2,
    "adagrad_step": 1,
}


def formula(
    op: str,
    w: np.ndarray,
    g: np.ndarray,
    *s: np.ndarray,
    lr: float,
    rescale_grad: float,
    clip_gradient: float,
    wd: float = 0.0,
    **h: Any,
) -> list[np.ndarray]:
    g = g * rescale_grad + (wd * w if op in ("adam_update", "adam_step") else 0)
    g = np.clip(g, -clip_gradient, clip_gradient) if clip_gradient >= 0 else g
    if op == "sgd_update":
        return [w - lr * (g + wd * w)]
    if op == "sgd_mom_update":
        mom = h["momentum"] * s[0] - lr * (g + wd * w)
        return [w + mom, mom]
    if op.startswith("adagrad"):
        return [w - lr * (g / np.sqrt(s[0] + g * g + h["epsilon"]) + wd * w), s[0] + g * g]
    if op == "ftrl_update":
        n = s[1] + g * g
        z = s[0] + g - (np.sqrt(n) - np.sqrt(s[1])) * w / lr
        return [
            (np.sign(z) * h["lamda1"] - z)
            / ((h["beta"] + np.sqrt(n)) / lr + wd)
            * (abs(z) > h["lamda1"]),
            z,
            n,
        ]
    m, v = h["beta1"] * s[0] + (1 - h["beta1"]) * g, h["beta2"] * s[1] + (1 - h["beta2"]) * g * g
    if op == "adam_step":
        lr *= np.sqrt(1 - h["beta2"] ** h["t"]) / (1 - h["beta1"] ** h["t"])
    move = lr * m / (np.sqrt(v) + h["epsilon"])
    if "adamw" not in op:
        return [w - move, m, v]
    if rescale_grad == 0 or not np.isfinite(rescale_grad):
        return [w, *s]
    master = s[2] if s[2:] else w
    master = master - h["eta"] * (move + wd * master)
    return [master, m, v] + [master] * len(s[2:])


def step(op: str, w: Any, g: Any, *states: Any, **h: Any) -> None:
    """One in-place update."""
    if op.endswith("_update"):
        getattr(mx.nd.contrib if "adamw" in op else mx.nd.sparse, op)(w, g, *states, out=w, **h)
        return
    h["learning_rate"], h["clip_gradient"] = (
        h.pop("lr"),
        None if h["clip_gradient"] < 0 else h["clip_gradient"],
    )
    if op == "adam_step":
        mx.optimizer.Adam(begin_num_update=h.pop("t") - 1, **h).update(0, w, g, states)
    else:
        mx.optimizer.AdaGrad(eps=h.pop("epsilon"), **h).update(0, w, g, states[0])


def chain(
    op: str, grad: str, held: str = "dense", dtype: str = "f32", scales: tuple = (), **h: Any
) -> None:
    """Several steps; each starts from the result of the last. `held` stores the weight and the states."""
    w = S.rand(SHAPE, dtype)
    mixed = op == "mp_adamw_update"
    states = [np.zeros(SHAPE, np.float32 if mixed else w.dtype)] * (STATES[op] - mixed) + [
        w.astype("f4")
    ] * mixed
    now = [stored(w, held)] + [
        stored(s, held if h.get("lazy_update", True) else "dense") for s in states
    ]
    name = f"{op}.{S.counts[op] + 1}"
    for t, scale in enumerate(scales or [h["rescale_grad"]] * 3, 1):
        g = stored(
            S.rand(SHAPE, dtype) if grad == "dense" else S.thin(SHAPE, dtype, rows=True), grad
        )
        if grad != "dense" and t == 2:  # a stored row of zeros still counts as touched
            g.values[0] = 0
        inputs: list[Array] = [now[0], g, *now[1:]]
        attrs = h | {"rescale_grad": scale} | ({"t": t} if op == "adam_step" else {})
        live = [to_mx(x) for x in inputs]
        try:
            step(op, *live, **attrs)
            after = [from_mx(x) for x in live[:1] + live[2:]]
        except Exception as e:  # noqa: BLE001 (any refusal is recorded)
            return S.drop(op, inputs, attrs, reason(e))
        want = formula(op, *(x.dense().astype(float) for x in inputs), **attrs)
        if grad != "dense" and h.get("lazy_update", True):
            touched = np.isin(np.arange(SHAPE[0]), g.indices)[:, None]
            want = [np.where(touched, new, old.dense()) for new, old in zip(want, now)]
        if not all(
            close(x, y, 4e-3 if x.dtype == "f16" else 2e-5)
            for x, y in zip(after, want, strict=True)
        ):
            return S.drop(op, inputs, attrs, f"step {t} differs from the formula")
        S.emit(
            op,
            inputs,
            attrs | {"rescale_grad": scale if np.isfinite(scale) else str(scale)},
            after,
            sequence=name,
            step=t,
        )
        now = after


if __name__ == "__main__":
    plain: Json = {"lr": 0.1, "wd": 0.0, "rescale_grad": 1.0, "clip_gradient": -1.0}
    rich: Json = {
        "lr": 0.05 * (1 + S.seed % 4),
        "wd": 0.125,
        "rescale_grad": 0.5,
        "clip_gradient": 0.75,
    }
    adam: Json = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
    odd: Json = {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.125}
    h: Json
    for op, dtype in [("adamw_update", "f32"), ("mp_adamw_update", "f16")]:
        for h in (
            plain | adam | {"eta": 1.0},
            rich | adam | {"eta": 0.5},
            rich | odd | {"eta": 2.0},
            rich | adam | {"eta": 1.0, "clip_gradient": 0.0},
            rich | adam | {"eta": 0.0},
        ):
            chain(op, "dense", dtype=dtype, **h)
        chain(
            op,
            "dense",
            dtype=dtype,
            scales=(0.5, NAN, INF, -INF, 0.0, -2.0),
            eta=1.0,
            **rich,
            **adam,
        )
    more: Json
    for op, more in [
        ("sgd_update", {}),
        ("sgd_mom_update", {"momentum": 0.9}),
        ("adam_update", odd),
    ]:
        chain(op, "dense", **plain, **(adam if more is odd else more))
        chain(op, "dense", **rich, **more)
        for held, lazy in product(["dense", "row_sparse"], [True, False]):
            chain(op, "row_sparse", held, lazy_update=lazy, **rich, **more)
    for grad, lazy in [("dense", False), ("row_sparse", True), ("row_sparse", False)]:
        chain("adam_step", grad, lazy_update=lazy, **rich, **adam)
    for h in (plain, rich):
        chain("adagrad_step", "dense", epsilon=0.125, **h)
        undecayed: Json = {**h, "wd": 0.0}
        for held in ("dense", "row_sparse"):
            chain(
                "adagrad_update",
                "row_sparse",
                held,
                epsilon=1e-7 if h is plain else 0.125,
                **undecayed,
            )
            chain("ftrl_update", held, held, lamda1=0.5, beta=1.0, **h)
    S.save()
