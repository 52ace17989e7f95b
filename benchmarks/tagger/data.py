"""The treebanks, and large files made from their sentences."""

import functools
import itertools
import os
import random
import string
from collections.abc import Iterator
from pathlib import Path

from fasthmm.tagging import Reading, TaggedCorpus, Tagger
from fasthmm.tagging.corpus import TaggedWords
from fasthmm.tagging.formats.streams import read_chunks
from fasthmm.tagging.options import Column

TREEBANKS = ("fr_sequoia", "en_ewt", "hu_szeged", "vi_vtb")
NEW_WORDS = 0.01

_TOKENS_A_ROUND = 1_000_000
_HOLE = "\0"


def path_of(treebank: str, split: str) -> Path:
    name = f"{treebank}-ud-{split}.conllu.gz"
    return Path(os.environ["FASTHMM_DATA"], "treebanks", treebank, name)


@functools.cache
def sentences(treebank: str, split: str, column: Column = "upos") -> list[TaggedWords]:
    return list(TaggedCorpus(path_of(treebank, split), Reading(column=column)))


@functools.cache
def trained(treebank: str, column: Column = "upos") -> Tagger:
    return Tagger.train(sentences(treebank, "train", column), column=column)


def words_of(tagged: list[TaggedWords]) -> list[list[str]]:
    return [[word for word, _ in sentence] for sentence in tagged]


def paragraphs(treebank: str, split: str) -> list[str]:
    """Return each sentence's lines of CoNLL-U."""
    text = b"".join(read_chunks(str(path_of(treebank, split)), Reading())).decode()
    return text.strip().split("\n\n")


def prose_of(paragraph: str) -> str:
    comment = next(line for line in paragraph.split("\n") if line.startswith("# text ="))
    return comment.partition("=")[2].strip()


def _pieces(treebank: str, format: str) -> list[tuple[list[str], int]]:
    """Return each sentence of every split as text in which the odd items are the words."""
    pieces = []
    for split in "train", "dev", "test":
        for words, paragraph in zip(
            words_of(sentences(treebank, split)), paragraphs(treebank, split), strict=True
        ):
            items = [""]
            if format == "conllu":
                for line in paragraph.split("\n"):
                    number, _, rest = line.partition("\t")
                    form, _, rest = rest.partition("\t")
                    if number.isdigit():
                        items[-1] += f"{number}\t"
                        items += [form, f"\t{rest}\n"]
                    else:
                        items[-1] += f"{line}\n"
                items[-1] += "\n"
            else:
                spaced = [word.replace(" ", "_") for word in words]
                for chunk in prose_of(paragraph).split() if format == "text" else spaced:
                    items += [chunk, " "]
                items[-1] = "\n"
            pieces.append((items, len(words)))
    return pieces


def stream(treebank: str, format: str) -> Iterator[tuple[bytes, int]]:
    """Yield text without end, a million tokens at a time, with the number of its tokens.

    Sentences are drawn at random. In one token of a hundred, six random letters replace all but the
    word's ending, afresh in each round, so that words that were never met keep coming.
    """
    generator = random.Random(0)
    pieces = _pieces(treebank, format)
    items: list[str] = []
    places: list[int] = []
    n_tokens = 0
    while n_tokens < _TOKENS_A_ROUND:
        sentence, size = generator.choice(pieces)
        places += [len(items) + i for i in range(1, len(sentence), 2) if sentence[i].isalpha()]
        items += sentence
        n_tokens += size
    for place in generator.sample(places, round(NEW_WORDS * n_tokens)):
        items[place] = _HOLE + items[place][-3:]
    between = "".join(items).encode().split(_HOLE.encode())
    letters = string.ascii_lowercase.encode()
    while True:
        stems = (bytes(generator.choices(letters, k=6)) for _ in between[1:])
        joined = itertools.chain.from_iterable(zip(stems, between[1:], strict=True))
        yield b"".join([between[0], *joined]), n_tokens


def write_text(path: Path, treebank: str, format: str, tokens: float = 0, size: float = 0) -> int:
    """Write at least so many tokens and bytes; returns the number of tokens."""
    written = 0
    with open(path, "wb") as file:
        for text, n_tokens in stream(treebank, format):
            file.write(text)
            written += n_tokens
            if written >= tokens and file.tell() >= size:
                break
        # Otherwise the disk would still be busy with it during the measurement.
        file.flush()
        os.fsync(file.fileno())
    return written
