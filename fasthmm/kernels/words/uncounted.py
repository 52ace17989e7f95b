"""Spare a kernel that allocates nothing the counting of references to its arrays."""

from typing import Any, cast

from fasthmm.kernels.jit import Function


def uncounted(compiled: Function) -> Function:
    """Turn Numba's runtime off; goes above the compiling decorator.

    Numba cannot drop the counts around a call that takes a tuple of arrays, and they are atomic.
    """
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled
