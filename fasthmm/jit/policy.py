"""The one compilation policy.

Kernels are serial and release the GIL, because `parallel=True` does not survive a fork. They never
use `fastmath`, which breaks infinities. Each compiles on its first call.
"""

import contextlib
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

from fasthmm.jit.subnormals import FlushingCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LAST_KNOWN_NUMBA = 0, 68


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Lift ``NUMBA_DISABLE_JIT`` for our kernels alone: their vector code has no Python form."""
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Return what compiles `function` at its first call."""
    decorate = numba.njit(**_OPTIONS, **options)
    if not numba.config.DISABLE_JIT:
        return decorate(function)
    with _jit_enabled():
        compiled = decorate(function)
    # Numba asks again while it compiles, for its own versions of NumPy's functions.
    compiled.compile = _jit_enabled()(compiled.compile)
    return compiled


def _linking() -> Any:
    """That module, unless Numba may have changed the internals that it rests on."""
    known = numba.version_info.short <= _LAST_KNOWN_NUMBA
    return import_module("fasthmm.jit.linking") if known else None


def _callee(function: Callable[..., Any], **options: Any) -> Any:
    """Return what compiles `function` for other compiled code."""
    if linking := _linking():
        options["pipeline_class"] = linking.unfinished(options.get("pipeline_class"))
    return _dispatcher(function, no_cpython_wrapper=True, **options)


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and cache it on disk where that is possible."""
    compiled = _dispatcher(function, **options)
    if linking := _linking():
        compiled.__class__ = linking.TwoFaced
        compiled.make_callee = lambda: _callee(function, **options)
    # With nowhere to write, no source to key on, or Numba's internals changed, do without.
    with contextlib.suppress(Exception):
        from fasthmm.jit.cache import KernelCache

        compiled._cache = KernelCache(function)
        compiled.compile = compiled._cache.releasing()(compiled.compile)
        compiled.is_cached = True
    return cast(Function, compiled)


def flushing_kernel(function: Function) -> Function:
    """Compile a `kernel` in which subnormal numbers may count as 0; see `subnormals`."""
    return kernel(function, pipeline_class=FlushingCompiler)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return cast(Function, _callee(function))


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, and have LLVM inline it into each of them."""
    return cast(Function, _callee(function, forceinline=True))


def uncounted(compiled: Function) -> Function:
    """Turn Numba's runtime off; goes above the compiling decorator.

    Numba cannot drop the counts around a call that takes a tuple of arrays, and they are atomic.
    """
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


def variant(*constants: object) -> Callable[[Function], Function]:
    """Name a closure after the constants that it captures; goes below the compiling decorator.

    The cache and the linker tell functions apart by name alone.
    """

    def rename(function: Function) -> Function:
        function.__qualname__ = "_".join([function.__name__, *map(str, constants)])
        return function

    return rename


@contextlib.contextmanager
def on_compile(notify: Callable[[], None], cached_only: bool = False) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled inside the block, or one for our cache."""
    from numba.core import event

    pending = [notify]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, start: Any) -> None:
            while pending and (not cached_only or hasattr(start.data["dispatcher"], "is_cached")):
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
