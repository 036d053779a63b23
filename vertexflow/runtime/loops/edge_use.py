"""What a program does with edges besides following them, found from its declarations and its code."""

import dis
import inspect
import itertools
from types import FunctionType
from typing import Any, NamedTuple

from vertexflow.compile.dependencies import Dependencies
from vertexflow.errors import InputError
from vertexflow.program import EdgeInput, EdgeState, Program
from vertexflow.runtime.loops.attributes import attributes_used

REMOVING_VERBS = frozenset({"remove_out_edge", "remove_in_edge"})


class EdgeUse:
    def __init__(self, program: type[Program], verbs: frozenset[str], weighted: bool) -> None:
        self.inputs: dict[str, EdgeInput] = program.declared(EdgeInput)
        self.states: dict[str, EdgeState] = program.declared(EdgeState)
        self.removes = bool(REMOVING_VERBS & verbs)
        has_along = program.along is not Program.along
        # What `along` takes after the message: the names of EdgeInputs, and None for the weight.
        self.arguments: list[str | None] = self._arguments(program) if has_along else [None]
        # Whether a broadcast may fail to arrive over an edge of the matrix.
        self.filters = self.removes or (has_along and _may_return_none(program))
        # Whether the matrix holds slots. One without weights could not even tell an edge from a relay.
        self.by_slot = self.removes or self.arguments != [None] or (self.filters and not weighted)
        self.changes = self.removes or bool(self.states)
        self.has_slots = self.by_slot or self.changes or bool(self.inputs)
        # `along`'s arguments for one edge. They lie together, so that a push reads one cache line for them.
        self.record: Any = NamedTuple(  # type: ignore[misc]
            "AlongArguments",
            [(f"a{at}", self.inputs[name].type if name else float) for at, name in enumerate(self.arguments)],
        )

    @property
    def outputs(self) -> dict[str, Any]:
        """The type of each column of the results by edge."""
        kinds = {name: field.type for name, field in self.states.items() if field.output}
        return kinds | {"removed": bool} if self.removes else kinds

    def _arguments(self, program: type[Program]) -> list[str | None]:
        if not (self.inputs or self.states):
            return [None]
        found: list[str | None] = []
        for parameter in list(inspect.signature(program.along).parameters.values())[2:]:
            name, label = parameter.name, f"{program.__name__}.along takes {parameter.name!r}"
            if name in self.states:
                raise InputError(
                    f"{label}, which changes during a run and stays with the edge's source. Read it in "
                    "compute, and use v.send"
                )
            if name in self.inputs or None not in found:
                found.append(name if name in self.inputs else None)
            elif parameter.default is parameter.empty:
                raise InputError(f"{label} besides the weight: declare {name} = vf.EdgeInput(...)")
            else:
                break
        return found or [None]


def _may_return_none(program: type[Program]) -> bool:
    """Whether `along`, or anything that it calls, returns or assigns None. In doubt, it does."""
    members = program.members()
    used = [members.get(name) for name in ("along", *sorted(attributes_used(program, "along")))]
    reached = Dependencies(getattr(member, "fget", getattr(member, "__func__", member)) for member in used)
    return any(map(_gives_none, reached.functions))


def _gives_none(function: FunctionType) -> bool:
    steps = [step for step in dis.get_instructions(function) if step.opname != "EXTENDED_ARG"]
    return any(
        step.opname.endswith("_CONST")
        and step.argval is None
        and (step.opname == "RETURN_CONST" or after.opname.startswith(("RETURN", "STORE", "JUMP")))
        for step, after in itertools.pairwise([*steps, steps[-1]])
    )
