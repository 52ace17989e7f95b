"""Tagging from file to file."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import clusters, files, processes
from benchmarks.jobs.corpora import MADE_UP, TREEBANKS

FILE_TOKENS = {"tokens": 10e6, "text": 6e6, "conllu": 4e6, "jsonl": 4e6, "parquet": 4e6}

_RIVALS = by.TWO_THREADS, by.RUSTLING
_streamed = partial(Cell, powers=(1, 0))  # linear time, and bounded memory


def cells(scale: float, seed: int) -> Iterator[Cell]:
    sizes = {format: int(scale * n) for format, n in FILE_TOKENS.items()}
    for name in TREEBANKS[:2]:
        for format, size in sizes.items():
            yield _streamed(
                f"files/{name}/{format}", partial(files.files, name, format, size), _RIVALS
            )
        yield Cell(f"files/{name}/annotate", partial(files.annotate, name, sizes["jsonl"]), _RIVALS)
    job = partial(files.files, MADE_UP, "tokens", sizes["tokens"])
    yield _streamed(f"files/{MADE_UP}/tokens", job, _RIVALS)
    job = partial(files.files, "en_ewt", "text", sizes["text"])
    yield _streamed("files/lemmas/text", partial(job, lemmas=True), [files.NO_LEMMAS])
    yield Cell(
        "files/sentence",
        processes.one_sentence,
        [by.NUMBA],
        sizeless="it times the start of a process",
    )
    for size, n in ("100MB", 2e7), ("500MB", 1e8):
        job = partial(processes.resident_in_command, "en_ewt", int(scale * n))
        yield _streamed(f"files/memory/{size}", job, unit="B", turns=1)
    for name, n_files in ("1-file", 1), ("8-files", 8):
        job = partial(clusters.tag, "en_ewt", n_files, int(scale * 32e6))
        yield Cell(f"cluster/{name}", job, [by.TWO_WORKERS], turns=3)
