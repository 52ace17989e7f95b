"""How the default model smooths its counts: one choice for every language, tuned on dev splits."""

from dataclasses import asdict, dataclass

from fasthmm.tagging.models.model import check_smoothing_value


@dataclass(frozen=True)
class GuesserSmoothing:
    """Values that apply when a model is built from its counts, and so can change after training.

    Attributes
    ----------
    guess_weight : float
        How many occurrences of a known word the guesser's opinion is worth.
    casing_weight : float
        How many occurrences all the word's other casings are worth, inside a sentence.
    transition_weight : float
        The weight of the shorter context in a transition, for each distinct successor seen.
    context_weight : float
        The same for the tags on either side of a word.
    """

    guess_weight: float = 0.7
    casing_weight: float = 0.25
    transition_weight: float = 8.0
    context_weight: float = 6.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_smoothing_value(name, value)


# A word's tag in a span varies far more than its part of speech, so its few counts say less.
FOR_SPANS = GuesserSmoothing(guess_weight=3.0, transition_weight=6.0, context_weight=4.0)
