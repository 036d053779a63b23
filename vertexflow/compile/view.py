"""Views: Python classes whose methods run either interpreted or compiled, on the same memory.

A view holds nothing but a frame, one flat record of numbers and array addresses. Compiled, a view is a
pointer to that record, so `v.rank` or `self.damping` costs what a local variable costs.
"""

import ctypes
import functools
import operator
import typing
import weakref
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@functools.cache
def dtype_of(kind: Any) -> np.dtype[Any]:
    """The storage for a number type, or for a NamedTuple of numbers."""
    if hasattr(kind, "_fields"):
        parts = typing.get_type_hints(kind).items()
        return np.dtype([(name, dtype_of(part)) for name, part in parts], align=True)
    return np.dtype(getattr(kind, "__supertype__", kind))  # type: ignore[no-any-return]


def vector_of(item: Any, size: int) -> np.dtype[Any]:
    """The type of a buffer whose items are vectors. To NumPy each is one record, and to LLVM a SIMD value."""
    return np.dtype([("items", dtype_of(item), (size,))])


class Member:
    """A part of a view. `key` names its place in the frame; members with one key share that place."""

    def __init__(self, kind: Any, key: str = "", *, writable: bool = True, guarded: bool = False) -> None:
        self.kind = kind
        self.guarded = guarded  # it stores a user's values, so compiled code checks that they fit
        self.key = key
        self.writable = writable

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = self.key or name

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else view._frame.items[self.key]

    def __set__(self, view: Any, value: Any) -> None:
        raise AttributeError(f"'{self.key.rpartition('.')[2]}' cannot be assigned in compute")


class Scalar(Member):
    """One number or record."""

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else view._frame.items[self.key][0]

    def __set__(self, view: Any, value: Any) -> None:
        if view._frame.computing and not self.writable:
            super().__set__(view, value)
        view._frame.items[self.key][0] = value


class Buffer(Member):
    """An unchecked array: `buffer[i]` is an item, and `buffer[a:b]` a NumPy array."""


class Window(Buffer):
    """A NumPy array over the part of a buffer that the view's property `_bounds` gives."""

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None:
            return self
        return _seen_in_compute(view._frame.arrays[self.key][slice(*view._bounds)], self.writable)


class Growing(Buffer):
    """A buffer that the loops can enlarge, by assigning it its new length. It starts empty.

    The view must also declare a Scalar with the key `KEY.length`, which that assignment sets. Compiled, the
    memory comes from `realloc`, so an array over it is valid only until the buffer next grows.
    """

    def __set__(self, view: Any, length: int) -> None:
        frame, before = view._frame, view._frame.grown(self.key)
        frame.bind(**{self.key: np.concatenate([before, np.zeros(length - len(before), before.dtype)])})
        frame.items[f"{self.key}.length"][0] = length


class Vector(Member):
    """A NumPy array of `width` items, or of that many times the integer scalar whose key is `times`.

    With `columns` it is a matrix, and `width` counts its rows.
    """

    def __init__(
        self, kind: Any, key: str, width: int, *, writable: bool = True, times: str = "", columns: int = 0
    ) -> None:
        super().__init__(kind, key, writable=writable)
        self.width, self.times, self.columns = width, times, columns

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None:
            return self
        array = view._frame.arrays[self.key]
        return _seen_in_compute(array, self.writable) if view._frame.computing else array

    def __set__(self, view: Any, value: Any) -> None:
        if view._frame.computing:
            super().__set__(view, value)
        view._frame.arrays[self.key][:] = value


class Element(Member):
    """The item of a buffer at the frame's `local`: a number, or with a width, a NumPy array."""

    def __init__(self, kind: Any, key: str, width: int = 0, *, writable: bool = True) -> None:
        super().__init__(kind, key, writable=writable)
        self.width = width

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None:
            return self
        frame, local = view._frame, view._frame.items["local"][0]
        if self.width:
            return _seen_in_compute(frame.arrays[self.key][local], self.writable)
        return frame.items[self.key][local]

    def __set__(self, view: Any, value: Any) -> None:
        if not self.writable:
            super().__set__(view, value)
        view._frame.items[self.key][view._frame.items["local"][0]] = value


class Part(Member):
    """Another view of the same frame. Its `kind` is that view's class."""

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else view._frame.view(self.kind)


class Zipped(property):
    """A property whose function returns arrays, to be read side by side. Numba cannot return the `zip`."""

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else zip(*super().__get__(view, owner), strict=True)


class Constant:
    """A value that compiled code sees as this `kind`."""

    def __init__(self, kind: Any, value: Any) -> None:
        self.kind, self.value = kind, value

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else self.value


class Streams:
    """Arrays to prefetch, each as a buffer of bytes and the size of an item. Interpreted code sees none."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes = sizes  # by key

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else ()


class Refused:
    """An attribute that this view lacks, with the reason."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is not None:
            raise AttributeError(self.reason)
        return self


class View:
    _frame: "Frame"
    _checked = False  # whether the compiled methods check array bounds and division by zero

    @classmethod
    def extended(cls, *bases: type, **members: Any) -> type[Self]:
        """A subclass with more members, for what is known only once there is a program."""
        return type(bases[0].__name__ if bases else cls.__name__, (cls, *bases), members)


class Sequence(View):
    """A view that can be iterated over, indexed and measured."""

    _length: Any

    def item(self, at: int) -> Any:
        raise NotImplementedError

    def checked_item(self, at: int) -> Any:
        at = int(np.int64(at))
        if not -self._length <= at < self._length:
            raise IndexError("index out of range")
        return self.item(at + self._length if at < 0 else at)

    def __getitem__(self, at: int) -> Any:
        return self.checked_item(operator.index(at))

    def __len__(self) -> int:
        return int(self._length)


def paths_of(root: type[View]) -> dict[type[View], str]:
    """A view class and all its parts, each with the names of the Parts that lead to it."""
    paths, views = {root: "root"}, [root]
    for view in views:
        for name, member in _attributes(view):
            if isinstance(member, Part) and member.kind not in paths:
                paths[member.kind] = f"{paths[view]}.{name}"
                views.append(member.kind)
    return paths


def members_of(root: type[View]) -> Iterator[Any]:
    """Every attribute of a view class and of its parts."""
    return (member for view in paths_of(root) for _, member in _attributes(view))


def _attributes(view: type[View]) -> Iterator[tuple[str, Any]]:
    return ((name, getattr(view, name)) for name in dir(view) if not name.startswith("__"))


@functools.lru_cache(maxsize=64)
def _stored_members(root: Any) -> list[Member]:
    """The members that have a place in the frame."""
    return [
        member for member in members_of(root) if isinstance(member, Member) and not isinstance(member, Part)
    ]


@functools.lru_cache(maxsize=64)
def record_of(root: Any) -> Any:
    """The frame's layout: a value for each scalar, an address for each array.

    The root's own members come first, so that programs with the same loops share their machine code.
    """
    stored = _stored_members(root)
    fields = {
        member.key: dtype_of(member.kind if isinstance(member, Scalar) else np.uintp) for member in stored
    }
    return np.dtype(list(fields.items()), align=True)


class _Array(np.ndarray):
    """Its items are Python numbers. NumPy's own would wrap around at 32 bits, where compiled ones widen."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return found.item() if isinstance(found, np.generic) else found

    def __iter__(self) -> Any:
        return iter(self.tolist())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.item() if return_scalar else array.view(_Array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _seen_in_compute(array: NDArray[Any], writable: bool) -> _Array:
    seen = array.view(_Array)
    if not writable:
        seen.flags.writeable = False
    return seen


def _fitting(value: Any, dtype: np.dtype[Any]) -> Any:
    """Refuses what NumPy would quietly convert, and compiled code does not."""
    if isinstance(value, str | None) or (dtype.kind in "iu" and isinstance(value, float | np.floating)):
        raise TypeError(f"a value of type {type(value).__name__} does not fit the declared {dtype}")
    return value


class _Items:
    """A buffer as interpreted code sees it."""

    def __init__(self, array: NDArray[Any], kind: Any, writable: bool = True) -> None:
        self._array, self._kind, self._writable = array, kind, writable


class _Records(_Items):
    """Reads and writes NamedTuples, as compiled code does."""

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self._kind(*record) for record in self._array[at].tolist()]
        return self._kind(*self._array.item(at))

    def __setitem__(self, at: int, value: Any) -> None:
        self._array[at] = tuple(_fitting(part, self._array.dtype[i]) for i, part in enumerate(value))


class _Vectors(_Items):
    """Reads and writes arrays."""

    def __getitem__(self, at: int) -> Any:
        return self._array["items"][at].copy()

    def __setitem__(self, at: int, value: Any) -> None:
        np.copyto(self._array["items"][at], value)


class _Numbers(_Items):
    """Reads Python numbers, so that interpreted code raises where Python does."""

    def __getitem__(self, at: Any) -> Any:
        return (
            _seen_in_compute(self._array[at], self._writable)
            if isinstance(at, slice)
            else self._array.item(at)
        )

    def __setitem__(self, at: int, value: Any) -> None:
        self._array[at] = _fitting(value, self._array.dtype)


class Frame:
    """The memory behind a tree of views."""

    def __init__(self, root: Any) -> None:
        self.record = np.zeros(1, record_of(root))
        self.address = self.record.ctypes.data
        self.computing = False  # while set, interpreted code keeps to what compiled code may assign
        self.arrays: dict[str, NDArray[Any]] = {}
        self.items: dict[str, Any] = {}
        self.scalars: dict[str, NDArray[Any]] = {}
        self._members: dict[str, Member] = {}
        self._views: dict[type, Any] = {}
        self._addresses = self.record.view(np.uintp).data
        self._places = {key: place[1] // 8 for key, place in (self.record.dtype.fields or {}).items()}
        for member in _stored_members(root):
            if isinstance(member, Scalar):
                self.scalars[member.key] = self.record[member.key]
                self.items[member.key] = self._scalar(member)
            elif isinstance(member, Buffer | Vector | Element):
                self._members[member.key] = member
        growing = {
            key: self._places[key] for key, member in self._members.items() if isinstance(member, Growing)
        }
        self.items |= {key: _items(self.grown(key), self._members[key]) for key in growing}
        self.free = weakref.finalize(self, _free, self._addresses, growing, self.arrays)
        self.free.atexit = False  # another thread may still be running on it

    def grown(self, key: str) -> NDArray[Any]:
        """The whole of a Growing buffer, as it is now."""
        dtype, length = dtype_of(self._members[key].kind), self.items[f"{key}.length"][0]
        if key in self.arrays or not length:
            return self.arrays.get(key, np.empty(0, dtype))
        memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(self._addresses[self._places[key]])
        return np.frombuffer(memory, dtype)

    def swap(self, first: str, second: str) -> None:
        """Exchange the contents of two Growing buffers."""
        arrays = {
            key: self.arrays.pop(other)
            for key, other in ((first, second), (second, first))
            if other in self.arrays
        }
        for suffix in "", ".length":
            a, b = self._places[first + suffix], self._places[second + suffix]
            self._addresses[a], self._addresses[b] = self._addresses[b], self._addresses[a]
        self.bind(**arrays)

    def _scalar(self, member: Scalar) -> Any:
        dtype, offset = self.record.dtype.fields[member.key][:2]
        if dtype.names:
            return _Records(self.record[member.key], member.kind)
        # The superstep loop reads dozens of these in every superstep, and a memoryview is the quickest way.
        return self.record.view(np.uint8).data[offset : offset + dtype.itemsize].cast(dtype.char)

    def view(self, kind: type[View]) -> Any:
        if kind not in self._views:
            self._views[kind] = object.__new__(kind)
            vars(self._views[kind])["_frame"] = self
        return self._views[kind]

    def bind(self, **arrays: NDArray[Any]) -> None:
        """Point buffers at arrays, which the frame keeps alive."""
        for key, array in arrays.items():
            if self.arrays.get(key) is array:
                continue
            assert array.dtype == dtype_of(self._members[key].kind) and array.flags.c_contiguous, key
            self.arrays[key] = array
            self.items[key] = _items(array, self._members[key])
            self._addresses[self._places[key]] = array.ctypes.data


def _free(addresses: memoryview, growing: dict[str, int], arrays: dict[str, Any]) -> None:
    """Free the Growing buffers that compiled code has allocated, and let go of the frame's arrays."""
    for key, place in growing.items():
        if addresses[place] and key not in arrays:
            ctypes.CDLL(None).free(ctypes.c_void_p(addresses[place]))
    arrays.clear()


def _items(array: NDArray[Any], member: Member) -> Any:
    if isinstance(member.kind, np.dtype):
        return _Vectors(array, member.kind)
    return (_Records if array.dtype.names else _Numbers)(array, member.kind, member.writable)
