"""A program's parameters and switches: checked and made into numbers for a run, and turned back after it."""

import difflib
import numbers
import types
import typing
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.program import SWITCHES, Declaration, Direction, Input, Lookup, Program, State, VertexIndex
from vertexflow.runtime.driver.edges import as_edge_value
from vertexflow.vertex_values import ids_or_none

_ACCEPTED: dict[Any, Any] = {bool: bool | np.bool_, int: numbers.Integral, float: numbers.Real}
_MISPLACED = {
    "combine": "message = vf.Message(..., combine={!r})",
    "combiner": "message = vf.Message(..., combine={!r})",
    "improving": "message = vf.Message(..., improving={!r})",
    "undirected": "direction = 'both'",
}


def parameters_of(program: Program, members: dict[str, Any], graph: Graph) -> dict[str, Any]:
    """Each parameter's value as an array, of no dimension for a number."""
    # Attributes that a constructor of the user's own has set are parameters too.
    own = {
        name: None
        for name in vars(program)
        if name not in SWITCHES and not isinstance(members.get(name), State)
    }
    return {
        name: _parameter(program, name, kind, graph) for name, kind in (own | program.parameters()).items()
    }


def _parameter(program: Program, name: str, wanted: Any, graph: Graph) -> Any:
    label = f"{type(program).__name__}'s parameter {name!r}"
    if not hasattr(program, name):
        raise InputError(f"{label} has no default, so it needs a value")
    value, (item, is_array) = getattr(program, name), _item_of(wanted)
    if item is not VertexIndex:
        value = as_edge_value(value, item, label, type(program), graph)
    if item is VertexIndex and not is_array:
        return np.asarray(-1 if value is None else graph.index_of([value], name)[0])
    if wanted in _ACCEPTED:
        if not isinstance(value, _ACCEPTED[wanted]) or (wanted is int and not -(2**63) <= value < 2**63):
            raise InputError(f"{label} must be of type {wanted.__name__} (64-bit), not {value!r}")
        return np.asarray(value, wanted)
    array = graph.index_of(value, name) if item is VertexIndex and value is not None else np.asarray(value)
    if array.dtype.kind not in "biuf" or array.ndim > 2 or not array.size:
        raise InputError(
            f"{label} must be a number, a vf.VertexIndex or an array of numbers with one or two dimensions, "
            f"not {value!r}"
        )
    return array.astype(float) if item is float else array  # or `master` could store only whole numbers in it


def _item_of(annotation: Any) -> tuple[Any, bool]:
    """The type inside `list[...]`, `... | None` and the like, and whether it is that of an array's items."""
    inner = {part for part in typing.get_args(annotation) if part not in (types.NoneType, ...)}
    if len(inner) != 1:
        return annotation, False
    item, is_array = _item_of(inner.pop())
    return item, is_array or typing.get_origin(annotation) not in (typing.Union, types.UnionType)


def with_ids(final: dict[str, Any], program: Program, graph: Graph) -> dict[str, Any]:
    """The values that a run ended with, but ids in the place of indices, and None for no vertex."""
    for name, kind in program.parameters().items():
        if _item_of(kind)[0] is VertexIndex:
            ids = ids_or_none(graph, np.asarray(final[name]))
            final = final | {name: ids if isinstance(final[name], np.ndarray) else ids.tolist()}
    return final


def uniform_inputs(program: Program, members: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """The Inputs that are one number for all vertices, and that number."""
    asked = {member.of for member in members.values() if isinstance(member, Lookup)}
    for name, field in members.items():
        if (
            type(field) is Input
            and field.type in _ACCEPTED
            and not (field.size or field.output or name in asked)
        ):
            value = vars(program).get(name)
            if value is None or isinstance(value, _ACCEPTED[field.type]):
                yield name, field.initial if value is None else value


def check_spelling(program: Program, members: dict[str, Any], used: Collection[str]) -> None:
    """Refuse an attribute that nothing reads if it looks like a switch or a method that the engine would.

    `used` holds every name in the program's code.
    """
    owner, known = type(program).__name__, vars(Program)
    for name, value in (members | vars(program)).items():
        if name in known or name in used or isinstance(value, Declaration):
            continue
        if name in _MISPLACED and isinstance(value, bool | str):
            raise InputError(f"{owner}.{name} has no effect: write {_MISPLACED[name].format(value)}")
        alike = [switch for switch, usual in known.items() if _could_be(switch, usual, value)]
        for meant in difflib.get_close_matches(name.lower().strip("_"), alike, 1, cutoff=0.75):
            raise InputError(f"Nothing reads {owner}.{name}: did you mean {meant!r}?")


def _could_be(switch: str, usual: Any, value: Any) -> bool:
    """Whether a value is of the kind that this attribute of Program takes."""
    if switch == "direction":
        return isinstance(value, str) and value in typing.get_args(Direction)
    if switch == "order":
        return isinstance(value, str) and value in ("descending", "ascending", "id")
    return type(value) is type(usual) and not switch.startswith("_")
