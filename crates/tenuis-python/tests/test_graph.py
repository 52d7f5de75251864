"""Loops and compiled functions give what the same Python gives at once, whatever it captures."""

import copy
import json
import pickle
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from operands import assert_close, noise

import tenuis
from tenuis import Tensor, graph, nn, optim

Run = Callable[[Callable[..., Any]], Callable[..., Any]]
both_ways = pytest.mark.parametrize(
    "run", [lambda it: it, graph.compile], ids=["eager", "compiled"]
)
SCALE = 1.0


class State(NamedTuple):
    hidden: Any
    total: Any


@both_ways
def test_foreach_and_its_gradient(run: Run) -> None:
    xs, w = noise(5, 3), tenuis.param(0.5)

    def body(x: Tensor, state: State) -> tuple[Any, State]:
        hidden = state.hidden * w + x
        return {"hidden": hidden}, State(hidden, state.total + hidden.sum())

    outputs, last = run(lambda xs: tenuis.foreach(xs, State(np.zeros(3), 0.0), body))(xs)
    lags = np.subtract.outer(range(5), range(5))
    assert_close(outputs["hidden"], np.tril(0.5**lags) @ xs)
    assert_close(last.total.backward()[w], (np.tril(lags * 0.5 ** (lags - 1)) @ xs).sum())


@both_ways
@pytest.mark.parametrize(("start", "path"), [(6, [6, 3, 10, 5, 16, 8, 4, 2]), (1, [])])
def test_while_loop_and_cond(run: Run, start: int, path: list[int]) -> None:
    def body(n: Tensor) -> tuple[Tensor, Tensor]:
        return n, tenuis.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)

    visited, last, steps = run(lambda n: tenuis.while_loop(n, 9, lambda n: n != 1, body))(
        np.array(start)
    )
    assert (visited.tolist(), last.item(), steps.item()) == ([*path, *[0] * 9][:9], 1, len(path))


@both_ways
def test_a_bodys_mistakes_are_raised(run: Run) -> None:
    def loop(body: Callable[[Any, Any], Any]) -> None:
        run(lambda xs: tenuis.foreach(xs, (0.0,), body))(noise(2))

    with pytest.raises(ZeroDivisionError):
        loop(lambda x, state: 1 / 0)
    with pytest.raises(TypeError, match="must give a pair"):
        loop(lambda x, state: x)
    with pytest.raises(ValueError, match="nest differently"):
        loop(lambda x, state: (None, x))


def test_a_function_is_traced_once_for_each_kind(monkeypatch: pytest.MonkeyPatch) -> None:
    traces: list[int] = []
    monkeypatch.setattr(sys, "record", traces.append, raising=False)
    mean = graph.compile(lambda x, power=1: sys.record(len(x)) or (x**power).sum() / len(x))  # type: ignore[attr-defined]
    for seed, (count, power) in enumerate([(3, 1), (3, 1), (4, 1), (3, 2), (3, 1)]):
        x = noise(count, seed=seed)
        assert_close(mean(x, power=power), (x**power).mean())
    assert traces == [3, 4, 3]


def test_a_captured_parameter_goes_on_training() -> None:
    w, optimizer = tenuis.param(np.ones(2)), optim.Sgd(0.25)
    loss = graph.compile(lambda: (2 * w).square().sum() / 4)
    with tenuis.no_grad():
        assert not loss().requires_grad
    for _ in range(3):
        optimizer.step([w], loss().backward())
    assert_close(w, [0.125, 0.125])
    w = tenuis.param(np.full(2, 3.0))
    assert_close(loss().backward()[w], [6, 6])


class Scaled(nn.Module):
    shift = 0.0

    def __init__(self) -> None:
        self.settings = {"factors": [1.0]}

    def forward(self, x: Tensor) -> Any:
        return self.inner(x) * self.settings["factors"][0] + self.shift

    def inner(self, x: Tensor) -> Tensor:
        return x * SCALE


class Plain:
    __slots__ = ("offset",)
    offset: Any


def test_whatever_is_captured_may_change(monkeypatch: pytest.MonkeyPatch) -> None:
    model, plain, array, borrowed, number = Scaled(), Plain(), np.ones(2), np.ones(2), 1
    tensor, plain.offset, x = tenuis.asarray(borrowed), 0, tenuis.asarray(noise(2))

    def function(x: Tensor) -> Any:
        return model(x) * np.sin(array) + tensor * number + plain.offset

    def change_number() -> None:
        nonlocal number
        number = 2

    compiled = graph.compile(function)
    changes: list[Callable[[], Any]] = [
        lambda: None,
        change_number,
        lambda: array.fill(2),
        lambda: borrowed.fill(2),
        lambda: setattr(plain, "offset", tenuis.asarray(5.0)),
        lambda: model.settings["factors"].insert(0, 3.0),
        lambda: monkeypatch.setattr(Scaled, "shift", 4.0),
        lambda: monkeypatch.setitem(globals(), "SCALE", 2.0),
    ]
    for change in changes:
        change()
        assert_close(compiled(x), np.asarray(function(x)))


PLACES = """
class Base:
    shift = 0
class Other(Base):
    shift = 5
class Model(nn.Module, Base):
    def forward(self, x, power=1, *, extra=0):
        return self.layer(x) ** power + self.shift + extra + sum(self.lists[0]) + len(self.marks)
def make(factor):
    def function(x):
        return (model(x) * factor + table.get("a", 0) + plain.value + offset) * helper(x)
    return function
def helper(x):
    return 1
model, plain, table, offset, function = Model(), Base(), {"a": 1}, 0, make(1)
model.layer, model.lists, model.marks, plain.value = nn.Linear(2, 2), [[1, 2], []], {1}, 0
"""


@pytest.mark.parametrize(
    "change",
    [
        "offset = 1",
        "model.layer.weight = tenuis.param(tenuis.eye(2))",
        "model.layer.bias = None",
        "model.shift = 1",
        "Base.shift = 1",
        "Model.shift = 1",
        "Model.__bases__ = nn.Module, Other",
        "Model.forward.__defaults__ = (2,)",
        "Model.forward.__kwdefaults__['extra'] = 1",
        "model.lists[1].append(model.lists[0].pop())",
        "model.marks.add(2)",
        "table['b'] = table.pop('a')",
        "plain.value = 1",
        "plain.__dict__ = {'value': 1}",
        "function.__closure__[0].cell_contents = 2",
        "helper.__code__ = (lambda x: 2).__code__",
        "sum = lambda _: 7",
    ],
)
def test_a_change_in_any_place_is_seen(change: str) -> None:
    space: dict[str, Any] = {"__name__": "notebook", "nn": nn, "tenuis": tenuis}
    exec(PLACES, space)
    compiled, x = graph.compile(space["function"]), tenuis.ones(2)
    before = compiled(x).tolist()
    exec(change, space)
    assert_close(compiled(x), space["function"](x).to_numpy(), 1e-6)
    assert compiled(x).tolist() != before


def test_a_compiled_function_keeps_no_model_alive() -> None:
    models = [nn.Linear(2, 2)]
    compiled, weight = graph.compile(lambda x: models[0](x)), weakref.ref(models[0].weight)
    compiled(tenuis.ones(2))
    models.clear()
    assert weight() is None


def test_what_a_function_does_besides_happens_at_every_call() -> None:
    calls: list[int] = []
    counted = graph.compile(lambda x: calls.append(1) or x + 1)  # type: ignore[func-returns-value]
    for _ in range(3):
        counted(noise(2))
        assert calls.pop()

    rng = np.random.default_rng(0)
    for draw in lambda x: x + np.random.rand(), lambda x: nn.Dropout(0.5)(x, "train"):
        compiled = graph.compile(draw)
        assert compiled(noise(64)).tolist() != compiled(noise(64)).tolist()
    compiled = graph.compile(lambda x: x + rng.random())
    with pytest.warns(RuntimeWarning, match="can reach a Generator"):
        assert compiled(noise(2)).tolist() != compiled(noise(2)).tolist()


def test_no_grad_inside_a_compiled_function() -> None:
    @graph.compile
    def product(w: Tensor) -> Tensor:
        with tenuis.no_grad():
            target = w * w
        return w * target

    w = tenuis.param(3.0)
    assert product(w).backward()[w].item() == 9


def test_what_cannot_be_compiled_is_refused_and_changes_nothing() -> None:
    layer, x = nn.BatchNorm(2), noise(3, 2, dtype=np.float32)
    sys.hidden = tenuis.param(1.0)  # type: ignore[attr-defined]
    cases: list[tuple[Callable[[Tensor], Any], str]] = [
        (lambda x: setattr(layer, "running_mean", x.mean(0)), "stores a traced tensor"),
        (lambda x: layer.weight.__iadd__(1), "writes to a parameter"),
        (lambda x: x * (2 * sys.hidden), "pass it as an argument"),  # type: ignore[attr-defined]
        (lambda x: x if x.sum() > 0 else -x, "branch on it with `cond`"),
    ]
    for function, message in cases:
        with pytest.raises((ValueError, TypeError), match=message):
            graph.compile(function)(x)
        assert (layer.weight.tolist(), layer.running_mean.tolist()) == ([1, 1], [0, 0])
    del sys.hidden  # type: ignore[attr-defined]


class Network(nn.Module):
    def __init__(self) -> None:
        self.table, self.norm = nn.Embedding(50, 4), nn.BatchNorm(4)
        self.layer, self.gru = nn.TransformerLayer(4, 2, 4), nn.Gru(4, 3)

    def loss(self, batch: nn.Ragged, labels: Any) -> tuple[Tensor, Tensor]:
        x = self.norm(self.table(batch.values), "train")
        x = self.layer(x, nn.Attend(within=batch), "train")
        logits = self.gru(batch.with_values(x).to_padded().transpose(1, 0, 2))[1]
        return nn.cross_entropy(logits, labels), logits


def test_a_compiled_step_is_the_eager_one_and_in_place() -> None:
    model, step = Network(), graph.compile_step(Network.loss)
    model.cast_to(np.float64)
    twin, optimizers = copy.deepcopy(model), [optim.Sgd(0.1, momentum=0.5) for _ in range(2)]
    address = model.table.weight.to_numpy().ctypes.data
    for rows in [[1, 2], [3]], [[4, 1], [9]], [[5], [6, 7, 8], [2]]:
        batch = nn.Ragged.from_rows(rows), np.arange(len(rows))
        _, logits = step.run(model, optimizers[0], *batch)
        loss, want = twin.loss(*batch)
        optimizers[1].step(twin, loss.backward())
        assert_close(logits, want.to_numpy(), 1e-9)
    for name, tensor in model.named_tensors().items():
        assert_close(tensor, twin.named_tensors()[name].to_numpy(), 1e-9)
    assert model.table.weight.to_numpy().ctypes.data == address


def test_threads_share_a_compiled_model() -> None:
    model = nn.Linear(3, 2)
    compiled = graph.compile(model)
    weight, bias = (tensor.to_numpy() for tensor in model.parameters())
    xs = [noise(1 + count % 7, 3, dtype=np.float32) for count in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(xs, pool.map(compiled, xs), strict=True):
            assert_close(y, x @ weight + bias, 1e-5)


def test_a_saved_graph_runs_at_any_size(tmp_path: Path) -> None:
    model, x = nn.Linear(3, 2), tenuis.asarray(noise(4, 3, density=0.5, dtype=np.float32)).to_csr()
    traced = graph.Graph.trace([graph.Variable("x", x, {0: "batch"})], graph.compile(model))
    traced.save(tmp_path / "model.json")
    for loaded in graph.Graph.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(traced)):
        assert [(it.name, it.format) for it in loaded.inputs] == [("x", "csr")]
        assert_close(loaded.compile().run(x[:3])[0], model(x[:3]).to_numpy(), 1e-6)
    assert "matmul" in traced.to_dot()


def test_a_model_of_mxnet(tmp_path: Path) -> None:
    nodes: list[Any] = [{"op": "null", "name": name, "inputs": []} for name in ("data", "w")]
    settings = {"num_hidden": "2", "no_bias": "True"}
    inputs = [[0, 0, 0], [1, 0, 0]]
    nodes.append({"op": "FullyConnected", "name": "fc", "attrs": settings, "inputs": inputs})
    symbol = {"nodes": nodes, "arg_nodes": [0, 1], "heads": [[2, 0, 0]]}
    (tmp_path / "symbol.json").write_text(json.dumps(symbol))
    w, x = noise(2, 3), noise(5, 3)
    tenuis.io.mxnet.write(tmp_path / "params", {"arg:w": w})

    model = graph.mxnet.Model.read(tmp_path / "symbol.json", tmp_path / "params")
    compiled = model.graph([graph.Variable("data", x[:2], {0: "batch"})]).compile()
    assert_close(compiled.run(x)[0], x @ w.T)
    assert_close(graph.compile(lambda x: compiled.run(x)[0] + 1)(x), x @ w.T + 1)


class Setting:
    value = 1.0

    def __truediv__(self, x: Tensor) -> Tensor:
        return x * self.value

    def __float__(self) -> float:
        return self.value

    def __bool__(self) -> bool:
        return self.value > 1


SETTING = Setting()


class Made:
    def __init__(self) -> None:
        self.factor = SETTING.value


class Table(dict[str, float]):
    def factor(self) -> float:
        return SETTING.value


@pytest.mark.parametrize(
    "code",
    [
        "SETTING / x",
        "x * float(SETTING)",
        "x * 2 if SETTING else x",
        "x * 2 if hasattr(SETTING, 'added') else x",
        "x * Made().factor",
        "x * table.factor()",
        "x * table.value",
        "x * function.value",
    ],
)
def test_what_is_read_without_its_name_may_change(
    code: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    space = {**globals(), "table": Table()}
    function = space["function"] = eval(f"lambda x: {code}", space)
    function.value = space["table"].value = 1.0
    compiled, x = graph.compile(function), tenuis.ones(2)
    assert_close(compiled(x), [1, 1])
    if ".value" in code:
        function.value = space["table"].value = 2.0
    else:
        monkeypatch.setattr(SETTING, "added" if "added" in code else "value", 2.0, raising=False)
    assert_close(compiled(x), [2, 2])


def test_a_global_that_eval_reads_may_change() -> None:
    space: dict[str, Any] = {"__name__": "notebook"}
    compiled = graph.compile(eval("lambda x: x * eval('1 + offset')", space))
    for space["offset"] in 1, 2:
        with pytest.warns(RuntimeWarning, match="any global"):
            assert compiled(tenuis.ones(())).item() == 1 + space["offset"]
