"""Which of a program's attributes one of its methods can use, found from the bytecode."""

import dis
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType

from vertexflow.compile.dependencies import Dependencies, names_in
from vertexflow.program import Program


def attributes_used(program: type[Program], method: str) -> frozenset[str]:
    """The names that the method, and those it calls, use on `self`. In doubt, it gives too many."""
    members, pending, used = program.members(), [method], set[str]()
    for name in pending:
        member = members.get(name)
        for function in (member.fget, member.fset) if isinstance(member, property) else (member,):
            if isinstance(function, FunctionType):
                found = set(_used_on_self(function)) - used
                used |= found
                pending += found
    return frozenset(used)


def _used_on_self(function: FunctionType) -> Iterator[str]:
    code = function.__code__
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    escapes = "super" in names_in(code) or any(isinstance(inner, CodeType) for inner in code.co_consts)
    for step, after in itertools.pairwise(steps):
        loaded = step.argval if isinstance(step.argval, tuple) else (step.argval,)  # one step may load two
        if "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
            if loaded[-1:] == code.co_varnames[:1] and after.opname.endswith(("_ATTR", "_METHOD")):
                yield after.argval
            else:
                escapes |= code.co_varnames[0] in loaded
    if escapes:  # other code has `self`, under a name that we cannot follow
        yield from Dependencies([function]).names
