"""An `HMM`'s queries, on data as people hold it. `Queries` says what each one computes."""

import math
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.data.context import contexts
from fasthmm.data.parts import with_columns
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.emissions import Family
from fasthmm.inference import checks
from fasthmm.inference.algorithms import last_filter, refuse_impossible
from fasthmm.inference.alternatives import ranked_paths
from fasthmm.inference.batch import Batch
from fasthmm.model.forecast import Forecast, last_rows, states_ahead
from fasthmm.model.online import OnlineFilter
from fasthmm.model.queries import Queries
from fasthmm.model.residuals import pseudo_residuals
from fasthmm.model.sampling import drawn, draws_as_hmmlearn, first_distribution, generator_of

# So many paths are sought in all sequences at once. One that has more is then asked alone.
_RANKS_TOGETHER = 256


class Answers(Queries):
    """Each query reads its arguments as `score` says, and answers in the form of the data."""

    emissions: Family
    columns: tuple[str, ...] | None

    def _taken(
        self, X: Any, lengths: Any, groups: Any, states: Any, weights: Any = None
    ) -> tuple[Table, Sequences]:
        with Table(X, lengths, groups, states, self._model()._wanted) as table:
            family, on = self.emissions, self._model()._law.covariates
            return table, table.shard(
                family.coded(table), family.read, family.n_states, weights, on
            )

    def score(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        sample_weight: Any = None,
        n_jobs: int | None = None,
    ) -> float:
        """Compute the log-likelihood of all the sequences together; -inf if one is impossible.

        Parameters
        ----------
        X : array-like of shape (n, D) or (n,), Series, data frame, or a list of those
            A list has one for each sequence, unless it is flat or holds equally long lists of
            numbers, which are rows. NaN, None and masked entries are missing. A frame's columns are
            matched by name.
        lengths : array-like of shape (n_sequences,), optional
            How the n steps are cut into sequences. By default they are one.
        groups : str or array-like of shape (n,), optional
            Or each row's sequence, or the column that holds it. A group's rows need not be
            adjacent. Groups count in the order of their first rows.
        states : str or array-like of shape (n,), optional
            Each step's state, or the column that holds it; -1 or missing where it is unknown.
        sample_weight : array-like of shape (n_sequences,), optional
            How many times each sequence counts. For groups, also a dictionary or a Series by group.
        n_jobs : int, optional
            The most threads to use; by default every core.
        """
        table, shard = self._taken(X, lengths, groups, states, sample_weight)
        weights = None if sample_weight is None else shard.weights
        with table:
            return super().score(shard, sample_weight=weights, n_jobs=n_jobs)

    def score_sequences(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """Compute the log-likelihood of each sequence, (n_sequences,)."""
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            return super().score_sequences(shard, n_jobs=n_jobs)

    def _by_state(self, table: Table, rows: Floats, out: Floats | None) -> Any:
        return table.shaped(rows, range(rows.shape[1])) if out is None else table.restored(rows)

    def score_samples(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        out: Floats | None = None,
        n_jobs: int | None = None,
    ) -> tuple[float, Any]:
        """Compute the log-likelihood and the posteriors (n, K), into the array `out` if given."""
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            score, posteriors = super().score_samples(shard, out=out, n_jobs=n_jobs)
        return score, self._by_state(table, posteriors, out)

    def predict_proba(self, X: Any, lengths: Any = None, **options: Any) -> Any:
        """Compute P(state at t | the whole sequence), (n, K), as `score_samples` does."""
        return self.score_samples(X, lengths, **options)[1]

    def filter_proba(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        out: Floats | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Compute P(state at t | observations up to t), (n, K), into the array `out` if given."""
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            return self._by_state(table, super().filter_proba(shard, out=out, n_jobs=n_jobs), out)

    def decode(
        self,
        X: Any,
        lengths: Any = None,
        algorithm: str | None = None,
        *,
        groups: Any = None,
        states: Any = None,
        n_jobs: int | None = None,
    ) -> tuple[float, Any]:
        """Find the likeliest path (n,), or with "map" each likeliest state, and its score."""
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            score, path = super().decode(shard, None, algorithm, n_jobs=n_jobs)
        return score, table.shaped(path, ["state"])

    def predict(self, X: Any, lengths: Any = None, **options: Any) -> Any:
        """Find the path (n,) that `decode` finds. It takes what that does."""
        return self.decode(X, lengths, **options)[1]

    def _with_paths(self, shard: Sequences) -> Batch:
        batch = self._model()._bound(shard, None)
        if not (sizes := np.diff(shard.bounds)).all():
            raise ValueError(f"sequence {sizes.argmin()} is empty, and has no path")
        return batch

    def decode_nbest(
        self, X: Any, n: int, *, lengths: Any = None, groups: Any = None, states: Any = None
    ) -> Any:
        """Find the log-probabilities and states of the `n` likeliest paths, best first.

        Several sequences give a list of such pairs, and `groups` a dictionary.
        """
        table, shard = self._taken(X, lengths, groups, states)
        n_sought = min(checks.count_argument("n", n, 1), _RANKS_TOGETHER)
        with table:
            scores, paths = ranked_paths(batch := self._with_paths(shard), n_sought)
            refuse_impossible(batch, scores[0])
        each = zip(table.rows_of_each(), (scores > -np.inf).sum(axis=0).tolist(), strict=True)
        return table.by_sequence(
            [
                Queries.decode_nbest(self, shard.one(s), n)
                if n_found == n_sought < n
                else (scores[:n_found, s], paths[:n_found, rows])
                for s, (rows, n_found) in enumerate(each)
            ]
        )

    def sample_paths(
        self,
        X: Any,
        n_paths: int,
        random_state: Any = None,
        *,
        lengths: Any = None,
        groups: Any = None,
        states: Any = None,
    ) -> Any:
        """Draw paths (n_paths, n_steps) from the posterior; for each sequence, if several."""
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            paths = self._sampled_paths(self._with_paths(shard), n_paths, random_state)
        return table.by_sequence([paths[:, rows] for rows in table.rows_of_each()])

    def aic(self, X: Any, lengths: Any = None, *, groups: Any = None) -> float:
        """Compute Akaike's information criterion; lower is better."""
        return -2 * self.score(X, lengths, groups=groups) + 2 * self._n_free_values()

    def bic(self, X: Any, lengths: Any = None, *, groups: Any = None) -> float:
        """Compute the Bayesian information criterion; lower is better."""
        n_steps = max(1.0, self._taken(X, lengths, groups, None)[1].n_observed())
        return (
            -2 * self.score(X, lengths, groups=groups) + math.log(n_steps) * self._n_free_values()
        )

    def online(self, lag: int = 0) -> OnlineFilter:
        """Begin to filter a stream, whose answers each wait for `lag` later observations."""
        return OnlineFilter(self._model(), lag, strict=False)

    def sample(
        self,
        n_samples: int = 1,
        random_state: Any = None,
        currstate: int | None = None,
        *,
        covariates: Any = None,
    ) -> tuple[Any, Ints]:
        """Draw one sequence from the model.

        Parameters
        ----------
        n_samples : int
            Its length.
        random_state : int, RandomState or Generator, optional
            For hmmlearn's families, an integer or a RandomState draws what hmmlearn draws, step by
            step. A `numpy.random.Generator` draws all at once, which is much faster.
        currstate : int, optional
            The first state. By default it is drawn from the start distribution.
        covariates : data frame, mapping or array-like of shape (n_samples, C), optional
            Those that the model depends on. An autoregression begins at its first state's level.

        Returns
        -------
        X : ndarray of shape (n_samples, D), or data frame
            If `covariates` is a data frame, it comes back with the observations' columns added.
        states : ndarray of shape (n_samples,)
        """
        model, n_samples = self._model(), checks.count_argument("n_samples", n_samples, 1)
        names, read = model._wanted.covariates, model.emissions.covariates
        [context] = contexts(covariates, names, n_samples, moves_alone={*names} - {*read})
        if draws_as_hmmlearn(model):
            return super().sample(n_samples, random_state, currstate)
        first = first_distribution(model, currstate)
        [path], columns = drawn(model, first, 1, context, generator_of(random_state))
        drawn_names = model.columns or [
            f"y{d}" if len(columns) > 1 else "y" for d in range(len(columns))
        ]
        return with_columns(covariates, drawn_names, [column[0] for column in columns]), path

    def forecast(
        self,
        X: Any,
        steps: int,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        covariates: Any = None,
    ) -> Any:
        """Forecast the `steps` that follow `X`.

        Parameters
        ----------
        X, lengths, groups, states
            As for `score`.
        steps : int
        covariates : data frame, mapping or array-like of shape (steps, C), optional
            Those of the steps to come, if the model depends on any. To give each sequence its own,
            pass a list, or a frame that has the column `groups`.

        Returns
        -------
        Forecast
            For several sequences, a list of them; for `groups`, a dictionary.
        """
        table, shard = self._taken(X, lengths, groups, states)
        model, steps = self._model(), checks.count_argument("steps", steps, 1)
        futures = contexts(covariates, model._wanted.covariates, steps, table, groups)
        with table:
            lasts = last_filter(model._bound(shard, None))
        ahead = states_ahead(model, lasts, np.diff(shard.bounds) > 0, futures)
        each = zip(ahead, futures, last_rows(model, table), strict=True)
        return table.by_sequence(
            [
                Forecast(model, own, future._replace(past=past), table.flat)
                for own, future, past in each
            ]
        )

    def residuals(
        self,
        X: Any,
        lengths: Any = None,
        *,
        groups: Any = None,
        states: Any = None,
        random_state: Any = 0,
    ) -> Any:
        """Compute one-step-ahead pseudo-residuals, which are standard normal if the model is right.

        Each is the normal quantile of an observation's place in its forecast from the steps before.
        For whole numbers, `random_state` draws that place from within the value's own probability.

        Returns
        -------
        ndarray of shape (n, D) or (n,), in the form of `X`
            NaN where a value is missing.
        """
        table, shard = self._taken(X, lengths, groups, states)
        with table:
            found = pseudo_residuals(
                self._model(), shard, super().filter_proba(shard), random_state
            )
        return table.shaped(found[:, 0] if table.flat else found, table.columns or ["residual"])
