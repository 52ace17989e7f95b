"""Run a kernel with subnormal numbers taken as 0, since x86 is many times slower on them.

The mode is set on entry and put back before each return, so Python never sees it. Such a kernel
must not raise. Other CPUs keep their subnormal numbers, so no result may rely on the flush.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler, compiler_machinery, untyped_passes
from numba.core import ir as statements

from fasthmm.jit.target import IS_X86
from fasthmm.jit.vector import INDEX, instruction

# The bits of the MXCSR register that flush results, and that flush operands.
_FLUSH = 0x8000 | 0x0040


def _access(builder: Any, name: str, place: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
    builder.call(function, [builder.bitcast(place, cgutils.voidptr_t)])


@instruction
def _begin(_: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = cgutils.alloca_once(builder, INDEX)
        _access(builder, "stmxcsr", place)
        mode = builder.load(place)
        builder.store(builder.or_(mode, INDEX(_FLUSH)), place)
        _access(builder, "ldmxcsr", place)
        return mode

    return types.int32(), lower


@instruction
def _end(_: Any, mode: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _access(builder, "ldmxcsr", cgutils.alloca_once_value(builder, arguments[0]))
        return context.get_dummy_value()

    return types.none(mode), lower


def _call(block: Any, index: int, function: Any, *arguments: Any) -> Any:
    """Insert a call among a block's statements, and return the variable that has its result."""
    where = block.loc
    callee, result = block.scope.redefine("$flush", where), block.scope.redefine("$mode", where)
    block.body[index:index] = [
        statements.Assign(statements.Global("flush", function, where), callee, where),
        statements.Assign(statements.Expr.call(callee, arguments, (), where), result, where),
    ]
    return result


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _Bracket(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "fasthmm_flush_subnormals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        mode = _call(blocks[min(blocks)], state.func_ir.arg_count, _begin)
        for block in blocks.values():
            if isinstance(block.terminator, statements.Return):
                _call(block, -1, _end, mode)
        return True


class FlushingCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's usual passes, and the one that sets and restores the mode."""

    def define_pipelines(self) -> list[Any]:
        """Return the one pipeline."""
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        if IS_X86:
            passes.add_pass_after(_Bracket, untyped_passes.FixupArgs)
        passes.finalize()
        return [passes]
