"""Users' text as plot labels, and plots as files."""

import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from fasthmm.storage.atomic import StrPath, atomic_write


def label(text: str, longest: int) -> str:
    """`text` with nothing unprintable, cut to `longest` characters."""
    shown = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)
    return shown if len(shown) <= longest else f"{shown[: longest - 1]}…"


def distinct_labels(texts: Iterable[str], longest: int) -> list[str]:
    """As `label`, but texts that would become the same get four times the room."""
    pairs = [(text, label(text, longest)) for text in texts]
    uses = Counter(short for _, short in pairs)
    return [short if uses[short] == 1 else label(text, 4 * longest) for text, short in pairs]


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write a figure atomically, in the format that the file's suffix names."""
    with atomic_write(path) as file, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=130, bbox_inches="tight")
    # matplotlib warns of each character on its own.
    advice = "the font lacks some characters; name one that has them as font.family in matplotlibrc"
    for message in {advice if "Glyph" in str(w.message) else str(w.message) for w in caught}:
        warnings.warn(message, stacklevel=2)
