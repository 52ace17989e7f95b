import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fasthmm.tagging import FormatError, Reading, Tagger, Writing, tag_into_folder
from fasthmm.tagging.jobs import folders
from tests.tagging.samples import conllu, sample_tagger


@pytest.fixture
def inputs(tmp_path):
    files = {
        "a.txt": b"The fish swim.",
        "b.tokens.gz": gzip.compress(b"We fish .\n" * 500),
        "c.conllu": conllu("1 We _").encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return [tmp_path / name for name in files]


def run(inputs, tagger=None, **options):
    report = tag_into_folder(tagger or sample_tagger(), inputs, inputs[0].parent / "out", **options)
    return [path.name for path in report.written]


def test_each_input_gets_an_output(inputs, tmp_path):
    assert run(inputs, n_jobs=2) == ["a.txt", "b.txt.gz", "c.conllu"]
    assert (tmp_path / "out/a.txt").read_text() == "The/DET fish/NOUN swim/VERB ./PUNCT\n"
    assert (
        gzip.decompress((tmp_path / "out/b.txt.gz").read_bytes())
        == b"We/PRON fish/VERB ./PUNCT\n" * 500
    )
    assert run(inputs, writing=Writing("vertical")) == ["a.vert", "b.vert.gz", "c.vert"]


def test_a_rerun_does_only_what_changed(inputs, tmp_path):
    everything = run(inputs)
    assert run(inputs, n_jobs=1) == []
    before = inputs[0].stat()
    inputs[0].write_bytes(b"The fish walk.")
    os.utime(inputs[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(inputs) == ["a.txt"]
    (tmp_path / "out/a.txt").write_text("cut sh")
    (tmp_path / "out/c.conllu").unlink()
    with pytest.warns(UserWarning, match="is kept as"):
        assert run(inputs) == ["a.txt", "c.conllu"]
    assert run(inputs, reading=Reading(separator="_")) == everything
    assert run(inputs) == everything
    assert run(inputs, sample_tagger().resmoothed(guess_weight=1)) == everything


def test_a_failed_run_resumes(inputs):
    inputs[1].write_bytes(b"not gzip at all, and the largest of the three")
    with pytest.raises(FormatError, match=r"b\.tokens\.gz"):
        run(inputs, n_jobs=1)
    inputs[1].write_bytes(gzip.compress(b"fish"))
    assert run(inputs) == ["b.txt.gz"]


def test_what_is_refused_before_any_work(inputs, tmp_path):
    (tmp_path / "a.tok").write_text("fish")
    with pytest.raises(ValueError, match=r"a\.txt and .*a\.tok would both be written"):
        run([*inputs, tmp_path / "a.tok"])
    with pytest.raises(FileNotFoundError):
        run([*inputs, tmp_path / "missing"])
    with pytest.raises(ValueError, match="regular files"):
        run([*inputs, "-"])
    with pytest.raises(ValueError, match="would overwrite"):
        tag_into_folder(sample_tagger(), inputs, tmp_path)
    assert len(list(tmp_path.iterdir())) == 4


TAGGED = "The/DET fish/NOUN swim/VERB ./PUNCT\n"
TESTS = Path(__file__).parents[1]


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("name", ["a.txt", "b.txt.gz"])
def test_a_file_that_we_did_not_write_is_refused(inputs, tmp_path, name, used_before):
    (out := tmp_path / "out").mkdir()
    if used_before:
        run(inputs[2:])
    (out / name).write_text("my only copy")
    before = files_in(out)
    with pytest.raises(FileExistsError, match=f"{name} exists, and fasthmm has no record"):
        run(inputs)
    assert files_in(out) == before


def test_a_file_that_appears_during_the_run_is_kept(inputs, tmp_path, monkeypatch):
    def meanwhile(*arguments, tag_files=folders.tag_files):
        (tmp_path / "out/a.txt").write_text("my only copy")
        return tag_files(*arguments)

    monkeypatch.setattr(folders, "tag_files", meanwhile)
    with pytest.raises(FileExistsError):
        run(inputs[:1])
    assert files_in(tmp_path / "out") == {"a.txt": b"my only copy"}


@pytest.mark.parametrize(("text", "deleted"), [("The fish walk.", False), ("We fish.", True)])
def test_the_output_of_another_input_is_refused(inputs, tmp_path, text, deleted):
    run(inputs)
    if deleted:
        inputs[0].unlink()
    (tmp_path / "a.tok").write_text(text)
    with pytest.raises(FileExistsError, match=r"is the output of .*a\.txt, and .*a\.tok would"):
        run([tmp_path / "a.tok"])
    assert (tmp_path / "out/a.txt").read_text() == TAGGED


def test_every_edit_of_an_output_is_kept(inputs, tmp_path):
    run(inputs)
    for edit in "first", "second":
        (tmp_path / "out/a.txt").write_text(edit)
        with pytest.warns(UserWarning, match=r"kept as .*a\.txt\.~\d~"):
            run(inputs)
    found = [path.read_text() for path in sorted(tmp_path.glob("out/a.*"))]
    assert found == [TAGGED, "first", "second"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_an_output_that_lost_its_record_is_recognised(inputs, tmp_path, damage):
    everything = run(inputs)
    damage(tmp_path / "out/.fasthmm/a.txt")
    assert (run(inputs), run(inputs)) == (["a.txt"], [])
    assert sorted(os.listdir(tmp_path / "out")) == [".fasthmm", *everything]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_may_be_moved_or_copied(inputs, tmp_path, tmp_path_factory, carry):
    everything = run(inputs)
    carry(tmp_path, there := tmp_path_factory.mktemp("there") / "project")
    carried = [there / path.name for path in inputs]
    assert (run(carried), run(carried)) == (everything, [])
    assert sorted(os.listdir(there / "out")) == [".fasthmm", *everything]


KILLED = """
import os, sys
from fasthmm.tagging import Tagger, tag_into_folder
left, replace = int(sys.argv[1]), os.replace
def replace_or_die(draft, target):
    global left
    if os.path.basename(target) == "a.txt" and (left := left - 1) < 0:
        os._exit(9)
    replace(draft, target)
os.replace = replace_or_die
tag_into_folder(Tagger.load("model"), "a.txt", "out")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs locks")
@pytest.mark.parametrize("renames", range(3))
def test_a_run_killed_at_any_rename_resumes_and_leaves_no_draft(inputs, tmp_path, renames):
    sample_tagger().save(tmp_path / "model")
    killed = subprocess.run([sys.executable, "-c", KILLED, str(renames)], cwd=tmp_path)
    assert killed.returncode == 9
    assert run(inputs[:1]) == ["a.txt"]
    assert [path.name for path in (tmp_path / "out").rglob("*")] == [".fasthmm", "a.txt", "a.txt"]


@pytest.mark.skipif(os.name != "posix", reason="needs locks")
def test_a_folder_written_by_0_1_0_resumes(tmp_path):
    shutil.copytree(TESTS / "tagging/fixtures/folder-0.1.0", tmp_path, dirs_exist_ok=True)
    out, inputs = tmp_path / "out", sorted(tmp_path.glob("?.*"))
    # A copy has other paths and times, so the records are given those, and nothing else.
    for record in (out / ".fasthmm").iterdir():
        facts = json.loads(record.read_text())
        source = tmp_path / Path(facts["input"][0]).name
        facts["input"][0] = str(source)
        facts["input"][2:] = source.stat().st_mtime_ns, source.stat().st_ctime_ns
        facts["output"][1] = (out / record.name).stat().st_mtime_ns
        record.write_text(json.dumps(facts, indent=1))
    before = files_in(out)
    (out / ".a.txt.0123abcd-0123456789ab.tmp").touch()
    (out / ".fasthmm/.parts-1f").mkdir()
    (out / ".fasthmm/.parts-1f/piece").touch()
    tagger = Tagger.load(TESTS / "storage/released/tagger.npz")
    assert run(inputs, tagger) == []
    assert files_in(out) == before
    inputs[0].write_text("We fish.")
    assert run(inputs, tagger) == ["a.txt"]
    assert files_in(out).keys() == before.keys()


def test_a_tree_is_mirrored_and_resumes(tmp_path):
    root, out = tmp_path / "corpus", tmp_path / "corpus" / "tagged"
    names = ["a.txt", "may/a.txt", "may/week/b.jsonl", ".git/config", "may/_SUCCESS", "logo.png"]
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text('{"text": "We"}' if "json" in name else "The fish swim.")
    with pytest.warns(UserWarning, match=r"passed over .*logo\.png:"):
        report = tag_into_folder(sample_tagger(), root, out, n_jobs=2)
    assert report.written == [out / name for name in names[:3]]
    assert (out / "may/a.txt").read_text() == TAGGED
    assert json.loads((out / names[2]).read_text())["tags"] == ["PRON"]
    (root / "logo.png").unlink()
    (root / "may/a.txt").write_text("We")
    assert tag_into_folder(sample_tagger(), root, out).written == [out / "may/a.txt"]
    with pytest.raises(ValueError, match="among their inputs"):
        tag_into_folder(sample_tagger(), root, root)
