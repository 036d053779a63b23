import math
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import links
from scipy import sparse

import vertexflow as vf
from vertexflow.edges import text_numbering
from vertexflow.edges.builder import EdgeBatch, GraphBuilder
from vertexflow.ids import as_ids
from vertexflow.io.summary import LoadFacts
from vertexflow.system import threads

SMALL, WIDE = st.integers(0, 6), st.sampled_from([-(2**63), -1, 0, 2**32 - 1, 2**32, 10**18])
IDS = st.sampled_from([SMALL, st.integers(0, 2**32 - 1), WIDE, st.text("a7é𝄞", min_size=1, max_size=2)])


@settings(max_examples=80)
@given(IDS.flatmap(lambda ids: st.lists(st.tuples(ids, ids), min_size=1)), *[st.booleans()] * 3)
def test_from_edges_agrees_with_plain_python(pairs, directed, keep_duplicates, drop_self_loops):
    graph = vf.Graph.from_edges(
        *zip(*pairs, strict=True),
        None,
        directed,
        keep_duplicates=keep_duplicates,
        drop_self_loops=drop_self_loops,
    )
    kept = [(u, v) if directed or u < v else (v, u) for u, v in pairs if u != v or not drop_self_loops]
    kept = sorted(kept if keep_duplicates else set(kept))
    leaving = Counter(u for u, _ in kept) + Counter(v for u, v in kept if u != v and not directed)
    assert graph.ids.tolist() == sorted({end for pair in pairs for end in pair})
    assert links(graph) == kept and graph.num_edges == len(kept)
    assert graph.out_degree.tolist() == [leaving[one] for one in graph.ids.tolist()]


@pytest.mark.parametrize("spread", [1, 3, 10**13])
@pytest.mark.parametrize("directed", [True, False])
def test_threads_change_nothing(monkeypatch, spread, directed):
    sources, targets = np.random.default_rng(0).zipf(1.1, (2, 700_000)) % 300_000
    graphs = []
    for cpus in 1, 3:
        monkeypatch.setattr(threads, "available_cpus", lambda cpus=cpus: cpus)
        graphs.append(vf.Graph.from_edges(sources * spread, targets * spread, directed=directed))
    ids, (rows, columns) = np.unique([sources, targets], return_inverse=True)
    expected = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(ids),) * 2)
    assert (graphs[1].to_scipy() != (expected if directed else expected + expected.T)).nnz == 0
    assert np.array_equal(graphs[1].ids, ids * spread)
    assert np.array_equal(graphs[0].in_sources, graphs[1].in_sources)
    assert np.array_equal(graphs[0].out_degree, graphs[1].out_degree)


def test_one_repeat_in_sorted_edges_is_merged():
    sources = np.arange(600_000) // 2
    targets = sources + np.arange(600_000) % 2
    assert vf.Graph.from_edges(sources, targets).num_edges == 600_000
    targets[-1] = targets[-2]
    assert vf.Graph.from_edges(sources, targets).num_edges == 599_999


@given(st.lists(IDS.flatmap(lambda ids: st.tuples(ids, ids)), min_size=1))
def test_the_kind_of_id_may_change_between_batches(pairs):
    builder = GraphBuilder()
    for source, target in pairs:
        builder.add_edges(EdgeBatch(as_ids([source]), as_ids([target])))
    graph = vf.Graph(*builder.finish(True, "keep", False), True, builder.weighted, LoadFacts())
    assert sorted(tuple(map(str, link)) for link in links(graph)) == sorted(tuple(map(str, p)) for p in pairs)


def test_text_ids_survive_hash_collisions(monkeypatch):
    true_hash = text_numbering._hashes
    monkeypatch.setattr(text_numbering, "_hashes", lambda *given: true_hash(*given) % 10 ** (2 + given[1]))
    monkeypatch.setattr(text_numbering, "_STEP", 200)
    numbers = np.random.default_rng(0).integers(0, 3000, (2, 8000))
    sources, targets = (
        [f"{n}{'é' * (n % 9)}" for n in column] for column in (np.sort(numbers[0]), numbers[1])
    )
    assert links(vf.Graph.from_edges(sources, targets)) == sorted(set(zip(sources, targets, strict=True)))


def test_out_weight_is_compensated():
    weights = np.random.default_rng(0).random(100_000)
    graph = vf.Graph.from_edges(np.zeros(len(weights), int), np.arange(len(weights)), weights)
    assert graph.out_weight[0] == pytest.approx(math.fsum(weights), rel=3e-16, abs=0)
    with pytest.raises(vf.InputError, match="scale them down"):
        vf.Graph.from_edges([1, 1], [2, 3], [1e308, 1e308]).summary.lines()


@pytest.mark.parametrize("times", [1, 20])
def test_ids_match_by_text(times):
    numbers, text = vf.Graph.from_edges([7, 9], [-1, 7]), vf.Graph.from_edges(["7", "b"], ["007", "7"])
    wanted = [7, "7", 7.0, "007", "b", 8, 10**30] * times
    assert numbers.find(wanted).tolist() == [1, 1, 1, -1, -1, -1, -1] * times
    assert text.find(wanted).tolist() == [1, 1, 1, 0, 2, -1, -1] * times
    assert vf.Graph.from_edges([5], [6]).find([4, 5, 6, 7] * times).tolist() == [-1, 0, 1, -1] * times
    with pytest.raises(vf.InputError, match="unknown seed 'zz'"):
        text.index_of(["b", "zz"] * times, "seed")


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ([1.0, 2], [1, 2]),
        ([2**53 + 1, 1.0], [1, 2**53 + 1]),
        ([2**63, -1], ["-1", str(2**63)]),
        (np.array([2**63, 1], np.uint64), ["1", str(2**63)]),
        (np.array(["b", "007"]), ["007", "b"]),
        (np.array([-1, 2], np.int32), [-1, 2]),
        (np.array([2**32 - 1, 2], np.uint32), [2, 2**32 - 1]),
        (np.arange(4, dtype=np.int16)[::2], [0, 2]),
        (pd.Series([2, 1], dtype="Int64"), [1, 2]),
        (pd.Series(["b", "a"], index=[5, 3]), ["a", "b"]),
        (pd.Series(["b", "a"], dtype="category"), ["a", "b"]),
        (pd.Series(["b", "a"], dtype="string[python]"), ["a", "b"]),
        (pd.Index(["b", "a"]), ["a", "b"]),
        (pl.Series(["b", "a"], dtype=pl.Categorical), ["a", "b"]),
        (pa.chunked_array([["b"], ["a"]]), ["a", "b"]),
        (pa.array(["b", "a"]).dictionary_encode(), ["a", "b"]),
    ],
)
def test_columns_of_every_library(column, ids):
    assert vf.Graph.from_edges(column, column).ids.tolist() == ids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, None], [1, 2]), "source id at position 1 is missing"),
        (([1, 2], np.array([1, np.nan])), "target id at position 1 is missing"),
        ((pd.Series(["a", None]), [1, 2]), "position 1 is missing"),
        ((pd.Series([1, None], dtype="Int64"), [1, 2]), "position 1 is missing"),
        ((pl.Series([1, None]), [1, 2]), "position 1 is missing"),
        ((["a", ""], [1, 2]), "position 1 is missing"),
        (([1e18], [1]), "too large to be exact"),
        (([1], [1, 2]), "lengths differ"),
        (([1], [2], [-1]), "not negative"),
        (([1], [2], ["x"]), "must be numbers"),
        (([], []), "has 0"),
    ],
)
def test_bad_columns(arguments, message):
    with pytest.raises(vf.InputError, match=message):
        vf.Graph.from_edges(*arguments)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames(make):
    frame = make({"Weight": [2, 3], "to": ["b", "NA"], "from": ["a", "b"], "other": [1.0, 2.0]})
    assert links(vf.Graph.from_frame(frame)) == [("a", "b", 2), ("b", "NA", 3)]
    assert vf.Graph.from_frame(frame, "other", 1, unweighted=True).ids.tolist() == [1, 2, 3]


def test_rows_of_pairs():
    assert links(vf.Graph.from_frame(np.array([[1, 2, 0.5]]), weight=3)) == [(1, 2, 0.5)]
    assert links(vf.Graph.from_frame([("a", "b")])) == [("a", "b")]
    with pytest.raises(vf.InputError, match="`source=` and `target=`"):
        vf.Graph.from_frame({"x": ["a"], "y": ["b"], "z": ["c"]})


def test_scipy():
    matrix = sparse.csr_array([[1, 2, 0], [2, 0, 0], [0, 0, 0]])
    assert np.array_equal(vf.Graph.from_scipy(matrix).to_scipy().toarray(), matrix.toarray())
    graph = vf.Graph.from_scipy(matrix, directed=False, ids=["z", "y", "x"])
    assert links(graph) == [("y", "z", 2), ("z", "z", 1)] and "x" in graph
    with pytest.raises(vf.InputError, match="square"):
        vf.Graph.from_scipy(matrix[:2])


def test_networkx_keeps_names_direction_and_parallel_edges():
    multi = nx.MultiGraph([("a", "b"), ("b", "a"), ("(1, 2)", "a")])
    multi.add_node("alone")
    graph = vf.Graph.from_networkx(multi)
    assert (
        links(graph) == [("(1, 2)", "a"), ("a", "b"), ("a", "b")] and not graph.directed and "alone" in graph
    )
    assert links(vf.Graph.from_networkx(nx.DiGraph([(2, 1, {"km": 5})]), "km")) == [(2, 1, 5)]
    assert links(vf.Graph.from_networkx(nx.Graph([(1, 2, {"weight": 2}), (2, 3)]))) == [(1, 2, 2), (2, 3, 1)]
    with pytest.raises(vf.InputError, match="weight='miles'"):
        vf.Graph.from_networkx(nx.DiGraph([(2, 1, {"km": 5})]), "miles")


def test_igraph_keeps_names_direction_and_parallel_edges():
    theirs = igraph.Graph(3, [(0, 1), (0, 1)], directed=True)
    assert links(vf.Graph.from_igraph(theirs)) == [(0, 1), (0, 1)]
    theirs.vs["name"], theirs.es["weight"] = ["z", "y", "x"], [1, 2]
    graph = vf.Graph.from_igraph(theirs)
    assert links(graph) == [("z", "y", 1), ("z", "y", 2)] and "x" in graph


def test_integer_graphs_need_no_frame_library():
    script = (
        "import sys, vertexflow as vf; g = vf.Graph.from_edges([1], [5]); g.index_of(['5']);"
        "repr(vf.Result(g, {'x': g.out_weight}, {})); print({'polars', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_frame_reports_unused_numbers_as_a_file_does():
    frame = pd.DataFrame({"source": ["a"], "target": ["b"], "cost": [4]})
    assert vf.Graph.from_frame(frame).summary.unused_column == "cost"
    assert vf.Graph.from_frame(frame, unweighted=True).summary.unused_column is None
    assert vf.Graph.from_frame(np.array([[1, 2, 5]])).summary.unused_column == 3


@pytest.mark.parametrize("ids", [[0, 1, 2], [1, 2, 3], [0, 5, 9], [0, 5, 2**31 - 1], [-1, 0, 1]])
@pytest.mark.parametrize("vertices", [None, [], [4], ["x"]])
def test_the_callers_arrays_are_neither_changed_nor_kept(ids, vertices):
    sources, targets = np.array(ids[:2], np.int32), np.array(ids[1:], np.int32)
    graph = vf.Graph.from_edges(sources, targets, vertices=vertices)
    assert sources.tolist() == ids[:2] and targets.tolist() == ids[1:]
    sources[:] = targets[:] = 7
    assert sorted((int(source), int(target)) for source, target in links(graph)) == list(pairwise(ids))
    assert graph.ids_at([0, 2]).tolist() == graph.ids[[0, 2]].tolist()
    with pytest.raises(IndexError):
        graph.ids_at([graph.num_vertices])
