"""The slash format: ``The/DET dog/NOUN``."""

import re
from collections.abc import Iterator

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.loops.lines import (
    find_separators,
)
from fasthmm.tagging.formats.loops.output import SHARE_BYTES
from fasthmm.tagging.formats.mismatch import NEARLY_ALL, is_richer
from fasthmm.tagging.formats.scanned import Fault, Scanned
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.tokens import Tokens
from fasthmm.tagging.formats.writer import Labelled, Writer

_SHARE = re.compile(rb"[01]\.\d{4}")


class _SlashWriter(Writer):
    def begin(self, sink: Sink) -> None:
        self._separator = self.source.reading.separator
        self._set_labels(self._separator)
        self._clashing = [
            {i: tag for i, tag in enumerate(tags) if self._separator in tag}
            for tags in self.columns.values()
        ]

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> memoryview:
        for tags, clashing in zip(labelled.tags, self._clashing, strict=True):
            if clashing and (clashes := np.isin(tags, list(clashing))).any():
                word = clashes.argmax()  # its tag would not read back
                raise scanned.error(
                    scanned.places[word],
                    f"the tag {clashing[tags[word]]!r:.60} holds the separator {self._separator!r}"
                    "; choose another with --separator, or another --output-format",
                )
        if scanned.records is not None:  # a line for each
            bounds = np.append(scanned.places.searchsorted(scanned.openings), len(scanned.places))
            return self._inline(scanned, labelled, bounds, " ", hide_spaces=True, keep_empty=True)
        by_lines = self.source.splits_at_spaces
        return self._inline(scanned, labelled, scanned.batch.bounds, " ", not by_lines, by_lines)


class Slash(Tokens):
    """Tokens that each end in a separator and a tag."""

    suffixes = (".slash",)
    output_suffix = ".txt"
    writer = _SlashWriter

    def mismatch(self, lines: list[str], sample: int) -> str | None:
        """Notice columns, and tokens with further fields or with their tags first."""
        tokens, separator = " ".join(lines).split()[:sample], self.reading.separator
        widths = [len(line.split()) for line in lines[:sample] if line.strip()]
        is_table = len(widths) > 2 and len(set(widths)) == 1 and widths[0] > 1
        if is_table and 2 * sum(separator in token for token in tokens) < len(tokens):
            return f"expected word{separator}TAG; see --separator, or --word-column for columns"
        pairs = [token.rpartition(separator) for token in tokens]
        pairs = [(word, _, tag) for word, _, tag in pairs if word and "://" not in word]
        longer = [word + _ + tag for word, _, tag in pairs if separator in word[1:-1]]
        if len(longer) > max(NEARLY_ALL * len(pairs), 2):
            return (
                f"expected word{separator}TAG, but tokens such as {longer[0]!r:.60} have more "
                "fields: a lemma, or what --confidence wrote?"
            )
        if is_richer([tag for *_, tag in pairs], [word for word, *_ in pairs], self.is_guess):
            return f"expected word{separator}TAG, but the words seem to come last"
        return None

    def scan(self, text: bytes) -> Scanned:
        """Cut each token at its last separator."""
        scanned, separator = super().scan(text), self.reading.separator
        data, starts, ends, _ = scanned.batch
        mark = np.frombuffer(separator.encode(), np.uint8)
        places = buffers.empty(len(starts), np.uint32)
        find_separators(data, starts, ends, mark, places)
        scanned.batch = scanned.batch._replace(ends=places)
        scanned.tags = places + len(mark), ends
        bad = (places == starts) | (places + len(mark) == ends)
        if bad.any():
            token = scanned.text[starts[bad][0] : ends[bad][0]].decode()
            cause = f"expected word{separator}TAG, found {token!r:.60}"
            scanned.faults.append((starts[bad], cause))
        return scanned

    def misread(self, scanned: Scanned) -> Iterator[Fault]:
        """Find the gold tags that are confidences."""
        if self.is_gold:
            [(starts, ends)] = self.tag_spans(scanned)
            likely = (ends - starts == SHARE_BYTES) & (scanned.batch.data[starts] <= ord("1"))
            cause = "a tag looks like a probability; was the file written with --confidence?"
            yield scanned.matching(_SHARE, starts, ends, likely), cause
