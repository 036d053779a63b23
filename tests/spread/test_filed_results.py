"""A large store's result waits in files, and gives what one in memory does."""

import os
import pickle

import numpy as np
import pytest

import vertexflow as vf
from vertexflow import algorithms, generate
from vertexflow.runtime.driver import placement
from vertexflow.spread import in_files
from vertexflow.store import graph as stored


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with vf.Engine(
        vf.partition(generate.web(300), tmp_path_factory.mktemp("filed") / "store", 2, "hash")
    ) as engine:
        yield engine


def make_large(monkeypatch):
    monkeypatch.setattr(in_files, "LEAST_VERTICES", 1)
    monkeypatch.setattr(stored, "_SPAN", 64)
    monkeypatch.setattr(placement, "_PIECE", 50)


@pytest.mark.parametrize("name", ["pagerank", "hits", "wcc", "scc", "cdlp", "bfs"])
def test_the_rows_are_the_same(name, engine, monkeypatch):
    ids = engine.graph.ids
    arguments = {"start": ids[7], "cutoff": 1, "paths": True} if name == "bfs" else {}
    expected = getattr(algorithms, name)(engine, **arguments)
    make_large(monkeypatch)
    found = getattr(algorithms, name)(engine, **arguments)
    assert isinstance(found, in_files.FiledResult) and not isinstance(expected, in_files.FiledResult)
    for top in 0, 12, None:
        assert found.to_polars(top).equals(expected.to_polars(top))
    assert found.top(3, among=ids[::9]) == expected.top(3, among=ids[::9])
    assert pickle.loads(pickle.dumps(found.values)).tolist() == expected.values.tolist()


def test_a_function_that_reaches_beyond_its_span_gets_all_the_rows(engine, monkeypatch):
    make_large(monkeypatch)
    ranks = algorithms.pagerank(engine)
    scores = ranks.values.copy()

    def doubled_backwards(part):
        part.values[:] *= 2
        return {"score": part.take(part.values, 299 - part.indices)}

    assert ranks.each_part(lambda part: len(part.indices)) == [64, 64, 64, 64, 44]
    assert np.array_equal(ranks.map_parts(doubled_backwards).values, 2 * scores[::-1])


def test_a_full_disk_does_not_lose_the_result(engine, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    expected = algorithms.pagerank(engine).to_dict()
    make_large(monkeypatch)
    monkeypatch.setattr(os, "posix_fallocate", full)
    assert algorithms.pagerank(engine).to_dict() == expected
