import numpy as np
import pytest
from numba import njit

from fasthmm.jit.vector import load, peak, store, total
from fasthmm.jit.vector_math import EXP_FLOOR, exp, log, rough_inverse_root, unit_scale


def applied(operation, values, width=4):
    @njit
    def loop(source, out):
        for i in range(0, source.size, width):
            store(out, i, operation(load(source, i, width)))

    values = np.asarray(values, float)
    out = np.empty_like(values)
    loop(values, out)
    return out


def test_exp_is_within_two_ulps():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(EXP_FLOOR, 700, 50_000), rng.normal(size=50_000)])
    np.testing.assert_array_max_ulp(applied(exp, x), np.exp(x), 2)


def test_exp_is_exact_at_the_edges():
    assert applied(exp, [0, -np.inf, -709, -1e300]).tolist() == [1, 0, 0, 0]


def test_log_is_within_two_ulps():
    rng = np.random.default_rng(1)
    x = np.concatenate([np.exp(rng.uniform(-700, 700, 50_000)), rng.uniform(0.5, 2, 49_999), [1]])
    np.testing.assert_array_max_ulp(applied(log, x), np.log(x), 2)


def test_rough_inverse_root_is_within_four_percent():
    x = np.exp(np.random.default_rng(3).uniform(-700, 700, 10_000))
    np.testing.assert_allclose(applied(rough_inverse_root, x), x**-0.5, rtol=0.04)


def test_unit_scale_is_a_power_of_two():
    assert applied(unit_scale, [1, 1.99, 0.75, 3 * 2.0**-200]).tolist() == [1, 1, 2, 2.0**199]


@pytest.mark.parametrize("width", [2, 4, 16])
def test_reductions_fill_every_lane(width):
    x = np.random.default_rng(2).permutation(width)
    assert (applied(total, x, width) == x.sum()).all()
    assert (applied(peak, x, width) == width - 1).all()
