"""At each of a machine's limits a command works, or names the cause and loses nothing."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from processes import VERTEXFLOW, finished
from vertexflow.algorithms import pagerank

import vertexflow as vf
from vertexflow import generate
from vertexflow.runtime.driver import memory
from vertexflow.runtime.transport import wire
from vertexflow.system import machine

COMMAND = shlex.join(VERTEXFLOW)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "links.csv"
    generate.edges("web", 20_000, urls=False).to_polars().write_csv(path)
    return path


@pytest.fixture
def with_own_mounts():
    """Run a shell script in a mount namespace of its own."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run(shlex.join([*unshare, "mount -t tmpfs none /dev/shm"]), shell=True).returncode:
        pytest.skip("needs mount namespaces")
    return lambda script, **environment: finished(*unshare, script, **environment)


def test_a_full_disk(with_own_mounts, file, tmp_path):
    small = file.with_name("small.csv")
    small.write_text("source,target\n1,2\n")
    script = f"""
        mount -t tmpfs -o size=1500k none {tmp_path} && cd {tmp_path}
        {COMMAND} partition {small} --workers 2 --output store
        {COMMAND} partition {file} --workers 2 --output store; echo $?
        {COMMAND} wcc store; ls -A
        run="{COMMAND} pagerank {file} --workers 2 --iterations 9 --checkpoint saved --checkpoint-every 2"
        $run; echo $?
        mount -o remount,size=20m {tmp_path} && $run > /dev/null; echo $?
    """
    _, output, error = with_own_mounts(script)
    assert output.split() == ["1", "vertex", "component", "1", "1", "2", "1", "store", "1", "0"]
    assert "cannot write the store store: No space left on device" in error
    assert "Cannot save a checkpoint" in error
    assert "No space left on device. The one after 2 supersteps is kept" in error
    assert "Resumed from a checkpoint" in error


def test_a_tiny_dev_shm_and_a_read_only_install(with_own_mounts, cli, file):
    expected, install = cli("pagerank --workers 2 --iterations 3", file)[1], Path(vf.__file__).parents[1]
    script = f"""
        mount -t tmpfs -o size=4k none /dev/shm && mount --bind -o ro {install} {install} || exit
        {COMMAND} pagerank {file} --workers 2 --iterations 3
    """
    assert with_own_mounts(script, VERTEXFLOW_CACHE=str(install / "cache"))[:2] == (0, expected)


@pytest.mark.parametrize(
    ("limit", "command", "status", "said"),
    [
        ("-Sn 32", "wcc --workers 8", 0, "on 8 workers"),
        ("-n 32", "wcc --workers 8", 1, "open files, and the limit is 32. Raise it (ulimit -n)"),
        ("-f 100", "wcc --workers 2", 1, "(ulimit -f)"),
        ("-d 4000000", "cdlp --workers 2", 0, "on 2 workers"),
    ],
)
def test_ulimits(file, limit, command, status, said):
    found, _, error = finished("sh", "-c", f"ulimit {limit} && exec {COMMAND} {command} {file}")
    assert (found, said in error, "Traceback" in error) == (status, True, False), error


def test_sixty_four_workers(file):
    graph = vf.read_graph(file)
    many, one = (pagerank(graph, iterations=3, workers=workers, partitioner="hash") for workers in (64, 1))
    assert np.abs(many.values - one.values).sum() < 1e-14


def test_a_long_array_travels_in_pieces(monkeypatch):
    monkeypatch.setattr(wire, "PIECE_BYTES", 24)
    header, (raw,) = wire.decode(wire.encode("head", [np.arange(10.0)]))
    assert (header, np.frombuffer(raw).tolist()) == ("head", list(range(10)))


class Wide(vf.Program):
    state = vf.State(float, size=10**8)

    def compute(self, v):
        v.vote_to_halt()


def test_a_run_that_cannot_fit_is_refused_with_the_figures(file):
    with vf.Engine(vf.read_graph(file), 2) as engine:
        assert not engine.fits(Wide())
        with pytest.raises(
            vf.InputError, match=r"needs about 48,000\.\d\d GB more memory, and .* GB is free"
        ):
            engine.run(Wide(), interpreted=True)
        assert pagerank(engine).stats["converged"]


def test_short_memory_refuses_an_engine_or_drops_the_solvers_history(file, monkeypatch):
    graph = vf.read_graph(file)
    monkeypatch.setattr(memory, "_WORTH_ASKING", 0)
    monkeypatch.setattr(machine, "available_memory", lambda: 2 * 10**6)
    with pytest.raises(vf.InputError, match=r"Starting 4 workers .* use fewer workers, or run from a store"):
        vf.Engine(graph, 4)
    with vf.Engine(graph, 1) as engine:
        monkeypatch.setattr(machine, "available_memory", lambda: 45 * graph.num_vertices)
        ranks = pagerank(engine)
        assert "memory is short" in ranks.notes[0]
        assert ranks.values.tobytes() == pagerank(engine, solver="power").values.tobytes()


@pytest.mark.parametrize("version", [1, 2])
def test_the_tightest_of_nested_cgroups_counts(tmp_path, monkeypatch, version):
    """As a batch system nests them: the job has the limits, and its task has looser ones or none."""
    files = {
        1: {
            "memberships": "5:memory:/job/task\n4:cpu,cpuacct:/job/task\n3:cpuset:/other\n",
            "memory/job/memory.limit_in_bytes": "3000",
            "memory/job/memory.stat": "rss 1\ntotal_rss 700\ntotal_cache 900\n",
            "memory/job/task/memory.limit_in_bytes": "9000",
            "cpu,cpuacct/job/cpu.cfs_quota_us": "250000",
            "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            "cpu,cpuacct/job/task/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/job/task/cpu.cfs_period_us": "100000",
        },
        2: {
            "memberships": "0::/job/task\n",
            "job/memory.max": "3000",
            "job/memory.stat": "anon 500\nfile 900\nshmem 200\n",
            "job/task/memory.max": "max",
            "job/cpu.max": "250000 100000",
            "job/task/cpu.max": "max 100000",
        },
    }
    for name, text in files[version].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine, "_cpu_quotas", machine._cpu_quotas.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))
    assert (machine.available_cpus(), machine.available_memory()) == (3, 2300)


def test_the_estimate_covers_turned_and_pushed_edges(file, monkeypatch):
    class Pulling(vf.Program):
        heard = vf.State(float)
        message = vf.Message(float, combine="sum")

        def compute(self, v):
            v.broadcast(1.0)

    class Turning(Pulling):
        def master(self):
            self.direction = "in"

    class Pushing(Pulling):
        def compute(self, v):
            v.broadcast(1.0)
            v.vote_to_halt()

    graph = vf.read_graph(file)
    monkeypatch.setattr(memory, "_WORTH_ASKING", 0)
    with vf.Engine(graph, 1) as engine:
        room = 36 * graph.num_vertices + 2 * graph.num_edges  # for the fields, and half a copy of the edges
        monkeypatch.setattr(machine, "available_memory", lambda: room)
        assert [engine.fits(kind()) for kind in (Pulling, Turning, Pushing)] == [True, False, False]
        room += 30 * graph.num_vertices + 3 * graph.num_edges
        assert engine.fits(Turning()) and engine.fits(Pushing())
