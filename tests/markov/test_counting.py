import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fasthmm import MarkovChain


def test_counts_stop_at_the_end_of_each_sequence():
    chain = MarkovChain.fit([["b", "a", "a", "b"], [], ["a", "b"], ["a"]])
    assert chain.states == ["a", "b"]
    assert_array_equal(chain.counts, [[1, 2], [1, 0]])
    assert_array_equal(chain.transmat, [[1 / 3, 2 / 3], [1, 0]])
    assert chain.never_left == []


def test_a_state_that_was_never_left_gets_no_invented_row():
    chain = MarkovChain.fit([[0, 1, 2, 3]])
    assert chain.never_left == [3]
    assert "never_left=[3]" in repr(chain)
    assert_array_equal(chain.transmat[3], 0)
    for ask in chain.stationary_distribution, chain.absorption, lambda: chain.simulate(2, 0):
        with pytest.raises(ValueError, match="state 3 was never left"):
            ask()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("rule", "row"), [("absorbing", [0, 0, 0, 1]), ("uniform", [0.25] * 4)])
def test_a_row_on_request(rule, row, sparse):
    chain = MarkovChain.fit([[0, 1, 2, 3]], never_left=rule, sparse=sparse)
    assert_array_equal(chain.distribution(1, start=3), row)
    assert (chain.never_left, chain.counts.sum()) == ([3], 3)
    assert isinstance(chain.counts, np.ndarray) != sparse


@pytest.mark.parametrize(
    "sequences",
    ["abba", ["a", "b", "b", "a"], np.array([list("abba")]), pd.Series(list("abba"))],
)
def test_one_sequence_in_any_form(sequences):
    chain = MarkovChain.fit(sequences)
    assert (chain.states, chain.counts.tolist()) == (["a", "b"], [[0, 1], [1, 1]])


def test_labels_of_any_kind_from_generators():
    labels = [(1, 2), 2.5, "x", 1, frozenset()]
    chain = MarkovChain.fit(iter(labels * 2) for _ in range(2))
    assert chain.states == labels
    assert_array_equal(chain.hitting_times((1, 2)), [0, 4, 3, 2, 1])


def test_given_states_fix_the_order():
    chain = MarkovChain.fit("abab", states="cba")
    assert (chain.states, chain.never_left) == (["c", "b", "a"], ["c"])


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ([], {}, "no label"),
        ([[1.0, np.nan]], {}, "nan is no label"),
        ([[1, pd.NA]], {}, "<NA> is no label"),
        ([[0, 1], 1], {}, "mixes labels with sequences"),
        (np.array([[0], [1], [0]]), {}, "flatten"),
        (pd.DataFrame({"a": [0, 1], "b": [1, 0]}), {}, "data frame"),
        ("abc", {"states": "ab"}, "'c' is not a state"),
        ("abc", {"never_left": "stay"}, "never_left must be"),
        (np.arange(30_000), {}, "without sparse=True"),
    ],
)
def test_refusals(sequences, options, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain.fit(sequences, **options)


@pytest.mark.parametrize(
    "sequence",
    [
        *(["a", gap, "b"] for gap in (None, np.nan, pd.NA, pd.NaT, np.ma.masked)),
        *(pd.Series(["a", None, "b"], dtype=kind) for kind in (object, "string", "category")),
        pd.Series([1, None, 2], dtype="Int64"),
        np.array(["2020", "NaT", "2021"], dtype="datetime64[Y]"),
        np.array([1, "NaT", 2], dtype="timedelta64[D]"),
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        np.ma.array(["a", "b", "c"], mask=[0, 1, 0], dtype=object),
    ],
)
def test_a_missing_value_is_refused_with_its_place(sequence):
    for sequences in sequence, [sequence]:
        with pytest.raises(ValueError, match=r"sequence 0, step 1: .*missing"):
            MarkovChain.fit(sequences, never_left="uniform")


def test_a_missing_value_hides_in_no_other_place():
    with pytest.raises(ValueError, match="missing"):
        MarkovChain.fit([[("a", "b"), ("b", np.nan)]])
    with pytest.raises(ValueError, match="missing"):
        MarkovChain.fit("abab", states=["a", "b", None])
    with pytest.raises(ValueError, match="missing"):
        MarkovChain(pd.DataFrame(np.eye(2), index=["a", None], columns=["a", None]))
    with pytest.raises(ValueError, match="missing"):
        MarkovChain([[1, pd.NA], [0, 1]])


def test_dates_are_labels():
    years = np.array(["2020", "2021", "2020"], dtype="datetime64[Y]")
    assert MarkovChain.fit(years).counts.tolist() == [[0, 1], [1, 0]]
