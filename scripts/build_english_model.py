"""Rebuild the built-in English model from the MASC tagged corpus.

python scripts/build_english_model.py NLTK_DATA/corpora/masc_tagged
"""

import argparse
import re
import string
from collections import Counter
from pathlib import Path

from fasthmm.tagging import Reading, TaggedCorpus, Tagger
from fasthmm.tagging.tagger import ENGLISH_MODEL
from fasthmm.tagging.text.corpus import TaggedWords

# A tag that is seen less often than this is a slip in the corpus's markup.
WELL_FORMED = 50

# The corpus calls these nouns wherever they occur.
NOT_NOUNS = {
    **dict.fromkeys(["“", "”", "‘"], "''"),
    **dict.fromkeys(["—", "–", "…", "•"], ":"),
    **dict.fromkeys("/\\*+<>|~^_", "SYM"),
    **dict.fromkeys(["Mr.", "Mrs.", "Ms.", "Dr."], "NNP"),
    **dict.fromkeys([f"{initial}." for initial in string.ascii_uppercase], "NNP"),
    "[": "(",
    "]": ")",
    "cannot": "MD",
    "i": "PRP",
}
# It mostly has "do n't", but in places three nouns, "don ’ t", or one word.
MISCUT = re.compile(r"’_NN|.*\w(n['’]t|['’](s|d|m|re|ve|ll))_.*", re.IGNORECASE)


def cleaned(sentences: list[TaggedWords]) -> list[TaggedWords]:
    """Drop the sentences with malformed tags or words, and correct the signs' tags."""
    counts = Counter(tag for sentence in sentences for _, tag in sentence)
    return [
        [
            (word, NOT_NOUNS.get(word, tag) if tag in ("NN", "NNP") else tag)
            for word, tag in sentence
        ]
        for sentence in sentences
        if all(
            counts[tag] >= WELL_FORMED and not MISCUT.fullmatch(f"{word}_{tag}")
            for word, tag in sentence
        )
    ]


def main() -> None:
    """Train the model and write it into the package."""
    parser = argparse.ArgumentParser(description="Rebuild the built-in English model.")
    parser.add_argument("masc", type=Path, help="the folder that holds spoken/ and written/")
    parser.add_argument("-o", "--output", type=Path, default=ENGLISH_MODEL)
    arguments = parser.parse_args()
    files = sorted(arguments.masc.glob("*/*.txt"))
    sentences = cleaned(list(TaggedCorpus(files, Reading("slash", separator="_", skip_bad=True))))
    tagger = Tagger.train(sentences, column="xpos")
    tagger.save(arguments.output)
    print(f"{arguments.output}: {tagger} from {sum(map(len, sentences)):,} tokens")


if __name__ == "__main__":
    main()
