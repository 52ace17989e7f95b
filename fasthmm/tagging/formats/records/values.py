"""A field's value as text, where a record changes its format."""

import json


def _plain(value: object) -> object:
    """Return a date, a decimal or bytes as JSON can hold them."""
    import msgspec

    return msgspec.to_builtins(value, enc_hook=str)


as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def as_cell(value: object) -> str:
    """Return a value as a cell of CSV: null is empty, and what is no string is JSON."""
    if not isinstance(value, str | int | float | list | dict | None):
        value = _plain(value)
    return value if isinstance(value, str) else "" if value is None else as_json(value)
