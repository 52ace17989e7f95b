import numpy as np
from hypothesis import example, given
from numpy.testing import assert_allclose
from scipy import sparse

from fasthmm.arrays import frozen
from fasthmm.markov.alias_walks import tabulate
from tests.markov import exact
from tests.markov.walks import random_dense


@given(exact.chains(decades=(0, 1, 3, 30)))
@example(random_dense(200))
@example(np.full((49, 49), 1 / 49))
def test_the_cells_of_a_row_add_up_to_its_probabilities(matrix):
    graph, bits = sparse.csr_array(matrix), 56
    cells = np.empty((graph.nnz, 2), dtype=np.uint64)
    entries = frozen(graph.indices, np.uint32), frozen(graph.data, np.float64)
    tabulate(graph.indptr.astype(np.uint64), *entries, bits, cells)

    states = graph.tocoo().row
    kept = cells[:, 0] / 2**bits
    found = np.zeros_like(matrix)
    np.add.at(found, (states, cells[:, 1] % 2**32), kept)
    np.add.at(found, (states, cells[:, 1] // 2**32), 1 - kept)
    assert_allclose(found / np.diff(graph.indptr)[:, None], matrix, rtol=1e-12, atol=1e-15)
