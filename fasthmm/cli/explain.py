"""``fasthmm explain``: show how a sentence gets its tags."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fasthmm.cli import options
from fasthmm.display.tables import table

if TYPE_CHECKING:
    from fasthmm.tagging import Tagger, Trellis

_HEADER = ["word", "", "tag", "emission", "score", "from", "posterior"]


def explain(
    sentence: Annotated[str, typer.Argument(metavar="SENTENCE", help="One sentence, in quotes.")],
    model: options.ModelOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Draw the trellis to a file.")
    ] = None,
    tokens: Annotated[
        bool, typer.Option("--tokens", help="The sentence is tokenised: split it at spaces alone.")
    ] = False,
) -> None:
    """Show a sentence's trellis: scores, back-pointers and posteriors."""
    options.refuse_dash("--plot", plot)
    tagger = options.load_tagger(model, plot)
    sentences = [sentence.split()] if tokens else tagger.tokenise(sentence)
    if not any(sentences):
        raise ValueError("the sentence has no words")
    if plot and len(sentences) > 1:
        raise ValueError(f"a plot shows one sentence, and these are {len(sentences)}")
    trellises = [_explained(tagger, words) for words in sentences]
    if plot:
        from fasthmm.plot import tagging as plots

        plots.save(plots.trellis, trellises[0], plot)
    typer.echo("\n\n".join(map(_table, trellises)))
    typer.echo("\n* marks the best path. Emissions and scores are natural logarithms.")


def _explained(tagger: "Tagger", words: list[str]) -> "Trellis":
    from fasthmm.errors import ImpossibleSequenceError

    try:
        return tagger.explain(words)
    except ImpossibleSequenceError as error:
        word = words[error.step]
        raise ValueError(f"the model gives {word!r:.60} no possible tag here") from None


def _table(trellis: "Trellis") -> str:
    rows = []
    for word, known, cells, chosen in zip(*trellis, strict=True):
        label = word if known else f"{word} (unknown)"
        for cell in sorted(cells, key=lambda cell: -cell.posterior):
            scores = f"{cell.emission:.2f}", f"{cell.score:.2f}"
            mark = "*" * (cell.tag == chosen)
            rows.append(
                [label, mark, cell.tag, *scores, cell.previous or "", f"{cell.posterior:.4f}"]
            )
            label = ""
    return table(_HEADER, rows, "<<<>><>")
