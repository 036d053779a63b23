"""Edge data, edge state and removal as a user meets them. test_against_simulator.py covers what they mean."""

import runpy
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

import vertexflow as vf

EXAMPLES = Path(__file__).parents[2] / "examples"
MAY = datetime(2024, 5, 1)


def random_pairs(seed, size, count):
    random = np.random.default_rng(seed)
    return random, *random.integers(0, size, (2, count)).tolist()


@pytest.fixture
def graph():
    data = {"gain": [-1.5, 2.0, 0.5, 4.0], "kind": ["road", "rail", "road", "sea"], "Left at": [MAY] * 4}
    return vf.Graph.from_edges(list("aabc"), list("bbca"), edge_data=data)


def test_the_earliest_arrivals_are_those_of_a_scan_through_the_timetable():
    random, sources, targets = random_pairs(0, 60, 500)
    departs = [MAY + timedelta(minutes=at) for at in random.integers(0, 600, 500).tolist()]
    arrives = [left + timedelta(minutes=random.integers(1, 90).item()) for left in departs]
    expected = {0: MAY + timedelta(hours=4)}
    for left, source, target, arrived in sorted(zip(departs, sources, targets, arrives, strict=True)):
        if expected.get(source, datetime.max) <= left:
            expected[target] = min(arrived, expected.get(target, datetime.max))
    timetable = vf.Graph.from_edges(sources, targets, edge_data={"departs": departs, "arrives": arrives})
    search = runpy.run_path(EXAMPLES / "earliest_arrival.py")["earliest_arrivals"]
    assert dict(search(timetable, 0, expected[0], workers=2)) == expected
    assert 5 < len(expected) < 60


def test_typed_walks_are_counted_as_by_listing_them():
    random, sources, targets = random_pairs(1, 30, 400)
    kinds, path = random.choice(["wrote", "cites", "knows"], 400).tolist(), ["wrote", "cites", "cites"]
    ends = [0]
    for step in path:
        edges = list(zip(sources, targets, kinds, strict=True))
        ends = [b for end in ends for a, b, kind in edges if (a, kind) == (end, step)]
    typed = vf.Graph.from_edges(sources, targets, edge_data={"kind": kinds})
    walks = runpy.run_path(EXAMPLES / "typed_walks.py")["typed_walks"]
    assert dict(walks(typed, 0, path, workers=2)) == Counter(ends) != {}


def test_the_examples_read_files(tmp_path):
    file = tmp_path / "trips.csv"
    file.write_text(
        "source,target,kind,departs,arrives\na,b,bus,2024-05-01 09:00,2024-05-01 10:00\n"
        "b,c,rail,2024-05-01 09:30,2024-05-01 11:00\n"
    )

    def printed(name, *words):
        return subprocess.check_output([sys.executable, EXAMPLES / name, file, *words], text=True).split()

    assert printed("earliest_arrival.py", "a", "2024-05-01")[2:] == ["b", "2024-05-01T10:00:00"]
    assert printed("typed_walks.py", "a", "bus", "rail") == ["c", "1"]


class Tolls(vf.Program):
    """Charge the edges of one kind, and remove those that lose."""

    charged: str = "road"

    gain = vf.EdgeInput(float)
    kind = vf.EdgeInput(int)
    toll = vf.EdgeState(float, default=1.0)
    payee = vf.EdgeState(vf.VertexIndex)

    def compute(self, v):
        for at, gain in enumerate(v.out_edges.gain):
            if v.out_edges.kind[at] == self.charged:
                v.out_edges.toll[at], v.out_edges.payee[at] = 2 * gain, v.index
            if gain < 0:
                v.remove_out_edge(at)
        v.vote_to_halt()


def test_results_by_edge_are_looked_up_converted_and_saved(graph, tmp_path):
    result = vf.check(graph, Tolls(), workers=2)
    edges = result.edges
    assert edges.to_list() == [
        ("a", "b", -3.0, "a", True),
        ("a", "b", 1.0, None, False),
        ("b", "c", 1.0, "b", False),
        ("c", "a", 1.0, None, False),
    ]
    assert edges["b", "c"] == 1.0 and edges.at("c", "a") == [{"toll": 1.0, "payee": None, "removed": False}]
    assert ("b", "c") in edges and ("c", "b") not in edges and ("b", "x") not in edges
    with pytest.raises(KeyError):
        edges["c", "b"]
    for ambiguous in edges.to_dict, lambda: edges["a", "b"]:
        with pytest.raises(vf.InputError, match=r"repeated|2 edges"):
            ambiguous()
    with pytest.raises(vf.InputError, match="see its `edges`"):
        result.top()
    assert repr(result) == repr(edges)
    edges.save(tmp_path / "tolls.csv")
    assert (tmp_path / "tolls.csv").read_text().split()[:2] == [
        "source,target,toll,payee,removed",
        "a,b,-3.0,a,true",
    ]


def test_the_command_line_prints_results_by_edge(cli, tmp_path):
    file = tmp_path / "roads.csv"
    file.write_text("source,target,gain,kind\na,b,-1.5,road\nb,c,2,rail\n")
    command = "run --edge-data gain --edge-data kind --set charged=rail --interpreted"
    status, out, err = cli(command, file, "--program", f"{__file__}:Tolls", "--report", tmp_path / "run.html")
    assert status == 0, err
    assert out.splitlines()[1:] == ["a\tb\t1.0\t\ttrue", "b\tc\t4.0\tb\tfalse"]


@pytest.mark.parametrize(
    "moment",
    [
        MAY,
        MAY.date(),
        np.datetime64(MAY, "D"),
        "2024-05-01",
        MAY.replace(tzinfo=UTC).astimezone(timezone.max),
    ],
    ids=repr,
)
def test_a_date_is_given_in_any_usual_form(graph, moment):
    class OnTime(vf.Program):
        due: date
        late: timedelta = timedelta(seconds=2)
        left = vf.EdgeInput(int, column="Left at")
        delay = vf.EdgeState(int)

        def compute(self, v):
            v.out_edges.delay[:] = v.out_edges.left - self.due + self.late
            v.vote_to_halt()

    assert vf.run(graph, OnTime(due=moment), interpreted=True).edges["b", "c"] == 2_000_000


def program(compute=lambda self, v: v.vote_to_halt(), **members):
    return type("Mine", (vf.Program,), {"value": vf.State(), "compute": compute, **members})()


@pytest.mark.parametrize(
    ("mistaken", "complaint"),
    [
        (program(time=vf.EdgeInput(int)), r"has 'gain', .* edge_data=\['time'\]"),
        (program(gain=vf.EdgeInput(int)), r"holds floats: declare Mine.gain as vf.EdgeInput\(float\)"),
        (program(gain=vf.EdgeInput(), simple=True), "merges repeated edges"),
        (program(target=vf.EdgeState()), "cannot declare 'target'"),
        (
            program(uses=vf.EdgeState(), along=lambda self, message, uses: message),
            "stays with the edge's source",
        ),
        (program(along=lambda self, message, weight, time: message, gain=vf.EdgeInput()), "declare time"),
        (program(along=lambda self, message, weight: None, direction="neighbors"), "use 'both'"),
        (program(lambda self, v: v.gain, gain=vf.EdgeInput()), r"write v.out_edges.gain"),
        (program(lambda self, v: v.in_edges.uses, uses=vf.EdgeState()), "belongs to an edge's source"),
        (program(lambda self, v: v.out_edges.gain.fill(0), gain=vf.EdgeInput()), "read-only"),
        (program(lambda self, v: v.remove_out_edge(v.out_degree)), "an edge that it does not have"),
        (program(lambda self, v: v.remove_in_edge(len(v.neighbors))), "does not follow removals"),
        (program(along=lambda self, message, gain: message * gain), r"declare gain = vf.EdgeInput"),
        (Tolls(charged="raod"), "which no edge has: there are road"),
    ],
)
def test_a_mistake_is_named(graph, mistaken, complaint):
    with pytest.raises(vf.VertexflowError, match=complaint):
        vf.run(graph, mistaken, interpreted=True, max_supersteps=2)


def test_a_checkpoint_is_refused_for_other_edge_data(graph, tmp_path):
    restless = program(lambda self, v: None, gain=vf.EdgeInput())
    options = {"checkpoint": tmp_path, "checkpoint_every": 1, "interpreted": True}
    with pytest.raises(vf.NotConverged):
        vf.run(graph, restless, max_supersteps=2, **options)
    other = vf.Graph.from_edges(list("aabc"), list("bbca"), edge_data={"gain": [-1.5, 2.0, 4.0, 0.5]})
    with pytest.raises(vf.InputError, match="edge data gain"):
        vf.run(other, restless, max_supersteps=4, **options)


class Thin(vf.Program):
    """In each of two supersteps, mark the out-edges and remove the first."""

    marks = vf.EdgeState(int, default=10)

    def compute(self, v):
        v.out_edges.marks[:] += 1
        if v.out_degree:
            v.remove_out_edge(0)
        if self.superstep:
            v.vote_to_halt()


class Hear(vf.Program):
    heard = vf.State(int)
    message = vf.Message(int, combine="sum")

    def compute(self, v):
        v.heard += v.message
        if self.superstep == 0:
            v.broadcast(1)
        v.vote_to_halt()


@pytest.mark.parametrize("cap", [1, 3, 5])
def test_phases_hand_on_state_and_removals_also_through_a_checkpoint(cap, tmp_path):
    _, sources, ends = random_pairs(2, 12, 120)
    graph = vf.Graph.from_edges(sources, ends)

    def run(**options):
        with vf.phases(graph, interpreted=True, checkpoint=tmp_path, **options) as phases:
            for phase in Thin(), Hear(), Thin():
                phases.run(phase)
            return phases.result()

    with pytest.raises(vf.NotConverged):
        run(workers=2, checkpoint_every=1, max_supersteps=cap)
    result = run(workers=3)
    assert result.stats["resumed_from"] == cap
    targets = [sorted({b for a, b in zip(sources, ends, strict=True) if a == vertex}) for vertex in range(12)]
    rows = [(a, b, 11 + min(at, 3), at < 4) for a in range(12) for at, b in enumerate(targets[a])]
    assert result.edges.to_list() == rows
    assert result.values.tolist() == [sum(b in own[2:] for own in targets) for b in range(12)]


class Burn(vf.Program):
    """Spread for three hops, and burn the first edge of each vertex on the way."""

    heat = vf.State(int)
    uses = vf.EdgeState(int)
    message = vf.Message(int, combine="sum")

    def compute(self, v):
        v.heat += v.message + v.in_degree + v.out_edges.uses.sum()
        v.out_edges.uses[:] += 1
        if v.out_degree and self.superstep < 3:
            v.remove_out_edge(0)
            v.broadcast(1)
        v.vote_to_halt()


@pytest.mark.parametrize("workers", [1, 2])
def test_each_local_run_begins_with_all_the_edges_as_new(workers):
    graph = vf.Graph.from_edges(*random_pairs(3, 600, 900)[1:], vertices=range(600))
    starts = [*range(20), *range(20)]
    with vf.Engine(graph, workers, np.arange(600) // 550 % workers) as engine:
        answers = engine.run_each(Burn(), starts, message=1, top=600, interpreted=True)
    for start in range(20):
        alone = vf.run(graph, Burn(), start={start: 1}, sparse=True, interpreted=True)
        assert dict(answers[start]) == alone.to_dict()


def test_a_check_finds_edge_state_that_depends_on_the_partition(graph):
    class Numbered(vf.Program):
        number = vf.EdgeState(int)
        count = vf.Scratch(int)

        def compute(self, v):
            self.count[0] += 1
            v.out_edges.number[0] = self.count[0]
            v.vote_to_halt()

    with pytest.raises(vf.CheckFailed, match=r"partition .* at the edge from"):
        vf.check(graph, Numbered())
