"""Notice from a file's start that it is not in the format in which it is about to be read."""

import codecs
import itertools
import re
from collections.abc import Sequence

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.tag_sets import known_set
from fasthmm.tagging.options import GuessedReading, Reading

HEAD_BYTES = 1 << 16

# Words that are looked at. Tagging many small files leaves little time for it.
_SAMPLE_TO_TAG, _SAMPLE_OF_GOLD = 100, 5000
_PROSE_BYTES = 4096
_NEARLY_ALL = 0.9

_NEVER_OURS = {
    "JSON records": re.compile(r'\s*+\[?\s*+\{\s*+"[^"\n]*+"\s*+:'),
    "a zip archive or an office document": re.compile("PK\x03\x04"),
    "Parquet records": re.compile("PAR1\x15"),
    "Zstandard compression": re.compile("\\(\ufffd/\ufffd"),
    "a PDF or RTF document": re.compile(r"%PDF-\d|\{\\rtf"),
}
_NOT_PROSE = {
    "JSON records": re.compile(
        r'\s*+\[[\s\[]*+"(?:[^"\\\n]|\\.)*+"\s*+(?:,\s*+"|\]\s*+(?:[,\]\[]|$))'
    ),
    "XML or HTML markup": re.compile(
        r"""(?is)\s*+<(?:\?xml|!doctype|[a-z][\w:-]*+\s++[\w:-]++=["']|([a-z][\w:-]*+)>.*</\1>)"""
    ),
    "CoNLL-U": re.compile(r"(?:\s|#.*+)*+1(?:-\d++)?(?:\t[^\t\n]*+){9}|# global\.columns"),
    # A header that names a column of text, and then a row; or two rows of an id and a quote.
    "CSV records": re.compile(
        r'(?i)\s*+(?=[^\n]*\b(?:id|text|body|content|sentence|label)\b)"?\w*+"?'
        r'(?:([,;|])"?\w++"?)++\n[^\n]*\1|(?:"?[\w-]*\d"?[,;]"[^\n]*+\n){2}'
    ),
}
_LIST_MARK = re.compile(r"\W*|\(?\w{1,4}[.)]|.*:")
_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
_DIGITS = re.compile(r"\d+")
_ENDS_SENTENCE = re.compile(r"[^\W\d]{3}[.!?。！？]$")
_HEADER = re.compile(
    r"(?i)(?:id|index|word|token|form|text|sentence)s?\t"
    r"(?:(?:word|token|form|text|sentence|tag|label|lemma)s?|[ux]pos|(?-i:pos)|pos_?tag)"
)


def refuse_mismatch(head: bytes, reading: Reading, is_gold: bool) -> None:
    """Raise FormatError if the file that starts with `head` is something else.

    A format that the user stated is trusted, but for the columns of gold tags.
    """
    is_guess = isinstance(reading, GuessedReading)
    if not (is_guess or is_gold):
        return
    size = HEAD_BYTES if is_gold else _PROSE_BYTES
    text = head[:size].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")[: -1 if len(head) > size else None]
    sample = _SAMPLE_OF_GOLD if is_gold else _SAMPLE_TO_TAG
    cause = _other_format(text, lines, reading) if is_guess else None
    if cause:
        cause = (
            f"this looks like {cause}, not the {reading.format} format; "
            "extract the text, or name the format with --format"
        )
    elif reading.format == "slash":
        tokens = " ".join(lines).split()[:sample]
        cause = _wrong_slash_fields(tokens, reading.separator, is_guess)
    elif reading.format == "vertical":
        rows = (line.split("\t") for line in lines if line.strip() and line[:1] not in "<%")
        fields = [list(map(_bare, row)) for row in itertools.islice(rows, sample)]
        # Among gold tags a title is a bad sentence, which can be skipped.
        if cause := _wrong_columns(fields, is_guess) or (None if is_gold else _title(fields)):
            cause += "; the vertical format has a word, a tab and a tag on each line"
            cause += "" if is_gold else " (--format vertical reads the file as that all the same)"
    if cause:
        raise FormatError("", 1, cause)


def _bare(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


def _title(rows: list[list[str]]) -> str | None:
    is_wide = [any(row[1:]) for row in rows]
    if len(rows) > 3 and not is_wide[0] and 3 * sum(is_wide) >= 2 * len(rows):
        return "the first row seems to be a title or a comment, which must go or start with '%% '"
    return None


def _other_format(text: str, lines: list[str], reading: Reading) -> str | None:
    patterns = [*_NEVER_OURS.items(), *(_NOT_PROSE.items() if reading.format == "text" else ())]
    for name, pattern in patterns:
        if pattern.match(text):
            return name
    if reading.format == "text" and "\t" in text:
        rows = [line.strip().split("\t") for line in lines if line.strip()]
        is_table = len(rows) > 1 and all(len(row) == len(rows[0]) > 1 for row in rows)
        if is_table and not all(_LIST_MARK.fullmatch(row[0]) for row in rows):
            return "records or columns with tabs between them"
    return None


def _wrong_slash_fields(tokens: list[str], separator: str, is_guess: bool) -> str | None:
    pairs = [token.rpartition(separator) for token in tokens]
    pairs = [(word, _, tag) for word, _, tag in pairs if word and "://" not in word]
    longer = [word + _ + tag for word, _, tag in pairs if separator in word[1:-1]]
    if len(longer) > max(_NEARLY_ALL * len(pairs), 2):
        return (
            f"expected word{separator}TAG, but tokens such as {longer[0]!r:.60} have more fields: "
            "a lemma, or what --confidence wrote?"
        )
    if _is_richer([tag for *_, tag in pairs], [word for word, *_ in pairs], is_guess):
        return f"expected word{separator}TAG, but the words seem to come last"
    return None


def _wrong_columns(rows: list[list[str]], is_guess: bool) -> str | None:
    if not rows:
        return None
    columns = list(itertools.islice(itertools.zip_longest(*rows, fillvalue=""), 20))
    words = columns[0]
    for number, cells in enumerate(columns if is_guess else (), 1):
        gaps = 1 if number == 2 else 2  # a word may hold a space, and a tag may not
        is_text = [cell.count(" ") >= gaps or _ENDS_SENTENCE.search(cell) for cell in cells]
        if 2 * sum(map(bool, is_text)) >= len(rows) + (number == 1 and len(rows) > 1):
            return f"column {number} holds white space or whole sentences, as records do"
    for sign, name in {" ": "spaces", ",": "commas", ";": "semicolons"}.items():
        if sum(sign in word[1:] for word in words) > max(_NEARLY_ALL * len(rows), 1):
            return f"{name}, not tabs, seem to part the columns"
    if len(columns) == 1 or len(rows) == 1:
        return None
    if _HEADER.fullmatch("\t".join(rows[0][:2])):
        return "the first row is a header, which must go or start with '%% '"
    for number, cells in enumerate(columns[:2], 1):
        if _are_row_numbers(cells, has_more=any(itertools.chain(*columns[2:3]))):
            return f"column {number} holds numbers"
    if _are_ids(words):
        return "column 1 holds ids"
    for number, cells in enumerate(columns[1:], 2):
        if _is_richer(cells, words, is_guess):
            return f"the words seem to be in column {number}"
    pairs = {pair for pair in zip(words, columns[1], strict=True) if pair[0].isalpha()}
    if 2 * sum(itertools.starmap(_may_be_lemma, pairs)) > max(len(pairs), 2):
        return "column 2 holds lemmas or words, not tags"
    return None


def _are_row_numbers(cells: Sequence[str], has_more: bool) -> bool:
    """Numbers may be words or tags, but not if they count up, or rise beside further columns."""
    numbers = [float(cell.replace("-", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) < _NEARLY_ALL * len(cells):
        return False
    steps = [after - before for before, after in itertools.pairwise(numbers)]
    rising = sum(step >= 0 if has_more else step == 1 for step in steps)
    return 3 * rising >= 2 * len(steps)


def _are_ids(cells: Sequence[str]) -> bool:
    """Say whether cells hold numbers that count up, as s1 and s2 do, or that never come again."""
    numbers = [found[-1] for cell in cells if (found := _DIGITS.findall(cell))]
    if len(numbers) < max(_NEARLY_ALL * len(cells), 3):
        return False
    return len(set(cells)) == len(cells) >= 20 or _are_row_numbers(numbers, has_more=False)


def _is_richer(cells: Sequence[str], words: Sequence[str], is_guess: bool) -> bool:
    """Say whether a column is far more like words than the one that should hold them."""
    if sum(map(str.isalpha, set(words))) > 2 and known_set(words) and not known_set(cells):
        return True
    distinct = sum(map(str.isalpha, set(cells)))
    # A model of few symbols and many states is unusual, but a stated format allows it.
    return distinct >= (8 if is_guess else 100) and distinct > 2 * len(set(words))


def _may_be_lemma(word: str, cell: str) -> bool:
    return not cell.isupper() and word[:3].casefold() == cell[:3].casefold()
