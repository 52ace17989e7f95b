import numpy as np
import pytest

import fasthmm

START, TABLE = [1.0, 0.0], np.array([np.eye(2), 1 - np.eye(2)])


@pytest.mark.parametrize(
    ("moves", "index", "message"),
    [
        (TABLE, [[0, 1, 1], [0, 1]], r"transition_index\[0\] has 3 steps, but sequence 0 has 2"),
        ([TABLE[[0, 1, 0]], TABLE], None, r"transmat\[0\] has 3 steps, but sequence 0 has 2"),
    ],
)
def test_lists_must_be_cut_as_the_sequences_are(moves, index, message):
    with pytest.raises(ValueError, match=message):
        fasthmm.viterbi(START, moves, [np.zeros((2, 2)), np.zeros((3, 2))], transition_index=index)


def test_equally_long_lists_are_sequences():
    logs, index = np.zeros((2, 2, 2)), [[0, 1], [0, 0]]
    assert fasthmm.viterbi(START, TABLE, [*logs], transition_index=index)[1].tolist() == [
        0,
        1,
        0,
        0,
    ]
    assert fasthmm.viterbi(START, [*TABLE[index]], logs)[1].tolist() == index
    padded = fasthmm.viterbi(START, TABLE[1], np.zeros((1, 2)), [2, 1], symbols=[[0, 0], [0, -9]])
    assert padded[1].tolist() == [[0, 1], [0, -1]]


def test_padded_symbols_of_one_step():
    table, symbols = np.zeros((1, 2)), np.array([[0], [-9]])
    assert fasthmm.viterbi(START, TABLE[0], table, [1, 0], symbols=symbols)[1].tolist() == [
        [0],
        [-1],
    ]
    moves = np.full((2, 1, 2, 2), np.nan)
    assert fasthmm.viterbi(START, moves, table, [1, 1], symbols=0 * symbols)[1].shape == (2, 1)


def test_a_first_steps_matrix_may_be_masked():
    moves = np.ma.masked_invalid([np.full((2, 2), np.nan), TABLE[1]])
    assert fasthmm.viterbi(START, moves, np.zeros((2, 2)))[1].tolist() == [0, 1]
