"""A flushing kernel leaves the thread's floating-point mode as it found it."""

import numpy as np
import pytest

from fasthmm.jit import flushing_kernel, kernel
from fasthmm.jit.target import IS_X86


@flushing_kernel
def halve(values, early):
    values[0] *= 0.5
    if early:
        return 1
    values[1] *= 2.0**100
    return 2


@kernel
def halve_and_go_on(values, early):
    found = halve(values, early)
    values[2] *= 0.5
    return found


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("function", [halve, halve_and_go_on])
def test_the_flush_ends_at_every_return(function, early):
    values = np.array([2.0**-1022, 2.0**-1030, 2.0**-1022])
    assert function(values, early) == 2 - early
    assert (values[0] == 0.0) == IS_X86
    assert (values[1] == 0.0) == (IS_X86 and not early)
    assert values[2] > 0.0
    assert values[2].item() / 4 > 0.0
