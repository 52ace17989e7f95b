"""Rebuild the built-in English model from text that spaCy labels.

    python scripts/build_english_model.py NLTK_DATA/corpora --labels FOLDER

It needs spaCy 3.8 with its pipeline en_core_web_lg 3.8.0. The steps are in english/.
"""

import argparse
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from english import conventions, pruning, teacher, texts, variation

from fasthmm.tagging import Tagger
from fasthmm.tagging.models.training import train_layers
from fasthmm.tagging.tagger import ENGLISH_MODEL
from fasthmm.tagging.text.corpus import TaggedSentence

# What is written as one word with the word before it: "do n't", "can not", "John 's".
_CLITIC = re.compile(r"['’]?[a-z]+|n['’]t", re.IGNORECASE)


def tagged_sentences(paragraph: conventions.Paragraph) -> Iterator[TaggedSentence]:
    """Yield a paragraph's sentences as the tagger's training takes them."""
    for number, words in enumerate(paragraph):
        sentence = TaggedSentence((word.text, word.xpos) for word in words)
        sentence.layers["upos"] = [word.upos for word in words]
        sentence.lemmas = [word.lemma for word in words]
        sentence.space_after = [word.space for word in words]
        sentence.opens_paragraph = number == 0
        sentence.contractions = [
            (host.text + word.text, (host.text, word.text))
            for host, word in itertools.pairwise(words)
            if host.text.isalpha()
            and not host.space
            and (word.xpos == "POS" or _CLITIC.fullmatch(word.text))
        ]
        yield sentence


def corpus(corpora: Path, labels: Path) -> Iterator[TaggedSentence]:
    """Yield the model-labelled sentences of every source."""
    labels.mkdir(parents=True, exist_ok=True)
    docs = [
        doc
        for name, read in texts.SOURCES.items()
        for doc in teacher.labelled(read(corpora), labels / f"{name}.spacy")
    ]
    usage, random = conventions.Usage(docs), Random(0)
    for doc in docs:
        yield from tagged_sentences(variation.varied(conventions.paragraph_of(doc, usage), random))


def save_unpacked(tagger: Tagger, path: Path) -> None:
    """Save without compression, which would be most of the time that loading takes."""
    tagger.save(path)
    with np.load(path) as packed:
        arrays = dict(packed)
    with path.open("wb") as file:
        np.savez(file, **arrays)


def main() -> None:
    """Train the model and write it into the package."""
    parser = argparse.ArgumentParser(description="Rebuild the built-in English model.")
    parser.add_argument("corpora", type=Path, help="the folder corpora/ of NLTK's data, unzipped")
    parser.add_argument("--labels", type=Path, required=True, help="where spaCy's labels are kept")
    parser.add_argument("-o", "--output", type=Path, default=ENGLISH_MODEL)
    arguments = parser.parse_args()
    sentences = corpus(arguments.corpora, arguments.labels)
    tagger = Tagger(*pruning.pruned(*train_layers(sentences, "xpos")), "xpos")
    save_unpacked(tagger, arguments.output)
    print(f"{arguments.output}: {tagger}, {arguments.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
