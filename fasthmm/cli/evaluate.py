"""``fasthmm eval``: score a tagger against gold tags."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from fasthmm.cli import options
from fasthmm.cli.options import counted
from fasthmm.cli.plumbing import notify
from fasthmm.display.tables import table
from fasthmm.tagging.options import Decoder, Reading, column_names

if TYPE_CHECKING:
    from fasthmm.tagging import Evaluation, TaggedCorpus, Tagger
    from fasthmm.tagging.jobs.scores import Matches


def evaluate(
    gold: Annotated[
        list[str],
        typer.Argument(metavar="GOLD...", help="Tagged files or folders; - is standard input."),
    ],
    model: options.ModelOption = None,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="Start from running text, and score tokens and sentences too."),
    ] = False,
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
    errors: options.ErrorsOption = "strict",
    word_column: options.WordColumnOption = None,
    tag_column: options.TagColumnOption = None,
    lexicon: options.LexiconOption = None,
    skip_bad: options.SkipBadOption = False,
) -> None:
    """Score a tagger against gold tags."""
    options.refuse_dash("--plot", plot)
    if raw and (plot or sweep):
        raise typer.BadParameter("--raw goes with neither --plot nor --sweep")
    from fasthmm.tagging import TaggedCorpus
    from fasthmm.tagging.jobs.files import refuse_overwriting

    tagger = options.load_tagger(model, plot, lexicon=lexicon, encoding=encoding)
    columns = column_names(column) if column else tagger.columns
    if columns[0] in tagger.columns:
        tagger = tagger.layer(columns[0])
    reading = Reading(
        format, encoding, separator, ",".join(columns), skip_bad, errors, word_column, tag_column
    )
    corpus = TaggedCorpus(gold, reading)
    refuse_overwriting(corpus.sources, [str(plot)] if plot else [])
    if raw:
        report = _from_running_text(tagger, corpus, decoder)
    elif sweep is None:
        report = _from_gold_words(tagger, corpus, decoder, plot)
    else:
        report = _swept(tagger, corpus, decoder, plot, sweep)
    if not report.shares_tags:
        notify("the gold files and the model share no tag; are --model and --column right?")
    options.report_skipped(corpus.skipped)
    facts = report.facts | {"skipped_sentences": corpus.skipped}
    typer.echo(json.dumps(facts, indent=2) if as_json else report.text)


class _Report(NamedTuple):
    facts: dict[str, Any]
    text: str
    shares_tags: bool


def _from_running_text(tagger: "Tagger", corpus: "TaggedCorpus", decoder: Decoder) -> _Report:
    from fasthmm.tagging import evaluate_raw

    result = evaluate_raw(tagger, corpus, decoder)
    found = {"tokens": result.tokens, "sentences": result.sentences, "words": result.words}
    found |= result.tags | ({"lemmas": result.lemmas} if result.lemmas else {})
    shares_tags = result.tags[tagger.column].correct > 0 or not result.words.correct
    return _Report(result.as_dict(), _matches("", found.items()), shares_tags)


def _from_gold_words(
    tagger: "Tagger", corpus: "TaggedCorpus", decoder: Decoder, plot: Path | None
) -> _Report:
    from fasthmm import tagging

    if plot:
        from fasthmm.plot import tagging as plots
    result = tagging.evaluate(tagger, corpus, decoder)
    if plot:
        plots.save(plots.confusion_matrix, result, plot)
    return _Report(result.as_dict(), "\n\n".join(_tables(result)), _shares_tags(tagger, result))


def _swept(
    tagger: "Tagger", corpus: "TaggedCorpus", decoder: Decoder, plot: Path | None, values: str
) -> _Report:
    from fasthmm.tagging.jobs import sweeps

    if plot:
        from fasthmm.plot import tagging as plots
    swept = sweeps.sweep(tagger, corpus, *sweeps.parse_range(values), decoder)
    if plot:
        plots.save(plots.smoothing_sweep, swept, plot)
    rows = [
        [f"{value:g}", result.correct, *map(_percent, result.accuracies)]
        for value, result in swept.results.items()
    ]
    text = table([swept.name, "correct", "accuracy", "known", "unknown"], rows, "<>>>>")
    return _Report(swept.as_dict(), text, _shares_tags(tagger, next(iter(swept.results.values()))))


def _shares_tags(tagger: "Tagger", result: "Evaluation") -> bool:
    return any(result.per_tag[tag].gold for tag in tagger.tags if tag in result.per_tag)


def _matches(heading: str, named: Iterable[tuple[str, "Matches"]]) -> str:
    rows = [[name, *found[:3], *map(_percent, found[3:])] for name, found in named]
    header = [heading, "gold", "predicted", "correct", "precision", "recall", "F1"]
    return table(header, rows, "<>>>>>>")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _tables(result: "Evaluation") -> Iterator[str]:
    scores = {
        "all words": (result.correct, result.tokens, result.accuracy),
        "known words": result.known,
        "unknown words": result.unknown,
        "baseline: most frequent tag": result.most_frequent_tag,
        "baseline: best emission alone": result.best_emission,
        **(result.layers or {}),
        **({"lemmas": result.lemmas} if result.lemmas else {}),
    }
    rows = [[name, right, n, _percent(share)] for name, (right, n, share) in scores.items()]
    yield table(["", "correct", "tokens", "accuracy"], rows, "<>>>")
    yield (
        f"{counted(result.sentences, 'sentence')}, {result.impossible_sentences:,} impossible.\n"
        f"Context overturned the best emission on {counted(result.overturned.tokens, 'token')}, "
        f"{result.overturned.correct:,} of them rightly."
    )
    if result.spans:
        yield _matches("spans", [("all", result.spans.all), *result.spans.per_type.items()])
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
