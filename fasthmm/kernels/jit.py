"""The one compilation policy.

Kernels are serial and release the GIL, because `parallel=True` does not survive a fork. They never
use `fastmath`, which breaks infinities. Each compiles on its first call.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fasthmm.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk where that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    # With a read-only install and home there is nowhere to cache: compile in every process.
    with contextlib.suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, and have LLVM inline it into each of them."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def variant(*constants: object) -> Callable[[Function], Function]:
    """Name a closure after the constants that it captures; goes below the compiling decorator.

    The cache and the linker tell functions apart by name alone.
    """

    def rename(function: Function) -> Function:
        function.__qualname__ = "_".join([function.__name__, *map(str, constants)])
        return function

    return rename


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled inside the block."""
    pending = [notify]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
