"""Times the installed Python package: beside NumPy and SciPy, and beside our own Rust programs.

The two sides take turns. A ratio is the other side's time over the package's, so more is better.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from package_compiled import compiled_workloads
from package_models import model_workloads, noise
from timing import round_seconds, settle, warm_allocator

import tenuis
from tenuis import io, random

Round = Callable[[], float]
Call = Callable[[], object]

#: Each runs with `xp` as NumPy and as tenuis, on operands of that library but for `array`.
SMALL_CALLS = [
    "a + b",
    "a + row",
    "a * 2.0",
    "a < b",
    "-a",
    "c += b",
    "xp.exp(a)",
    "xp.maximum(a, b)",
    "xp.where(mask, a, b)",
    "a @ b",
    "a.sum()",
    "a.sum(axis=0)",
    "a.mean(axis=1)",
    "a.argmax()",
    "a.astype(xp.float64)",
    "a.copy()",
    "xp.concat([a, b])",
    "xp.zeros((8, 8))",
    "a[ids]",
    "a[mask]",
    "a[1]",
    "a[1:3, ::2]",
    "c[1] = 0.0",
    "a.reshape(4, 16)",
    "a.T",
    "a.shape",
    "a[1, 2]",
    "a + array",
    "a @ array",
    "array + a",
]


def timed(call: Call) -> Round:
    def one_round() -> float:
        call()
        return round_seconds(call, 0.1)

    return one_round


def compare(name: str, ours: Round, theirs: Round, rounds: int) -> None:
    times = []
    for _ in range(rounds):
        own = ours()
        settle()
        times.append((own, theirs()))
    own, other = (statistics.median(side) * 1e6 for side in zip(*times, strict=True))
    ratios = sorted(other / own for own, other in times)
    spread = f"{statistics.median(ratios):5.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(f"{name:34}{own:12.3f} µs{other:12.3f} µs  {spread}", flush=True)


def small_call(statement: str, xp: Any) -> Round:
    rng = np.random.default_rng(0)
    a, b, c = rng.random((3, 8, 8), np.float32)
    arrays = {"a": a, "b": b, "c": c, "row": b[0], "mask": a < b, "ids": np.array([5, 1, 5])}
    names = {name: xp.asarray(array, copy=True) for name, array in arrays.items()}
    names["array"] = b
    timer = timeit.Timer(statement, "c = start", globals={"xp": xp, "start": names["c"], **names})
    return lambda: min(timer.repeat(3, 5000)) / 5000


def import_seconds(module: str) -> float:
    """That of a module in a new interpreter. For tenuis, NumPy has been imported before."""
    before = "time, numpy" if module == "tenuis" else "time"
    code = f"import {before}; start = time.time(); import {module}; print(time.time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def from_and_to_numpy(inputs: Path) -> Iterator[tuple[str, Call, Call]]:
    """The graph's product. The matrix is converted once, and its values stay SciPy's."""
    graph = scipy.sparse.load_npz(inputs / "graph.npz")
    for name, theirs in [("csr", graph), ("csc", graph.tocsc())]:
        for copy in (None, True):
            ours = tenuis.asarray(theirs, copy=copy)
            for shape in [(), (64,)]:
                x = np.random.default_rng(0).random((graph.shape[1], *shape), np.float32)
                product = partial(lambda a, x: np.asarray(a @ x), x=x)
                np.testing.assert_allclose(product(ours), theirs @ x, rtol=2e-3, atol=2e-3)
                label = f"{name} @ {'matrix' if shape else 'vector'}{', copied' if copy else ''}"
                yield label, partial(product, ours), partial(product, theirs)


def workloads(inputs: Path, folder: Path) -> dict[str, Callable[[], Call]]:
    """Those of `benches/workloads` with the same names. Each makes its operands and gives a call."""

    def load(name: str) -> Any:
        return io.npz.read_sparse(inputs / f"{name}.npz")

    def on(function: Callable[..., object], *operands: Any) -> Callable[[], Call]:
        """An operand is a shape of noise, a matrix's name, or a function that makes it."""

        def make(it: Any) -> Any:
            return (
                noise(*it) if isinstance(it, tuple) else load(it) if isinstance(it, str) else it()
            )

        return lambda: partial(function, *map(make, operands))

    def product(name: str, *width: int, format: str = "csr") -> Callable[[], Call]:
        def prepare() -> Call:
            a = load(name).to_format(format)
            return partial(tenuis.matmul, a, noise(a.shape[1], *width))

        return prepare

    def written(write: Callable[[Path, Any], None]) -> Callable[[], Path]:
        def make() -> Path:
            write(folder / "file", noise(4096, 4096))
            return folder / "file"

        return make

    def factor() -> Any:
        return noise(load("graph").shape[0], 64)

    def pruned() -> Any:
        return noise(4096, 4096).astype("f2").prune("semi_structured_t")

    def triplets() -> Call:
        parts, shape = io.npz.read(inputs / "triplets.npz"), load("graph").shape
        return partial(tenuis.from_triplets, parts["row"], parts["col"], parts["data"], shape)

    square, many = (4096, 4096), 1 << 22
    return {
        "dense_add": on(tenuis.add, square, square),
        "dense_add_narrow": on(tenuis.add, (1_000_000, 3), (3,)),
        "dense_add_transposed": on(lambda a, b: a + b.T, (2048, 2048), (2048, 2048)),
        "dense_exp": on(tenuis.exp, (many,)),
        "dense_tanh": on(tenuis.tanh, (many,)),
        "dense_sum_axis0": on(lambda x: x.sum(0), square),
        "dense_sum_axis1": on(lambda x: x.sum(1), square),
        "dense_softmax": on(tenuis.softmax, (4096, 1024)),
        "dense_matmul": on(tenuis.matmul, (1024, 1024), (1024, 1024)),
        "sparse_spmv_stencil": product("stencil"),
        "sparse_spmv_graph": product("graph"),
        "sparse_spmm_graph": product("graph", 64),
        "sparse_spmm_clicks": product("clicks", 16),
        "sparse_spmm_pruned": product("pruned", 256),
        "sparse_bsr_mm": product("blocks", 256, format="bsr 32x32"),
        "sparse_semi_batch256": on(tenuis.matmul, lambda: noise(256, 4096).astype("f2"), pruned),
        "sparse_sddmm": on(lambda a, u, v: a.sampled_matmul(u, v.T), "graph", factor, factor),
        "sparse_spgemm": on(lambda a: a @ a, "small_graph"),
        "sparse_add": on(tenuis.add, "graph", "graph_b"),
        "sparse_from_triplets": triplets,
        "sparse_from_dense": on(tenuis.to_csr, lambda: load("pruned").to_dense()),
        "random_uniform": on(lambda: random.uniform(0.0, 1.0).sample(many)),
        "random_normal": on(lambda: random.normal(0.0, 1.0).sample(many)),
        "random_gamma": on(lambda: random.gamma(2.5, 1.0).sample(many)),
        "random_poisson": on(lambda: random.poisson(30.0).sample(many)),
        "random_randint": on(lambda: random.randint(0, 1_000_003).sample(many)),
        "random_multinomial": on(
            lambda p: random.multinomial(p).sample(64), lambda: noise(4096, 1000).softmax()
        ),
        "random_shuffle": on(random.shuffle, (1_000_000, 16)),
        "io_matrix_market": on(lambda: io.matrix_market.read(inputs / "graph.mtx")),
        "io_libsvm": on(lambda: io.libsvm.read(inputs / "clicks.libsvm", zero_based=True)),
        "io_npy": on(io.npy.read, written(io.npy.write)),
        "io_checkpoint": on(io.load, written(lambda path, x: io.save(path, {"x": x}))),
        "linalg_svd_lowrank": on(lambda a: tenuis.linalg.svd_lowrank(a, 32, 10, 2), "graph"),
    }


@contextmanager
def in_rust(program: Path, workload: str, inputs: Path) -> Iterator[Round]:
    """The rounds of a benchmark program, which gives one for each line of its input."""
    settings = {"TENUIS_SERVE": f"{workload}/tenuis", "TENUIS_INPUTS": str(inputs)}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program, "--bench"], stdin=pipe, stdout=pipe, text=True, env=os.environ | settings
    ) as server:

        def one_round() -> float:
            assert server.stdin and server.stdout
            print(file=server.stdin, flush=True)
            return float(json.loads(server.stdout.readline())["tenuis"])

        one_round()
        yield one_round


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, help="the folder that inputs.py wrote")
    parser.add_argument(
        "programs",
        nargs="*",
        type=Path,
        help="what `cargo bench --no-run` built; with none, the other side is NumPy and SciPy",
    )
    parser.add_argument("--only", default="", help="runs what has this text in its name")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    def report(name: str, ours: Round, theirs: Round) -> None:
        if args.only in name:
            compare(name, ours, theirs, args.rounds)

    warm_allocator()
    print(f"{'':34}{'package':>15}{'other side':>15}  ratio")
    if not args.programs:
        report("import", partial(import_seconds, "tenuis"), partial(import_seconds, "numpy"))
        for statement in SMALL_CALLS:
            report(f"small: {statement}", small_call(statement, tenuis), small_call(statement, np))
        for name, ours, theirs in from_and_to_numpy(args.inputs):
            report(name, timed(ours), timed(theirs))
    for program in args.programs:
        family = program.name.partition("-")[0]
        with tempfile.TemporaryDirectory() as folder:
            known = workloads(args.inputs, Path(folder)) | model_workloads(args.inputs)
            for name, prepare in (known | compiled_workloads(Path(folder))).items():
                if name.startswith(f"{family}_") and args.only in name:
                    with in_rust(program, name, args.inputs) as rust:
                        report(name, timed(prepare()), rust)


if __name__ == "__main__":
    main()
