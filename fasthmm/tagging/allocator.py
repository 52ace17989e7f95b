"""Keep the C allocator from giving each block's buffers back to the system."""

import ctypes
import functools
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BUFFER = 1 << 25


@functools.cache
def keep_freed_memory() -> None:
    """Set glibc's two thresholds to the most that it would raise them to by itself.

    Mapping fresh pages for every block otherwise takes a third of the time, and more than half on
    a Dask worker, whose settings pin both thresholds low.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_BUFFER)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BUFFER)
