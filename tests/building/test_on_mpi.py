"""Real ranks build one process's store, end together on an error, and lose nothing when killed."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from processes import VERTEXFLOW, finished, mpiexec
from thread_ranks import contents

import vertexflow as vf
from vertexflow import generate


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    """A file of several blocks, with URLs and weights."""
    path = tmp_path_factory.mktemp("links") / "links.csv"
    generate.edges("web", 8000, weighted=True).to_polars().write_csv(path)
    return path


def test_four_ranks_build_the_store_of_one_process(cli, links, tmp_path):
    summary = cli("partition --workers 4", links, "--output", store := tmp_path / "store")[2].splitlines()[
        -3:
    ]
    expected = contents(store)
    shutil.rmtree(store)
    status, output, error = finished(*mpiexec(4), *VERTEXFLOW, "partition", links, "--output", store)
    assert (status, output, error.splitlines()[-3:], error.count("Wrote")) == (0, "", summary, 1)
    assert (contents(store), os.listdir(tmp_path)) == (expected, ["store"])


def test_a_run_on_a_plain_file_shares_the_reading_and_leaves_nothing(cli, links, tmp_path):
    _, rows, _ = cli("pagerank --workers 3", links, "--stats", tmp_path / "local.json")
    (scratch := tmp_path / "scratch").mkdir()
    alone = (
        "import sys, vertexflow.cli, vertexflow as vf; vf.read_graph = None; sys.exit(vertexflow.cli.main())"
    )
    words = sys.executable, "-c", alone, "pagerank", links, "--stats", tmp_path / "mpi.json"
    assert finished(*mpiexec(3), *words, TMPDIR=str(scratch))[:2] == (0, rows)
    local, ranks = (json.loads((tmp_path / name).read_text()) for name in ("local.json", "mpi.json"))
    assert (ranks["traffic"], list(scratch.glob(".vertexflow*"))) == (local["traffic"], [])


def test_a_run_on_a_plain_file_resumes_a_checkpoint_of_version_1(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/version-1-uneven.zip", tmp_path)
    words = "wcc", tmp_path / "range.csv", "--checkpoint", tmp_path / "range-wcc"
    status, _, error = finished(*mpiexec(3), *VERTEXFLOW, *words)
    assert status == 0 and "Resumed from a checkpoint after 2" in error, error


def test_a_bad_row_on_the_last_rank_is_named_once(links, tmp_path):
    (bad := tmp_path / "bad.csv").write_bytes(text := links.read_bytes() + b"a,b,-1\n")
    status, _, error = finished(*mpiexec(3), *VERTEXFLOW, "partition", bad, "--output", tmp_path / "store")
    assert (status, error.count("Error"), os.listdir(tmp_path)) == (2, 1, ["bad.csv"])
    assert f"line {len(text.splitlines())}: the weight '-1' is negative" in error


SCRIPT = """
import sys
from mpi4py import MPI
import vertexflow as vf

links, folder = sys.argv[1:]
vf.partition(links, f"{folder}/by_ldg", 3, "ldg", together=True)
vf.partition(vf.read_graph(links), f"{folder}/of_graph", together=True)
if MPI.COMM_WORLD.rank == 1:
    vf.partition(links, f"{folder}/by_one", 2)
MPI.COMM_WORLD.Barrier()
try:
    vf.partition(links, f"{folder}/store", undirected=MPI.COMM_WORLD.rank == 1, together=True)
except vf.InputError as error:
    print(error)
"""


def test_a_script_may_give_any_graph_or_partitioner_but_not_differing_calls(links, tmp_path):
    status, output, error = finished(*mpiexec(2), sys.executable, "-c", SCRIPT, links, tmp_path)
    assert (status, output.count("different files or options")) == (0, 2), error
    for name, options in {"by_ldg": (3, "ldg"), "of_graph": (2,), "by_one": (2,)}.items():
        vf.partition(links, tmp_path / "alone", *options)
        assert contents(tmp_path / name) == contents(tmp_path / "alone")


KILLED = """
import os, signal, sys
from mpi4py import MPI
import vertexflow as vf

from vertexflow.store import shards

def die(*_, **__):
    open(sys.argv[1] + ".killed-" + sys.argv[3], "w").close()
    os.kill(os.getpid(), signal.SIGKILL)

def progress(stage):
    if MPI.COMM_WORLD.rank == int(sys.argv[3]) and stage.startswith("Writing"):
        shards.write_shard = die

vf.partition(*sys.argv[1:3], progress=progress, together=True)
"""


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_leaves_the_older_store_whole(links, tmp_path, victim):
    vf.partition(generate.grid(100), store := tmp_path / "store", 3)
    older = contents(store)
    assert finished(*mpiexec(2), sys.executable, "-c", KILLED, links, store, victim)[0] != 0
    assert Path(f"{links}.killed-{victim}").exists() and contents(store) == older
    if victim == 0:  # it could not clean up, so the next build does
        assert (tmp_path / ".store.vertexflow-partial/new/vertices.bin").exists()
    assert vf.partition(links, store, 2).num_vertices == 8000 and os.listdir(tmp_path) == ["store"]
