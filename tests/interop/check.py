"""Open the files that tenuis wrote with other libraries, and compare every value exactly.

Usage: python check.py FOLDER LIBRARY...
FOLDER is from the example `interop_samples`. `cargo xtask interop` runs both.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

DTYPES = {"b": "bfloat", "c": "complex", "f": "float", "i": "int", "u": "uint"}
PARTS = {"indptr", "indices", "values"}
Arrays = dict[str, Any]


def open_numpy(path: Path) -> Arrays:
    loaded = np.load(path)
    return dict(loaded) if path.suffix == ".npz" else {"x": loaded}


def open_scipy(path: Path) -> Arrays:
    return {"x": sp.load_npz(path) if path.suffix == ".npz" else scipy.io.mmread(path)}


def open_sklearn(path: Path) -> Arrays:
    from sklearn.datasets import load_svmlight_file

    multilabel, query_id = "multilabel" in path.name, "qid" in path.name
    x, y, *ids = load_svmlight_file(
        str(path), zero_based="zero_based" in path.name, multilabel=multilabel, query_id=query_id
    )
    if multilabel:
        classes = range(1 + int(max(max(row, default=0) for row in y)))
        y = np.array([[c in row for c in classes] for row in y])
    return dict(zip(["x", "y", "qid"], [x, y, *ids], strict=False))


def open_safetensors(path: Path) -> Arrays:
    """Follows the layout in docs/files.md."""
    import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        manifest = json.loads((file.metadata() or {}).get("tenuis", '{"version": 1, "arrays": {}}'))
    assert manifest["version"] == 1
    for name, recipe in manifest["arrays"].items():
        parts = {key: arrays.pop(recipe[key]) for key in recipe.keys() & PARTS}
        if recipe["dtype"] == "c128":
            parts["values"] = parts["values"].view(np.complex128)[..., 0]
        arrays[name] = densify(recipe["format"], recipe["shape"], **parts)
    return arrays


def densify(
    kind: str, shape: list[int], values: np.ndarray, indices: Any = None, indptr: Any = None
) -> np.ndarray:
    if kind == "dense":
        return values
    dense = np.zeros(shape, values.dtype)
    if dense.size == 0:
        return dense
    if indptr is None:
        np.add.at(dense, tuple(np.atleast_2d(indices)), values)
        return dense
    block = values.shape[1:3] if kind in ("bsr", "bsc") else (1, 1)
    dense_shape = values.shape[3 if kind in ("bsr", "bsc") else 1 :]
    rows, columns = shape[len(shape) - len(dense_shape) - 2 :][:2]
    blocks = dense.reshape(
        -1, rows // block[0], block[0], columns // block[1], block[1], *dense_shape
    )
    lanes = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    for lane, place, value in zip(lanes, indices, values, strict=True):
        batch, lane = divmod(lane, (len(indptr) - 1) // len(blocks))
        row, column = (lane, place) if kind in ("csr", "bsr") else (place, lane)
        blocks[batch, row, :, column] = value
    return dense


def open_mxnet(path: Path) -> Arrays:
    import mxnet as mx

    with mx.util.np_shape("scalar" in path.name):
        loaded = mx.nd.load(str(path))
        named = loaded.items() if isinstance(loaded, dict) else enumerate(loaded)
        arrays = {}
        for name, array in named:
            if array.stype != "default":
                array.check_format()
            arrays[str(name)] = array.asnumpy()
    return arrays


LIBRARIES: dict[str, Callable[[Path], Arrays]] = {
    "numpy": open_numpy,
    "scipy": open_scipy,
    "sklearn": open_sklearn,
    "safetensors": open_safetensors,
    "mxnet": open_mxnet,
}


def numpy_name(dtype: str) -> str:
    return dtype if dtype == "bool" else DTYPES[dtype[0]] + dtype.lstrip("bcfiu")


def compare(got: Any, want: dict[str, Any], keeps_dtype: bool) -> None:
    got = got.toarray() if sp.issparse(got) else got
    assert list(got.shape) == want["shape"], got.shape
    assert not keeps_dtype or got.dtype.name == numpy_name(want["dtype"]), got.dtype
    if want["dtype"] == "i64" and got.dtype.kind == "i":
        np.testing.assert_array_equal(got.ravel(), np.array(want["values"], np.int64))
        return
    values = np.array(want["values"], np.float64)
    values = values.view(np.complex128) if want["dtype"].startswith("c") else values
    np.testing.assert_array_equal(got.astype(values.dtype).ravel(), values)


def main() -> None:
    folder, libraries = Path(sys.argv[1]), sys.argv[2:]
    for library in libraries:
        expectations = sorted((folder / library).glob("*.json"))
        assert expectations, f"there are no files for {library}"
        for expectation in expectations:
            path, wanted = expectation.with_suffix(""), json.loads(expectation.read_text("utf-8"))
            is_text = {".mtx", ".libsvm"} & set(path.suffixes)
            try:
                arrays = LIBRARIES[library](path)
                assert arrays.keys() == wanted.keys(), arrays.keys()
                for name, want in wanted.items():
                    compare(arrays[name], want, keeps_dtype=not is_text)
            except Exception as error:
                raise SystemExit(f"{library} misreads {path.name}: {error!r}") from error
        print(f"{library}: {len(expectations)} files match")


if __name__ == "__main__":
    main()
