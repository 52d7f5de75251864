"""The peers' side of the sweep in ../cliffs, which starts this script.

Each line of the input asks for the time of one Python expression on operands that lie in files.
"""

import json
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
import scipy.special
import torch
from timing import round_seconds, settle, warm_allocator

# Some of PyTorch's sparse operations make their operands dense, or take quadratic time.
SECONDS_LIMIT, BYTES_LIMIT = 2, 6 << 30
BLOCK = (4, 4)
DTYPES = {"f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.half}


def edge_softmax(scores: torch.Tensor, targets: torch.Tensor, nodes: int) -> torch.Tensor:
    """Over the edges into each target, in the steps that PyG takes."""
    zeros, index = scores.new_zeros(nodes, scores.shape[1]), targets.long()[:, None]
    top = zeros.scatter_reduce(
        0, index.expand_as(scores), scores.detach(), "amax", include_self=False
    )
    weights = (scores - top.index_select(0, targets)).exp()
    return weights / zeros.index_add(0, targets, weights).index_select(0, targets)


NAMES = {
    "edge_softmax": edge_softmax,
    "np": np,
    "sp": sp,
    "special": scipy.special,
    "rng": np.random.default_rng(0),
    "torch": torch,
    "F": torch.nn.functional,
    "D": torch.distributions,
    "indexable": lambda a: a if a.format == "csc" else a.tocsr(),
}


@dataclass
class Form:
    name: str
    library: str
    expression: str
    folder: str
    operands: list[str]
    format: str
    variant: str
    writes: bool
    with_gradient: bool
    budget: float


def dense_in_torch(x: np.ndarray, variant: str) -> torch.Tensor:
    y = torch.tensor(x)
    if y.dtype != torch.float32:
        return y
    if variant == "strided" and y.ndim == 2:
        return y.repeat_interleave(2, 1)[:, ::2]
    if variant == "transposed" and y.ndim == 2:
        return y.t().contiguous().t()
    return y.to(DTYPES.get(variant, y.dtype))


def sparse_in_torch(a: sp.csr_array, format: str, variant: str) -> torch.Tensor:
    """A format that PyTorch lacks is CSR. Its row-sparse arrays are COO with a dense axis."""
    dtype = DTYPES.get(variant, torch.float32)
    if format == "row_sparse":
        return torch.tensor(a.toarray(), dtype=dtype).to_sparse(1)
    if format == "coo":
        parts = torch.tensor(np.stack(a.tocoo().coords)), torch.tensor(a.data, dtype=dtype)
        return torch.sparse_coo_tensor(*parts, a.shape).coalesce()
    if format in ("csc", "bsc"):
        return sparse_in_torch(a.T.tocsr(), format[:2] + "r", variant).t()
    a, layout = (a.tobsr(BLOCK), torch.sparse_bsr) if format == "bsr" else (a, torch.sparse_csr)
    a.sort_indices()
    index = torch.int64 if variant == "i64" else torch.int32
    indptr, indices = (torch.tensor(part, dtype=index) for part in (a.indptr, a.indices))
    values = torch.tensor(a.data, dtype=dtype)
    return torch.sparse_compressed_tensor(indptr, indices, values, a.shape, layout=layout)


def sparse_in_scipy(a: sp.csr_array, format: str, variant: str) -> Any:
    """A format that SciPy lacks is CSR, or CSC for BSC."""
    a = a.astype(np.float64 if variant == "f64" else np.float32)
    index = np.int64 if variant == "i64" else np.int32
    a.indptr, a.indices = a.indptr.astype(index), a.indices.astype(index)
    if format == "bsr":
        return a.tobsr(BLOCK).sorted_indices()
    return a.asformat({"coo": "coo", "csc": "csc", "bsc": "csc"}.get(format, "csr"))


@cache
def operand(file: Path, is_torch: bool, format: str, variant: str) -> Any:
    if file.with_suffix(".npz").exists():
        convert = sparse_in_torch if is_torch else sparse_in_scipy
        return convert(sp.csr_array(sp.load_npz(file.with_suffix(".npz"))), format, variant)
    x = dense_in_torch(np.load(file.with_suffix(".npy")), variant)
    return x if is_torch else np.copy(x.numpy()) if x.is_contiguous() else x.numpy()


def prepare(form: Form) -> Callable[[], Any]:
    is_torch, first = form.library == "torch", form.operands[0]
    if not is_torch and form.variant in ("bf16", "f16"):
        raise NotImplementedError("NumPy's halves are no peer")
    names = {
        name: operand(Path(form.folder, name), is_torch, form.format, form.variant)
        for name in form.operands
    }
    if form.writes:
        names[first] = names[first].clone() if is_torch else names[first].copy()
    free = []
    for name, x in names.items():
        if form.with_gradient and x.is_floating_point() and not name.startswith("fixed_"):
            names[name] = x.detach().requires_grad_()
            free.append(names[name])
    lengths = dict(zip("nm", names[first].shape))
    forward = eval(f"lambda: {form.expression}", NAMES | names | lengths)

    def with_gradient() -> Any:
        results = [y for y in listed(forward()) if y.requires_grad]
        torch.autograd.backward(results, [y.detach() for y in results])
        for x in free:
            x.grad = None

    return with_gradient if form.with_gradient else forward


def listed(result: Any) -> Any:
    return result if isinstance(result, (tuple, list)) else [result]


def magnitude(x: Any) -> float:
    if isinstance(x, torch.Tensor):
        x = x.coalesce() if x.is_sparse else x
        x = x if x.layout == torch.strided else x.values()
        x = (x.abs() if x.is_complex() else x).double().numpy()
    elif sp.issparse(x):
        x = x.tocsr().data
    return 0.0 if x is None else float(np.abs(x).sum(dtype=np.float64))


def limit_seconds(seconds: float) -> None:
    """Ends the process after so much work on each thread. Waiting for the disk does not count."""
    signal.setitimer(signal.ITIMER_PROF, seconds * torch.get_num_threads())


def answer(request: str, form: Form) -> dict[str, float] | None:
    try:
        run = prepare(form)
        limit_seconds(SECONDS_LIMIT * (1 if request == "try" else 5))
        start = time.perf_counter()
        result = run() if request == "try" else None
        first = time.perf_counter() - start
        limit_seconds(5 * SECONDS_LIMIT)
        total = sum(map(magnitude, listed(result)))
        del result
        seconds = first if first > 0.1 else round_seconds(run, form.budget)
    except (NameError, SyntaxError):
        raise
    except Exception as error:  # noqa: BLE001 - each peer has its own ways to lack an operation
        print(f"{form.name} lacks `{form.expression}`: {error!r:.100}", file=sys.stderr)
        return None
    finally:
        limit_seconds(0)
        settle()
    return {"seconds": seconds, "total": total if np.isfinite(total) else -1.0}


def main() -> None:
    warnings.filterwarnings("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES_LIMIT, BYTES_LIMIT))
    warm_allocator()
    folder = ""
    for line in sys.stdin:
        request, fields = json.loads(line)
        form = Form(**fields)
        if form.folder != folder:
            folder = form.folder
            operand.cache_clear()
        print(json.dumps(answer(request, form)), flush=True)


if __name__ == "__main__":
    main()
