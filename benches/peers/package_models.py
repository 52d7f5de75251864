"""The workloads of `benches/workloads` that train, rank and sample, through the Python package."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import tenuis
from tenuis import edges, io, nn, optim, random, rank, tables

Call = Callable[[], object]


def noise(*shape: int) -> Any:
    return random.uniform(-1, 1).sample(shape)


def load(inputs: Path, name: str) -> Any:
    return io.npz.read_sparse(inputs / f"{name}.npz")


def train_logistic(inputs: Path) -> Call:
    x, y = load(inputs, "clicks"), io.npy.read(inputs / "labels.npy")
    w, optimizer = tenuis.param(np.zeros(x.shape[1], np.float32)), optim.Sgd(0.1)

    def epoch() -> None:
        for start in range(0, len(x), 1024):
            rows = slice(start, start + 1024)
            loss = nn.binary_cross_entropy_with_logits(x[rows] @ w, y[rows])
            optimizer.step([w], loss.backward())

    return epoch


def train_embedding(inputs: Path) -> Call:
    ids, table = io.npy.read(inputs / "ids.npy"), tenuis.param(noise(1_000_000, 64))
    optimizer = optim.Adam(1e-3, lazy=True)
    return lambda: optimizer.step(
        [table], nn.embedding_bag(table, ids, "sum").square().mean().backward()
    )


def train_gcn(inputs: Path) -> Call:
    a = load(inputs, "graph")
    x, y = noise(len(a), 64), random.randint(0, 16).sample(len(a))
    w, optimizer = [tenuis.param(noise(64, width) / 64) for width in (64, 16)], optim.AdamW(1e-3)
    return lambda: optimizer.step(
        w, nn.cross_entropy(a @ ((a @ (x @ w[0])).relu() @ w[1]), y).backward()
    )


def train_stream(inputs: Path) -> Call:
    path, width = inputs / "clicks.libsvm", load(inputs, "clicks").shape[1]

    def train() -> None:
        w, optimizer = tenuis.param(tenuis.zeros(width, tenuis.float32)), optim.Adagrad(0.1)
        for batch in io.libsvm.batches(path, 256, zero_based=True, width=width):
            loss = nn.binary_cross_entropy_with_logits(batch.features @ w, batch.labels)
            optimizer.step([w], loss.backward())

    return train


def rank_dense(inputs: Path) -> Call:
    seen = load(inputs, "graph")[:2048]
    return partial(rank.Retrieval(20, seen).search, noise(2048, 64), noise(seen.shape[1], 64))


def rank_sparse(inputs: Path) -> Call:
    a = abs(load(inputs, "clicks")[:8192])
    return partial(rank.Retrieval(10).neighbors, a, a)


def links(inputs: Path, name: str) -> Any:
    return edges.Edges.from_matrix(load(inputs, name)).without_values()


def edges_attention(inputs: Path) -> Call:
    graph = links(inputs, "small_graph")
    q, k, v = (tenuis.param(noise(graph.target_count, 8, 8)) for _ in range(3))
    return lambda: graph.attention(q, k, v, 1.0).square().sum().backward()


def edges_max(inputs: Path) -> Call:
    graph = links(inputs, "graph")
    x = tenuis.param(noise(graph.source_count, 64))
    return lambda: graph.aggregate(x, "max").square().sum().backward()


def graph_and_seeds(inputs: Path, count: int) -> tuple[Any, Any]:
    graph = links(inputs, "graph").symmetrized("sum")
    return graph, np.flatnonzero(graph.in_degrees())[:count]


def edges_sample(inputs: Path) -> Call:
    graph, seeds = graph_and_seeds(inputs, 1024)
    return partial(edges.NeighborSampler.uniform(graph, [15, 10]).sample, seeds)


def edges_walks(inputs: Path) -> Call:
    graph, seeds = graph_and_seeds(inputs, 100_000)
    return partial(edges.RandomWalks.uniform(graph).sample, seeds, 40)


def edges_triangles(inputs: Path) -> Call:
    a = abs(load(inputs, "graph"))
    lower = (a + a.T).tril(-1).sign()
    return lambda: lower.sampled_matmul(lower, lower).values().astype(tenuis.int64).sum()


def edges_components(inputs: Path) -> Call:
    graph = links(inputs, "graph")
    parts = graph.sources, graph.targets, graph.target_count
    return lambda: edges.Edges(*parts).components()


def layers_attention(inputs: Path) -> Call:
    q, k, v = (tenuis.param(noise(32, 4, 256, 32)) for _ in range(3))
    return lambda: nn.attention(q, k, v, nn.Attend(causal=True)).square().sum().backward()


def layers_convolution(inputs: Path) -> Call:
    return partial(nn.conv2d, noise(8, 64, 56, 56), noise(64, 64, 3, 3), padding=1)


def fused(function: Callable[[Any], Any]) -> Call:
    """Python cannot give a gradient to start from, so only those with a small result are here."""
    x = tenuis.param(noise(4096, 768))
    upstream = noise(*function(x).shape)
    return lambda: (function(x) * upstream).sum().backward()


def embed(kind: str, rows: int, width: int, batch: int) -> Call:
    columns, odd = 26, 0x7E37_79B9_7F4A_7C15
    batches = [random.randint(0, rows).sample((batch, columns)).astype(int) for _ in range(16)]
    model: Any
    if kind == "plain":
        forward = model = nn.Embedding(columns * rows, width)
        batches = [ids + tenuis.arange(0, columns * rows, rows) for ids in batches]
    elif kind == "joined":
        forward = model = tables.JoinedTables([rows] * columns, width)
    elif kind == "growing":
        model = tables.GrowingTable(width, columns=columns)
        forward, batches = partial(model, mode="train"), [ids * odd for ids in batches]
        forward((tenuis.arange(rows)[:, None] * odd).broadcast_to((rows, columns)))
    else:
        model = [nn.Embedding(rows, width) for _ in range(columns)]

        def forward(ids: Any) -> Any:
            return tenuis.concat([table(ids[:, at]) for at, table in enumerate(model)], 1)

    optimizer, turns = optim.Adagrad(0.01), cycle(batches)
    return lambda: optimizer.step(model, forward(next(turns)).square().sum().backward())


def model_workloads(inputs: Path) -> dict[str, Callable[[], Call]]:
    """Each makes its operands and gives a call."""
    named = [train_logistic, train_embedding, train_gcn, train_stream, rank_dense, rank_sparse]
    named += [edges_attention, edges_max, edges_sample, edges_walks, edges_triangles]
    named += [edges_components, layers_attention, layers_convolution]
    sizes = {"small": (400, 8, 64), "narrow": (40_000, 16, 4096), "wide": (40_000, 64, 4096)}
    return {
        **{prepare.__name__: partial(prepare, inputs) for prepare in named},
        **{
            f"embed_{kind}_{name}": partial(embed, kind, *size)
            for name, size in sizes.items()
            for kind in ("plain", "joined", "apart", "growing")
        },
        "fused_var": lambda: fused(lambda x: x.var(1, ddof=1)),
        "fused_std": lambda: fused(lambda x: x.std(0, ddof=1)),
        "fused_cross_entropy": lambda: fused(
            partial(nn.cross_entropy, labels=random.randint(0, 768).sample(4096))
        ),
        "fused_binary_cross_entropy": lambda: fused(
            partial(nn.binary_cross_entropy_with_logits, targets=abs(noise(4096, 768)))
        ),
    }
