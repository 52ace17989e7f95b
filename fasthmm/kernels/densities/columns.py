"""Log-densities of independent columns add up."""

import functools
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.jit.vector import load, store


@functools.cache
def add_logs(lanes: int) -> Callable[[Floats, Ints, bool, Floats], None]:
    """Make the kernel for rows whose width is a multiple of `lanes`."""

    @kernel
    @variant(lanes)
    def add(logs: Floats, rows: Ints, first: bool, table: Floats) -> None:
        """Add ``logs[rows]`` to `table` (n, width), or for the `first` column set it to that."""
        width = table.shape[1]
        for t in range(len(rows)):
            for k in range(0, width, lanes):
                term = load(logs, rows[t] * width + k, lanes)
                store(
                    table,
                    t * width + k,
                    term if first else term + load(table, t * width + k, lanes),
                )

    return add
