"""Under mpiexec a result stays on its ranks, and gives what a whole one would."""

import math
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from processes import VERTEXFLOW, finished, mpiexec
from vertexflow.algorithms.sums import total

import vertexflow as vf
from vertexflow import algorithms, generate


def on_ranks(name, folder):
    status, _, error = finished(
        *mpiexec(3), sys.executable, Path(__file__).with_name("on_ranks.py"), name, folder
    )
    assert (status, error) == (0, ""), error


@pytest.fixture
def store(tmp_path):
    return vf.partition(generate.web(300, weighted=True), tmp_path / "store", 3, "hash")


@pytest.mark.parametrize("name", ["every_view", "long_paths", "troubled_disks"])
def test_a_script(name, tmp_path):
    on_ranks(name, tmp_path)


@pytest.mark.parametrize("name", ["first_rank_only", "finalizing", "without_threads"])
def test_a_script_saves_the_whole_ranking(name, store, tmp_path, monkeypatch):
    if name == "without_threads":
        monkeypatch.setenv("MPI4PY_RC_THREAD_LEVEL", "single")
    on_ranks(name, tmp_path)
    assert pl.read_parquet(tmp_path / "ranks.parquet").equals(algorithms.pagerank(store).to_polars())


def test_built_ins_gather_nothing_and_give_the_bits_of_one_machine(store, tmp_path):
    calls = {name: {} for name in ("pagerank", "wcc", "scc", "hits", "eigenvector", "kcore", "lcc", "cdlp")}
    calls |= {"katz": {"alpha": 1e-4}, "sssp": {"start": store.ids[0]}, "betweenness": {"samples": 2}}
    with vf.Engine(store) as engine:
        expected = [
            (name, how, getattr(algorithms, name)(engine, **how).to_polars()) for name, how in calls.items()
        ]
    (tmp_path / "expected").write_bytes(pickle.dumps(expected))
    on_ranks("built_ins", tmp_path)


def test_a_command_writes_a_part_from_each_rank(cli, store, tmp_path):
    output, command = tmp_path / "ranks.parquet", ["pagerank", tmp_path / "store"]
    assert cli(*command, "--output", output)[0] == 0
    expected = pl.read_parquet(output)
    status, _, error = finished(*mpiexec(3), *VERTEXFLOW, *command, "--output", output)
    assert (status, error.count("Wrote 300 rows"), len(list(output.iterdir()))) == (0, 1, 3), error
    assert pl.read_parquet(output).equals(expected)
    assert pd.read_parquet(output).equals(expected.to_pandas())

    status, _, error = cli(*command, "--warm-start", output, "--labels", output, "--top", 1)
    assert status == 0 and "100.0% of the vertices matched" in error
    assert "would overwrite an input" in cli(*command, "--seed-weights", output, "--output", output)[2]
    assert cli(*command, "--warm-start", output, "--output", output)[0] == 0
    assert output.is_file() and len(pl.read_parquet(output)) == 300
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ranks.parquet", "store"]


@pytest.mark.parametrize("method", ["save", "save_parts"])
def test_only_a_folder_of_our_parts_is_replaced(method, tmp_path):
    result, path = vf.Result(generate.grid(4), {"value": np.arange(4)}, {}), tmp_path / "table.parquet"
    result.save(path)
    path.chmod(0o600)
    result.save_parts(path)
    assert [file.stat().st_mode & 0o777 for file in path.iterdir()] == [0o600]
    (path / "part-00000.parquet").write_text("another tool's")
    with pytest.raises(vf.InputError, match="it is a folder"):
        getattr(result, method)(path)
    assert len(list(path.iterdir())) == 2


class InParts(vf.Result):
    def each_part(self, function):
        return [function(vf.Part({"": part})) for part in np.array_split(self._main[::-1], 3)]


@given(st.lists(st.floats(0, 1), min_size=1), st.sampled_from([1e-320, 1e-200, 1, 1e300]))
def test_a_total_is_accurate_and_the_same_in_any_parts(terms, scale):
    fields = {"": np.array(terms) * scale}
    whole, divided = (
        total(kind(None, fields, {}), lambda part: part.values) for kind in (vf.Result, InParts)
    )
    assert whole == divided == pytest.approx(math.fsum(fields[""]), rel=3e-16, abs=0)
