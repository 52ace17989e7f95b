"""A corpus whose shards stay on Dask's workers."""

import functools
import operator
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from dask.base import is_dask_collection, persist
from dask.delayed import delayed

from fasthmm.distributed.cluster import checked_compute
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.training.corpus import Corpus

Result = TypeVar("Result")

#: The most values of the data that initialisation brings to the client.
SAMPLE_CELLS = 2**18
_FIELDS = "X", "lengths", "states", "sample_weight"
_FAN_IN = 8


def fields_of(shard: Any, *others: str) -> dict[str, Any]:
    """A shard's arguments by name: from X alone, a tuple in `fit`'s order, or a mapping.

    A mapping may also have the `others`.
    """
    names = *_FIELDS, *others
    if isinstance(shard, tuple) and 0 < len(shard) <= len(_FIELDS):
        shard = dict(zip(_FIELDS, shard, strict=False))
    elif not isinstance(shard, Mapping | tuple):
        shard = {"X": shard}
    if isinstance(shard, tuple) or "X" not in shard or not set(shard) <= set(names):
        raise ValueError(f"a shard is an array X, or a tuple or dictionary of {', '.join(names)}")
    return dict.fromkeys(names) | dict(shard)


def _on_shard(function: Callable[[Any], Result], index: int, shard: Any) -> Result:
    try:
        return function(shard)
    except ImpossibleSequenceError as error:
        detail = f"{error.detail}, in shard {index}"
        raise ImpossibleSequenceError(error.sequence, error.step, detail) from None
    except ValueError as error:
        raise ValueError(f"shard {index}: {error}") from error
    except Exception as error:
        error.add_note(f"in shard {index}")
        raise


def _applied(function: Callable[..., Result], arguments: tuple[Any, ...], shard: Any) -> Result:
    return function(shard, *arguments)


def _summed(*terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


def _looks_like_one_shard(values: Any) -> bool:
    if isinstance(values, tuple):
        return any(
            isinstance(value, list) or hasattr(value, "__array__")
            for value in values
            if not is_dask_collection(value)
        )
    of_objects = getattr(values, "dtype", None) == object and np.ndim(values) == 1  # noqa: E721
    return isinstance(values, Mapping) or (hasattr(values, "__array__") and not of_objects)


def _is_present(value: Any) -> bool:
    return value is not None


class Shards:
    """Values on a cluster or, with no client, on Dask's local scheduler."""

    def __init__(self, values: Iterable[Any], client: Any) -> None:
        if _looks_like_one_shard(values):
            raise TypeError("shards must be a list of shards; wrap a single one as [shard]")
        self.values = dict(enumerate(values))
        self._client = client
        if not self.values:
            raise ValueError("shards is empty")
        self._compute = checked_compute(client)

    def mapped(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The lazy ``function(value, *arguments)`` of each value."""
        # As one node of the graph, the arguments travel to each worker once, not once a shard.
        work = functools.partial(_applied, function, arguments)
        shared = delayed(work, name=f"fasthmm-{uuid.uuid4().hex}", traverse=False)
        call = delayed(_on_shard, pure=False)
        return [call(shared, index, value) for index, value in self.values.items()]

    def computed(self, lazy: list[Any]) -> list[Any]:
        """Compute lazy results. If loading a shard is what fails, the error names that shard."""
        try:
            return list(self._compute(*lazy))
        except Exception as error:
            self._name_unloadable(error)
            raise

    def persisted(self, lazy: list[Any]) -> "Shards":
        """Compute lazy results and keep those that are not None where they are.

        Dask makes again any that it loses with a worker.
        """
        try:
            kept = Shards(list(persist(*lazy, scheduler=self._client)), self._client)
            present = self._compute(*kept.mapped(_is_present))
        except Exception as error:
            self._name_unloadable(error)
            raise
        kept.values = {index: value for index, value in kept.values.items() if present[index]}
        if not kept.values:
            raise ValueError("every shard is empty")
        return kept

    def _name_unloadable(self, error: Exception) -> None:
        if "shard " in " ".join([str(error), *getattr(error, "__notes__", [])]):
            return
        for index, probe in zip(self.values, self.mapped(_is_present), strict=True):
            try:
                self._compute(probe)
            except Exception as found:
                if type(found) is type(error):
                    error.add_note(f"while loading shard {index}")
                return


class DaskCorpus(Corpus):
    """Checked shards that stay on the workers."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """See `Corpus.each`."""
        return self._shards.computed(self._shards.mapped(function, *arguments))

    def names(self) -> list[int]:
        """See `Corpus.names`."""
        return list(self._shards.values)

    def total(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Sum on the workers, up a tree whose shape depends only on the number of shards."""
        terms, add = self._shards.mapped(function, *arguments), delayed(_summed, pure=False)
        while len(terms) > 1:
            terms = [add(*terms[i : i + _FAN_IN]) for i in range(0, len(terms), _FAN_IN)]
        total: Result = self._shards.computed(terms)[0]
        return total

    def sample_rows(self, n_columns: int) -> int:
        """See `Corpus.sample_rows`."""
        return max(1024, SAMPLE_CELLS // n_columns)
