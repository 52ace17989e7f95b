"""Find the extent of symbols, which as emoji may take several letters to show one picture."""

from fasthmm.arrays import Array
from fasthmm.jit import subroutine
from fasthmm.tagging.text.loops.spelling import SYMBOL, kind_of

# In UTF-8
_ZERO_WIDTH_JOINER = 0xE2808D
_FIRST_REGION, _LAST_REGION = 0xF09F87A6, 0xF09F87BF
_LAST_TAG = 0xF3A081BF  # ends the invisible name of a flag such as Scotland's


@subroutine
def _packed(data: Array, start: int, end: int) -> int:
    """Return the last four bytes of a span, or all of a shorter one, as a number."""
    number = 0
    for i in range(max(start, end - 4), end):
        number = number << 8 | data[i]
    return number


@subroutine
def _picture_end(data: Array, places: Array, letters: Array, start: int, chunk: int) -> int:
    for i in range(start + 1, chunk):
        before = _packed(data, places[i - 1], places[i])
        here = _packed(data, places[i], places[i + 1])
        flag = i == start + 1 and _FIRST_REGION <= before <= _LAST_REGION
        if not (
            (flag and _FIRST_REGION <= here <= _LAST_REGION)
            or (before & 0xFFFFFF == _ZERO_WIDTH_JOINER and kind_of(letters[i]) == SYMBOL)
        ):
            return i
    return chunk


@subroutine
def symbol_end(data: Array, places: Array, letters: Array, start: int, chunk: int) -> int:
    """End a flag, a joined emoji, or a run of one plain symbol."""
    i = start
    while i < chunk and letters[i] == letters[start]:
        end = _picture_end(data, places, letters, i, chunk)
        if end > i + 1 or _packed(data, places[i], places[end]) == _LAST_TAG:
            return end if i == start else i
        i = end
    return i
