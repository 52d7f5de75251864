"""Losses, layers, batches and metrics give what NumPy works out from their definitions."""

import copy
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from operands import FORMATS, assert_close, noise

import tenuis
from tenuis import nn
from tenuis.typing import NDArray


def softmax(x: NDArray) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def sigmoid(x: NDArray) -> Any:
    return 1 / (1 + np.exp(-x))


def arrays(layer: nn.Module) -> dict[str, NDArray]:
    """Gives the layer seeded tensors of `float64`, and returns them."""
    layer.cast_to(np.float64)
    with tenuis.no_grad():
        for seed, param in enumerate(layer.parameters()):
            param.copy_from(noise(*param.shape, seed=seed) / 2)
    return {name: tensor.to_numpy(copy=True) for name, tensor in layer.named_tensors().items()}


def affine(x: NDArray, tensors: dict[str, NDArray], name: str) -> Any:
    return x @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"]


def standard(x: NDArray, axis: int = -1, eps: float = 1e-5) -> Any:
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + eps)


@pytest.mark.parametrize(
    ("reduction", "reduce"), [("mean", np.mean), ("sum", np.sum), ("each", abs)]
)
def test_losses(reduction: str, reduce: Callable[[NDArray], NDArray]) -> None:
    x, y, labels = noise(5, 3), noise(5, 3, seed=1), np.array([2, 0, 1, 1, 0])
    d, logs = abs(x - y), -np.log(softmax(x))
    picked = logs[range(5), labels]
    for got, terms in [
        (nn.mse_loss(x, y, reduction), d**2),
        (nn.l1_loss(x, y, reduction), d),
        (nn.huber_loss(x, y, 0.5, reduction), np.where(d < 0.5, d * d / 2, (d - 0.25) / 2)),
        (nn.bpr_loss(x, y, reduction), -np.log(sigmoid(x - y))),
        (
            nn.binary_cross_entropy_with_logits(x, y > 0, reduction),
            np.log1p(np.exp(-x * np.sign(y))),
        ),
        (nn.cross_entropy(x, labels, reduction=reduction), picked),
        (nn.cross_entropy(x, labels, 0.1, reduction), 0.9 * picked + 0.1 * logs.mean(1)),
    ]:
        assert_close(got, reduce(terms))


def test_losses_among_some_classes() -> None:
    queries, items, labels = noise(4, 3), noise(4, 3, seed=1), np.arange(4)
    terms = -np.log(softmax(queries @ items.T)).diagonal()
    assert_close(nn.contrastive_loss(queries, items, reduction="each"), terms)
    assert_close(nn.weighted_cross_entropy(queries @ items.T, labels, labels > 1), terms[2:].mean())

    table, drawn = noise(6, 3), (np.array([4, 5]), np.ones(4), np.ones(2))
    logits = np.c_[(queries * table[:4]).sum(1), queries @ table[4:].T]
    loss = nn.sampled_softmax_loss(queries, table, None, labels, drawn)
    assert_close(loss, -np.log(softmax(logits))[:, 0].mean())


@pytest.mark.parametrize("format", FORMATS)
def test_an_mlp_on_any_format(format: str) -> None:
    mlp, x = nn.Mlp([4, 6, 2], activation="tanh", dropout=0.5), noise(6, 4, density=0.5)
    tensors = arrays(mlp)
    want = affine(np.tanh(affine(x, tensors, "layers.0")), tensors, "layers.1")
    assert_close(mlp(tenuis.asarray(x).to_format(format), "eval"), want)
    assert not np.allclose(mlp(x, "train").detach(), want)


def test_tables() -> None:
    table = noise(5, 2)
    rows = nn.Embedding.from_weight(table, padding=-1)([[3, -1]])
    assert_close(rows, [[table[3], [0, 0]]])
    bags = nn.EmbeddingBag.from_weight(table, "mean")([1, 2, 4], [0, 2, 2, 3])
    assert_close(bags, [table[1:3].mean(0), [0, 0], table[4]])
    weighted = nn.embedding_bag(table, [[0, 4]], "sum", weights=[[2.0, 3.0]])
    assert_close(weighted, [2 * table[0] + 3 * table[4]])


def test_norms() -> None:
    x, layer, rms, batch = noise(6, 3), nn.LayerNorm(3), nn.RmsNorm(3, eps=0.5), nn.BatchNorm(3)
    (weight, bias), _, _ = arrays(layer).values(), arrays(rms), arrays(batch)
    layer.eps = 0.25
    assert_close(layer(x), standard(x, eps=0.25) * weight + bias)
    assert_close(rms(x), x / np.sqrt((x * x).mean(1, keepdims=True) + 0.5) * weight)
    assert_close(batch(x, "train"), standard(x, 0) * weight + bias)
    mean, variance = 0.1 * x.mean(0), 0.9 + 0.1 * x.var(0, ddof=1)
    assert_close(batch(x, "eval"), (x - mean) / np.sqrt(variance + 1e-5) * weight + bias)
    assert len(batch.parameters()) == 2


def test_recurrent_layers() -> None:
    xs, lstm, gru = noise(4, 2, 3), nn.Lstm(3, 5), nn.Gru(3, 5)
    wi, wh, bi, bh = arrays(lstm).values()
    h = c = np.zeros((2, 5))
    for x in xs:
        i, f, g, o = np.split(x @ wi + bi + h @ wh + bh, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
    assert_close(lstm(xs)[0][-1], h)
    assert_close(lstm.step(xs[3], lstm(xs[:3])[1])[1], c)

    wi, wh, bi, bh = arrays(gru).values()
    (r, z, n), (hr, hz, hn) = np.split(xs[0] @ wi + bi, 3, 1), np.split(h @ wh + bh, 3, 1)
    kept = sigmoid(z + hz)
    assert_close(gru(xs[:1], h)[1], kept * h + (1 - kept) * np.tanh(n + sigmoid(r + hr) * hn))


def test_a_transformer_layer_on_ragged_sequences() -> None:
    layer, x = nn.TransformerLayer(4, 2, 6), noise(5, 4)
    tensors = arrays(layer)

    def alone(x: NDArray) -> Any:
        def norm(x: NDArray, name: str) -> Any:
            return standard(x) * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

        parts = [affine(x, tensors, f"self_attn.{it}_proj") for it in "qkv"]
        q, k, v = [part.reshape(-1, 2, 2).swapaxes(0, 1) for part in parts]
        weights = softmax(np.where(np.tri(len(x)), q @ k.mT / np.sqrt(2), -np.inf))
        heads = (weights @ v).swapaxes(0, 1).reshape(-1, 4)
        x = norm(x + affine(heads, tensors, "self_attn.out_proj"), "norm1")
        hidden = affine(x, tensors, "linear1").clip(0)
        return norm(x + affine(hidden, tensors, "linear2"), "norm2")

    batch = nn.Ragged(x, [0, 3, 5])
    states = layer(batch.values, nn.Attend(causal=True, within=batch), "eval")
    assert_close(states, np.r_[alone(x[:3]), alone(x[3:])], 1e-10)
    assert_close(batch.with_values(states).last(), states.to_numpy()[[2, 4]])


def test_convolution_and_pooling() -> None:
    layer, x = nn.Conv2d(2, 3, (3, 2), stride=(2, 1), padding=[(1, 0), (0, 2)]), noise(2, 2, 6, 4)
    weight, bias = arrays(layer).values()
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]
    assert_close(layer(x), np.einsum("bihwyx,oiyx->bohw", windows, weight) + bias[:, None, None])
    assert_close(nn.max_pool2d(x, 2), x.reshape(2, 2, 3, 2, 2, 2).max((3, 5)))
    assert_close(nn.avg_pool1d(x[0], 2), x[0].reshape(2, 6, 2, 2).mean(3))
    assert nn.conv1d(x[0], noise(1, 6, 2), padding="same").shape == (2, 1, 4)
    assert nn.conv_transpose1d(x[0], noise(6, 1, 2), stride=2, output_padding=1).shape == (2, 1, 9)


class Model(nn.Module):
    def __init__(self) -> None:
        self.first, self.norm = nn.Linear(4, 4, bias=False), nn.BatchNorm(4)
        self.blocks: dict[str, Any] = {"a": [nn.TransformerLayer(4, 2, 3)], "tied": self.first}

    def forward(self, x: NDArray) -> Any:
        return self.blocks["a"][0](self.norm(self.first(x), "eval"), None, "eval")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_model_is_copied_with_its_names_and_its_ties(clone: Callable[[Model], Model]) -> None:
    model, x = Model(), noise(3, 4, dtype=np.float32)
    other = clone(model)
    assert other.blocks["tied"].weight is other.first.weight
    assert list(other.named_tensors())[4:6] == [
        "norm.running_var",
        "blocks.a.0.self_attn.q_proj.weight",
    ]
    assert other.summary() == model.summary()
    assert_close(other(x), model(x).to_numpy(), 0)
    assert model.first.weight not in other(x).sum().backward()


def test_running_a_layer_draws_nothing() -> None:
    model, draws = Model(), []
    for runs in 0, 1:
        tenuis.random.seed(0)
        for _ in range(runs):
            model(noise(3, 4, dtype=np.float32))
        draws.append(tenuis.random.randn(3).tolist())
    assert draws[0] == draws[1]


def test_what_takes_an_array_keeps_its_values() -> None:
    weight, bias, offsets = np.ones((2, 2)), np.ones(2), np.array([0, 1, 2])
    layer, ragged = nn.Linear.from_parts(tenuis.asarray(weight)), nn.Ragged(weight, offsets)
    layer.bias = bias  # type: ignore[assignment]
    batches = nn.Batches(weight, 2)
    weight[:], bias[:], offsets[:] = 7, 7, 7
    assert_close(layer(np.ones(2)), [3, 3])
    assert_close(ragged.pool("sum"), np.ones((2, 2)))
    assert_close(next(batches.epoch(0)), np.ones((2, 2)))


def test_a_part_whose_forward_would_be_skipped_is_refused() -> None:
    class Doubled(nn.Linear):
        def forward(self, x: Any) -> tenuis.Tensor:
            return 2 * super().forward(x)

    with pytest.raises(TypeError, match="is a Linear, not a Doubled"):
        nn.Mlp.from_layers([Doubled(2, 2)])(noise(2), "eval")
    with pytest.raises(ValueError, match=r"Linear.*2 features"):
        Doubled(2, 2)(noise(3))


@dataclass
class Data:
    rows: Any
    sequences: nn.Ragged
    features: Any


def test_batches_take_the_same_rows_of_everything() -> None:
    features, lists = noise(7, 3, density=0.5), [[row] * (row % 3) for row in range(7)]
    data = Data(np.arange(7), nn.Ragged.from_rows(lists), tenuis.asarray(features).to_csr())
    batches, orders = nn.Batches(data, 3, seed=1), []
    for batch in batches.steps(0, 6):
        rows = batch.rows.tolist()
        assert_close(batch.features.to_dense(), features[rows])
        assert batch.sequences.values.tolist() == [it for row in rows for it in lists[row]]
        orders += rows
    assert orders[:7] != orders[7:]
    assert sorted(orders[7:]) == list(range(7))
    assert next(batches.epoch(1)).rows.tolist() == orders[7:10]
    assert nn.Batches(data, 3, remainder=False).per_epoch == 2


def test_metrics() -> None:
    logits, labels = noise(40), noise(40, seed=1) > 0
    for metric, want in [
        (nn.metrics.Accuracy, np.mean((logits > 0) == labels)),
        (nn.metrics.LogLoss, np.log1p(np.exp(np.where(labels, -logits, logits))).mean()),
        (nn.metrics.Rmse, np.sqrt(np.mean((logits - labels) ** 2))),
        (nn.metrics.RocAuc, np.mean(logits[labels, None] > logits[~labels])),
    ]:
        first: Any = metric()
        second: Any = metric()
        first.add(logits[:25], labels[:25])
        second.add(logits[25:], labels[25:])
        first.merge(second)
        assert first.value() == pytest.approx(want)

    scores, ranking = noise(9, 6), nn.metrics.Ranking(3)
    ranking.add(scores, np.zeros(9, int))
    ranks = (scores >= scores[:, :1]).sum(1)
    assert ranking.recall() == pytest.approx(np.mean(ranks <= 3))
    assert ranking.mrr() == pytest.approx(np.mean((ranks <= 3) / ranks))


def test_an_array_that_replaces_a_parameter_is_trained() -> None:
    layer: Any = nn.Linear(2, 1)
    layer.weight, layer.bias = np.zeros((2, 1), np.float32), layer.bias.detach()
    assert [tensor is layer.weight for tensor in layer.parameters()] == [True]
    assert_close(layer(np.ones((1, 2))).sum().backward()[layer.weight], [[1], [1]])


def test_items_that_are_read_ahead_keep_their_order_and_their_exception() -> None:
    def items() -> Iterator[int | None]:
        yield from (0, None, 2)
        raise KeyError

    assert list(nn.read_ahead(range(9), 2)) == list(range(9))
    ahead = nn.read_ahead(items(), 8)
    assert [next(ahead) for _ in range(3)] == [0, None, 2]
    with pytest.raises(KeyError):
        next(ahead)
