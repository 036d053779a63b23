"""A store finds a few ids without loading them all."""

import numpy as np
import pytest

import vertexflow as vf
from vertexflow.store import graph as stored
from vertexflow.store import id_pieces

COUNT = 1000
IDS = {
    "text": [f"https://example.org/é/{i * 37 % COUNT}" for i in range(COUNT)],
    "digits and text": [*map(str, range(COUNT - 1)), "x"],
    "gaps": [i * i - 500 for i in range(COUNT)],
    "run": list(range(-3, COUNT - 3)),
}


@pytest.fixture(params=IDS)
def graphs(request, tmp_path, monkeypatch):
    for module, name in (stored, "PIECE"), (id_pieces, "PIECE"), (stored, "_SPAN"):
        monkeypatch.setattr(module, name, 128)
    ids = IDS[request.param]
    graph = vf.Graph.from_edges(ids, [ids[i * i % COUNT] for i in range(COUNT)])
    vf.partition(graph, tmp_path / "store", 2)
    return graph, vf.read_graph(tmp_path / "store")


def test_ids_are_those_of_the_graph(graphs):
    graph, store = graphs
    for indices in (
        [],
        [999, 0, 128, 127, 0],
        [[5, 6], [900, 5]],
        np.random.default_rng(0).integers(0, COUNT, 300),
    ):
        assert store.ids_at(indices).tolist() == graph.ids_at(indices).tolist()
    assert store.id_column_at(np.array([700, 3])).equals(
        graph.id_column_at(np.array([700, 3])), check_names=True
    )
    for ids in graph.ids[[0, 127, 128, 999]].tolist(), ["", "~", 7], [*graph.ids[::50], "nobody"]:
        assert store.find(ids).tolist() == graph.find(ids).tolist()
    assert not (store.has_text_ids and "_held_ids" in vars(store))


def test_a_caller_that_keeps_asking_gets_the_ids_loaded(graphs):
    graph, store = graphs
    assert [store.find([one])[0] for one in graph.ids[::7]] == list(range(0, COUNT, 7))
    assert "_held_ids" in vars(store)


def test_spans_cover_the_vertices(graphs):
    graph, store = graphs
    assert np.array_equal(np.concatenate([store.in_degree[span] for span in store.spans()]), graph.in_degree)
    assert store.summary.lines()[0] == graph.summary.lines()[0]
