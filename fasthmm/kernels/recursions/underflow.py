"""When a scaled recursion can be trusted.

A state's scaled value may underflow, with an absolute error under 2**-1021. That is harmless as
long as every prediction made from the row is at least `FAINT`. So a sequence is at risk only when
a possible state is fading and some state's next prediction is faint, or when a whole row collapses.
Emissions that underflowed are stored as -0.0, to tell them from impossible ones.
"""

from fasthmm.jit import inline
from fasthmm.jit.vector import Vector, any_of, has_bits

FAINT = 2.0**-900
#: A row whose sum falls below two to this power has collapsed.
COLLAPSE_EXPONENT = -300
#: With no transition below this, no prediction can be faint, and states need no watching.
MIXING = FAINT * 2.0**-COLLAPSE_EXPONENT


@inline
def fading_lanes(
    predicted: Vector, emission: Vector, weighted: Vector, fade_level: float
) -> Vector:
    """Where a possible state is so low that one of its transitions gives a faint term."""
    return (weighted < fade_level) & has_bits(predicted) & has_bits(emission)


@inline
def any_faint(predicted: Vector, states: Vector, n_states: int) -> bool:
    """Whether the prediction for any of `states` is faint, the padding aside."""
    return bool(any_of((predicted < FAINT) & (states < n_states)))
