import json

import numpy as np
import pytest
from typer.testing import CliRunner

from fasthmm import Tagger, hmm
from fasthmm.cli import app
from fasthmm.markov import read_chain
from tests.markov.walks import streaks

RUIN = ",lost,[red]1,won\x1b\nlost,1,0,0\n[red]1,1/4,1/4,1/2\nwon\x1b,0,0,1\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "chain.csv").write_text(text)
        return CliRunner().invoke(app, ["chain", "chain.csv", *options])

    return run


def test_json_is_strict_and_exact(run):
    facts = json.loads(run(RUIN, "--json").stdout, parse_constant=pytest.fail)
    assert [entry["recurrent"] for entry in facts["classes"]] == [True, False, True]
    assert [state["return_time"] for state in facts["states"]] == [1, None, 1]
    assert [state["stationary"] for state in facts["states"]] == [1, 0, 1]
    (ending,) = facts["absorption"]
    assert ending["time"] == pytest.approx(4 / 3)
    assert ending["probabilities"] == pytest.approx({"0": 1 / 3, "2": 2 / 3})


def test_names_stay_text_in_the_tables(run):
    rows = [line.split() for line in run(RUIN).stdout.splitlines()]
    assert ["[red]1", "1", "0", "inf", "1.33333"] in rows
    assert ["won\\x1b", "2", "1", "1", "inf"] in rows


def test_a_slow_chain_is_not_rounded_to_one_that_never_settles(run):
    assert "0.999999998" in run("0.999999999,1e-9\n1e-9,0.999999999").stdout


def test_plot(run, tmp_path):
    assert run(RUIN, "--plot", "graph.png").exit_code == 0
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_matrix_gets_one_line_and_no_output(run, tmp_path):
    result = run("1,0\n0.5,0.6\n", "--plot", "graph.png")
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "chain.csv: line 2: row 1 of the transition matrix sums to 1.1" in line
    assert not (tmp_path / "graph.png").exists()


def test_a_saved_estimator(tmp_path):
    model = hmm.PoissonHMM(2)
    model.startprob_, model.transmat_ = np.array([1, 0]), np.array([[0.7, 0.3], [0.4, 0.6]])
    model.lambdas_ = np.array([[1.0], [5.0]])
    model.save(tmp_path / "model")
    facts = json.loads(CliRunner().invoke(app, ["chain", str(tmp_path / "model"), "--json"]).stdout)
    assert [state["stationary"] for state in facts["states"]] == pytest.approx([4 / 7, 3 / 7])


def test_a_saved_tagger(tmp_path):
    Tagger.train([[("a", "D"), ("cat", "N"), ("a", "D")]], "none").save(tmp_path / "model")
    facts = json.loads(CliRunner().invoke(app, ["chain", str(tmp_path / "model"), "--json"]).stdout)
    assert [state["state"] for state in facts["states"]] == ["D", "N"]
    assert facts["period"] == 2


def test_the_plot_never_overwrites_the_input(run, tmp_path):
    assert run(RUIN, "--plot", "chain.csv").exit_code == 1
    assert (tmp_path / "chain.csv").read_text() == RUIN


def test_a_last_row_of_empty_cells_is_a_row(tmp_path):
    (tmp_path / "chain.csv").write_text(",a,b\na,.5,.5\nb,,\n")
    with pytest.raises(ValueError, match=r"line 3: .*sums to 0"):
        read_chain(tmp_path / "chain.csv")


def test_a_refused_eigenvalue_leaves_the_rest_of_the_report(run):
    text = "\n".join(",".join(map(str, row)) for row in streaks(20))
    facts = json.loads(run(text, "--json").stdout)
    assert facts["second_eigenvalue_modulus"] is None
    assert facts["states"][0]["stationary"] == pytest.approx(0.21)
    printed = run(text).stdout
    assert f"unknown: {facts['second_eigenvalue_note']}" in printed
    assert "return time" in printed


def test_a_model_that_was_cut_short_is_not_read_as_text(tmp_path):
    path = tmp_path / "model"
    Tagger.train([[("a", "D"), ("cat", "N")]], "none").save(path)
    path.write_bytes(path.read_bytes()[:200])
    assert "corrupt model file" in CliRunner().invoke(app, ["chain", str(path)]).stderr
