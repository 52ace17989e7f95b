"""How fasthmm compiles. No other folder touches Numba's internals or LLVM."""

from fasthmm.jit.policy import inline, kernel, on_compile, subroutine, uncounted, variant

__all__ = ["inline", "kernel", "on_compile", "subroutine", "uncounted", "variant"]
