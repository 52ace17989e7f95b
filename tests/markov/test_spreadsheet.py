import pytest
from numpy.testing import assert_allclose

from fasthmm.markov import read_chain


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
        ("é,b\n1,0\n0,1".encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_faults_are_named_with_their_place(read, content, message):
    with pytest.raises(ValueError, match=f"chain.csv: .*{message}"):
        read(content)
