"""`self.settle` reaches the fixed point that plain iteration does, with less work."""

import contextlib

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases

import vertexflow as vf
from vertexflow import generate
from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition.components import ACYCLIC, SHARED, strong_components


class Linear(vf.Program):
    """With signed values, and a signed factor."""

    factor: float = 0.9

    value = vf.State(float)
    calls = vf.State(int)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        v.calls += 1
        v.value = v.index % 3 - 1 + self.factor * v.message
        if v.out_weight:
            v.broadcast(v.value / v.out_weight)
        else:
            v.broadcast(0.0)

    def along(self, message, weight):
        return message * weight

    def master(self):
        if self.settle(1e-12):
            self.stop()


class Rectified(vf.Program):
    """An iteration that is not linear, against the edges."""

    direction = "in"

    value = vf.State(float)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        v.value = v.index % 5 - 2 + 0.9 * max(v.message, 0.0) / max(1, v.out_degree)
        v.broadcast(v.value)

    def master(self):
        if self.settle(1e-12):
            self.stop()


@given(cases(), st.sampled_from([0.9, -0.9, 0.999]))
@settings(max_examples=40)
def test_a_linear_program_settles_to_the_solution(case, factor):
    links = np.zeros((case.size, case.size))
    for source, target, weight in case.arcs():
        links[target, source] += weight
    links /= np.where(links.sum(axis=0), links.sum(axis=0), 1)
    expected = np.linalg.solve(np.eye(case.size) - factor * links, np.arange(case.size) % 3 - 1.0)
    with case.engine() as engine:
        result = engine.run(Linear(factor=factor), max_supersteps=50_000)
        if factor < 0.99:
            assert np.array_equal(engine.run(Linear(factor=factor), interpreted=True).values, result.values)
    np.testing.assert_allclose(result.values, expected, atol=1e-6 * (1 + abs(expected).max(initial=0)))


@given(cases())
@settings(max_examples=30)
def test_a_program_that_is_not_linear_settles_too(case):
    expected = np.zeros(case.size)
    for _ in range(300):
        total, count = np.zeros((2, case.size))
        for source, target, _ in case.arcs():
            total[source], count[source] = total[source] + expected[target], count[source] + 1
        expected = np.arange(case.size) % 5 - 2 + 0.9 * np.maximum(total, 0) / np.maximum(count, 1)
    with case.engine() as engine:
        result = engine.run(Rectified(), interpreted=True, max_supersteps=2000)
    np.testing.assert_allclose(result.values, expected, atol=1e-7)


def test_a_vertex_on_no_cycle_runs_once_more_whatever_its_place():
    ids = np.random.default_rng(0).permutation(40)
    sources, targets = [*ids[:-1], ids[22], ids[22]], [*ids[1:], ids[20], ids[21]]
    graph = vf.Graph.from_edges(sources, targets, weights=np.ones(41))
    calls = vf.run(graph, Linear(), interpreted=True).fields["calls"]
    assert set(np.flatnonzero(calls != 2)) == set(ids[20:23])


@given(st.integers(1, 12), st.integers(0, 3), st.integers(0, 3), st.data())
def test_blocks_are_the_strong_components_in_order(size, ghosts, sends, data):
    rows = [data.draw(st.lists(st.integers(0, size + ghosts - 1), max_size=3)) for _ in range(size)]
    rows += [data.draw(st.lists(st.integers(0, size - 1), max_size=2)) for _ in range(sends)]
    offsets, columns = (
        np.cumsum([0, *map(len, rows)]).astype(np.uint32),
        np.array([column for row in rows for column in row], np.uint32),
    )
    blocks = strong_components(CSR(offsets, columns, np.empty(0)), size, is_shared=True)

    links = nx.DiGraph(
        (min(column, size), min(row, size)) for row in range(len(rows)) for column in rows[row]
    )
    links.add_nodes_from(range(size + 1))
    listed = []
    for members, kind in zip(np.split(blocks.order, blocks.offsets[1:-1]), blocks.kinds, strict=True):
        members = members.tolist() + [size] * int(kind == SHARED)
        listed += [{member} for member in members] if kind == ACYCLIC else [set(members)]
        assert kind != ACYCLIC or not any(links.has_edge(member, member) for member in members)
    assert sorted(map(sorted, listed)) == sorted(map(sorted, nx.strongly_connected_components(links)))
    place = {member: at for at, members in enumerate(listed) for member in members}
    assert all(place[source] <= place[target] for source, target in links.edges)
    assert blocks.has_loop[:size].tolist() == [row in rows[row] for row in range(size)]


@pytest.mark.parametrize("workers", [1, 2])
def test_it_resumes_to_the_bit_from_any_superstep_and_near_it_on_other_workers(tmp_path, workers):
    graph = generate.web(300, weighted=True)
    with vf.Engine(graph, workers) as engine, vf.Engine(graph, 3) as other:
        whole = engine.run(Linear())
        for cap in 1, 2, 3, 5, 6, 7, 8, whole.stats["supersteps"] - 1:
            for resuming in engine, other:
                folder = tmp_path / f"{cap}-{resuming.workers}"
                with contextlib.suppress(vf.NotConverged):
                    engine.run(Linear(), checkpoint=folder, checkpoint_every=cap, max_supersteps=cap)
                resumed = resuming.run(Linear(), checkpoint=folder, checkpoint_every=999)
                assert resumed.stats["resumed_from"] == cap
                np.testing.assert_allclose(
                    resumed.values, whole.values, atol=0 if resuming is engine else 1e-7, rtol=0
                )


def test_mistakes_are_named():
    class Halts(Rectified):
        def compute(self, v):
            v.broadcast(1.0)
            if self.superstep:
                v.vote_to_halt()

    class Silent(Rectified):
        def compute(self, v):
            if v.index:
                v.broadcast(1.0)

    class Counts(Rectified):
        message = vf.Message(int, combine="sum")

        def compute(self, v):
            v.broadcast(1)

    class Greatest(Rectified):
        message = vf.Message(float, combine="max")

    ring = vf.Graph.from_edges([0, 1, 2], [1, 2, 0])
    for program, words in (
        (Halts, "it halted"),
        (Silent, "broadcast in every"),
        (Counts, "needs a vf.Message"),
        (Greatest, 'combine="sum"'),
    ):
        with pytest.raises((vf.RunError, vf.InputError), match=words):
            vf.run(ring, program(), interpreted=True, max_supersteps=9)


def test_a_program_keeps_a_settle_of_its_own():
    class Own(Rectified):
        def settle(self, tolerance):
            return self.superstep == 4

    assert vf.run(vf.Graph.from_edges([0, 1], [1, 0]), Own(), interpreted=True).stats["supersteps"] == 5


def test_mixing_outlasts_the_rounding_of_many_equal_moves():
    leaves, hub = np.arange(1, 1_000_000), np.zeros(999_999, int)
    ranks = vf.algorithms.pagerank(vf.Graph.from_edges(hub, leaves, directed=False), workers=1)
    assert ranks.stats["supersteps"] < 20  # plain sweeps take 37
    assert ranks[0] == pytest.approx((0.15e-6 + 0.85) / 1.85, abs=1e-9)
