"""Prose with a text on each line."""

import codecs
from collections.abc import Collection
from dataclasses import replace

from fasthmm.tagging.formats.parsing import bad_byte, valid
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat


class Lines(RecordFormat):
    """Each line is a record of one field. A bad one that is passed over stays as an empty one."""

    unit = "line"

    @property
    def names(self) -> list[str]:  # type: ignore[override]
        """The one field."""
        return [self.field]

    def read(self, raw: bytes) -> Records:
        """Split a block at its line ends."""
        texts = [line.removeprefix(codecs.BOM_UTF8) for line in raw.splitlines()]
        records = Records.of_lines(texts, texts)
        if 0 in valid(raw):
            for number, text in enumerate(texts):
                if 0 in valid(text):
                    records.faults.append((number + 1, bad_byte(text, self.reading)))
                    texts[number] = b""
        return records

    def fields_of(self, records: Records) -> list[Fields]:
        """Return each line under the field's name."""
        return [{self.field: text.decode()} for text in records.texts]

    def without(self, records: Records, bad: Collection[int]) -> Records:
        """Empty the bad lines, so that the others keep their numbers."""
        return replace(records, texts=[b"" if i in bad else t for i, t in enumerate(records.texts)])
