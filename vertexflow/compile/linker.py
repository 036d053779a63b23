"""LLVM's part: links separately compiled functions, optimises them as a whole, and emits one object file.

A function refers to what is compiled elsewhere through a *placeholder*, a weak definition that the real one
replaces here. It is not a bare declaration because Numba may emit code that holds it, and would then abort.
"""

import ctypes
import functools
import re
from collections.abc import Iterable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from vertexflow.compile import interrupts
from vertexflow.compile.machine_code import MachineCode, target_machine
from vertexflow.errors import CompileError

WORD = ir.IntType(64)
PREFIX = "vertexflow."  # of every symbol that is shared between functions
_SHARED = PREFIX, "NRT_", "nrt_"  # Numba's pass that prunes reference counts knows its runtime by name
_ADDRESS = "numba.dynamic.globals"  # an address in this process, which means nothing in another
_ENVIRONMENT = re.compile(r"^(@\S*NumbaEnv\S*) = internal .*", re.MULTILINE)

# Code that never allocates has no references to count. Numba's calls to count them would be pruned only after
# LLVM has optimised, and until then would keep it from vectorising any loop that hands an array to a method.
_COUNTING = {"NRT_incref", "NRT_decref", "NRT_MemInfo_call_dtor"}
_NO_COUNTING = "define void @NRT_incref(ptr %p) { ret void }\ndefine void @NRT_decref(ptr %p) { ret void }"

# By default LLVM gives up on keeping a frame in registers once it is used in a thousand places.
llvm.set_option("vertexflow", "-sroa-max-alloca-slices=1000000")
# Rows are short, and a loop unrolled for an unknown count has more branches to mispredict.
llvm.set_option("vertexflow", "-unroll-runtime=false")

_machine = functools.cache(target_machine)


def placeholder_function(module: Any, name: str, kind: Any) -> Any:
    if name not in module.globals:
        function = ir.Function(module, kind, name)
        function.linkage = "weak"
        ir.IRBuilder(function.append_basic_block()).unreachable()
    return module.globals[name]


def placeholder_word(module: Any, name: str) -> Any:
    if name not in module.globals:
        define_word(module, name, 0).linkage = "weak"
    return module.globals[name]


def define_word(module: Any, name: str, value: int) -> Any:
    word = ir.GlobalVariable(module, WORD, name)
    word.global_constant, word.initializer = True, WORD(value)
    return word


def extracted(compiled: Any, symbol: str) -> bytes:
    """The bitcode of a function that Numba has compiled, named `symbol`, with its helpers made private."""
    module = compiled.library._final_module.clone()
    if any(value.name.startswith(".numba.unresolved$") for value in module.global_variables):
        raise CompileError("a helper function calls itself, directly or through others: use a loop")
    for value in _definitions(module):
        if not value.name.startswith(_SHARED):
            value.linkage = "internal"  # Numba's names are unique only within a process
    function = module.get_function(compiled.fndesc.llvm_func_name)
    function.name, function.linkage = symbol, "external"
    # Tidying once here spares the work in every program that links it in.
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(0)))
    if any("NumbaEnv" in value.name for value in module.global_variables):
        # To hand over the values in an exception's message, the code wants an environment. An empty one does.
        text = _ENVIRONMENT.sub(r"\1 = internal constant ptr @environment", str(module))
        module = llvm.parse_assembly(text + "\n@environment = internal global [8 x i64] zeroinitializer")
    return bytes(module.as_bitcode())


def linked(symbol: str, entry: str, parts: Iterable[bytes]) -> MachineCode:
    """The machine code of the function `symbol` in the IR `entry`, with the parts that it calls."""
    module = llvm.parse_assembly(entry)
    for part in parts:
        module.link_in(llvm.parse_bitcode(part))
    if {function.name for function in module.functions if function.name.startswith("NRT_")} <= _COUNTING:
        module.link_in(llvm.parse_assembly(_NO_COUNTING))
    for value in _definitions(module):
        if value.name != symbol:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(speed_level=3))
    passes = builder.getModulePassManager()
    passes.add_refprune_pass()  # views of the frame count no references, so most programs need no runtime
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    interrupts.safe_point()

    if any(value.name.startswith(_ADDRESS) for value in module.global_variables):
        raise CompileError("it reads a global array larger than 1 MB: pass that as a parameter or an Input")
    process = ctypes.CDLL(None)
    imports = {value.name for value in [*module.functions, *module.global_variables] if value.is_declaration}
    needs_numba = any(
        not name.startswith("llvm.") and not hasattr(process, name)
        for name in imports - {interrupts.THREAD_SYMBOL}
    )
    return MachineCode(symbol, _machine().emit_object(module), needs_numba)


def _definitions(module: Any) -> list[Any]:
    values = [*module.functions, *module.global_variables]
    return [value for value in values if not value.is_declaration and not value.name.startswith(_ADDRESS)]
