"""What a user declares: a Program, and its State, Inputs, Message, Aggregators and Scratch."""

from __future__ import annotations

import functools
import numbers
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NewType, get_args

import numpy as np

from vertexflow.errors import InputError

Direction = Literal["out", "in", "both", "neighbors"]
Reduction = Literal["sum", "min", "max"]
SWITCHES = "direction", "early", "in_place"  # the settings besides parameters that `master` may change
MOST_ITEMS = 1024  # of a vector message, whose arithmetic is compiled item by item

VertexIndex = NewType("VertexIndex", int)
"""The type of a parameter or field that names a vertex: an id outside a run, and its `v.index` inside."""


def _check_number(kind: Any, what: str) -> None:
    plain = kind in (float, int, bool, VertexIndex, np.float32, np.float64, np.bool_)
    if not plain and not (isinstance(kind, type) and issubclass(kind, np.integer)):
        raise InputError(
            f"{what} must be float, int, bool, vf.VertexIndex, np.float32 or a NumPy integer, not {kind!r}"
        )


def _check_record(kind: Any, what: str) -> None:
    parts = typing.get_type_hints(kind).values()
    if len(parts) != len(kind._fields):
        raise InputError(f"{what} must be a typing.NamedTuple with a type for every field")
    for part in parts:
        _check_number(part, f"{what}, in each field,")


def _check_size(size: Any) -> None:
    if not isinstance(size, numbers.Integral) or size < 0:
        raise InputError(f"A vector's size must be a whole number, or 0 for no vector, not {size!r}")


def _holds(kind: Any, value: Any) -> bool:
    dtype = np.dtype(int if kind is VertexIndex else kind)
    if not isinstance(value, numbers.Real | np.bool_):
        return False
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool(np.asarray(value).astype(dtype) == value)


@dataclass(frozen=True)
class State:
    """A value that every vertex keeps between supersteps, read and written as `v.name`.

    With `size` it is a vector of that length. The result holds every field with `output`, and the
    first of them is its main value.
    """

    type: Any = float
    default: float | None = None
    size: int = 0
    output: bool = True

    def __post_init__(self) -> None:
        _check_number(self.type, f"The type of a vf.{type(self).__name__}")
        _check_size(self.size)
        if self.default is not None and not _holds(self.type, self.default):
            raise InputError(f"The default {self.default!r} is not one number of type {self.type.__name__}")

    @property
    def initial(self) -> float:
        if self.default is not None:
            return self.default
        return -1 if self.type is VertexIndex else 0


@dataclass(frozen=True)
class Input(State):
    """A read-only value for every vertex, given to the constructor. One number for all takes no memory."""

    output: bool = False


@dataclass(frozen=True, init=False)
class Lookup(Input):
    """Another vertex's value of a field, which `v.ask(index)` fetches for the next superstep.

    `of` is that field's declaration, such as `vf.Lookup(parent)`. This field has the same type and default.
    """

    of: Any = None  # once the class is made, the other field's name

    def __init__(self, of: State) -> None:
        if not isinstance(of, State) or isinstance(of, Lookup):
            raise InputError("vf.Lookup takes a vf.State or a vf.Input of the same program")
        vars(self).update(vars(of), output=False, of=of)

    def __set_name__(self, owner: type[Program], name: str) -> None:
        if isinstance(self.of, State):
            names = [other for other, member in owner.members().items() if member is self.of]
            if not names:
                raise InputError(
                    f"{owner.__name__}.{name} looks up a field that {owner.__name__} does not have"
                )
            vars(self)["of"] = names[0]


@dataclass(frozen=True)
class EdgeInput:
    """A column of the graph's edge data: the one of this name, unless `column` gives another.

    `compute` reads it as the array `v.out_edges.name` or `v.in_edges.name`, and `along` as a parameter of
    that name. A date is an int of microseconds, and a label is an int code.
    """

    type: Any = float
    column: str = ""

    def __post_init__(self) -> None:
        if self.type not in (float, int, bool):
            raise InputError(f"The type of a vf.EdgeInput must be float, int or bool, not {self.type!r}")


@dataclass(frozen=True)
class EdgeState:
    """A value that every edge keeps between supersteps, in its source's array `v.out_edges.name`.

    In an undirected graph each end has a value of its own. `result.edges` holds every one with `output`.
    """

    type: Any = float
    default: float | None = None
    output: bool = True

    def __post_init__(self) -> None:
        _check_number(self.type, "The type of a vf.EdgeState")
        State(self.type, self.default)  # which checks the default

    @property
    def initial(self) -> float:
        return State(self.type, self.default).initial


@dataclass(frozen=True)
class Message:
    """What vertices send: a number, a NamedTuple of numbers, or a `list[...]` of numbers.

    With `combine`, a vertex reads one value as `v.message`. A function that combines two messages must
    be associative and commutative. Without `combine`, a vertex reads them all as `v.messages`.

    With `size` it is a vector of that many numbers, which are combined item by item.

    `improving` is for a minimum or maximum. It promises that a vertex ignores a message no better than one it
    has had before, so the engine need not send or deliver such a message.
    """

    type: Any = float
    combine: Reduction | Callable[[Any, Any], Any] | None = None
    improving: bool = False
    size: int = 0

    def __post_init__(self) -> None:
        _check_size(self.size)
        is_number = not (hasattr(self.type, "_fields") or self.item or self.type in (bool, np.bool_))
        if self.size and not (is_number and self.combine and not self.improving and self.size <= MOST_ITEMS):
            raise InputError(
                f"A message with a size is a vector of up to {MOST_ITEMS:,} floats or integers. "
                "It needs a combiner, and cannot be improving"
            )
        if self.improving and self.combine not in ("min", "max"):
            raise InputError("Only messages combined by 'min' or 'max' can be improving")
        is_record = hasattr(self.type, "_fields")
        if is_record:
            _check_record(self.type, "A record message")
        else:
            _check_number(self.item or self.type, "A message, or each item of it,")
        if self.combine is not None and self.item:
            raise InputError("List messages cannot be combined")
        if not (self.combine is None or callable(self.combine)):
            _check_reduction(self.combine)
            if is_record:
                raise InputError("Record messages are combined by a function of two records")

    @functools.cached_property
    def item(self) -> Any:
        """The type of a list message's items, or None for other messages."""
        return get_args(self.type)[0] if typing.get_origin(self.type) is list else None


@dataclass(frozen=True)
class Aggregator:
    """A sum, minimum or maximum over all vertices.

    `add(x)` contributes to this superstep's total. `value` is the last finished superstep's total. With
    `size` it is a vector: `add` takes a whole one, and `add_at(i, x)` one item. With `cumulative` the
    total covers the whole run so far. `part` is what this worker has added in this superstep so far.
    """

    reduce: Reduction = "sum"
    type: Any = float
    size: int = 0
    cumulative: bool = False

    def __post_init__(self) -> None:
        _check_reduction(self.reduce)
        _check_size(self.size)
        if self.type not in (float, int):
            raise InputError(f"The type of a vf.Aggregator must be float or int, not {self.type!r}")

    if TYPE_CHECKING:

        @property
        def value(self) -> Any: ...
        @property
        def part(self) -> Any: ...
        def add(self, amount: Any) -> None: ...
        def add_at(self, item: int, amount: float) -> None: ...


@dataclass(frozen=True)
class Scratch:
    """Working space that spares `compute` allocating: an array of `size` items for each vertex of the graph.

    It begins a run as zeros. A worker's vertices share it, so `compute` must not depend on what others left
    there, unless each leaves zeros.
    """

    type: Any = int
    size: int = 1

    def __post_init__(self) -> None:
        _check_number(self.type, "The type of a vf.Scratch")
        if not isinstance(self.size, numbers.Integral) or self.size < 1:
            raise InputError(
                f"The size of a vf.Scratch must be a whole number, at least 1, not {self.size!r}"
            )

    if TYPE_CHECKING:

        def __getitem__(self, at: Any) -> Any: ...
        def __setitem__(self, at: Any, value: Any) -> None: ...


@dataclass(frozen=True)
class Output:
    """Rows that any vertex may add to, any number of times. `type` is a NamedTuple of numbers.

    The result's `rows` is a Table with the column `vertex`, which added the row, and then the record's
    fields.
    """

    type: Any

    def __post_init__(self) -> None:
        if not hasattr(self.type, "_fields") or "vertex" in self.type._fields:
            raise InputError("vf.Output takes a typing.NamedTuple, which must have no field named 'vertex'")
        _check_record(self.type, "A row")

    if TYPE_CHECKING:

        def add(self, row: Any) -> None: ...


Declaration = Output | State | EdgeInput | EdgeState | Message | Aggregator | Scratch


def _check_reduction(name: object) -> None:
    if name not in get_args(Reduction):
        raise InputError(f"Unknown way to combine {name!r}: choose 'sum', 'min' or 'max'")


class Program:
    """A vertex program. Declare its fields, and write `compute`.

    Annotated class attributes are parameters. The constructor sets them by keyword, and gives a State or
    an Input its first values as an array in id order, or as a dict by id.
    """

    # `master` may change these three for the next superstep.
    direction: Direction = "out"
    """The edges that a broadcast follows. "neighbors" reaches each adjacent vertex once."""
    early: bool = False
    """Deliver a broadcast inside a worker at once, so a vertex may run many times in a superstep."""
    in_place: bool = False
    """Let a vertex hear its neighbours' newest broadcasts, this superstep's included (Gauss-Seidel).

    It takes effect in a superstep after one in which every vertex broadcast.
    """

    relaxed_order: ClassVar[bool] = False
    """The answer depends neither on when messages arrive nor on the order in which keys are reached.

    The engine then reaches many keys at once, and turns early delivery on where the graph is deep.
    """
    may_change_on_resume: ClassVar[tuple[str, ...]] = ()
    """Parameters, such as a cap on iterations, that may differ from those of a checkpoint."""
    simple: ClassVar[bool] = False
    """See the graph without repeated edges, self-loops or weights."""
    order: ClassVar[Literal["descending", "ascending", "id"]] = "descending"
    """How the result is listed."""

    if TYPE_CHECKING:  # supplied by the engine during a run
        superstep: int
        num_vertices: int
        active: int  # how often `compute` ran in the last finished superstep
        idle: bool  # that superstep left no vertex awake or waiting, and no message on its way
        current_key: float  # the run has reached every key up to this one: see `v.schedule`

        def stop(self) -> None: ...
        def wake_all(self) -> None: ...
        def settle(self, tolerance: float) -> bool: ...

    __defined__: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.__defined__ = tuple(cls.members())  # sending a class to a worker sorts its attributes
        if cls.order not in ("descending", "ascending", "id"):
            raise InputError(
                f"{cls.__name__}.order must be 'descending', 'ascending' or 'id', not {cls.order!r}"
            )

    def __init__(self, **values: Any) -> None:
        known = [*self.parameters(), *self.declared(State), *SWITCHES]
        for name in values.keys() - known:
            raise InputError(f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}")
        vars(self).update(values)

    def compute(self, v: Any) -> None:
        """Run one vertex, a `vf.Vertex`, for one superstep."""
        raise NotImplementedError

    def along(self, message: Any, weight: float) -> Any:
        """What a broadcast becomes on an edge, or None to drop it. It may read nothing that changes in a run.

        A parameter with the name of an EdgeInput, after the weight or in its place, gets the edge's value.
        """
        return message

    def master(self) -> None:
        """Run after every superstep, as ordinary Python: read aggregators, set parameters, or `stop()`."""

    @classmethod
    @functools.lru_cache(maxsize=64)
    def parameters(cls) -> dict[str, Any]:
        """The type of each parameter, by name."""
        return {
            name: kind
            for name, kind in typing.get_type_hints(cls).items()
            if name not in Program.__annotations__
            and typing.get_origin(kind) is not ClassVar
            and not isinstance(getattr(cls, name, None), Declaration)
        }

    @classmethod
    def members(cls) -> dict[str, Any]:
        """Everything that the class and its bases define, in order of definition."""
        found = {
            name: value
            for base in reversed(cls.__mro__[:-1])
            for name, value in vars(base).items()
            if not name.startswith("__")
        }
        return {name: found[name] for name in vars(cls).get("__defined__", ()) if name in found} | found

    @classmethod
    def declared(cls, kind: type) -> dict[str, Any]:
        """The declarations of one kind, by name."""
        return {name: value for name, value in cls.members().items() if isinstance(value, kind)}
