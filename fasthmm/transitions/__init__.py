"""How a model moves between its states, beyond a plain matrix."""

from fasthmm.transitions.logit import Logit

__all__ = ["Logit"]
