"""Look for cliffs: times operations beside the points that peers.py measures.

Each operation has a base case, and variants that change one thing. Our side is ../cliffs/main.rs.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.special
import torch
from timing import Contestants, median_seconds
from torch.nn.functional import embedding_bag

warnings.filterwarnings("ignore")
rng = np.random.default_rng(0)
BOUND = 1.25
DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.half}


@dataclass(frozen=True)
class Case:
    width: int = 64
    dtype: str = "f32"
    variant: str = "plain"
    pattern: str = "even"
    scale: int = 1

    def __str__(self) -> str:
        changed = (f"{k}={v}" for k, v in vars(self).items() if v != getattr(Case(), k))
        return ",".join(changed) or "base"

    def noise(self, rows: int | None = None, columns: int | None = None) -> np.ndarray:
        shape = (rows or self.scale * 2**21 // self.width, columns or self.width)
        return 2 * rng.random(shape, np.float32) - 1

    def side(self) -> int:
        return self.scale * 2**15

    def matrix(self, seed: int = 0, per_row: int = 16) -> sp.csr_array:
        return matrix(self.side(), self.pattern, seed, per_row)

    def beside(self) -> np.ndarray:
        return self.noise(self.side())


@cache
def matrix(side: int, pattern: str, seed: int, per_row: int) -> sp.csr_array:
    own, count = np.random.default_rng(seed), side * per_row
    rows, columns = own.integers(0, side, (2, count), np.int32)
    if pattern == "long_row":  # one full row, and a few entries elsewhere
        rows, columns = rows[: side + side // 4], columns[: side + side // 4]
        rows[:side], columns[:side] = 7, np.arange(side)
    elif pattern == "empty_rows":  # 99 rows of 100
        rows, columns = rows[: count // 16] // 100 * 100, columns[: count // 16]
    values = 2 * own.random(len(rows), np.float32) - 1
    return sp.csr_array((values, (rows, columns)), (side, side))


@dataclass(frozen=True)
class Operation:
    """Its operands, its form in NumPy or SciPy, and its forms in PyTorch."""

    operands: Callable[[Case], tuple]
    numpy: Callable | None
    torch: tuple[Callable, ...]


def bagged(a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return embedding_bag(
        a.col_indices(),
        x,
        a.crow_indices(),
        mode="sum",
        per_sample_weights=a.values(),
        include_last_offset=True,
    )


def of_noise(numpy: Callable, in_torch: Callable) -> Operation:
    return Operation(lambda c: (c.noise(),), numpy, (in_torch,))


def product(a: Any, b: Any) -> Any:
    return a @ b


OPERATIONS = {
    "add": Operation(lambda c: (c.noise(), c.noise(1)), np.add, (torch.add,)),
    "exp": of_noise(np.exp, torch.exp),
    "tanh": of_noise(np.tanh, torch.tanh),
    "sum0": of_noise(lambda x: x.sum(0), lambda x: x.sum(0)),
    "sum1": of_noise(lambda x: x.sum(1), lambda x: x.sum(1)),
    "max1": of_noise(lambda x: x.max(1), lambda x: x.amax(1)),
    "argmax1": of_noise(lambda x: x.argmax(1), lambda x: x.argmax(1)),
    "softmax": of_noise(lambda x: scipy.special.softmax(x, 1), lambda x: x.softmax(1)),
    "take": Operation(
        lambda c: (c.beside(), rng.integers(0, c.side(), c.side())),
        lambda x, rows: x.take(rows, 0),
        (lambda x, rows: x.index_select(0, rows),),
    ),
    "bag": Operation(
        lambda c: (c.beside(), rng.integers(0, c.side(), (c.side() // 8, 32))),
        None,
        (lambda x, ids: embedding_bag(ids, x, mode="sum"),),
    ),
    "matmul": Operation(
        lambda c: (c.noise(c.scale * 2048, 1024), c.noise(1024)), product, (product,)
    ),
    "spmm": Operation(lambda c: (c.matrix(), c.beside()), product, (product, bagged)),
    "spmm_t": Operation(
        lambda c: (c.matrix(), c.beside()), lambda a, x: a.T @ x, (lambda a, x: a.t() @ x,)
    ),
    "sddmm": Operation(
        lambda c: (c.matrix(), c.beside(), c.beside()),
        None,
        (lambda a, x, y: torch.sparse.sampled_addmm(a, x, y.t(), beta=0),),
    ),
    "spgemm": Operation(lambda c: (c.matrix(0, 4), c.matrix(1, 4)), product, (product,)),
    "sparse_add": Operation(lambda c: (c.matrix(), c.matrix(1)), lambda a, b: a + b, (torch.add,)),
    "sparse_sum1": Operation(
        lambda c: (c.matrix(),), lambda a: a.sum(1), (lambda a: a.sum(1, keepdim=True),)
    ),
    "sparse_take": Operation(
        lambda c: (c.matrix(), rng.integers(0, c.side(), c.side() // 4)), lambda a, i: a[i], ()
    ),
}


def cases(operation: Operation) -> Iterator[Case]:
    operands, vary = operation.operands(Case()), partial(replace, Case())
    yield from (Case(), vary(variant="pool"), vary(scale=10))
    yield from (vary(dtype=dtype) for dtype in ("f64", "bf16", "f16"))
    if any(isinstance(x, np.ndarray) and x.dtype.kind == "f" for x in operands):
        yield from (vary(width=width) for width in (1, 7, 17, 300))
        yield from (vary(variant=variant) for variant in ("strided", "transposed"))
    if sp.issparse(operands[0]):
        yield from (vary(variant="i64"), vary(pattern="long_row"), vary(pattern="empty_rows"))


def in_torch(x: Any, case: Case) -> torch.Tensor:
    dtype = DTYPES[case.dtype]
    if sp.issparse(x):
        index = torch.int64 if case.variant == "i64" else torch.int32
        indptr, indices = (torch.tensor(part, dtype=index) for part in (x.indptr, x.indices))
        return torch.sparse_csr_tensor(indptr, indices, torch.tensor(x.data, dtype=dtype), x.shape)
    if x.dtype.kind == "i":
        return torch.tensor(x)
    y = torch.tensor(x, dtype=dtype)
    if case.variant == "strided":
        return y.repeat_interleave(2, 1)[:, ::2]
    return y.t().contiguous().t() if case.variant == "transposed" else y


def in_numpy(x: torch.Tensor) -> Any:
    if not x.is_sparse_csr:
        return x.numpy()
    parts = (x.values(), x.col_indices(), x.crow_indices())
    return sp.csr_array(tuple(part.numpy() for part in parts), x.shape)


def magnitude(result: Any) -> float:
    if isinstance(result, torch.Tensor):
        result = (result.values() if result.is_sparse_csr else result).double().numpy()
    return float(np.abs(result.data if sp.issparse(result) else result).sum(dtype=np.float64))


def peers(operation: Operation, operands: tuple, case: Case) -> Contestants:
    tensors = [in_torch(x, case) for x in operands]
    found: Contestants = {
        f"torch{number or ''}": partial(form, *tensors)
        for number, form in enumerate(operation.torch)
    }
    if operation.numpy and case.dtype in ("f32", "f64"):
        found["numpy"] = partial(operation.numpy, *map(in_numpy, tensors))
    return found


def compare(ours: subprocess.Popen, folder: Path, name: str, case: Case) -> str:
    """A line of the report."""
    assert ours.stdin and ours.stdout
    operands, files = OPERATIONS[name].operands(case), []
    for number, x in enumerate(operands):
        files.append(f"{number}.npz" if sp.issparse(x) else f"{number}.npy")
        save = partial(sp.save_npz, compressed=False) if sp.issparse(x) else np.save
        save(folder / files[-1], x)
    time.sleep(0.15)  # lets the peers' spinning threads go to sleep
    print(name, case.dtype, case.variant, *files, file=ours.stdin, flush=True)
    seconds, total = map(float, ours.stdout.readline().split())
    times = {}
    for peer, run in peers(OPERATIONS[name], operands, case).items():
        try:
            due = magnitude(run())
        except (RuntimeError, NotImplementedError):  # PyTorch lacks the dtype or the layout
            continue
        assert abs(total - due) <= (0.05 if "16" in case.dtype else 1e-3) * due, (peer, total, due)
        times[peer] = median_seconds(run, 0.1)
    line = f"{name:12} {case!s:20} {seconds * 1e3:9.3f} ms"
    if not times:
        return f"{line}  no peer"
    peer = min(times, key=lambda peer: times[peer])
    mark = "  CLIFF" if seconds > BOUND * times[peer] else ""
    return f"{line}  {peer:7}{times[peer] * 1e3:9.3f} ms  {times[peer] / seconds:6.2f}{mark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the build of ../cliffs/main.rs")
    parser.add_argument("filters", nargs="*", default=[""], help="parts of `operation:case`")
    args = parser.parse_args()
    # Both sides take their number of threads from OMP_NUM_THREADS, if it is set.
    env = os.environ | {"RAYON_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "0")}
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        start([args.program.resolve()], cwd=folder, env=env) as ours,
    ):
        for name, operation in OPERATIONS.items():
            for case in cases(operation):
                if any(part in f"{name}:{case}" for part in args.filters):
                    print(compare(ours, Path(folder), name, case), flush=True)


if __name__ == "__main__":
    main()
