"""Find the files that paths stand for: a folder stands for the tree under it."""

import os
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fasthmm.tagging.formats.streams import STANDARD_STREAM
from fasthmm.tagging.options import Reading

_NO_CONTENT = {"_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini", "__MACOSX"}


class Input(NamedTuple):
    """A file, and the folder that it lies in, counted from the tree's root."""

    source: str
    branch: str = ""


def inputs_of(paths: Iterable[str], reading: Reading, outputs: str | None = None) -> list[Input]:
    """List files in a fixed order, but for hidden ones and the folder `outputs`.

    What a tree holds beside regular files in a format that we read is left, with a warning.
    """
    found: list[Input] = []
    left: list[str] = []
    for path in paths:
        if path == STANDARD_STREAM or not os.path.isdir(path):
            found.append(Input(path))
            continue
        if _is_same(path, outputs):
            raise ValueError(f"{path}: the outputs would lie among their inputs")
        n_before = len(found)
        for own in _walk(path, outputs):
            if os.path.isfile(own.source) and _is_read(own.source, reading):
                found.append(own)
            else:
                left.append(own.source)
        if len(found) == n_before:
            raise ValueError(f"{path}: this folder holds no file that fasthmm reads")
    if left:
        more = f" and {len(left) - 1:,} more" * (len(left) > 1)
        warnings.warn(f"passed over {left[0]}{more}: not files that fasthmm reads", stacklevel=3)
    return found


def _walk(root: str, outputs: str | None) -> Iterator[Input]:
    """Yield every entry but the folders, which are entered. A link to a folder is not followed."""
    branches = [""]
    while branches:
        branch, deeper = branches.pop(), []
        with os.scandir(os.path.join(root, branch)) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _NO_CONTENT:
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield Input(entry.path, branch)
            elif not _is_same(entry.path, outputs):
                deeper.append(os.path.join(branch, entry.name))
        branches += reversed(deeper)


def _is_same(folder: str, other: str | None) -> bool:
    return other is not None and os.path.exists(other) and os.path.samefile(folder, other)


def _is_read(name: str, reading: Reading) -> bool:
    try:
        reading.of_file(name, "text")
    except ValueError:
        return False
    return True
