"""``fasthmm eval``: score a tagger against gold tags."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fasthmm.cli import options
from fasthmm.cli.options import counted
from fasthmm.cli.plumbing import notify
from fasthmm.display.tables import table
from fasthmm.tagging.options import Reading

if TYPE_CHECKING:
    from fasthmm.tagging import Evaluation


def evaluate(
    gold: Annotated[
        list[str], typer.Argument(metavar="GOLD...", help="Tagged files; - is standard input.")
    ],
    model: options.ModelOption = None,
    as_json: options.JsonOption = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="Draw the confusion matrix, or the sweep, to a file."),
    ] = None,
    sweep: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="Score a range of a smoothing value: alpha=0.1,1,5 or alpha=0.01:10:7.",
        ),
    ] = None,
    decoder: options.DecoderOption = "viterbi",
    column: options.ColumnOption = None,
    format: options.CorpusFormatOption = None,
    separator: options.SeparatorOption = "/",
    encoding: options.EncodingOption = "utf-8",
    skip_bad: options.SkipBadOption = False,
) -> None:
    """Score a tagger against gold tags."""
    options.refuse_dash("--plot", plot)
    from fasthmm import tagging
    from fasthmm.tagging.jobs import sweeps
    from fasthmm.tagging.jobs.files import refuse_overwriting

    refuse_overwriting(gold, [str(plot)] if plot else [])
    tagger = options.load_tagger(model, plot)
    reading = Reading(format, encoding, separator, column or tagger.column, skip_bad)
    corpus = tagging.TaggedCorpus(gold, reading)
    if plot:
        from fasthmm.plot import tagging as plots
    if sweep is None:
        result = tagging.evaluate(tagger, corpus, decoder)
        facts, text = result.as_dict(), "\n\n".join(_tables(result))
        if plot:
            plots.save(plots.confusion_matrix, result, plot)
    else:
        swept = sweeps.sweep(tagger, corpus, *sweeps.parse_range(sweep), decoder)
        rows = [
            [f"{value:g}", result.correct, *map(_percent, result.accuracies)]
            for value, result in swept.results.items()
        ]
        facts, result = swept.as_dict(), next(iter(swept.results.values()))
        text = table([swept.name, "correct", "accuracy", "known", "unknown"], rows, "<>>>>")
        if plot:
            plots.save(plots.smoothing_sweep, swept, plot)
    if not any(result.per_tag[tag].gold for tag in tagger.tags if tag in result.per_tag):
        notify("the gold files and the model share no tag; are --model and --column right?")
    options.report_skipped(corpus.skipped)
    facts["skipped_sentences"] = corpus.skipped
    typer.echo(json.dumps(facts, indent=2) if as_json else text)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _tables(result: "Evaluation") -> Iterator[str]:
    scores = {
        "all words": (result.correct, result.tokens, result.accuracy),
        "known words": result.known,
        "unknown words": result.unknown,
        "baseline: most frequent tag": result.most_frequent_tag,
        "baseline: best emission alone": result.best_emission,
    }
    rows = [[name, right, n, _percent(share)] for name, (right, n, share) in scores.items()]
    yield table(["", "correct", "tokens", "accuracy"], rows, "<>>>")
    yield (
        f"{counted(result.sentences, 'sentence')}, {result.impossible_sentences:,} impossible.\n"
        f"Context overturned the best emission on {counted(result.overturned.tokens, 'token')}, "
        f"{result.overturned.correct:,} of them rightly."
    )
    rows = [
        [tag, score.gold, score.predicted, _percent(score.precision), _percent(score.recall)]
        for tag, score in result.per_tag.items()
    ]
    yield table(["tag", "gold", "predicted", "precision", "recall"], rows, "<>>>>")
    rows = []
    for *heading, examples in result.confusions:
        for before, word, after in examples:
            rows.append([*heading, f"{before} [{word}] {after}".strip()])
            heading = ["", "", ""]
    if rows:
        yield table(["gold", "predicted", "errors", "in context"], rows, "<<><")
