"""A local variable that is read before it is assigned raises UnboundLocalError. In Numba it would be 0.

Definite-assignment analysis finds the reads that some path reaches with no assignment. Only their variables
get a flag, which each assignment sets and each such read tests.
"""

import dis
from collections.abc import Iterator
from typing import Any

from numba import extending
from numba.core import analysis, cgutils, ir, types


def check_reads(function: Any) -> None:
    """Add the flags and their tests to a function in Numba's IR."""
    # From Python 3.12 a comprehension saves the outer value of its variable, which is no read by the user.
    steps = dis.get_instructions(function.func_id.code)
    saved = {step.argval for step in steps if step.opname == "LOAD_FAST_AND_CLEAR"}
    blocks, doubtful = function.blocks, _doubtful_reads(function.blocks, saved)
    first = blocks[min(blocks)]
    names = sorted({name for names in doubtful.values() for name in names})
    flags = {name: first.scope.redefine(f"{name}_is_assigned", first.loc) for name in names}

    def checked(statement: Any) -> Iterator[Any]:
        loc = statement.loc
        for name in sorted(doubtful.get(id(statement), ())):
            callee, text, nothing = (first.scope.make_temp(loc) for _ in range(3))
            yield ir.Assign(ir.Global("require", _require, loc), callee, loc)
            yield ir.Assign(ir.Const(name.partition(".")[0], loc), text, loc)
            yield ir.Assign(ir.Expr.call(callee, [flags[name], text], (), loc), nothing, loc)
        yield statement
        if isinstance(statement, ir.Assign) and statement.target.name in flags:
            yield ir.Assign(ir.Const(True, loc), flags[statement.target.name], loc)

    for block in blocks.values():
        block.body = [new for old in block.body for new in checked(old)]
    first.body[:0] = [ir.Assign(ir.Const(False, first.loc), flag, first.loc) for flag in flags.values()]


def _doubtful_reads(blocks: dict[int, Any], saved: set[str]) -> dict[int, set[str]]:
    """By the id of a statement, the variables that it may read before they are assigned."""
    graph = analysis.compute_cfg_from_blocks(blocks)
    assigned = analysis.compute_use_defs(blocks).defmap
    variables = {name for names in assigned.values() for name in names if not name.startswith("$")}
    unassigned: dict[int, set[str]] = {label: set() for label in blocks} | {min(blocks): variables}
    pending = [min(blocks)]
    while pending:
        label = pending.pop()
        for successor, _ in graph.successors(label):
            if more := unassigned[label] - assigned[label] - unassigned[successor]:
                unassigned[successor] |= more
                pending.append(successor)

    found = {}
    for label, block in blocks.items():
        for statement in block.body:
            read = [variable.name for variable in statement.list_vars()]
            target = statement.target.name if isinstance(statement, ir.Assign) else None
            if target:
                read.remove(target)
            is_saving = (target or "").startswith("$phi") and all(
                name.partition(".")[0] in saved for name in read
            )
            if not is_saving and (names := unassigned[label].intersection(read)):
                found[id(statement)] = names
            unassigned[label] -= {target}
    return found


@extending.intrinsic(prefer_literal=True)
def _require(typing: Any, is_assigned: Any, name: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        complaint = f"local variable '{name.literal_value}' is read before it is assigned"
        with cgutils.if_unlikely(builder, builder.not_(values[0])):
            context.call_conv.return_user_exc(builder, UnboundLocalError, (complaint,))
        return context.get_dummy_value()

    return types.none(types.boolean, name), emit
