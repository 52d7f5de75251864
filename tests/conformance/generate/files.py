"""Files written by NumPy, SciPy, scikit-learn and safetensors; expected contents are what the tool reads back."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import scipy
import scipy.io
import scipy.sparse as sp
import sklearn
from common import INF, NAN, NUMPY_NAME, Array, Suite, array, close
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from torchutil import numpy, tensor

S = Suite("files", f"numpy {np.__version__}")
SCIPY = f"scipy {scipy.__version__}"
m, n, k = S.dims(3, low=3)


def path(name: str) -> Path:
    (S.out / "files").mkdir(exist_ok=True)
    return S.out / "files" / name


def entry(
    op: str, file: Path, outputs: list | None, attrs: dict | None = None, **extra: Any
) -> None:
    S.emit(op, [], {"path": f"files/{file.name}"} | (attrs or {}), outputs, **extra)


def from_scipy(x: Any) -> Array:
    if x.format == "coo":
        return Array("coo", x.shape, x.data, np.array(x.coords), coalesced=False)
    return Array(x.format, x.shape, x.data, x.indices, x.indptr)


def npy() -> None:
    arrays = {d: S.rand((2, m), d) for d in NUMPY_NAME if d != "bf16"}
    arrays |= {
        f"big_endian_{d}": S.rand((m,), d).astype(np.dtype(NUMPY_NAME[d]).newbyteorder(">"))
        for d in ("i16", "i64", "f16", "f32", "f64", "c64")
    }
    arrays |= {
        "v2": S.rand((m, 2)),
        "v3": S.rand((2, n)),
        "fortran": np.asfortranarray(S.rand((m, 2, n))),
        "scalar": S.rand(()),
        "empty": S.rand((m, 0)),
        "special": array([NAN, INF, -INF, -0.0, 1e-45]),
        "fortran_big_endian": np.asfortranarray(S.rand((m, n)).astype(">f8")),
    }
    for name, x in arrays.items():
        with (file := path(f"{name}.npy")).open("wb") as f:
            np.lib.format.write_array(f, x, version={"v2": (2, 0), "v3": (3, 0)}.get(name))
        entry("load_npy", file, [np.load(file)])
    for name, x in {"text": np.array(["ab"]), "record": np.zeros(2, "i4,f4")}.items():
        np.save(file := path(f"{name}.npy"), x)
        entry("load_npy", file, None, error="unsupported")
    for name, save in {"stored": np.savez, "compressed": np.savez_compressed}.items():
        save(
            file := path(f"{name}.npz"),
            S.rand((m,), "i32"),
            weight=S.rand((m, n)),
            **{"层/0": S.rand((), "bool")},
        )
        entry("load_npz", file, list(np.load(file).values()), names=list(np.load(file)))
    np.savez(file := path("no_arrays.npz"))
    entry("load_npz", file, [], names=[])


def scipy_npz() -> None:
    def csr(indices: list[int], index_type: type = np.int32) -> Any:
        return sp.csr_array(
            (S.rand((4,)), np.array(indices, index_type), np.array([0, 3, 3, 4], index_type)),
            (3, n),
        )

    matrices = {
        f: getattr(sp, f"{f}_matrix")(S.thin((m, n), "f64")) for f in ("csr", "csc", "coo")
    } | {
        "bsr": sp.bsr_matrix(
            np.kron(S.thin((2, m)), np.ones((2, 3), "f4")) * S.rand((4, 3 * m)), blocksize=(2, 3)
        ),
        "csr_array": sp.csr_array(S.thin((m, n), "i32")),
        "csr_complex": sp.csr_array(S.thin((m, n), "c128")),
        "csr_empty": sp.csr_array((m, n)),
        "csr_unsorted": csr([2, 0, 1, 1]),
        "csr_duplicates": csr([1, 1, 2, 0]),
        "csr_int64": csr([0, 1, 2, 1], np.int64),
        "coo_3d": sp.coo_array(S.thin((2, m, 2))),
        "coo_duplicates": sp.coo_array((S.rand((4,)), ([1, 0, 1, 1], [2, 0, 2, 0])), (m, n)),
    }
    assert matrices["csr_int64"].indices.dtype == np.int64
    for i, (name, x) in enumerate(matrices.items()):
        sp.save_npz(file := path(f"scipy_{name}.npz"), x, compressed=i % 3 > 0)
        back = from_scipy(sp.load_npz(file))
        assert close(back, x.toarray())
        entry(
            "load_scipy_npz",
            file,
            [back],
            source=SCIPY,
            canonical=name not in ("csr_unsorted", "csr_duplicates", "coo_duplicates"),
        )


def matrix_market() -> None:
    x, z = np.tril(S.thin((m, m), "f64"), -1), np.tril(S.thin((m, m), "c128"), -1)
    x[1, 0], z[1, 0], diagonal = 0.1, 1 + 2j, np.diag(S.thin((m,), "f64"))
    table = {
        "general": (S.thin((m, n), "f64"), {}),
        "integer": (S.thin((m, n), "i64"), {}),
        "complex": (S.thin((m, n), "c128"), {}),
        "symmetric": (x + x.T + diagonal, {"symmetry": "symmetric"}),
        "skew": (x - x.T, {"symmetry": "skew-symmetric"}),
        "hermitian": (z + z.conj().T + diagonal, {"symmetry": "hermitian"}),
        "pattern": (1.0 * (S.thin((m, n)) != 0), {"field": "pattern"}),
        "pattern_symmetric": (1.0 * (x + x.T != 0), {"field": "pattern", "symmetry": "symmetric"}),
        "empty": (np.zeros((m, n)), {}),
        "gz": (S.thin((n, k), "f64"), {}),
    }
    for name, (values, kw) in table.items():
        for layout in ["coordinate"] + ["array"] * (
            "field" not in kw and name not in ("empty", "gz")
        ):
            file = path(f"{layout}_{name}.mtx" + ".gz" * (name == "gz"))
            with gzip.GzipFile(file, "wb", mtime=0) if name == "gz" else file.open("wb") as f:
                scipy.io.mmwrite(
                    f,
                    values if layout == "array" else sp.coo_array(values),
                    comment="one\ntwo",
                    **kw,
                )
            back = scipy.io.mmread(file)
            if layout != "array":
                back = from_scipy(back.tocsr().tocoo())
                back.coalesced = True
            assert close(back, values), name
            entry("load_mtx", file, [back], source=SCIPY)


def svmlight() -> None:
    table = {
        "zero_based": {},
        "one_based": {"zero_based": False},
        "qid": {"query_id": np.arange(m) // 2 + 1},
        "multilabel": {"multilabel": True},
        "comments": {"comment": "one\ntwo", "zero_based": False},
    }
    for name, kw in table.items():
        x, multi = S.thin((m, n), "f64"), name == "multilabel"
        x[1], x[:, -1], x[0, 0] = 0, 0, 1e-7
        y = S.rand((m, 3), "bool").astype(int) if multi else S.rand((m,), "f64")
        if multi:
            y[0], y[1, 2] = 0, 1
        dump_svmlight_file(x, y, str(file := path(f"{name}.svm")), **kw)
        attrs = {
            "zero_based": kw.get("zero_based", True),
            "n_features": n,
            "multilabel": multi,
            "query_id": name == "qid",
        }
        features, labels, *rest = load_svmlight_file(file, **attrs)
        if multi:
            labels = Array(
                "csr",
                y.shape,
                np.ones(y.sum()),
                np.concatenate(labels).astype(int),
                np.cumsum([0, *map(len, labels)]),
            )
        assert close(from_scipy(features), x) and close(labels, y)
        entry(
            "load_svmlight",
            file,
            [from_scipy(features), labels, *rest],
            attrs,
            source=f"scikit-learn {sklearn.__version__}",
        )


def safe() -> None:
    table = {
        "dtypes": ({d: S.rand((2, m), d) for d in NUMPY_NAME if d != "c128"}, None),
        "shapes": (
            {"scalar": S.rand(()), "empty": S.rand((0, m)), "层.0": S.rand((m, 1, 2))},
            {"format": "pt"},
        ),
    }
    for name, (arrays, metadata) in table.items():
        file = path(f"{name}.safetensors")
        safetensors.torch.save_file({key: tensor(x) for key, x in arrays.items()}, file, metadata)
        back = dict(sorted(safetensors.torch.load_file(file).items()))
        entry(
            "load_safetensors",
            file,
            [numpy(t) for t in back.values()],
            names=list(back),
            metadata=metadata,
            source=f"safetensors {safetensors.__version__}",
        )


if __name__ == "__main__":
    for part in (npy, scipy_npz, matrix_market, svmlight, safe):
        part()
    S.save()
