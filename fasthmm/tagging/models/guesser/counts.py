"""What the default model counts, beyond words and tags."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging.models.guesser.states import States
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.stored import Stored, pack_tally
from fasthmm.tagging.text.tables import Tally, commonest
from fasthmm.tagging.text.vocabulary import Vocabulary

MAX_USAGES = 1 << 18  # bounds the table of context scores, whatever the corpus


class Counts(NamedTuple):
    """Counts of neighbouring states. A *usage* is a cell of the vocabulary's `family_tally`.

    Attributes
    ----------
    pairs : Tally
        By (state, next state).
    triples : Tally
        By (state, group before it, group after it).
    neighbours : Tally
        By (``2 * usage + side``, group); side 0 is before the word, and side 1 after it.
    """

    pairs: Tally
    triples: Tally
    neighbours: Tally

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary, states: States) -> "Counts":
        """Count a corpus."""
        tokens = states.table[states.word_classes[corpus.word_ids], corpus.tag_ids]
        groups = states.groups[tokens]
        before, after = corpus.before(groups, 0), corpus.after(groups, 0)
        # Each sentence adds a step out of the boundary.
        openers = tokens[corpus.first]
        boundaries = np.zeros_like(openers)
        sources = np.append(tokens, boundaries)
        targets = np.append(corpus.after(tokens, 0), openers)
        pairs = Tally.of([sources, targets])
        triples = Tally.of([sources, np.append(before, boundaries), states.groups[targets]])

        n_tags = len(vocabulary.tags)
        families, tags = vocabulary.family_tally.cells
        cells = vocabulary.family_of[corpus.word_ids] * n_tags + corpus.tag_ids
        usages = np.searchsorted(families * n_tags + tags, cells)
        # The transitions already tell the neighbours of a word that is a class of its own.
        counts = vocabulary.family_tally.counts * (states.family_classes[families] == 0)
        kept = np.isin(usages, commonest(counts, MAX_USAGES, at_least=1))
        sides = np.append(2 * usages[kept], 2 * usages[kept] + 1)
        return cls(pairs, triples, Tally.of([sides, np.append(before[kept], after[kept])]))

    @classmethod
    def restore(cls, stored: Stored, vocabulary: Vocabulary, states: States) -> "Counts":
        """Rebuild what `arrays` saved."""
        n_states, n_groups = states.n_states, states.n_groups
        neighbours = stored.tally("neighbours", 2 * len(vocabulary.family_tally.counts), n_groups)
        if np.count_nonzero(np.diff(neighbours.cells[0] // 2)) >= MAX_USAGES:
            raise ValueError("neighbours has too many rows")
        return cls(
            stored.tally("pairs", n_states, n_states),
            stored.tally("triples", n_states, n_groups, n_groups),
            neighbours,
        )

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        packed = map(pack_tally, self._fields, self)
        return {name: array for arrays in packed for name, array in arrays.items()}
