"""Files that NumPy and SciPy write open here, and the reverse."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from operands import FORMATS, assert_close, noise
from scipy import sparse

import tenuis
from tenuis import io

A = noise(4, 6, density=0.5)


def test_numpys_and_scipys_files(tmp_path: Path) -> None:
    npy, npz, mtx = (tmp_path / name for name in ("a.npy", "a.npz", "a.mtx"))
    np.save(npy, A)
    io.npz.write(npz, {"a": io.npy.read(npy)}, compress=True)
    io.npy.write(str(npy), np.load(npz)["a"].T)
    sparse.save_npz(npz, sparse.csc_array(np.load(npy)))
    io.matrix_market.write(mtx, io.npz.read_sparse(npz).T)
    scipy.io.mmwrite(mtx, scipy.io.mmread(mtx, spmatrix=False))
    io.npz.write_sparse(npz, io.matrix_market.read(mtx))
    np.testing.assert_array_equal(sparse.load_npz(npz).toarray(), A)


def test_every_format_is_saved_as_it_is(tmp_path: Path) -> None:
    tensors = {format: tenuis.asarray(A, format=format) for format in FORMATS}
    io.safetensors.write(tmp_path / "model", tensors, {"epoch": "3"})
    assert io.safetensors.read(tmp_path / "model")[1] == {"epoch": "3"}
    io.save(tmp_path / "model", tensors)
    loaded = io.load(tmp_path / "model")
    for name, tensor in tensors.items():
        assert loaded[name].format == tensor.format
        assert_close(loaded[name], A)


def test_libsvm(tmp_path: Path) -> None:
    path = tmp_path / "data.libsvm.gz"
    io.libsvm.write(path, sparse.csr_array(A), [1, 0, 1, 1], query_ids=[5, 5, 6, 6])
    data = io.libsvm.read(path, dtype=np.float64, width=6)
    assert_close(data.features, A)
    assert data.labels.tolist() == [1, 0, 1, 1]
    assert data.query_ids is not None and data.query_ids.tolist() == [5, 5, 6, 6]
    assert [batch.features.shape for batch in io.libsvm.batches(path, 3, width=6)] == [
        (3, 6),
        (1, 6),
    ]


def test_a_malformed_file_names_its_line(tmp_path: Path) -> None:
    (path := tmp_path / "bad").write_text("1 1:2\n0 2:x\n")
    with pytest.raises(ValueError, match="line 2"):
        io.libsvm.read(path)


def test_tables_and_their_ids(tmp_path: Path) -> None:
    (path := tmp_path / "t.csv").write_text("user,tags,stars\nann,a|b,4\nbo,,\nann,b,2\n")
    table = io.records.read(path)
    assert (len(table), table.names) == (3, ["user", "tags", "stars"])
    assert table.numbers(["stars"], fill=-1).tolist() == [[4], [-1], [2]]
    tags, offsets = table.bags("tags", "|")
    assert ([tags[0], tags[-1]], offsets.tolist()) == (["a", "b"], [0, 2, 2, 3])
    users = pickle.loads(pickle.dumps(io.ids.Vocabulary(table.ids(0), min_count=2)))
    assert users.rows(table.ids("user")).tolist() == [0, users.unknown_row, 0]
    assert table.keys("user")[0].item() == io.ids.key("ann")
    assert [len(batch) for batch in io.records.batches(path, 2)] == [2, 1]


def test_edge_lists(tmp_path: Path) -> None:
    (path := tmp_path / "edges.txt").write_text("a b 0.5\nb c 2\n")
    edges = io.edge_list.read(path, header=False)
    assert (edges.sources.tolist(), edges.targets.tolist(), edges.nodes) == ([0, 1], [1, 2], 3)
    assert edges.ids is not None and edges.ids.id(2) == "c"
