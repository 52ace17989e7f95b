"""The base of models and emission families: values that are checked once and never change."""

from typing import Any, NoReturn, Self

import numpy as np

from fasthmm.arrays import Array, is_sparse, sealed
from fasthmm.storage.archive import Archive
from fasthmm.storage.loading import reduced
from fasthmm.storage.values import CLASSES, encoded, stored_name


def _sealed(value: Any) -> Any:
    if is_sparse(value):
        value = value.copy()
        value.data, value.indices, value.indptr = map(
            sealed, (value.data, value.indices, value.indptr)
        )
    elif isinstance(value, list) or (hasattr(value, "__array__") and np.ndim(value)):
        array = np.asarray(value)
        return (
            sealed(array.astype(np.float64, copy=False))
            if array.dtype.kind in "biuf"
            else tuple(value)
        )
    return value


class Immutable:
    """A value that is its constructor's arguments, so that it prints, saves and pickles as those.

    Anything that is derived from them belongs in a `functools.cached_property`.
    """

    _names: tuple[str, ...]
    _borrows = False

    def __init__(self, **parameters: Any) -> None:
        kept = parameters if self._borrows else {k: _sealed(v) for k, v in parameters.items()}
        self.__dict__.update(kept, _names=tuple(kept))

    def __init_subclass__(cls) -> None:
        CLASSES[stored_name(cls)] = cls

    @classmethod
    def borrowing(cls, *arguments: Any) -> Self:
        """Check the arguments but copy none. The result is valid only while they stay the same."""
        value: Any = object.__new__(cls)
        value.__dict__["_borrows"] = True
        value.__init__(*arguments)
        return value  # type: ignore[no-any-return]

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: self.__dict__[name] for name in self._names}

    @classmethod
    def of(cls, **parameters: Any) -> Self:
        """Trust the `parameters`. Their arrays are taken over, and made read-only."""
        for parameter in parameters.values():
            if type(parameter) is np.ndarray:
                parameter.setflags(write=False)
        value = object.__new__(cls)
        value.__dict__.update(parameters, _names=tuple(parameters))
        return value

    def unchecked(self, **changes: Any) -> Self:
        """As `of`, with the parameters that are not given taken from this value."""
        return self.of(**self.parameters | changes)

    def _archive(self, pickling: bool = False) -> Archive:
        arrays: dict[str, Array] = {}
        return Archive("model", {"model": encoded("model", self, arrays, pickling)}, arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self._archive(pickling=True))

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(
            f"{type(self).__name__} is immutable; to have another {name}, make a new one"
        )

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        shown = [
            f"{name}={value!r}"
            for name, value in self.parameters.items()
            if value is not None and value is not False
        ]
        if len(line := f"{type(self).__name__}({', '.join(shown)})") <= 80 and "\n" not in line:
            return line
        return "{}(\n    {}\n)".format(
            type(self).__name__, ",\n".join(shown).replace("\n", "\n    ")
        )
