import gzip
import os

import pytest

from fasthmm.tagging import FormatError, Reading, Writing, tag_into_folder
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
