"""The treebanks, a made-up language that needs no files, and large texts made from either."""

import functools
import gzip
import os
import random
import re
import string
from pathlib import Path

import numpy as np

from benchmarks.jobs.job import NoDataError

TREEBANKS = ("fr_sequoia", "en_ewt", "hu_szeged", "vi_vtb")
MADE_UP = "made-up"

_NEW_WORDS = 0.01
_TOKENS_A_ROUND = 1_000_000
_N_TAGS = 17
_SENTENCE_LENGTH = 20

Sentence = list[tuple[str, str]]


def _path(treebank: str, split: str) -> Path:
    name = f"treebanks/{treebank}/{treebank}-ud-{split}.conllu.gz"
    if not (folder := os.environ.get("FASTHMM_DATA")) or not Path(folder, name).exists():
        raise NoDataError(f"FASTHMM_DATA names no folder that holds {name}")
    return Path(folder, name)


def _made_up(n_sentences: int, seed: int) -> list[Sentence]:
    """Draw tags from a chain and stems from Zipf's law; a word's ending hints at its tag."""
    moves = np.random.default_rng(0).dirichlet(np.full(_N_TAGS, 0.2), _N_TAGS).cumsum(axis=1)
    rng = np.random.default_rng(seed)
    tags = np.zeros((n_sentences, _SENTENCE_LENGTH), dtype=int)
    for t in range(1, _SENTENCE_LENGTH):
        tags[:, t] = (moves[tags[:, t - 1], :-1] < rng.random((len(tags), 1))).sum(axis=1)
    spell = str.maketrans("0123456789", "aeioubdklm")

    def pair(stem: int, tag: int) -> tuple[str, str]:
        return f"{stem}{tag // 2}".translate(spell) + "nrstvwxyz"[tag // 2], f"T{tag}"

    return [list(map(pair, rng.zipf(1.5, len(row)), row)) for row in tags]


@functools.cache
def sentences(corpus: str, split: str, column: str = "upos") -> list[Sentence]:
    from fasthmm.tagging import Reading, TaggedCorpus

    if corpus == MADE_UP:
        return _made_up(500, seed=2) if split == "train" else _made_up(5000, seed=1)
    return list(TaggedCorpus(_path(corpus, split), Reading(column=column)))


def words_of(tagged: list[Sentence]) -> list[list[str]]:
    return [[word for word, _ in sentence] for sentence in tagged]


def written(corpus: str, split: str, format: str) -> list[str]:
    """Return each sentence as it stands in a file of "tokens", of "text" or of "conllu"."""
    if format == "tokens" or corpus == MADE_UP:
        lists = words_of(sentences(corpus, split))
        return [" ".join(word.replace(" ", "_") for word in words) + "\n" for words in lists]
    text = gzip.decompress(_path(corpus, split).read_bytes()).decode()
    return re.findall(r"(?s).+?\n\n" if format == "conllu" else r"(?m)^# text = *(.*\n)", text)


def write_text(path: Path, corpus: str, format: str, n_tokens: int) -> int:
    """Write about so many tokens, in sentences drawn at random; return how many there are.

    In one token of a hundred, six random letters replace all but the word's ending, afresh in
    each million, so that words that were never met keep coming.
    """
    rng, splits = random.Random(0), ("train", "dev", "test")
    texts = [text for split in splits for text in written(corpus, split, format)]
    sizes = [len(sentence) for split in splits for sentence in sentences(corpus, split)]
    n_rounds = -(-n_tokens // _TOKENS_A_ROUND)
    n_drawn = round(n_tokens / n_rounds / np.mean(sizes))
    drawn = rng.choices(list(zip(texts, sizes, strict=True)), k=n_drawn)
    text, size = "".join(text for text, _ in drawn), sum(size for _, size in drawn)
    word = r"(?m)^\d+\t([^\W\d_]+)\t" if format == "conllu" else r"(?<!\S)([^\W\d_]+)(?!\S)"
    spans = [match.span(1) for match in re.finditer(word, text)]
    holes = sorted(rng.sample(spans, round(_NEW_WORDS * size)))
    cuts = [0, *(cut for start, end in holes for cut in (start, max(start, end - 3))), None]
    kept = [text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
    with open(path, "w", encoding="utf-8", newline="") as file:
        for _ in range(n_rounds):
            file.write(kept[0])
            file.writelines("".join(rng.choices(string.ascii_lowercase, k=6)) + s for s in kept[1:])
        # Otherwise the disk would still be busy with it during the measurement.
        file.flush()
        os.fsync(file.fileno())
    return n_rounds * size
