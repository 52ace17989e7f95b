"""Tell the XML structure of the vertical format from words that look like it."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import subroutine
from fasthmm.tagging.formats.loops.lines import SPACE, ends_line, is_space, next_line

WORD, STRUCTURE, CLOSES_SENTENCE, _UNSURE = range(4)
_LINES_AHEAD = 32

# No sentence runs past the end of these elements.
SENTENCE_HOLDERS = b"s sent sentence p paragraph head title text doc document".split()
# Any other bare name of several letters may be a placeholder word, as <unk> is.
_OTHER_ELEMENTS = (
    b"article body book caption cell chapter corpus div div1 div2 div3 file front back group "
    b"header heading hi item lg line list ne note np page para phr poem post quote root row "
    b"section seg sp speech stage table tei turn tweet utterance verse vrt"
).split()

LESS, _GREATER, _SLASH, _BANG, _QUERY = b"<>/!?"
_UNDERSCORE, _DASH, _DOT, _ZERO, _COLON, _A, _Z, _CASE = b"_-.0:az "

_NAME_BYTES = 7  # of a name's end, which fit in a number
_HOLDERS, _OTHERS = (
    np.array([int.from_bytes(name[-_NAME_BYTES:]) for name in names])
    for names in (SENTENCE_HOLDERS, _OTHER_ELEMENTS)
)


@subroutine
def _is_among(name: int, names: Array) -> bool:
    found = False
    for other in names:
        found |= name == other
    return found


@subroutine
def _element(data: Array, start: int, end: int) -> tuple[int, int]:
    """Return a field's role by itself, and its name; ``<3`` and ``<a@b.org>`` are words."""
    if end - start < 3 or data[start] != LESS or data[end - 1] != _GREATER:
        return WORD, 0
    if data[start + 1] == _BANG or data[start + 1] == _QUERY:
        return STRUCTURE, 0
    closes = data[start + 1] == _SLASH
    i = first = start + 1 + int(closes)
    while _A <= data[i] | _CASE <= _Z or (
        i > first
        and (_ZERO <= data[i] <= _COLON or _DASH <= data[i] <= _DOT or data[i] == _UNDERSCORE)
    ):
        i += 1
    if i == first or not (data[i] == SPACE or i + int(data[i] == _SLASH) == end - 1):
        return WORD, 0
    name = 0
    for k in range(max(first, i - _NAME_BYTES), i):
        name = name << 8 | int(np.int64(data[k])) | _CASE
    holds = _is_among(name, _HOLDERS)
    if closes:
        return CLOSES_SENTENCE if holds else STRUCTURE, name
    is_bare = i == end - 1 and i - first > 1
    return _UNSURE if is_bare and not (holds or _is_among(name, _OTHERS)) else STRUCTURE, name


@subroutine
def role_of(data: Array, start: int, end: int, size: int) -> int:
    """Say what the only field of a line is.

    An unknown bare name is structure if it closes within its sentence, or comes before one opens.
    """
    role, name = _element(data, start, end)
    if role != _UNSURE:
        return role
    has_words = False
    for _ in range(_LINES_AHEAD):
        while not ends_line(data[end]):
            end += 1
        start = end = next_line(data, end)
        while end < size and not ends_line(data[end]):
            end += 1
        while end > start and is_space(data[end - 1]):
            end -= 1
        while start < end and data[start] == SPACE:
            start += 1
        role, other = _element(data, start, end)
        if start == end or role == CLOSES_SENTENCE:
            break
        has_words |= role == WORD
        is_closed = other == name and data[start + 1] == _SLASH
        if is_closed or (not has_words and _is_among(other, _HOLDERS)):
            return STRUCTURE
    return WORD
