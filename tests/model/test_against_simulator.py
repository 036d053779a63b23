"""Random programs on real workers against a plain simulator: states, aggregators and counted traffic.

`make fuzz` runs these tests for longer, and unseeded.
"""

import contextlib
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import KINDS, Widest, converging, converging_settings, defined, restless, restless_settings
from simulator import Simulation
from strategies import Case, cases

import vertexflow as vf
from vertexflow.runtime.loops import base
from vertexflow.runtime.loops import frontier as bits
from vertexflow.runtime.superstep.frontier import Frontier
from vertexflow.runtime.transport.base import FEW

seeds = st.integers(0, 2**32)


def examples(share):
    """A share of the profile's examples."""
    return settings(max_examples=max(1, int(settings().max_examples * share)))


def random_case(random, size, edges, workers):
    pairs = (random.random((edges, 2)) ** 1.5 * size).astype(int).tolist()
    weights = random.choice([0, 0.25, 1, 7], edges).tolist() if random.random() < 0.5 else None
    owners, routing = random.integers(0, workers, size).tolist(), random.choice(["auto", "combine", "mirror"])
    return Case(size, list(map(tuple, pairs)), weights, random.random() < 0.7, owners, workers, str(routing))


def random_start(random, case, message):
    some = random.integers(0, case.size, 2).tolist()
    return [None, None, some, some[:1], [] if message is None else dict.fromkeys(some, message)][
        random.integers(5)
    ]


def run_restless(random, engine, case, drawn, interpreted, resuming=None):
    """One run with random settings. With `resuming`, it is stopped, and that Engine goes on with it."""
    values, sparse = restless_settings(random, drawn, case.size), random.random() < 0.5
    start = random_start(random, case, drawn.first_message)
    result = stopped_and_resumed(
        random, engine, resuming, drawn.kind(**values), start=start, sparse=sparse, interpreted=interpreted
    )
    steps = result.stats["traffic"]["by_superstep"]
    expected = Simulation(case, drawn.kind, values, start, [step["active"] for step in steps])
    kept = [v.index for v in expected.vertices if v.ran or not sparse]
    assert result.ids.tolist() == kept
    assert list(result.fields) == ["digest", "history", "friend"]
    for name in result.fields:
        column = [None if value == -1 else value for value in expected.field(name)]
        assert result.fields[name].tolist() == [column[index] for index in kept], name

    if result.rows is not None:
        assert result.rows.to_list() == sorted(expected.rows, key=lambda row: row[0])

    columns = ["wear"] * ("wear" in drawn.source) + ["removed"] * ("remove_some" in drawn.source)
    if columns:
        arcs = [arc for arc in expected.arcs if expected.vertices[arc.source].ran or not sparse]
        rows = [tuple(getattr(arc, name) for name in ("source", "target", *columns)) for arc in arcs]
        assert result.edges.to_list() == rows

    routing = case.routing if drawn.kind.message.combine else "mirror"
    for found, wanted in zip(steps, expected.steps, strict=True):
        assert (found["active"], found["aggregators"]["total"]) == (wanted["active"], wanted["total"])
        if resuming in (None, engine):
            assert found["messages"] == wanted["messages"]
            assert found["values"] == wanted["values"].get(
                routing, min(found["values"], wanted["values"]["most"])
            )
    for name, aggregator in expected.aggregators.items():
        assert result.final[name] == aggregator.value, name


def run_converging(random, engine, case, drawn, interpreted, resuming=None):
    values = converging_settings(random, drawn)
    vertices = random.integers(0, case.size, random.choice([1, 2, 200])).tolist()
    start = {vertex: drawn.first_message * random.integers(4).item() for vertex in vertices}
    program = drawn.kind(**values)
    result = stopped_and_resumed(random, engine, resuming, program, start=start, interpreted=interpreted)
    assert result.values.tolist() == Simulation(case, drawn.kind, values, start).field("cost")


def stopped_and_resumed(random, engine, resuming, program, **options):
    if resuming is None:
        return engine.run(program, **options)
    with tempfile.TemporaryDirectory() as folder:
        cap = random.integers(1, 6).item()
        with contextlib.suppress(vf.NotConverged):
            return engine.run(program, checkpoint=folder, checkpoint_every=cap, max_supersteps=cap, **options)
        result = resuming.run(program, checkpoint=folder, checkpoint_every=10**6, **options)
        assert result.stats["resumed_from"] == cap
        return result


def try_program(random, case, engines, drawn, interpreted, runs):
    run = run_restless if drawn.statements else run_converging
    for _ in range(runs):
        resuming = [None, None, *engines][random.integers(4)]
        try:
            run(random, engines[0], case, drawn, interpreted, resuming)
        except Exception as error:
            error.add_note(drawn.source)
            raise


@contextlib.contextmanager
def two_engines(random, case):
    """The case's Engine, and one with other workers and owners."""
    workers = random.integers(1, 3).item()
    other = replace(case, workers=workers, owners=random.integers(0, workers, case.size), routing="auto")
    with case.engine() as first, other.engine() as second:
        yield first, second


def any_program(random, on_edges=False):
    kind = random.choice([*KINDS, "converging", "converging"])
    return converging(random, on_edges) if kind == "converging" else restless(random, kind, on_edges)


@given(cases(), seeds)
@examples(0.5)
def test_interpreted_programs(case, seed):
    random = np.random.default_rng(seed)
    with two_engines(random, case) as engines:
        cut = sum(case.owners[a] != case.owners[b] for a, b, _ in case.arcs())
        found = engines[0].run(Widest(), start=[], interpreted=True).stats["cut_edges"]
        assert found == (cut if case.directed else cut // 2)
        for _ in range(6):
            try_program(random, case, engines, any_program(random), interpreted=True, runs=2)


@pytest.mark.parametrize("kind", [*KINDS, "converging", "converging again"])
@given(seeds)
@examples(0.04)
def test_compiled_programs(kind, seed):
    random = np.random.default_rng([seed, *kind.encode()])
    drawn = restless(random, kind) if kind in KINDS else converging(random)
    weighted = random.random() < 0.5  # which is compiled in
    for workers in 1, random.integers(2, 4).item():
        case = random_case(random, 300, random.choice([300, 1200]), workers)
        case.weights = random.choice([0, 0.25, 1, 7], len(case.edges)).tolist() if weighted else None
        with two_engines(random, case) as engines:
            try_program(random, case, engines, drawn, interpreted=False, runs=12)


@given(cases(), seeds)
@examples(0.3)
def test_interpreted_programs_on_edges(case, seed):
    random = np.random.default_rng(seed)
    case = replace(case, times=random.integers(-3, 6, len(case.edges)).tolist())
    with two_engines(random, case) as engines:
        for _ in range(6):
            try_program(random, case, engines, any_program(random, on_edges=True), interpreted=True, runs=3)


@pytest.mark.parametrize("kind", [*KINDS, "converging"])
@given(seeds)
@examples(0.02)
def test_compiled_programs_on_edges(kind, seed):
    random = np.random.default_rng([seed, *kind.encode(), 1])
    drawn = restless(random, kind, on_edges=True) if kind in KINDS else converging(random, on_edges=True)
    case = random_case(random, 200, 900, workers=random.integers(1, 4).item())
    case.times = random.integers(-3, 6, len(case.edges)).tolist()
    with two_engines(random, case) as engines:
        try_program(random, case, engines, drawn, interpreted=False, runs=12)


def test_the_frontier_keeps_its_invariants_in_every_mode(monkeypatch):
    """Local and dense runs follow each other on one Engine."""
    modes, choose_mode = set(), Frontier.choose_mode

    def checking(frontier, settles):
        loop, status, queued = frontier._loop, frontier._status, frontier.queued()

        def having(bit):
            return set(np.flatnonzero(status & bit).tolist())

        assert not having(bits.RETIRED) & having(bits.AWAKE | bits.WAITING | bits.MAIL)
        assert sorted(queued.tolist()) == sorted(having(bits.QUEUED))
        assert having(bits.MAIL) <= having(bits.QUEUED) <= having(bits.AWAKE | bits.MAIL)
        assert frontier._awake_are_unqueued or having(bits.AWAKE) <= having(bits.QUEUED)
        assert (loop.awake, loop.retired) == (len(having(bits.AWAKE)), len(having(bits.RETIRED)))
        assert frontier._has_swept or {*frontier._visited[: loop.visited_count]} == having(bits.HAS_RUN)
        modes.add((mode := choose_mode(frontier, settles), loop.pull_mode))
        return mode

    monkeypatch.setattr(Frontier, "choose_mode", checking)
    random = np.random.default_rng(0)
    for _ in range(24):
        case = random_case(random, 50, random.choice([50, 200]), workers=1)
        with case.engine() as engine:
            try_program(random, case, [engine] * 2, any_program(random), interpreted=True, runs=4)
    dense = {(bits.DENSE, pulling) for pulling in (base.PULL_NONE, base.PULL_SOME, base.PULL_ALL)}
    assert modes == {(bits.SPARSE, base.PULL_NONE), *dense, (bits.FULL, base.PULL_ALL)}


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_each_query_is_a_run_of_its_own(workers):
    random = np.random.default_rng(workers)
    for edges in 80, 300:
        case = random_case(random, 120, edges, workers)
        starts = [*random.permutation(120)[:30].tolist(), 0, 0]
        with case.engine() as engine:
            for early in False, True:
                answers = engine.run_each(Widest(early=early), starts, message=9.0, top=3)
                assert len(answers) == len(starts)
                for start in starts:
                    ran = [v for v in Simulation(case, Widest, {}, {start: 9.0}).vertices if v.ran]
                    best = sorted(ran, key=lambda v: (-v.width, v.index))[:3]
                    assert answers[start] == [(v.index, v.width) for v in best]


def test_along_that_reads_what_changes_is_refused_or_sees_the_senders_superstep():
    random, refusals = np.random.default_rng(0), 0
    case = replace(random_case(random, 40, 200, workers=1), weights=[0.25, 7] * 100)
    with case.engine() as engine:
        for _ in range(12):
            drawn = restless(random, "sums")
            source = drawn.source.replace("message * weight + 1", "message * weight + self.salt")
            try:
                run_restless(random, engine, case, replace(drawn, kind=defined(source, "Restless")), True)
            except vf.InputError as error:
                assert "'salt', which along reads" in str(error)
                refusals += 1
    assert refusals


def test_so_many_workers_that_one_of_them_folds_the_headers():
    random = np.random.default_rng(0)
    case = random_case(random, 60, 150, workers=FEW + 3)  # a barrier of three levels
    with two_engines(random, case) as engines:
        for _ in range(8):
            try_program(random, case, engines, any_program(random), interpreted=True, runs=2)
