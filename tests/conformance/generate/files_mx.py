"""MXNet .params files and symbol graphs, appended to the files family."""

from typing import Any

import mxnet as mx
import numpy as np
from common import Json, Suite, array, close
from mxutil import SOURCE, Backend, from_mx, stored, to_mx
from programs import PROGRAMS

S = Suite("files", SOURCE, append=True)
sym = mx.sym
a, b, c = S.dims(3)


def params(name: str, content: Any) -> None:
    file = f"files/{name}.params"
    mx.nd.save(str(S.out / file), content)
    back = mx.nd.load(str(S.out / file))
    named = isinstance(back, dict)
    S.emit(
        "load_params",
        [],
        {"path": file},
        [from_mx(x) for x in (back.values() if named else back)],
        names=list(back) if named else None,
    )


def model(
    name: str,
    graph: Any,
    data: dict,
    weights: dict,
    want: list | None = None,
    padded: int = 0,
    **extra: Any,
) -> None:
    """Saves a checkpoint, then runs what was saved. The first `padded` outputs are cut to `steps` rows."""
    mx.model.save_checkpoint(
        str(S.out / "files" / name), 0, graph, {k: to_mx(v) for k, v in weights.items()}, {}
    )
    graph, loaded, _ = mx.model.load_checkpoint(str(S.out / "files" / name), 0)
    run = graph.bind(mx.cpu(), loaded | {k: to_mx(v) for k, v in data.items()}, grad_req="null")
    outs = [o.asnumpy() for o in run.forward()]
    outs[:padded] = [o[: extra["steps"]] for o in outs[:padded]]
    assert want is None or all(close(o, w) for o, w in zip(outs, want, strict=True)), name
    S.emit(
        "run_symbol",
        list(data.values()),
        {
            "symbol": f"files/{name}-symbol.json",
            "input_names": list(data),
            "params": f"files/{name}-0000.params",
        },
        outs,
        **extra,
    )


def control(name: str, data: dict, weights: dict, **attrs: Any) -> None:
    eager = Backend(mx.nd)
    rows, last = PROGRAMS[name](eager, *map(to_mx, (data | weights).values()), **attrs)
    want = [y.asnumpy()[: eager.steps or None] for y in rows] + [x.asnumpy() for x in last]
    extra: Json = (
        {
            "padded": len(rows),
            "steps": eager.steps,
            "undefined_rows": [eager.steps, attrs["max_iterations"]],
        }
        if attrs
        else {}
    )
    rows, last = PROGRAMS[name](Backend(sym), *map(sym.var, data | weights), **attrs)
    model(name, sym.Group(rows + last), data, weights, want, **extra)


def arrays() -> None:
    def sparse(fmt: str, *shape: int, dtype: str = "f32") -> Any:
        return to_mx(stored(S.thin(shape, dtype, rows=fmt != "csr"), fmt))

    params(
        "dict",
        {d: to_mx(S.rand((a, b), d)) for d in ["f16", "f32", "f64", "u8", "i8", "i32", "i64"]},
    )
    params("list", [to_mx(S.rand(shape)) for shape in [(a,), (b, 1, c)]])
    params("no_arrays", [])
    params(
        "csr",
        {
            "x": sparse("csr", b, c),
            "wide": sparse("csr", a, c, dtype="f64"),
            "empty": mx.nd.sparse.zeros("csr", (a, b)),
        },
    )
    params(
        "row_sparse",
        {
            "x": sparse("row_sparse", 5, a),
            "cube": sparse("row_sparse", 4, 2, b, dtype="f16"),
            "empty": mx.nd.sparse.zeros("row_sparse", (a, b)),
        },
    )
    params(
        "mixed",
        {
            "arg:w": sparse("row_sparse", 4, a),
            "aux:mean": to_mx(S.rand((a,))),
            "x": sparse("csr", a, b),
        },
    )
    with mx.util.np_shape(True):
        params(
            "numpy_shape",
            {
                name: mx.np.array(x, dtype=x.dtype).as_nd_ndarray()
                for name, x in {
                    "scalar": S.rand(()),
                    "empty": S.rand((0, a)),
                    "matrix": S.rand((a, b)),
                    "flags": S.rand((c,), "bool"),
                }.items()
            },
        )


def models() -> None:
    def r(*shape: int) -> np.ndarray:
        return S.rand(shape, scale=0.5)

    hidden = sym.Activation(
        sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc1"), act_type="relu"
    )
    logits = sym.FullyConnected(hidden, num_hidden=c, name="fc2")
    model(
        "mlp",
        sym.softmax(logits),
        {"data": r(a, b)},
        {"fc1_weight": r(4, b), "fc1_bias": r(4), "fc2_weight": r(c, 4), "fc2_bias": r(c)},
    )
    score = sym.sparse.dot(sym.var("data", stype="csr"), sym.var("weight", stype="row_sparse"))
    model(
        "sparse_linear",
        sym.sigmoid(sym.broadcast_add(score, sym.var("bias"))),
        {"data": stored(S.thin((a, 6)), "csr")},
        {"weight": stored(S.thin((6, 2), rows=True), "row_sparse"), "bias": r(2)},
    )
    rows = sym.Embedding(sym.var("data"), input_dim=7, output_dim=b, sparse_grad=True, name="embed")
    model(
        "embedding",
        sym.FullyConnected(sym.mean(rows, axis=1), num_hidden=2, name="fc"),
        {"data": array(S.rng.integers(0, 7, (a, c)))},
        {"embed_weight": r(7, b), "fc_weight": r(2, b), "fc_bias": r(2)},
    )
    control(
        "foreach_rnn", {"x": r(c, a, b), "h": r(a, 2)}, {"wx": r(b, 2), "wh": r(2, 2), "b": r(2)}
    )
    control("foreach_nested", {"x": r(a, b, c), "s": r(c)}, {"w": r(c)})
    control("while_grow", {"v": r(b)}, {"w": 1 + abs(r(b))}, limit=30.0, max_iterations=12)
    control(
        "while_cond",
        {"i": array([0]), "v": r(b) + 1 / 128},
        {"w": abs(r(b))},
        limit=4.0,
        max_iterations=6,
    )
    weights = {"w": r(b, 2), "u": r(b, 2)}
    for sign in (1, -1):
        control("cond_weights", {"x": sign * abs(r(a, b))}, weights)


if __name__ == "__main__":
    arrays()
    models()
    S.save()
