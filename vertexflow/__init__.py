"""A Pregel-style graph engine: vertex programs in plain Python, compiled and run across processes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import vertexflow.system.forks  # noqa: F401 (it must see every fork from now on)

if TYPE_CHECKING:
    from vertexflow.answers import Answers as Answers
    from vertexflow.calls import engine_for as engine_for
    from vertexflow.calls import in_one_turn as in_one_turn
    from vertexflow.calls import run as run
    from vertexflow.checking import check as check
    from vertexflow.compile.kernel import kernel as kernel
    from vertexflow.engine import Engine as Engine
    from vertexflow.engine import graph_of as graph_of
    from vertexflow.errors import CheckFailed as CheckFailed
    from vertexflow.errors import CompileError as CompileError
    from vertexflow.errors import InputError as InputError
    from vertexflow.errors import NotApplicable as NotApplicable
    from vertexflow.errors import NotConverged as NotConverged
    from vertexflow.errors import RunError as RunError
    from vertexflow.errors import VertexflowError as VertexflowError
    from vertexflow.graph import Graph as Graph
    from vertexflow.io.formats.id_table import read_id_list as read_id_list
    from vertexflow.io.formats.id_table import read_id_table as read_id_table
    from vertexflow.part import Part as Part
    from vertexflow.partitioning import sample_edges as sample_edges
    from vertexflow.peers import Peers as Peers
    from vertexflow.phasing import Phases as Phases
    from vertexflow.phasing import phases as phases
    from vertexflow.present.picture import Picture as Picture
    from vertexflow.present.picture import draw as draw
    from vertexflow.present.side_by_side import VertexTable as VertexTable
    from vertexflow.present.side_by_side import table as table
    from vertexflow.program import Aggregator as Aggregator
    from vertexflow.program import Direction as Direction
    from vertexflow.program import EdgeInput as EdgeInput
    from vertexflow.program import EdgeState as EdgeState
    from vertexflow.program import Input as Input
    from vertexflow.program import Lookup as Lookup
    from vertexflow.program import Message as Message
    from vertexflow.program import Output as Output
    from vertexflow.program import Program as Program
    from vertexflow.program import Scratch as Scratch
    from vertexflow.program import State as State
    from vertexflow.program import VertexIndex as VertexIndex
    from vertexflow.read import read_graph as read_graph
    from vertexflow.report.comparison import Comparison as Comparison
    from vertexflow.report.comparison import compare as compare
    from vertexflow.result import Result as Result
    from vertexflow.runtime.driver.dry_run import edge_workers as edge_workers
    from vertexflow.runtime.driver.options import RunOptions as RunOptions
    from vertexflow.runtime.driver.stats import add_stats as add_stats
    from vertexflow.runtime.loops.summation import sum_roundings as sum_roundings
    from vertexflow.runtime.loops.vertex import Vertex as Vertex
    from vertexflow.store.build import partition as partition
    from vertexflow.tables import EdgeTable as EdgeTable
    from vertexflow.tables import Table as Table
    from vertexflow.vertex_values import by_id as by_id

# Names load on first use, so that `--help` and each worker process import only what they need.
_NAMES = {
    "answers": ["Answers"],
    "vertex_values": ["by_id"],
    "report.comparison": ["Comparison", "compare"],
    "checking": ["check"],
    "calls": ["engine_for", "in_one_turn", "run"],
    "engine": ["Engine", "graph_of"],
    "errors": [
        "CheckFailed",
        "CompileError",
        "InputError",
        "NotApplicable",
        "NotConverged",
        "RunError",
        "VertexflowError",
    ],
    "graph": ["Graph"],
    "io.formats.id_table": ["read_id_list", "read_id_table"],
    "read": ["read_graph"],
    "compile.kernel": ["kernel"],
    "runtime.driver.dry_run": ["edge_workers"],
    "runtime.driver.options": ["RunOptions"],
    "program": [
        "Lookup",
        "Output",
        "Aggregator",
        "Direction",
        "EdgeInput",
        "EdgeState",
        "Input",
        "Message",
        "Program",
        "Scratch",
        "State",
        "VertexIndex",
    ],
    "tables": ["EdgeTable", "Table"],
    "partitioning": ["sample_edges"],
    "part": ["Part"],
    "peers": ["Peers"],
    "phasing": ["Phases", "phases"],
    "present.picture": ["Picture", "draw"],
    "present.side_by_side": ["VertexTable", "table"],
    "result": ["Result"],
    "runtime.driver.stats": ["add_stats"],
    "runtime.loops.summation": ["sum_roundings"],
    "runtime.loops.vertex": ["Vertex"],
    "store.build": ["partition"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
_SUBMODULES = ["algorithms", "generate", "partitioners"]
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"vertexflow.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'vertexflow' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"vertexflow.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
