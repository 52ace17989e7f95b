"""``fasthmm tag``: tag files or standard input."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fasthmm.cli import options
from fasthmm.cli.plumbing import notify
from fasthmm.cli.rehearsal import rehearsed
from fasthmm.tagging.options import Reading, Writing

if TYPE_CHECKING:
    from fasthmm.tagging.jobs.files import Totals


def tag(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="Files or folders; by default, and for -, standard input."
        ),
    ] = None,
    model: options.ModelOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default standard output."),
    ] = None,
    output_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a file for each input; a rerun resumes."),
    ] = None,
    format: Annotated[
        options.Format | None,
        typer.Option("--format", "-f", help="The input's; by default its extension's, or text."),
    ] = None,
    output_format: Annotated[
        options.OutputFormat | None,
        typer.Option(help="By default the output's extension decides, and else the input."),
    ] = None,
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="A record's text; by default 'text'.")
    ] = None,
    id_field: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Its id in CoNLL-U or --per-token; by default 'id'."),
    ] = None,
    per_token: Annotated[
        bool, typer.Option("--per-token", help="Write a table with a row for each token.")
    ] = False,
    lemmas: Annotated[bool, typer.Option("--lemmas", help="Write each word's lemma.")] = False,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Write each tag's posterior probability.")
    ] = False,
    decoder: options.DecoderOption = "viterbi",
    lexicon: options.LexiconOption = None,
    column: options.ColumnOption = None,
    word_column: options.WordColumnOption = None,
    tag_column: options.TagColumnOption = None,
    separator: options.SeparatorOption = "/",
    encoding: options.EncodingOption = "utf-8",
    errors: options.ErrorsOption = "strict",
    skip_bad: options.SkipBadOption = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="Threads; by default all cores.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run --output-dir on a Dask cluster.")
    ] = None,
) -> None:
    """Tag text with parts of speech."""
    if output_dir and output:
        raise typer.BadParameter("give --output or --output-dir, not both")
    if scheduler and not output_dir:
        raise typer.BadParameter("--scheduler needs --output-dir")
    if jobs == 0:
        raise typer.BadParameter("--jobs must be a positive count, or -1 for every core")
    options.refuse_dash("--output-dir", output_dir)
    from fasthmm.tagging import tag_files, tag_into_folder

    sources = files or ["-"]
    chosen = word_column, tag_column, field, id_field
    reading = Reading(format, encoding, separator, column, skip_bad, errors, *chosen)
    writing = Writing(output_format, decoder, confidence, lemmas, per_token)
    with rehearsed(jobs):
        tagger = options.load_tagger(model, output, lexicon=lexicon, encoding=encoding)
        if output_dir is None:
            _report_skipped(tag_files(tagger, sources, output or "-", reading, writing, jobs))
            return
    if scheduler is None:
        report = tag_into_folder(tagger, sources, output_dir, reading, writing, jobs)
    else:
        from fasthmm.distributed.tagging import connect, tag_on_cluster

        with connect(scheduler) as client:
            if not client.nthreads():
                notify("the cluster has no workers yet; waiting for one")
            report = tag_on_cluster(client, tagger, sources, output_dir, reading, writing)
    _report_skipped(report.totals)
    written = options.counted(len(report.written), "file")
    notify(f"tagged {written}; {len(report.up_to_date):,} already up to date")


def _report_skipped(totals: "Totals") -> None:
    options.report_skipped(totals.skipped - totals.skipped_records)
    options.report_skipped(totals.skipped_records, "record")
