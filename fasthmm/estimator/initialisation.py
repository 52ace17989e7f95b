"""Where an estimator's EM starts."""

import logging
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.estimator.core import hook
from fasthmm.estimator.sampling import Sampling, legacy_seed
from fasthmm.training.corpus import Corpus, LocalCorpus, Sequences

_log = logging.getLogger(__name__)


class Initialisation(Sampling):
    """Starting values, drawn as hmmlearn draws them."""

    def _needs_init(self, code: str, name: str) -> bool:
        """Whether to initialise the attribute `name`, whose letter in `init_params` is `code`."""
        # The getter of `covars_` cannot expand what an earlier fit stored for other settings.
        is_set = f"_{name}" in vars(self) or hasattr(self, name)
        if is_set and code in self.init_params:
            _log.warning("%s is set, but will be overwritten: init_params holds %r", name, code)
        return not is_set or code in self.init_params

    def _take_n_features(self, corpus: Corpus) -> None:
        """Set `n_features` from the data, or check the data against it."""
        found = corpus.size().n_columns
        if getattr(self, "n_features", found) != found:
            raise ValueError(f"X has {found} feature(s), but the model has {self.n_features}")
        self.n_features = found

    def _start_emissions(self, corpus: Corpus) -> None:
        """Initialise the emission parameters that need it."""

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        """Move the freshly drawn emission parameters `letters` to the labelled `rows` (m, D)."""

    def _to_draw(self) -> dict[str, str]:
        """The letters and names of the parameters that `fit` will initialise."""
        letters = self._letters.items()
        return {k: v for k, v in letters if k in self.init_params or not hasattr(self, v)}

    def _start_from(self, corpus: Corpus) -> None:
        n_states, drawn = self._n_states(), self._to_draw()
        stream = check_random_state(legacy_seed(self.random_state))
        concentration = np.full(n_states, 1 / n_states)
        if self._needs_init("s", "startprob_"):
            self.startprob_ = stream.dirichlet(concentration)
        if self._needs_init("t", "transmat_"):
            self.transmat_ = stream.dirichlet(concentration, n_states)
        scalars, size = self._get_n_fit_scalars_per_param() or {}, corpus.size()
        n_free = sum(count for letter, count in scalars.items() if letter in self.params)
        if size.n_steps * size.n_columns < n_free:
            _log.warning(
                "%d values are too few for %d free parameters: expect a degenerate solution",
                size.n_steps * size.n_columns,
                n_free,
            )
        self._start_emissions(corpus)
        self._drawn = {letter: getattr(self, name).copy() for letter, name in drawn.items()}

    def _initialise(self, corpus: Corpus) -> str:
        """Set every parameter that `init_params` names or that is missing; return their letters."""
        if not self._overrides("_init", "_check_and_set_n_features"):
            self._take_n_features(corpus)
            self._start_from(corpus)
        else:
            if not isinstance(corpus, LocalCorpus):
                self._take_n_features(corpus)  # the hook sees only a sample
            rows, lengths = corpus.observed()
            if not len(rows):
                raise ValueError(
                    "_init is given the rows of X with nothing masked, but there are none"
                )
            self._init(rows, lengths)
        drawn = self.__dict__.pop("_drawn", {})
        # Only what a subclass left as it was counts as drawn at random.
        letters = "".join(
            letter
            for letter, value in drawn.items()
            if np.array_equal(getattr(self, self._letters[letter]), value)
        )
        if not corpus.size().n_labelled:
            return letters
        # A sparse random start could rule out the labelled paths.
        uniform = np.full(self.n_components, 1 / self.n_components)
        if "s" in letters:
            self.startprob_ = uniform
        if "t" in letters:
            self.transmat_ = np.tile(uniform, (self.n_components, 1))
        self._follow_labels(*corpus.labelled_sample(), letters)
        return letters

    def _as_corpus(self, X: Any) -> Corpus:
        data = self._read(X)
        return LocalCorpus(Sequences(data, np.array((0, len(data.values)))))

    @hook
    def _init(self, X: Array, lengths: Any = None) -> None:
        """Hook: initialise the parameters from the observed rows `X` (n, n_features)."""
        self._check_and_set_n_features(X)
        self._start_from(self._as_corpus(X))

    @hook
    def _check_and_set_n_features(self, X: Array) -> None:
        """Hook: set `n_features` from `X`, or check `X` against it."""
        self._take_n_features(self._as_corpus(X))
