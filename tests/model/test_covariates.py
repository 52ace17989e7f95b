"""Mixed columns, regression and logit transitions, alone and together, in every query."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from fasthmm import transitions as tr

START = [0.3, 0.7]
MATRIX = np.array([[0.9, 0.1], [0.2, 0.8]])
LOGIT = tr.Logit("z", intercepts=[[0, -2], [-1.5, 0]], coefficients=[[0, 1.2], [-0.8, 0]])
LINE = em.Regression(
    ["x"], 1, intercepts=[-1, 2], coefficients=[[1, 0.5], [-1, 0.2]], covariances=[0.3, 0.6]
)
MIXED = {
    "y": LINE,
    "kind": em.Categorical([[0.8, 0.2], [0.3, 0.7]], symbols=["a", "b"]),
    "n": em.Poisson([1, 4]),
}
MODELS = {
    "regression": HMM(START, MATRIX, LINE, ["y"]),
    "logit": HMM(START, LOGIT, em.Gaussian([-1, 2], [0.3, 0.6]), ["y"]),
    "mixed": HMM(START, MATRIX, {key: MIXED[key] for key in ("n", "kind")}),
    "all": HMM(START, LOGIT, MIXED),
}
BLANKS = {
    "regression": (em.Regression(["x"], 1), None),
    "logit": (em.Gaussian(), tr.Logit(["z"])),
    "mixed": ({"n": em.Poisson(), "kind": em.Categorical()}, None),
    "all": (
        {"y": em.Regression(["x"], 1), "kind": em.Categorical(), "n": em.Poisson()},
        tr.Logit("z"),
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


def covariates_for(model, n, seed=0):
    names = model._wanted.covariates
    values = np.random.default_rng([seed, 1]).normal(size=(n, len(names)))
    return pd.DataFrame(values, columns=names) if names else None


def draw(model, n, seed=0):
    data, path = model.sample(n, seed, covariates=covariates_for(model, n, seed))
    return pd.DataFrame(data, columns=model.columns) if isinstance(data, np.ndarray) else data, path


def enumerated(model, data):
    """Every path, and its joint log-probability, from the definitions."""
    logs = np.zeros((len(data), 2))
    if "y" in data:
        means = np.array([-1.0, 2.0])
        if "x" in data:
            means = means + np.outer(data.x, [1, -1]) + np.outer(data.y.shift(), [0.5, 0.2])
        logs += np.nan_to_num(stats.norm.logpdf(data[["y"]], means, np.sqrt([0.3, 0.6])))
    if "n" in data:
        logs += np.nan_to_num(stats.poisson.logpmf(data[["n"]].astype(float), [1, 4]))
        logs += np.log([{"a": [0.8, 0.3], "b": [0.2, 0.7]}.get(v, [1, 1]) for v in data.kind])
    moves = np.log(MATRIX) + np.zeros((len(data), 1, 1))
    if "z" in data:
        scores = LOGIT.intercepts + np.multiply.outer(data.z.to_numpy(), LOGIT.coefficients[..., 0])
        moves = special.log_softmax(scores, axis=2)
    paths, t = np.array([*itertools.product((0, 1), repeat=len(data))]), np.arange(len(data))
    joint = moves[t[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1) + logs[t, paths].sum(axis=1)
    return paths, joint + np.log(START)[paths[:, 0]]


def with_gaps(model, data):
    data = data.astype({name: object if name == "kind" else float for name in model.columns})
    for row, name in enumerate(model.columns):
        data.loc[3 + row, name] = None
    return data


@every_model
def test_queries_equal_enumeration(name):
    model = MODELS[name]
    data = with_gaps(model, draw(model, 9)[0])
    paths, joint = enumerated(model, data)
    weights = special.softmax(joint)
    assert model.score(data) == pytest.approx(special.logsumexp(joint), rel=1e-13)
    assert model.predict_proba(data)[1].tolist() == pytest.approx(weights @ paths, abs=1e-13)
    assert model.predict(data).tolist() == paths[joint.argmax()].tolist()
    assert model.decode_nbest(data, 3)[0] == pytest.approx(np.sort(joint)[:-4:-1])
    assert model.sample_paths(data, 4000, 0).mean(axis=0) == pytest.approx(
        weights @ paths, abs=0.03
    )
    labels = np.where(np.arange(9) == 4, 1, -1)
    assert model.score(data, states=labels) == pytest.approx(
        special.logsumexp(joint[paths[:, 4] == 1])
    )


@every_model
def test_nothing_crosses_between_sequences(name):
    model = MODELS[name]
    parts = [draw(model, n, seed)[0] for seed, n in enumerate([5, 1, 7])]
    alone = [model.score(part) for part in parts]
    joined = pd.concat(part.assign(who=str(s)) for s, part in enumerate(parts))
    assert model.score_sequences(parts) == pytest.approx(alone, rel=1e-13)
    assert model.score_sequences(joined, [5, 1, 7]) == pytest.approx(alone, rel=1e-13)
    woven = joined.sort_index(kind="stable")
    assert model.score_sequences(woven, groups="who") == pytest.approx(alone, rel=1e-13)
    polars = pl.DataFrame(woven.to_dict("list"))
    assert model.score_sequences(polars, groups="who") == pytest.approx(alone, rel=1e-13)


@every_model
def test_a_stream_gives_the_filter_however_it_is_cut(name):
    model = MODELS[name]
    data = with_gaps(model, draw(model, 12)[0])
    stream, found = model.online(), []
    for chunk in (
        data[:1],
        data[1:1],
        data[1:6],
        data.iloc[6],
        next(data[7:].itertuples()),
        data[8:],
    ):
        found.append(stream.update(chunk))
        stream = pickle.loads(pickle.dumps(stream))
    assert np.vstack(found) == pytest.approx(model.filter_proba(data).to_numpy(), abs=1e-13)
    assert stream.log_likelihood == pytest.approx(model.score(data))
    late = model.online(lag=20)
    late.update(data)
    assert late.pending() == pytest.approx(model.predict_proba(data).to_numpy(), abs=1e-13)


@every_model
def test_files_pickles_and_permutations_keep_the_model(name, tmp_path):
    model = MODELS[name]
    data = draw(model, 20)[0]
    model.save(tmp_path / "model.npz")
    for again in fasthmm.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert again.score(data) == model.score(data)
    assert model.permuted([1, 0]).predict(data).tolist() == (1 - model.predict(data)).tolist()


@every_model
def test_a_fit_finds_the_truth_within_its_errors(name):
    truth, (family, moves) = MODELS[name], BLANKS[name]
    data = with_gaps(truth, draw(truth, 1500)[0])
    fit = fasthmm.fit(data, 2, family, transitions=moves, start="free")
    assert fit.converged
    assert fit.n_missing == len(truth.columns)
    assert fit.log_likelihood >= fasthmm.fit(data, truth, start="free").log_likelihood - 1e-6
    order = [0, 1] if np.mean(fit.model.predict(data) == truth.predict(data)) > 0.5 else [1, 0]
    true, errors = fasthmm.fitting.errors.arrays_of(truth.permuted(order)), fit._errors
    for path, values in fasthmm.fitting.errors.arrays_of(fit.model).items():
        free = errors.reasons[path] == ""
        assert free.any() or path == "start"
        assert (abs(values - true[path])[free] < 4 * errors.values[path][free]).all(), path
    assert "unidentified" not in str(fit.summary())
    assert pickle.loads(pickle.dumps(fit)).bic == fit.bic


def test_errors_follow_the_curvature_of_the_score_whatever_the_offsets():
    truth = MODELS["all"]
    data = draw(truth, 400)[0]
    fit = fasthmm.fit(data, truth, fixed=["start", "kind", "n"])
    moves, line = fit.model.transitions, fit.model.emissions["y"]
    centre = np.r_[moves.intercepts[moves.free], moves.coefficients[moves.free][:, 0], line.flat()]

    def score(v):
        logit = tr.Logit(
            "z", intercepts=[[0, v[0]], [v[1], 0]], coefficients=[[0, v[2]], [v[3], 0]]
        )
        return HMM(START, logit, MIXED | {"y": line.from_flat(v[4:])}).score(data)

    steps = 1e-4 * np.eye(len(centre))
    bends = [
        [
            sum(a * b * score(centre + a * u + b * v) for a in (1, -1) for b in (1, -1))
            for u in steps
        ]
        for v in steps
    ]
    expected = np.sqrt(np.diag(np.linalg.inv(-np.array(bends) / 4e-8)))
    shifted = fasthmm.fit(
        data.assign(x=data.x + 1e6, z=1e3 * data.z + 1e9),
        2,
        BLANKS["all"][0],
        transitions=tr.Logit("z"),
    )
    assert shifted.log_likelihood >= fit.log_likelihood
    assert np.isfinite(shifted.standard_errors.emissions["y"].coefficients).all()
    assert np.isfinite(shifted.standard_errors.transitions.coefficients[moves.free]).all()
    errors = fit.standard_errors
    assert errors.transitions.coefficients[moves.free][:, 0] == pytest.approx(
        expected[2:4], rel=1e-3
    )
    assert errors.transitions.intercepts[moves.free] == pytest.approx(expected[:2], rel=1e-3)
    assert errors.emissions["y"].coefficients.ravel() == pytest.approx(expected[8:], rel=1e-3)
    assert np.isnan(errors.emissions["n"].rates).all()


def test_a_weight_counts_a_sequence_twice_and_labels_give_plain_regressions():
    truth = MODELS["all"]
    (first, path), (second, _) = draw(truth, 200, 1), draw(truth, 150, 2)
    weighted = fasthmm.fit([first, second], truth, sample_weight=[2, 1])
    doubled = fasthmm.fit([first, first, second], truth, n_jobs=1)
    assert weighted.log_likelihood == pytest.approx(doubled.log_likelihood, abs=1e-6)
    known = fasthmm.fit(first, 2, BLANKS["all"][0], transitions=tr.Logit("z"), states=path).model
    rows = np.column_stack([np.ones(200), first.x, first.y.shift()])[1:][path[1:] == 1]
    expected = np.linalg.lstsq(rows, first.y[1:][path[1:] == 1])[0]
    line = known.emissions["y"]
    assert [*line.intercepts[1], *line.coefficients[1, 0]] == pytest.approx(expected)
    left = np.flatnonzero(path[:-1] == 0) + 1
    surprises = path[left] - known.transitions.matrices(first.iloc[left])[:, 0, 1]
    assert [surprises.sum(), surprises @ first.z[left]] == pytest.approx([0, 0], abs=1e-4)


@every_model
def test_residuals_of_the_truth_are_standard_normal(name):
    model = MODELS[name]
    found = model.residuals(draw(model, 3000)[0])
    assert list(found.columns) == list(model.columns)
    for column in found:
        assert stats.kstest(found[column].dropna(), "norm").pvalue > 1e-3


@pytest.mark.parametrize("name", ["regression", "logit", "all"])
def test_a_forecast_agrees_with_its_own_draws(name):
    model = MODELS[name]
    data, future = draw(model, 30)[0], covariates_for(model, 4, seed=5)
    whole = model.forecast(data, 4, covariates=future)
    ahead = whole["y"] if name == "all" else whole
    drawn = ahead.sample(40_000, 1).reshape(-1, 4)
    assert ahead.mean.ravel() == pytest.approx(drawn.mean(axis=0), abs=0.04)
    assert (drawn <= ahead.quantile(0.8).ravel()).mean(axis=0) == pytest.approx(0.8, abs=0.015)
    unseen = model.filter_proba(pd.concat([data, future]))
    assert whole.states == pytest.approx(unseen[-4:].to_numpy())
    if name == "all":
        assert np.isnan(whole.mean[:, 1]).all()
        assert whole["kind"].mean.sum(axis=1) == pytest.approx(1)
        assert set(whole.sample(50)[..., 1].ravel()) == {"a", "b"}


def test_each_group_takes_its_own_future():
    model = MODELS["all"]
    parts = {who: draw(model, 8, seed)[0].assign(who=who) for seed, who in enumerate("pq")}
    futures = {who: covariates_for(model, 2, seed).assign(who=who) for seed, who in enumerate("qp")}
    found = model.forecast(pd.concat(parts), 2, groups="who", covariates=pd.concat(futures))
    for who, part in parts.items():
        alone = model.forecast(part, 2, covariates=futures[who])
        assert found[who]["y"].mean == pytest.approx(alone["y"].mean)


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
def test_a_vector_autoregression_ends_where_the_slope_is_zero(kind):
    rng = np.random.default_rng(3)
    truth = em.Regression(
        lags=2,
        intercepts=[[0, 0], [3, -3]],
        coefficients=rng.normal(0, 0.2, (2, 2, 4)),
        covariances=np.ones((2, 2)),
    )
    X = HMM(START, MATRIX, truth).sample(400, 0)[0]
    X[50], X[100:120:4, 1] = np.nan, np.nan
    fit = fasthmm.fit(X, 2, em.Regression(lags=2, covariance_type=kind), start="free")
    family = fit.model.emissions
    for name, values in family.arrays().items():
        change = rng.normal(0, 1e-4, values.shape)
        change += (
            np.swapaxes(change, -1, -2) if name == "covariances" and kind in ("full", "tied") else 0
        )
        for sign in 1, -1:
            other = fit.model.unchecked(
                emissions=family.with_arrays({name: values + sign * change})
            )
            assert other.score(X) < fit.log_likelihood
    assert np.isfinite(fit.standard_errors.emissions.coefficients).all()


@pytest.mark.parametrize("fixed", ["intercepts", "coefficients", "covariances"])
def test_part_of_a_regression_can_be_fixed(fixed):
    truth = MODELS["regression"]
    data = draw(truth, 300)[0]
    quick = fasthmm.fit(data, truth, fixed=fixed).model.emissions
    general = fasthmm.fit(data, HMM(START, MATRIX, {"y": LINE}), fixed=f"y.{fixed}").model.emissions
    for name, values in quick.arrays().items():
        assert np.array_equal(values, getattr(LINE, name)) == (name == fixed)
        assert values == pytest.approx(getattr(general["y"], name), abs=1e-4)


def test_an_array_has_its_columns_by_number_or_in_the_models_order():
    truth = MODELS["logit"]
    data = draw(truth, 200)[0]
    array = data[["z", "y"]].to_numpy()
    by_number = fasthmm.fit(array, 2, transitions=tr.Logit(on=[0]))
    assert (
        by_number.log_likelihood == fasthmm.fit(data, 2, transitions=tr.Logit("z")).log_likelihood
    )
    assert by_number.model.score(array) == pytest.approx(by_number.log_likelihood)
    assert truth.score(array[:, ::-1]) == truth.score(data)


def test_a_logit_respects_a_mask_and_passes_over_first_steps():
    mask = np.array([[1, 1, 0], [0, 0, 1], [1, 1, 1]], bool)
    moves = tr.Logit(
        "z", mask, intercepts=np.zeros((3, 3)), coefficients=np.arange(9).reshape(3, 3) / 2
    )
    data = draw(HMM([1, 0, 0], moves, em.Gaussian([0, 4, 8], [1, 1, 1]), ["y"]), 600)[0]
    data.loc[0, "z"] = np.nan
    fit = fasthmm.fit(data, 3, transitions=tr.Logit("z", mask))
    assert np.array_equal(fit.model.transitions.matrices([0.3])[0] > 0, mask)
    assert fit.model.emissions.means.ravel() == pytest.approx([0, 4, 8], abs=0.3)
    assert fit.n_parameters == 2 + 3 * 2 + 6


def test_huge_log_odds_are_exact():
    moves = tr.Logit("z", intercepts=np.zeros((2, 2)), coefficients=[[0, 1], [0, 0]])
    model = HMM([1, 0], moves, em.Categorical(np.eye(2)), ["y"])
    assert model.score({"y": [0, 1], "z": [0, -2000]}) == -2000
    assert model.decode({"y": [0, 1], "z": [0, -2000]})[0] == -2000


def test_perfect_separation_ends_finite_and_says_so():
    rng = np.random.default_rng(0)
    z, path = rng.normal(size=400), [0]
    for value in z[1:]:
        path.append(int(value > 0.5) if path[-1] == 0 else int(rng.random() < 0.6))
    data = pd.DataFrame({"y": 8.0 * np.array(path) + rng.normal(size=400), "z": z})
    with pytest.warns(UserWarning, match="separate perfectly.*from 0 to 1 with"):
        fit = fasthmm.fit(data, 2, transitions=tr.Logit("z"))
    moves = fit.model.transitions
    assert fit.separated == ((0, 1),)
    assert -moves.intercepts[0, 1] / moves.coefficients[0, 1, 0] == pytest.approx(0.5, abs=0.05)
    assert np.isfinite(fit.standard_errors.transitions.coefficients[1, 0, 0])
    assert "(separated)" in str(fit.summary())


def test_a_level_that_decides_a_move_leaves_the_intercept_its_error():
    rng = np.random.default_rng(0)
    z, path = rng.random(600) < 0.2, [0]
    for value in z[1:]:
        path.append(int(value or rng.random() < (0.1, 0.8)[path[-1]]))
    data = pd.DataFrame({"y": 8.0 * np.array(path) + rng.normal(size=600), "z": z})
    with pytest.warns(UserWarning, match="separate perfectly"):
        errors = fasthmm.fit(data, 2, transitions=tr.Logit("z")).standard_errors.transitions
    assert np.isnan(errors.coefficients).all()
    assert 0.1 < errors.intercepts[0, 1] < 0.4


@pytest.mark.filterwarnings("error")
def test_a_heavy_tail_is_no_separation():
    covariates = pd.DataFrame({"z": np.random.default_rng(0).lognormal(0, 4, 1500)})
    data = MODELS["logit"].sample(1500, 0, covariates=covariates)[0]
    fit = fasthmm.fit(data, MODELS["logit"])
    assert fit.converged
    assert fit.standard_errors.transitions.coefficients[0, 1] < 0.5


@pytest.mark.parametrize("name", ["regression", "logit"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.drop(columns="c"), "needs the column 'c'"),
        (lambda d: d.assign(c=d.c.where(d.index != 7)), "covariate 'c' is missing in row 7"),
        (
            lambda d: d.assign(c=d.c.where(d.index != 7, np.inf)),
            "covariate 'c' is infinite in row 7",
        ),
        (lambda d: d.assign(c=3.0), "covariate 'c' is constant"),
        (lambda d: d.assign(c=2 * d.a + 1), "covariate 'c' is collinear with the covariate 'a';"),
        (lambda d: d.assign(c="high"), "covariate 'c' holds text"),
        (lambda d: d.to_numpy(), "pass a data frame, or give the columns by number"),
    ],
)
def test_a_bad_covariate_is_named(name, spoil, message):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=[*"yabc"])
    options = (
        {"emissions": em.Regression([*"abc"])}
        if name == "regression"
        else {"transitions": tr.Logit([*"abc"])}
    )
    with pytest.raises(ValueError, match=message):
        fasthmm.fit(spoil(data), 2, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m, d: m.score(d.assign(n=d.n.where(d.index != 2, -1))),
            "column 'n' in row 2 is -1",
        ),
        (lambda m, d: m.score(d.assign(kind="c")), "column 'kind' in row 0 is 'c'"),
        (lambda m, d: m.forecast(d, 2), "give their 2 row"),
        (lambda m, d: m.forecast(d, 2, covariates=d), "each of 2 steps, not 6"),
        (lambda m, d: m.forecast(d.assign(y=np.nan), 6, covariates=d).mean, "last 1 value"),
        (lambda m, d: m.chain, "depends on the covariates"),
        (lambda m, d: fasthmm.fit(d, m, start="stationary"), "no stationary start"),
        (
            lambda m, d: fasthmm.fit(d, 2, {"z": em.Gaussian()}, transitions=tr.Logit("z")),
            "both observed",
        ),
        (lambda m, d: em.Columns({"y": em.Gaussian(), ("y", "n"): em.Gaussian()}), "two families"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(MODELS["all"], draw(MODELS["all"], 6)[0])


def test_shards_give_the_same_fit():
    from fasthmm import distributed

    truth = MODELS["all"]
    shards = [draw(truth, 150, seed)[0] for seed in range(2)]
    found = distributed.fit(truth, shards)
    assert found.score(shards) == pytest.approx(fasthmm.fit(shards, truth).log_likelihood, abs=1e-6)


def test_a_logit_alone_is_copied_and_cloned():
    from sklearn.base import clone

    assert copy.deepcopy(LOGIT).matrices([1]).tolist() == LOGIT.matrices([1]).tolist()
    assert clone(fasthmm.HMMClassifier(2, transitions=tr.Logit("z"))).transitions.on == ("z",)


@pytest.mark.parametrize("level", [5e6, 1e9])
def test_the_level_of_an_autoregression_leaves_its_slopes_errors_alone(level):
    data = draw(MODELS["regression"], 500)[0]
    plain, raised = (
        fasthmm.fit(
            data.assign(y=data.y + shift), 2, em.Regression("x", 1)
        ).standard_errors.emissions
        for shift in (0, level)
    )
    assert raised.coefficients == pytest.approx(plain.coefficients, rel=5e-3)


@pytest.mark.parametrize("n", [2000, 200_000])
@pytest.mark.parametrize("shape", [3, 1e4, 1e5, 1e6])
def test_the_errors_of_a_narrow_distribution(shape, n):
    rng = np.random.default_rng(0)
    gamma = fasthmm.fit(rng.gamma(shape, 1 / shape, n), 1, em.Gamma())
    a = gamma.model.emissions.shapes.item()
    expected = np.sqrt(a / (a * special.polygamma(1, a) - 1) / n)
    assert gamma.standard_errors.emissions.shapes.item() == pytest.approx(expected, rel=5e-3)
    beta = fasthmm.fit(rng.beta(shape, 2 * shape, n), 1, em.Beta())
    both = beta.model.emissions.flat()
    information = np.diag(special.polygamma(1, both)) - special.polygamma(1, both.sum())
    expected = np.sqrt(np.linalg.inv(n * information)[0, 0])
    assert beta.standard_errors.emissions.alphas.item() == pytest.approx(expected, rel=5e-3)


def test_one_column_can_be_given_and_the_others_blank():
    data = draw(MODELS["mixed"], 500)[0]
    fit = fasthmm.fit(data, 2, {"kind": em.Categorical(), "n": em.Poisson([4, 1])}, fixed="n")
    assert fit.model.emissions["n"].rates.ravel().tolist() == [4, 1]
    assert fit.model.emissions["kind"].probabilities[:, 0] == pytest.approx([0.3, 0.8], abs=0.1)


def test_a_collinear_covariate_is_named_in_a_run_from_a_model():
    data = draw(MODELS["regression"], 50)[0]
    with pytest.raises(ValueError, match="'x' is constant"):
        fasthmm.fit(data.assign(x=1.0), MODELS["regression"])


@pytest.mark.parametrize("level", [0, 1e6])
def test_a_partly_missing_row_has_the_density_of_what_was_seen(level):
    rng = np.random.default_rng(0)
    roots, slopes = rng.normal(size=(2, 3, 3)), rng.normal(size=(2, 3, 1))
    matrices = roots @ roots.transpose(0, 2, 1) + np.eye(3)
    intercepts = rng.normal(size=(2, 3)) - level * slopes[..., 0]
    family = em.Regression(
        "x", 0, "full", intercepts=intercepts, coefficients=slopes, covariances=matrices
    )
    y, x = rng.normal(size=(30, 3)), rng.normal(level, size=30)
    y[rng.random(y.shape) < 0.4] = np.nan
    y[np.isnan(y).all(axis=1), 0] = 1.0
    data = pd.DataFrame(y, columns=[*"abc"]).assign(x=x)
    for k in range(2):
        expected = sum(
            stats.multivariate_normal.logpdf(
                row[seen], (intercepts[k] + slopes[k, :, 0] * z)[seen], matrices[k][seen][:, seen]
            )
            for row, z, seen in zip(y, x, ~np.isnan(y), strict=True)
        )
        staying = HMM(np.eye(2)[k], np.eye(2), family, [*"abc"])
        assert staying.score(data) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["x", "z"])
def test_a_covariate_must_vary_over_all_the_shards_but_not_in_each(name):
    from fasthmm import distributed

    truth = MODELS["all"]
    shards = [draw(truth, 150, seed)[0].assign(**{name: seed}) for seed in range(2)]
    expected = fasthmm.fit(shards, truth).log_likelihood
    assert distributed.fit(truth, shards).score(shards) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match=f"'{name}' is constant"):
        distributed.fit(truth, [shard.assign(**{name: 0.1}) for shard in shards])


def test_covariates_that_are_collinear_over_the_shards_are_named():
    from fasthmm import distributed

    line = em.Regression([*"ab"], intercepts=[0, 1], coefficients=np.eye(2), covariances=[1, 1])
    values = np.random.default_rng(0).normal(size=(3, 40, 2))
    shards = [pd.DataFrame(own, columns=[*"ya"]).eval("b = 3 * a + 7") for own in values]
    with pytest.raises(ValueError, match="'b' is collinear with the covariate 'a'"):
        distributed.fit(HMM(START, MATRIX, line, ["y"]), shards)
