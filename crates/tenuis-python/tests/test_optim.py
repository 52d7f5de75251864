"""Optimizers follow their formulas in place, and a run goes on from a pickle or a checkpoint."""

import copy
import gc
import json
import pickle
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from operands import ROOT, assert_close, noise

import tenuis
from tenuis import nn, optim
from tenuis.typing import NDArray


def test_the_five_lines() -> None:
    data = tenuis.io.libsvm.read(ROOT / "data/austen/austen.train.libsvm")
    w = tenuis.param(np.zeros(data.features.shape[1], np.float32))
    optimizer = tenuis.optim.Adagrad(0.1)
    loss = tenuis.nn.binary_cross_entropy_with_logits(data.features @ w, data.labels)
    optimizer.step([w], loss.backward())

    assert loss.item() == pytest.approx(np.log(2))
    slope = data.features.to_scipy().T @ (0.5 - np.asarray(data.labels, np.float64))
    is_steep = abs(slope) > 0.01
    assert_close(w[is_steep], -0.1 * np.sign(slope[is_steep]), 1e-4)


def test_the_classifier_of_the_example() -> None:
    train = tenuis.io.libsvm.read(ROOT / "data/austen/austen.train.libsvm")
    count, width = train.features.shape
    test = tenuis.io.libsvm.read(ROOT / "data/austen/austen.test.libsvm", width=width)
    zeros = [tenuis.param(np.zeros(shape, np.float32)) for shape in [(width, 1), 1]]
    model, optimizer = nn.Linear.from_parts(*zeros), optim.Adagrad(0.1, eps=1e-7)
    order = np.arange(count) * 7919 % count
    for _ in range(5):
        for x, y in nn.Batches((train.features[order], train.labels[order]), 64).epoch(0):
            loss = nn.binary_cross_entropy_with_logits(model(x)[:, 0], y)
            optimizer.step(model.parameters(), loss.backward())
    accuracy = nn.metrics.Accuracy()
    accuracy.add(model(test.features)[:, 0], test.labels)
    assert f"{accuracy.value():.4f}" == "0.9235"


# Each takes the weight, the gradient, two states and the step's number, and gives the next three.
def sgd(w: NDArray, g: NDArray, u: Any, _: Any, t: int) -> tuple[Any, ...]:
    u = 0.9 * u + (0.8 if t > 1 else 1) * (g + 0.3 * w)
    return w - 0.1 * u, u, 0


def adagrad(w: NDArray, g: NDArray, h: Any, _: Any, t: int) -> tuple[Any, ...]:
    h = h + g * g
    return w - 0.1 / (1 + (t - 1) * 0.2) * g / (np.sqrt(h + 0.5) + 0.01), h, 0


def rms_prop(w: NDArray, g: NDArray, h: Any, _: Any, t: int) -> tuple[Any, ...]:
    h = 0.9 * h + 0.1 * g * g
    return w - 0.1 * g / (np.sqrt(h) + 0.01), h, 0


def adam(w: NDArray, g: NDArray, m: Any, v: Any, t: int) -> tuple[Any, ...]:
    m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g * g
    return w - 0.1 * m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 1e-8), m, v


def ftrl(w: NDArray, g: NDArray, z: Any, n: Any, t: int) -> tuple[Any, ...]:
    z, n = z + g - (np.sqrt(n + g * g) - np.sqrt(n)) * w / 0.1, n + g * g
    return (abs(z) > 0.5) * (np.sign(z) * 0.5 - z) / ((2 + np.sqrt(n)) / 0.1 + 0.3), z, n


RULES = [
    (optim.Sgd(0.1, momentum=0.9, dampening=0.2, weight_decay=0.3), sgd),
    (optim.Adagrad(0.1, eps=0.01, initial_accumulator=0.5, lr_decay=0.2), adagrad),
    (optim.RmsProp(0.1, alpha=0.9, eps=0.01), rms_prop),
    (optim.Adam(0.1, betas=(0.8, 0.9)), adam),
    (optim.AdamW(0.1, betas=(0.8, 0.9)), lambda w, *rest: adam(w * 0.999, *rest)),
    (optim.Ftrl(0.1, l1=0.5, beta=2, weight_decay=0.3), ftrl),
]


@pytest.mark.parametrize(("optimizer", "rule"), RULES)
def test_a_rule(optimizer: optim.Optimizer, rule: Callable[..., tuple[Any, ...]]) -> None:
    want, states = noise(4, 3), [0, 0]
    w = tenuis.param(want)
    for t in 1, 2, 3:
        g = noise(4, 3, seed=t)
        optimizer.step([w], (w * g).sum().backward())
        want, *states = rule(want, g, *states, t)
        assert_close(w, want)
        w, optimizer = pickle.loads(pickle.dumps((w, optimizer)))


@pytest.mark.parametrize(("lazy", "first_row"), [(False, -0.15), (True, -0.1)])
def test_a_lazy_step_leaves_absent_rows(lazy: bool, first_row: float) -> None:
    table, optimizer = tenuis.param(np.zeros((2, 1))), optim.Sgd(0.1, momentum=0.5, lazy=lazy)
    for row in 0, 1:
        optimizer.step(table, nn.embedding(table, [row]).sum().backward())
    assert_close(table, [[first_row], [-0.1]])


def test_groups_and_schedules() -> None:
    a, b = tenuis.param(0.0), tenuis.param(0.0)
    other = optim.Sgd(10, schedule=optim.Schedule.from_fn(lambda steps: steps))
    optimizer = optim.Sgd(1, schedule=optim.Schedule.step(1, 0.5).after_warm_up(2)).group(b, other)
    for _ in range(4):
        optimizer.step([a, b], (a + b).backward())
    assert (a.item(), b.item()) == (-(0.5 + 1 + 1 + 0.5), -10 * (0 + 1 + 2 + 1.5))
    optimizer.lr = 2
    assert (optimizer.steps, optimizer.lr_of(a), optimizer.lr_of(b)) == (4, 2, 10)


def test_a_refused_step_changes_nothing() -> None:
    w = tenuis.param(np.ones(2))
    grads = w.sum().backward()
    with pytest.raises(ZeroDivisionError):
        optim.Sgd(1, schedule=optim.Schedule.from_fn(lambda steps: 1 / steps)).step([w], grads)
    with pytest.raises(ValueError, match="given twice"):
        optim.Sgd(1).step([w, w], grads)
    with pytest.raises(ValueError, match="not a parameter"):
        optim.Sgd(1).step([w, tenuis.asarray(1.0)], grads)
    with pytest.raises(TypeError, match="ndarray is no parameter"):
        optim.Sgd(1).step([w, np.ones(2)], grads)
    with pytest.raises(AttributeError):
        optim.Sgd(1).momentum = 0.9  # type: ignore[attr-defined]
    assert_close(w, [1, 1])


def test_a_step_writes_in_place_unless_the_values_are_lent() -> None:
    model, optimizer = nn.Embedding(1000, 4), optim.Adam(0.1, lazy=True)
    address = model.weight.to_numpy().ctypes.data
    for _ in range(3):
        rows = model([1, 2])
        loss = rows.sum()
        grads = loss.backward()
        optimizer.step(model, grads)
        assert model.weight.to_numpy().ctypes.data == address
    lent = model.weight.to_numpy()
    before = lent.copy()
    optimizer.step(model, model([1]).sum().backward())
    assert (lent == before).all()
    assert not np.array_equal(model.weight, before)


def start() -> tuple[nn.Mlp, optim.Optimizer]:
    model = nn.Mlp([3, 4, 1])
    optimizer = optim.AdamW(0.1, schedule=optim.Schedule.cosine(6).after_warm_up(1))
    return model, optimizer.group(model.layers[1], optim.Sgd(0.1, momentum=0.9))


def train(model: nn.Mlp, optimizer: optim.Optimizer) -> list[Any]:
    for _ in range(3):
        x = noise(5, 3, seed=optimizer.steps, dtype=np.float32)
        grads = nn.mse_loss(model(x, "train"), x[:, :1]).backward()
        grads.clip_norm(0.5)
        optimizer.step(model, grads)
    return [param.tolist() for param in model.parameters()]


def test_a_run_goes_on_bit_for_bit(tmp_path: Path) -> None:
    run, resumed = start(), start()
    train(*run)
    optim.Checkpoint(*run, extra={"epoch": 3}).save(tmp_path / "run")
    saved = optim.SavedRun.load(tmp_path / "run")
    assert saved.extra("epoch").item() == 3
    saved.restore(*resumed)
    assert "layers.1.bias" in tenuis.io.load(tmp_path / "run")

    others = [resumed, copy.deepcopy(resumed), pickle.loads(pickle.dumps(run))]
    want = train(*run)
    assert [train(*other) for other in others] == [want] * 3
    with pytest.raises(ValueError, match="layers"):
        optim.SavedRun.load(tmp_path / "run").restore_model(nn.Linear(3, 4))


def test_a_layer_in_any_object_is_trained_and_then_freed() -> None:
    class Holder:
        def __init__(self) -> None:
            self.layer = nn.Linear(2, 1)

    model, optimizer = [Holder()], optim.Sgd(1)
    before = model[0].layer.weight.to_numpy(copy=True)
    step = tenuis.graph.compile_step(lambda model: model[0].layer(np.ones(2)).sum())
    gc.disable()
    try:
        optimizer.step(model, step.gradients(model)[1])
        step.run(model, optimizer)
        assert_close(model[0].layer.weight, before - 2, 1e-6)
        weight = weakref.ref(model.pop().layer.weight)
        assert weight() is None
    finally:
        gc.enable()
    with pytest.raises(ValueError, match="no parameter"):
        optimizer.step(model, tenuis.Gradients())


def test_the_default_settings_are_those_of_rust() -> None:
    source = "".join(it.read_text() for it in ROOT.glob("crates/tenuis-optim/src/rules/*.rs"))
    rules = re.findall(r"^    (\w+) \{\n(.*?)^    \} =>", source, re.DOTALL | re.MULTILINE)
    assert {name for name, _ in rules} == {it.__name__ for it in optim.Optimizer.__subclasses__()}
    for name, fields in rules:
        due = {key: json.loads(text) for key, text in re.findall(r"(\w+): .* = (.*),", fields)}
        assert json.loads(json.dumps(getattr(optim, name).__init__.__kwdefaults__)) == due
