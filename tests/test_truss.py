import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from strategies import cases
from vertexflow.algorithms import truss

import vertexflow as vf


def truss_numbers(graph):
    numbers, graph = {}, nx.Graph(graph)
    for k in itertools.count(2):
        graph = nx.k_truss(graph, k)
        if not graph.edges:
            return numbers
        numbers |= {tuple(sorted(edge)): k for edge in graph.edges}


@given(cases())
@settings(max_examples=20)
def test_truss_numbers_are_those_of_networkx(case):
    with case.engine() as engine:
        assert truss(engine).to_dict() == truss_numbers(case.simple_networkx())


@pytest.mark.parametrize("options", [{"workers": 2}, {"interpreted": True}], ids=str)
def test_long_cascades_between_hubs(options):
    graph = nx.compose(nx.powerlaw_cluster_graph(120, 7, 0.8, seed=1), nx.gnp_random_graph(30, 0.6, seed=1))
    assert truss(vf.Graph.from_networkx(graph), **options).to_dict() == truss_numbers(graph)


def test_a_run_that_is_cut_short_tells_what_it_knows_and_resumes(tmp_path):
    club = nx.karate_club_graph()
    graph, expected = vf.Graph.from_networkx(club), truss_numbers(club)
    with pytest.raises(vf.NotConverged) as stopped:
        truss(graph, workers=2, max_supersteps=9, checkpoint=tmp_path, checkpoint_every=1)
    known = {pair: k for pair, k in stopped.value.result.to_dict().items() if not np.isnan(k)}
    assert {}.items() < known.items() < expected.items()
    resumed = truss(graph, workers=1, checkpoint=tmp_path)
    assert (resumed.stats["resumed_from"], resumed.to_dict()) == (9, expected)
    assert resumed[1, 0] == resumed[0, 1] == 5
    with pytest.raises(vf.NotConverged) as stopped:
        truss(graph, max_supersteps=1)
    assert np.isnan(stopped.value.result.column("truss")).all()


def test_the_command_prints_a_row_for_each_pair(cli, tmp_path):
    (file := tmp_path / "links.csv").write_text("source,target\na,b\nb,a\nb,c\nc,a\nd,c\nd,d\n")
    status, out, err = cli("truss", file)
    assert (status, out) == (0, "source\ttarget\ttruss\na\tb\t3\na\tc\t3\nb\tc\t3\nc\td\t2\n"), err


def test_the_highest_numbers_come_first(cli, tmp_path):
    (file := tmp_path / "links.csv").write_text("source,target\na,b\nb,x\nx,y\ny,z\nz,x\n")
    status, out, err = cli("truss --top 2", file)
    assert (status, out) == (0, "source\ttarget\ttruss\nx\ty\t3\nx\tz\t3\n"), err
    found = truss(vf.read_graph(file))
    assert (found["b", "a"], found["z", "y"], ("a", "z") in found) == (2, 3, False)
