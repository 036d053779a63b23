"""Numba's types in a form that another function, or another process, can take up.

They are pickled, but for two things. A view's type is stored as its path, because each function has ViewTypes
of its own. A user's record class is stored as a hash of its declaration, because its name proves nothing.
"""

import io
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import types

from vertexflow.compile.dependencies import Dependencies, is_followed
from vertexflow.compile.methods.view_types import ViewType
from vertexflow.compile.semantics.declared import is_record

_LOCAL = "local#"
_PLAIN = types.Type, tuple, list, dict, str, int, float, type(None)


class Packed(NamedTuple):
    """A tuple of types."""

    name: str  # equal names mean equal types
    pickled: bytes

    @property
    def is_local(self) -> bool:
        """Whether it refers to an object, such as a function, that only its own Packer can find again."""
        return _LOCAL in self.name


class Packer:
    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}

    def name_of(self, value: Any) -> str:
        """Give an object the name by which `unpack` will find it."""
        name = Dependencies([value]).key if is_record(value) else ""
        if not name or self._objects.get(name, value) is not value:
            name = f"{_LOCAL}{id(value)}"
        self._objects[name] = value
        return name

    def pack(self, *kinds: Any) -> Packed:
        names = []

        def refer(value: Any) -> object:
            if isinstance(value, ViewType):
                names.append(value.path)
                return (value.path,)
            if isinstance(value, _PLAIN) or _can_be_imported(value):
                return None
            names.append(self.name_of(value))
            return names[-1]

        _Pickler(file := io.BytesIO(), refer).dump(kinds)
        texts = ["view" if isinstance(kind, ViewType) else str(kind) for kind in kinds]
        return Packed(" ".join(texts + names), file.getvalue())

    def unpack(self, packed: Packed, view_type: Callable[[str], ViewType]) -> tuple[Any, ...]:
        def find(name: Any) -> Any:
            return view_type(*name) if isinstance(name, tuple) else self._objects[name]

        return tuple(_Unpickler(io.BytesIO(packed.pickled), find).load())


def _can_be_imported(value: Any) -> bool:
    if not isinstance(value, type | FunctionType) or "<" in value.__qualname__:
        return False
    return not is_followed(value) or value.__module__.startswith("vertexflow.compile.")


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, refer: Callable[[Any], object]) -> None:
        super().__init__(file)
        self._refer = refer

    def persistent_id(self, value: Any) -> object:
        return self._refer(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, find: Callable[[Any], Any]) -> None:
        super().__init__(file)
        self._find = find

    def persistent_load(self, name: Any) -> Any:
        return self._find(name)
