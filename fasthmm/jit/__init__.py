"""How fasthmm compiles. No other folder touches Numba's internals or LLVM."""

from fasthmm.jit.policy import (
    flushing_kernel,
    inline,
    kernel,
    on_compile,
    subroutine,
    uncounted,
    variant,
)

__all__ = [
    "flushing_kernel",
    "inline",
    "kernel",
    "on_compile",
    "subroutine",
    "uncounted",
    "variant",
]
