"""The base of the models and families that only a variational E-step uses."""

import functools
from typing import Any

from fasthmm.storage.immutable import Immutable


class Unnormalised(Immutable):
    """Its probabilities sum to less than 1, so it goes to a worker without being checked again."""

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self).of, **self.parameters), ()
