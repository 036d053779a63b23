"""Resuming from any superstep gives the bits and the counts of an undisturbed run."""

import shutil
import tempfile
import types
import typing
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from strategies import cases
from vertexflow.algorithms import bfs, cdlp, hits, kcore, lcc, pagerank, personalized_pagerank, sssp, wcc

import vertexflow as vf
from vertexflow import generate


class Gossip(vf.Program):
    """Uncombined letters and broadcasts, vector state and aggregators, and vertices that halt."""

    heard = vf.State(float, size=2)
    message = vf.Message(float)
    seen = vf.Aggregator("sum", size=2, cumulative=True)

    def compute(self, v):
        for message in v.messages:
            v.heard[self.superstep % 2] += 0.3 * message + 1e-3 * self.seen.value[0]
            self.seen.add_at(v.index % 2, message)
        if self.superstep < 5 and (v.index + self.superstep) % 3 == 0:
            v.send((7 * v.index + 1) % self.num_vertices, v.heard[0] + 1)
            v.broadcast(v.heard[1] + 0.5)
        else:
            v.vote_to_halt()


ALGORITHMS = [
    lambda engine, **how: pagerank(engine, tol=1e-5, **how),
    lambda engine, **how: personalized_pagerank(engine, [0], epsilon=1e-3, **how),
    lambda engine, **how: bfs(engine, start=0, **how),
    lambda engine, **how: sssp(engine, start=0, **how),
    lambda engine, **how: cdlp(engine, iterations=3, **how),
    lambda engine, **how: hits(engine, tol=0.05, **how),
    lambda engine, **how: engine.run(Gossip(), **how),
    wcc,
    kcore,
    lcc,
]


def assert_same(found, expected):
    assert {name: values.tobytes() for name, values in found.fields.items()} == {
        name: values.tobytes() for name, values in expected.fields.items()
    }
    assert found.stats["traffic"] == expected.stats["traffic"]
    assert found.error_bound == expected.error_bound


@given(cases())
@settings(max_examples=10)
def test_resumes_from_every_superstep(case):
    with case.engine() as saving, case.engine() as resuming, tempfile.TemporaryDirectory() as scratch:
        expected = [run(saving) for run in ALGORITHMS]
        for cap in range(1, 14):
            # Taking turns leaves each run a workspace that has never seen the one it resumes.
            for number, (run, whole) in enumerate(zip(ALGORITHMS, expected, strict=True)):
                if cap < whole.stats["supersteps"]:
                    folder = Path(scratch, str(number))
                    with pytest.raises(vf.NotConverged):
                        run(saving, checkpoint=folder, checkpoint_every=1, max_supersteps=cap)
                    resumed = run(resuming, checkpoint=folder, checkpoint_every=10**6)
                    assert resumed.stats["resumed_from"] == cap
                    assert_same(resumed, whole)


@pytest.fixture(scope="module")
def graph():
    return generate.web(2000, urls=False)


def test_a_torn_checkpoint_falls_back_to_the_one_before(graph, tmp_path):
    with vf.Engine(graph, 2) as engine:
        whole = pagerank(engine, iterations=10, checkpoint=tmp_path, checkpoint_every=3)
        names = [f"superstep-00000{step}.worker-{worker}" for step in (6, 9) for worker in (0, 1)]
        assert sorted(path.name for path in tmp_path.iterdir()) == names

        def flip_a_bit(path):
            path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))

        for damage, name, resumed_from in [
            (lambda path: None, names[3], 9),
            (lambda path: path.write_bytes(path.read_bytes()[:5000]), names[3], 6),
            (Path.unlink, names[3], 6),
            (flip_a_bit, names[0], 0),
        ]:
            damage(tmp_path / name)
            again = pagerank(engine, iterations=10, checkpoint=tmp_path, checkpoint_every=100)
            assert again.stats["resumed_from"] == resumed_from
            assert_same(again, whole)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"damping": 0.9}, "other settings"),
        ({"seeds": {1: 1, 2: 2}}, "other settings"),
        ({"solver": "power"}, "another program"),
        ({"graph": generate.web(2000, seed=1, urls=False)}, "another graph"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(graph, tmp_path, change, cause):
    settings = {"graph": graph, "workers": 2, "seeds": [1, 2], "checkpoint": tmp_path, "checkpoint_every": 5}
    pagerank(**settings)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(vf.InputError, match=cause):
        pagerank(**settings | change)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_edited_program_is_refused(graph, tmp_path):
    def counting(step):
        class Count(vf.Program):
            total = vf.State(int)

            def compute(self, v):
                v.total += step
                if self.superstep == 3:
                    v.vote_to_halt()

        return Count()

    saving = {"checkpoint": tmp_path, "checkpoint_every": 1, "interpreted": True}
    vf.run(graph, counting(1), **saving)
    assert vf.run(graph, counting(1), **saving).stats["resumed_from"] == 3
    with pytest.raises(vf.InputError, match="another version of it"):
        vf.run(graph, counting(2), **saving)


EDITED = """
class Step(typing.NamedTuple):
    size: int = {default}
settings, limits = {{"scale": {scale}}}, types.SimpleNamespace(last={last})
class Count(vf.Program):
    scale: int = 1
    total = vf.State(int)
    def compute(self, v):
        v.total += self.scale * Step().size
    def master(self):
        self.scale = settings["scale"]
        if self.superstep == limits.last:
            self.stop()
"""


@pytest.mark.parametrize("edit", [{}, {"default": 2}, {"scale": 2}, {"last": 4}])
def test_a_program_is_known_by_what_it_does(graph, tmp_path, edit):
    def run(comment, **values):
        exec(comment + EDITED.format(**{"default": 1, "scale": 1, "last": 3} | values), scope := dict(names))
        return vf.run(graph, scope["Count"](), checkpoint=tmp_path, checkpoint_every=1, interpreted=True)

    names = {"__name__": "edited", "typing": typing, "types": types, "vf": vf}
    run("")
    if edit:
        with pytest.raises(vf.InputError, match="another version of it"):
            run("", **edit)
    else:
        assert run("# A comment moves every line.\n").stats["resumed_from"] == 3


def test_saves_by_the_clock_without_an_interval(graph, tmp_path):
    def stop_once_saved(step):
        if any(tmp_path.glob("superstep-*")):
            raise StopIteration

    with vf.Engine(graph, 2) as engine:
        with pytest.raises(StopIteration):
            pagerank(engine, iterations=10**7, checkpoint=tmp_path, on_superstep=stop_once_saved)
        shutil.rmtree(tmp_path)
        assert np.isclose(pagerank(engine, checkpoint=tmp_path).values.sum(), 1)


def test_bad_options_are_refused(graph, tmp_path):
    (tmp_path / "file").write_text("mine")
    for options, cause in [
        ({"checkpoint_every": 2}, "need a folder"),
        ({"checkpoint": tmp_path, "checkpoint_every": 0}, "at least 1"),
        ({"checkpoint": tmp_path / "file"}, "not a folder"),
    ]:
        with pytest.raises(vf.InputError, match=cause):
            pagerank(graph, **options)


def test_new_workers_agree_when_only_some_have_a_checkpoint(graph, tmp_path):
    before = set(psutil.Process().children())
    with vf.Engine(graph, 2) as engine:
        whole = pagerank(engine, iterations=10, checkpoint=tmp_path, checkpoint_every=3)
        for path in tmp_path.glob("*worker-1"):
            path.unlink()
        (set(psutil.Process().children()) - before).pop().kill()
        again = pagerank(engine, iterations=10, checkpoint=tmp_path, checkpoint_every=3)
    assert (again.stats["recoveries"], again.stats["resumed_from"]) == (1, 0)
    assert_same(again, whole)


@pytest.mark.parametrize("other", [{"workers": 1}, {"workers": 3, "partitioner": "hash"}, {"routing": "raw"}])
def test_resumes_under_another_partition(tmp_path, other):
    graph = generate.web(300, urls=False, weighted=True)
    with vf.Engine(graph, 2) as saving, vf.Engine(graph, **{"workers": 2} | other) as resuming:
        for number, run in enumerate(ALGORITHMS):
            whole, saved = run(saving), {"checkpoint": tmp_path / str(number), "checkpoint_every": 1}
            cap = min(9, whole.stats["supersteps"] - 1)
            with pytest.raises(vf.NotConverged):
                run(saving, max_supersteps=cap, **saved)
            resumed = run(resuming, **saved)
            assert resumed.stats["resumed_from"] == cap
            error = (whole.error_bound or 0) + (resumed.error_bound or 0)
            np.testing.assert_allclose(resumed.dense().values, whole.dense().values, 1e-9, error)


def test_max_iterations_may_change(graph, tmp_path):
    saved = {"checkpoint": tmp_path, "checkpoint_every": 1}
    with pytest.raises(vf.NotConverged):
        pagerank(graph, max_iterations=12, workers=2, **saved)
    resumed, whole = pagerank(graph, max_iterations=200, **saved), pagerank(graph)
    assert resumed.stats["resumed_from"] == 12
    assert np.abs(resumed.values - whole.values).sum() <= resumed.error_bound + whole.error_bound <= 2e-9


def test_fewer_iterations_do_not_resume_from_beyond_them(graph, tmp_path):
    pagerank(graph, iterations=8, checkpoint=tmp_path, checkpoint_every=4)
    for count, resumed_from in (7, 4), (2, 0):
        fewer = pagerank(graph, iterations=count, checkpoint=tmp_path, checkpoint_every=100)
        assert fewer.stats["resumed_from"] == resumed_from
        assert_same(fewer, pagerank(graph, iterations=count))


def test_one_run_at_a_time_uses_a_folder(graph, tmp_path):
    def intrude(step):
        with pytest.raises(vf.InputError, match="Another run is using"):
            bfs(graph, 0, checkpoint=tmp_path)
        raise StopIteration

    with pytest.raises(StopIteration):
        pagerank(graph, checkpoint=tmp_path, on_superstep=intrude)
    assert bfs(graph, 0, checkpoint=tmp_path)[0] == 0
