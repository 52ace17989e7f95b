"""Say what to pass, where a path, a text or words were wanted and something else came."""

import io
import os
from collections.abc import Iterable

from fasthmm.storage.atomic import StrPath

_BYTES = bytes | bytearray | memoryview


def _is_file(value: object) -> bool:
    """Say whether a value is an open file."""
    return isinstance(value, io.IOBase) or hasattr(value, "readline")


def as_name(path: StrPath) -> str:
    """Return a path as a string."""
    if isinstance(path, str | os.PathLike):
        return os.fsdecode(path)
    found = "an open file: pass its name" if _is_file(path) else type(path).__name__
    raise TypeError(f"expected a file's path, as a string or a Path; got {found}")


def as_names(paths: StrPath | Iterable[StrPath]) -> list[str]:
    """Return one path, or several, as a list of strings."""
    if isinstance(paths, str | os.PathLike | _BYTES) or _is_file(paths):
        return [as_name(paths)]  # type: ignore[arg-type]
    return list(map(as_name, paths))


def check_text(text: object) -> None:
    """Refuse a text that is not a string."""
    if isinstance(text, str):
        return
    if isinstance(text, _BYTES):
        advice = "decode it first, as in text.decode()"
    elif _is_file(text):
        advice = "pass file.read(), or give its path to fasthmm.tagging.tag_files"
    elif isinstance(text, os.PathLike):
        advice = "pass path.read_text(), or give it to fasthmm.tagging.tag_files"
    else:
        advice = "pass one text at a time, or give lists of words to predict"
    raise TypeError(f"the text must be a string, not {type(text).__name__}: {advice}")


def _check_not_raw(sentences: object, wanted: str, advice: str) -> None:
    """Refuse a string, bytes, a path or an open file, whose items would pass for something else."""
    if isinstance(sentences, str | os.PathLike | _BYTES) or _is_file(sentences):
        kinds = {"a string": str, "bytes": _BYTES, "a path": os.PathLike, "an open file": object}
        found = next(name for name, kind in kinds.items() if isinstance(sentences, kind))  # type: ignore[arg-type]
        raise TypeError(f"expected {wanted}, not {found}: {advice}")


def check_words(words: object) -> None:
    """Refuse raw text in the place of a list of words, or of a list of those."""
    _check_not_raw(
        words,
        "a list of words for each sentence",
        "split the text, or give it as a string to tag_text",
    )


def check_tagged(sentences: object) -> None:
    """Refuse a file, or its content, in the place of tagged sentences."""
    advice = "fasthmm.tagging.TaggedCorpus(path) reads them from a file"
    _check_not_raw(sentences, "sentences of (word, tag) pairs", advice)


def check_texts(texts: object) -> None:
    """Refuse one text, or a whole table, in the place of several texts."""
    if isinstance(texts, dict) or hasattr(texts, "columns"):
        raise TypeError("expected texts, not a table: pass the column that holds them")
    if not _is_file(texts):  # whose lines are texts
        _check_not_raw(texts, "an iterable of texts", "pass a list, as in [text]")
