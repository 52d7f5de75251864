"""What users of pandas, scikit-learn and PyTorch try first works, or says what to write."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from operands import noise

import tenuis
from tenuis import graph, nn, random
from tenuis.io import ids, libsvm, records


def test_ids_come_from_any_list_and_are_those_of_a_file(tmp_path: Path) -> None:
    (tmp_path / "log.csv").write_text("user,stars\n7,1\n,2\n12,3\n7,4\n")
    column = records.read(tmp_path / "log.csv").ids("user")
    given: list[Any] = [["7", None, 12, np.int8(7)], np.array([7, np.nan, 12, 7]), column]
    for users in given:
        vocabulary = ids.Vocabulary(users)
        assert list(ids.Ids(users)) == list(column)
        assert (len(vocabulary), list(vocabulary.ids())) == (2, ["7", "12"])
        assert vocabulary.rows(users).tolist() == [0, 2, 1, 0]
    assert (vocabulary.row(12), vocabulary.id(-1)) == (1, None)
    for bad in "text", [1.5], [2.0**53], [b"7"], [True]:
        with pytest.raises(TypeError, match="id"):
            ids.Ids(bad)  # type: ignore[arg-type]


def test_the_columns_of_a_data_frame() -> None:
    pandas = pytest.importorskip("pandas")
    counts = pandas.array([1, None], "Int64")
    frame = pandas.DataFrame({"a": [0.5, 2], "b": [True, False], "n": counts, "name": ["x", "y"]})
    np.testing.assert_array_equal(tenuis.asarray(frame[["a", "b"]]), [[0.5, 1], [2, 0]])
    assert tenuis.asarray(frame[["a", "n"]].fillna(3)).tolist() == [[0.5, 1], [2, 3]]
    dummies = tenuis.asarray(pandas.get_dummies(frame.name, sparse=True, dtype=float))
    assert (dummies.format, dummies.tolist()) == ("csr", [[1, 0], [0, 1]])
    assert list(ids.Ids(frame.n)) == ["1", ""]
    with pytest.raises(TypeError, match=r"\['name'\]"):
        tenuis.asarray(frame)


def test_a_message_names_the_way_out_in_python(tmp_path: Path) -> None:
    (tmp_path / "rows").write_text("1 0:1\n")
    with pytest.raises(ValueError, match="`zero_based=True`"):
        libsvm.read(tmp_path / "rows")
    with pytest.raises(ValueError, match="`width=...`"):
        libsvm.batches(tmp_path / "rows", 1)
    with pytest.raises(TypeError, match="`astype` them"):
        nn.cross_entropy([[1.0, 2.0]], [1.0])
    with pytest.raises(TypeError, match="`sample`"):
        tenuis.asarray(random.permutation(3))  # type: ignore[arg-type]


def test_a_result_shows_its_parts_and_can_be_pickled(tmp_path: Path) -> None:
    libsvm.write(tmp_path / "rows", noise(4, 3), np.ones(4))
    data = pickle.loads(pickle.dumps(libsvm.read(tmp_path / "rows")))
    assert "features=<csr float32 (4, 3)>" in repr(data)
    svd = tenuis.linalg.svd_lowrank(data.features, 2)
    assert pickle.loads(pickle.dumps(svd)).s.tolist() == svd.s.tolist()
    assert repr(nn.Linear(2, 3)).startswith("Linear\nweight")


def test_each_pass_over_batches_is_the_next_epoch() -> None:
    batches = nn.Batches(np.arange(10), 4, seed=0)
    passes = [[it.tolist() for it in batches] for _ in range(2)]
    assert passes == [[it.tolist() for it in batches.epoch(epoch)] for epoch in range(2)]
    assert len(batches) == 3


def test_no_grad_is_a_decorator_too() -> None:
    w, factors = tenuis.param([1.0]), [2]
    scaled: Any = tenuis.no_grad()(lambda: w * factors[0])
    assert not scaled().requires_grad
    assert (w * 2).requires_grad
    compiled = graph.compile(lambda: (scaled() * w).sum())
    for factors[0] in 2, 3:
        assert compiled().backward()[w].tolist() == factors
    with pytest.raises(TypeError, match="with no_grad"):
        tenuis.no_grad()(lambda: (yield))
