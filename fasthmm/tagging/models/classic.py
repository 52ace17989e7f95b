"""The classic first-order tagger: a state for each tag, and a symbol for each word."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.inference.functions import log_likelihood, posteriors, viterbi
from fasthmm.tagging.models.model import Constraints, Decoded, check_smoothing_value
from fasthmm.tagging.models.trellis import Cell
from fasthmm.tagging.options import Decoder
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus, distinct_words
from fasthmm.tagging.text.stored import Stored, narrowed
from fasthmm.tagging.text.tables import Tally
from fasthmm.tagging.text.vocabulary import Vocabulary

Table: TypeAlias = Mapping[str, Mapping[str, float]]

MAX_CELLS = 1 << 27  # words times tags

_SMOOTHINGS = ("add-alpha", "one-count", "none", "tables")
_SLACK = 1e-5
_CELLS_AT_ONCE = 1 << 22  # tokens times tags, in the posteriors of one call


class ClassicModel:
    """A first-order HMM with no end state.

    Parameters
    ----------
    vocabulary : Vocabulary
    starts : ndarray of shape (n_tags,)
    moves : ndarray of shape (n_tags, n_tags)
        Counts of first tags and of pairs of tags. With the smoothing "tables" these, and the
        vocabulary's counts, are the probabilities themselves.
    smoothing_name : {"add-alpha", "one-count", "none", "tables"}
    values : dict
        For "add-alpha", ``alpha`` and, to set it apart, ``emission_alpha``.
    constraints : Constraints

    Attributes
    ----------
    startprob : ndarray of shape (n_tags,)
    transmat : ndarray of shape (n_tags, n_tags)
    log_emissions : ndarray of shape (n_words + 1, n_tags)
        The last row is that of any unknown word.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        starts: Floats,
        moves: Floats,
        smoothing_name: str,
        values: dict[str, float],
        constraints: Constraints,
    ) -> None:
        n_words, n_tags = len(vocabulary.words), len(vocabulary.tags)
        if n_words * n_tags > MAX_CELLS:
            raise ValueError(
                f"{n_words:,} words by {n_tags:,} tags is past a classic tagger's limit of "
                f"{MAX_CELLS:,} cells; the default smoothing has none"
            )
        self.vocabulary, self.smoothing_name = vocabulary, smoothing_name
        self._starts, self._moves, self._values = starts, moves, values
        self.constraints = constraints
        for name, value in values.items():
            check_smoothing_value(name, value)
        alphas = self.smoothing_values()
        legal = constraints.spans.legal[:, :-1] if constraints.spans else True
        steps = _shares((np.vstack([moves, starts]) + alphas.get("alpha", 0)) * legal)
        self.startprob, self.transmat = steps[-1], steps[:-1]
        if not self.startprob.any():
            raise ValueError("no tag can start a sentence")

        emissions = vocabulary.word_tally.dense(n_words + 1, n_tags)
        emissions += alphas.get("emission_alpha", 0)
        if smoothing_name != "tables":
            emissions /= np.maximum(emissions.sum(axis=0), np.finfo(float).tiny)
        if smoothing_name == "one-count":
            emissions[-1] = 1 / (vocabulary.tag_counts.sum() + n_tags + n_words)
        with np.errstate(divide="ignore"):
            self.log_emissions = np.log(emissions, out=emissions)

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        vocabulary: Vocabulary,
        smoothing_name: str,
        values: dict[str, float],
        constraints: Constraints,
    ) -> "ClassicModel":
        """Count a corpus."""
        n_tags = len(corpus.tags)
        pairs = Tally.of([corpus.before(corpus.tag_ids, n_tags), corpus.tag_ids])
        counts = pairs.dense(n_tags + 1, n_tags)
        return cls(vocabulary, counts[-1], counts[:-1], smoothing_name, values, constraints)

    @classmethod
    def from_tables(
        cls, start: Mapping[str, float], transitions: Table, emissions: Table
    ) -> "ClassicModel":
        """Take probabilities as they are given. The tags are the keys of `emissions`."""
        tags = list(emissions)
        for tag in [*start, *transitions, *(tag for row in transitions.values() for tag in row)]:
            if tag not in emissions:
                raise ValueError(f"the tag {tag!r} has no emissions")
        _check_row("start", start, "exactly")
        for tag in tags:
            _check_row(f"emissions[{tag!r}]", emissions[tag], "at most")
            if transitions.get(tag):
                _check_row(f"transitions[{tag!r}]", transitions[tag], "exactly")
        cells = [(w, i, p) for i, tag in enumerate(tags) for w, p in emissions[tag].items() if p]
        if not cells:
            raise ValueError("emissions holds no word")
        words, tag_ids, shares = zip(*cells, strict=True)
        distinct, word_ids = distinct_words(list(words))
        tally = Tally.of([2 * word_ids, np.array(tag_ids)], np.array(shares, float))
        rows = [*(transitions.get(tag, {}) for tag in tags), start]
        table = np.array([[row.get(tag, 0) for tag in tags] for row in rows], float)
        return cls(
            Vocabulary(distinct, tags, tally), table[-1], table[:-1], "tables", {}, Constraints()
        )

    @classmethod
    def restore(
        cls,
        stored: Stored,
        vocabulary: Vocabulary,
        smoothing_name: str,
        values: dict[str, float],
        constraints: Constraints,
    ) -> "ClassicModel":
        """Rebuild what `arrays` and `settings` saved."""
        if smoothing_name not in _SMOOTHINGS:
            raise ValueError(f"{smoothing_name!r:.60} is not a smoothing")
        n_tags = len(vocabulary.tags)
        starts, moves = stored.numbers("starts", n_tags), stored.numbers("moves", n_tags, n_tags)
        return cls(vocabulary, starts, moves, smoothing_name, values, constraints)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps, beside the vocabulary."""
        return {"starts": narrowed(self._starts), "moves": narrowed(self._moves)}

    def settings(self) -> dict[str, float]:
        """Return the smoothing values that were set."""
        return dict(self._values)

    def smoothing_values(self) -> dict[str, float]:
        """Return the values that `resmoothed` can change."""
        if self.smoothing_name != "add-alpha":
            return {}
        alpha = self._values.get("alpha", 1.0)
        return {"alpha": alpha, "emission_alpha": self._values.get("emission_alpha", alpha)}

    def resmoothed(self, values: dict[str, float]) -> "ClassicModel":
        """Return the model that the same counts give with other smoothing values."""
        counts = self.vocabulary, self._starts, self._moves
        return ClassicModel(*counts, self.smoothing_name, self._values | values, self.constraints)

    def constrained(self, constraints: Constraints) -> "ClassicModel":
        """Return the same model under other constraints."""
        counts = self.vocabulary, self._starts, self._moves
        return ClassicModel(*counts, self.smoothing_name, self._values, constraints)

    def warm_up(self) -> None:
        """Do nothing: every table is ready."""

    def symbols(self, batch: Batch) -> Ints:
        """Return each token's row of `log_emissions`."""
        return self.vocabulary.find(batch) % len(self.log_emissions)

    def _emissions(self, batch: Batch) -> tuple[Floats, Ints]:
        """Return a table of log-emissions under the constraints, and each token's row of it."""
        symbols, (spans, lexicon) = self.symbols(batch), self.constraints
        if not (spans or lexicon):
            return self.log_emissions, symbols
        listed = lexicon.rows(batch) if lexicon else np.zeros_like(symbols)
        is_last = np.isin(np.arange(1, len(symbols) + 1), batch.bounds)
        cases = (listed * len(self.log_emissions) + symbols) * 2 + is_last
        _, tokens, rows = np.unique(cases, return_index=True, return_inverse=True)
        table = self.log_emissions[symbols[tokens]]
        if lexicon:
            # A listed tag that training never saw on the word counts as seen once.
            is_new = np.isneginf(table) & (listed[tokens] > 0)[:, None]
            table = np.where(is_new, -np.log1p(self.vocabulary.tag_counts), table)
            table[~lexicon.allowed[listed[tokens]]] = -np.inf
        if spans:
            table[is_last[tokens, None] & ~spans.legal[:-1, -1]] = -np.inf
        return table, rows

    def decode(self, batch: Batch, decoder: Decoder, confidence: bool) -> Decoded:
        """Tag a batch."""
        emissions, symbols = self._emissions(batch)
        tags, shares = np.empty(len(symbols), np.int64), np.empty(len(symbols))
        if decoder == "viterbi" and len(symbols):
            model = self.startprob, self.transmat, emissions, np.diff(batch.bounds)
            tags = viterbi(*model, symbols=symbols, n_jobs=1, on_impossible="mask")[1]
        if decoder == "posterior" or confidence:
            step = _CELLS_AT_ONCE // len(self.startprob)
            groups = np.flatnonzero(np.diff(batch.bounds[:-1] // step)) + 1
            for first, last in zip([0, *groups], [*groups, len(batch.bounds) - 1], strict=True):
                bounds = batch.bounds[first : last + 1]
                part = slice(bounds[0], bounds[-1])
                table = self._posteriors(emissions, symbols[part], np.diff(bounds))
                if decoder == "posterior":
                    tags[part] = self._likeliest_tags(table, bounds - bounds[0])
                shares[part] = table[np.arange(len(table)), tags[part]]
        return Decoded(tags.astype(np.int16), shares if confidence else None)

    def log_likelihoods(self, batch: Batch) -> Floats:
        """Return each sentence's log-probability."""
        if not len(batch.starts):
            return np.zeros(len(batch.bounds) - 1)
        emissions, symbols = self._emissions(batch)
        model = self.startprob, self.transmat, emissions, np.diff(batch.bounds)
        return log_likelihood(*model, symbols=symbols)

    def best_emissions(self, batch: Batch) -> Ints:
        """Return the tag under which each token is likeliest."""
        return np.asarray(self.log_emissions.argmax(axis=1)[self.symbols(batch)])

    def trellis(self, batch: Batch) -> list[list[Cell]]:
        """Return the cells of each word of a batch of one sentence; none where no path reaches."""
        tags, (emissions, symbols) = self.vocabulary.tags, self._emissions(batch)
        with np.errstate(divide="ignore"):
            arrivals, log_moves = np.log(self.startprob)[None], np.log(self.transmat)
        columns: list[list[Cell]] = []
        for symbol, shares in zip(symbols, self._posteriors(emissions, symbols, None), strict=True):
            emission = emissions[symbol]
            delta = arrivals.max(axis=0) + emission
            # The last of equal predecessors wins, as in `viterbi`.
            back = len(arrivals) - 1 - arrivals[::-1].argmax(axis=0)
            previous = [tags[i] if columns else None for i in back]
            cells = map(Cell, tags, emission.tolist(), delta.tolist(), previous, shares.tolist())
            columns.append([cell for cell in cells if cell.score > -np.inf])
            arrivals = delta[:, None] + log_moves
        return columns

    def tag_chain(self) -> Floats:
        """Return `transmat`; a tag that only ever ended a sentence leads to the next's start."""
        return np.where(self.transmat.any(axis=1, keepdims=True), self.transmat, self.startprob)

    def _likeliest_tags(self, posteriors: Floats, bounds: Ints) -> Ints:
        tags = posteriors.argmax(axis=1)
        if spans := self.constraints.spans:
            every_tag = np.broadcast_to(np.arange(posteriors.shape[1]), posteriors.shape)
            spans.mend(tags, every_tag, np.nan_to_num(posteriors), bounds)
        return np.where(np.isnan(posteriors[:, 0]), -1, tags)

    def _posteriors(self, emissions: Floats, symbols: Ints, lengths: Ints | None) -> Floats:
        if not len(symbols):
            return np.empty((0, len(self.startprob)))
        model = self.startprob, self.transmat, emissions, lengths
        return posteriors(*model, symbols=symbols, n_jobs=1, on_impossible="mask")


def _shares(counts: Floats) -> Floats:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def _check_row(name: str, row: Mapping[str, float], total: Literal["exactly", "at most"]) -> None:
    for key, share in row.items():
        if not 0 <= share <= 1:
            raise ValueError(f"{name}[{key!r}] must be a probability; got {share}")
    excess = sum(row.values()) - 1
    if excess > _SLACK or (total == "exactly" and excess < -_SLACK):
        raise ValueError(f"{name} must sum to {total} 1; it sums to {1 + excess:g}")
