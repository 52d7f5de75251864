"""Deterministic facts about MXNet's samplers and densities (family `random`)."""

from collections.abc import Callable
from itertools import product
from typing import Any

import mxnet as mx
import numpy as np
from common import NUMPY_NAME, Suite, array, close, reason, wrap
from mxutil import SOURCE, listed, to_mx
from scipy import stats

S = Suite("random", SOURCE)
a, b, c = S.dims(3)
PARAMS = {
    "uniform": [1.0, 4.0],
    "normal": [-1.0, 2.0],
    "exponential": [2.0],
    "gamma": [2.5, 1.5],
    "poisson": [3.0],
    "negative_binomial": [3, 0.25],
    "generalized_negative_binomial": [2.0, 0.5],
}
LOG_PDF: dict[str, Callable[..., np.ndarray]] = {
    "uniform": lambda x, low, high: stats.uniform.logpdf(x, low, high - low),
    "normal": stats.norm.logpdf,
    "exponential": lambda x, rate: stats.expon.logpdf(x, scale=1 / rate),
    "gamma": lambda x, alpha, rate: stats.gamma.logpdf(x, alpha, scale=1 / rate),
    "poisson": stats.poisson.logpmf,
    "negative_binomial": stats.nbinom.logpmf,
    "generalized_negative_binomial": lambda x, mu, alpha: stats.nbinom.logpmf(
        x, 1 / alpha, 1 / (1 + mu * alpha)
    ),
    "dirichlet": np.vectorize(stats.dirichlet.logpdf, signature="(k),(k)->()"),
}


def sample(dist: str, *xs: np.ndarray, error: str | None = None, **attrs: Any) -> None:
    """Records the shape and dtype of a draw, not its values."""
    kw = {
        k: NUMPY_NAME[v] if k == "dtype" else tuple(v) if k == "shape" else v
        for k, v in attrs.items()
        if k != "params" and v is not None
    }
    args = [*map(to_mx, xs), *attrs.get("params", [])]
    try:
        if dist == "rand_zipfian":
            outs = mx.nd.contrib.rand_zipfian(*args, **kw)
        elif dist == "randn":
            outs = mx.nd.random.randn(*kw["shape"], loc=args[0], scale=args[1])
        else:
            outs = getattr(mx.nd.random, dist)(*args, **kw)
        outs = [
            {k: v for k, v in wrap(o.asnumpy()).json().items() if k != "values"}
            for o in listed(outs)
        ]
    except Exception as e:  # noqa: BLE001 (any refusal is recorded)
        attrs = {"dist": dist} | attrs
        return (
            S.emit("sample", xs, attrs, error=error)
            if error
            else S.drop("sample", xs, attrs, reason(e))
        )
    assert not error, (dist, attrs)
    S.emit("sample", xs, {"dist": dist} | attrs, outs)


def shapes() -> None:
    for dist, params in PARAMS.items():
        for shape, dtype in [(None, None), ([a], "f16"), ([a, b], "f64"), ([c, 1, a], "f32")]:
            sample(dist, params=params, shape=shape, dtype=dtype)
        for batch, shape, given, dtype in [
            ((a,), None, "f32", None),
            ((a,), [b], "f64", None),
            ((a, 2), [b, c], "f32", "f64"),
        ]:
            sample(
                dist, *(array(np.full(batch, p), given) for p in params), shape=shape, dtype=dtype
            )
        sample(dist, params=params, shape=[a], dtype="i32", error="dtype")
    sample("uniform", array([0] * a), array([1] * b), shape=[2], dtype=None, error="shape")
    sample("randn", params=[5.0, 1.0], shape=[a, b])
    for shape, dtype in [(None, None), ([a, b], "i32"), ([c], "i64")]:
        sample("randint", params=[-10, 10], shape=shape, dtype=dtype)
    sample("randint", params=[0, 5], shape=[a], dtype="f32", error="dtype")
    for dist, params in [
        ("normal", [0.0, -1.0]),
        ("gamma", [-1.0, 1.0]),
        ("poisson", [-1.0]),
        ("exponential", [-1.0]),
    ]:
        sample(dist, params=params, shape=[a], dtype=None, error="value")
    for batch, shape, prob in product([(), (a,), (a, 2)], [None, [b], [b, c]], [False, True]):
        sample(
            "multinomial",
            np.full((*batch, 4), 0.25, "f8" if shape else "f4"),
            shape=shape,
            dtype=None,
            get_prob=prob,
        )
    for dtype in ("u8", "f16", "f32", "f64"):
        sample("multinomial", array([0.5, 0.5]), shape=[a], dtype=dtype, get_prob=True)
    for x in (S.rand((a,)), S.rand((a, b), "i64")):
        sample("shuffle", x)
    sample("rand_zipfian", array([0, 3]), num_sampled=c, range_max=5)


def zipfian() -> None:
    for count, top in [(4, 5), (a, 1), (b, 2), (10, 1000 * a), (7, 10**6)]:
        true = array([3], "i64") if top == 5 else S.rng.integers(0, top, 4)
        drawn, of_true, of_drawn = (
            o.asnumpy() for o in mx.nd.contrib.rand_zipfian(to_mx(true), count, top)
        )
        for classes, expected in [(true, of_true), (drawn, of_drawn)]:
            assert close(expected, count * np.log1p(1 / (classes + 1)) / np.log(top + 1))
            S.emit(
                "zipfian_expected_count",
                [classes],
                {"num_sampled": count, "range_max": top},
                [expected],
            )


def multinomial() -> None:
    dtype = "f32"  # the f64 log-likelihood of MXNet is only accurate to f32
    for batch, shape in product([(), (a,), (2, b)], [(1,), (2,), (5,), (2, 2)]):
        probs = array(S.rng.multinomial(28, [0.25] * 4, batch or None) + 1, dtype) / 32
        p = to_mx(probs)
        p.attach_grad()
        with mx.autograd.record():
            drawn, log_prob = mx.nd.random.multinomial(p, shape=shape, get_prob=True)
        cot = S.rand(log_prob.shape, dtype)
        log_prob.backward(to_mx(cot))
        hot = np.eye(4)[drawn.asnumpy().reshape(*batch, -1)]
        assert close(p.grad.asnumpy(), (hot * cot.reshape(*batch, -1, 1)).sum(-2) / probs)
        assert close(
            log_prob.asnumpy(), (hot * np.log(probs)[..., None, :]).sum(-1).reshape(cot.shape)
        )
        S.emit(
            "multinomial_log_prob",
            [probs, drawn.asnumpy()],
            {},
            [log_prob.asnumpy()],
            cotangents=[cot],
            grads=[p.grad.asnumpy(), None],
        )


def pdf(dist: str, is_log: bool, *xs: np.ndarray) -> None:
    """Checked against SciPy, and the gradients against central differences of SciPy."""

    def exact(x: np.ndarray, *params: np.ndarray) -> np.ndarray:
        axis = params[0].ndim - (dist == "dirichlet")
        new = tuple(range(axis, axis + x.ndim - params[0].ndim))
        log = LOG_PDF[dist](x, *(np.expand_dims(p, new) for p in params))
        return log if is_log else np.exp(log)

    attrs, live, wide = (
        {"dist": dist, "is_log": is_log},
        [to_mx(x) for x in xs],
        [x.astype(float) for x in xs],
    )
    for x in live:
        x.attach_grad()
    with mx.autograd.record():
        out = getattr(mx.nd, f"random_pdf_{dist}")(*live, is_log=is_log)
    cot = S.rand(out.shape).astype(out.dtype)
    out.backward(to_mx(cot))
    if not close(out.asnumpy(), exact(*wide), 1e-7 if out.dtype == np.float64 else None):
        return S.drop(
            "pdf",
            xs,
            attrs,
            f"differs from SciPy: {out.asnumpy().ravel()[:3]} {exact(*wide).ravel()[:3]}",
        )
    grads = [x.grad.asnumpy() for x in live]
    discrete = dist == "poisson" or "binomial" in dist
    for i in range(discrete or dist == "dirichlet", len(xs)):
        steps = 1e-6 * np.eye(xs[i].size).reshape(-1, *xs[i].shape)
        slope = [
            sum(
                sign * (exact(*wide[:i], wide[i] + sign * e, *wide[i + 1 :]) * cot).sum()
                for sign in (1, -1)
            )
            for e in steps
        ]
        if not close(
            grads[i],
            np.reshape(slope, xs[i].shape) / 2e-6,
            1e-5 if out.dtype == np.float64 else 1e-4,
        ):
            return S.drop("pdf", xs, attrs, f"gradient {i} differs from SciPy")
    S.emit(
        "pdf",
        xs,
        attrs,
        [out.asnumpy()],
        cotangents=[cot],
        grads=[None if discrete else grads[0], *grads[1:]],
    )


def densities() -> None:
    layouts = [("f32", (a,), (b,)), ("f64", (b,), (c,)), ("f64", (2, a), (2,)), ("f64", (c,), ())]
    for dist, is_log, (dtype, batch, draws) in product(LOG_PDF, [False, True], layouts):
        if dist == "dirichlet":
            x = (S.rng.multinomial(13, [1 / 3] * 3, batch + draws) + 1) / 16
            params = [0.25 + abs(S.rand((*batch, 3)))]
        else:
            whole = dist == "poisson" or "binomial" in dist
            x = (
                S.rng.integers(0, 9, batch + draws)
                if whole
                else 1.5 + abs(S.rand(batch + draws, scale=0.5))
            )
            params = [p + S.rand(batch, scale=1 / 16) for p in PARAMS[dist]]
        pdf(dist, is_log, *(array(v, dtype) for v in (x, *params)))
    for dist in ("uniform", "exponential"):  # outside the support
        pdf(dist, False, array([[-1]], "f64"), *(array([p], "f64") for p in PARAMS[dist]))


if __name__ == "__main__":
    mx.random.seed(S.seed)
    for part in (shapes, zipfian, multinomial, densities):
        part()
    S.save()
