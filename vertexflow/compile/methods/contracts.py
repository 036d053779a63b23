"""Blames a user's function that does not fit the way in which the engine calls it.

Such a function may compile well by itself. Numba then fails in the engine's loops, on a line that the user
has never seen. So after any failure, each function is held against its contract.
"""

import inspect
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import errors, types
from numba.core.registry import cpu_target

from vertexflow.compile.methods.explain import place_of
from vertexflow.compile.methods.units import Build, Uses
from vertexflow.compile.methods.view_types import is_static
from vertexflow.compile.semantics.declared import check_fits, type_of
from vertexflow.compile.view import View


class Contract(NamedTuple):
    view: type[View]
    name: str
    arguments: tuple[Any, ...]  # declared types, or the classes of views
    result: Any  # a declared type, or None if the result is not used
    wording: str  # the contract, for the user to read


def breach(build: Build, contract: Contract) -> str | None:
    """What is wrong with the function's parameters or result. A mistake in its body is no breach."""
    uses, function = Uses(build), getattr(contract.view, contract.name)
    given = [uses.view_type(kind) if kind in build.paths else type_of(kind) for kind in contract.arguments]
    is_python = isinstance(function, FunctionType)
    place = f"\n{place_of(function)}" if is_python else ""
    typing, view = cpu_target.typing_context, uses.view_type(contract.view)
    if is_python:
        try:
            inspect.signature(function).bind(
                *given, *[] if is_static(contract.view, contract.name) else [view]
            )
        except TypeError:
            return f"{contract.wording}, but it takes {inspect.signature(function)}{place}"
    try:
        result = typing.resolve_function_type(
            typing.resolve_getattr(view, contract.name), given, {}
        ).return_type
    except Exception:
        if is_python:
            return None
        name = getattr(function, "__name__", repr(function))
        return f"{contract.wording}, which {name} cannot do when compiled: write it with def or lambda"
    if contract.result is None or _is(typing, result, type_of(contract.result)):
        return None
    return f"{contract.wording}, but it returns {types.unliteral(result)}{place}"


def _is(typing: Any, given: Any, declared: Any) -> bool:
    given = given.type if isinstance(given, types.Optional) else given
    try:
        check_fits(typing, given, declared)
    except errors.TypingError:
        return False
    return getattr(given, "instance_class", None) is getattr(declared, "instance_class", None)
