"""Score one tagger under a range of a smoothing value, without training again."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.tagging.jobs.evaluation import Evaluation, evaluate
from fasthmm.tagging.models.model import check_smoothing_value
from fasthmm.tagging.options import Decoder
from fasthmm.tagging.tagger import Tagger
from fasthmm.tagging.text.corpus import TaggedWords

_MAX_VALUES = 1000


class Sweep(NamedTuple):
    """The name of a smoothing value, and the evaluation under each of its values."""

    name: str
    results: dict[float, Evaluation]

    def as_dict(self) -> dict[str, Any]:
        """Return the main figures as JSON values."""
        kept = ("correct", "tokens", "accuracy", "impossible_sentences", "known", "unknown")
        facts = {value: result.as_dict() for value, result in self.results.items()}
        rows = [{"value": value} | {key: row[key] for key in kept} for value, row in facts.items()]
        return {"name": self.name, "sweep": rows}


def sweep(
    tagger: Tagger,
    gold: Iterable[TaggedWords],
    name: str,
    values: Iterable[float],
    decoder: Decoder = "viterbi",
) -> Sweep:
    """Evaluate ``tagger.resmoothed(name=value)`` for each value."""
    sentences = list(gold)
    results = {v: evaluate(tagger.resmoothed(**{name: v}), sentences, decoder) for v in values}
    return Sweep(name, results)


def parse_range(text: str) -> tuple[str, list[float]]:
    """Read ``name=0.1,1,5``, or ``name=low:high:n`` for n values in equal ratios."""
    name, _, listed = text.partition("=")
    name = name.strip().replace("-", "_")
    try:
        values = [float(value) for value in listed.split(":" if ":" in listed else ",")]
    except ValueError:
        raise ValueError(f"a sweep is NAME=A,B,C or NAME=LOW:HIGH:COUNT; got {text!r}") from None
    for value in values:
        check_smoothing_value(name, value)
    if ":" not in listed:
        return name, values
    if len(values) != 3 or values[2] not in range(2, _MAX_VALUES + 1):
        raise ValueError(
            f"a sweep's range is LOW:HIGH:COUNT, of 2 to {_MAX_VALUES:,}; got {text!r}"
        )
    low, high, count = values
    return name, [float(f"{value:.6g}") for value in np.geomspace(low, high, int(count))]
