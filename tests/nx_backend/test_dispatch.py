"""The backend's side of networkx's contract: loading, the cache, and declining."""

import copy
import inspect
import logging
import pickle
import subprocess
import sys
from fractions import Fraction

import networkx as nx
import pytest

import vertexflow as vf
from nx_vertexflow import FUNCTIONS, interface
from nx_vertexflow.registry import IMPLEMENTATIONS

pytestmark = pytest.mark.filterwarnings("ignore:Note. conversions to backend graphs")


def lengths(graph, **arguments):
    return nx.single_source_dijkstra_path_length(graph, 0, backend="vertexflow", **arguments)


@pytest.fixture
def automatic(caplog, monkeypatch):
    """Call a function with the backend first in line: (the answer, whether it came from the backend)."""
    monkeypatch.setattr(interface, "LARGE", 100)

    def call(function, *args, **kwargs):
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "networkx"), nx.config.backend_priority(algos=["vertexflow"]):
            answer = function(*args, **kwargs)
        was_tried = f"Using backend 'vertexflow' for call to '{function.__name__}'" in caplog.text
        return answer, was_tried and "Backend 'vertexflow' raised" not in caplog.text

    return call


def test_importing_networkx_loads_only_the_description():
    script = (
        "import sys, networkx as nx; assert nx.utils.backends.backend_info['vertexflow']['functions'];"
        "print(*(name for name in sys.modules if 'vertexflow' in name.split('_')[-1] or name == 'numpy'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["nx_vertexflow"]


def test_the_functions_are_those_described_and_take_networkxs_arguments():
    def parameters(function):
        return [(name, given.default) for name, given in inspect.signature(function).parameters.items()]

    assert sorted(IMPLEMENTATIONS) == list(FUNCTIONS)
    for name in FUNCTIONS:
        theirs = nx.utils.backends._registered_algorithms[name].orig_func
        assert parameters(getattr(interface, name)) == parameters(theirs)


def test_a_graph_is_converted_once_until_it_changes(monkeypatch):
    built, build = [], vf.Graph.from_edges
    monkeypatch.setattr(vf.Graph, "from_edges", lambda *args, **kw: built.append(1) or build(*args, **kw))
    graph = nx.DiGraph([(0, 1, {"weight": 5, "cost": 7})])
    assert (lengths(graph), lengths(graph), len(built)) == ({0: 0, 1: 5}, {0: 0, 1: 5}, 1)
    assert (lengths(graph, weight=None)[1], lengths(graph, weight="cost")[1]) == (1, 7)
    graph.add_edge(0, 1, weight=2)
    assert lengths(graph) == {0: 0, 1: 2}
    nx.set_edge_attributes(graph, 3, "weight")
    assert lengths(graph) == {0: 0, 1: 3}
    with nx.config(cache_converted_graphs=False):
        graph[0][1]["weight"] = 4
        assert lengths(graph) == {0: 0, 1: 4}


@pytest.mark.parametrize(
    "view_of",
    [
        lambda g: g.subgraph([0, 1, 2]),
        lambda g: g.copy(as_view=True),
        lambda g: g.to_undirected(as_view=True),
    ],
)
def test_a_view_follows_the_graph_behind_it(view_of):
    graph = nx.DiGraph([(0, 1), (1, 2)])
    view = view_of(graph)
    assert lengths(view)[2] == 2
    graph.add_edge(0, 2, weight=0.5)
    assert lengths(view)[2] == 0.5


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_graph_that_has_been_converted_can_be_copied(duplicate):
    graph = nx.path_graph(3)
    lengths(graph)
    assert b"nx_vertexflow" not in pickle.dumps(graph)
    other = duplicate(graph)
    assert nx.is_connected(other, backend="vertexflow") and lengths(other) == lengths(graph)
    other.remove_node(2)
    assert (len(lengths(other)), len(lengths(graph))) == (2, 3)


def test_a_returned_graph_has_the_present_attributes_and_its_own_copies():
    graph = nx.complete_graph(3)
    nx.k_core(graph, backend="vertexflow")
    graph.nodes[0]["colour"] = graph[0][1]["colour"] = "red"
    core = nx.k_core(graph, backend="vertexflow")
    assert core.nodes[0].pop("colour") == core[0][1].pop("colour") == "red"
    assert graph.nodes[0] == graph[0][1] == {"colour": "red"}


class Complement(nx.Graph):
    def __getitem__(self, node):
        return {other: {} for other in self if other != node and other not in self._adj[node]}


def ring(kind=nx.Graph, **attributes):
    graph = nx.cycle_graph(100, kind)
    graph.add_edge(0, 2, **attributes)
    return graph


@pytest.mark.parametrize(
    ("function", "graph", "arguments"),
    [
        (nx.pagerank, ring(), {"alpha": 1, "tol": 1e-3}),
        (nx.pagerank, ring(weight=-0.5), {"tol": 1e-2}),
        (nx.pagerank, ring(weight=Fraction(1, 3)), {}),
        (nx.pagerank, ring(), {"personalization": {0: 2, 1: -1}}),
        (nx.katz_centrality, Complement(nx.path_graph(4)), {}),
        (nx.clustering, ring(nx.DiGraph), {}),
        (nx.clustering, ring(weight=2), {"weight": "weight"}),
        (nx.betweenness_centrality, ring(), {"k": 2, "seed": 1, "weight": lambda *_: 2}),
        (nx.betweenness_centrality, ring(weight=0), {"k": 2, "seed": 1, "weight": "weight"}),
        (nx.community.louvain_communities, nx.DiGraph(nx.karate_club_graph()), {"seed": 1}),
        (nx.single_source_dijkstra_path_length, ring(weight=None), {"source": 0}),
        (nx.single_source_dijkstra_path_length, ring(weight=2**60 + 1), {"source": 0}),
    ],
)
def test_what_cannot_be_done_is_declined_and_falls_back(automatic, function, graph, arguments):
    with pytest.raises(NotImplementedError):
        function(graph, **arguments, backend="vertexflow")
    assert automatic(function, graph, **arguments) == (function(graph, **arguments), False)


def test_can_run_gives_its_reason():
    assert interface.can_run("pagerank", (ring(),), {}) is True
    assert "alpha" in interface.can_run("pagerank", (ring(), 1.5), {})
    assert "function" in interface.can_run("pagerank", (), {"G": ring(), "weight": len})


def test_weights_are_declined_before_a_generator_starts():
    with pytest.raises(NotImplementedError):
        nx.all_pairs_dijkstra_path_length(ring(weight=-1), backend="vertexflow")


def test_automatic_dispatch_takes_only_what_gains(automatic):
    small, large = nx.path_graph(5), ring()
    assert [automatic(nx.core_number, graph)[1] for graph in (small, large)] == [False, True]
    assert [automatic(nx.is_connected, graph)[1] for graph in (ring(), large)] == [False, True]
    assert automatic(nx.has_path, large, 0, 1) == (True, False)
    assert automatic(nx.pagerank, small)[1]
