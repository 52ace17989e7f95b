import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from fasthmm import MarkovChain
from fasthmm.plot.chain import transition_graph
from tests.markov.walks import TWO_TRAPS, random_dense


def draw(chain):
    ax = transition_graph(chain, Figure().add_subplot())
    return ax, sum(isinstance(patch, FancyArrowPatch) for patch in ax.patches)


def test_each_transition_has_an_arrow_and_names_stay_text():
    names = [r"$\nope$", "_b", "c"]
    ax, n_arrows = draw(MarkovChain(TWO_TRAPS, names))
    ax.figure.draw_without_rendering()
    assert n_arrows == 5
    assert [text.get_text() for text in ax.texts] == [*names, "0.25", "0.25", "0.5", "1", "1"]


def test_a_crowded_graph_says_what_it_leaves_out():
    ax, n_arrows = draw(MarkovChain(random_dense(21)))
    assert (n_arrows, ax.get_title("left")) == (400, "The 400 likeliest of 441 transitions")


def test_too_many_states_are_refused():
    with pytest.raises(ValueError, match=r"301 states.*limit is 300"):
        draw(MarkovChain(np.eye(301)))
