"""The scripts that test_spread_results.py runs under mpiexec: `python on_ranks.py NAME FOLDER`."""

import dataclasses
import os
import pickle
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from mpi4py import MPI

import vertexflow as vf
from vertexflow import algorithms, generate
from vertexflow.runtime.transport.shelf import shelf
from vertexflow.spread import saving

NAME, FOLDER = sys.argv[1], Path(sys.argv[2])
RANK, RANKS = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size


def is_gathered(result):
    return "fields" in vars(result)


class Given(vf.Program):
    value = vf.State(float)
    other = vf.State(vf.VertexIndex)
    pair = vf.State(np.int32, size=2)

    def compute(self, v):
        v.other = v.index if v.index % 3 == 0 else -1  # so that some parts have only ids, and some none
        v.pair[1] = v.index
        v.vote_to_halt()


def every_view():
    """A spread result against a plain one of the same values, with ties, NaN and an empty rank."""
    random, count = np.random.default_rng(1), 200
    for at, order in enumerate(["descending", "ascending", "id"] * 2):
        ids = [f"v{i:03}" for i in range(count)] if at % 2 else list(range(5, 5 + 7 * count, 7))
        graph = vf.Graph.from_edges(ids, ids[::-1])
        values = random.choice([0.0, -0.0, 1.5, np.inf, np.nan, *random.random(20 * (at % 3))], count)
        owners = np.arange(count) % 3 if at < 3 else random.integers(1, 3, count)
        program = type("Given", (Given,), {"order": order})(value=values)
        plain = vf.run(graph, program, workers=1, interpreted=True)
        spread = vf.run(graph, program, partitioner=owners, interpreted=True)
        if at % RANKS == RANK:
            some = ids[3::11]
            for k in 0, 1, 7, 150:
                assert repr(spread.top(k)) == repr(plain.top(k))
                assert repr(spread.top(k, among=some)) == repr(plain.top(k, among=some))
                assert spread.to_polars(k).equals(plain.to_polars(k))
            assert repr([spread[one] for one in some]) == repr([plain[one] for one in some])
            assert (repr(spread), len(spread), ids[4] in spread) == (repr(plain), count, True)
            assert spread.get("nobody", 7) == 7
            with pytest.raises(vf.InputError, match="must not be negative"):
                spread.top(-1)
        spread.save_parts(path := FOLDER / "table.parquet")
        assert not is_gathered(spread)
        parts = [pl.read_parquet(file) for file in sorted(path.iterdir())]
        assert pl.concat(parts).equals(plain.to_polars())
        assert len(parts) == RANKS and max(map(len, parts)) < 1.2 * count / RANKS
        for copy in pickle.loads(pickle.dumps(spread)), dataclasses.replace(spread), spread:
            assert copy.to_polars().equals(plain.to_polars())
        spread.values[:] = np.arange(count)
        assert spread.map_parts(lambda part: {"twice": 2 * part.values})[ids[9]] == 18


def built_ins():
    """None gathers, and each gives the bits that the test found with as many processes."""
    graph = vf.read_graph(FOLDER / "store")
    with vf.Engine(graph) as engine:
        for name, arguments, expected in pickle.loads((FOLDER / "expected").read_bytes()):
            result = getattr(algorithms, name)(engine, **arguments)
            assert result.to_polars(5).equals(expected.head(5)) and not is_gathered(result), name
            assert result.to_polars().equals(expected), name


def long_paths():
    """Components that are named through other ranks' vertices, and a path that crosses them."""
    order = np.random.default_rng(2).permutation(1500)
    edges = [(int(order[at]), int(order[at + 1])) for at in range(1499) if at not in (700, 1400, 1402)]
    graph = vf.Graph.from_edges(*zip(*edges, strict=True))
    with vf.Engine(graph, partitioner="hash") as engine:
        labels, hops = algorithms.wcc(engine), algorithms.bfs(engine, edges[0][0], cutoff=30, paths=True)
    assert hops.path(order[20]) == order[:21].tolist() and hops.path(order[40]) == []
    assert not is_gathered(labels) and not is_gathered(hops)
    assert labels.to_dict() == {v: min(c) for c in nx.connected_components(nx.Graph(edges)) for v in c}


def first_rank_only():
    """The manual's script. The others drop the result, and then sleep, wait in MPI, or exit."""
    graph = vf.read_graph(FOLDER / "store")
    ranks = algorithms.pagerank(graph)
    if RANK:
        del ranks
    for _ in range(4):
        algorithms.pagerank(graph, damping=0.5)
    assert len(shelf()._values) <= 4  # of ten
    if RANK == 0:
        assert len(ranks.top(3)) == 3
        (FOLDER / "asked").touch()
    while RANK == 1 and not (FOLDER / "asked").exists():
        time.sleep(0.01)
    MPI.COMM_WORLD.Barrier()
    if RANK == 0:
        with pytest.raises(vf.RunError, match="has exited"):
            algorithms.pagerank(graph)
        ranks.save(FOLDER / "ranks.parquet")


def finalizing():
    ranks = algorithms.pagerank(vf.read_graph(FOLDER / "store"))
    if RANK == 0:
        ranks.save(FOLDER / "ranks.parquet")
    MPI.Finalize()
    if RANK == 1:
        with pytest.raises(vf.RunError, match="Read its `values` before"):
            ranks.top(1)


def without_threads():
    ranks = algorithms.pagerank(vf.read_graph(FOLDER / "store"))
    assert is_gathered(ranks)
    ranks.save_parts(FOLDER / "ranks.parquet")


def troubled_disks():
    path = FOLDER / "table.parquet"
    hops = algorithms.bfs(generate.grid(100), 0, workers=RANKS, interpreted=True)
    # The last rank is as on a machine with a disk of its own.
    with pytest.MonkeyPatch.context() as patch:
        if RANK == RANKS - 1:
            patch.setattr(Path, "is_dir", lambda _: False)
            patch.setattr(saving, "write_part", None)
        hops.save_parts(path)
    assert len(os.listdir(path)) == RANKS and pl.read_parquet(path).equals(hops.to_polars())

    def full(*_):
        raise OSError(28, "No space left on device")

    doubled = hops.map_parts(lambda part: {"distance": 2 * part.values})
    with pytest.MonkeyPatch.context() as patch, pytest.raises(vf.RunError, match=r"table\.parquet: No space"):
        if RANK == 1:
            patch.setattr(os, "fsync", full)
        doubled.save_parts(path)
    MPI.COMM_WORLD.Barrier()
    assert pl.read_parquet(path).equals(hops.to_polars()) and os.listdir(FOLDER) == [path.name]
    with pytest.raises((ZeroDivisionError, vf.RunError), match="by zero"):
        hops.map_parts(lambda part: {"value": part.take(part.values, part.indices + 0 // (RANK - 1))})


try:
    globals()[NAME]()
except BaseException:
    sys.excepthook(*sys.exc_info())
    sys.stderr.flush()
    MPI.COMM_WORLD.Abort(1)  # the others may be waiting in a barrier
