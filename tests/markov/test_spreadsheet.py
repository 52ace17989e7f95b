import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fasthmm.markov import MarkovChain, read_chain


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "chain.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_chain(path)

    return read


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("0.75,0.25\n1,0", [0, 1]),
        ("3/4, 1/4\n1,\n", [0, 1]),
        ("7.5e-01 2.5e-01\n1.0e+00  0.0e+00\n", [0, 1]),
        ("0,75;0,25\r\n1;0\r\n", [0, 1]),
        ("0,75\t0,25\n1,0\t0,0\n", [0, 1]),
        ("0,75 0,25\n1,0 0,0\n", [0, 1]),
        ('"0,75","0,25"\n1,0\n', [0, 1]),
        ("75 %;25%\n100%;0%\n", [0, 1]),
        ("0.75,,0.25\n1,,0\n", [0, 1]),
        ("a,b\n0.75,0.25\n1,0\n", ["a", "b"]),
        ("a,b\n0.75,0.25\n1\n", ["a", "b"]),
        ("a,0.75,0.25\nb,1,0\n", ["a", "b"]),
        ("a,b\na,0.75,0.25\nb,1,0\n", ["a", "b"]),
        ("\ufeff,é,雨\né,0.75,0.25\n雨,1,0\n", ["é", "雨"]),
        ("from/to,b,a\na,0.25,0.75\nb,0,1\n", ["a", "b"]),
        ("a,b,from\n0.75,0.25,a\n1,0,b\n", ["a", "b"]),
        (",A,B\na,0.75,0.25\nb,1,0\n", ["a", "b"]),
        (",0,1\n0,0.75,0.25\n1,1,0\n", ["0", "1"]),
        ("1,2\n0.75,0.25\n1,0\n", ["1", "2"]),
        (",0.5,1.5\n0.5,0.75,0.25\n1.5,1,0\n", ["0.5", "1.5"]),
        (',#,","\n#,0.75,0.25\n",",1,0\n', ["#", ","]),
        (";a, 1;b, 2\na, 1;0,75;0,25\nb, 2;1;0\n", ["a, 1", "b, 2"]),
        (
            "sep=;\nMy chain, 2024;;;\n;;;\n;;a;b;\n;a;0,75;0,25;\n;b;1;0;\n\nSource: us\n",
            ["a", "b"],
        ),
        ("# one, two\n0.75,0.25\n# three\n1,0\n", [0, 1]),
        ("０．７５,０．２５\n１,０\n", [0, 1]),
        (",a,b,note\na,0.75,0.25,checked\nb,1,0,\n", ["a", "b"]),
        (",a,b\na,6,2\nb,5,0\nAll,11,2\nTotal,22,4\n", ["a", "b"]),
        (",a,b,Total\na,75,25,100\nb,100,0,100\nAll,80,20,100\n", ["a", "b"]),
        ("6,2\n5,0\n", [0, 1]),
        ("6.0,2.0\n5.0,0.0\n", [0, 1]),
        ("6.000,2.000\n5.000,0.000\n", [0, 1]),
        ("a,b\n6,2\n5,0\n", ["a", "b"]),
        ("a,6,2\nb,5,0\n", ["a", "b"]),
        ("1,6,2\n2,5,0\n", ["1", "2"]),
        ("6,2,8\n5,0,5\n", [0, 1]),
        ("6,2\n5,0\n11,2\n", [0, 1]),
        ("a,b,Total\n6,2,8\n5,0,5\n", ["a", "b"]),
        ("a,b,Total\n6,2,8\n5,0,5\n11,2,13\n", ["a", "b"]),
        ("a,6,2\nb,5,0\nSum,11,2\n", ["a", "b"]),
        ("a,6,2,8\nb,5,0,5\nSum,11,2,13\n", ["a", "b"]),
        (",a,b,Total\na,6,2,8\nb,5,,5\n", ["a", "b"]),
        (",a,b,\na,6,2,8\nb,5,,5\n", ["a", "b"]),
        (",a,b\na,6,2\nb,5,0\nTOTAL:,11,2\n", ["a", "b"]),
        (",Total,a,b\nTotal,13,11,2\na,8,6,2\nb,5,5,0\n", ["a", "b"]),
        (",a,b,Total\na,6,2,8\nb,5,0,5\nTotal,11,2,\n", ["a", "b"]),
        ("Count,Column Labels\nRow Labels,a,b,Grand Total\na,6,2,8\nb,5,,5\n", ["a", "b"]),
        (',a,b\na,"1,500",500\nb,"1,000",0\n', ["a", "b"]),
        (";a;b\na;3.000.000;1.000.000\nb;7;0\n", ["a", "b"]),
        (";a;b\na;1 500;500\nb;7;0\n", ["a", "b"]),
        (",a,b,check\na,75%,25%,100%\nb,100%,0%,100%\n", ["a", "b"]),
        ("0.75,0.25,1\n1,0,1\n1.75,0.25,2\n", [0, 1]),
        (",all,sum\nall,0.75,0.25\nsum,1,0\n", ["all", "sum"]),
    ],
)
def test_forms_of_one_matrix(read, text, states):
    chain = read(text)
    assert chain.states == states
    assert_allclose(chain.transmat, [[0.75, 0.25], [1, 0]], rtol=1e-15)


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("1", [[1]]),
        ("0,1\n1,0", [[0, 1], [1, 0]]),
        (",1\n1,", [[0, 1], [1, 0]]),
        (",1\n,1", [[0, 1], [0, 1]]),
    ],
)
def test_whole_numbers_in_a_square_are_entries(read, text, matrix):
    assert read(text).transmat.tolist() == matrix


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no matrix"),
        ("a,b\n", "holds no matrix"),
        ("\n0.5,0.5\n0.5,O.5\n", "line 3, column 2: 'O.5' is not a probability"),
        ("0.5,1/0\n1,0\n", "line 1, column 2: '1/0'"),
        ("02-Jan,02-Jan\n1,0\n", "line 1, column 1.*turned into a date"),
        ("a,b\n1,0\n1.5,-0.5\n", "line 3: row 'b', column 'b' .* -0.5"),
        ("0.7,0.4\n0.3,0.6\n", "line 1: .*columns sum to 1"),
        ("0.5,0.5\n1,0\n1,0\n", "square, but it has 3 rows and 2 columns"),
        (",a,b\na,1,0\nc,1,0\n", "line 3: the row 'c' has no column"),
        (",a,a\na,1,0\na,1,0\n", "'a' is named more than once"),
        (",a,b,All\na,6,2,9\nb,5,0,5\n", "line 2: the total '9' is not the sum of its row, 8"),
        (",a,b\na,6,2\nb,5,0\nAll,11,3\n", "line 4: the total '3' .* its column, 2"),
        (",a,b,c\na,1,1,2\nb,1,1,2\nc,2,2,4\n", "name totals 'Total'"),
        (",a,b,c\na,1,1,2\nb,1,1,2\n", "name totals 'Total'"),
        (",a,b,c\na,1,1,3\nb,1,1,2\n", "the column 'c' has no row; if that state was never left"),
        (",a,b,nan\na,1,1,3\nb,1,1,2\nnan,1,4,0\n", "name is missing"),
        ("0,1,2\n1,5,3\n2,2,4\n", "counts or the states' numbers"),
        ("5,3,9\n2,4,7\n", "2 rows and 3 columns"),
        ("1.125,2\n3,4\n", "line 1: '1.125' may have a decimal mark or a thousands"),
        (",a,b\na,6,2\nTotal,6,2\nb,5,0\n", "line 3: put totals first or last"),
        ("from,a,b,All\n,6,2,8\n,5,1,6\n,11,3,14\n", "name totals 'Total'"),
        (",a,b\na,1,x\nb,1,y\n", "line 2, column 3: 'x'"),
        ("70,40\n30,60\n", "columns sum to 1"),
        ("6,-2\n5,1\n", "line 1: .*not negative"),
        ("0.1,0.2\n0.3,0.4\n", "whole table sums to 1"),
        ("from,to,n\n0,1,5\n1,0,3\n1,1,2\n", "list of moves"),
        ("0.33,0.33,0.33\n0.33,0.33,0.31\n1,0,0\n", "line 2: .*sums to 0.97"),
        ("0.500,0.490\n1,0\n", "line 1: .*sums to 0.99"),
        ("70%,20%\n50%,50%\n", "line 1: .*sums to 0.9"),
        ("é,b\n1,0\n0,1".encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_faults_are_named_with_their_place(read, content, message):
    with pytest.raises(ValueError, match=f"chain.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize("labels", [list("abcd"), [0, 1, 2, 3], [10, 5, 20, 7]])
@pytest.mark.parametrize("margins", [False, True])
@pytest.mark.parametrize("normalize", [False, "index"])
@pytest.mark.parametrize("write", ["to_csv", "to_string"])
def test_a_crosstab_gives_the_fitted_chain(read, labels, margins, normalize, write):
    for seed in range(10):
        # The first state is never entered, so it has no column.
        days = pd.Series([labels[0], *np.random.default_rng(seed).choice(labels[1:], 40)])
        table = pd.crosstab(days.shift(), days, margins=margins, normalize=normalize)
        chain = read(getattr(table, write)())
        assert_allclose(chain.transmat, MarkovChain.fit(days).transmat, atol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 8, 30])
@pytest.mark.parametrize("spell", ["{:.2f}".format, "{:.0%}".format, lambda p: f"{100 * p:.1f}"])
@pytest.mark.parametrize("totals", [False, True])
def test_rounded_rows_are_divided_by_their_sums(read, n, spell, totals):
    for seed in range(10):
        moves = np.random.default_rng(seed).dirichlet(np.ones(n), n)
        rows = np.column_stack([moves, np.ones(n)]) if totals else moves
        chain = read("\n".join(",".join(map(spell, row)) for row in rows))
        assert_allclose(chain.transmat, moves, atol=0.015)
