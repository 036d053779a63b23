"""Edges on the caller's side of a run: the columns that a program reads, and its results by edge."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.edges.data import as_column, kind_of
from vertexflow.errors import InputError
from vertexflow.program import EdgeInput, Program, VertexIndex
from vertexflow.runtime.job import Outcome
from vertexflow.runtime.loops.binding import Binding
from vertexflow.runtime.loops.edge_use import REMOVING_VERBS
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_HELD = {float: "bif", int: "biM", bool: "b"}  # the kinds of dtype that each declared type can read
_LABELS_SHOWN = 8


def check_edge_data(program: type[Program], members: dict[str, Any], graph: Graph) -> None:
    """The graph must have a fitting column for each EdgeInput, and `along` may name no other column."""
    if graph.edge_types:
        for name in list(inspect.signature(program.along).parameters)[2:3]:
            if name in graph.edge_types and name != "weight" and not isinstance(members.get(name), EdgeInput):
                raise InputError(
                    f"{program.__name__}.along would get the weight as {name!r}. To read that edge data, "
                    f"declare {name} = vf.EdgeInput(...). Otherwise call the parameter weight"
                )
    for name, field in members.items():
        if not isinstance(field, EdgeInput):
            continue
        column, types = field.column or name, graph.edge_types
        if column not in types:
            raise InputError(
                f"{program.__name__} reads the edge data {column!r}, and the graph has "
                f"{', '.join(map(repr, types)) or 'none'}. Read the graph with edge_data=[{column!r}] "
                "(--edge-data)"
            )
        if types[column].kind not in _HELD[field.type]:
            fitting = "float" if types[column].kind == "f" else "int"
            raise InputError(
                f"The edge data {column!r} holds {kind_of(types[column])}: "
                f"declare {program.__name__}.{name} as vf.EdgeInput({fitting})"
            )


def as_edge_value(value: Any, wanted: Any, label: str, program: type[Program], graph: Graph) -> Any:
    """A parameter's dates, durations or labels as the integers that edge data holds."""
    is_array = isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "MmUO"
    if (is_array or isinstance(value, list | tuple)) and len(value) and not isinstance(value[0], int | float):
        return [as_edge_value(item, wanted, label, program, graph) for item in value]
    if isinstance(value, str) and wanted in (date, datetime):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise InputError(f"{label} must be a date such as 2024-03-31T09:30, not {value!r}") from None
    if isinstance(value, date | np.datetime64):
        return np.asarray(as_column([value], label)).view(np.int64).item()
    if isinstance(value, timedelta | np.timedelta64):
        return np.timedelta64(value, "us").astype(np.int64).item()
    return _code(value, label, program, graph) if isinstance(value, str) else value


def _code(text: str, label: str, program: type[Program], graph: Graph) -> int | str:
    """The code of a label in the columns of text that the program reads. Without any, it stays text."""
    read = {field.column or name for name, field in program.declared(EdgeInput).items()}
    columns = {name: labels for name, labels in graph.edge_categories.items() if name in read}
    codes = {name: labels.index(text) for name, labels in columns.items() if text in labels}
    if len(set(codes.values())) > 1:
        raise InputError(
            f"{label} is {text!r}, a label of both {' and '.join(map(repr, codes))}. "
            f"Give its code instead: graph.edge_categories[COLUMN].index({text!r})"
        )
    if columns and not codes:
        labels = [one for labels in columns.values() for one in labels]
        nearest = difflib.get_close_matches(text, labels, _LABELS_SHOWN, cutoff=0)
        more = ", ..." * (len(labels) > len(nearest))
        raise InputError(f"{label} is {text!r}, which no edge has: there are {', '.join(nearest)}{more}")
    return next(iter(codes.values()), text)


def gather_edges(
    outcomes: Sequence[Outcome], kinds: dict[str, Any]
) -> tuple[dict[str, Array], tuple[str, ...]]:
    """The workers' results by edge, sorted by source and target, and the names of the columns of indices."""
    columns = {name: np.concatenate([done.edges[name] for done in outcomes]) for name in outcomes[0].edges}
    order = columns["source"].argsort(kind="stable")
    indices = "source", "target", *(name for name, kind in kinds.items() if kind is VertexIndex)
    return {name: values[order] for name, values in columns.items()}, indices


class EdgesOfPhases:
    """What the finished phases of an algorithm have declared of the edges, to which later ones must keep."""

    def __init__(self) -> None:
        self.outputs: dict[str, Any] = {}
        self.verbs = frozenset[str]()  # after a removal, every phase must be able to pass over an edge
        self._types: dict[str, Any] = {}
        self._simple: bool | None = None

    def check(self, binding: Binding) -> None:
        name = binding.program.__name__
        if binding.edges.changes and self._simple not in (None, binding.program.simple):
            raise InputError(
                f"An earlier phase has changed edges, so {name} must have simple = {self._simple} too"
            )
        for state, field in binding.edges.states.items():
            if self._types.get(state, field.type) != field.type:
                raise InputError(f"{name} gives {state!r} another type than an earlier phase")

    def add(self, binding: Binding) -> None:
        if binding.edges.changes:
            outputs = self.outputs | binding.edges.outputs
            self.outputs = dict(sorted(outputs.items(), key=lambda item: item[0] == "removed"))
            self.verbs |= REMOVING_VERBS & binding.verbs
            self._types |= {name: field.type for name, field in binding.edges.states.items()}
            self._simple = binding.program.simple
