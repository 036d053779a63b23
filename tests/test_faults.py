"""Real signals at exact points of a run. Afterwards the result has the bits of an undisturbed one.

A `sitecustomize` module, which Python imports in every worker, sets the traps: the engine has no hooks.
"""

import json
import os
import signal

import numpy as np
import psutil
import pytest
from processes import VERTEXFLOW, assert_gone, finished, mpiexec, running, wait_until
from vertexflow.algorithms import pagerank

import vertexflow as vf
from vertexflow import generate

TRAP = """
import os, signal, sys, time

def spring():
    try:
        os.remove(os.path.join(FOLDER, sorted(os.listdir(FOLDER))[0]))
    except (IndexError, FileNotFoundError):
        return
    open(FOLDER + ".sprung", "w").close()
    os.kill(os.getpid(), signal.SIGKILL) if KILLS else time.sleep(600)

def trap(holder, name, call):
    original, calls = getattr(holder, name), []
    def trapped(*arguments):
        calls.append(name)
        if len(calls) == call:
            spring()
        return original(*arguments)
    setattr(holder, name, trapped)

if "cluster.process" in " ".join(sys.orig_argv) or {"PMI_RANK", "PMIX_RANK"} & set(os.environ):
    from vertexflow.system import files
    from vertexflow.runtime.superstep import supersteps
    from vertexflow.runtime.partition import topology
    from vertexflow.runtime.transport import shared_memory as transport
    from vertexflow.runtime.superstep import mail
    PLACE
"""
PLACES = {
    "importing": "spring()",
    "building the matrix": "trap(topology.Topology, 'matrix', 1)",
    "superstep": "trap(mail.Mail, 'route', 12)",
    "exchange": "trap(transport.SharedMemory, '_barrier', 31)",  # its batches are written, and nobody is told
    "writing a checkpoint": "trap(os, 'fsync', 5)",
    "after a checkpoint": "trap(files, 'sync_folder', 3)",
}


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """Make the first `times` workers that reach a place kill themselves there, or else stay there."""

    def set_trap(place, times=1, kills=True):
        folder = tmp_path / "trap"
        (folder / "charges").mkdir(parents=True)
        for charge in range(times):
            (folder / "charges" / str(charge)).touch()
        settings = f"FOLDER, KILLS = {str(folder / 'charges')!r}, {kills}"
        (folder / "sitecustomize.py").write_text(settings + TRAP.replace("PLACE", PLACES[place]))
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder))
        return (folder / "charges.sprung").exists

    return set_trap


@pytest.fixture(scope="module")
def graph():
    return generate.web(3000, urls=False)


@pytest.fixture(scope="module")
def undisturbed(graph):
    return pagerank(graph, workers=2)


@pytest.fixture(scope="module")
def store(graph, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "store"
    vf.partition(graph, path, 2)
    return path


@pytest.mark.parametrize(
    ("place", "saving"), [(place, True) for place in PLACES] + [("superstep", False), ("exchange", False)]
)
def test_a_killed_worker_changes_nothing(graph, undisturbed, trap, tmp_path, place, saving):
    trap(place)
    options = {"checkpoint": tmp_path / "saved", "checkpoint_every": 3} if saving else {}
    steps = []
    ranks = pagerank(graph, workers=2, on_superstep=lambda step: steps.append(step["superstep"]), **options)
    assert ranks.stats["recoveries"] == 1
    assert (ranks.stats["resumed_from"] > 0) == (saving and place not in ("importing", "building the matrix"))
    assert ranks.values.tobytes() == undisturbed.values.tobytes()
    assert ranks.stats["traffic"] == undisturbed.stats["traffic"]
    assert steps == list(range(ranks.stats["supersteps"]))


def test_a_worker_killed_between_runs_is_replaced(store, undisturbed):
    before = set(psutil.Process().children())
    with vf.Engine(vf.read_graph(store)) as engine:
        (set(psutil.Process().children()) - before).pop().kill()
        first, second = pagerank(engine), pagerank(engine)
    assert [first.stats["recoveries"], second.stats["recoveries"]] == [1, 0]
    assert first.values.tobytes() == second.values.tobytes() == undisturbed.values.tobytes()


@pytest.mark.parametrize(
    ("place", "where"), [("superstep", "in superstep 11"), ("importing", "outside a superstep")]
)
def test_gives_up_after_repeated_deaths_at_one_place(graph, trap, place, where):
    trap(place, times=50)
    before = set(psutil.Process().children())
    with pytest.raises(vf.RunError, match=f"killed by SIGKILL {where}. Giving up after 4 deaths"):
        pagerank(graph, workers=2)
    assert set(psutil.Process().children()) == before


def command_on(store, folder):
    files = [
        "--checkpoint",
        folder / "saved",
        "--output",
        folder / "ranks.csv",
        "--stats",
        folder / "stats.json",
    ]
    return [*VERTEXFLOW, "pagerank", store, "--checkpoint-every", 3, *files]


def assert_resumes(command, folder, undisturbed):
    assert not (folder / "ranks.csv").exists()
    status, _, error = finished(*command)
    assert (status, error.count("Resumed from a checkpoint")) == (0, 1)
    ids, scores = vf.read_id_table(folder / "ranks.csv")
    assert scores[np.argsort(ids)].tobytes() == undisturbed.values.tobytes()
    stats = json.loads((folder / "stats.json").read_text())
    assert (stats["resumed_from"], stats["traffic"]) == (9, undisturbed.stats["traffic"])


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, -15), (signal.SIGINT, 130)]
)
def test_the_same_command_resumes_after_the_parent_is_ended(store, undisturbed, trap, tmp_path, sent, status):
    is_sprung, command = trap("superstep", kills=False), command_on(store, tmp_path)
    with running(*command) as parent:
        wait_until(is_sprung)
        workers = parent.children()
        shared = {mapping.path for worker in workers for mapping in worker.memory_maps()}
        parent.send_signal(sent)
        assert parent.wait(5) == status
        assert len(workers) == 2
        assert_gone(workers)
        assert not any(os.path.exists(path) for path in shared if path.startswith(("/dev/shm", "/memfd")))
        assert "Traceback" not in parent.stderr.read()
    assert_resumes(command, tmp_path, undisturbed)


def test_a_lost_rank_ends_the_job_and_a_rerun_resumes(store, undisturbed, trap, tmp_path):
    trap("superstep")
    command = [*mpiexec(2), *command_on(store, tmp_path)]
    before = set(os.listdir("/dev/shm"))
    assert finished(*command)[0] != 0
    wait_until(lambda: set(os.listdir("/dev/shm")) <= before, 5)
    assert_resumes(command, tmp_path, undisturbed)
