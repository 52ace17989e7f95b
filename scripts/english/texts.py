"""Read plain text from NLTK's data. CREDIT.md, beside the model, has each source's terms.

A source yields paragraphs. Inside one, a line break stands where the source ends a sentence.
"""

import html
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_BOOKS = "bryant-stories", "carroll-alice", "chesterton-brown", "chesterton-thursday"
_FIRST_SPEECH = "1975"
_FILM_REVIEWS = 200  # of each verdict
_PROS_AND_CONS = 6000  # of each
_SENTENCES_IN_A_RUN = 5

# Several sources have a space around every token.
_UNSPACING: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<!\S)([:;]) (- )?\)", lambda face: face[0].replace(" ", "")),
    (r"(?<=\w) ?([’']) (?=(t|s|d|m|re|ve|ll)\b)", r"\1"),
    (r"(?i)(?<=[\w.]) (?=(n['’]t|['’](s|d|m|re|ve|ll))\b)", ""),
    (r'"\s([^"]+?)\s"', r'"\1"'),
    (r"(?<!\S)'\s(\w[^']{0,80}?)\s'(?!\w)", r"'\1'"),
    (r"(?<=s) (?=['’](\s|$))", ""),
    (r"\s(?=[.,;:!?%)\]”](?!\w))(?![:;]-?\))", ""),
    (r"(?<=[(\[“‘$£€#])\s", ""),
    (r"(?<=\w) / (?=\w)", "/"),
    (r"(?<=\d) - (?=\d)", "-"),
    (r"(?<=\w-) (?!and|or|to)(?=\w)", ""),
    (r"\b([a-z]\.)\s(?=[a-z]\.)", r"\1"),
]


def _unspaced(text: str) -> str:
    text = _tidied(text)
    for pattern, replacement in _UNSPACING:
        text = re.sub(pattern, replacement, text)
    return text


def _tidied(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _files(folder: Path, pattern: str) -> list[str]:
    paths = [path for path in sorted(folder.glob(pattern)) if "README" not in path.name]
    if not paths:
        raise SystemExit(f"{folder} holds no {pattern}; unzip it if it is an archive")
    return [path.read_text("utf-8", errors="ignore") for path in paths]


def _runs(lines: list[str]) -> Iterator[str]:
    """Make paragraphs where a source marks none."""
    for start in range(0, len(lines), _SENTENCES_IN_A_RUN):
        yield _unspaced("\n".join(lines[start : start + _SENTENCES_IN_A_RUN]))


def _masc(corpora: Path) -> Iterator[str]:
    for text in _files(corpora / "masc_tagged", "*/*.txt"):
        yield from map(_unspaced, re.split(r"\n\s*\n", re.sub(r"_[^_\s]*(?!\S)", "", text)))


def _product_reviews(corpora: Path) -> Iterator[str]:
    for text in _files(corpora, "product_reviews_[12]/*.txt"):
        for review in text.split("[t]"):
            yield from _runs(re.findall(r"(?m)##(.+)", review))


def _comparisons(corpora: Path) -> Iterator[str]:
    (text,) = _files(corpora / "comparative_sentences", "labeledSentences.txt")
    yield from _runs([line for line in text.splitlines() if not re.match(r"</?cs|\d_|\*", line)])


def _pros_and_cons(corpora: Path) -> Iterator[str]:
    for text in _files(corpora / "pros_cons", "*.txt"):
        remarks = re.findall(r"<(?:Pros|Cons)>(.+)</", text)
        yield from (_tidied(html.unescape(r)) for r in remarks[:: len(remarks) // _PROS_AND_CONS])


def _film_reviews(corpora: Path) -> Iterator[str]:
    for verdict in "neg", "pos":
        for text in _files(corpora / "movie_reviews" / verdict, "*.txt")[:_FILM_REVIEWS]:
            yield from _runs(text.splitlines())


def _speeches(corpora: Path) -> Iterator[str]:
    for path in sorted((corpora / "state_union").glob("[0-9]*.txt")):
        if path.name >= _FIRST_SPEECH:
            yield from map(_tidied, path.read_text("latin-1").splitlines())


def _books(corpora: Path) -> Iterator[str]:
    for book in _BOOKS:
        (text,) = _files(corpora / "gutenberg", f"{book}.txt")
        yield from (" ".join(part.split()) for part in re.split(r"\n\s*\n", text.replace("_", "")))


def _dictionary_examples(corpora: Path) -> Iterator[str]:
    for text in _files(corpora / "wordnet", "data.*"):
        yield from map(_tidied, re.findall(r'; "([^"\n]+)"', text.replace("`", "'")))


SOURCES: dict[str, Callable[[Path], Iterator[str]]] = {
    "masc": _masc,
    "product-reviews": _product_reviews,
    "comparisons": _comparisons,
    "pros-and-cons": _pros_and_cons,
    "film-reviews": _film_reviews,
    "speeches": _speeches,
    "books": _books,
    "dictionary-examples": _dictionary_examples,
}
