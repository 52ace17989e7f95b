"""Append to an output buffer. Each function returns the new end, and may write STRIDE past it."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, subroutine
from fasthmm.jit.instructions import STRIDE, copy_stride

SHARE_BYTES = 6  # as in 0.9871

_ZERO, _POINT = b"0."


def literal(text: bytes) -> Array:
    """Return bytes that a kernel can `put`, with their padding."""
    return np.frombuffer(text + bytes(STRIDE), np.uint8)


@inline
def put(out: Array, at: int, source: Array, start: np.uint32, end: np.uint32) -> int:
    """Append ``source[start:end]``."""
    size = np.int64(end) - np.int64(start)
    copy_stride(out, at, source, start)
    if size > STRIDE:
        for done in range(STRIDE, size, STRIDE):
            copy_stride(out, at + done, source, np.int64(start) + done)
    return int(at + size)


@subroutine
def put_literal(out: Array, at: int, text: Array) -> int:
    """Append what `literal` made."""
    return put(out, at, text, np.uint32(0), np.uint32(len(text) - STRIDE))


@subroutine
def put_number(out: Array, at: int, number: int) -> int:
    """Append a positive whole number."""
    end, rest = at, number
    while rest:
        end, rest = end + 1, rest // 10
    for i in range(end - 1, at - 1, -1):
        out[i] = _ZERO + number % 10
        number //= 10
    return end


@subroutine
def put_share(out: Array, at: int, share: float) -> int:
    """Append a probability with four decimals."""
    number = int(share * 10_000 + 0.5)
    for i in range(SHARE_BYTES - 1, 1, -1):
        out[at + i] = _ZERO + number % 10
        number //= 10
    out[at], out[at + 1] = _ZERO + number, _POINT
    return at + SHARE_BYTES
