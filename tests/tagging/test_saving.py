import numpy as np
import pytest

from fasthmm.storage.archive import ModelFileError, write_archive
from fasthmm.tagging import Tagger
from tests.tagging.samples import FIXTURES, french_tagger, sample_tagger

TEXT = "Clara gently folded the sail."


@pytest.mark.parametrize(
    ("kind", "tags", "confidence"),
    [
        ("guesser", "PROPN ADV VERB DET NOUN PUNCT", 0.9456),
        ("add-alpha", "DET NOUN ADP DET NOUN PUNCT", 0.2851),
        ("tables", "N V N V N N", 0.9091),
    ],
)
def test_files_of_format_1_keep_their_meaning(kind, tags, confidence):
    tagger = Tagger.load(FIXTURES / f"{kind}.npz")
    (found,) = tagger.predict_with_confidence(tagger.tokenise(TEXT))
    assert " ".join(tag for tag, _ in found) == tags
    assert found[1][1] == pytest.approx(confidence, abs=1e-3)


def damaged(array):
    """Yield wrong versions of an array."""
    yield array[..., :-1]
    yield array[None]
    yield array.astype(str)
    for value in -1, 0, 10**9, np.nan:
        copy = array.astype(np.int64 if isinstance(value, int) else float)
        copy.flat[-1] = value
        yield copy


@pytest.mark.parametrize("make", [french_tagger, lambda: sample_tagger("add-alpha")])
def test_a_damaged_array_is_refused_or_harmless(tmp_path, make):
    kind, meta, arrays = make().archive()
    refused = 0
    for name, array in arrays.items():
        for wrong in damaged(array) if array.size else ():
            write_archive(tmp_path / "model", kind, meta, arrays | {name: wrong})
            try:
                tagger = Tagger.load(tmp_path / "model")
            except ModelFileError:
                refused += 1
                continue
            (found,) = tagger.predict_with_confidence(tagger.tokenise("Il parle du zorb"))
            assert all(0 <= share <= 1 + 1e-9 for _, share in found)
    assert refused > 4 * len(arrays)


@pytest.mark.parametrize(
    "name", ["lexicon_cells", "pairs_cells", "weight_tags", "states", "groups"]
)
def test_an_index_out_of_range_never_reaches_a_kernel(tmp_path, name):
    kind, meta, arrays = sample_tagger().archive()
    wrong = arrays[name].astype(np.int64)
    wrong.flat[-1] = 300
    write_archive(tmp_path / "model", kind, meta, arrays | {name: wrong})
    with pytest.raises(ModelFileError, match=r"model: corrupt model file .*out of range"):
        Tagger.load(tmp_path / "model")


@pytest.mark.parametrize(
    "change",
    [{"smoothing": "x"}, {"column": 3}, {"values": {"guess_weight": 0}}, {"values": {"x": 1}}],
)
def test_damaged_settings(tmp_path, change):
    kind, meta, arrays = sample_tagger().archive()
    write_archive(tmp_path / "model", kind, meta | change, arrays)
    with pytest.raises(ModelFileError, match="corrupt"):
        Tagger.load(tmp_path / "model")


def test_another_kind_of_model(tmp_path):
    write_archive(tmp_path / "model", "GaussianHMM", {}, {})
    with pytest.raises(ModelFileError, match="not a tagger"):
        Tagger.load(tmp_path / "model")
