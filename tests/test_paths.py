"""Cutoffs and paths of bfs and sssp, against networkx."""

import math
from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from vertexflow.algorithms import bfs, sssp

import vertexflow as vf


@given(cases(), st.sampled_from([None, 2, 2.5, 0]), st.booleans())
@settings(max_examples=30)
def test_cutoffs_and_paths_agree_with_networkx(case, cutoff, interpreted):
    theirs, starts = case.networkx(), sorted({0, case.size // 2})
    with case.engine() as engine:
        for search, key in (bfs, "hops"), (sssp, "weight"):
            near = nx.multi_source_dijkstra_path_length(theirs, starts, cutoff, key)
            expected = {vertex: near.get(vertex, math.inf) for vertex in theirs}
            assert search(engine, starts, cutoff, interpreted=interpreted).to_dict() == expected
            found = search(engine, starts, cutoff, paths=True, interpreted=interpreted)
            assert found.to_dict() == expected
            for vertex in theirs:
                path = found.path(vertex)
                steps = [min(edge.get(key, 1) for edge in theirs[u][v].values()) for u, v in pairwise(path)]
                assert (
                    (path[0] in starts, path[-1], sum(steps)) == (True, vertex, near[vertex])
                    if vertex in near
                    else path == []
                )
            alone = search(case.graph(), starts, cutoff, paths=True)
            assert found.fields["parent"].tolist() == alone.fields["parent"].tolist()


def test_edges_that_add_nothing_make_no_cycle_of_parents():
    graph = vf.Graph.from_edges(["z", "b", "a", "a"], ["b", "a", "b", "a"], [1e20, 1, 0, 0])
    assert sssp(graph, "z", paths=True).path("a") == ["z", "b", "a"]


def test_a_search_for_paths_resumes_on_other_workers(tmp_path):
    graph = vf.Graph.from_networkx(nx.path_graph(8))
    with pytest.raises(vf.NotConverged):
        sssp(
            graph,
            0,
            paths=True,
            workers=2,
            partitioner="hash",
            checkpoint=tmp_path,
            checkpoint_every=2,
            max_supersteps=2,
        )
    resumed = sssp(graph, 0, paths=True, checkpoint=tmp_path)
    assert (resumed.stats["resumed_from"], resumed.path(7)) == (2, list(range(8)))


def test_a_path_is_of_the_nodes_that_went_in():
    found = bfs(vf.Graph.from_networkx(nx.grid_2d_graph(1, 3)), (0, 2), paths=True)
    assert found.path((0, 0)) == [(0, 2), (0, 1), (0, 0)]


def test_mistakes_are_named():
    graph = vf.Graph.from_edges([1], [2])
    with pytest.raises(vf.InputError, match="paths=True"):
        bfs(graph, 1).path(2)
    with pytest.raises(vf.InputError, match="unknown vertex '3'"):
        bfs(graph, 1, paths=True).path(3)
    for cutoff in -1, math.nan:
        with pytest.raises(vf.InputError, match="cutoff"):
            sssp(graph, 1, cutoff)


def test_the_command_lists_parents(cli, tmp_path):
    (tmp_path / "roads.csv").write_text("source,target,weight\n1,2,1\n2,3,2\n3,4,9\n")
    _, out, err = cli("sssp --start 1 --cutoff 3 --paths", tmp_path / "roads.csv")
    assert out.splitlines() == [
        "vertex\tdistance\tparent",
        "1\t0.0\t",
        "2\t1.0\t1",
        "3\t3.0\t2",
        "4\tinf\t",
    ], err
