"""Keep the model that was made from an estimator's attributes, while they do not change."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fasthmm.emissions.categorical import SMALL_TABLE
from fasthmm.model.hmm import HMM


class Conversion:
    """A `model`, with the attributes that it came from and the bytes of their arrays.

    Users edit parameters in place, so only their bytes show that they are the same.
    """

    def __init__(self, model: HMM, attributes: dict[str, Any], names: Iterable[str]) -> None:
        self.model = model
        self._sources = [(name, attributes.get(name)) for name in names]
        arrays: list[Any] = [value for _, value in self._sources if type(value) is np.ndarray]
        self._contents = [(a, a.shape, a.tobytes()) for a in arrays if a.dtype == np.float64]

    @staticmethod
    def pays(parameters: Iterable[Any]) -> bool:
        """Whether comparing these costs much less than making the model again."""
        return all(type(p) is np.ndarray and p.size <= SMALL_TABLE for p in parameters)

    def is_current(self, attributes: dict[str, Any]) -> bool:
        """Whether `attributes` still holds what the model was made from."""
        for name, value in self._sources:
            if attributes.get(name) is not value:
                return False
        for array, shape, content in self._contents:
            # Unlike ==, startswith compares with an array's buffer and copies nothing.
            if array.shape != shape or not content.startswith(array):
                return False
        return True
