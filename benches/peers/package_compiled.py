"""The workloads of `benches/workloads` that run compiled graphs, through the Python package."""

import json
from ast import literal_eval
from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from package_models import Call, noise

import tenuis
from tenuis import edges, graph, io, nn, random


def weights(rows: int, columns: int) -> Any:
    return tenuis.param(noise(rows, columns) * 0.1)


def ids(shape: Any, count: int) -> Any:
    return random.randint(0, count).sample(shape)


def sparse(rows: int, columns: int, each: int) -> Any:
    cells = [tenuis.arange(rows * each) // each, ids(rows * each, columns)]
    return tenuis.from_coordinates(cells, abs(noise(rows * each)), (rows, columns)).to_csr()


def compiled(model: Callable[..., Any], *inputs: Any) -> Call:
    function = graph.compile(model)
    assert tenuis.allclose(function(*inputs), model(*inputs), 1e-3, 1e-3)

    def call() -> Any:
        with tenuis.no_grad():
            return function(*inputs)

    return call


def classify(batch: int) -> Call:
    layer = nn.Linear(50_000, 20)
    return compiled(lambda x: layer(x).softmax(1), sparse(batch, 50_000, 80))


def clicks(batch: int) -> Call:
    table, deep = weights(500_000, 8), nn.Mlp([39 * 8, 64, 32, 1])

    def model(features: Any) -> Any:
        rows = table[features].reshape(-1, 39 * 8)
        return (rows[:, ::8].sum(1) + deep(rows, "eval").squeeze(1)).sigmoid()

    return compiled(model, ids((batch, 39), 500_000))


def dlrm(batch: int) -> Call:
    tables = [weights(50_000, 16) for _ in range(26)]
    bottom, top = nn.Mlp([13, 64, 16]), nn.Mlp([16 + 351, 128, 64, 1])
    pairs = tenuis.asarray([cell for cell in range(27 * 27) if cell % 27 < cell // 27])

    def model(counts: Any, features: Any) -> Any:
        dense = bottom(counts, "eval").relu()
        rows = tenuis.stack([*(it[features[:, at]] for at, it in enumerate(tables)), dense], 1)
        dots = (rows @ rows.mT).reshape(-1, 27 * 27)
        return top(tenuis.concat([dense, dots.take(pairs, 1)], 1), "eval").sigmoid()

    return compiled(model, noise(batch, 13), ids((batch, 26), 50_000))


def gcn(nodes: int) -> Call:
    first, second = weights(1433, 16), weights(16, 7)
    operands = sparse(nodes, nodes, 5), sparse(nodes, 1433, 18)
    return compiled(lambda links, x: links @ ((links @ (x @ first)).relu() @ second), *operands)


def gat(nodes: int) -> Call:
    first, second, ends = weights(1433, 16), weights(16, 7), weights(16, 2)

    def model(links: Any, x: Any) -> Any:
        log_weights, messages = links.with_values(links.values().log()), x @ first
        r = (messages @ ends[:, :1]).pad([(0, 0), (0, 1)], 1)
        s = (messages @ ends[:, 1:]).pad([(0, 0), (1, 0)], 1)
        scores = log_weights.sampled_matmul(r, s.T).leaky_relu(0.2)
        return ((scores + log_weights).sparse_softmax(1) @ messages).elu() @ second

    return compiled(model, sparse(nodes, nodes, 5), sparse(nodes, 1433, 18))


def gin(batch: int) -> Call:
    layers = [edges.Gin(32, 32) for _ in range(4)]

    def model(graphs: Any, x: Any) -> Any:
        sums = []
        for layer in layers:
            x = layer(x, graphs.edges, "eval").relu()
            sums.append(graphs.pool(x, "sum"))
        return tenuis.concat(sums, 1)

    graphs = [edges.Edges(ids(64, 30), ids(64, 30), 30) for _ in range(batch)]
    return compiled(model, edges.GraphBatch.join(graphs), noise(30 * batch, 32))


def language(batch: int) -> Call:
    table, lstm = weights(7254, 64), nn.Lstm(64, 64)
    words = ids((20, batch), 7254)
    return compiled(lambda words: (lstm(table[words])[1][0] @ table.T).log_softmax(1), words)


def prune(batch: int) -> Call:
    table, deep = weights(50_000, 64), nn.Mlp([64, 64, 20])
    return compiled(lambda x: deep(x @ table, "eval"), sparse(batch, 50_000, 80))


def recommend(batch: int) -> Call:
    table, biases = weights(20_000, 64), weights(20_000, 1)

    def model(users: Any, items: Any) -> Any:
        dots = (table[users] * table[items]).sum(1, keepdims=True)
        return dots + biases[users] + biases[items] + 3.5

    return compiled(model, ids(batch, 20_000), ids(batch, 20_000))


def sasrec(batch: int) -> Call:
    items, places = weights(12_000, 64), weights(20, 64)
    norm, block = nn.LayerNorm(64), nn.TransformerLayer(64, 2, 128)

    def model(histories: Any) -> Any:
        x = norm(items[histories.values] + places[histories.positions()])
        x = block(x, nn.Attend(causal=True, within=histories), "eval")
        return histories.with_values(x).last()

    rows = (ids(8 + user % 5, 12_000).tolist() for user in range(batch))
    return compiled(model, nn.Ragged.from_rows(rows))


def traced(function: Callable[..., Any], *inputs: Any) -> Call:
    variables = [graph.Variable(f"x{at}", x) for at, x in enumerate(inputs)]
    return partial(graph.Graph.trace(variables, function).compile().run, *inputs)


def graph_fused_chain() -> Call:
    operands = (noise(1 << 22) for _ in range(3))
    return traced(lambda a, b, c: (a * b + c).tanh() * (a - b) + c * 0.5, *operands)


def graph_lstm_grad() -> Call:
    def gradients(u: Any, w: Any, b: Any, xs: Any) -> Any:
        def step(x: Any, state: Any) -> Any:
            gates = (x @ u + state[0] @ w + b).split(4, 1)
            c = gates[1].sigmoid() * state[1] + gates[0].sigmoid() * gates[2].tanh()
            h = gates[3].sigmoid() * c.tanh()
            return h, (h, c)

        zeros = tenuis.zeros((32, 128), xs.dtype)
        return tenuis.grad(tenuis.foreach(xs, (zeros, zeros), step)[0].sum(), [u, w, b])

    u, w = (noise(128, 512) / 11 for _ in range(2))
    return traced(gradients, u, w, noise(512), noise(100, 32, 128))


def imported(name: str, folder: Path, x: Any) -> Call:
    symbol, arrays = Path(__file__).parents[1] / f"models/{name}-symbol.json", {}
    for node in json.loads(symbol.read_text())["nodes"]:
        if node["op"] == "null" and node["name"] != "data":
            shape = literal_eval(node["attrs"]["__shape__"])
            shift = 2 if node["name"].endswith("_var") else 0
            arrays[node["name"]] = noise(*shape) / prod(shape[1:]) ** 0.5 + shift
    io.mxnet.write(folder / "params", arrays)
    model = graph.mxnet.Model.read(symbol, folder / "params")
    return partial(model.graph([graph.Variable("data", x)]).compile().run, x)


def compiled_workloads(folder: Path) -> dict[str, Callable[[], Call]]:
    """Each makes its operands and gives a call."""
    batches = {classify: 256, clicks: 1024, dlrm: 128, gat: 2708, gcn: 2708, gin: 128}
    batches |= {language: 32, prune: 256, recommend: 2048, sasrec: 256}
    words = np.random.default_rng(0).integers(0, 10_000, (35, 20)).astype(np.float32)
    return {
        **{
            f"compiled_{model.__name__}_{batch}": partial(model, batch)
            for model, usual in batches.items()
            for batch in (1, usual)
        },
        "graph_fused_chain": graph_fused_chain,
        "graph_lstm_grad": graph_lstm_grad,
        "imported_resnet18": lambda: imported("resnet18", folder, noise(1, 3, 224, 224)),
        "imported_lstm": lambda: imported("lstm", folder, tenuis.asarray(words, copy=True)),
    }
