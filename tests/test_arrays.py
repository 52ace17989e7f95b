import numpy as np
import pytest
from scipy import sparse

import fasthmm
from fasthmm import MarkovChain, hmm
from fasthmm.storage.archive import ModelFileError

MOVES = np.array([[0.75, 0.25], [0.5, 0.5]])
FAR = 10**7


def poisson(moves):
    model = hmm.PoissonHMM(2)
    model.startprob_, model.transmat_ = np.array([0.5, 0.5]), moves
    model.lambdas_ = np.array([[1.0], [5.0]])
    return model


USES = {
    "chain": MarkovChain,
    "function": lambda moves: fasthmm.viterbi([0.5, 0.5], moves, np.zeros((3, 2))),
    "score": lambda moves: poisson(moves).score([[1], [2]]),
    "sample": lambda moves: poisson(moves).sample(3),
}


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_every_sparse_format_is_read(form, kind):
    assert (MarkovChain(kind(MOVES).asformat(form)).transmat.toarray() == MOVES).all()


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("form", "part", "values"),
    [
        ("csr", "indptr", [0, FAR, 0]),
        ("csr", "indptr", [0, 3, 2]),
        ("csr", "indptr", [-FAR, 2, 4]),
        ("csr", "indptr", [0, 4]),
        ("csr", "indices", [0, 1, 0, 2]),
        ("csr", "indices", [0, 1]),
        ("csr", "data", [1.0]),
        ("csc", "indices", [0, -1, 0, 1]),
        ("bsr", "indices", [FAR]),
        ("coo", "row", [0, 0, 1, FAR]),
        ("coo", "col", [0, -1, 0, 1]),
        ("dia", "offsets", [0]),
        ("lil", "rows", [[0, 1], [0, FAR]]),
        ("lil", "data", [[0.5] * 9, [0.5] * 9]),
    ],
)
def test_a_malformed_sparse_matrix_is_refused(form, part, values, use):
    moves = sparse.csr_array(MOVES).asformat(form)
    setattr(moves, part, np.array(values))
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        USES[use](moves)


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("indptr", [0, FAR, 0]),
        ("indptr", [0, 2, -1]),
        ("indptr", np.zeros(0, int)),
        ("indices", [0, 1, 0, FAR]),
        ("indices", [0, 1, 0, 2**32 + 1]),
        ("indices", [0, 1.5, 0, 1]),
        ("data", [1.0]),
        ("data", list("abcd")),
    ],
)
def test_a_model_file_with_a_malformed_sparse_matrix_is_refused(part, values, tmp_path):
    path = tmp_path / "model.npz"
    poisson(sparse.csr_array(MOVES)).save(path)
    arrays = dict(np.load(path))
    (name,) = (name for name in arrays if name.endswith(f".{part}"))
    np.savez(path, **{**arrays, name: values})
    with pytest.raises(ModelFileError, match="corrupt"):
        fasthmm.load(path)
