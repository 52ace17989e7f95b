"""The base of a format of records."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.records.block import RecordBlock, Records
from fasthmm.tagging.formats.streams import STANDARD_STREAM
from fasthmm.tagging.options import DEFAULT_FIELD, DEFAULT_ID_FIELD

Fields: TypeAlias = dict[str, Any]

_MOST_LISTED = 40


class RecordFormat(Format):
    """A format whose blocks are `Records`. Only `read` and `fields_of` have no default.

    Attributes
    ----------
    names : list of str
        The fields that the file's header or its first record has, once it is open.
    """

    unit = "record"
    is_self_describing = True
    names: list[str]

    @property
    def is_file(self) -> bool:
        """Whether the input can be read twice."""
        return self.source != STANDARD_STREAM and os.path.isfile(self.source)

    @property
    def field(self) -> str:
        """The field that holds the text."""
        return self.spelled(DEFAULT_FIELD if self.reading.field is None else self.reading.field)

    @property
    def id_field(self) -> str | None:
        """The field that holds the ids, if there is one."""
        name = self.spelled(self.reading.id_field or DEFAULT_ID_FIELD)
        return name if self.reading.id_field or name in self.names else None

    def spelled(self, name: str) -> str:
        """Return a field's name as the file has it."""
        return name

    def read(self, raw: Any) -> Records:
        """Return the records of one of `blocks`. Several threads may call this at once."""
        raise NotImplementedError

    def fields_of(self, records: Records) -> list[Fields]:
        """Return each record as a dictionary."""
        raise NotImplementedError

    def survey(self) -> Iterator[list[Fields]]:
        """Yield the records that show which fields a table needs, unless `names` has them all."""
        return iter(())

    def parse(self, raw: Any) -> RecordBlock:
        """Read a block's records, and tokenise their texts."""
        return RecordBlock(self.read(raw), self)

    def ids(self, records: Records) -> list[Any]:
        """Return each record's id, or None for one that has none."""
        if (name := self.id_field) is None:
            return super().ids(records)
        return [fields.get(name) for fields in self.fields_of(records)]

    def without(self, records: Records, bad: Collection[int]) -> Records:
        """Return the records but for those with these indices."""
        kept = [i for i in range(len(records.texts)) if i not in bad]
        texts, lines = [records.texts[i] for i in kept], [records.lines[i] for i in kept]
        return replace(records, texts=texts, lines=lines, rows=self.chosen(records.rows, kept))

    def chosen(self, rows: Any, kept: list[int]) -> Any:
        """Return the rows with these indices."""
        return [rows[i] for i in kept]

    def check_names(self, line: int = 1, advice: str = "") -> None:
        """Refuse a file whose `names` lack a field that was asked for, or hold one that we add."""
        for name, option in (self.field, "--field"), (self.id_field, "--id-field"):
            if name is not None and name not in self.names:
                raise FormatError("", line, missing(name, self.names, option) + advice)
            if self.names.count(name) > 1:  # type: ignore[arg-type]
                raise FormatError("", line, f"several fields are called {name!r:.60}")
        self.refuse_overwriting(self.names, line)

    def refuse_overwriting(self, names: Collection[str], line: int) -> None:
        """Raise if a record has a field that the output adds; no option passes over that."""
        for name in self.added_fields:
            if name in names:
                cause = f"the field {name!r} exists already, and would be overwritten; rename it"
                raise FormatError("", line, cause)


def repeated(names: Iterable[str]) -> str | None:
    """Return a name that occurs twice, if any does."""
    return next((name for name, count in Counter(names).items() if count > 1), None)


def missing(name: str, names: Collection[str], option: str = "--field") -> str:
    """Say that a field is missing, and which there are."""
    listed = ", ".join(f"{other!r:.60}" for other in list(names)[:_MOST_LISTED]) or "none"
    more = ", ..." * (len(names) > _MOST_LISTED)
    if "." in name and name.partition(".")[0] in names:
        more += "; nested fields are not read"
    return f"there is no field {name!r:.60} (see {option}); the fields are {listed}{more}"
