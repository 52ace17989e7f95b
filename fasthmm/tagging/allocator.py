"""Tune glibc's allocator for a stream of blocks, each of which takes megabytes and frees them."""

import ctypes
import functools
import itertools
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BUFFER = 1 << 25
_BLOCKS_BETWEEN_TRIMS = 48

_blocks = itertools.count(1)


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    """Return glibc, with its two thresholds at the most that it would raise them to by itself."""
    if platform.libc_ver()[0] != "glibc":
        return None
    library = ctypes.CDLL(None)
    library.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BUFFER)
    library.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BUFFER)
    return library


def before_block() -> None:
    """Keep freed memory for the next block, and now and then give back what has piled up.

    Mapping fresh pages for every block takes a third of the time, and more on a Dask worker, whose
    settings pin both thresholds low. Never giving any back lets the heap creep up as it fragments.
    """
    if (library := _glibc()) and next(_blocks) % _BLOCKS_BETWEEN_TRIMS == 0:
        library.malloc_trim(0)
