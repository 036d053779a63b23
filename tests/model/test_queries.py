"""Many small runs: one query to a run or to a lane, and the best vertices chosen inside the workers."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases

import vertexflow as vf
from vertexflow.runtime.worker.best import best_of_lanes

FAR = 99.0


class Hops(vf.Program):
    order = "ascending"

    hops = vf.State(float, default=FAR, size=3)
    message = vf.Message(float, combine="min", size=3)
    reached = vf.Aggregator("sum", int, size=3, cumulative=True)

    def compute(self, v):
        is_nearer = v.message < v.hops
        self.reached.add(is_nearer.astype(int))
        if is_nearer.any():
            v.hops = np.minimum(v.hops, v.message)
            v.broadcast(v.hops + 1)
        v.vote_to_halt()


@given(cases(), st.data())
@settings(max_examples=15)
def test_each_lane_is_a_query(case, data):
    vertices, links = st.integers(0, case.size - 1), case.networkx(nx.DiGraph)
    starts, among = data.draw(st.lists(vertices, min_size=1, max_size=7)), data.draw(st.sets(vertices))
    exclude = data.draw(st.booleans())
    with case.engine() as engine:
        found = engine.run_each(
            Hops(), starts, message=0, top=4, among=among or None, exclude_neighbors=exclude, interpreted=True
        )
    for query, start in enumerate(starts):
        hops = nx.single_source_shortest_path_length(links, start)
        allowed = (among or hops.keys()) & hops.keys() - set(links[start] if exclude else ())
        rows = (found.queries == query) & (found.values < FAR)
        wanted = sorted((hops[vertex], vertex) for vertex in allowed)[:4]
        assert list(zip(found.values[rows], found.indices[rows], strict=True)) == wanted
        assert found.final["reached"][query] == len(hops)


@given(st.integers(0, 1000), st.sampled_from(["descending", "ascending", "id"]), st.sampled_from([1, 5, 80]))
def test_the_best_of_each_lane_are_those_of_a_sort(seed, order, top):
    random = np.random.default_rng(seed)
    values, indices = (
        random.choice([0, 1, 2, 2.5, np.inf, np.nan], (60, 4)),
        random.permutation(60).astype(np.int32),
    )
    candidates, barred = random.permutation(60)[:50], np.unique(random.integers(240, size=30))
    lanes, found = best_of_lanes(values, indices, candidates, barred, top, order)
    for lane in range(4):
        allowed = candidates[~np.isin(candidates * 4 + lane, barred)]
        keys = {"descending": -values[allowed, lane], "ascending": values[allowed, lane], "id": 0 * allowed}[
            order
        ]
        assert sorted(found[lanes == lane]) == sorted(allowed[np.lexsort((indices[allowed], keys))[:top]])


def test_lanes_need_a_first_message():
    with (
        vf.Engine(vf.Graph.from_edges([1], [2])) as engine,
        pytest.raises(vf.InputError, match="starts a lane"),
    ):
        engine.run_each(Hops(), [1], interpreted=True)
