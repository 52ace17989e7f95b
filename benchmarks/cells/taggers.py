"""The tagger's accuracy, training and lists."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import tagging
from benchmarks.jobs.corpora import MADE_UP, TREEBANKS


def cells(scale: float, seed: int) -> Iterator[Cell]:
    split = "test" if scale == 1 else "dev"
    yield Cell("tagger/train/guesser", partial(tagging.training, MADE_UP))
    for smoothing in "guesser", "add-alpha":
        job = partial(tagging.lists, MADE_UP, split, first_pass=False, smoothing=smoothing)
        yield Cell(f"tagger/predict/{smoothing}", job)
    score = partial(Cell, unit="%", turns=1)
    yield score("accuracy/made-up", partial(tagging.accuracy, MADE_UP, split))
    for name in TREEBANKS:
        yield score(f"accuracy/upos/{name}", partial(tagging.accuracy, name, split), by.TAGGERS)
        yield Cell(f"lists/{name}", partial(tagging.lists, name, split), by.TAGGERS)
        yield Cell(f"training/{name}", partial(tagging.training, name), by.TAGGERS)
    for name, column in ("fr_sequoia", "upos+feats"), ("en_ewt", "xpos"):
        job = partial(tagging.accuracy, name, split, column=column)
        yield score(f"accuracy/other/{name}/{column}", job)
