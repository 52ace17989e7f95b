"""Keep what was made from an estimator's attributes, for as long as they do not change."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from fasthmm.emissions.family import REUSED_VALUES

Value = TypeVar("Value")


class Reusable(Generic[Value]):
    """A `value`, with copies of the arrays and settings that it was made from.

    Users edit parameters in place, so only their bytes show that they are the same.
    """

    def __init__(self, value: Value, arrays: dict[str, Any], settings: dict[str, Any]) -> None:
        self.value = value
        self._arrays = [(name, a, a.shape, a.tobytes()) for name, a in arrays.items()]
        self._settings = settings

    @classmethod
    def of(
        cls,
        value: Value,
        attributes: dict[str, Any],
        arrays: Iterable[str],
        settings: Iterable[str],
    ) -> "Reusable[Value] | None":
        """Keep `value`, unless comparing the arrays would cost about as much as making it again."""
        found: dict[str, Any] = {name: attributes.get(name) for name in arrays}
        if any(type(a) is not np.ndarray or a.size > REUSED_VALUES for a in found.values()):
            return None
        return cls(value, found, {name: attributes.get(name) for name in settings})

    def is_current(self, attributes: dict[str, Any]) -> bool:
        """Whether `attributes` still holds what the value was made from."""
        for name, array, shape, content in self._arrays:
            # Unlike ==, startswith compares with an array's buffer and copies nothing.
            unchanged = array.shape == shape and content.startswith(array)
            if not unchanged or attributes.get(name) is not array:
                return False
        return [*map(attributes.get, self._settings)] == [*self._settings.values()]
