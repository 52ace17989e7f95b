"""When a scaled recursion can be trusted.

A state's scaled value may underflow, with an absolute error under 2**-1021. That is harmless as
long as every prediction made from the row is at least `FAINT`. So a sequence is at risk only when
a possible state is fading and some state's next prediction is faint, or when a whole row collapses.
Emissions that underflowed are stored as -0.0, to tell them from impossible ones.

In a left-to-right chain the first states always fade. So a kernel may go on and bound the loss:
its *doubt* is a second recursion, in units of `FAINT`, to which each faint prediction adds 1.
An M-step scales each state by its own weight, so after a doubt none may be `STARVED` of weight.

Transitions near 1e-300 would make faint predictions the rule. If none is 0 or under `LIFTABLE`, the
fade level is `LIFTED`, and a kernel may keep its rows times `LIFT`. Then no product's underflow
matters, and only an emission's is watched. Other kernels take every state to be fading.
"""

import math

from fasthmm.jit import inline
from fasthmm.jit.vector import Vector, any_of, has_bits, lane, maximum, select, total

FAINT = 2.0**-900
#: A row whose sum falls below two to this power has collapsed.
COLLAPSE_EXPONENT = -300
#: With no transition below this, no prediction can be faint, and states need no watching.
MIXING = FAINT * 2.0**-COLLAPSE_EXPONENT

#: A share of all the expected moves beside which a trusted doubt might show.
STARVED = 2.0**-60

LIFT = 2.0**400
LIFTED = math.inf
#: The inverse of a transition bounds a backward message, which must not overflow.
LIFTABLE = 2.0**-1015
# A lifted row is at risk from an emission under the first, in a state predicted above the second.
_LOST_EMISSION, _LIFTED_TRACE = 2.0**-960, 1 / LIFT
# A message above the first gives up the second as a factor, to stay under the first.
_LARGE_MESSAGE, _BOOST = 1 / FAINT, 2.0**120


@inline
def fading_lanes(
    predicted: Vector, emission: Vector, weighted: Vector, fade_level: float
) -> Vector:
    """Where a possible state is so low that one of its transitions gives a faint term."""
    return (weighted < fade_level) & has_bits(predicted) & has_bits(emission)


@inline
def lift_of(fade_level: float) -> float:
    """The factor on the rows of a kernel that lifts them."""
    return LIFT if fade_level == LIFTED else 1.0


@inline
def losing_lanes(
    predicted: Vector, emission: Vector, weighted: Vector, fade_level: float
) -> Vector:
    """`fading_lanes`, for a kernel that lifts its rows."""
    if fade_level == LIFTED:
        return (emission < _LOST_EMISSION) & (predicted > _LIFTED_TRACE) & has_bits(emission)
    return fading_lanes(predicted, emission, weighted, fade_level)


@inline
def most_emission(emission: Vector) -> Vector:
    """An upper bound on emissions that may have underflowed."""
    return select(has_bits(emission), maximum(emission, _LOST_EMISSION), 0.0)


@inline
def is_doubtful(doubt: Vector, alpha: Vector) -> bool:
    """Whether what may have been lost has grown into a part of the row that could show."""
    return not lane(total(doubt), 0) < lane(total(alpha), 0) * (2.0**-120 / FAINT)


@inline
def boost_for(largest_message: Vector) -> Vector:
    """The factor to move from a step's messages to its filter, so that no move is lost.

    Together they span more than float64 does. A faint state matters only beside a large message.
    """
    return select(largest_message > _LARGE_MESSAGE, _BOOST, 1.0)


@inline
def any_faint(predicted: Vector, states: Vector, n_states: int) -> bool:
    """Whether the prediction for any of `states` is faint, the padding aside."""
    return bool(any_of((predicted < FAINT) & (states < n_states)))
