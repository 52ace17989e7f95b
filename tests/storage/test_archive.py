import io
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

from fasthmm.storage import archive, migrations
from fasthmm.storage.archive import ModelFileError, read_archive, write_archive

ARRAYS = {"table": np.arange(6.0).reshape(2, 3).T, "names": np.array(["a", "é"]), "x": np.int8(3)}


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model"
    write_archive(path, "toy", {"tol": float("-inf")}, ARRAYS)
    return path


def add_member(path, content):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("extra.npy", content)


def test_round_trip_at_exactly_the_given_path(saved):
    kind, meta, arrays = read_archive(saved)
    assert (kind, meta, arrays.keys()) == ("toy", {"tol": float("-inf")}, ARRAYS.keys())
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    with np.load(saved, allow_pickle=False) as plain:
        np.testing.assert_array_equal(plain["table"], ARRAYS["table"])


def test_objects_are_neither_written_nor_read(saved):
    objects = np.array([{}], dtype=object)
    with pytest.raises(TypeError, match="pickle"):
        write_archive(saved, "toy", {}, {"a": objects})
    np.save(buffer := io.BytesIO(), objects)
    add_member(saved, buffer.getvalue())
    with pytest.raises(ModelFileError, match="not plain data"):
        read_archive(saved)


def test_foreign_files(tmp_path):
    np.savez(tmp_path / "other.npz", a=[1])
    (tmp_path / "text").write_text("the/DET")
    for name in ("other.npz", "text"):
        with pytest.raises(ModelFileError, match=f"{name}: not a fasthmm model file"):
            read_archive(tmp_path / name)


def test_a_newer_format(saved, monkeypatch):
    monkeypatch.setattr(migrations, "FORMAT_VERSION", 1)
    with pytest.raises(ModelFileError, match=r"version 2.*upgrade"):
        read_archive(saved)


def test_a_header_that_lies_about_its_size(saved):
    buffer = io.BytesIO()
    npy.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    add_member(saved, buffer.getvalue())
    with pytest.raises(ModelFileError, match="size that its header states"):
        read_archive(saved)


def test_the_size_limit_holds_both_ways(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 10**5)
    with pytest.raises(ModelFileError, match="too large"):
        write_archive(saved, "toy", {}, {"a": np.zeros(10**5)})
    add_member(saved, bytes(10**6))
    with pytest.raises(ModelFileError, match="too large"):
        read_archive(saved)


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole = saved.read_bytes()
    for place in range(0, len(whole), 3):
        saved.write_bytes(whole[:place])
        with pytest.raises(ModelFileError):
            read_archive(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            arrays = read_archive(saved).arrays
        except ModelFileError:
            continue
        np.testing.assert_array_equal(arrays["table"], ARRAYS["table"])
