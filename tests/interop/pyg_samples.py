"""Records what PyG's layers give on a small graph and on a block of it, for the layers' tests.

Usage: python pyg_samples.py > crates/tenuis-edges/tests/edges/pyg.jsonl
That file is from torch_geometric 2.8.1 and torch 2.16.0.
Each line has a layer's parameters under our names, and the gradients of its result's sum of sines.
"""

import json
from collections.abc import Callable

import torch
from torch import Tensor, nn

# Importing PyG calls this, which torch 2.16 no longer has. No layer here needs it to compile.
vars(torch.jit).setdefault("script", lambda code: code)

from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

# Out of order, with a parallel edge, and with node 1 hearing nobody.
EDGES = torch.tensor([[4, 0, 3, 3, 1, 2, 4, 1], [0, 2, 2, 2, 0, 3, 3, 4]])
NODES, INPUTS = 5, 3

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)


def listed(x: Tensor) -> dict[str, list]:
    return {"shape": list(x.shape), "values": [float(f"{v:.9g}") for v in x.flatten().tolist()]}


def record(
    name: str, layer: nn.Module, names: dict[str, str], targets: int, is_weighted: bool = False
) -> None:
    for param in layer.parameters():
        param.data = torch.randn_like(param).round(decimals=2)
    edges = EDGES[:, EDGES[1] < targets]
    x = torch.randn(NODES, INPUTS).round(decimals=2).requires_grad_()
    weights = [torch.rand(edges.shape[1]).round(decimals=2)] if is_weighted else []
    y = layer(x if targets == NODES else (x, x[:targets]), edges, *weights)
    y.sin().sum().backward()

    def ours(pick: Callable[[Tensor], Tensor | None]) -> dict[str, dict]:
        found = {}
        for own, theirs in names.items():
            value = pick(layer.get_parameter(theirs))
            assert value is not None
            value = value.t() if own.endswith("weight") else value
            found[own] = listed(value[0] if own in ("sending", "receiving", "eps") else value)
        return found

    assert x.grad is not None
    case = {
        "layer": name,
        "counts": [NODES, targets],
        "edges": edges.tolist(),
        "weights": listed(weights[0]) if weights else None,
        "x": listed(x),
        "y": listed(y),
        "x gradient": listed(x.grad),
        "parameters": ours(lambda param: param),
        "gradients": ours(lambda param: param.grad),
    }
    print(json.dumps(case))


def pairs(own: str, theirs: str) -> dict[str, str]:
    return {f"{own}.{field}": f"{theirs}.{field}" for field in ("weight", "bias")}


GCN = {"linear.weight": "lin.weight", "linear.bias": "bias"}
SAGE = pairs("neighbors", "lin_l") | {"root.weight": "lin_r.weight"}
GAT = {"weight": "lin.weight", "sending": "att_src", "receiving": "att_dst", "bias": "bias"}
GIN = pairs("first", "nn.0") | pairs("norm", "nn.1") | pairs("second", "nn.3") | {"eps": "eps"}

record("gcn", GCNConv(INPUTS, 2), GCN, NODES)
record("gcn", GCNConv(INPUTS, 4), GCN, NODES, is_weighted=True)
for count in (NODES, 3):
    record("sage mean", SAGEConv(INPUTS, 2), SAGE, count)
    # PyG shares the gradient among equal terms, which parallel edges add up again.
    record("sage max", SAGEConv(INPUTS, 2, aggr="max"), SAGE, count)
    record("gat", GATConv(INPUTS, 3, heads=2), GAT, count)
    network = nn.Sequential(nn.Linear(INPUTS, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 4))
    record("gin", GINConv(network, train_eps=True), GIN, count)
