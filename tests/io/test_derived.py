"""Graphs from graphs, against networkx."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vertexflow.algorithms import sssp, wcc

import vertexflow as vf

NAMINGS = [lambda n: n, lambda n: n * 10**11 - 7, lambda n: f"v{n * 7 % 12}", lambda n: (n % 3, n)]
VALUES = {
    "weight": st.sampled_from([0.0, 0.5, 3.0]),
    "time": st.integers(-5, 5),
    "kind": st.sampled_from("abcd"),
}


@st.composite
def graphs(draw):
    """A networkx multigraph, a way to name more nodes, and the attributes that its edges have."""
    name, theirs = draw(st.sampled_from(NAMINGS)), draw(st.sampled_from([nx.MultiDiGraph, nx.MultiGraph]))()
    keys = draw(st.sampled_from([[], ["weight"], ["time", "kind"], list(VALUES)]))
    nodes = st.sampled_from([name(n) for n in draw(st.sets(st.integers(1, 9), min_size=1))])
    theirs.add_nodes_from(draw(st.lists(nodes)))
    attributes = st.fixed_dictionaries({key: VALUES[key] for key in keys})
    theirs.add_edges_from(draw(st.lists(st.tuples(nodes, nodes, attributes), min_size=1, max_size=25)))
    return theirs, name, keys


def ours(theirs, keys):
    return vf.Graph.from_networkx(theirs, edge_data=[key for key in keys if key != "weight"])


def assert_same(graph, theirs, keys):
    sources, targets, weights = graph.edges()
    columns = {"weight": weights} if graph.weighted else {}
    for name, held in graph.edge_data.items():
        columns[name] = np.array(graph.edge_categories[name])[held] if name in graph.edge_categories else held
    found = Counter(zip(graph.ids[sources], graph.ids[targets], *columns.values(), strict=True))
    arcs = theirs.to_directed().edges(data=True)
    assert found == Counter((u, v, *(data[key] for key in keys)) for u, v, data in arcs)
    assert (graph.directed, graph.num_edges) == (theirs.is_directed(), theirs.number_of_edges())
    assert graph.ids.tolist() == vf.Graph.from_networkx(theirs).ids.tolist()
    assert graph.find(list(graph.ids)).tolist() == list(range(len(theirs)))
    assert all(labels == sorted(labels) for labels in graph.edge_categories.values())


@given(graphs())
def test_reverse(case):
    theirs, _, keys = case
    assert_same(ours(theirs, keys).reverse(), theirs.reverse() if theirs.is_directed() else theirs, keys)


@given(graphs(), st.data())
@settings(max_examples=60)
def test_subgraph(case, data):
    theirs, _, keys = case
    graph, chosen = ours(theirs, keys), data.draw(st.lists(st.sampled_from(list(theirs)), min_size=1))
    assert_same(graph.subgraph(chosen), theirs.subgraph(chosen), keys)
    assert_same(graph.subgraph(np.array([one in chosen for one in graph.ids])), theirs.subgraph(chosen), keys)


@given(graphs(), st.data())
@settings(max_examples=60)
def test_contract(case, data):
    theirs, name, keys = case
    labels = {node: name(data.draw(st.integers(0, 3))) for node in theirs}
    relabelled = nx.relabel_nodes(theirs, labels)
    expected = nx.create_empty_copy(relabelled)
    for u, v in set((nx.DiGraph if theirs.is_directed() else nx.Graph)(relabelled).edges):
        expected.add_edge(u, v, weight=sum(edge.get("weight", 1) for edge in relabelled[u][v].values()))
    graph = ours(theirs, keys)
    assert_same(graph.contract(labels), expected, ["weight"])
    assert_same(graph.contract([labels[one] for one in graph.ids]), expected, ["weight"])


@given(graphs(), st.data(), st.booleans())
@settings(max_examples=150)
def test_with_edges(case, data, keep_duplicates):
    theirs, name, keys = case
    nodes = st.integers(0, 11).map(name)
    add = data.draw(st.lists(st.tuples(nodes, nodes, *(VALUES[key] for key in keys)), max_size=12))
    remove = data.draw(st.lists(st.sampled_from(list(theirs.to_directed().edges())), max_size=3))
    expected, graph = theirs.copy(), ours(theirs, keys)
    expected.remove_edges_from(remove * theirs.number_of_edges())
    for u, v, *values in add:
        if keys or keep_duplicates or not expected.has_edge(u, v):
            expected.add_edge(u, v, **dict(zip(keys, values, strict=True)))
    assert_same(graph.with_edges(add, remove, keep_duplicates=keep_duplicates), expected, keys)
    assert_same(graph, theirs, keys)


def test_ids_match_by_text_and_a_new_text_id_makes_them_all_text():
    graph = vf.Graph.from_edges([2, 10], [10, 9], [1, 2])
    assert graph.with_edges([("2", "7")]).ids.tolist() == [2, 7, 9, 10]
    expected = nx.MultiDiGraph()
    expected.add_weighted_edges_from([("2", "10", 1), ("10", "9", 2), ("9", "x", 1), ("3", "2", 1)])
    assert_same(graph.with_edges([(9, "x"), (3, 2)]), expected, ["weight"])


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_rows_may_be_a_frame(table):
    graph = vf.Graph.from_edges(["a", "b"], ["b", "c"], edge_data={"time": [1, 2]})
    added = table({"time": [3], "to": ["new"], "from": ["a"], "weight": [5.0]})
    changed = graph.with_edges(added, remove=table({"source": ["b"], "target": ["c"]}))
    expected = nx.MultiDiGraph([("a", "b", {"weight": 1, "time": 1}), ("a", "new", {"weight": 5, "time": 3})])
    expected.add_node("c")
    assert_same(changed, expected, ["weight", "time"])


def test_two_rows_of_an_array_are_two_edges():
    graph = vf.Graph.from_edges([0], [1]).with_edges(
        np.array([[1, 2, 5], [2, 0, 7]]), remove=np.array([[0, 1]])
    )
    assert graph.to_scipy().toarray().tolist() == [[0, 0, 0], [0, 0, 5], [7, 0, 0]]


@pytest.mark.parametrize(
    ("derive", "cause"),
    [
        (lambda graph: graph.subgraph([]), "at least one vertex"),
        (lambda graph: graph.subgraph(["a", "z"]), "unknown vertex 'z'"),
        (lambda graph: graph.subgraph(np.array([True])), "aligned"),
        (lambda graph: graph.contract({"a": 1, "c": 1}), "'b' has none"),
        (lambda graph: graph.contract([1, None, 2]), "missing"),
        (lambda graph: graph.contract([1, 1, 1]), "more than a float holds"),
        (lambda graph: graph.with_edges(remove=[("b", "a")]), "no edge from 'b' to 'a'"),
        (lambda graph: graph.with_edges(remove=[("b", "z")]), "unknown vertex 'z'"),
        (lambda graph: graph.with_edges(("ab", "cd")), "rows of equal length"),
        (lambda graph: graph.with_edges([("a", "c")]), r"\[weight\], time"),
        (lambda graph: graph.with_edges([("a", "c", -1, 0)]), "not negative"),
        (lambda graph: graph.with_edges([("a", None, 0)]), "lacks an id"),
        (lambda graph: graph.with_edges([("a", "c", True)]), "both integers and true or false"),
        (lambda graph: graph.with_edges([("a", "c", "soon")]), "both integers and text"),
    ],
)
def test_mistakes_are_named(derive, cause):
    with pytest.raises(vf.InputError, match=cause):
        derive(vf.Graph.from_edges(["a", "b"], ["b", "c"], [1e308, 1e308], edge_data={"time": [1, 2]}))


def test_a_result_of_foreign_nodes_serves_as_labels():
    graph = vf.Graph.from_networkx(nx.Graph([((0, 0), (0, 1)), ((5, 5), (5, 6))]))
    assert wcc(graph.contract(wcc(graph))).to_dict() == {(0, 0): (0, 0), (5, 5): (5, 5)}


def test_a_store_gives_graphs_in_memory_that_run_and_keep_its_doubts(tmp_path):
    (tmp_path / "edges.txt").write_text("1 2 50\n2 3 70\n")
    derived = vf.partition(tmp_path / "edges.txt", tmp_path / "store", 2).reverse().with_edges([(1, 0)])
    assert derived.store is None
    assert set(wcc(derived, workers=3).values) == {0}
    with pytest.raises(vf.InputError, match="may or may not hold lengths"):
        sssp(derived, 3)


def edge_counts(theirs):
    ends = tuple if theirs.is_directed() else frozenset
    return Counter((ends(pair), *sorted(data.items())) for *pair, data in theirs.edges(data=True))


@given(graphs())
def test_back_to_networkx(drawn):
    theirs, _, keys = drawn
    back = ours(theirs, keys).to_networkx()
    assert set(back) == set(theirs) and back.is_directed() == theirs.is_directed()
    assert edge_counts(back) == edge_counts(theirs)
    assert back.is_multigraph() == any(key for *_, key in theirs.edges)


@given(graphs())
def test_back_to_frames(drawn):
    theirs, _, keys = drawn
    graph = ours(theirs, keys)
    rows = graph.to_pandas()
    assert list(rows) == ["source", "target", *keys]
    assert edge_counts(nx.from_pandas_edgelist(rows, edge_attr=keys or None, create_using=type(theirs))) == (
        edge_counts(theirs)
    )
    as_text = [tuple(map(str, row)) for row in graph.to_polars().rows()]
    assert as_text == [tuple(map(str, row)) for row in rows.itertuples(index=False)]


@given(graphs())
def test_neighbors(drawn):
    theirs, _, keys = drawn
    graph, both_ways = ours(theirs, keys), theirs.to_directed()
    for node in theirs:
        after, before = set(both_ways.successors(node)), set(both_ways.predecessors(node))
        for direction, expected in {"out": after, "in": before, "both": after | before}.items():
            assert graph.neighbors(node, direction) == [one for one in graph.ids if one in expected]
    with pytest.raises(vf.InputError, match="unknown vertex 'nobody'"):
        graph.neighbors("nobody")


@given(graphs())
def test_to_undirected(drawn):
    theirs, _, keys = drawn
    expected = nx.MultiGraph() if keys or not theirs.is_directed() else nx.Graph()
    expected.add_edges_from(theirs.edges(data=True))
    found = ours(theirs, keys).to_undirected()
    assert not found.directed and edge_counts(found.to_networkx()) == edge_counts(expected)


def test_rows_without_sides_join_a_bipartite_graph_as_its_file_did():
    likes = vf.Graph.from_edges([1, 2], [1, 1], bipartite=True)
    for rows in [(1, 2)], pd.DataFrame({"userId": [1], "movieId": [2]}), [("right:2", "left:1")]:
        assert likes.with_edges(add=rows).neighbors("left:1") == ["right:1", "right:2"]
    assert likes.with_edges(add=pl.DataFrame({"userId": [2], "movieId": [2]})).neighbors("right:2") == [
        "left:2"
    ]
    assert likes.with_edges(remove=[(2, 1)]).neighbors("right:1") == ["left:1"]
    tagged = likes.with_edges(add=[("right:1", "noir")])
    assert tagged.with_edges(add=[("noir", "crime")]).neighbors("noir") == ["crime", "right:1"]
