"""Tell the XML structure of the vertical format from words that look like it."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import subroutine
from fasthmm.kernels.text.lines import SPACE

WORD, STRUCTURE, CLOSES_SENTENCE = range(3)

# No sentence runs past the end of these elements.
SENTENCE_HOLDERS = b"s sent sentence p paragraph head title text doc document".split()
# Any other bare name of several letters is a placeholder word, as <unk> is.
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
def role_of(data: Array, start: int, end: int) -> int:
    """Say what a field that starts with ``<`` is; ``<3`` and ``<a@b.org>`` are words."""
    if end - start < 3 or data[end - 1] != _GREATER:
        return WORD
    if data[start + 1] == _BANG or data[start + 1] == _QUERY:
        return STRUCTURE
    closes = data[start + 1] == _SLASH
    i = first = start + 1 + int(closes)
    while _A <= data[i] | _CASE <= _Z or (
        i > first
        and (_ZERO <= data[i] <= _COLON or _DASH <= data[i] <= _DOT or data[i] == _UNDERSCORE)
    ):
        i += 1
    if i == first or not (data[i] == SPACE or i + int(data[i] == _SLASH) == end - 1):
        return WORD
    name = 0
    for k in range(max(first, i - _NAME_BYTES), i):
        name = name << 8 | int(np.int64(data[k])) | _CASE
    holds = _is_among(name, _HOLDERS)
    if closes:
        return CLOSES_SENTENCE if holds else STRUCTURE
    is_bare = i == end - 1 and i - first > 1
    return WORD if is_bare and not (holds or _is_among(name, _OTHERS)) else STRUCTURE
