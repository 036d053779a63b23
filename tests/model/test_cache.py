"""The cache of compiled code: what it shares, what it prunes, and what it survives."""

import os
import subprocess
import sys
import time

import pytest

import vertexflow as vf
from vertexflow.compile import cache, linker
from vertexflow.compile.pipeline import Pipeline

GRAPH = vf.Graph.from_edges([0, 1], [1, 0])
SOURCE = """
class Mine(vf.Program):
    FIELD = vf.State(float)
    message = vf.Message(float, combine="sum")
    def half(self, x):
        return x / 2
    def compute(self, v):
        v.FIELD = self.half(v.message)
        if self.superstep:
            v.vote_to_halt()
        else:
            v.broadcast(NUMBER)
"""


def test_an_edit_or_a_new_program_compiles_only_its_own_code(monkeypatch):
    compiled, linked = [], []
    compile_extra, link = Pipeline.compile_extra, linker.linked
    monkeypatch.setattr(Pipeline, "compile_extra", lambda s, f: compiled.append(f) or compile_extra(s, f))
    monkeypatch.setattr(linker, "linked", lambda *given: linked.append(given) or link(*given))

    def run(field):
        number = float(int.from_bytes(os.urandom(6)))
        exec(SOURCE.replace("FIELD", field).replace("NUMBER", str(number)), scope := {"vf": vf})
        compiled.clear()
        linked.clear()
        assert vf.run(GRAPH, scope["Mine"]()).values.tolist() == [number / 2] * 2
        return [function.__name__ for function in compiled], len(linked)

    run("x")
    assert run("x") == (["compute"], 1)
    assert run("renamed") == (["compute"], 1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VERTEXFLOW_CACHE", str(tmp_path))
    return tmp_path


def test_old_and_surplus_entries_are_pruned_and_other_files_are_not(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    days_idle = {"a" * 64: 1, "b" * 64: 2, "c" * 64: 3, "d" * 64: 31, "notes.txt": 400}
    for name, days in days_idle.items():
        (folder / name).write_bytes(bytes(1000 if days < 30 else 0))
        os.utime(folder / name, (time.time() - days * 86400,) * 2)
    with cache.entry("new") as entry:
        entry.store(1)
    assert [name[0] for name in days_idle if (folder / name).exists()] == ["a", "b", "n"]


def test_using_an_entry_keeps_it_and_a_torn_one_counts_as_missing(folder):
    with cache.entry("facts") as entry:
        entry.store([1, b"code"])
    [path] = folder.iterdir()
    os.utime(path, (0, 0))
    with cache.entry("facts") as entry:
        assert entry.value == [1, b"code"]
    assert path.stat().st_mtime > time.time() - 3600
    path.write_bytes(path.read_bytes()[:-1])
    with cache.entry("facts") as entry:
        assert entry.value is None


def test_without_a_folder_entries_last_for_the_process(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("VERTEXFLOW_CACHE", str(folder / "file" / "cache"))
    with cache.entry("facts") as entry:
        entry.store(1)
    with cache.entry("facts") as entry:
        assert entry.value == 1


def test_numbas_own_settings_change_nothing():
    script = """if True:
        import os, numpy as np, vertexflow as vf
        NEW = int.from_bytes(os.urandom(6))
        class Mine(vf.Program):
            at: int = 0
            pair = vf.State(int, size=2)
            def compute(self, v):
                v.pair[self.at] = {1: NEW}[1] - NEW + np.sort(np.array([9, 7]))[0]
                v.vote_to_halt()
        graph = vf.Graph.from_edges([0], [1])
        print(vf.run(graph, Mine()).values[0, 0], vf.kernel(lambda x: x + NEW)(1) - NEW)
        try:
            vf.run(graph, Mine(at=2))
        except vf.RunError as error:
            import numba
            print("IndexError" in str(error), numba.config.DISABLE_JIT)
    """
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_BOUNDSCHECK": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == ["7", "1", "True", "1"]
