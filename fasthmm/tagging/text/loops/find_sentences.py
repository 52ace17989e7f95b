"""Find the gaps between tokens at which a sentence may end, and the facts that decide it.

Gap i lies before token i. No fact looks past a BREAK, nor further than REACH tokens.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.jit.instructions import prefetch
from fasthmm.tagging.text.loops.hash_table import find, home
from fasthmm.tagging.text.loops.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    DIGIT,
    HYPHEN,
    KIND_BITS,
    LOWER,
    OPENER,
    PERIOD,
    QUOTE,
    SYMBOL,
    UPPER,
    WIDE_STOP,
)
from fasthmm.tagging.text.loops.tokens import (
    BREAK,
    GLUED,
    SPACED,
    Tokens,
    capped,
    first_kind,
    last_kind,
    size_of,
)

LONGEST_SENTENCE = 1000  # tokens; text with no ends is cut at the next space, or at twice this
REACH = 16

# The cases of a gap. From STOP to ORDINAL a stop comes before it; then a word that has a period.
(
    NO_STOP,  # left | He
    STOP,  # left . | He
    UNFINISHED,  # ? " | she        ! | »        . | txt
    CARELESS,  # left . | he
    SHORTENED,  # Jan . | 5        fig . | b
    TITLE,  # Capt . | Alder, where the first is a new word
    INITIAL,  # T . | S
    ITEM,  # 1 . | Open
    ORDINAL,  # am 3 . | Mai
    ABBREVIATION,  # Dr. | Alder
    LAST_ABBREVIATION,  # etc. | The
) = range(11)

# A word's traits are ``tag << TAG_SHIFT | frequency << FREQUENCY_SHIFT | usage``. Its usage says
# whether the corpus has it mostly in lower case, capitalised, or capitalised to start a sentence.
UNKNOWN, PLAIN, NAME, STARTER = range(4)
RARE, COMMON, EVERYDAY = range(3)
FREQUENCY_SHIFT, TAG_SHIFT = 2, 4
_USAGE_BITS = 3

FACTS = [
    "case",
    "stop",  # 0 after no stop, 1 after one, and 2 after an abbreviation
    "spacing",  # the joints at the gap and on either side of it
    "last-1",
    "first+1",
    *(f"{fact}{at:+}" for at in (-2, -1, 1, 2) for fact in ("word", "shape", "tag", "usage")),
]
_WINDOW, _USAGE_BEFORE, _USAGE_AFTER = map(FACTS.index, ["word-2", "usage-2", "usage+1"])

_AHEAD = 4  # gaps between asking for their words' traits and reading them
_OPEN_NOTE, _CLOSE_NOTE = b"[]"
_OPENING_QUOTE = "“".encode()[-1]  # no other quote ends in this byte
_LONGEST_NOTE = 8  # tokens
# The most letters of what may be short for something:
_SHORT = 4  # a new word
_SHORT_BEFORE_NUMBER = 6  # a new word, before a number
_SHORT_TITLE = 3  # a capitalised word, there
_TINY = 2  # almost any word, there
_SHORT_NUMBER = 2  # an ordinal, or an item's number


def _doubts() -> Array:
    """Say, by joint, last kind and first kind, which gaps are worth a decision."""
    last, first = np.ogrid[: KIND_BITS + 1, : KIND_BITS + 1]
    stop, closing = (last >= PERIOD) & (last <= WIDE_STOP), np.isin(last, [QUOTE, CLOSER])
    word, opening = first < HYPHEN, np.isin(first, [QUOTE, OPENER, SYMBOL])
    doubts = np.zeros((BREAK + 1, KIND_BITS + 1, KIND_BITS + 1), np.uint8)
    doubts[GLUED] = (stop | closing) & word | (closing | (last == WIDE_STOP)) & opening
    goes_on = (first == LOWER) & ((last < APOSTROPHE) | (last == COMMA))
    doubts[SPACED] = ~(goes_on | (first >= PERIOD) & (first <= COMMA))
    return doubts


_DOUBTS = _doubts()


@inline
def _ends_in_stop(shape: int) -> bool:
    return (last_kind(shape) >= PERIOD) & (last_kind(shape) <= WIDE_STOP)


@kernel
def find_gaps(shapes: Array, joints: Array, gaps: Array) -> int:
    """List the doubtful `gaps`; returns how many there are."""
    n = 0
    for token in range(1, len(shapes)):
        at, gaps[np.uint64(n)] = np.uint64(token), token
        n += _DOUBTS[joints[at], last_kind(shapes[at - np.uint64(1)]), first_kind(shapes[at])]
    return n


@inline
def _closes(data: Array, tokens: Tokens, token: int) -> bool:
    """Say whether a token is a quote, a bracket or a note mark that belongs to the one before.

    Languages point their quotes either way, so the side that a quote touches decides.
    """
    starts, _, _, shapes, joints = tokens
    kind = last_kind(shapes[token])
    if joints[token] == BREAK or not (kind == APOSTROPHE or QUOTE <= kind <= CLOSER):
        return False
    if first_kind(shapes[token]) < HYPHEN:
        return False
    leads = joints[token + 1] == GLUED and first_kind(shapes[token + 1]) < HYPHEN
    if joints[token] == SPACED:
        return kind == CLOSER and not leads
    if data[starts[token]] == _OPEN_NOTE:
        return True
    if last_kind(shapes[token - 1]) == WIDE_STOP:
        return kind != OPENER and data[tokens.ends[token] - 1] != _OPENING_QUOTE
    return not (kind == OPENER and leads)


@inline
def _stop_before(data: Array, tokens: Tokens, gap: int) -> int:
    """Return the token with a stop that comes before a gap and any closing signs, or -1."""
    starts, _, _, shapes, joints = tokens
    token = gap - 1
    while not _ends_in_stop(shapes[token]):
        if gap - token > REACH - _LONGEST_NOTE or not _closes(data, tokens, token):
            return -1
        if data[starts[token]] == _CLOSE_NOTE:
            for i in range(token - 1, token - _LONGEST_NOTE, -1):
                if joints[i] == BREAK or _ends_in_stop(shapes[i]):
                    break
                if data[starts[i]] == _OPEN_NOTE:
                    token = i if joints[i] == GLUED else token
                    break
        token -= 1
    return token


@inline
def _follows_label(tokens: Tokens, number: int) -> bool:
    """Whether the period before a number is that of a label, as in "Jan. 3" or "p. 5"."""
    if first_kind(tokens.shapes[number - 1]) in (LOWER, UPPER):
        return True  # the lexicon has it with its period
    if tokens.joints[number - 1] != GLUED:
        return False
    label = tokens.shapes[number - 2]
    titled = first_kind(label) == UPPER and size_of(label) <= _SHORT_TITLE
    return titled or (first_kind(label) == LOWER and size_of(label) == 1)


@inline
def _case_of_period(
    tokens: Tokens, gap: int, traits: int, next_usage: int, dots_ordinals: bool
) -> int:
    """Return the case of a gap after a lone period that touches a word with those `traits`."""
    shapes, joints = tokens.shapes, tokens.joints
    word, following = gap - 2, first_kind(shapes[gap])
    if following == OPENER and joints[gap + 1] == GLUED and first_kind(shapes[gap + 1]) == DIGIT:
        following = DIGIT
    first, last = first_kind(shapes[word]), last_kind(shapes[word])
    size, usage = size_of(shapes[word]), traits & _USAGE_BITS
    if first == DIGIT:
        opens = joints[word] == BREAK or (
            last_kind(shapes[word - 1]) == PERIOD and not _follows_label(tokens, word)
        )
        if size <= _SHORT_NUMBER and opens and following != DIGIT:
            return ITEM
        before_name = size <= _SHORT_NUMBER and following == UPPER and next_usage != STARTER
        if dots_ordinals and (following == LOWER or before_name):
            return ORDINAL
        return UNFINISHED if following == LOWER else STOP
    if size == 1 and first == UPPER and not (following == UPPER and next_usage == STARTER):
        return INITIAL
    if following == DIGIT:
        titled = size <= _SHORT_TITLE and first == UPPER and last == LOWER
        is_tiny = size <= _TINY and traits >> FREQUENCY_SHIFT != EVERYDAY
        if titled or is_tiny or (usage == UNKNOWN and size <= _SHORT_BEFORE_NUMBER):
            return SHORTENED
    if following == LOWER:
        return SHORTENED if usage == UNKNOWN and size <= _SHORT else CARELESS
    is_title = usage == UNKNOWN and first == UPPER and size <= _SHORT
    return TITLE if is_title and following == UPPER and next_usage != STARTER else STOP


@inline
def _follows_period(tokens: Tokens, gap: int) -> bool:
    """Say whether a gap comes after a lone period that touches a word."""
    shapes, joints = tokens.shapes, tokens.joints
    return bool(
        first_kind(shapes[gap - 1]) == PERIOD
        and size_of(shapes[gap - 1]) == 1
        and joints[gap - 1] == GLUED
        and last_kind(shapes[gap - 2]) <= DIGIT
    )


@inline
def _case_after_stop(
    data: Array,
    tokens: Tokens,
    gap: int,
    stop: int,
    traits: int,
    next_usage: int,
    dots_ordinals: bool,
) -> int:
    """Return the case of a gap after token `stop`; `traits` are those of the last token but one."""
    shapes, joints = tokens.shapes, tokens.joints
    following, is_wide = first_kind(shapes[gap]), last_kind(shapes[stop]) == WIDE_STOP
    if size_of(shapes[gap]) == 1 and joints[gap + 1] == GLUED and _follows_period(tokens, gap + 2):
        next_usage = NAME  # an initial, though it be "A" or "I"
    if first_kind(shapes[stop]) < PERIOD and not is_wide:
        return LAST_ABBREVIATION if following == UPPER and next_usage == STARTER else ABBREVIATION
    if _closes(data, tokens, gap):
        return UNFINISHED
    if is_wide:
        return STOP
    if joints[gap] == GLUED and following != UPPER:
        return UNFINISHED
    if _follows_period(tokens, gap):
        return _case_of_period(tokens, gap, traits, next_usage, dots_ordinals)
    return UNFINISHED if following == LOWER else STOP


@inline
def _describe_window(tokens: Tokens, gap: int, traits: Array, facts: Array, i: int) -> None:
    """Fill in column i the facts of the two tokens on either side of a gap; 0 past a BREAK."""
    has_left, has_right = tokens.joints[gap - 1] != BREAK, tokens.joints[gap + 1] != BREAK
    for place in range(4):
        key, shape, known = np.uint64(0), 0, 0
        if (has_left or place > 0) and (has_right or place < 3):
            token = np.uint64(gap - 2 + place)
            key, shape = tokens.keys[token], tokens.shapes[token]
            known = max(find(traits, key), 0)
        row = _WINDOW + 4 * place
        facts[row, i], facts[row + 1, i] = key ^ key >> 32, capped(shape, _SHORT)
        facts[row + 2, i], facts[row + 3, i] = known >> TAG_SHIFT, known % (1 << TAG_SHIFT)


@uncounted
@kernel
def describe_gaps(
    data: Array,
    tokens: Tokens,
    gaps: Array,
    traits: Array,
    dots_ordinals: bool,
    facts: Array,
    periods: Array,
) -> None:
    """Fill `facts` (len(FACTS), n) for n `gaps`; `traits` is a table from words' folded keys.

    `periods` (n,) marks the gaps that come after a lone period that touches a word.
    """
    _, _, keys, shapes, joints = tokens
    for i in range(len(gaps)):
        later = gaps[min(i + _AHEAD, len(gaps) - 1)]
        for place in range(-2, 2):
            token = min(max(later + place, 0), len(keys) - 1)
            prefetch(traits, home(traits, keys[np.uint64(token)]))
        gap = int(np.int64(gaps[i]))
        _describe_window(tokens, gap, traits, facts, i)
        case, joint, following = NO_STOP, np.int64(joints[gap]), first_kind(shapes[gap])
        stop = _stop_before(data, tokens, gap)
        if stop >= 0:
            before, after = facts[_USAGE_BEFORE, i], facts[_USAGE_AFTER, i] & _USAGE_BITS
            case = _case_after_stop(data, tokens, gap, stop, before, after, dots_ordinals)
            if following == UPPER and last_kind(shapes[stop]) != WIDE_STOP:
                joint = np.int64(SPACED)  # if there is none, the writer forgot it
        facts[0, i], facts[1, i] = case, (case > NO_STOP) + (case >= ABBREVIATION)
        facts[2, i] = joints[gap - 1] << 4 | joint << 2 | joints[gap + 1]
        facts[3, i], facts[4, i] = last_kind(shapes[gap - 1]), following
        periods[i] = _follows_period(tokens, gap)
