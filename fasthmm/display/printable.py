"""Keep users' text from steering the terminal."""

import re
import sys

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Spell out control characters, as in ``\x1b``, and those that the console cannot show."""
    text = _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    # The stream would do this too, but only after a table's columns were measured.
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
