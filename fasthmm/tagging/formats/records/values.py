"""A field's value as text, where a record changes its format."""

import json
import math
from typing import Self

_encode = json.JSONEncoder(ensure_ascii=False).encode


class Number(float):
    """A number of JSON, which remembers how it was written."""

    text: str

    def __new__(cls, text: str) -> Self:
        """Read the number."""
        number = super().__new__(cls, text)
        number.text = text
        return number


def _plain(value: object) -> object:
    """Return a decimal or bytes as JSON can hold them."""
    import msgspec

    return msgspec.to_builtins(value, enc_hook=str)


def as_json(value: object) -> str:
    """Return a value as JSON, where a float that is not finite is null."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_encode(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, float):
        finite = repr(value) if math.isfinite(value) else "null"
        return value.text if isinstance(value, Number) else finite
    if type(value) is int:
        return str(value)
    return _encode(value if isinstance(value, str | bool | None) else _plain(value))


def as_cell(value: object) -> str:
    """Return a value as a cell of CSV: null is empty, and what is no string or number is JSON."""
    if not isinstance(value, str | int | float | list | dict | None):
        value = _plain(value)
    if isinstance(value, str) or type(value) is float:
        return str(value)
    return "" if value is None else as_json(value)
