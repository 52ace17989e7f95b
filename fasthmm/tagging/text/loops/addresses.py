"""Find the extent of web and e-mail addresses in spelled prose."""

from fasthmm.arrays import Array
from fasthmm.jit import subroutine
from fasthmm.tagging.text.loops.spelling import (
    CLOSER,
    COMMA,
    DIGIT,
    HYPHEN,
    JOINER,
    LONGEST_SPAN,
    OPENER,
    PERIOD,
    QUOTE,
    SLASH,
    SPACE,
    kind_of,
)

_AT, _COLON, _EQUALS, _GREATER, _LESS, _PERCENT, _PLUS, _QUESTION, _UNDERSCORE = b"@:=><%+?_"


@subroutine
def leaves_host(data: Array, places: Array, letters: Array, at: int) -> bool:
    """Say whether the sign after a dotted name starts a path, a port or a query."""
    sign, i = data[places[at]], at + 1
    if kind_of(letters[at - 1]) == DIGIT:
        return False
    if sign == _COLON:
        return kind_of(letters[i]) == DIGIT
    if sign == _QUESTION:
        while kind_of(letters[i]) <= JOINER:
            i += 1
        return kind_of(letters[i]) < SPACE and bool(data[places[i]] == _EQUALS)
    return kind_of(letters[at]) == SLASH


@subroutine
def in_mailbox(data: Array, places: Array, letters: Array, at: int, core: int) -> bool:
    """Say whether a sign is in the part of an e-mail address before the @."""
    for i in range(at, min(core, at + LONGEST_SPAN)):
        kind, sign = kind_of(letters[i]), data[places[i]]
        if sign == _AT:
            return kind_of(letters[i + 1]) <= DIGIT
        if not ((kind <= JOINER) | (kind == PERIOD) | (sign == _PLUS) | (sign == _PERCENT)):
            break
    return False


@subroutine
def address_end(data: Array, places: Array, letters: Array, at: int) -> int:
    """End the web address that goes on at `at`, without the signs of the prose around it."""
    end = i = at
    depth = 0
    while kind_of(letters[i]) < SPACE:
        kind, sign = kind_of(letters[i]), data[places[i]]
        depth += (kind == OPENER) - (kind == CLOSER)
        foreign = (sign > 0x7F) | (kind == QUOTE) | (sign == _LESS) | (sign == _GREATER)
        note = kind == OPENER and PERIOD <= kind_of(letters[i - 1]) <= COMMA
        if kind >= HYPHEN and (foreign or note or depth < 0):
            break
        i += 1
        may_end = (kind == SLASH) | (kind == CLOSER) | (sign == _EQUALS) | (sign == _UNDERSCORE)
        if kind < HYPHEN or may_end:
            end = i
    return end
