import numpy as np

from fasthmm.tagging import buffers


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    first = buffers.empty((2, 50_000), np.int64)
    address, view = first.ctypes.data, first[1, 10:].view(np.uint8).data
    del first
    other = buffers.empty(100_000)
    assert other.ctypes.data != address
    del view
    assert buffers.empty(100_000).ctypes.data == address


def test_a_read_only_array_leaves_writable_memory():
    data = buffers.joined(b"a" * 100_000, b"b")
    assert data.tobytes() == b"a" * 100_000 + b"b"
    assert not data.flags.writeable
    del data
    assert buffers.empty(100_001, np.uint8).flags.writeable
