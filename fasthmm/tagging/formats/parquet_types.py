"""Find the types of Arrow that hold the values of JSON unchanged."""

import itertools
from collections import defaultdict
from typing import Any

import pyarrow as pa

from fasthmm.tagging.formats.records.values import Number

_NAMES = {
    bool: "true or false",
    int: "numbers",
    Number: "numbers",
    str: "strings",
    list: "lists",
    dict: "objects",
}
_EXACT = 2**53  # every integer up to this is a float too


class Shape:
    """What some values have been. Arrow's own inference takes false for 0.0, and names no field."""

    def __init__(self) -> None:
        self._kinds: set[type] = set()
        self._low = self._high = 0
        self._parts: dict[str | None, Shape] = defaultdict(Shape)  # None is for a list's items

    def add(self, values: list[Any]) -> None:
        """Take note of more values."""
        kinds = set(map(type, values)) - {type(None)}
        self._kinds |= kinds
        if int in kinds:
            numbers = [value for value in values if type(value) is int]
            self._low, self._high = min(self._low, *numbers), max(self._high, *numbers)
        if list in kinds:
            self._parts[None].add([*itertools.chain(*(v for v in values if type(v) is list))])
        by_name = defaultdict(list)
        for fields in (value for value in values if type(value) is dict):
            for name, value in fields.items():
                by_name[name].append(value)
        for name, own in by_name.items():
            self._parts[name].add(own)

    def fields(self, prefix: str = "") -> list[Any]:
        """Return the fields of objects; ValueError names one that no type holds."""
        return [pa.field(name, own._type(f"{prefix}{name}")) for name, own in self._parts.items()]

    def _type(self, name: str) -> Any:
        kinds, low, high = self._kinds, self._low, self._high
        if len(found := sorted({_NAMES[kind] for kind in kinds})) > 1:
            raise ValueError(f"the field {name!r:.60} holds both {found[0]} and {found[1]}")
        if kinds == {list}:
            return pa.list_(self._parts[None]._type(name))
        if kinds == {dict} and self._parts:
            return pa.struct(self.fields(f"{name}."))
        if found != ["numbers"]:  # Parquet has no object without fields
            return pa.string() if str in kinds else pa.bool_() if bool in kinds else pa.null()
        if Number in kinds:
            if max(-low, high) <= _EXACT:
                return pa.float64()
        elif low >= -(2**63) and high < 2**63:
            return pa.int64()
        elif low >= 0 and high < 2**64:
            return pa.uint64()
        raise ValueError(f"the field {name!r:.60} holds an integer that is too large")


def without_empty(value: Any, kind: Any) -> Any:
    """Return a value of a type from `Shape`, with null for the objects that have no fields."""
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {name: without_empty(own, kind.field(name).type) for name, own in value.items()}
    if isinstance(value, list):
        return [without_empty(item, kind.value_type) for item in value]
    return None if isinstance(value, dict) else value
