"""Convolution and pooling with random settings, from PyTorch. The attributes have its names."""

from functools import partial

import torch
import torch.nn.functional as F
from common import NAN, Json, Suite
from gradients import emit_with_gradients
from torchutil import SOURCE

S = Suite("convolution", SOURCE)


def draw(low: int, high: int, count: int) -> list[int]:
    return [int(n) for n in S.rng.integers(low, high + 1, count)]


def convolution(rank: int, number: int, transposed: bool) -> None:
    size, stride, dilation = draw(1, 3, rank), draw(1, 3, rank), draw(1, 2, rank)
    groups, inputs, outputs, batch = draw(1, 2, 4)
    attrs: Json = {
        "stride": stride,
        "padding": draw(0, 2, rank),
        "dilation": dilation,
        "groups": groups,
    }
    lens = [(k - 1) * d + spare for k, d, spare in zip(size, dilation, draw(1, 4, rank))]
    weight = [groups * outputs, inputs, *size]
    if transposed:
        attrs["padding"] = draw(0, 1, rank)
        attrs["output_padding"] = [int(S.rng.integers(s)) for s in stride]
        lens, weight = draw(3, 4, rank), [groups * inputs, outputs, *size]
    elif number % 5 == 0:
        attrs |= {"stride": [1] * rank, "padding": "same"}
    shapes = [[batch, groups * inputs, *lens], weight, [groups * outputs]][: 2 + number % 2]
    operands = [S.rand(shape, "f64" if number % 3 == 0 else "f32") for shape in shapes]
    op = f"conv{'_transpose' * transposed}{rank}d"
    emit_with_gradients(S, op, operands, attrs, partial(getattr(F, op), **attrs))


def pooling(rank: int, number: int, kind: str) -> None:
    size = draw(1, 4, rank)
    padding = [int(S.rng.integers(k // 2 + 1)) for k in size]
    attrs: Json = {"kernel_size": size, "stride": draw(1, 3, rank), "padding": padding}
    attrs["ceil_mode"] = number % 2 == 1
    dilation = draw(1, 2 if kind == "max" else 1, rank)
    attrs |= {"dilation": dilation} if kind == "max" else {"count_include_pad": number % 4 < 2}
    lens = [(k - 1) * d + spare for k, d, spare in zip(size, dilation, draw(1, 4, rank))]
    # The values are few, so maxima often tie.
    x = S.rand([1, 2, *lens], "f64" if number % 3 == 0 else "f32").round()
    if number == 5 and kind == "max":
        x[0, 0].flat[0] = NAN
    op = f"{kind}_pool{rank}d"
    emit_with_gradients(S, op, [x], attrs, partial(getattr(F, op), **attrs))


for rank in (1, 2):
    for number in range(20):
        convolution(rank, number, transposed=False)
        pooling(rank, number, "max")
        pooling(rank, number, "avg")
    for number in range(8):
        convolution(rank, number, transposed=True)
    x, axes = S.rand([2, 3, *draw(3, 5, rank)]), tuple(range(2, 2 + rank))
    emit_with_gradients(S, "global_avg_pool", [x], {}, partial(torch.mean, dim=axes))
    emit_with_gradients(S, "global_max_pool", [x], {}, partial(torch.amax, dim=axes))
S.save()
