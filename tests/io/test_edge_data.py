"""Columns of edge data, from every kind of input to the shards."""

import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vertexflow as vf
from vertexflow.runtime.partition.partition_map import build_partition_map
from vertexflow.runtime.partition.shard import build_shard

ROWS = st.lists(
    st.tuples(
        st.integers(0, 5),
        st.integers(0, 5),
        st.integers(-(2**63), 2**63 - 1),
        st.floats(allow_nan=False),
        st.booleans(),
        st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)),
        st.sampled_from(["road", "rail", "é", "Z"]),
    ),
    min_size=1,
    max_size=20,
)
NAMES = ["count", "gain", "open", "time", "kind"]


def values(graph, name):
    held, labels = graph.edge_data[name].tolist(), graph.edge_categories.get(name)
    return held if labels is None else [labels[code] for code in held]


def rows_of(graph):
    ends = [graph.ids[end].tolist() for end in graph.edges()[:2]]
    return Counter(zip(*ends, *(values(graph, name) for name in graph.edge_types), strict=True))


def graph_of(rows, **options):
    sources, targets, *columns = zip(*rows, strict=True)
    return vf.Graph.from_edges(sources, targets, edge_data=dict(zip(NAMES, columns, strict=True)), **options)


@given(ROWS, st.booleans(), st.booleans(), st.booleans())
def test_each_row_stays_an_edge_with_its_own_values(rows, directed, reverse, drop_self_loops):
    graph = graph_of(rows, directed=directed, reverse=reverse, drop_self_loops=drop_self_loops)
    kept = [
        (b, a, *rest) if reverse else (a, b, *rest) for a, b, *rest in rows if a != b or not drop_self_loops
    ]
    back = [(b, a, *rest) for a, b, *rest in kept if a != b and not directed]
    assert rows_of(graph) == Counter(kept + back)
    assert list(map(str, graph.edge_types.values())) == [
        "int64",
        "float64",
        "bool",
        "datetime64[us]",
        "int32",
    ]
    assert graph.edge_categories == {"kind": sorted({row[-1] for row in rows})}


@given(ROWS, st.lists(st.integers(0, 2), min_size=6, max_size=6))
def test_a_shard_holds_the_values_of_its_edges(rows, owners):
    graph = graph_of(rows, weights=range(len(rows)))
    partition_map = build_partition_map(graph, np.array(owners[: graph.num_vertices], np.uint8), 3)
    for worker in range(3):
        shard = build_shard(graph, partition_map, worker)
        mine = [rows[int(number)] for number in shard.weights]
        assert shard.data["count"].tolist() == [row[2] for row in mine]
        assert shard.data["open"].tolist() == [row[4] for row in mine]
        assert shard.data["time"].dtype == np.int64
        assert shard.data["time"].view("datetime64[us]").tolist() == [row[5] for row in mine]


NOON = datetime(2024, 5, 31, 12)
ZONED = NOON.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=2)))


@pytest.mark.parametrize("column_of", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([-1, 2], [-1, 2]),
        ([-1.5, 2.0], [-1.5, 2.0]),
        ([True, False], [True, False]),
        (["b", "7"], ["b", "7"]),
        ([NOON, NOON], [NOON, NOON]),
        ([ZONED, ZONED], [NOON, NOON]),
        ([date(2024, 5, 31)] * 2, [datetime(2024, 5, 31)] * 2),
    ],
)
def test_every_library_gives_the_same_column(column_of, given, expected):
    found = values(vf.Graph.from_edges([0, 0], [1, 2], edge_data={"x": column_of(given)}), "x")
    assert (found, type(found[0])) == (expected, type(expected[0]))


@pytest.mark.parametrize(
    "column",
    [
        [1, None],
        [True, None],
        ["a", ""],
        [NOON, None],
        pl.Series([1, None]),
        pl.Series(["a", None], dtype=pl.Categorical),
        pl.Series([NOON, None]),
        pa.array([1, None]),
        pa.array(["a", None]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([1, None], dtype="category"),
        pd.Series(["a", None]),
        pd.Series([ZONED, None]),
    ],
)
def test_only_floats_may_be_missing(column):
    with pytest.raises(vf.InputError, match="position 1, the edge data 'x' is missing"):
        vf.Graph.from_edges([0, 0], [1, 2], edge_data={"x": column})


def test_a_missing_float_is_nan():
    assert np.isnan(vf.Graph.from_edges([0, 0], [1, 2], edge_data={"x": [0.5, None]}).edge_data["x"][1])


@pytest.mark.parametrize(
    ("data", "cause"),
    [({"x": [1]}, "1 of 'x'"), ({"x": 3}, "a column"), ({"x": [1, 2**70]}, "64 bits"), (["x"], "a dict")],
)
def test_bad_columns_are_refused(data, cause):
    with pytest.raises(vf.InputError, match=cause):
        vf.Graph.from_edges([0, 0], [1, 2], edge_data=data)


def test_a_store_keeps_edge_data_and_only_then_has_the_newer_version(tmp_path):
    graph = graph_of([(i % 5, i % 3, -i, i / 2, i > 3, NOON + timedelta(i), "cab"[i % 3]) for i in range(20)])
    stored = vf.partition(graph, tmp_path / "with", 3)
    assert (stored.edge_types, stored.edge_categories) == (graph.edge_types, graph.edge_categories)
    assert not {"_rows", "edge_data"} & set(vars(stored))
    assert rows_of(stored) == rows_of(graph)
    vf.partition(vf.Graph.from_edges([0], [1]), tmp_path / "without", 1)
    manifests = [(tmp_path / name / "vertexflow-store.json").read_text() for name in ("with", "without")]
    assert [json.loads(text)["version"] for text in manifests] == [2, 1]
