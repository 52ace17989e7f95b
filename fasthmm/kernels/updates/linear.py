"""Small linear systems."""

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import kernel

# A pivot under this share of its diagonal entry is rounding error.
_DEPENDENT = 1e-12


@kernel
def solve_semidefinite(matrix: Floats, sides: Floats) -> None:
    """Solve ``matrix @ x = side`` in place, for each row of `sides` (m, p).

    It reads and spoils the lower triangle of `matrix` (p, p), by an LDLᵀ factorisation. An unknown
    whose column follows from those before it gets 0.
    """
    size = len(matrix)
    inverses = np.zeros(size)
    for i in range(size):
        floor = max(_DEPENDENT * matrix[i, i], 1e-300)
        for j in range(i + 1):
            for k in range(j):
                matrix[i, j] -= matrix[i, k] * matrix[j, k] * inverses[k]
        inverses[i] = 1.0 / matrix[i, i] if matrix[i, i] > floor else 0.0
    for x in sides:
        for i in range(size):
            for k in range(i):
                x[i] -= matrix[i, k] * inverses[k] * x[k]
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                x[i] -= matrix[k, i] * x[k]
            x[i] *= inverses[i]
