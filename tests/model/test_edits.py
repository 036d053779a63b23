"""An edited program, helper or constant never runs stale code: with live workers, or from the disk cache."""

import importlib
import os
import subprocess
import sys

import pytest

import vertexflow as vf

HELPERS = """\
import numpy as np
SCALE, TABLE = 100, np.array([1000])
def tens(default=10):
    return default
"""
PROGRAM = """\
import vertexflow as vf
import edited_helpers as helpers
from edited_helpers import tens
BONUSES = [0]
class Mine(vf.Program):
    bonus: int = 0
    value = vf.State(int)
    def compute(self, v):
        v.value = 1 + tens() + helpers.SCALE + helpers.TABLE[0] + self.bonus
    def master(self):
        self.bonus = sum(BONUSES)
        if self.superstep:
            self.stop()
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python's own cache misses an edit within a second
    (tmp_path / "edited_helpers.py").write_text(HELPERS)
    (tmp_path / "edited_program.py").write_text(PROGRAM)

    def replace(name, old, new):
        path = tmp_path / f"edited_{name}.py"
        path.write_text(path.read_text().replace(old, new))

    yield replace
    for name in "edited_helpers", "edited_program":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("workers", [1, 2])
def test_edits_reach_a_running_engine(edit, workers, interpreted):
    program, helpers = map(importlib.import_module, ("edited_program", "edited_helpers"))
    with vf.Engine(vf.Graph.from_edges([0, 1], [1, 0]), workers=workers) as engine:

        def values():
            return set(engine.run(program.Mine(), interpreted=interpreted).values.tolist())

        assert values() == {1111}
        helpers.SCALE = 200
        assert values() == {1211}
        helpers.TABLE[0] = 2000
        assert values() == {2211}
        program.BONUSES.append(10_000)
        assert values() == {12211}
        edit("helpers", "default=10", "default=20")
        edit("program", "= 1 +", "= 2 +")
        importlib.reload(helpers)
        importlib.reload(program)
        assert values() == {1122}


def test_a_later_process_compiles_only_what_changed(edit, tmp_path):
    script = (
        "import sys, vertexflow as vf, edited_program as p;"
        "print(vf.run(vf.Graph.from_edges([0], [1]), p.Mine()).values[0], 'numba' in sys.modules)"
    )
    environment = os.environ | {"VERTEXFLOW_CACHE": str(tmp_path / "cache")}

    def value_and_compiled():
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert value_and_compiled() == ["1111", "True"]
    assert value_and_compiled() == ["1111", "False"]
    edit("helpers", "return default", "return default * 3")
    assert value_and_compiled() == ["1131", "True"]
