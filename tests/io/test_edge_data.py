"""Columns of edge data, from every kind of input to the shards."""

import json
import shutil
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import igraph
import networkx as nx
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
        np.ma.array([1, 2], mask=[0, 1]),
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
    [
        ({"x": [1]}, "1 of 'x'"),
        ({"x": 3}, "a column"),
        ({"x": [1, 2**70]}, "64 bits"),
        (["x"], "a dict"),
        ({"x": [timedelta(1)] * 2}, "a timedelta"),
    ],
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


def test_a_kept_store_of_version_2_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "store-version-2.zip", tmp_path)
    expected = vf.read_graph(tmp_path / "edges.csv", edge_data=NAMES)
    assert rows_of(vf.read_graph(tmp_path / "store")) == rows_of(expected)


def frame_of(rows):
    return pl.DataFrame(rows, schema=["source", "target", *NAMES], orient="row")


@given(ROWS, st.booleans(), st.booleans(), st.sampled_from(["csv", "parquet", "polars", "pandas", "arrow"]))
def test_files_and_frames_give_what_arrays_do(tmp_path_factory, rows, directed, is_filtered, form):
    rows = [(0, 1, 0, 0.5, True, NOON, "road"), *rows]
    frame, options = frame_of(rows), {"edge_data": NAMES, "directed": directed}
    if is_filtered:
        options["where"], rows = "kind!=rail", [row for row in rows if row[-1] != "rail"]
    if form in ("csv", "parquet"):
        getattr(frame, f"write_{form}")(path := tmp_path_factory.mktemp("data") / f"edges.{form}")
        graph = vf.read_graph(path, **options)
    else:
        graph = vf.Graph.from_frame(frame if form == "polars" else getattr(frame, f"to_{form}")(), **options)
    expected = graph_of(rows, directed=directed)
    assert (rows_of(graph), graph.edge_types) == (rows_of(expected), expected.edge_types)


def parts_of(folder, cells, split):
    """A column of cells in one file, or in a file each, which makes each a batch."""
    rows = [f"0;{number};{cell}\n" for number, cell in enumerate(cells, 1)]
    for number, text in enumerate(rows if split else ["".join(rows)]):
        (folder / f"{number}.csv").write_text("source;target;x\n" + text)
    return sorted(folder.glob("*.csv"))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-1", "+2", "03", '" 4"'], [-1, 2, 3, 4]),
        (["2024-05-31 12:00:00 UTC"], [NOON]),
        (["1", "", "-2,5", "NA", "4"], [1.0, np.nan, -2.5, np.nan, 4.0]),
        (["1", "NaN"], [1.0, np.nan]),
        (["10", "A", "2", "NA", "1.50"], ["10", "A", "2", "NA", "1.50"]),
        (["10.0.0.1", "a,b"], ["10.0.0.1", "a,b"]),
        (["TRUE", "false"], [True, False]),
        (
            ["2024-05-31 14:00+02:00", "2024-05-31T12:00:00Z", "2024-05-31"],
            [NOON, NOON, datetime(2024, 5, 31)],
        ),
    ],
)
def test_the_cells_of_a_file_settle_its_type(tmp_path, cells, expected, split):
    found = values(vf.read_graph(parts_of(tmp_path, cells, split), edge_data="x"), "x")
    assert repr(found) == repr(expected)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "", "2"], "is missing"),
        (["1", "NA"], "is missing"),
        (["", "a"], "is missing"),
        (["2024-05-31", ""], "is missing"),
        (["2024-05-31", "2024-13-01"], "which is not an ISO date"),
        (["1.5", "1.5x"], "which is not a number"),
        (["1", "9" * 20], "64 bits"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(tmp_path, cells, cause, split):
    with pytest.raises(vf.InputError, match=f"line [23]: the edge data 'x' .*{cause}"):
        vf.read_graph(parts_of(tmp_path, cells, split), edge_data="x")


def test_columns_go_by_the_name_given_or_by_position(tmp_path):
    (named := tmp_path / "named.csv").write_text("from,to,Time,kind,junk\n1,2,5,a,\n1,2,6,b,x\n")
    graph = vf.read_graph(named, edge_data=["time", 4], bipartite=True)
    assert "edge data: 'time' (integers), 'kind' (text)" in graph.summary.lines()
    assert rows_of(graph)["right:2", "left:1", 6, "b"] == 1
    (bare := tmp_path / "bare.txt").write_text("1 2 50 a 0.5\n2 1 60 b 1\n")
    assert list(vf.read_graph(bare, edge_data=[3, 4, 5]).edge_data) == ["column3", "column4", "column5"]
    with pytest.raises(vf.InputError, match="`edge_data='cost'` is not a column"):
        vf.read_graph(named, edge_data=["cost"])
    with pytest.raises(vf.InputError, match=r"no columns for .*edge_data"):
        vf.read_graph(bare, edge_data=[3], format="adjlist")


def test_undirected_rows_of_a_mixed_table_take_their_values_both_ways(tmp_path):
    (path := tmp_path / "gephi.csv").write_text("Source,Target,Type,x\n1,2,Undirected,a\n2,3,Directed,b\n")
    assert rows_of(vf.read_graph(path, edge_data="x")) == Counter([(1, 2, "a"), (2, 1, "a"), (2, 3, "b")])


def test_a_filter_may_drop_the_rows_that_lack_a_value():
    graph = vf.Graph.from_edges([0, 1], [1, 2], edge_data={"x": [None, 4]}, where="x>0")
    assert rows_of(graph) == {(1, 2, 4): 1}


def test_attributes_of_other_libraries_are_columns():
    theirs = nx.MultiDiGraph(
        [((0, 0), "b", {"on": NOON, "kind": "x"}), ((0, 0), "b", {"on": NOON, "kind": "y"})]
    )
    expected = Counter([((0, 0), "b", NOON, "x"), ((0, 0), "b", NOON, "y")])
    assert rows_of(vf.Graph.from_networkx(theirs, edge_data=["on", "kind"])) == expected
    theirs = igraph.Graph([(0, 1)], directed=True, edge_attrs={"gain": [-2.5]})
    assert rows_of(vf.Graph.from_igraph(theirs, edge_data=["gain"])) == {(0, 1, -2.5): 1}


@pytest.mark.parametrize("directed", [True, False])
def test_a_streamed_store_has_the_same_edge_data(tmp_path, monkeypatch, directed):
    monkeypatch.setattr("vertexflow.store.disk_array.PIECE", 7)
    monkeypatch.setattr("vertexflow.store.budget._MOST_BUCKET", 16)
    monkeypatch.setattr("vertexflow.store.budget._LEAST_BUCKET", 16)
    rows = [(i % 11, i % 7, -i, i / 2, i > 3, NOON + timedelta(i), "c7b"[i % 3]) for i in range(60)]
    frame = frame_of(rows).with_columns(weight=pl.col("gain") + 1)
    frame[1].with_columns(pl.col("gain").cast(int)).write_csv(tmp_path / "0.csv")  # integers, to be widened
    frame.write_csv(tmp_path / "1.csv")
    paths, options = (
        sorted(tmp_path.iterdir()),
        {"edge_data": NAMES, "directed": directed, "drop_self_loops": True},
    )
    stored, graph = vf.partition(paths, tmp_path / "store", 2, **options), vf.read_graph(paths, **options)
    assert all(values(stored, name) == values(graph, name) for name in NAMES)
    assert (rows_of(stored), stored.in_weights.tolist()) == (rows_of(graph), graph.in_weights.tolist())
    assert vf.read_graph(tmp_path / "store", edge_data="time").edge_types == graph.edge_types
    with pytest.raises(vf.InputError, match="conflicts with `edge_data='other'`"):
        vf.read_graph(tmp_path / "store", edge_data="other")
