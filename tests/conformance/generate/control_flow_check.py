"""Keeps the MXNet runs that agree with plain loops in torch f64, and merges nd and sym into one case."""

import json
from itertools import groupby
from typing import Any

import torch
from common import Array, Suite, close
from programs import PROGRAMS
from torchutil import SOURCE, numpy, tensor


class Eager:
    tanh, sigmoid, dot, bias = torch.tanh, torch.sigmoid, torch.matmul, torch.add

    def total(self, x: torch.Tensor) -> torch.Tensor:
        return x.sum()[None]

    def split4(self, x: torch.Tensor) -> tuple:
        return x.chunk(4, 1)

    def foreach(self, body: Any, data: list, state: list) -> tuple[list, list]:
        rows = []
        for xs in zip(*data):
            row, state = body(xs, state)
            rows.append(row)
        return [torch.stack(column) for column in zip(*rows)], state

    def while_loop(
        self, test: Any, body: Any, state: list, max_iterations: int
    ) -> tuple[list, list]:
        if not test(*state):
            return [y[None][:0] for y in body(*state)[0]], state
        rows: list[list] = []
        while len(rows) < max_iterations and test(*state):
            row, state = body(*state)
            rows.append(row)
        return [torch.stack(column) for column in zip(*rows)], state

    def cond(self, test: torch.Tensor, then: Any, otherwise: Any) -> list:
        return then() if test else otherwise()


def problem(case: dict) -> str | None:
    def load(name: str) -> list[torch.Tensor]:
        return [tensor(Array.parse(j).values).double() for j in case[name]]

    xs = [x.requires_grad_() for x in load("inputs")]
    outs = [o for part in PROGRAMS[case["op"]](Eager(), *xs, **case["attrs"]) for o in part]
    loss = sum((o * c).sum() for o, c in zip(outs, load("cotangents"), strict=True))
    for name, want in (
        ("outputs", outs),
        ("grads", torch.autograd.grad(loss, xs, materialize_grads=True)),
    ):
        for i, (j, w) in enumerate(zip(case[name], want, strict=True)):
            if not close(Array.parse(j), numpy(w)):
                return f"{case['source']} {name}[{i}] {j['values'][:3]} vs {numpy(w).ravel()[:3]}"
    return None


if __name__ == "__main__":
    S = Suite("control_flow", SOURCE)
    runs = [json.loads(line) for line in S.path.read_text().splitlines()]
    for (op, inputs, attrs), group in groupby(runs, lambda c: (c["op"], c["inputs"], c["attrs"])):
        good = []
        for run in group:
            if why := problem(run):
                S.drop(op, [Array.parse(j) for j in inputs], attrs, why)
            else:
                good.append(run)
        if good:
            kept = {k: v for k, v in good[-1].items() if k not in ("id", "source", "reference")}
            modes = "+".join(run["source"] for run in good)
            S.emit(**kept, source=f"{good[0]['reference']} {modes}, checked with {SOURCE}")
    S.save()
