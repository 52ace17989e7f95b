"""File to file, on one thread and on two, beside rustling's rate in memory."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.cores import one_core
from benchmarks.report.tables import Table, number
from benchmarks.tagger import data, peers
from fasthmm.tagging import Reading, Tagger, tag_files

_TOKENS = {"tokens": 30e6, "text": 10e6, "conllu": 10e6}
_RIVAL_PASSES = 4  # over a million tokens, so that it runs about as long and meets the same noise
_TURNS = 3


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def _rows(treebank: str, folder: Path, scale: float) -> list[list[str]]:
    model, source, output = folder / "model.npz", folder / "input", folder / "output"
    data.trained(treebank).save(model)
    trainers = peers.installed(peers.RUSTLING).values()
    rivals = [train(data.sentences(treebank, "train")) for train in trainers]
    lines = next(data.stream(treebank, "tokens"))[0].decode().split("\n")
    lists = [line.split(" ") for line in lines if line]

    def passes(predict: peers.Predict) -> None:
        for _ in range(_RIVAL_PASSES):
            predict(lists)

    def run(format: str, n_jobs: int) -> float:
        output.unlink(missing_ok=True)
        tagger = Tagger.load(model)  # afresh, so that it has met none of the words
        return seconds(tag_files, tagger, source, output, Reading(format), None, n_jobs)

    rows = []
    for format, size in _TOKENS.items():
        data.write_text(source, treebank, format, tokens=1)
        run(format, 1)  # compiles
        n_tokens = data.write_text(source, treebank, format, tokens=size * scale)
        one = two = rival = math.inf
        for _ in range(_TURNS):
            # The pool's thread would keep the one core if it were started under the pin.
            two = min(two, run(format, 2))
            with one_core():
                one = min(one, run(format, 1))
                rival = min([rival, *(seconds(passes, predict) for predict in rivals)])
        rate, rival_rate = n_tokens / one, _RIVAL_PASSES * sum(map(len, lists)) / rival
        against = [number(rival_rate), f"{rate / rival_rate:.1f}×"] if rivals else ["", ""]
        rows.append(
            [treebank, format, number(n_tokens), number(rate), *against, f"{one / two:.2f}×"]
        )
    return rows


def measure(folder: Path, scale: float) -> dict[str, Table]:
    header = ["Model", "Format", "Tokens", "Tokens/s", "rustling's", "Ratio", "Two threads"]
    rows = [row for treebank in data.TREEBANKS[:2] for row in _rows(treebank, folder, scale)]
    return {"bulk": Table(header, rows)}
