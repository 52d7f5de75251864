"""Attention, transformer layers and the contrastive loss with their gradients, from PyTorch.

PyTorch gets packed sequences one at a time.
"""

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
from torchutil import SOURCE, numpy, tensor

S = Suite("sequences", SOURCE)
WIDTH, HEADS, HIDDEN = 4, 2, 3


def emit(op: str, function: Callable[..., Tensor], inputs: Sequence[Any], **attrs: Any) -> None:
    """Passes the attributes to the function too, and differentiates by every float input."""
    given = [tensor(x).requires_grad_(x.dtype.kind == "f") for x in inputs]
    y = function(*given, **attrs)
    cotangent = S.rand(y.shape, scale=0.5).astype(numpy(y).dtype)
    y.backward(tensor(cotangent))
    # Adding zero takes the sign from a zero, which no caller reads.
    grads = [None if x.grad is None else numpy(x.grad + 0.0) for x in given]
    S.emit(op, inputs, attrs, [numpy(y + 0.0)], cotangents=[cotangent], grads=grads)


def sees(n: int, m: int, causal: bool, mask: Tensor | None) -> Tensor:
    everything = torch.ones(n, m, dtype=torch.bool)
    allowed = everything.tril() if causal else everything
    return allowed if mask is None else allowed & mask


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, causal: bool, scale: Any = None
) -> Tensor:
    allowed = sees(q.shape[-2], k.shape[-2], causal, mask)
    return F.scaled_dot_product_attention(q, k, v, allowed, scale=scale)


def packed_attention(q: Tensor, k: Tensor, v: Tensor, *offsets: Tensor, causal: bool) -> Tensor:
    ends = zip(*(pairwise(side.tolist()) for side in offsets))
    parts = [(q[..., a:b, :], k[..., c:d, :], v[..., c:d, :]) for (a, b), (c, d) in ends]
    return torch.cat([attention(*part, causal=causal) for part in parts], -2)


def attention_parameters(p: Sequence[Tensor]) -> Json:
    """From our weights and biases of the queries, keys, values and results."""
    return {
        "in_proj_weight": torch.cat([w.T for w in p[0:6:2]]),
        "in_proj_bias": torch.cat(list(p[1:6:2])),
        "out_proj.weight": p[6].T,
        "out_proj.bias": p[7],
    }


def multi_head(x: Tensor, memory: Tensor, mask: Tensor, *params: Tensor, heads: int) -> Tensor:
    layer = nn.MultiheadAttention(WIDTH, heads, batch_first=True, dtype=x.dtype)
    each = mask if mask.ndim == 4 else mask[:, None].expand(-1, heads, -1, -1)
    settings = {"attn_mask": ~each.flatten(0, 1), "need_weights": False}
    return functional_call(layer, attention_parameters(params), (x, memory, memory), settings)[0]


def transformer(
    x: Tensor, cut: Tensor, *params: Tensor, heads: int, causal: bool, **settings: Any
) -> Tensor:
    """`cut` flags the real positions of a padded batch, or has the offsets of a packed one."""
    layer = nn.TransformerEncoderLayer(
        WIDTH, heads, HIDDEN, 0.0, batch_first=True, dtype=x.dtype, **settings
    )
    named = {f"self_attn.{name}": p for name, p in attention_parameters(params).items()}
    for at, part in enumerate(["linear1", "linear2", "norm1", "norm2"]):
        weight, bias = params[8 + 2 * at : 10 + 2 * at]
        named |= {f"{part}.weight": weight.t(), f"{part}.bias": bias}

    def run(x: Tensor, is_padding: Tensor | None = None) -> Tensor:
        hidden = ~sees(x.shape[-2], x.shape[-2], causal, None)
        return functional_call(layer, named, (x, hidden, is_padding))

    if cut.dtype == torch.bool:
        return run(x, ~cut)
    return torch.cat([run(x[a:b]) for a, b in pairwise(cut.tolist())])


def given_negatives(q: Tensor, positives: Tensor, negatives: Tensor, *others: Tensor) -> Tensor:
    own, wrong = (q * positives).sum(1), q @ negatives.T
    if others:
        own_ids, ids, own_biases, biases = others
        own, wrong = (
            own + own_biases,
            (wrong + biases).masked_fill(own_ids[:, None] == ids, -np.inf),
        )
    logits = torch.cat([own[:, None], wrong], 1)
    return F.cross_entropy(logits, torch.zeros(len(q), dtype=torch.long), reduction="none")


def in_batch(q: Tensor, positives: Tensor, ids: Tensor | None = None) -> Tensor:
    logits = q @ positives.T
    if ids is not None:
        logits = logits.masked_fill((ids[:, None] == ids).fill_diagonal_(False), -np.inf)
    return F.cross_entropy(logits, torch.arange(len(q)))


def attention_cases(dtype: str) -> None:
    rand = partial(S.rand, dtype=dtype, scale=0.5)
    d, e, n, m = S.dims(4)
    for causal in (False, True):
        for batch, rows, keys in (([], n, m), ([2], m, n), ([], 70, 67)):
            inputs = [rand([*batch, *shape]) for shape in ([rows, d], [keys, d], [keys, e])]
            if rows < 64 or dtype == "f32":
                emit("attention", attention, inputs, causal=causal)
        shared = [rand([2, 2, n, d]), rand([2, 1, m, d]), rand([2, 1, m, e])]
        emit("attention", attention, shared, causal=causal, scale=1.5)
        for shape in ([n, m], [2, 1, 1, m], [2, n, 1]):
            mask = S.rand(shape, "bool")
            mask[0] = False  # some queries see nothing
            emit("attention", attention, [*shared, mask], causal=causal)
        for ends in (([0, 3, 3, 7], [0, 3, 3, 7]), ([0, 1, 2, 7], [0, 5, 5, 7])):
            inputs = [rand([2, 7, d]), rand([2, 7, d]), rand([2, 7, e]), *map(np.array, ends)]
            emit("packed_attention", packed_attention, inputs, causal=causal)


def layer_cases(dtype: str) -> None:
    rand = partial(S.rand, dtype=dtype, scale=0.25)
    projections = [rand(shape) for shape in ([WIDTH, WIDTH], [WIDTH]) * 4]
    for shape in ([2, 3, 5], [2, HEADS, 3, 5]):
        mask = S.rand(shape, "bool")
        mask[..., 0] = True
        inputs = [rand([2, 3, WIDTH]), rand([2, 5, WIDTH]), mask, *projections]
        emit("multi_head_attention", multi_head, inputs, heads=HEADS)
    shapes = [[WIDTH, HIDDEN], [HIDDEN], [HIDDEN, WIDTH], *[[WIDTH]] * 5]
    params = [*projections, *map(rand, shapes)]
    padded = [rand([2, 4, WIDTH]), np.arange(4) < np.array([[4], [2]])]
    packed = [rand([7, WIDTH]), np.array([0, 1, 5, 7])]
    for batch, (causal, activation, norm_first) in product(
        (padded, packed), ((True, "gelu", False), (False, "relu", True))
    ):
        settings = {"causal": causal, "activation": activation, "norm_first": norm_first}
        emit("transformer_layer", transformer, [*batch, *params], heads=HEADS, **settings)


def loss_cases(dtype: str) -> None:
    d, n, m = S.dims(3, 3)
    for scale in (0.5, 8.0):
        q, positives, negatives = (S.rand([rows, d], dtype, scale) for rows in (n, n, m))
        ids = [S.rng.integers(0, 3, rows) for rows in (n, m)]
        biases = [S.rand([rows], dtype) for rows in (n, m)]
        emit("given_negatives", given_negatives, [q, positives, negatives])
        emit("given_negatives", given_negatives, [q, positives, negatives, *ids, *biases])
        emit("in_batch_negatives", in_batch, [q, positives])
        emit("in_batch_negatives", in_batch, [q, positives, ids[0]])


if __name__ == "__main__":
    for cases, dtype in product((attention_cases, layer_cases, loss_cases), ("f32", "f64")):
        cases(dtype)
    S.save()
