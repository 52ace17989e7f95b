"""Parquet, through pyarrow."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fasthmm.tagging.formats import blocks, streams
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.parquet_writer import ParquetWriter
from fasthmm.tagging.formats.parsing import valid
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat
from fasthmm.tagging.options import Reading, compression_of

_MOST_ROWS = 1 << 14  # of a block
_BUFFER_BYTES = 1 << 20


class Parquet(RecordFormat):
    """A block is a batch of Arrow, whose columns go out again as they are.

    Attributes
    ----------
    schema : pyarrow.Schema
    """

    output_suffix = ".parquet"
    writer = ParquetWriter
    counted = "row"
    is_divisible = False

    @classmethod
    def check_output(cls, name: str, reading: Reading) -> None:
        """Refuse to compress the file as a whole."""
        if compression := compression_of(name):
            raise ValueError(f"{name}: Parquet is compressed inside; leave out {compression}")

    def blocks(self, span: range | None = None, drop_mark: bool = False) -> Iterator[Any]:
        """Check the file's schema, and return its batches."""
        name = self.source
        if name == streams.STANDARD_STREAM or compression_of(name) or not os.path.isfile(name):
            raise ValueError(f"{streams.name_of(name)}: Parquet must be a plain, regular file")
        # Given a name, pyarrow could take it for an address.
        with contextlib.ExitStack() as stack:
            handle = stack.enter_context(open(name, "rb"))
            try:
                file = pq.ParquetFile(handle, pre_buffer=False, buffer_size=_BUFFER_BYTES)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"{name}: it cannot be read as Parquet: {error}") from None
            self.schema, self._index = _with_index(file.schema_arrow, file.metadata.num_rows)
            self.names = self.schema.names
            self.check_names()
            kind = self.schema.field(self.field).type
            kind = kind.value_type if pa.types.is_dictionary(kind) else kind
            if kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
                raise FormatError("", 1, f"the field {self.field!r:.60} holds {kind}, and not text")
            return self._batches(file, stack.pop_all())

    def read(self, raw: Any) -> Records:
        """Take the texts out of a batch."""
        texts = self._texts(raw)
        records = Records.of_lines(texts.to_numpy(zero_copy_only=False).tolist(), raw)
        if max(map(len, records.texts), default=0) > blocks.MAX_SENTENCE_BYTES or not _is_utf8(
            texts
        ):
            faults = {
                i: cause for i, text in enumerate(records.texts) if (cause := self._fault(text))
            }
            records = self.without(records, faults)
            records.faults = [(i + 1, cause) for i, cause in faults.items()]
        return records

    def fields_of(self, records: Records) -> list[Fields]:
        """Convert each row to Python's values."""
        return _as_python(records.rows.cast(pa.schema(map(_spelled, self.schema))), records)

    def ids(self, records: Records) -> list[Any]:
        """Convert the ids alone."""
        if (name := self.id_field) is None:
            return super().ids(records)
        return _as_python(records.rows[name].cast(_spelled(self.schema.field(name)).type), records)

    def chosen(self, rows: Any, kept: list[int]) -> Any:
        """Join the runs of rows with these indices: Arrow's `take` lacks some types."""
        runs = np.split(np.array(kept), np.flatnonzero(np.diff(kept) > 1) + 1)
        return pa.concat_batches([rows.slice(run[0] if kept else 0, len(run)) for run in runs])

    def _indexed(self, batch: Any, first: int) -> Any:
        """Give a batch that starts at the row `first` its part of the index of `_with_index`."""
        if self._index is None:
            return batch
        own = self._index[first : first + len(batch)]
        index = pa.array(np.arange(own.start, own.stop, own.step, dtype=np.int64))
        return pa.RecordBatch.from_arrays([*batch.columns, index], schema=self.schema)

    def _texts(self, batch: Any) -> Any:
        return batch[self.field].cast(pa.large_string()).view(pa.large_binary()).fill_null(b"")

    def _fault(self, text: bytes) -> str | None:
        if len(text) > blocks.MAX_SENTENCE_BYTES:
            return f"a text is past the limit of {blocks.MAX_SENTENCE_BYTES:,} bytes"
        return None if valid(text) is text else "the text is not valid UTF-8"

    def _batches(self, file: Any, closing: contextlib.ExitStack) -> Iterator[Any]:
        """Yield batches with about a block of text each, however large the row groups are."""
        size, facts = streams.CHUNK_BYTES, file.metadata
        done = 0
        with closing:
            try:
                for group in range(facts.num_row_groups):
                    own = facts.row_group(group)
                    n_rows = min(size * own.num_rows // (own.total_byte_size + 1) + 1, _MOST_ROWS)
                    for batch in file.iter_batches(n_rows, [group], use_threads=False):
                        batch, done = self._indexed(batch, done), done + len(batch)
                        # A dictionary can hide how long the texts are.
                        lengths = pc.binary_length(self._texts(batch)).to_numpy()
                        parts = (lengths.cumsum() - lengths) // (2 * size)
                        cuts = [0, *(np.flatnonzero(np.diff(parts)) + 1).tolist(), len(batch)]
                        yield from (batch[start:end] for start, end in itertools.pairwise(cuts))
            except (pa.ArrowException, OSError) as error:
                raise FormatError("", 1, f"cannot read on from here: {error}") from None


def _with_index(schema: Any, n_rows: int) -> tuple[Any, range | None]:
    """Make a column of the evenly spaced ids that pandas keeps in the metadata alone."""
    try:
        facts = schema.pandas_metadata
        [index] = facts["index_columns"]
        ids, name = range(index["start"], index["stop"], index["step"]), index["name"]
        described = list(facts["columns"])
    except (TypeError, ValueError, LookupError):
        return schema, None
    if len(ids) != n_rows or (name is None and ids == range(n_rows)):
        return schema, None
    field = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    described.append({"name": name, "field_name": field, **types})
    facts |= {"index_columns": [field], "columns": described}
    metadata = schema.metadata | {b"pandas": json.dumps(facts).encode()}
    return schema.append(pa.field(field, pa.int64())).with_metadata(metadata), ids


def _spelled(field: Any) -> Any:
    """Return a field with strings for its dates and times: Python's would lose digits and years."""
    kind = field.type
    if pa.types.is_temporal(kind):
        return field.with_type(pa.string())
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_spelled, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_spelled(kind.key_field), _spelled(kind.item_field)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_spelled(kind.value_field)))
    return field


def _as_python(rows: Any, records: Records) -> list[Any]:
    """Convert the rows of a batch or of one column, and name the first that is not UTF-8."""
    with contextlib.suppress(UnicodeDecodeError):
        return list(rows.to_pylist())
    found = []
    for i, line in enumerate(records.lines):
        try:
            found += rows.slice(i, 1).to_pylist()
        except UnicodeDecodeError:
            raise FormatError("", line, "a string is not valid UTF-8; write Parquet") from None
    return found


def _is_utf8(texts: Any) -> bool:
    try:
        texts.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
