"""The hidden states: tags, split by the class of the word that carries them."""

from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.models.guesser.loops.choose_candidates import CAPITALISED, PLAIN
from fasthmm.tagging.models.guesser.loops.step_scores import LANES
from fasthmm.tagging.text.loops.spelling import UPPER
from fasthmm.tagging.text.stored import Stored, narrowed
from fasthmm.tagging.text.tables import commonest
from fasthmm.tagging.text.vocabulary import Vocabulary

_MAX_GROUPS = 31  # with the boundary, a row of scores is one cache line
_RARE_SHARE = 0.02  # of the tokens may have tags that share one group
_MANY = 0.1  # of the tokens are too many for that
_MAX_OWN_CLASSES = 250
_OWN_CLASS_COUNT = 20  # occurrences that earn a word a class of its own
_MAX_SPLIT_STATES = 2048
_FIRST_OWN_CLASS = 2


class States:
    """Which state stands for each tag on each word. State 0, and group 0, is the boundary.

    A frequent word is a class of its own; any other is `CAPITALISED` or `PLAIN`.

    Parameters
    ----------
    vocabulary : Vocabulary
    own_words : ndarray
        One word of each family that is a class.
    cells : ndarray of shape (n_states - 1,)
        Each state's ``class * n_tags + tag``. A pair with no state takes the plain one of its tag.
    tag_groups : ndarray of shape (n_tags,)
        The coarse tag that stands for each tag in contexts.

    Attributes
    ----------
    table : ndarray of shape (n_classes, n_tags)
    tags, groups : ndarray of shape (n_states,)
        Each state's tag (`n_tags` for the boundary) and group.
    """

    def __init__(
        self, vocabulary: Vocabulary, own_words: Ints, cells: Ints, tag_groups: Ints
    ) -> None:
        n_tags = len(vocabulary.tags)
        self._own_words, self._cells, self.tag_groups = own_words, cells, tag_groups
        self.family_classes, self.word_classes = _classes(vocabulary, own_words)
        table = np.zeros((_FIRST_OWN_CLASS + len(own_words), n_tags), np.uint16)
        table.flat[cells] = 1 + np.arange(len(cells))
        if not (table[PLAIN].all() and tag_groups.all()):
            raise ValueError("a tag has no state")
        self.table = np.where(table, table, table[PLAIN])
        self.tags = np.append(n_tags, cells % n_tags)
        self.groups = np.append(0, tag_groups[cells % n_tags])
        self.n_states = len(self.groups)
        self.n_groups = int(tag_groups.max()) + 1

    @classmethod
    def choose(cls, vocabulary: Vocabulary) -> "States":
        """Choose the states that the counts can support, the commonest first."""
        n_tags = len(vocabulary.tags)
        families = commonest(vocabulary.family_counts, _MAX_OWN_CLASSES, _OWN_CLASS_COUNT)
        own_words = np.unique(vocabulary.family_of, return_index=True)[1][families]
        words, tags = vocabulary.word_tally.cells
        classes = _classes(vocabulary, own_words)[1][words]
        counts = np.bincount(classes * n_tags + tags, vocabulary.word_tally.counts, n_tags)
        split = n_tags + commonest(counts[n_tags:], _MAX_SPLIT_STATES, at_least=1)
        cells = np.append(np.arange(n_tags), split)
        cells = cells[commonest(counts[cells], len(cells))]
        return cls(vocabulary, own_words, cells, _groups(vocabulary.tags, vocabulary.tag_counts))

    @classmethod
    def restore(cls, stored: Stored, vocabulary: Vocabulary) -> "States":
        """Rebuild what `arrays` saved."""
        n_tags = len(vocabulary.tags)
        own_words = stored.indices("own_words", len(vocabulary.words), None)
        cells = stored.indices("states", (_FIRST_OWN_CLASS + len(own_words)) * n_tags, None)
        if len(own_words) > _MAX_OWN_CLASSES or len(cells) > n_tags + _MAX_SPLIT_STATES:
            raise ValueError("there are too many states")
        return cls(vocabulary, own_words, cells, stored.indices("groups", _MAX_GROUPS + 1, n_tags))

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        kept = {"own_words": self._own_words, "states": self._cells, "groups": self.tag_groups}
        return {name: narrowed(array) for name, array in kept.items()}


def _classes(vocabulary: Vocabulary, own_words: Ints) -> tuple[Ints, Ints]:
    """Return each family's own class, or PLAIN, and each word's class."""
    of_families = np.full(len(vocabulary.family_keys), PLAIN)
    of_families[vocabulary.family_of[own_words]] = _FIRST_OWN_CLASS + np.arange(len(own_words))
    of_words = of_families[vocabulary.family_of]
    of_words[(of_words == PLAIN) & (vocabulary.spellings.first_kind == UPPER)] = CAPITALISED
    return of_families, of_words


def _groups(tags: Sequence[str], counts: Floats) -> Ints:
    """Let the commonest tags stand alone, in as few vectors as will do, and group the others.

    Where the others are many, they are grouped by how their names start.
    """
    order = commonest(counts, len(tags))
    needed = np.searchsorted(np.cumsum(counts[order]), (1 - _RARE_SHARE) * counts.sum()) + 2
    room = min((needed // LANES + 1) * LANES - 1, _MAX_GROUPS)
    names = [tag.partition("|")[0] for tag in tags]
    size = max(map(len, names)) if counts[order[room:]].sum() > _MANY * counts.sum() else 0
    while len({name[:size] for name in names}) > room:
        size -= 1
    keys: list[str | int] = [name[:size] for name in names]
    for tag in order[: room - len(set(keys))].tolist():
        keys[tag] = tag
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(key, len(numbers) + 1) for key in keys])
