"""Find the extent of web and e-mail addresses in spelled prose."""

from fasthmm.arrays import Array
from fasthmm.jit import subroutine
from fasthmm.tagging.text.loops import spelling

_AT, _COLON, _EQUALS, _GREATER, _LESS, _PERCENT, _PLUS, _QUESTION, _UNDERSCORE = b"@:=><%+?_"


@subroutine
def leaves_host(data: Array, places: Array, letters: Array, at: int) -> bool:
    """Say whether the sign after a dotted name starts a path, a port or a query."""
    sign, i = data[places[at]], at + 1
    if spelling.kind_of(letters[at - 1]) == spelling.DIGIT:
        return False
    if sign == _COLON:
        return spelling.kind_of(letters[i]) == spelling.DIGIT
    if sign == _QUESTION:
        while spelling.kind_of(letters[i]) <= spelling.JOINER:
            i += 1
        return spelling.kind_of(letters[i]) < spelling.SPACE and bool(data[places[i]] == _EQUALS)
    return spelling.kind_of(letters[at]) == spelling.SLASH


@subroutine
def in_mailbox(data: Array, places: Array, letters: Array, at: int, core: int) -> bool:
    """Say whether a sign is in the part of an e-mail address before the @."""
    for i in range(at, min(core, at + spelling.LONGEST_SPAN)):
        kind, sign = spelling.kind_of(letters[i]), data[places[i]]
        if sign == _AT:
            return spelling.kind_of(letters[i + 1]) <= spelling.DIGIT
        if not (
            (kind <= spelling.JOINER)
            | (kind == spelling.PERIOD)
            | (sign == _PLUS)
            | (sign == _PERCENT)
        ):
            break
    return False


@subroutine
def address_end(data: Array, places: Array, letters: Array, at: int) -> int:
    """End the web address that goes on at `at`, without the signs of the prose around it."""
    end = i = at
    depth = 0
    while spelling.kind_of(letters[i]) < spelling.SPACE:
        kind, sign = spelling.kind_of(letters[i]), data[places[i]]
        depth += (kind == spelling.OPENER) - (kind == spelling.CLOSER)
        foreign = (sign > 0x7F) | (kind == spelling.QUOTE) | (sign == _LESS) | (sign == _GREATER)
        note = (
            kind == spelling.OPENER
            and spelling.PERIOD <= spelling.kind_of(letters[i - 1]) <= spelling.COMMA
        )
        if kind >= spelling.HYPHEN and (foreign or note or depth < 0):
            break
        i += 1
        may_end = (
            (kind == spelling.SLASH)
            | (kind == spelling.CLOSER)
            | (sign == _EQUALS)
            | (sign == _UNDERSCORE)
        )
        if kind < spelling.HYPHEN or may_end:
            end = i
    return end
