import bz2
import gzip
import lzma
import random

import pytest

from fasthmm.tagging import FormatError, Reading
from fasthmm.tagging.formats import compression, streams

DOG, CAT = b"The dog barks.\n", b"The cat sleeps.\n"
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": compression.COMPRESSORS[".zst"],
}


@pytest.fixture(params=COMPRESSORS)
def suffix(request):
    return request.param


@pytest.fixture
def pack(suffix):
    return COMPRESSORS[suffix]


@pytest.fixture
def chunks(suffix, tmp_path):
    def read(packed):
        (path := tmp_path / f"a.{suffix}").write_bytes(packed)
        return list(streams.read_chunks(str(path), Reading()))

    return read


@pytest.mark.parametrize("read_bytes", [1, 7, 1 << 14])
@pytest.mark.parametrize("zeros", [0, 1, 4, 40_000])
def test_every_stream_is_read(pack, chunks, zeros, read_bytes, monkeypatch):
    monkeypatch.setattr(compression, "_READ_BYTES", read_bytes)
    parts = [b"", DOG, b"", CAT]
    assert chunks(b"".join(pack(part) + bytes(zeros) for part in parts)) == [DOG + CAT]


def test_chunks_stay_bounded_however_well_the_text_packs(pack, chunks):
    text = bytes(3 * streams.CHUNK_BYTES) + random.Random(0).randbytes(50_000)
    found = chunks(pack(text))
    assert b"".join(found) == text
    assert max(map(len, found)) == streams.CHUNK_BYTES


def test_damage_to_any_byte_is_refused_or_harmless(pack, chunks):
    whole, outcomes = pack(DOG) + pack(CAT), set()
    for place, byte in enumerate(whole):
        for other in 0, byte ^ 1, byte ^ 0x80:
            try:
                outcomes.add(b"".join(chunks(whole[:place] + bytes([other]) + whole[place + 1 :])))
            except FormatError:
                outcomes.add("refused")
    assert outcomes == {"refused", DOG + CAT}


def test_a_cut_within_a_stream_is_refused(pack, chunks):
    whole = pack(DOG) + pack(CAT)
    for end in set(range(len(whole))) - {len(pack(DOG))}:
        with pytest.raises(ValueError, match=r"cannot read on|no bytes"):
            chunks(whole[:end])


@pytest.mark.parametrize("tail", [b"x", CAT, bytes(8) + CAT])
def test_text_after_the_last_stream_is_refused(pack, chunks, tail):
    with pytest.raises(FormatError, match="cannot read on"):
        chunks(pack(DOG) + tail)
