"""Array encoding, random inputs and the case writer shared by every generator."""

from __future__ import annotations

import argparse
import json
import math
import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

warnings.simplefilter("ignore")
np.seterr(all="ignore")

Json = dict[str, Any]
Shape = Sequence[int]
NAN, INF = math.nan, math.inf
NUMPY_NAME = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
}
SHORT_NAME = {long: short for short, long in NUMPY_NAME.items()}
TOLERANCE = {"f16": 4e-3, "bf16": 3e-2, "f32": 2e-5, "c64": 2e-5}


def scalar(x: Any, dtype: str) -> Any:
    """One JSON value that reads back to exactly `x` in `dtype`."""
    if dtype == "bool":
        return bool(x)
    if dtype[0] in "iu":
        return int(x)
    if dtype[0] == "c":
        part = "f32" if dtype == "c64" else "f64"
        return [scalar(x.real, part), scalar(x.imag, part)]
    if not math.isfinite(float(x)):
        return str(float(x))
    if dtype == "f32" and np.float32(short := float(str(np.float32(x)))) == x:
        return short
    return float(x)


@dataclass
class Array:
    format: str
    shape: tuple[int, ...]
    values: np.ndarray
    indices: np.ndarray | None = None
    indptr: np.ndarray | None = None
    coalesced: bool | None = None

    @property
    def dtype(self) -> str:
        return SHORT_NAME[self.values.dtype.name]

    def json(self) -> Json:
        out: Json = {
            "format": self.format,
            "dtype": self.dtype,
            "shape": [int(n) for n in self.shape],
        }
        for name, part in (("indptr", self.indptr), ("indices", self.indices)):
            if part is not None:
                out[name] = [int(i) for i in part.ravel()]
                if part.ndim != 1:
                    out[name + "_shape"] = list(part.shape)
        if self.coalesced is not None:
            out["coalesced"] = self.coalesced
        if self.format != "dense":
            out["values_shape"] = list(self.values.shape)
        out["values"] = [scalar(x, self.dtype) for x in self.values.ravel()]
        return out

    @staticmethod
    def parse(j: Json) -> Array:
        def number(v: Any) -> Any:
            return (
                complex(*map(float, v))
                if isinstance(v, list)
                else float(v)
                if isinstance(v, str)
                else v
            )

        def index(name: str) -> np.ndarray | None:
            return (
                np.array(j[name], np.int64).reshape(j.get(name + "_shape", -1))
                if name in j
                else None
            )

        values = np.array([number(v) for v in j["values"]], NUMPY_NAME[j["dtype"]])
        return Array(
            j["format"],
            tuple(j["shape"]),
            values.reshape(j.get("values_shape", j["shape"])),
            index("indices"),
            index("indptr"),
            j.get("coalesced"),
        )

    def sorted(self) -> Array:
        """An unbatched compressed array with ascending indices and no unused trailing entries."""
        assert self.indptr is not None and self.indices is not None
        major = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))
        order = np.lexsort((self.indices[: len(major)], major))
        return replace(self, indices=self.indices[order], values=self.values[order])

    def dense(self) -> np.ndarray:
        """Densify from the definition of each format, without any reference library."""
        if self.format == "dense":
            return self.values
        out = np.zeros(self.shape, self.values.dtype)
        if self.format in ("coo", "row_sparse"):
            for at, value in zip(np.atleast_2d(self.indices).T, self.values):
                out[tuple(at)] = value if self.coalesced else out[tuple(at)] + value
            return out
        assert self.indptr is not None and self.indices is not None
        for batch in np.ndindex(*self.indptr.shape[:-1]):
            ptr = self.indptr[batch]
            for major in range(len(ptr) - 1):
                for k in range(ptr[major], ptr[major + 1]):
                    minor, value = self.indices[batch][k], self.values[batch][k]
                    i, j = (major, minor) if self.format[-1] == "r" else (minor, major)
                    if self.format[0] == "b":
                        p, q = value.shape[:2]
                        out[batch][i * p : (i + 1) * p, j * q : (j + 1) * q] += value
                    else:
                        out[batch][i, j] += value
        return out


def wrap(x: Any) -> Array:
    return x if isinstance(x, Array) else Array("dense", np.shape(x), np.asarray(x))


def array(values: Any, dtype: str = "f32") -> np.ndarray:
    return np.array(values, NUMPY_NAME[dtype])


def encode(arrays: Sequence[Any]) -> list[Json | None]:
    return [a if a is None or isinstance(a, dict) else wrap(a).json() for a in arrays]


def close(got: Any, want: Any, tol: float | None = None) -> bool:
    got, want = wrap(got), wrap(want)
    tol = tol or TOLERANCE.get(got.dtype, 1e-10)
    a, b = (x.dense().astype(complex if x.dtype[0] == "c" else float) for x in (got, want))
    return a.shape == b.shape and bool(np.allclose(a, b, tol, tol, equal_nan=True))


def reason(e: BaseException) -> str:
    return f"{type(e).__name__}: {' '.join(str(e).split('MXNetError:')[-1].split())[:130]}"


class Suite:
    """Collects the cases of one family. Cases left out are reported on stdout."""

    def __init__(self, family: str, source: str, append: bool = False) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--seed", type=int, required=True)
        parser.add_argument("--out", type=Path, required=True)
        args = parser.parse_args()
        self.family, self.source, self.append = family, source, append
        self.seed: int = args.seed
        self.out: Path = args.out
        self.out.mkdir(parents=True, exist_ok=True)
        self.path = self.out / f"{family}.jsonl"
        self.rng = np.random.default_rng([args.seed, zlib.crc32(family.encode())])
        self.cases: list[Json] = []
        self.counts: Counter[str] = Counter()

    def dims(self, n: int, low: int = 2) -> list[int]:
        """`n` distinct sizes from `low` up; their order depends on the seed."""
        return [int(d) for d in np.roll(np.arange(low, low + n), self.seed - 1)]

    def rand(self, shape: Shape, dtype: str = "f32", scale: float = 1.0) -> np.ndarray:
        """Nonzero values: small integers, or multiples of `scale`/8 up to 3 * `scale`."""

        def draw(top: int) -> np.ndarray:
            return self.rng.integers(1, top + 1, shape) * self.rng.choice([-1, 1], shape)

        if dtype == "bool":
            return np.asarray(draw(1) > 0)
        if dtype[0] in "iu":
            return array(abs(draw(9)) if dtype == "u8" else draw(9), dtype)
        return array((draw(24) + (1j * draw(24) if dtype[0] == "c" else 0)) * scale / 8, dtype)

    def thin(self, shape: Shape, dtype: str = "f32", rows: bool = False) -> np.ndarray:
        """Like `rand` with about half of the elements (or of the rows) zeroed."""
        x = self.rand(shape, dtype)
        flat = x if rows else x.reshape(-1)
        flat[self.rng.permutation(len(flat))[: (len(flat) + (not rows)) // 2]] = 0
        return x

    def emit(
        self,
        op: str,
        inputs: Sequence[Any],
        attrs: Json,
        outputs: Sequence[Any] | None = None,
        error: str | None = None,
        source: str | None = None,
        **extra: Any,
    ) -> None:
        self.counts[op] += 1
        case = {
            "id": f"{self.family}.{self.seed}.{op}.{self.counts[op]}",
            "op": op,
            "source": source or self.source,
            "inputs": encode(inputs),
            "attrs": attrs,
        }
        case.update({"error": error} if error else {"outputs": encode(outputs or [])})
        case.update({k: encode(v) if k in ("cotangents", "grads") else v for k, v in extra.items()})
        self.cases.append(case)

    def drop(self, op: str, inputs: Sequence[Any], attrs: Json, why: str) -> None:
        given = " ".join(f"{a.format}:{a.dtype}{list(a.shape)}" for a in map(wrap, inputs))
        print(f"LEFT OUT {self.family} {op} {given} {attrs}: {why}", flush=True)

    def save(self) -> None:
        with self.path.open("a" if self.append else "w") as f:
            f.writelines(
                json.dumps(c, separators=(",", ":"), allow_nan=False) + "\n" for c in self.cases
            )
        print(f"{self.family}: {len(self.cases)} cases, {self.path.stat().st_size} bytes")
