"""Lets Ctrl-C and `interrupts.polling` end a program's long or endless loop.

A function counts its loops' iterations in a register. Every 256th reads the clock, and if 50 ms have passed
since the thread last did so, it calls into Python. Counting would keep LLVM from vectorising, so a
`for` loop over an array or a short range is left alone, unless another `for` loop may lie inside it.
"""

import time
from typing import Any

from llvmlite import ir
from numba.core import analysis, cgutils, types

from vertexflow.compile.interrupts import THREAD_SYMBOL
from vertexflow.compile.linker import WORD, placeholder_function

_STRIDE = 256  # iterations between readings of the clock
_SHORT_RANGE = 2**16
_CONVENTION = "preserve_allcc"  # the callee saves every register, so the loop need spill none

# `vertexflow.poll` returns whether to stop. It uses Python's C API because a ctypes callback would lose the
# KeyboardInterrupt: that is raised on entering the callback, before any `try`.
POLL = f"""
@{THREAD_SYMBOL} = external global i8
@last_polls = internal global [61 x i64] zeroinitializer  ; by a hash of the thread
@poll = internal constant [5 x i8] c"poll\\00"
@raised = internal constant [7 x i8] c"raised\\00"

define {_CONVENTION} i1 @vertexflow.poll() cold noinline {{
  %clock = alloca [2 x i64]
  %type = alloca ptr
  %error = alloca ptr
  %traceback = alloca ptr
  call i32 @clock_gettime(i32 {time.CLOCK_MONOTONIC}, ptr %clock)
  %time = load [2 x i64], ptr %clock
  %seconds = extractvalue [2 x i64] %time, 0
  %nanoseconds = extractvalue [2 x i64] %time, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %nanoseconds
  %thread = call i64 @pthread_self()
  %hash = urem i64 %thread, 61
  %last_poll = getelementptr i64, ptr @last_polls, i64 %hash
  %then = load i64, ptr %last_poll
  %passed = sub i64 %now, %then
  %is_due = icmp sgt i64 %passed, 50000000
  br i1 %is_due, label %signals, label %not_due
not_due:
  ret i1 false
signals:
  store i64 %now, ptr %last_poll
  %gil = call i32 @PyGILState_Ensure()
  %handled = call i32 @PyErr_CheckSignals()
  %handler_raised = icmp ne i32 %handled, 0
  br i1 %handler_raised, label %stop, label %check
check:
  %result = call ptr (ptr, ptr, ptr, ...) @PyObject_CallMethod(ptr @{THREAD_SYMBOL}, ptr @poll, ptr null)
  %check_raised = icmp eq ptr %result, null
  br i1 %check_raised, label %stop, label %go_on
go_on:
  call void @Py_DecRef(ptr %result)
  call void @PyGILState_Release(i32 %gil)
  ret i1 false
stop:
  store i64 0, ptr %last_poll  ; if the program's `except` catches this, the next poll comes at once
  call void @PyErr_Fetch(ptr %type, ptr %error, ptr %traceback)
  call void @PyErr_NormalizeException(ptr %type, ptr %error, ptr %traceback)
  %its_type = load ptr, ptr %type
  %exception = load ptr, ptr %error
  %its_traceback = load ptr, ptr %traceback
  call i32 @PyObject_SetAttrString(ptr @{THREAD_SYMBOL}, ptr @raised, ptr %exception)
  call void @Py_DecRef(ptr %its_type)
  call void @Py_DecRef(ptr %exception)
  call void @Py_DecRef(ptr %its_traceback)
  call void @PyGILState_Release(i32 %gil)
  ret i1 true
}}

declare i32 @clock_gettime(i32, ptr)
declare i64 @pthread_self()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare i32 @PyErr_CheckSignals()
declare ptr @PyObject_CallMethod(ptr, ptr, ptr, ...)
declare i32 @PyObject_SetAttrString(ptr, ptr, ptr)
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare void @Py_DecRef(ptr)
"""


class BackEdges:
    """The counting in one function. `labels` maps each of Numba's blocks to LLVM's."""

    def __init__(self, lowering: Any) -> None:
        self._context, self._builder = lowering.context, lowering.builder
        self.labels: dict[int, Any] = lowering.blkmap
        blocks, builder = lowering.func_ir.blocks, lowering.builder
        graph = analysis.compute_cfg_from_blocks(blocks)
        self._edges = [(blocks[latch], header) for latch, header in sorted(graph._back_edges)]

        def may_hide_a_loop(block: Any) -> bool:
            callees = (lowering.typeof(call.func.name) for call in block.find_exprs("call"))
            calls_user = any(
                isinstance(f, types.Dispatcher) or getattr(f, "is_users", False) for f in callees
            )
            return calls_user or any(block.find_exprs("getiter"))

        self._innermost_for = {
            header
            for header, loop in graph.loops().items()
            if any(blocks[header].find_exprs("iternext"))
            and not any(may_hide_a_loop(blocks[label]) for label in loop.body)
        }
        self._count = cgutils.alloca_once_value(builder, WORD(_STRIDE))
        self._is_long = cgutils.alloca_once_value(builder, cgutils.true_bit)

    def begin_iterating(self, kind: Any, iterator: Any) -> None:
        """Note whether the `for` loop that follows may be long. LLVM then makes one loop for each case."""
        if isinstance(kind, types.RangeIteratorType):
            length = self._builder.load(self._context.make_helper(self._builder, kind, iterator).count)
            is_long = self._builder.icmp_unsigned(">", length, length.type(_SHORT_RANGE))
        else:
            is_long = ir.IntType(1)(_may_be_endless(kind))
        self._builder.store(is_long, self._is_long)

    def labels_from(self, block: Any) -> dict[int, Any]:
        """Where the jumps out of a block go. One back to a loop's header goes by way of the counting."""
        return self.labels | {header: self._detour(header) for latch, header in self._edges if latch is block}

    def _detour(self, header: int) -> Any:
        builder = ir.IRBuilder(detour := self._builder.append_basic_block("count"))
        counts = builder.load(self._is_long) if header in self._innermost_for else cgutils.true_bit
        with builder.if_then(counts):
            builder.store(count := builder.sub(builder.load(self._count), WORD(1)), self._count)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, count)):
                builder.store(WORD(_STRIDE), self._count)
                poll = placeholder_function(
                    builder.module, "vertexflow.poll", ir.FunctionType(ir.IntType(1), [])
                )
                poll.calling_convention = _CONVENTION
                with cgutils.if_unlikely(builder, builder.call(poll, [])):
                    self._context.call_conv.return_exc(builder)
        builder.branch(self.labels[header])
        return detour


def _may_be_endless(iterator: Any) -> bool:
    """Whether memory sets no bound to its length. A loop may append to the list that it iterates over."""
    if isinstance(iterator, types.EnumerateType):
        return _may_be_endless(iterator.source_type)
    if isinstance(iterator, types.ZipType):
        return all(map(_may_be_endless, iterator.source_types))
    return not isinstance(iterator, types.ArrayIterator | types.UniTupleIter)
