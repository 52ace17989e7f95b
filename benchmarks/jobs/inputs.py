"""What the lines of `statements` may name: modules, seeded data in each form, and models."""

import contextlib
import functools
import io
import shutil
from functools import cached_property
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.jobs.corpora import MADE_UP, Sentence, sentences, words_of
from benchmarks.jobs.job import resources, scratch_folder
from benchmarks.jobs.tagging import trained

_OURS = "backend", "distributed", "markov", "plot", "tagging", "transitions"
_MODULES = {name: f"fasthmm.{name}" for name in _OURS} | {
    "fasthmm": "fasthmm",
    "em": "fasthmm.emissions",
    "layers": "fasthmm.torch",
    "clusters": "fasthmm.distributed.tagging",
    "np": "numpy",
    "quantecon": "quantecon",
    "torch": "torch",
}
# hmmlearn has modules of these names too, and gets its own.
_SHARED_MODULES = "hmm", "vhmm", "stats", "utils"
_N_SYMBOLS = 50
_NO_DASHBOARD = {
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}

_trained = functools.cache(trained)


class _Seeded:
    """Inputs of the size `n`, each made when it is first named."""

    def __init__(self, n: int, seed: int, who: Contender) -> None:
        self.n, self.who, self.seed, self.fasthmm = n, who, seed, import_module("fasthmm")

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 19])

    @cached_property
    def folder(self) -> Path:
        return scratch_folder()

    @cached_property
    def output(self) -> Path:
        """A path that is free before every call."""
        return self.folder / "output" / "result"

    def reset(self) -> None:
        if "output" in vars(self):
            shutil.rmtree(self.output.parent, ignore_errors=True)
            self.output.parent.mkdir()

    def _saved(self, subject: Any) -> Path:
        subject.save(path := self.folder / f"{type(subject).__name__}.npz")
        return path


class _Series(_Seeded):
    """`n` steps from three sticky states, in sequences of 10 to 30 steps."""

    start = np.array([0.5, 0.3, 0.2])
    moves = np.array([[0.9, 0.06, 0.04], [0.1, 0.85, 0.05], [0.03, 0.07, 0.9]])
    means, variances = np.array([[0.0, 1], [3, -1], [5, 3]]), np.array([[1, 0.5], [2, 1], [1, 1.5]])

    def hidden(self, family: Any, columns: Any = None) -> Any:
        return self.fasthmm.HMM(self.start, self.moves, family, columns)

    @cached_property
    def model(self) -> Any:
        return self.hidden(self.fasthmm.emissions.Gaussian(self.means, self.variances), ["x", "y"])

    @cached_property
    def estimator(self) -> Any:
        found = self.who.estimator("GaussianHMM", 3, n_iter=3, tol=-np.inf, init_params="")
        found.startprob_, found.transmat_, found.n_features = self.start, self.moves, 2
        found.means_, found.covars_ = self.means, self.variances
        return found

    @cached_property
    def hooked(self) -> Any:
        """The `estimator`, as a subclass with a density of its own on one of hmmlearn's hooks."""

        class Laplace(type(self.estimator)):
            def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
                return -abs(X[:, np.newaxis] - self.means_).sum(axis=2)

        vars(found := Laplace()).update(vars(self.estimator))
        return found

    @cached_property
    def on_hooks(self) -> Any:
        """An estimator whose emissions are all on hmmlearn's hooks: exponential ones."""

        class Waits(import_module(f"{self.who.library}.base").BaseHMM):
            def _init(self, X: np.ndarray, lengths: Any = None) -> None:
                self.scales_ = np.arange(1.0, 4.0)

            def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
                return -np.log(self.scales_) - X / self.scales_

            def _initialize_sufficient_statistics(self) -> dict[str, Any]:
                return super()._initialize_sufficient_statistics() | {"steps": 0.0, "time": 0.0}

            def _accumulate_sufficient_statistics(self, stats: dict, X: Any, *rest: Any) -> None:
                super()._accumulate_sufficient_statistics(stats, X, *rest)
                stats["steps"] += rest[1].sum(axis=0)
                stats["time"] += X[:, 0] @ rest[1]

            def _do_mstep(self, stats: dict[str, Any]) -> None:
                super()._do_mstep(stats)
                self.scales_ = stats["time"] / stats["steps"]

        found = Waits(3, n_iter=3, tol=-np.inf, init_params="", implementation="scaling")
        found.startprob_, found.transmat_, found.n_features = self.start, self.moves, 1
        return found

    @cached_property
    def own_family(self) -> Any:
        """A blank family that a user wrote, with NumPy alone."""

        class Exponential(self.fasthmm.emissions.Univariate):
            support = "positive"

            def __init__(self, rates: Any = None) -> None:
                super().__init__(rates=rates)

            def ranges(self) -> dict[str, str]:
                return {"rates": "positive"}

            def log_densities(self, x: np.ndarray) -> np.ndarray:
                return np.log(self.rates) - self.rates * x

        return Exponential()

    @cached_property
    def lengths(self) -> np.ndarray:
        ends = self.rng.integers(10, 31, self.n // 10).cumsum()
        return np.diff([0, *ends[ends <= self.n - 10], self.n])

    def _cut(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, self.lengths.cumsum()[:-1])

    @cached_property
    def _drawn(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model.sample(self.n, self.rng)

    X = property(lambda self: self._drawn[0])
    path = property(lambda self: self._drawn[1])
    sequences = property(lambda self: self._cut(self.X))
    classes = property(lambda self: np.arange(len(self.lengths)) % 4)
    logs = property(lambda self: -0.5 * ((self.X[:, None] - self.means) ** 2).sum(axis=2))
    counts = property(lambda self: self.rng.negative_binomial(5, 1 / (2 + 3 * self.path))[:, None])
    outcomes = property(lambda self: self.rng.multinomial(10, self.moves[self.path]))
    amounts = property(lambda self: np.exp(self.X[:, 0] / 2))
    model_file = property(lambda self: self._saved(self.model))
    estimator_file = property(lambda self: self._saved(self.estimator))

    # Symbols: as numbers for `coded`, and as strings for `spelled`.
    symbols = np.array([f"event-{v}" for v in range(_N_SYMBOLS)], object)
    table = property(lambda self: self.rng.dirichlet(np.full(_N_SYMBOLS, 0.5), 3))
    coded = property(lambda self: self.hidden(self.fasthmm.emissions.Categorical(self.table)))
    codes = property(lambda self: self.coded.sample(self.n, self.rng)[0][:, 0])
    events = property(lambda self: [part.tolist() for part in self._cut(self.symbols[self.codes])])

    @cached_property
    def spelled(self) -> Any:
        return self.hidden(self.fasthmm.emissions.Categorical(self.table, self.symbols), "event")

    @cached_property
    def _columns(self) -> dict[str, Any]:
        who = np.array([f"user-{s}" for s in range(len(self.lengths))]).repeat(self.lengths)
        text = {"who": who.tolist(), "event": self.symbols[self.codes].tolist()}
        return text | {"x": self.X[:, 0], "y": self.X[:, 1], "heat": self.rng.normal(size=self.n)}

    pandas = property(lambda self: import_module("pandas").DataFrame(self._columns))
    polars = property(lambda self: import_module("polars").DataFrame(self._columns))

    @cached_property
    def panel(self) -> Any:
        """The pandas frame in the order of time, so that no group's rows are adjacent."""
        frame = self.pandas
        return frame.iloc[np.argsort(frame.groupby("who").cumcount().to_numpy(), kind="stable")]

    fit = property(lambda self: self.fasthmm.fit(self.X, self.model, n_jobs=1))
    selection = property(lambda self: self.fasthmm.select(self.X, [1, 2, 3], n_jobs=1))
    forecast = property(lambda self: self.model.forecast(self.X, self.n))
    stream = property(lambda self: self.model.online(2))
    estimator_stream = property(lambda self: self.estimator.online(2))

    @cached_property
    def classifier(self) -> Any:
        return self.fasthmm.HMMClassifier(2, n_jobs=1).fit(self.sequences[:40], self.classes[:40])

    @cached_property
    def driven(self) -> Any:
        """A fit whose transitions follow a covariate."""
        moves = self.fasthmm.transitions.Logit("heat")
        return self.fasthmm.fit(self.pandas[["x", "heat"]], 2, transitions=moves, n_jobs=1)

    @cached_property
    def client(self) -> Any:
        """A cluster of one thread, inside this process and on loopback."""
        where = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", **_NO_DASHBOARD}
        client = import_module("distributed").Client(
            n_workers=1, threads_per_worker=1, set_as_default=False, **where
        )
        return resources.enter_context(client)

    shards = property(lambda self: np.array_split(self.X, 4))

    @cached_property
    def scores(self) -> tuple[Any, ...]:
        """The start, transitions and emissions of a CRF, on sequences of 20 steps."""
        logs = self.logs[: self.n - self.n % 20].reshape(-1, 20, 3)
        parts = np.log(self.start), np.log(self.moves), logs
        return tuple(import_module("torch").tensor(part, requires_grad=True) for part in parts)


class _Chains(_Seeded):
    """Dense chains of `n` states."""

    P = property(lambda self: self.rng.dirichlet(np.ones(self.n), self.n))
    absorbing = property(lambda self: np.vstack([np.eye(2, self.n), self.P[2:]]))

    @cached_property
    def chain_file(self) -> Path:
        np.savetxt(path := self.folder / "chain.csv", self.P, delimiter=",")
        return path


class _Text(_Seeded):
    """`n` sentences of the made-up language, and taggers."""

    @cached_property
    def gold(self) -> list[Sentence]:
        return [*islice(cycle(sentences(MADE_UP, "train")), self.n)]

    words = property(lambda self: words_of(self.gold))
    sentence = property(lambda self: [word for word, _ in self.gold[0]])
    texts = property(lambda self: [" ".join(words).capitalize() + "." for words in self.words])
    text = property(lambda self: " ".join(self.texts))
    tagger = property(lambda _: _trained(MADE_UP))
    classic = property(lambda _: _trained(MADE_UP, smoothing="add-alpha"))
    english = property(lambda self: self.fasthmm.Tagger.english())
    lexicon = property(lambda self: {word: [tag] for pairs in self.gold for word, tag in pairs})
    tagger_file = property(lambda self: self._saved(self.tagger))
    evaluation = property(lambda self: import_module("fasthmm.tagging").evaluate(*self._scored))
    _scored = property(lambda self: (self.classic, self.gold))

    def _written(self, name: str, lines: Any) -> Path:
        (path := self.folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    text_file = property(lambda self: self._written("prose.txt", self.texts))

    @cached_property
    def gold_file(self) -> Path:
        return self._written("gold.txt", (" ".join(map("/".join, pairs)) for pairs in self.gold))

    @cached_property
    def lexicon_file(self) -> Path:
        return self._written("words.tsv", ("\t".join(p) for pairs in self.gold for p in pairs))


class Inputs(_Series, _Chains, _Text):
    """Every name that a line may use."""

    def has(self, name: str) -> bool:
        return name in (*_MODULES, *_SHARED_MODULES, *vars(self), *dir(self))

    def named(self, name: str) -> Any:
        if name in _SHARED_MODULES:
            return import_module(f"{self.who.library}.{name}")
        return import_module(_MODULES[name]) if name in _MODULES else getattr(self, name)

    @staticmethod
    def axes() -> Any:
        """New axes, which pyplot does not keep."""
        return import_module("matplotlib.figure").Figure().add_subplot()

    @staticmethod
    def command(*arguments: Any) -> None:
        """Run the command line in this process; other cells time a process's start."""
        app, sink = import_module("fasthmm.cli").app, io.TextIOWrapper(io.BytesIO(), "utf-8")
        with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
            status = app([*map(str, arguments)], standalone_mode=False)
        if status:
            raise AssertionError(f"fasthmm {arguments[0]} exited with {status}")
