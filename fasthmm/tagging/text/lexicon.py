"""The vocabulary as compiled loops read it."""

from typing import NamedTuple

from fasthmm.arrays import Array


class Lexicon(NamedTuple):
    """The training words, as kernels read them.

    A *form* is ``2 * word + 1`` for a capitalised word that starts a sentence, else ``2 * word``.
    A *family* is all the casings of a word. Both have their tag counts in compressed rows.
    """

    words: Array  # exact key -> word
    form_rows: Array
    form_tags: Array
    form_counts: Array
    families: Array  # folded key -> family << 16 | its commonest tag
    family_rows: Array
    family_tags: Array
    family_counts: Array
