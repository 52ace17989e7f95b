"""``fasthmm train``: train a tagger."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from fasthmm.cli import options
from fasthmm.cli.options import counted
from fasthmm.cli.plumbing import notify
from fasthmm.tagging.options import Reading, Smoothing


def train(
    corpora: Annotated[
        list[str], typer.Argument(metavar="CORPUS...", help="Tagged files; - is standard input.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    smoothing: Annotated[
        Smoothing, typer.Option(help="The accurate model, or a classic first-order one.")
    ] = "guesser",
    alpha: Annotated[
        float | None, typer.Option(help="What add-alpha adds to every count; 1 by default.")
    ] = None,
    emission_alpha: Annotated[
        float | None, typer.Option(help="What it adds to the emission counts instead.")
    ] = None,
    column: Annotated[str, options.column_option("CoNLL-U's columns of tags to learn")] = "upos",
    format: options.CorpusFormatOption = None,
    word_column: options.WordColumnOption = None,
    tag_column: options.TagColumnOption = None,
    separator: options.SeparatorOption = "/",
    encoding: options.EncodingOption = "utf-8",
    errors: options.ErrorsOption = "strict",
    skip_bad: options.SkipBadOption = False,
) -> None:
    """Train a tagger on tagged corpora."""
    options.refuse_dash("--output", output)
    from rich.console import Console
    from rich.progress import Progress

    from fasthmm.tagging import TaggedCorpus, Tagger
    from fasthmm.tagging.jobs.files import refuse_overwriting

    reading = Reading(
        format, encoding, separator, column, skip_bad, errors, word_column, tag_column
    )
    corpus = TaggedCorpus(corpora, reading)
    refuse_overwriting(corpus.sources, [str(output)])
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=None)

        def sentences() -> Iterator[Any]:
            number, untagged = 0, set(reading.columns[1:])
            for number, sentence in enumerate(corpus, 1):
                if number % 1000 == 0:
                    bar.update(task, description=f"Read {number:,} sentences")
                untagged = {name for name in untagged if {*sentence.layers.get(name, ())} <= {"_"}}
                yield sentence
            if untagged:
                raise ValueError(f"the corpus has no tags in the column {min(untagged)}")
            notify(f"read {counted(number, 'sentence')}")
            options.report_skipped(corpus.skipped)
            bar.update(task, description="Training", total=1)

        def advance(done: float) -> None:
            bar.update(task, completed=done)

        tagger = Tagger.train(
            sentences(),
            smoothing,
            alpha=alpha,
            emission_alpha=emission_alpha,
            column=reading.columns[0],
            progress=advance,
        )
    tagger.save(output)
    seen = tagger.model.vocabulary
    sizes = {"token": int(seen.tag_counts.sum()), "word": len(seen.words), "tag": len(seen.tags)}
    notify(f"wrote {output}: {', '.join(counted(n, noun) for noun, n in sizes.items())}")
