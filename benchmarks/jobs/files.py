"""Tagging a file into a file, or texts into columns, by a tagger that has met none of them."""

import functools
import json
from pathlib import Path
from typing import Any

from benchmarks import contenders as by
from benchmarks.contenders import Contender
from benchmarks.jobs.corpora import write_text
from benchmarks.jobs.job import Call, scratch_folder
from benchmarks.jobs.tagging import digests, in_rustling, trained

NO_LEMMAS = Contender("fasthmm, no lemmas")

_SENTENCES_A_RECORD = 3

_trained = functools.cache(trained)


def _texts(corpus: str, n_tokens: int) -> tuple[list[str], int]:
    """Return texts of a few sentences each, and how many tokens they have."""
    size = write_text(path := scratch_folder() / "prose", corpus, "text", n_tokens)
    lines = path.read_text(encoding="utf-8").split("\n")
    starts = range(0, len(lines), _SENTENCES_A_RECORD)
    return [" ".join(lines[i : i + _SENTENCES_A_RECORD]) for i in starts], size


def write_input(path: Path, corpus: str, format: str, n_tokens: int) -> int:
    """Write a file as `write_text` does, or records with an id; return how many tokens it has."""
    if format not in ("jsonl", "csv", "parquet"):
        return write_text(path, corpus, "text" if format == "lines" else format, n_tokens)
    import pyarrow as pa
    from pyarrow import csv, parquet

    texts, size = _texts(corpus, n_tokens)
    if format == "jsonl":
        records = ({"id": i, "text": text} for i, text in enumerate(texts))
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        path.write_text("".join(lines), encoding="utf-8")
    else:
        write = csv.write_csv if format == "csv" else parquet.write_table
        write(pa.table({"id": range(len(texts)), "text": texts}), path)
    return size


class _Fresh:
    """A tagger that `reset` loads again, so that it remembers no word."""

    def __init__(self, corpus: str) -> None:
        self._path = scratch_folder() / "model.npz"
        _trained(corpus).save(self._path)

    def reset(self) -> None:
        from fasthmm import Tagger

        self.tagger = Tagger.load(self._path)
        if getattr(
            self.tagger, "has_lemmas", False
        ):  # they load on first use, and loading is left out
            self.tagger.lemmatise([["a"]])


def files(corpus: str, format: str, n_tokens: int, who: Contender, lemmas: bool = False) -> Call:
    """Tag a file into one of the same format, or into slash if that holds no tags."""
    from fasthmm.tagging import Reading, Writing, tag_files

    if who == by.RUSTLING:
        return in_rustling(corpus, n_tokens)
    source, output = (scratch_folder() / name for name in ("input", "output"))
    size, fresh = write_input(source, corpus, format, n_tokens), _Fresh(corpus)

    writing = Writing(lemmas=True) if lemmas and who != NO_LEMMAS else Writing()

    def reset() -> None:
        output.unlink(missing_ok=True)
        fresh.reset()

    def run() -> None:
        tag_files(fresh.tagger, source, output, Reading(format), writing, who.threads)

    return Call(run, lambda _: None if lemmas else digests(output), size, 0, reset)


def annotate(corpus: str, n_tokens: int, who: Contender) -> Call:
    """Tag a list of texts into columns."""
    if who == by.RUSTLING:
        return in_rustling(corpus, n_tokens)
    (texts, size), fresh = _texts(corpus, n_tokens), _Fresh(corpus)

    def run() -> Any:
        return fresh.tagger.annotate(texts, n_jobs=who.threads)

    return Call(run, lambda found: {"ends": found["end"]}, size, tolerance=0, reset=fresh.reset)
