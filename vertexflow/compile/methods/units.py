"""Separate compilation: each method of a view is compiled by itself, and cached as LLVM bitcode.

So an edit to `compute` compiles only `compute`, and a new program reuses what others have compiled of the
engine's loops. A method's code depends on its own source, on the members that it looks up, and on the
result types of the methods that it calls. A cached *unit* lists these, and serves any program in which they
are the same. It depends neither on the frame's layout nor on its callees' code, which the linker supplies.
"""

import contextlib
import inspect
import pickle
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import errors

from vertexflow.compile import cache, linker
from vertexflow.compile.dependencies import Dependencies
from vertexflow.compile.jitter import UNCHECKED, Jitter, is_runtime
from vertexflow.compile.methods.portable import Packed, Packer
from vertexflow.compile.methods.view_types import ViewType, frame_keys, is_static
from vertexflow.compile.semantics.checked import CheckedPipeline
from vertexflow.compile.semantics.declared import constant, is_record
from vertexflow.compile.semantics.wide import holds_wide
from vertexflow.compile.view import Constant, Member, Part, Refused, Streams, View, members_of, paths_of

_MOST_VARIANTS = 24  # of one method, for programs that differ in what it uses


class Call(NamedTuple):
    """A method or property of the view at `path`, with the types of its arguments."""

    path: str
    name: str
    given: Packed

    @property
    def symbol(self) -> str:
        return f"{linker.PREFIX}{self.path}.{self.name}({self.given.name})"


class Unit(NamedTuple):
    """What compiling a Call gives."""

    bitcode: bytes
    result: Packed
    members: dict[tuple[str, str], bool]  # each path and name that it looks up, and whether it assigns to it
    digest: str  # of what it found there
    calls: list[tuple[Call, Packed]]  # each with its result


class Build:
    """The units of one tree of views."""

    def __init__(self, root: type[View]) -> None:
        self.paths = paths_of(root)
        self.views = {path: view for view, path in self.paths.items()}
        self.unchecked = Jitter(**UNCHECKED)
        self.checked = Jitter(
            constant, error_model="python", boundscheck=True, pipeline_class=CheckedPipeline
        )
        self._units: dict[str, Unit | Exception] = {}
        self.packer = Packer()
        for member in members_of(root):
            if isinstance(member, Member) and is_record(member.kind):
                self.packer.name_of(member.kind)  # cached units may refer to it

    def unit(self, call: Call) -> Unit:
        """The unit for a call, from the cache if one there serves."""
        if call.symbol not in self._units:
            # Until it is finished, only a recursive call can ask for it.
            recursion = f"{call.name} calls itself, directly or through others: use a loop"
            self._units[call.symbol] = errors.TypingError(recursion)
            try:
                self._units[call.symbol] = self._find_or_compile(call)
            except Exception as error:
                self._units[call.symbol] = error
        if isinstance(unit := self._units[call.symbol], Exception):
            raise unit
        return unit

    def reached(self, call: Call) -> list[Unit]:
        """The unit for a call, and all those that it calls in turn."""
        units, seen = [self.unit(call)], {call.symbol}
        for unit in units:
            for inner, _ in unit.calls:
                if inner.symbol not in seen:
                    seen.add(inner.symbol)
                    units.append(self.unit(inner))
        return units

    def _find_or_compile(self, call: Call) -> Unit:
        view = self.views[call.path]
        member = getattr(view, call.name)
        function: Any = member.fget if isinstance(member, property) else member
        key = f"{call.symbol} {Dependencies([function]).key} {view._checked} {is_static(view, call.name)}"
        with cache.entry(
            key
        ) as entry:  # not held while compiling, or two processes could wait for each other
            variants = entry.value or []
        for variant in variants:
            if self._serves(found := pickle.loads(variant), function):
                return Unit(*found)
        unit = self._compile(call, function)
        interface = [call.given, unit.result, *(inner.given for inner, _ in unit.calls)]
        if not any(packed.is_local for packed in interface):
            with cache.entry(key) as entry:
                entry.store([pickle.dumps(unit), *(entry.value or [])][:_MOST_VARIANTS])
        return unit

    def _compile(self, call: Call, function: FunctionType) -> Unit:
        view, uses = self.views[call.path], Uses(self)
        kinds = uses.unpack(call.given)
        # Only the checked pipeline knows wide integers, so it also compiles an engine method that gets one.
        is_checked = view._checked or not is_runtime(function) or any(map(holds_wide, kinds))
        jitted = (self.checked if is_checked else self.unchecked)(function, forceinline=True)
        kinds = kinds if is_static(view, call.name) else (uses.view_type(view), *kinds)
        jitted.compile(kinds)
        compiled = jitted.overloads[kinds]
        bitcode, result = linker.extracted(compiled, call.symbol), compiled.signature.return_type
        digest = self._digest(function, uses.members)
        return Unit(bitcode, self.packer.pack(result), uses.members, digest, uses.calls)

    def _serves(self, unit: Unit, function: FunctionType) -> bool:
        # Any failure here means that the unit is for another program. Compiling reports a real mistake.
        with contextlib.suppress(Exception):
            if unit.digest == self._digest(function, unit.members):
                Uses(self).unpack(unit.result)
                return all(self.unit(call).result.name == result.name for call, result in unit.calls)
        return False

    def _digest(self, function: FunctionType, members: Iterable[tuple[str, str]]) -> str:
        facts = [tuple(self._facts(self.views[path], name)) for path, name in members]
        return Dependencies([function, *facts]).key

    def _facts(self, view: type[View], name: str) -> Iterator[Any]:
        """All that `view_types` takes from a member."""
        member = getattr(view, name, None)
        yield type(member).__name__, len(frame_keys(member))
        if isinstance(member, Part):
            yield self.paths[member.kind], hasattr(member.kind, "checked_item")
        elif isinstance(member, Member):
            yield (
                member.kind,
                member.writable,
                member.guarded,
                getattr(member, "width", 0),
                getattr(member, "columns", 0),
            )
        elif isinstance(member, Constant):
            yield member.kind, member.value
        elif isinstance(member, Streams):
            yield tuple(member.sizes.values())
        elif isinstance(member, FunctionType):
            yield is_static(view, name)
            yield from ((p.name, p.kind, p.default) for p in inspect.signature(member).parameters.values())
        elif not isinstance(member, property | Refused):
            yield member


class Uses:
    """Notes what one function uses while it is compiled.

    It has ViewTypes of its own, so that nothing that Numba remembers by type can spare it a look-up.
    """

    def __init__(self, build: Build) -> None:
        self._build = build
        self._callees: dict[object, tuple[str, Any]] = {}
        self.members: dict[tuple[str, str], bool] = {}
        self.calls: list[tuple[Call, Packed]] = []

    def view_type(self, view: type[View]) -> ViewType:
        return ViewType.of(view, self._build.paths[view], self)

    def look_up(self, view: ViewType, name: str, writing: bool = False) -> Any:
        self.members[view.path, name] = writing or self.members.get((view.path, name), False)
        return getattr(view.view, name, None)

    def callee(self, view: ViewType, name: str, given: tuple[Any, ...]) -> tuple[str, Any]:
        if (view, name, given) not in self._callees:
            self.look_up(view, name)
            call = Call(view.path, name, self._build.packer.pack(*given))
            self.calls.append((call, result := self._build.unit(call).result))
            self._callees[view, name, given] = call.symbol, self.unpack(result)[0]
        return self._callees[view, name, given]

    def unpack(self, kinds: Packed) -> tuple[Any, ...]:
        return self._build.packer.unpack(kinds, lambda path: self.view_type(self._build.views[path]))
