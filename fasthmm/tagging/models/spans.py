"""Tags that mark spans, such as B-NP and I-NP, and which of them may follow which."""

import re
from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.tagging.models.loops.legal_paths import legal_paths

_SPAN_TAG = re.compile(r"O|([BIESMLU])(?:[-_](.+))?")
_SAME_ROLE = {"M": "I", "L": "E", "U": "S"}


def role_and_type(tag: str) -> tuple[str, str] | None:
    """Read "B-NP" as ("B", "NP"). A role is B, I, E, S or O; None is a tag of another sort."""
    if not (match := _SPAN_TAG.fullmatch(tag)):
        return None
    role = match[1] or "O"
    return _SAME_ROLE.get(role, role), match[2] or ""


class Spans:
    """The legal sequences of BIO tags, or of BIOES tags if any has the role E.

    Attributes
    ----------
    legal : ndarray of bool, shape (n_tags + 1, n_tags + 1)
        Whether the column's tag may follow the row's. The last of each is the sentence boundary.
    free : ndarray of bool, shape (n_tags,)
        The tags that may stand alone. Any sequence of them is legal.
    """

    def __init__(self, tags: Sequence[str]) -> None:
        parsed = [found for found in map(role_and_type, [*tags, "O"]) if found]
        if len(parsed) <= len(tags):
            raise ValueError("a tag marks no span")
        roles, types = map(np.array, zip(*parsed, strict=True))
        is_open, continues = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        must_go_on = is_open & ("E" in roles)
        same_span = is_open[:, None] & (types[:, None] == types)
        self.legal: Bools = np.where(continues, same_span, ~must_go_on[:, None])
        self.free: Bools = (self.legal[-1] & self.legal[:, -1])[:-1]
        self._opens = np.isin(roles, ["B", "S"])
        if not self.free.any():
            raise ValueError("no tag can stand alone")

    @classmethod
    def obeyed(cls, tags: Sequence[str], before: Ints, after: Ints) -> "Spans | None":
        """Return the rules, if these steps from tag to tag keep them, but for slips.

        A corpus that opens most spans with I-, as IOB1 does, means something else by its tags.
        """
        try:
            spans = cls(tags)
        except ValueError:
            return None
        slips = np.count_nonzero(~spans.legal[before, after])
        return spans if slips < np.count_nonzero(spans._opens[after]) else None

    def broken(self, tags: Array, bounds: Ints) -> Ints:
        """Return the sentences whose tags are no legal sequence."""
        marked = np.insert(tags, bounds, len(self.free))
        steps = np.flatnonzero(~self.legal[marked[:-1], marked[1:]])
        return np.unique(np.searchsorted(bounds + np.arange(len(bounds)), steps, side="right") - 1)

    def mend(self, ranks: Array, options: Array, posteriors: Floats, bounds: Ints) -> None:
        """Give each broken sentence the legal path with the largest product of posteriors.

        Token i has the tag ``options[i, ranks[i]]``; `options` and `posteriors` have shape (n, k).
        """
        broken = self.broken(options[np.arange(len(ranks)), ranks], bounds)
        if len(broken):
            with np.errstate(divide="ignore"):
                scores = np.log(posteriors)
            path = np.array(ranks, np.int64)
            legal_paths(np.array(options, np.int16), scores, bounds, broken, self.legal, path)
            ranks[:] = path
