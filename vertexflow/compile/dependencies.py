"""What a function depends on: the helpers and constants that are compiled in with it.

Compiling freezes all of them, so the cache's key must change when any of them does. A walk from the function
through its globals, closure and defaults finds them, and hashes them.
"""

import enum
import functools
import hashlib
import os
import sys
import typing
from collections.abc import Callable, Iterable, Mapping, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Numba has its own implementations of these packages' functions, so we never look inside them.
_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
_PLAIN = int, float, complex, str, bytes, type(None), np.generic, np.dtype
MISSING = object()


def is_followed(value: Any) -> bool:
    """Whether `value` is a function that we compile ourselves, or a module or class that may hold some."""
    if isinstance(value, FunctionType | type):
        return (value.__module__ or "").partition(".")[0] not in _LIBRARIES
    is_module = isinstance(value, ModuleType) and value.__name__ != "vertexflow"
    return is_module and value.__name__.partition(".")[0] not in _LIBRARIES


def member_of(holder: type | ModuleType, name: str) -> Any:
    """The attribute, or MISSING. Unlike `getattr`, it makes no lazy module import anything."""
    return getattr(holder, name, MISSING) if isinstance(holder, type) else vars(holder).get(name, MISSING)


def unwrapped(value: Any) -> Any:
    """A helper that its author decorated with `numba.njit` counts as its plain function."""
    return value.py_func if type(value).__name__ == "CPUDispatcher" else value


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """Every global and attribute name in `code` and the functions nested in it."""
    nested = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple(sorted(set(code.co_names).union(*nested)))


class Dependencies:
    """A walk over everything that some functions can reach. It gives two hashes.

    `identity` is stored in checkpoints of version 1, so what it covers must never change: `_facts` is a
    frozen format. `key` names cached code. It also covers the `_details`, where anything else that is
    compiled in belongs.
    """

    def __init__(self, roots: Iterable[object]) -> None:
        self.names: set[str] = set()
        self.modules: set[str] = set()
        self._seen: set[object] = set()
        self._facts: list[object] = []
        self._met: dict[int, Any] = {}  # by id: the functions, classes and modules, and values of other kinds
        self._lookups: list[tuple[Callable[[Any, str], Any], Any, str, Any]] = []
        self._saw_mutable = False
        for root in roots:
            self._visit(root, ())
        self.identity = _hash(self._facts)
        # Details can lead to more functions, whose names can lead to more details.
        size = None
        while size != (size := (len(self._met), len(self.names))):
            names = tuple(sorted(self.names))
            for value in list(self._met.values()):
                self._visit(self._details(value), names)
        self.key = _hash(self._facts)

    @property
    def functions(self) -> list[FunctionType]:
        return [value for value in self._seen if isinstance(value, FunctionType)]

    def is_current(self) -> bool:
        """Whether a new walk from the same roots would find the very same things. Far quicker than one."""
        same = all(look(holder, name) is value for look, holder, name, value in self._lookups)
        return same and not self._saw_mutable

    def _look_up(self, look: Callable[[Any, str], Any], holder: Any, name: str) -> Any:
        value = look(holder, name)
        self._lookups.append((look, holder, name, value))
        return value

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        value = unwrapped(value)
        if not isinstance(value, _PLAIN) and type(value) is not tuple:
            met = type(value) if isinstance(value, tuple | enum.Enum) else value
            self._met[id(met)] = met
        if isinstance(value, _PLAIN):
            self._facts.append(value)
        elif isinstance(value, enum.Enum):
            self._facts.append((value.name, value.value))
        elif isinstance(value, tuple):
            self._facts.append((len(value), getattr(value, "_fields", None)))
            for item in value:
                self._visit(item, names)
        elif isinstance(value, np.ndarray):
            self._facts.append((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
            self._saw_mutable = True
        elif isinstance(value, FunctionType) and is_followed(value):
            self._visit_function(value)
        elif is_followed(value):
            self._visit_namespace(value, names)
        else:
            self._facts.append([getattr(value, name, type(value)) for name in ("__module__", "__name__")])
            wrapped = vars(value).get("__wrapped__") if hasattr(value, "__dict__") else None
            if isinstance(wrapped, FunctionType) and is_followed(wrapped):
                self._visit_function(wrapped)

    def _details(self, value: Any) -> object:
        """What is compiled in with a value that the walk has met, beyond what `identity` covers."""
        if isinstance(value, FunctionType):
            if _shadows_a_library(value):
                self._visit_function(value)
            return _layout_digest(value.__code__)
        if isinstance(value, slice):
            return value.start, value.stop, value.step
        if not is_followed(value):
            return None
        if isinstance(value, type) and hasattr(value, "_fields"):
            return value.__name__, _field_types(value), value.__new__.__defaults__
        if isinstance(value, enum.EnumMeta):
            return tuple(value)
        if isinstance(value, type) and issubclass(value, BaseException):  # it may be pickled into the code
            members = (getattr(member, "fget", member) for member in vars(value).values())
            return value.__module__, value.__qualname__, value.__bases__, tuple(members)
        # A class or module among the roots, such as `self.CONFIG`, is open to the names of every function.
        return value if (value, ()) in self._seen else None

    def _visit_function(self, function: FunctionType) -> None:
        self._met[id(function)] = function
        code = self._look_up(getattr, function, "__code__")  # a notebook's autoreload swaps it in place
        self._facts.append(self._digest_of(code))
        if function in self._seen:
            return
        self._seen.add(function)
        names = names_in(code)
        self.names.update(names)
        self.modules.add(function.__module__)
        self._visit(self._look_up(getattr, function, "__defaults__"), names)
        self._visit(tuple((self._look_up(getattr, function, "__kwdefaults__") or {}).items()), names)
        for cell in function.__closure__ or ():
            self._visit(self._look_up(getattr, cell, "cell_contents"), names)
        for name in names:
            if (value := self._look_up(dict.get, function.__globals__, name)) is not None:
                self._visit((name, value), names)

    def _digest_of(self, code: CodeType) -> str:
        return _code_digest(code)

    def _visit_namespace(self, holder: type | ModuleType, names: tuple[str, ...]) -> None:
        fields = member_of(holder, "_fields")
        self._facts.append((holder.__name__, None if fields is MISSING else fields))
        if (holder, names) in self._seen:
            return
        self._seen.add((holder, names))
        self.modules.add(holder.__module__ if isinstance(holder, type) else holder.__name__)
        for name in names:
            if (value := self._look_up(member_of, holder, name)) is not MISSING:
                self._visit((name, value), names)


class Behaviour(Dependencies):
    """The same walk, whose `key` covers what the functions do rather than what is compiled for them.

    It leaves out files and line numbers, so an added comment changes nothing. It looks inside containers and
    objects, which uncompiled code can read.
    """

    def _digest_of(self, code: CodeType) -> str:
        constants = [self._digest_of(item) if isinstance(item, CodeType) else item for item in code.co_consts]
        ordered = [sorted(map(repr, item)) if isinstance(item, frozenset) else item for item in constants]
        return _hash((code.co_code, ordered, code.co_names, code.co_argcount, code.co_exceptiontable))

    def _details(self, value: Any) -> object:
        if isinstance(value, FunctionType) or (isinstance(value, type) and issubclass(value, BaseException)):
            return None
        if isinstance(value, Mapping):
            return tuple(value.items())
        if isinstance(value, list | Set):
            return tuple(value if isinstance(value, list) else sorted(value, key=repr))
        if isinstance(value, type | ModuleType) or not hasattr(value, "__dict__"):
            return super()._details(value)
        return tuple(item for item in vars(value).items() if item[0] in self.names)


@functools.lru_cache(maxsize=4096)
def _code_digest(code: CodeType) -> str:
    constants = [_code_digest(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    # The first line is part of it because a compiled `raise` remembers where it stands.
    facts = (code.co_code, constants, code.co_names, code.co_varnames, code.co_argcount, code.co_firstlineno)
    return _hash((facts, code.co_exceptiontable))


def _shadows_a_library(function: FunctionType) -> bool:
    """Whether it is a user's function that `is_followed` passes over, as one in a file `queue.py`."""
    is_installed = function.__code__.co_filename.startswith((os.path.dirname(os.__file__), "<frozen"))
    return function.__module__ in sys.stdlib_module_names and not is_installed


def _layout_digest(code: CodeType) -> str:
    """How a function takes its arguments, and the file and lines that its exceptions will name."""
    nested = [_layout_digest(item) for item in code.co_consts if isinstance(item, CodeType)]
    arguments = code.co_flags, code.co_kwonlyargcount, code.co_posonlyargcount, code.co_freevars
    return _hash((arguments, code.co_filename, code.co_name, code.co_linetable, nested))


def _field_types(record: type) -> object:
    try:
        return tuple(repr(kind) for kind in typing.get_type_hints(record).values())
    except NameError:  # such a record is compiled with the types of its values
        return None


def _hash(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
