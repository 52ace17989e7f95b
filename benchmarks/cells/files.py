"""Tagging from file to file."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import clusters, processes, tagging
from benchmarks.jobs.corpora import MADE_UP, TREEBANKS

FILE_TOKENS = {"tokens": 30e6, "text": 10e6, "conllu": 10e6}


def cells(scale: float, seed: int) -> Iterator[Cell]:
    for name, format in [*product(TREEBANKS[:2], FILE_TOKENS), (MADE_UP, "tokens")]:
        job = partial(tagging.files, name, format, int(scale * FILE_TOKENS[format]))
        yield Cell(f"files/{name}/{format}", job, [by.TWO_THREADS, by.RUSTLING])
    for size, n in ("100MB", 2e7), ("1GB", 2e8):
        job = partial(processes.resident_in_command, "en_ewt", int(scale * n))
        yield Cell(f"files/memory/{size}", job, unit="B", turns=1)
    for name, n_files in ("1-file", 1), ("8-files", 8):
        job = partial(clusters.tag, "en_ewt", n_files, int(scale * 64e6))
        yield Cell(f"cluster/{name}", job, [by.TWO_WORKERS])
