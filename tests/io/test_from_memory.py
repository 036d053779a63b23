"""Frames, arrays, matrices and other libraries' graphs follow the rules of files."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import links, read
from scipy import sparse
from vertexflow.algorithms import bfs, pagerank, wcc

import vertexflow as vf

COLUMNS = {"source": [1, 2, 2, 3], "target": [2, 3, 3, 3], "weight": [5, 6, 7, 8]}


@pytest.mark.parametrize(
    "options",
    [
        {"undirected": True, "drop_self_loops": True},
        {"directed": False, "unweighted": True},
        {"reverse": True, "vertices": [9]},
        {"bipartite": True},
        {"where": "weight>5", "unweighted": True, "keep_duplicates": True},
    ],
)
def test_files_frames_and_arrays_take_the_same_keywords(tmp_path, options):
    expected = read(tmp_path, pl.DataFrame(COLUMNS).write_csv(), **options)
    frames = [make(COLUMNS) for make in (dict, pd.DataFrame, pl.DataFrame, pa.table)]
    graphs = [vf.Graph.from_frame(frame, **options) for frame in [*frames, frames[-1].to_reader()]]
    for graph in *graphs, vf.Graph.from_edges(*COLUMNS.values(), **options):
        assert (links(graph), list(graph.ids)) == (links(expected), list(expected.ids))
        assert graph.directed == expected.directed


def test_a_named_index_holds_columns():
    totals = pd.DataFrame(COLUMNS).groupby(["source", "target"]).sum()
    for frame in totals, totals["weight"]:
        assert links(vf.Graph.from_frame(frame)) == [(1, 2, 5), (2, 3, 13), (3, 3, 8)]
    unusual = totals.rename_axis(["u", "v"]).assign(count=1)
    with pytest.raises(vf.InputError, match="the index holds 'u', 'v'"):
        vf.Graph.from_frame(unusual)
    assert links(vf.Graph.from_frame(unusual, "u", "v")) == links(vf.Graph.from_frame(totals))


def test_an_edge_index_has_two_rows():
    index = np.array([range(5), range(1, 6)])
    assert links(vf.Graph.from_frame(index)) == [(i, i + 1) for i in range(5)]
    with pytest.raises(vf.InputError, match="transpose"):
        vf.Graph.from_frame(index[:, :3])


def test_an_unused_column_is_never_converted():
    class Untouchable(list):
        def __array__(self, *arguments, **keywords):
            raise AssertionError

    frame = {"from": ["7"], "to": ["8"], "type": ["link"], "blob": Untouchable([object()])}
    assert links(vf.Graph.from_frame(frame)) == [("7", "8")]


def test_a_labelled_frame_as_a_matrix():
    frame = pd.DataFrame([[2, 0], [0, 3]], index=["a", "b"], columns=["b", "a"])
    for table in frame, pl.from_pandas(frame.reset_index()):
        assert links(vf.Graph.from_frame(table, format="matrix")) == [("a", "b", 2), ("b", "a", 3)]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1), st.booleans())
def test_matrix_entries_add_up_and_a_pair_takes_the_larger(entries, directed):
    rows, columns, values = zip(*entries, strict=True)
    matrix = sparse.coo_array((values, (rows, columns)), (4, 4))
    dense = matrix.toarray() if directed else np.maximum(matrix.toarray(), matrix.toarray().T)
    pairs = {pair if directed else tuple(sorted(pair)) for pair in zip(rows, columns, strict=True)}
    assert links(vf.Graph.from_scipy(matrix, directed)) == sorted((*pair, dense[pair]) for pair in pairs)
    assert matrix.nnz == len(entries)


def test_lengths_under_another_name_are_pointed_out():
    streets = nx.MultiDiGraph([(1, 2, {"name": "Elm", "oneway": True, "length": 70.0})])
    for convert, theirs in (
        (vf.Graph.from_networkx, streets),
        (vf.Graph.from_igraph, igraph.Graph.from_networkx(streets)),
    ):
        assert convert(theirs).summary.unused_column == "length"
        assert convert(theirs, weight=None).summary.unused_column is None
        assert convert(theirs, "length").in_weights.tolist() == [70]


def test_results_come_back_under_the_nodes_that_went_in():
    theirs = nx.DiGraph([((0, 1), 1), (1, "1"), ("1", 2.5), (2.5, frozenset("a")), ("", (0, 1))])
    graph = vf.Graph.from_networkx(theirs)
    ranks = pagerank(graph, interpreted=True)
    assert ranks.to_dict() == pytest.approx(nx.pagerank(theirs, tol=1e-12))
    assert ranks.top(1)[0][0] == frozenset("a") and ranks[1] != ranks["1"]
    assert bfs(graph, (0, 1), interpreted=True)[2.5] == 3
    assert pagerank(graph, seeds=[(0, 1)], interpreted=True)[""] == 0
    assert wcc(graph, interpreted=True).to_polars().shape == (6, 2)
