"""Pulling by tiles. The tests shrink the cache that tiles are cut for, so that small graphs outgrow it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from programs import restless
from strategies import cases
from test_against_simulator import examples, random_case, seeds, try_program, two_engines
from vertexflow.algorithms import pagerank

import vertexflow as vf
from vertexflow.runtime.driver import memory
from vertexflow.runtime.partition.tiles import Tiling
from vertexflow.runtime.superstep import partials
from vertexflow.system import machine

KINDS = ["sums", "least", "records"]
ALWAYS = Tiling(cache_bytes=128, least_band_bytes=48, block_bits=3, always=True)
SMALL_CACHE = Tiling(cache_bytes=2**17, least_band_bytes=2**16, block_bits=8)


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(memory, "TILING", ALWAYS)


@pytest.fixture
def decisions(monkeypatch):
    """Whether a worker in this process cut tiles, each time that it considered them."""
    made, cut_tiles = [], partials.cut_tiles

    def noting(matrix, rows, *rest):
        tiles = cut_tiles(matrix, rows, *rest)
        made.extend([tiles is not None] if rows else [])
        return tiles

    monkeypatch.setattr(partials, "cut_tiles", noting)
    return made


def scattered(size=2**15, reach=2**15):
    """Each vertex has 16 links, to any of the next `reach` vertices."""
    sources = np.arange(size).repeat(16)
    targets = (sources + np.random.default_rng(0).integers(reach, size=len(sources))) % size
    return vf.Graph.from_edges(sources, targets)


def broadcasting(random, kind, has_along=False):
    """A random program that broadcasts, and has `along` at least if that is asked for."""
    while True:
        drawn = restless(random, kind)
        if "broadcast" in drawn.source and (not has_along or "def along" in drawn.source):
            return drawn


class Heard(vf.Program):
    value = vf.State(float)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        if self.superstep:
            v.value = v.message
            v.vote_to_halt()
        else:
            v.broadcast(v.value)


@given(case=cases(), seed=seeds)
@examples(0.2)
def test_interpreted_programs_agree_with_the_simulator(always, case, seed):
    random = np.random.default_rng(seed)
    with two_engines(random, case) as engines:
        for kind in KINDS:
            try_program(random, case, engines, broadcasting(random, kind), interpreted=True, runs=3)


@pytest.mark.parametrize("kind", KINDS)
def test_compiled_programs_agree_with_the_simulator_on_long_rows(always, decisions, kind):
    random = np.random.default_rng([*kind.encode()])
    drawn = broadcasting(random, kind, has_along=kind != "least")
    for workers in 1, 2:
        case = random_case(random, 40, 1500, workers)
        case = replace(case, weights=random.choice([0, 0.25, 1, 7], len(case.edges)).tolist())
        assert case.graph().in_degree.max() > 64
        with two_engines(random, case) as engines:
            try_program(random, case, engines, drawn, interpreted=False, runs=6)
    assert any(decisions)


@pytest.mark.parametrize("length", [70, 5_000, 200_000])
def test_a_sum_stays_within_its_roundings(always, decisions, length):
    """Added one by one, each of these terms would be lost against the first."""
    values = np.r_[1.0, np.full(length - 1, 0.99 * 2.0**-53)]
    star = vf.Graph.from_edges(np.arange(length), np.zeros(length, int))
    found = vf.run(star, Heard(value=values), workers=1).values[0]
    assert decisions == [True]
    assert abs(found - math.fsum(values)) <= vf.sum_roundings(length) * 2.0**-53


@pytest.mark.parametrize(
    ("size", "reach", "tiled"), [(2**15, 2**15, [True]), (2**15, 2**10, [False]), (2**14, 2**14, [])]
)
def test_only_a_large_graph_without_locality_is_tiled(monkeypatch, decisions, size, reach, tiled):
    monkeypatch.setattr(memory, "TILING", SMALL_CACHE)
    pagerank(scattered(size, reach), workers=1, iterations=2)
    assert decisions == tiled


@pytest.mark.parametrize("workers", [1, 2])
def test_ranks_repeat_to_the_bit_on_a_warm_engine_and_after_a_resume(monkeypatch, tmp_path, workers):
    graph = scattered(2**16, 2**16)
    plain = pagerank(graph, workers=workers, iterations=6).values
    monkeypatch.setattr(memory, "TILING", SMALL_CACHE)
    with vf.Engine(graph, workers) as engine:
        first, warm = (pagerank(engine, iterations=6).values for _ in range(2))
    pagerank(graph, workers=workers, iterations=3, checkpoint=tmp_path, checkpoint_every=1)
    resumed = pagerank(graph, workers=workers, iterations=6, checkpoint=tmp_path)
    assert resumed.stats["resumed_from"]
    assert first.tobytes() == warm.tobytes() == resumed.values.tobytes()
    assert 0 < np.abs(first - plain).sum() < 1e-15  # tiles add in another order


def test_a_run_goes_without_tiles_that_would_not_fit(monkeypatch, decisions):
    graph = scattered()
    monkeypatch.setattr(memory, "TILING", SMALL_CACHE)
    with vf.Engine(graph, 1) as engine:
        monkeypatch.setattr(memory, "_WORTH_ASKING", 0)
        room = 100 * graph.num_vertices + 5 * graph.num_edges  # for the run, which might push, and no more
        monkeypatch.setattr(machine, "available_memory", lambda: room)
        assert (engine.run(Heard(value=np.ones(graph.num_vertices))).values == graph.in_degree).all()
    assert not decisions
