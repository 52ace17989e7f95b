"""One sentence's trellis, for people to read."""

from typing import NamedTuple


class Cell(NamedTuple):
    """One tag that a word could have. Scores are natural logarithms.

    Attributes
    ----------
    tag : str
    emission : float
        log P(word | state). In the default model a word's scores all lack the same constant.
    score : float
        The score of the best path from the sentence's start to this cell.
    previous : str or None
        The back-pointer: the tag before this one on that path.
    posterior : float
        P(tag | the whole sentence).
    """

    tag: str
    emission: float
    score: float
    previous: str | None
    posterior: float


class Trellis(NamedTuple):
    """How a sentence got its tags.

    Attributes
    ----------
    words : list of str
    known : list of bool
        Whether training saw each word.
    cells : list of list of Cell
        For each word, the tags that some path reaches.
    path : list of str
        The Viterbi path.
    """

    words: list[str]
    known: list[bool]
    cells: list[list[Cell]]
    path: list[str]
