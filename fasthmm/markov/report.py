"""Gather what is known about a chain into plain values that JSON can hold."""

import math
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.markov.chain import MarkovChain


def report(chain: MarkovChain) -> dict[str, Any]:
    """Describe the chain, its classes and its states. An infinite time becomes None."""
    absorption = chain.absorption()
    transient = set(absorption.transient)
    classes = [
        {"states": members, "recurrent": members[0] not in transient, "period": period}
        for members, period in zip(chain.communicating_classes, chain.periods, strict=True)
    ]
    class_of = {state: i for i, entry in enumerate(chain.communicating_classes) for state in entry}
    closed = [class_of[members[0]] for members in absorption.classes]
    columns = {
        "state": chain.states,
        "class": [class_of[state] for state in chain.states],
        "stationary": chain.stationary_distributions().sum(axis=0).tolist(),
        "return_time": _finite(chain.return_times()),
        "dwell_time": _finite(chain.dwell_times()),
    }
    return {
        "irreducible": chain.is_irreducible,
        "ergodic": chain.is_ergodic,
        "reversible": chain.is_reversible,
        "period": chain.period,
        **_second_eigenvalue(chain),
        "classes": classes,
        "states": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "absorption": [
            {
                "state": state,
                "time": time,
                "probabilities": {str(closed[i]): float(odds[i]) for i in np.flatnonzero(odds)},
            }
            for state, time, odds in zip(
                absorption.transient,
                _finite(absorption.times),
                absorption.probabilities,
                strict=True,
            )
        ],
    }


def _second_eigenvalue(chain: MarkovChain) -> dict[str, Any]:
    """Give the modulus, or None and the reason, so that a refusal does not cost the report."""
    try:
        return {"second_eigenvalue_modulus": chain.second_eigenvalue_modulus}
    except ValueError as error:
        return {"second_eigenvalue_modulus": None, "second_eigenvalue_note": str(error)}


def _finite(times: Floats) -> list[float | None]:
    return [time if math.isfinite(time) else None for time in times.tolist()]
