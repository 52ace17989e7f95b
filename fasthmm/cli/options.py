"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fasthmm.cli.plumbing import notify
from fasthmm.tagging import formats
from fasthmm.tagging.options import Decoder, Errors, column_names

if TYPE_CHECKING:
    from fasthmm.tagging import Tagger

    Format = str
    TaggedFormat = str
    OutputFormat = str
else:
    Format = Literal[*formats.UNTAGGED, *formats.TAGGED, *formats.RECORDS]
    OutputFormat = Literal[*formats.TAGGED, *formats.RECORDS]
    TaggedFormat = Literal[*formats.TAGGED]


def column_option(purpose: str) -> Any:
    """Declare ``--column``."""

    def checked(column: str | None) -> str | None:
        try:
            return None if column is None else ",".join(column_names(column))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    text = f"{purpose}: upos, xpos or upos+feats, or two as in upos,xpos."
    return typer.Option(metavar="NAMES", callback=checked, help=text)


ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", "-m", metavar="MODEL", help="A trained tagger; by default the English one."
    ),
]
CorpusFormatOption = Annotated[
    TaggedFormat | None,
    typer.Option("--format", "-f", help="By default the extension decides, and else slash."),
]
ColumnOption = Annotated[str | None, column_option("Which tags, if not the model's main ones")]
EncodingOption = Annotated[str, typer.Option(metavar="NAME", help="The text's encoding.")]
ErrorsOption = Annotated[Errors, typer.Option(help="What becomes of bytes that do not decode.")]
WordColumnOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="A column file's words, counted from 1.")
]
TagColumnOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Its tags; by default last.")
]
LexiconOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Words, each with the tags that it may take.")
]
SeparatorOption = Annotated[
    str, typer.Option(metavar="CHAR", help="What joins a word and its tag in the slash format.")
]
SkipBadOption = Annotated[
    bool, typer.Option("--skip-bad", help="Pass over bad sentences or records, and count them.")
]
DecoderOption = Annotated[
    Decoder, typer.Option(help="The likeliest path, or each word's likeliest tag.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]


def load_tagger(
    model: Path | None, *outputs: Path | None, lexicon: Path | None = None, encoding: str = "utf-8"
) -> "Tagger":
    """Load the model and any lexicon, unless one of the `outputs` would overwrite either."""
    from fasthmm.tagging.jobs.files import refuse_overwriting
    from fasthmm.tagging.tagger import ENGLISH_MODEL, Tagger

    path = model or ENGLISH_MODEL
    written = [str(output) for output in outputs if output]
    if model or path.exists():  # in a zip file, the built-in model has no path of its own
        refuse_overwriting([str(path)], written)
    tagger = Tagger.load(model) if model else Tagger.english()
    if lexicon is None:
        return tagger
    from fasthmm.tagging.jobs.lexicons import read_lexicon

    refuse_overwriting([str(lexicon)], written)
    tags = {tag for column in tagger.columns for tag in tagger.layer(column).tags}
    return tagger.with_lexicon(read_lexicon(lexicon, tags, encoding))


def refuse_dash(option: str, path: Path | None) -> None:
    """Refuse "-" for an output that cannot be standard output."""
    if str(path) == "-":
        raise typer.BadParameter(f"{option} cannot be standard output; give it a name")


def counted(number: int, noun: str) -> str:
    """Write a number and its noun, as in "1,024 words"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def report_skipped(skipped: int, unit: str = "sentence") -> None:
    """Say how many bad sentences or records were passed over, if any."""
    if skipped:
        notify(f"skipped {counted(skipped, f'bad {unit}')}")
