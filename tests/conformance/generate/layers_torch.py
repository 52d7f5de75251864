"""Layers and losses with their gradients, from PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from common import Json, Suite
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torchutil import SOURCE, from_torch, numpy, tensor

S = Suite("layers", SOURCE)
FLOATS = ("f32", "f64")


def emit(
    op: str,
    function: Callable[..., Any],
    inputs: Sequence[np.ndarray],
    attrs: Json,
    constants: Sequence[int] = (),
) -> None:
    """Differentiates by every float input whose position is not among `constants`."""
    given = [
        tensor(x).requires_grad_(x.dtype.kind == "f" and at not in constants)
        for at, x in enumerate(inputs)
    ]
    results = function(*given)
    outputs = results if isinstance(results, tuple) else (results,)
    cotangents = [S.rand(y.shape, scale=0.5).astype(numpy(y).dtype) for y in outputs]
    torch.stack([(y * tensor(c)).sum() for y, c in zip(outputs, cotangents)]).sum().backward()
    grads = [None if x.grad is None else numpy(x.grad) for x in given]
    # Adding zero takes the sign from a zero, which no caller reads.
    values = [numpy(y + 0.0) for y in outputs]
    S.emit(op, inputs, attrs, values, cotangents=cotangents, grads=grads)


def mlp(x: Tensor, *params: Tensor, activation: str) -> Tensor:
    for at in range(0, len(params), 2):
        x = F.linear(getattr(F, activation)(x) if at else x, params[at].T, params[at + 1])
    return x


def batch_norm(x: Tensor, *params: Tensor, **settings: Any) -> tuple[Tensor, ...]:
    weight, bias, mean, variance = params
    return F.batch_norm(x, mean, variance, weight, bias, **settings), mean, variance


def recurrent(kind: Any, x: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
    (w_ih, w_hh, b_ih, b_hh), first = others[:4], tuple(part[None] for part in others[4:])
    params = {
        "weight_ih_l0": w_ih.T,
        "weight_hh_l0": w_hh.T,
        "bias_ih_l0": b_ih,
        "bias_hh_l0": b_hh,
    }
    state = (first if kind is nn.LSTM else first[0]) if first else None
    layer = kind(len(w_ih), len(w_hh), dtype=x.dtype)
    outputs, last = functional_call(
        layer, {k: v.contiguous() for k, v in params.items()}, (x, state)
    )
    return outputs, *(part[0] for part in (last if kind is nn.LSTM else [last]))


def dense_layers(dtype: str) -> None:
    rand = partial(S.rand, dtype=dtype, scale=0.5)
    a, b, c, d = S.dims(4)
    for shape in ([c], [a, c], [a, b, c]):
        x, weight = rand(shape), rand([c, d])
        emit("linear", lambda x, w, b: F.linear(x, w.T, b), [x, weight, rand([d])], {})
        emit("linear", lambda x, w: F.linear(x, w.T), [x, weight], {})
    for activation in ("relu", "gelu", "tanh"):
        params = [p for i, o in pairwise([b, d, c, a]) for p in (rand([i, o]), rand([o]) / 3)]
        attrs = {"activation": activation}
        emit("mlp", partial(mlp, **attrs), [rand([3, b]), *params], attrs)
    for shape, eps in product(([7], [a, 19], [a, b, 5]), (1e-5, 0.5)):
        x, row = rand(shape), shape[-1:]
        layer_norm = partial(F.layer_norm, normalized_shape=row, eps=eps)
        inputs = [x, rand(row), rand(row)]
        emit(
            "layer_norm", lambda x, w, b, f=layer_norm: f(x, weight=w, bias=b), inputs, {"eps": eps}
        )
        rms_norm = partial(F.rms_norm, normalized_shape=row, eps=eps)
        emit("rms_norm", lambda x, w, f=rms_norm: f(x, weight=w), inputs[:2], {"eps": eps})
    for shape, training in product(([6, c], [a, c, 5], [1, c, 6, 7]), (True, False)):
        inputs = [rand(shape), rand([c]), rand([c]), rand([c]), abs(rand([c]))]
        settings: Json = {"training": training, "momentum": 0.25, "eps": 1e-3}
        emit("batch_norm", partial(batch_norm, **settings), inputs, settings, constants=(3, 4))


def tables(dtype: str) -> None:
    table, ids = S.rand([9, 3], dtype), S.rng.integers(0, 9, [4, 3])
    emit("embedding", lambda t, i: F.embedding(i, t), [table, ids], {})
    offsets = np.array([0, 5, 5, 6, 12])
    for mode in ("sum", "mean"):
        bags = partial(F.embedding_bag, mode=mode, include_last_offset=True)
        inputs = [table, ids.ravel(), offsets]
        emit("embedding_bag", lambda t, i, o, f=bags: f(i, t, o), inputs, {"how": mode})


def recurrent_layers(dtype: str) -> None:
    rand = partial(S.rand, dtype=dtype, scale=0.25)
    for op, kind, gates, states in (("lstm", nn.LSTM, 4, 2), ("gru", nn.GRU, 3, 1)):
        for steps, batch, has_state in ((1, [2], True), (6, [3], False), (4, [], True)):
            inputs, width = S.dims(2, 3)
            shapes = [[steps, *batch, inputs], [inputs, gates * width], [width, gates * width]]
            shapes += [[gates * width]] * 2 + [[*batch, width]] * (states * has_state)
            emit(op, partial(recurrent, kind), [rand(shape) for shape in shapes], {})


def bpr(positives: Tensor, negatives: Tensor, reduction: str) -> Tensor:
    return F.soft_margin_loss(
        positives - negatives, torch.ones_like(positives), reduction=reduction
    )


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float, reduction: str) -> Tensor:
    classes_second = logits.movedim(-1, 1)
    return F.cross_entropy(classes_second, labels, reduction=reduction, label_smoothing=smoothing)


def losses(dtype: str) -> None:
    x, y = S.rand([3, 4], dtype), S.rand([3, 4], dtype)
    y[0, 0], y[0, 1] = x[0, 0], x[0, 1] + 1.5  # the corners of L1 and of Huber's loss
    targets, labels = (
        (S.rng.integers(0, 5, [3, 4]) / 4).astype(x.dtype),
        S.rng.integers(0, 5, [3, 2]),
    )
    logits = S.rand([3, 2, 5], dtype)
    kinds: list[tuple[str, Any, list[np.ndarray], Json]] = [
        ("mse", F.mse_loss, [x, y], {}),
        ("l1", F.l1_loss, [x, y], {}),
        ("huber", F.huber_loss, [x, y], {"delta": 1.5}),
        ("binary_cross_entropy", F.binary_cross_entropy_with_logits, [x, targets], {}),
        ("bpr", bpr, [x, y], {}),
        *(
            ("cross_entropy", cross_entropy, [logits, labels], {"smoothing": s})
            for s in (0, 0.1, 1)
        ),
    ]
    for (kind, function, inputs, settings), reduction in product(kinds, ("mean", "sum", "none")):
        attrs = {**settings, "reduction": reduction}
        emit("loss", partial(function, **attrs), inputs, {"kind": kind, **attrs})


def sparse_input() -> None:
    x, weight, bias = tensor(S.thin([4, 6])).to_sparse_csr(), S.rand([6, 3]), S.rand([3])
    y = F.linear(x, tensor(weight).T, tensor(bias))
    S.emit("linear", [from_torch(x), weight, bias], {}, [numpy(y)])


if __name__ == "__main__":
    for family, dtype in product((dense_layers, tables, recurrent_layers, losses), FLOATS):
        family(dtype)
    sparse_input()
    S.save()
