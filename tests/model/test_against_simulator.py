"""Rich programs on real workers against a plain simulator: states, aggregators and counted traffic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from restless import Inboxes, Lists, Offer, Records, Sums, Widest
from simulator import Simulation
from strategies import Case, cases

from vertexflow.runtime.loops import base, frontier
from vertexflow.runtime.superstep.mail import Mail

FIRST_MESSAGE = {Sums: 2.5, Records: Offer(1.5, 2), Inboxes: Offer(1.5, 2)}
SUPERSTEPS = 7


def random_case(random, size, edges, workers):
    pairs = (random.random((edges, 2)) ** 1.5 * size).astype(int).tolist()
    weights = random.choice([0, 0.25, 1, 7], edges).tolist() if random.random() < 0.5 else None
    owners, routing = random.integers(0, workers, size).tolist(), random.choice(["auto", "combine", "mirror"])
    return Case(size, list(map(tuple, pairs)), weights, random.random() < 0.7, owners, workers, str(routing))


def random_run(random, case, kind):
    """A program's keywords and its start: dense or local, with inputs in each form."""
    some = random.integers(0, case.size, 2).tolist()
    starts = [None, some, some[:1], dict.fromkeys(some, FIRST_MESSAGE[kind]) if kind in FIRST_MESSAGE else []]
    length = random.choice([1, 2, SUPERSTEPS, SUPERSTEPS])
    values = {
        "chatter": np.resize(random.choice([100, 100, 60, 5], length), SUPERSTEPS),
        "turns": random.integers(0, 6, SUPERSTEPS) if random.random() < 0.6 else np.full(SUPERSTEPS, 3),
        "insomnia": random.choice([0, 0, 30, 100]).item(),
        "retiring": random.choice([0, 0, 15]).item(),
        "last": random.choice([1, SUPERSTEPS - 1, SUPERSTEPS - 1]).item(),
        "favourite": some[0],
        "bias": [{}, {some[1]: 9}, random.integers(0, 9, case.size).tolist()][random.integers(3)],
        "direction": str(random.choice(["out", "in", "both", "neighbors" if kind is Lists else "out"])),
    }
    if random.random() < 0.3:
        values["digest"] = {some[0]: 11}
    return values, starts[random.integers(4)]


def check(engine, case, kind, values, start, sparse=False, interpreted=False):
    result = engine.run(kind(**values), start=start, sparse=sparse, interpreted=interpreted)
    expected = Simulation(case, kind, values, start, result.stats["supersteps"])
    kept = [v.index for v in expected.vertices if v.ran or not sparse]
    assert result.ids.tolist() == kept
    assert list(result.fields) == ["digest", "history", "friend"]
    for name in result.fields:
        column = [None if value == -1 else value for value in expected.field(name)]
        assert result.fields[name].tolist() == [column[index] for index in kept], name

    steps = result.stats["traffic"]["by_superstep"]
    assert len(steps) == len(expected.steps)
    routing = case.routing if kind.message.combine else "mirror"
    for found, wanted in zip(steps, expected.steps, strict=True):
        assert (found["active"], found["messages"]) == (wanted["active"], wanted["messages"])
        assert found["aggregators"]["total"] == wanted["total"]
        assert found["values"] == wanted["values"].get(routing, min(found["values"], found["messages"]))
    for name, aggregator in expected.aggregators.items():
        assert result.final[name] == aggregator.value, name


@pytest.mark.parametrize("kind", [Sums, Records, Inboxes, Lists])
@given(cases(), st.integers(0, 2**32))
@settings(max_examples=12)
def test_small_graphs(kind, case, seed):
    random = np.random.default_rng(seed)
    with case.engine() as engine:
        cut = sum(case.owners[a] != case.owners[b] for a, b, _ in case.arcs())
        assert engine.run(Widest(), start=[]).stats["cut_edges"] == (cut if case.directed else cut // 2)
        for interpreted in False, False, False, True, True:
            check(engine, case, kind, *random_run(random, case, kind), random.random() < 0.5, interpreted)


@pytest.mark.parametrize("kind", [Sums, Records, Inboxes, Lists])
@pytest.mark.parametrize("workers", [1, 3])
def test_local_and_dense_runs_follow_each_other_on_one_engine(kind, workers, monkeypatch):
    random, modes, route = np.random.default_rng(workers), set(), Mail.route

    def noting_the_mode(mail):
        route(mail)
        modes.add((mail._loop.mode != frontier.SPARSE, mail._loop.pull_mode))

    monkeypatch.setattr(Mail, "route", noting_the_mode)
    for edges in 300, 1200:
        case = random_case(random, 300, edges, workers)
        with case.engine() as engine:
            for _ in range(14):
                check(engine, case, kind, *random_run(random, case, kind), random.random() < 0.5)
    if workers == 1:  # only then do the supersteps run in this process
        queued_and_pushed, swept = (False, base.PULL_NONE), {(True, heard) for heard in range(3)}
        assert modes >= {queued_and_pushed, *swept}


@given(cases(), st.integers(0, 2**32))
@settings(max_examples=15)
def test_early_in_place_and_improving_messages_change_no_answer(case, seed):
    random = np.random.default_rng(seed)
    with case.engine() as engine:
        for interpreted in [False] * 6 + [True] * 2:
            start = {
                int(vertex): 1.0 + random.integers(9)
                for vertex in random.integers(0, case.size, random.choice([2, 200]))
            }
            direction = str(random.choice(["out", "in", "both"]))
            early, in_place, switching = (random.random(3) < 0.5).tolist()
            program = Widest(direction=direction, early=early, in_place=in_place, switching=switching)
            expected = Simulation(case, Widest, {"direction": direction}, start).field("width")
            assert engine.run(program, start=start, interpreted=interpreted).values.tolist() == expected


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
