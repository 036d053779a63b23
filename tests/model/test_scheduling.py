"""Who runs: halting, retiring, waking, and keys. These are plain cases of what the simulator draws."""

import math
import os
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from vertexflow.algorithms import bfs, kcore, sssp

import vertexflow as vf

both_ways = pytest.mark.parametrize("interpreted", [False, True])


def ring(size):
    return vf.Graph.from_edges(range(size), [*range(1, size), 0])


def computes(result):
    return sum(step["active"] for step in result.stats["traffic"]["by_superstep"])


@both_ways
def test_wake_all_wakes_exactly_those_that_have_not_retired(interpreted):
    class Thinning(vf.Program):
        turns = vf.State(int)

        def compute(self, v):
            v.turns += 1
            if v.index % 50:
                v.broadcast(1.0) if v.index == 1 else None
                v.retire()
            v.vote_to_halt()

        def master(self):
            if self.superstep < 3:
                self.wake_all()

    result = vf.run(ring(100), Thinning(), interpreted=interpreted)
    assert result.values.tolist() == [1 if index % 50 else 4 for index in range(100)]


@both_ways
def test_messages_are_gathered_once(interpreted):
    class Second(vf.Program):
        x = vf.State(float)

        def compute(self, v):
            if self.superstep == 0:
                v.broadcast(v.x)
            elif v.has_message:
                heard = v.messages
                heard.sort()
                v.x = heard[len(v.messages) - 2]
            v.vote_to_halt()

    graph = vf.Graph.from_edges([0, 1, 2, 3], [4] * 4)
    assert vf.run(graph, Second(x=[8, 2, 9, 4, 0]), interpreted=interpreted)[4] == 8


@pytest.mark.parametrize("workers", [1, 2])
def test_keys_are_reached_in_order_and_waiting_costs_nothing(workers):
    class Queue(vf.Program):
        key = vf.Input(float)
        served = vf.State(int)

        def compute(self, v):
            if self.superstep == 0:
                v.schedule(v.key)
            if v.is_due:
                v.served = self.superstep
            v.vote_to_halt()

    keys = np.random.default_rng(0).permutation(300) * 1e-200
    result = vf.run(ring(300), Queue(key=keys), workers=workers, interpreted=True)
    assert result.values.tolist() == (keys.argsort().argsort() + 1).tolist()
    assert computes(result) == 600


def test_a_key_of_nan_is_an_error():
    class Lost(vf.Program):
        x = vf.State(int)

        def compute(self, v):
            v.schedule(math.nan)

    with pytest.raises(vf.RunError, match="key nan"):
        vf.run(ring(2), Lost(), interpreted=True)


WEIGHTS = {
    "a tenth short": lambda random, count: np.where(
        random.random(count) < 0.1, 1, random.uniform(1, 1e6, count)
    ),
    "heavy tails": lambda random, count: random.pareto(0.3, count),
    "every scale": lambda random, count: 10 ** random.uniform(-300, 300, count),
}


@pytest.mark.parametrize("weights", WEIGHTS)
def test_shortest_paths_have_no_cliff_on_any_weights(shared, weights):
    from scipy.sparse.csgraph import dijkstra

    sources, targets, _ = vf.read_graph(shared / "data/graphs/soc-Slashdot0902.txt.gz").edges()
    graph = vf.Graph.from_edges(sources, targets, WEIGHTS[weights](np.random.default_rng(0), len(sources)))
    result = sssp(graph, 0, workers=2)
    np.testing.assert_allclose(result.values, dijkstra(graph.to_scipy(), indices=0), rtol=1e-12)
    assert result.stats["supersteps"] <= 500
    assert computes(result) <= 100 * graph.num_vertices


def test_every_start_is_at_distance_zero():
    path = vf.Graph.from_edges(range(5), range(1, 6), [2.0] * 5)
    assert bfs(path, [3, 0, 3]).values.tolist() == [0, 1, 2, 0, 1, 2]
    assert sssp(path, np.array([0, 3])).values.tolist() == [0, 2, 4, 0, 2, 4]
    with pytest.raises(vf.InputError, match="at least one start"):
        bfs(path, [])


def test_only_a_distance_that_overflows_is_refused():
    edges = [0, 1, 0], [1, 2, 2]
    assert sssp(vf.Graph.from_edges(*edges, [1e308, 1e308, 5]), 0).values.tolist() == [0, 1e308, 5]
    with pytest.raises(vf.InputError, match="too large"):
        sssp(vf.Graph.from_edges([0, 1], [1, 2], [1e308, 1e308]), 0)


def test_unfinished_core_numbers_are_unknown_rather_than_a_sentinel():
    links = nx.lollipop_graph(5, 2)
    with pytest.raises(vf.NotConverged) as caught:
        kcore(vf.Graph.from_networkx(links), max_supersteps=2)
    cores = caught.value.result.to_dict()
    assert [cores[5], cores[6]] == [1, 1]
    assert all(math.isnan(cores[vertex]) for vertex in range(5))


class Bid(NamedTuple):
    price: float = math.inf
    bidder: int = -1


@both_ways
def test_no_message_reads_as_the_records_defaults(interpreted):
    class Auction(vf.Program):
        price = vf.State(float)
        bidder = vf.State(int)
        message = vf.Message(Bid, combine=lambda a, b: a if a.price < b.price else b)

        def compute(self, v):
            v.price, v.bidder = v.message
            v.vote_to_halt()

    fields = vf.run(ring(2), Auction(), interpreted=interpreted).fields
    assert (fields["price"][0], fields["bidder"][0]) == (math.inf, -1)


def test_parameters_that_name_vertices_are_ids_outside_a_run():
    class Relay(vf.Program):
        runners: list[vf.VertexIndex]
        last: vf.VertexIndex | None = None
        nobody: vf.VertexIndex = None
        shares: list[float] = (1, 1)

        runs = vf.State(bool)

        def compute(self, v):
            v.runs = v.index in (self.runners[0], self.runners[1], self.nobody)
            v.vote_to_halt()

        def master(self):
            self.last, self.shares = self.runners[1], [0.5, 0.25]

    result = vf.run(vf.Graph.from_edges(["x", "y"], ["y", "z"]), Relay(runners=["z", "x"]), interpreted=True)
    assert result.to_dict() == {"x": True, "y": False, "z": True}
    assert result.final == {"runners": ["z", "x"], "last": "x", "nobody": None, "shares": [0.5, 0.25]}


class Scaled(vf.Program):
    factor: float = 2.0
    rounds: int = 0

    x = vf.State(float)
    message = vf.Message(float, combine="sum")
    total = vf.Aggregator()

    def compute(self, v):
        v.x += v.message
        v.broadcast(1.0)

    def scale(self):
        return self.factor

    def along(self, message, weight):
        return message * self.scale()

    def master(self):
        self.rounds += 1
        if self.rounds == 2:
            self.stop()


def test_along_may_read_only_what_stays_the_same():
    class Changing(Scaled):
        def master(self):
            self.factor += 1

    class Totalling(Scaled):
        def scale(self):
            return self.total.value

    assert vf.run(ring(2), Scaled(), interpreted=True).values.tolist() == [2, 2]
    for program, name in (Changing(), "factor"), (Totalling(), "total"):
        with pytest.raises(vf.InputError, match=f"{name}.*put the value in the message"):
            vf.run(ring(2), program, interpreted=True)


@pytest.fixture(scope="module")
def two_workers():
    with vf.Engine(ring(6), workers=2) as engine:
        yield engine


@pytest.mark.parametrize("decision", ["stop", "wake_all", "direction", "parameter"])
@pytest.mark.parametrize("besides", ["nothing", "on_superstep", "checkpoint"])
def test_a_master_that_differs_between_workers_is_an_error(two_workers, tmp_path, decision, besides):
    chosen = str(tmp_path / "chosen")

    class Fickle(vf.Program):
        mood: int = 0
        x = vf.State(int)

        def compute(self, v):
            if decision == "wake_all" and self.superstep:
                v.vote_to_halt()

        def master(self):
            if self.superstep != 1:
                return
            try:
                os.mkdir(chosen)  # which only one worker can
            except FileExistsError:
                return
            if decision == "direction":
                self.direction = "in"
            elif decision == "parameter":
                self.mood = 1
            else:
                self.stop() if decision == "stop" else self.wake_all()

    options = {
        "nothing": {},
        "on_superstep": {"on_superstep": len},
        "checkpoint": {"checkpoint": tmp_path / "saved", "checkpoint_every": 1},
    }[besides]
    with pytest.raises(vf.RunError, match="decided differently on two workers"):
        two_workers.run(Fickle(), interpreted=True, **options)


def test_a_master_that_decides_differently_among_many_workers():
    class Fickle(vf.Program):
        mood: int = 0
        unused = vf.State(int)

        def compute(self, v):
            pass

        def master(self):
            self.mood = os.getpid()

    ring = vf.Graph.from_edges(range(9), [*range(1, 9), 0])
    with pytest.raises(vf.RunError, match="decided differently on two workers, by superstep 0"):
        vf.run(ring, Fickle(), workers=9, interpreted=True, max_supersteps=50)
