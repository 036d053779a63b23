"""An edited program, helper or constant never runs stale code: with live workers, or from the disk cache."""

import importlib
import subprocess
import sys
import time

import numpy as np
import pytest

import vertexflow as vf
from vertexflow.compile.dependencies import Dependencies
from vertexflow.runtime.driver.prepare import prepare_job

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

    def value_and_compiled():
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    edit("helpers", "import numpy", f"def new(): return {time.time_ns()}\nimport numpy")
    edit("helpers", "return default", "return default + 0 * new()")  # so that no earlier test has compiled it
    assert value_and_compiled() == ["1111", "True"]
    assert value_and_compiled() == ["1111", "False"]
    edit("helpers", "return default", "return default * 3")
    assert value_and_compiled() == ["1131", "True"]


RICH = """\
import enum, math, typing
import numpy as np, vertexflow as vf
TABLE, MASK, LIMITS = np.arange(3), 2**64 - 1, (1, 2.5, "three")
class Offer(typing.NamedTuple):
    cost: np.float32 = 1.0
    via: int = -1
class Phase(enum.IntEnum):
    FIRST = 0
class Settings:
    SCALE = 3
class Refusal(Exception):
    pass
def cheaper(a, b, slack=0.5):
    return a if a.cost < b.cost + slack else b
class Mine(vf.Program):
    rate: float = 0.5
    CONFIG, NONE = Settings, Offer()
    cost = vf.State(float, default=math.inf)
    message, total = vf.Message(Offer, combine=cheaper), vf.Aggregator("min", int)
    @property
    def is_first(self):
        return self.superstep == Phase.FIRST
    def compute(self, v):
        if v.index & MASK > 9:
            raise Refusal(LIMITS[2])
        v.broadcast(Offer(math.sqrt(TABLE[1]) * Settings.SCALE, v.index))
"""


def job_of(source):
    exec(source, scope := {"__name__": "mine"})
    return prepare_job(scope["Mine"](), vf.Graph.from_edges([0], [1]), True)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the id covers the bytecode")
def test_checkpoints_know_a_program_by_the_id_that_the_first_release_gave_it():
    assert job_of(RICH).program_id == "e30a610fc199691b866368845c16e71b3eecc8f745c21ce9d5e49812bb9d484b"


CONSTANTS = """\
import enum, typing
import numpy as np, vertexflow as vf
class Pair(typing.NamedTuple):
    a: np.float32
    b: int = 1
class Level(enum.Enum):
    LOW = 2
class Refusal(Exception):
    def __str__(self): return "refused"
class Settings:
    SCALE = 3
PART, FIRST = slice(0, 4), Pair(0.5)
class Mine(vf.Program):
    CONFIG = Settings
    x = vf.State(float)
    def compute(self, v):
        v.x = FIRST.a + Level(2).value + self.CONFIG.SCALE + len(v.out_neighbors[PART])
        if v.index: raise Refusal
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("np.float32", "float"),
        ("int = 1", "int = 5"),
        ("LOW = 2", "LOW, HIGH = 1, 2"),
        ('"refused"', '"declined"'),
        ("SCALE = 3", "SCALE = 5"),
        ("slice(0, 4)", "slice(1, 4)"),
        ("        if v.index", "\n        if v.index"),
    ],
)
def test_anything_that_is_compiled_in_changes_the_key(old, new):
    assert job_of(CONSTANTS).key == job_of(CONSTANTS).key != job_of(CONSTANTS.replace(old, new)).key


def test_an_edit_to_what_a_method_uses_reaches_its_cached_code():
    source = """\
import typing, numpy as np, vertexflow as vf
class Pair(typing.NamedTuple):
    a: np.float32
class Mine(vf.Program):
    SHIFT = 0
    x, y = vf.State(float), vf.State(float)
    def part(self, by=1): return 1 // by
    def compute(self, v):
        v.y = 0.1
        v.x = Pair(0.1).a + self.SHIFT + self.part() + v.y
        v.vote_to_halt()
"""
    narrow = float(np.float32(0.1))
    for old, new, value in [
        ("", "", narrow + 1 + 0.1),
        ("a: np.float32", "a: float", 0.1 + 1 + 0.1),
        ("SHIFT = 0", "SHIFT = 2", narrow + 2 + 1 + 0.1),
        ("by=1", "by=2", narrow + 0.1),
        ("1 // by", "1.5 / by", narrow + 1.5 + 0.1),
        ("float), vf.State(float)", "float), vf.State(np.float32)", narrow + 1 + narrow),
    ]:
        exec(source.replace(old, new), scope := {"__name__": "mine"})
        assert vf.run(vf.Graph.from_edges([0], [1]), scope["Mine"]())[0] == value, new


def test_a_master_that_uses_a_large_library_brings_little_of_it_into_the_key():
    import polars

    through_module, direct = Dependencies([lambda: polars.read_csv]), Dependencies([polars.read_csv])
    assert through_module.names <= direct.names | {"read_csv"}


def test_a_kernel_sees_an_edited_constant():
    exec("def shifted(x): return x + SHIFT", scope := {"SHIFT": 1, "__name__": "mine"})
    shifted = vf.kernel(scope["shifted"])
    assert shifted(1) == 2
    scope["SHIFT"] = 5
    assert shifted(1) == 6
