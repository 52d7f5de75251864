"""Reads a finished set back: checks every array's invariants and replays what NumPy can replay."""

import json
from collections import Counter
from typing import Any

import numpy as np
from common import Array, close
from dense import OPS, S
from torchutil import to_torch


def arrays(case: dict, name: str) -> list[Any]:
    return [Array.parse(j) if j and "values" in j else None for j in case.get(name, [])]


def check(case: dict) -> None:
    parts = {name: arrays(case, name) for name in ("inputs", "outputs", "cotangents", "grads")}
    assert ("error" in case) != ("outputs" in case)
    for x in (x for part in parts.values() for x in part if x):
        if x.format == "row_sparse":
            assert (np.diff(x.indices) > 0).all() and x.values.shape == (
                len(x.indices),
                *x.shape[1:],
            )
        elif case.get("canonical", True):
            to_torch(x)
        assert x.dense().shape == x.shape
    for given, like in (("cotangents", "outputs"), ("grads", "inputs")):
        if given in case:
            assert all(
                not g or g.shape == x.shape for g, x in zip(parts[given], parts[like], strict=True)
            )
    for key in ("path", "symbol", "params"):
        assert not isinstance(file := case["attrs"].get(key), str) or (S.out / file).is_file()
    if case["op"] in OPS and "outputs" in case:
        want = np.asarray(OPS[case["op"]](*(x.dense() for x in parts["inputs"]), **case["attrs"]))
        got = parts["outputs"][0]
        if want.dtype.name == "uint64":
            want = want.astype(np.int64)
        if not close(got, want) or got.values.dtype != want.dtype:
            print("CONFLICT with NumPy", case["id"], got.dense().ravel()[:9], want.ravel()[:9])


if __name__ == "__main__":
    done: Counter[str] = Counter()
    for path in sorted(S.out.glob("*.jsonl")):
        cases = [json.loads(line) for line in path.read_text().splitlines()]
        assert len({c["id"] for c in cases}) == len(cases)
        for c in cases:
            check(c)
        done[path.stem] = len(cases)
    print(dict(done))
