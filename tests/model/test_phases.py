"""Programs in turn over shared fields, across checkpoints and deaths; and another graph on an Engine."""

import os
import signal
from typing import NamedTuple

import networkx as nx
import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import KINDS, restless, restless_settings
from simulator import Simulation
from strategies import cases
from vertexflow.algorithms import bfs

import vertexflow as vf
from vertexflow import generate


@given(cases(), st.integers(0, 2**32))
@settings(max_examples=max(1, settings().max_examples // 5))
def test_each_phase_is_a_run_from_the_fields_of_the_last(case, seed):
    random = np.random.default_rng(seed)
    programs, fields = [restless(random, kind) for kind in random.choice(list(KINDS), 2)], {}
    with case.engine() as engine, vf.phases(engine, interpreted=True) as phases:
        for number in range(5):
            drawn = programs[random.integers(2)]
            values = restless_settings(random, drawn, case.size)
            if fields:
                values = {name: value for name, value in values.items() if name not in fields}
            known = {name: fields[name] for name in drawn.kind.declared(vf.State) if name in fields}
            start = [None, [0]][random.integers(2)]
            phase = phases.run(drawn.kind(**values), start=start)
            active = [step["active"] for step in phase.stats["traffic"]["by_superstep"]]
            expected = Simulation(case, drawn.kind, values | known, start, active, phase=number)
            fields = fields | {name: expected.field(name) for name in drawn.kind.declared(vf.State)}
            assert phase.final["total"] == expected.aggregators["total"].value
        assert phases.result("digest").values.tolist() == fields["digest"]


class Found(NamedTuple):
    distance: int


class Pick(vf.Program):
    """Finds the least vertex that no search has reached."""

    searcher = vf.State(int, default=-1)
    least = vf.Aggregator("min", int)

    def compute(self, v):
        if v.searcher < 0:
            self.least.add(v.index)
        v.vote_to_halt()


class Search(vf.Program):
    direction = "both"

    searcher = vf.State(int, default=-1)
    luck = vf.State(float)
    message = vf.Message(int, combine="min")
    found = vf.Output(Found)

    def compute(self, v):
        v.searcher, v.luck = v.message, v.random()
        self.found.add(Found(self.superstep))
        v.broadcast(v.searcher)
        v.retire()


PATHS = nx.disjoint_union_all([nx.path_graph(size) for size in (4, 1, 3)])


def components(source, peeking=False, between=lambda: None, **options):
    """Each vertex's component, and all else that the phases gave back."""
    seen = []
    with vf.phases(source, interpreted=True, **options) as phases:
        while (least := phases.run(Pick()).final["least"]) < len(PATHS):
            between()
            seen.append(phases.run(Search(), start={least: least}).rows.to_list())
            if peeking:
                seen.append(phases.result("searcher").values.tolist())
        result = phases.result()
    assert result.values.tolist() == [0, 0, 0, 0, 4, 5, 5, 5]
    return result, [seen, result.fields["luck"].tolist()]


@pytest.fixture(scope="module")
def engine():
    with vf.Engine(vf.Graph.from_networkx(PATHS), 2, "hash") as engine:
        yield engine


@pytest.mark.parametrize("peeking", [False, True])
def test_phases_resume_from_every_superstep(engine, tmp_path, peeking):
    whole, seen = components(engine, peeking)
    for cap in range(2, whole.stats["supersteps"]):
        saved = {"checkpoint": tmp_path / str(cap), "checkpoint_every": 1}
        with pytest.raises(vf.NotConverged, match=f"within {cap} supersteps"):
            components(engine, max_supersteps=cap, **saved)
        for source in engine.graph, engine:
            steps = []
            resumed, again = components(
                source, peeking, on_superstep=steps.append, **saved | {"checkpoint_every": 99}
            )
            assert (resumed.stats["resumed_from"], again) == (cap, seen)
            assert [step["superstep"] for step in steps] == list(range(cap, resumed.stats["supersteps"]))
        assert resumed.stats["traffic"] == whole.stats["traffic"]


def test_a_checkpoint_of_other_phases_is_refused(engine, tmp_path):
    components(engine, checkpoint=tmp_path, checkpoint_every=5)
    with vf.phases(engine, checkpoint=tmp_path, interpreted=True) as phases:
        phases.run(Pick())
        with pytest.raises(vf.InputError, match=r"other settings \(start vertices\)"):
            phases.run(Search(), start={1: 1})
    with pytest.raises(vf.InputError, match="another program"):
        engine.run(Pick(), checkpoint=tmp_path, interpreted=True)


@pytest.mark.parametrize("saving", [False, True])
def test_fields_survive_the_death_of_a_worker(tmp_path, saving):
    before, graph = set(psutil.Process().children()), vf.Graph.from_networkx(PATHS)

    def kill():
        os.kill((set(psutil.Process().children()) - before).pop().pid, signal.SIGKILL)

    options = {"checkpoint": tmp_path, "checkpoint_every": 4} if saving else {}
    result, seen = components(graph, True, kill, workers=2, **options)
    assert (result.stats["recoveries"], seen) == (3, components(graph, True)[1])


def test_other_runs_and_failed_phases_leave_the_fields_alone(engine):
    class Spoil(vf.Program):
        searcher = vf.State(int)

        def compute(self, v):
            v.searcher = 1 // (7 - v.index)

    class Retype(Pick):
        searcher = vf.State(float)

    with vf.phases(engine.graph, interpreted=True) as phases:
        phases.run(Search(), start={4: 4})
        phases.engine.run(Search(), start={0: 9}, interpreted=True)
        with pytest.raises(vf.RunError, match="ZeroDivisionError"):
            phases.run(Spoil())
        with pytest.raises(vf.InputError, match="another type"):
            phases.run(Retype())
        assert phases.result("searcher").values.tolist() == [-1] * 4 + [4] + [-1] * 3


@pytest.mark.parametrize("workers", [1, 2])
def test_an_engine_loads_another_graph_on_the_same_workers(workers):
    first, second = generate.web(200, urls=False), vf.Graph.from_edges(["a", "b"], ["b", "c"])
    with vf.Engine(first, workers, "hash") as engine, vf.phases(engine) as phases:
        processes = psutil.Process().children()
        hops = bfs(engine, 0).to_dict()
        with pytest.raises(vf.InputError):
            engine.load(second, partitioner=[0])
        assert bfs(engine, 0).to_dict() == hops
        engine.load(second)
        assert (bfs(engine, "a").to_dict(), engine.partitioner) == ({"a": 0, "b": 1, "c": 2}, "hash")
        with pytest.raises(vf.InputError, match="loaded another graph"):
            phases.run(Pick())
        engine.load(first)
        assert bfs(engine, 0).to_dict() == hops
        assert psutil.Process().children() == processes


class Counting(vf.Program):
    count = vf.State(int, default=10)

    def compute(self, v):
        v.count += 1
        v.vote_to_halt()


class Doubling(vf.Program):
    count = vf.State(int, default=1)

    def compute(self, v):
        v.count *= 2
        v.vote_to_halt()


class Halving(vf.Program):
    count = vf.State(float, default=1)

    def compute(self, v):
        v.count /= 2
        v.vote_to_halt()


def test_a_later_algorithm_sees_nothing_of_an_earlier_one():
    plans = [
        [Counting, Doubling],
        [Counting, Doubling],
        [Doubling, Counting],
        [Halving],
        [Doubling],
        [Doubling, Counting],
    ]
    results = []
    with vf.Engine(generate.web(50, urls=False), workers=1) as engine:
        for plan in plans:
            with vf.phases(engine, interpreted=True) as phases:
                for program in plan:
                    phases.run(program())
                results.append(phases.result())
    assert [set(result.values) for result in results] == [{22}, {22}, {3}, {0.5}, {2}, {3}]
