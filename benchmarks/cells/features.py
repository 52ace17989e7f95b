"""Every public feature, through each interface, small and large.

A feature is a line of Python on the names of `jobs/inputs.py`, with the lines of its rivals.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.cells.cell import Cell
from benchmarks.contenders import OURS, QUANTECON, SCALING, Contender
from benchmarks.jobs.statements import CORE, PLAIN, evaluate


class Feature(NamedTuple):
    """`sizes` are the small and the large one, or just one if the line has no size."""

    name: str
    lines: dict[Contender, str]
    sizes: tuple[int, ...]
    powers: tuple[float, float]


_RIVALS = {"hmmlearn": SCALING, "quantecon": QUANTECON, "plain": PLAIN, "core": CORE}


def _feature(
    sizes: tuple[int, ...],
    name: str,
    line: str,
    powers: tuple[float, float] = (1, 1),
    **rivals: str,
) -> Feature:
    lines = {_RIVALS[who]: theirs for who, theirs in rivals.items()}
    return Feature(name, {OURS: line, **lines}, sizes, powers)


_query = partial(_feature, (100, 100_000))  # steps
_slow = partial(_feature, (200, 5_000))  # steps, of fits and of what goes step by step
_chain = partial(_feature, (5, 200), powers=(3, 2))  # states
_text = partial(_feature, (3, 1_000))  # sentences
_fixed = partial(_feature, (200,))


def _arrays() -> Iterator[Feature]:
    call = "fasthmm.{}(start, moves, logs, lengths)".format
    yield _query("arrays/log_likelihood", call("log_likelihood"))
    for name in (
        *("forward", "filtered", "posteriors", "posterior_decode", "expected_counts"),
        *("viterbi", "nbest", "sample_paths"),
    ):
        yield _query(f"arrays/{name}", call(name), core=call("log_likelihood"))
    yield _query("arrays/backward", "fasthmm.backward(moves, logs, lengths)", core=call("forward"))
    line = "fasthmm.baum_welch(start, moves, table, codes, lengths, 1)"
    yield _query("arrays/baum_welch", line, core=call("expected_counts"))
    line = "stats.log_multivariate_normal_density(X, means, variances, 'diag')"
    yield _query("arrays/normal_density", line, hmmlearn=line)
    for name, rows in ("normalize", "X**2"), ("log_normalize", "X.copy()"):
        line = f"(rows := {rows}, utils.{name}(rows, 1))[0]"
        yield _query(f"arrays/{name}", line, hmmlearn=line)
    line = "utils.fill_covars(variances, 'diag', 3, 2)"
    yield _fixed("arrays/fill_covars", line, hmmlearn=line)
    line = "torch.autograd.grad(layers.log_partition(*scores).sum(), scores)"
    yield _query("torch/log_partition", line, core=call("expected_counts"))
    layer = "layers.CRF(3, batch_first=True)"
    yield _query("torch/loss", f"{layer}(scores[2], scores[2].argmax(2)).backward()")
    yield _query("torch/decode", f"{layer}.decode(scores[2])", core=call("viterbi"))


def _queries() -> Iterator[Feature]:
    for holder in "model", "estimator":
        for name in "score", "score_samples", "decode", "predict", "predict_proba", "aic", "bic":
            call = f".{name}(X, lengths)"
            yield _query(f"{holder}/{name}", holder + call, hmmlearn=f"estimator{call}")
        score, filtered = "estimator.score(X, lengths)", "estimator.filter_proba(X, lengths)"
        for name in "score_sequences", "filter_proba":
            yield _query(f"{holder}/{name}", f"{holder}.{name}(X, lengths)", core=score)
        line = f"{holder}.decode_nbest(X, 5)"
        yield _query(f"{holder}/decode_nbest", line, core="estimator.decode(X)")
        line = f"{holder}.sample_paths(X, 5, 0)"
        yield _query(f"{holder}/sample_paths", line, core="estimator.filter_proba(X)")
        line = f"{holder}.sample(n, 0)"
        yield _feature((10, 1000), f"{holder}/sample", line, hmmlearn="estimator.sample(n, 0)")
        line = f"{holder}.online(2).update(X)"
        yield _query(f"{holder}/online", line, core="estimator.filter_proba(X)")
        yield _fixed(f"{holder}/save", f"{holder}.save(output)")
    line = "estimator.get_stationary_distribution()"
    yield _fixed("estimator/stationary", line, hmmlearn=line)
    yield _fixed("model/stationary", "hidden(model.emissions).get_stationary_distribution()")
    yield _fixed("model/chain", "hidden(model.emissions).chain")
    yield _query("model/sample-at-once", "model.sample(n, rng)", core="rng.normal(size=(n, 3))")
    yield _query("model/residuals", "model.residuals(X, lengths)", core=filtered)
    line = "[{}.update(row) for row in X]".format
    yield _slow("model/online-steps", line("stream"), plain=line("estimator_stream"))
    yield _fixed("model/online-state", "stream.pending(), stream.forecast, stream.log_likelihood")
    yield _query("model/log_density", "model.emissions.log_density(X)", core="model.score(X)")
    yield _fixed("model/build", "fasthmm.HMM(start, moves, em.Gaussian(means, variances))")
    yield _fixed("model/edit", "model.permuted([2, 0, 1]).free_values()")
    yield _fixed("model/convert", "fasthmm.HMM.from_estimator(estimator).to_estimator()")
    yield _fixed("model/load", "fasthmm.load(model_file)")
    yield _fixed("estimator/load", "hmm.GaussianHMM.load(estimator_file)")
    yield _slow("forecast/steps", "model.forecast(X[:50], n).mean")
    yield _feature((10, 500), "forecast/quantile", "forecast.quantile([0.05, 0.5, 0.95])")
    yield _slow("forecast/sample", "forecast.sample(20)", core="model.sample(20 * n, rng)")


def _forms() -> Iterator[Feature]:
    frames = {name: f"{name}, groups='who'" for name in ("pandas", "polars")}
    for form, data in {"list": "sequences", **frames}.items():
        for name in "score", "predict_proba":
            plain = f"model.{name}(X, lengths)"
            yield _query(f"{form}/{name}", f"model.{name}({data})", plain=plain)
        line = f"spelled.predict({'events' if form == 'list' else data})"
        yield _query(f"{form}/symbols", line, plain="coded.predict(codes, lengths)")
    plain = "estimator.score(X, lengths)"
    yield _query("list/estimator", "estimator.score(sequences)", plain=plain)
    yield _query("pandas/interleaved", "model.score(panel, groups='who')", plain=plain)
    line = "estimator.score(pandas[['x', 'y']], lengths)"
    yield _query("pandas/estimator", line, hmmlearn=line)
    core = "estimator.filter_proba(X, lengths)"
    yield _query("pandas/forecast", "model.forecast(pandas, 12, groups='who')", core=core)
    core = "fasthmm.nbest(start, moves, logs, lengths, n=5)"
    yield _query("list/decode_nbest", "model.decode_nbest(sequences, 5)", core=core)
    core = "fasthmm.sample_paths(start, moves, logs, lengths, n_paths=5)"
    yield _query("list/sample_paths", "model.sample_paths(sequences, 5, 0)", core=core)
    trip = "client.gather(client.map(len, shards, pure=False))"
    for name in "score", "decode":
        yield _query(f"dask/{name}", f"distributed.{name}(model, shards, client=client)", core=trip)
    yield _query("dask/fit", "distributed.fit(model, shards, client=client)")


def _fits() -> Iterator[Feature]:
    for name, (family, data) in {
        "Bernoulli": ("em.Bernoulli()", "X > 2"),
        "Beta": ("em.Beta()", "amounts / (1 + amounts)"),
        "Categorical": ("em.Categorical()", "codes % 5"),
        "Columns": ("em.Columns({'x': em.Gaussian(), 'y': em.StudentT()})", "polars"),
        "Gamma": ("em.Gamma()", "amounts"),
        "Gaussian": ("em.Gaussian()", "X"),
        "LogNormal": ("em.LogNormal()", "amounts"),
        "Mixture": ("em.Mixture(em.Gaussian(), 2)", "X"),
        "Multinomial": ("em.Multinomial()", "outcomes"),
        "NegativeBinomial": ("em.NegativeBinomial()", "counts"),
        "own": ("own_family", "amounts.round(1) + 0.1"),
        "Poisson": ("em.Poisson()", "counts"),
        "Regression": ("em.Regression(lags=1)", "X"),
        "StudentT": ("em.StudentT()", "X"),
        "VonMises": ("em.VonMises()", "X[:, 1] / 2"),
        "ZeroInflated": ("em.ZeroInflated(em.Gamma())", "amounts * (amounts > 1)"),
    }.items():
        yield _slow(f"fit/{name}", f"fasthmm.fit({data}, 2, {family})")
    family = "em.GaussianMixture([[0.5, 0.5]] * 3, [[m, m + 1] for m in means], np.ones((3, 2, 2)))"
    yield _query("model/mixture", f"hidden({family}).score(X)", core="model.score(X)")
    line = "fasthmm.fit(pandas[['x', 'heat']], 2, transitions=transitions.Logit('heat'))"
    yield _slow("fit/Logit", line)
    yield _slow("fit/Logit-matrices", "driven.model.transitions.matrices(pandas)")
    run = "fasthmm.fit(X, model)"
    yield _slow("fit/errors", f"{run}.standard_errors", core=run)
    yield _fixed("fit/summary", "str(fit.summary()), str(selection.summary())")
    yield _slow("fit/select", "fasthmm.select(X, [1, 2, 3])", core="fasthmm.fit(X, 3)")
    yield _slow("fit/many", "fasthmm.fit_many(np.split(X[: n - n % 100], n // 100), 2)")
    yield _slow("classifier/fit", "fasthmm.HMMClassifier(2).fit(sequences, classes)")
    core = "[one.score_sequences(X, lengths) for one in classifier.models_]"
    for name in "predict", "predict_proba", "predict_log_proba":
        yield _query(f"classifier/{name}", f"classifier.{name}(sequences)", core=core)
    for name, data in {
        "hmm.GaussianHMM": "X",
        "hmm.GMMHMM": "X",
        "hmm.CategoricalHMM": "codes[:, None]",
        "hmm.MultinomialHMM": "outcomes",
        "hmm.PoissonHMM": "counts",
        "vhmm.VariationalCategoricalHMM": "codes[:, None] % 4",
        "vhmm.VariationalGaussianHMM": "X",
    }.items():
        built = f"{name}(3, n_iter=3, random_state=0, implementation='scaling')"
        line = f"{built}.fit({data}).monitor_.iter"
        yield _slow(f"estimator/{name.partition('.')[2]}", line, hmmlearn=line)
    for name, line in {
        "score": "score(X, lengths)",
        "fit": "fit(X, lengths).monitor_.iter",
    }.items():
        yield _slow(f"estimator/hooked-{name}", f"hooked.{line}", hmmlearn=f"hooked.{line}")
    line = "on_hooks.fit(X[:, :1] ** 2, lengths).monitor_.iter"
    yield _slow("estimator/all-hooks-fit", line, hmmlearn=line)
    yield _fixed("estimator/accelerate", "backend.accelerate().undo()")


def _chains() -> Iterator[Feature]:
    chain = "markov.MarkovChain(P)"
    for name, arguments in {
        "distribution": "1000, 0",
        "average_distribution": "1000, 0",
        "hitting_probabilities": "[0]",
        "hitting_times": "[0]",
        "mean_first_passage_times": "",
        "return_times": "",
        "dwell_times": "",
        "simulate": "1000, 0, 0",
        "simulate_passage": "[0], 1, 1000, random_state=0",
    }.items():
        yield _chain(f"chain/{name}", f"{chain}.{name}({arguments})")
    peer = "quantecon.MarkovChain(P).stationary_distributions"
    for name in "stationary_distribution", "stationary_distributions":
        yield _chain(f"chain/{name}", f"{chain}.{name}()", quantecon=peer)
    yield _chain("chain/period", f"{chain}.period", quantecon="quantecon.MarkovChain(P).period")
    yield _chain("chain/spectrum", f"{chain}.second_eigenvalue_modulus")
    line = "(found := markov.MarkovChain(absorbing).absorption()).times, found.{}".format
    for name in "probabilities", "fundamental":
        yield _chain(f"chain/absorption-{name}", line(name))
    facts = (
        *("communicating_classes", "recurrent_classes", "transient_classes", "absorbing_states"),
        *("periods", "is_irreducible", "is_ergodic", "is_reversible"),
    )
    line = f"[getattr(one, fact) for one in [markov.MarkovChain(absorbing)] for fact in {facts}]"
    yield _chain("chain/classes", line)
    yield _chain("chain/read", "markov.read_chain(chain_file)")
    yield _chain("command/chain", "command('chain', chain_file)")
    core = "np.bincount(50 * codes[:-1] + codes[1:])"
    yield _query("chain/fit", "markov.MarkovChain.fit([codes])", core=core)
    yield _query("chain/fit-symbols", "markov.MarkovChain.fit(events)", core=core)


def _tagging() -> Iterator[Feature]:
    core = "tagger.predict(words)"
    yield _text("tagger/predict", core)
    for name, line in {
        "confidence": "tagger.predict_with_confidence(words)",
        "tag": "[tagger.tag(one) for one in words]",
        "tag_sents": "tagger.tag_sents(words)",
        "tokenise": "tagger.tokenise(text)",
        "tag_text": "tagger.tag_text(text)",
        "annotate": "tagger.annotate(texts)",
        "lemmatise": "english.lemmatise(words)",
        "layer": "english.layer('upos').predict(words)",
        "log_likelihood": "classic.log_likelihood(words)",
        "evaluate": "tagging.evaluate(tagger, gold).as_dict()",
        "evaluate_raw": "tagging.evaluate_raw(tagger, gold).as_dict()",
        "sweep": "tagging.sweep(classic, gold, 'alpha', [0.1, 1])",
        "read": "list(tagging.TaggedCorpus(gold_file, tagging.Reading('slash')))",
        "files": "tagging.tag_files(tagger, text_file, output, None, tagging.Writing('slash'))",
        "folder": "tagging.tag_into_folder(tagger, [text_file], output)",
        "cluster": "clusters.tag_on_cluster(client, tagger, [text_file], output)",
    }.items():
        yield _text(f"tagger/{name}", line, core=core)
    yield _text("tagger/train", "tagging.Tagger.train(gold)")
    yield _text("tagger/lexicon", "tagger.with_lexicon(tagging.read_lexicon(lexicon_file))")
    for name, line in {
        "explain": "tagger.explain(sentence)",
        "chain": "classic.resmoothed(alpha=0.5).chain",
        "resmoothed": "classic.resmoothed(alpha=0.5)",
        "from_tables": "tagging.Tagger.from_tables({'N': 1}, {'N': {'N': 1}}, {'N': {'a': 1}})",
        "save": "tagger.save(output)",
        "load": "tagging.Tagger.load(tagger_file)",
        "english": "tagging.Tagger.english()",
    }.items():
        yield _fixed(f"tagger/{name}", line)
    line, core = "command('train', gold_file, '-o', output)", "tagging.Tagger.train(gold)"
    yield _text("command/train", line, core=core)
    loaded = "tagging.Tagger.load(tagger_file).predict(words)"
    for name, file in ("tag", "text_file"), ("eval", "gold_file"):
        yield _text(f"command/{name}", f"command('{name}', {file}, '-m', tagger_file)", core=loaded)
    yield _fixed("command/explain", "command('explain', texts[0], '-m', tagger_file)")


def _plots() -> Iterator[Feature]:
    for name, arguments in {
        "states": "X, path",
        "posteriors": "model.predict_proba(X)",
        "densities": "model, X, column='x'",
        "residuals": "model, X, column='x'",
    }.items():
        yield _query(f"plot/{name}", f"plot.{name}({arguments}, ax=axes())", core="axes().plot(X)")
    for name, arguments in {
        "forecast": "forecast, column='x'",
        "convergence": "estimator.fit(X)",
        "selection": "selection",
        "transition_probabilities": "driven",
        "stationary_probabilities": "driven",
        "transition_graph": "estimator.chain",
        "trellis": "tagger.explain(sentence[:5])",
        "confusion_matrix": "evaluation",
        "smoothing_sweep": "tagging.sweep(classic, gold, 'alpha', [0.1, 1])",
    }.items():
        yield _fixed(f"plot/{name}", f"plot.{name}({arguments}, ax=axes())")


def cells(scale: float, seed: int) -> Iterator[Cell]:
    for part in _arrays, _queries, _forms, _fits, _chains, _tagging, _plots:
        for name, lines, (small, *large), powers in part():
            cell = partial(Cell, rivals=[*lines][1:], turns=3, grows="n", powers=powers)
            why = "the large cell grows" if large else "its inputs have one size"
            yield cell(f"feature/{name}/small", partial(evaluate, lines, small, seed), sizeless=why)
            for n in large:
                yield cell(f"feature/{name}/large", partial(evaluate, lines, n, seed))
