"""Counts of any size against exact decimal arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from tests.models import build

PI = Decimal("3.14159265358979323846264338327950288419716939937510")


def log_factorial(count):
    x = Decimal(int(count))
    if x < 1000:
        return sum((Decimal(n).ln() for n in range(2, int(x) + 1)), Decimal(0))
    return x * x.ln() - x + (2 * PI * x).ln() / 2 + 1 / (12 * x) - 1 / (360 * x**3)


def exact(counts, rates, multinomial):
    with localcontext(prec=50):
        terms = zip(map(int, counts), map(Decimal, rates), strict=True)
        total = sum(x * r.ln() - log_factorial(x) - (0 if multinomial else r) for x, r in terms)
        return float(total + (log_factorial(sum(counts)) if multinomial else 0))


@pytest.mark.parametrize("size", [3e5, 1e9, 1e15])
@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_scores_keep_their_digits(family, size):
    rng, model = np.random.default_rng(0), build(family, 1)
    shares = np.array([0.7, 0.3 - 4 / size, 4 / size])
    rates = shares if family == "multinomial" else shares * size
    setattr(model, "emissionprob_" if family == "multinomial" else "lambdas_", [rates])
    X = rng.poisson(shares * size, (20, 3))
    X[3], X[4, 0], X[5, 1] = [0, 2, 300], X[4, 0] * 1.05, X[5, 1] * 3
    expected = [exact(row, rates, family == "multinomial") for row in X]
    # The rounding of N p is felt in proportion to the distance from the mode.
    rel = 1e-13 + (family == "multinomial") * 1e-16 * size**0.5
    assert model.score_sequences(X, [1] * 20) == pytest.approx(expected, rel=rel)


def test_gaps_and_impossible_counts_beside_a_large_one():
    model = build("poisson", 1)
    model.lambdas_ = [[1e12, 0.0, 5.0]]
    X = np.ma.masked_equal([[10**12, 0, -1], [10**12, 1, 5]], -1)
    expected = [exact([10**12], [1e12], False), -np.inf]
    assert model.score_sequences(X, [1, 1]) == pytest.approx(expected, rel=1e-14)
