"""Compile a function only as far as it is needed.

Numba optimises every function with all its callees, and makes machine code of it, although only
the kernel at the top is ever run. Left to that kernel, the work is done once and not at each level.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler, registry


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


def _entry_point(library: Any, description: Any, environment: Any) -> Any:
    """Numba knows a function by its entry point: a built-in of its own, which nothing calls."""
    library.finalize()
    return object().__sizeof__


@functools.cache
def unfinished(pipeline: Any) -> Any:
    """Make a `pipeline`, or with None the usual one, stop at LLVM's code for the function."""

    class Unfinished(pipeline or compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            context = self.state.targetctx.subtarget(get_executable=_entry_point)
            self.state.targetctx = context
            self.state.library = _Unfinished(context.codegen(), function.__qualname__)
            return super().compile_extra(function)

    return Unfinished


class TwoFaced(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel. Other kernels see a subroutine in its place, which `make_callee` makes."""

    make_callee: Callable[[], Any]

    @functools.cached_property
    def _callee(self) -> Any:
        callee = self.make_callee()
        if "_nrt" in self.targetoptions:
            callee.targetoptions["_nrt"] = self.targetoptions["_nrt"]
        return callee

    def _compilation_chain_init_hook(self) -> None:
        """Numba would scan every installed package for extensions, which no kernel needs."""

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_
