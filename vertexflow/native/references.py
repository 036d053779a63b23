"""What a function reaches: the helpers and constants that are compiled in with it."""

import enum
import functools
import hashlib
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Numba has its own implementations of these packages' functions, so we never look inside them.
_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}


def is_followed(value: object) -> bool:
    """Whether `value` is a function that we compile ourselves, or a module or class that may hold some."""
    if isinstance(value, FunctionType | type):
        return (value.__module__ or "").partition(".")[0] not in _LIBRARIES
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES


def has_member(holder: type | ModuleType, name: str) -> bool:
    """Like `hasattr`, but it makes no lazy module import anything."""
    return hasattr(holder, name) if isinstance(holder, type) else name in vars(holder)


def unwrapped(value: Any) -> Any:
    """A helper that its author decorated with `numba.njit` counts as its plain function."""
    return value.py_func if type(value).__name__ == "CPUDispatcher" else value


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """Every global and attribute name in `code` and the functions nested in it."""
    nested = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple(sorted(set(code.co_names).union(*nested)))


class Reach:
    """A walk over everything that some functions can reach.

    `digest` changes when any of it is edited, which is what keeps cached machine code from going stale.
    """

    def __init__(self, roots: Iterable[object]) -> None:
        self.names: set[str] = set()
        self.modules: set[str] = set()
        self._seen: set[object] = set()
        self._facts: list[object] = []
        for root in roots:
            self._visit(root, ())
        self.digest = hashlib.sha256(repr(self._facts).encode()).hexdigest()

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        value = unwrapped(value)
        if isinstance(value, int | float | complex | str | bytes | None | np.generic | np.dtype):
            self._facts.append(value)
        elif isinstance(value, enum.Enum):
            self._facts.append((value.name, value.value))
        elif isinstance(value, tuple):
            self._facts.append((len(value), getattr(value, "_fields", None)))
            for item in value:
                self._visit(item, names)
        elif isinstance(value, np.ndarray):
            self._facts.append((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
        elif isinstance(value, FunctionType) and is_followed(value):
            self._visit_function(value)
        elif is_followed(value):
            self._visit_namespace(value, names)
        else:
            self._facts.append([getattr(value, name, type(value)) for name in ("__module__", "__name__")])
            if isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType) and is_followed(
                wrapped
            ):
                self._visit_function(wrapped)

    def _visit_function(self, function: FunctionType) -> None:
        self._facts.append(_code_digest(function.__code__))
        if function in self._seen:
            return
        self._seen.add(function)
        names = names_in(function.__code__)
        self.names.update(names)
        self.modules.add(function.__module__)
        self._visit((function.__defaults__, tuple((function.__kwdefaults__ or {}).items())), names)
        for cell in function.__closure__ or ():
            self._visit(cell.cell_contents, names)
        for name in names:
            if name in function.__globals__:
                self._visit((name, function.__globals__[name]), names)

    def _visit_namespace(self, holder: type | ModuleType, names: tuple[str, ...]) -> None:
        self._facts.append((holder.__name__, getattr(holder, "_fields", None)))
        if (holder, names) in self._seen:
            return
        self._seen.add((holder, names))
        self.modules.add(holder.__module__ if isinstance(holder, type) else holder.__name__)
        for name in names:
            if has_member(holder, name):
                self._visit((name, getattr(holder, name)), names)


@functools.lru_cache(maxsize=4096)
def _code_digest(code: CodeType) -> str:
    constants = [_code_digest(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    # The first line is part of it because a compiled `raise` remembers where it stands.
    facts = (code.co_code, constants, code.co_names, code.co_varnames, code.co_argcount, code.co_firstlineno)
    return hashlib.sha256(repr((facts, code.co_exceptiontable)).encode()).hexdigest()
