import ast
import pickle
import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from benchmarks import contenders as by
from benchmarks.cells import CELLS, QUICK, Cell, select
from benchmarks.commands import available_rivals
from benchmarks.jobs.corpora import TREEBANKS, sentences, written
from benchmarks.jobs.job import Call, NoDataError, disagreement, scratch_folder
from benchmarks.measure import measure

ROOT = Path(__file__).parents[2]


def test_contenders_take_turns():
    calls = []

    def job(who):
        return Call(lambda: calls.append(who.name), lambda _: {"x": 1.0})

    row = measure(Cell("c", job, [by.QUANTECON, by.DYNAMAX]), [by.QUANTECON])
    assert list(row) == ["fasthmm", "QuantEcon"]
    assert [name for name, _ in groupby(calls)] == ["fasthmm", "QuantEcon"] * 5


def test_a_wrong_answer_voids_its_cell_and_leaves_no_files():
    folders = []

    def job(who):
        folders.append(scratch_folder())
        return Call(list, lambda _: {"x": 1.0 if who == by.OURS else 1.1})

    with pytest.raises(AssertionError, match=r"QuantEcon disagrees with fasthmm: x is off by 0\.1"):
        measure(Cell("c", job, [by.QUANTECON]), [by.QUANTECON])
    assert [folder.exists() for folder in folders] == [False, False]


def test_a_contender_with_other_inputs_is_held_against_ours_on_those():
    def claim(ours, theirs):
        other = Call(
            list, lambda _: {"x": theirs}, same_as=lambda _: Call(list, lambda _: {"x": 2})
        )
        return Cell("c", lambda who: ours if who == by.OURS else other, [by.DYNAMAX], turns=1)

    ours = Call(list, lambda _: {"x": 1})
    assert "dynamax" in measure(claim(ours, 2), [by.DYNAMAX])
    with pytest.raises(AssertionError, match="disagrees"):
        measure(claim(ours, 1), [by.DYNAMAX])


def test_two_threads_must_give_the_same_bits():
    def job(who):
        return Call(list, lambda _: {"x": 1.0 if who == by.OURS else np.nextafter(1.0, 2)})

    assert measure(Cell("c", job, [by.SCALING], turns=1), [by.SCALING])
    with pytest.raises(AssertionError, match="2 threads disagrees"):
        measure(Cell("c", job, [by.TWO_THREADS], turns=1), [by.TWO_THREADS])


def test_the_best_turn_counts_and_the_first_is_kept_apart():
    figures = iter([9, 2])
    call = Call(lambda: next(figures, 3), size=10, figure=float)
    assert measure(Cell("c", lambda _: call), [])["fasthmm"] == (2, 9, 10)


@pytest.mark.parametrize("answer", [{"x": [1, np.nan]}, {"x": [1]}, {"y": [1, 2]}, {"x": [1, 2.1]}])
def test_no_unlike_answer_passes(answer):
    assert disagreement({"x": [1, 2 + 1e-9]}, {"x": [1, 2]}, 1e-8) is None
    assert disagreement(answer, {"x": [1, 2]}, 1e-8)


def test_selection():
    assert len(select(["grid"])) == len(select(["gaussian/"])) == 30
    assert [cell.name for cell in select(["grid/fit/*/K2"])] == [
        "grid/fit/short/K2",
        "grid/fit/long/K2",
    ]
    assert 30 < len(select(QUICK)) < len(select([])) == len(CELLS)
    with pytest.raises(ValueError, match=r"no cell matches 'gird'; the groups are .*grid"):
        select(["gird"])


def test_every_cell_can_be_sent_to_the_processes_that_compare():
    assert list(pickle.loads(pickle.dumps(CELLS))) == list(CELLS)


def test_a_missing_peer_is_reported_and_skipped(capsys):
    rivals = available_rivals(select(["grid"]), ["log"], {"hmmlearn": "0.3.3"})
    assert rivals == [by.SCALING, by.PEAK]
    assert "skipping dynamax: dynamax is not installed" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no contender is called 'dinamax'"):
        available_rivals(select(["grid"]), ["dinamax"], {})


def test_a_smaller_scale_keeps_off_the_test_splits():
    full, small = (select(["accuracy/upos/vi_vtb"], scale)[0].job.args for scale in (1, 0.1))
    assert (full, small) == (("vi_vtb", "test"), ("vi_vtb", "dev"))


def test_a_missing_treebank_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("FASTHMM_DATA", str(tmp_path))
    sentences.cache_clear()
    with pytest.raises(NoDataError, match="vi_vtb-ud-train"):
        measure(CELLS["training/vi_vtb"], [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        *("length/fit/T10", "call/decode/K4", "lattice/backward/K256", "online/categorical"),
        *("accuracy/made-up", "files/made-up/tokens", "long/time/score", "long/memory/score"),
        *(
            "sequence/filter_proba/K4",
            "unforgetting/decode/cycle",
            "tiny/score/long/transitions-K4",
        ),
    ],
)
def test_real_cells_agree_with_their_rivals(name):
    (cell,) = select([name], scale=0.001)
    rivals = [who for who in cell.rivals if who.library in {"fasthmm", "hmmlearn"}]
    row = measure(cell._replace(turns=1), rivals)
    assert list(row) == [who.name for who in (by.OURS, *rivals)]
    assert all(found.cost > 0 for found in row.values())


@pytest.mark.parametrize("treebank", TREEBANKS)
def test_every_format_has_every_sentence(shared_data, treebank):
    counts = {len(written(treebank, "train", format)) for format in ("tokens", "text", "conllu")}
    assert counts == {len(sentences(treebank, "train"))}


def test_the_peak_does_all_its_multiply_adds():
    call = CELLS["grid/fit/short/K64"].job(by.PEAK)
    assert call.run() == 40_000 * 3 * 3 * 64**2


def test_jobs_import_only_names_that_the_manual_shows():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    sources = [ast.parse(path.read_text("utf-8")) for path in ROOT.glob("benchmarks/**/*.py")]
    imports = [
        (node.module, alias.name)
        for source in sources
        for node in ast.walk(source)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fasthmm")
        for alias in node.names
    ]
    assert ("fasthmm.tagging", "tag_files") in imports
    for module, name in imports:
        assert module in manual
        assert re.search(rf"\b{name}\b", manual)
