"""A table that grows trains as a dict of rows does, and keeps its ids through pickles and files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from operands import assert_close

from tenuis import graph, optim
from tenuis.tables import GrowingTable, JoinedTables


def test_a_table_is_a_dict_of_rows(tmp_path: Path) -> None:
    table, optimizer = GrowingTable(2, padding=0, init_bound=0), optim.Adagrad(1)
    rng, rows, sums = np.random.default_rng(0), dict[int, float](), dict[int, float]()
    for step in range(6):
        ids = rng.integers(0, 12, 5) << 50
        optimizer.step(table, table(ids, "train").sum().backward())
        for key, count in zip(*np.unique(ids[ids != 0], return_counts=True), strict=True):
            sums[key] = sums.get(key, 0) + count**2
            rows[key] = rows.get(key, 0) - count / np.sqrt(sums[key])
        if step == 2:
            optimizer, table = pickle.loads(pickle.dumps((optimizer, table)))
        if step == 4:
            optim.Checkpoint(table, optimizer).save(tmp_path / "run")
            table, optimizer = GrowingTable(2, padding=0, init_bound=0), optim.Adagrad(1)
            optim.SavedRun.load(tmp_path / "run").restore(table, optimizer)

    usage = table.usage()
    assert_close(table.values()[:, 0], [rows[key] for key in usage.ids.tolist()], 1e-6)
    assert_close(table.forward_bags([[*rows, 7]], "sum", "eval"), [[sum(rows.values())] * 2], 1e-6)
    assert table.rows == len(rows)
    assert table.retain(usage.counts > 2) == (usage.counts <= 2).sum().item()
    table.keep_most_frequent(1)
    assert table.usage().counts.tolist() == [usage.counts.max().item()]


def test_each_column_has_its_own_rows() -> None:
    table = GrowingTable(3, columns=2)
    rows = table([[5, 5]], "train").to_numpy()
    assert (rows[0, :3] != rows[0, 3:]).all()
    assert_close(pickle.loads(pickle.dumps(table))([[5, 5]], "eval"), rows)


def test_an_index_keeps_the_rows_of_the_ids(tmp_path: Path) -> None:
    table = GrowingTable(3, padding=0)
    table([7, 2**60], "train")
    index, loaded = table.index(), GrowingTable(3, padding=0).index()
    table([9], "train")
    optim.Checkpoint(index).save(tmp_path / "index")
    optim.SavedRun.load(tmp_path / "index").restore_model(loaded)
    for it in index, loaded, pickle.loads(pickle.dumps(index)):
        assert it([2**60, 0, 9, 7]).tolist() == [1, -1, -1, 0]


def test_joined_tables_are_one_matrix() -> None:
    tables, ids = JoinedTables([3, 2], 4, padding=-1), np.array([[2, 0], [1, 1]])
    weight = tables.weight.to_numpy()
    assert_close(tables(ids), weight[ids + [0, 3]].reshape(2, 8))
    assert_close(graph.compile(tables)(ids), tables(ids).to_numpy())
    assert_close(tables.forward_bags([[[0, 1], [1, -1]]], "sum")[0, 4:], weight[4])
    assert tables(ids).sum().backward()[tables.weight].indices().tolist() == [1, 2, 3, 4]
    with pytest.raises(IndexError, match="table 1"):
        tables([[0, 2]])
