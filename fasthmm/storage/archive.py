"""The model file: a versioned ``.npz`` of plain arrays and one JSON header, with no pickle."""

import contextlib
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fasthmm.arrays import Array
from fasthmm.storage.atomic import StrPath, atomic_write
from fasthmm.storage.migrations import FORMAT_VERSION, archive_meta, refusal

MAX_MODEL_BYTES = 1 << 30
MAX_ARRAYS = 1000

_HEADER = "fasthmm"
_MAX_HEADER_BYTES = 1 << 24
_PLAIN_DTYPES = "biufUS"


class ModelFileError(ValueError):
    """A model file is corrupt, too large, too new, or not a model file at all."""


class Archive(NamedTuple):
    """The content of a model file.

    Attributes
    ----------
    kind : str
        What sort of model it holds.
    meta : dict
        Its settings, as JSON values.
    arrays : dict of str to ndarray
        Its parameters.
    """

    kind: str
    meta: dict[str, Any]
    arrays: dict[str, Array]


def write_archive(
    path: StrPath, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write a model file atomically, at exactly `path`. Equal models give equal bytes.

    Parameters
    ----------
    path : str or path
    kind : str
        What sort of model this is.
    meta : mapping
        Anything that JSON can hold.
    arrays : mapping of str to ndarray
        Arrays of numbers, booleans or strings.
    """
    header = json.dumps({"version": FORMAT_VERSION, "kind": kind, "meta": meta}).encode()
    members = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    members[_HEADER] = np.frombuffer(header, np.uint8)
    for name, array in members.items():
        if array.dtype.kind not in _PLAIN_DTYPES:
            raise TypeError(f"cannot save {name}: its dtype, {array.dtype}, would need a pickle")
    # Each member's own header counts towards the limit when the file is read.
    size = sum(array.nbytes + 1024 for array in members.values())
    if size > MAX_MODEL_BYTES or len(members) > MAX_ARRAYS or len(header) > _MAX_HEADER_BYTES:
        raise ModelFileError(f"{os.fspath(path)}: {_too_large(size)}")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as bundle:
        for name, array in members.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with bundle.open(entry, "w") as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_archive(path: StrPath) -> Archive:
    """Read a model file, checking every size before anything is allocated.

    Raises
    ------
    ModelFileError
        If the file is corrupt, foreign, of a newer format or over `MAX_MODEL_BYTES` unpacked.
    """
    with open(path, "rb") as file, blaming(os.fspath(path)):
        if file.read(2) != b"PK":
            raise ModelFileError("not a fasthmm model file")
        with zipfile.ZipFile(file) as bundle:
            return _read_bundle(bundle)


def current(version: int, kind: str, meta: dict[str, Any], arrays: dict[str, Array]) -> Archive:
    """Content of any format up to this release's, in the current one."""
    if reason := refusal(version):
        raise ModelFileError(reason)
    return Archive(kind, archive_meta(version, kind, meta), arrays)


@contextlib.contextmanager
def blaming(source: str) -> Iterator[None]:
    """Report whatever goes wrong as a fault of the file `source`."""
    try:
        yield
    except ModelFileError as error:
        raise ModelFileError(f"{source}: {error}") from None
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own
        raise ModelFileError(f"{source}: corrupt model file ({error})") from error


def _too_large(size: int) -> str:
    return (
        f"the model is too large ({size:,} bytes unpacked); the limits are {MAX_MODEL_BYTES:,} "
        f"bytes and {MAX_ARRAYS:,} arrays, with {_MAX_HEADER_BYTES:,} bytes of settings"
    )


def _read_bundle(bundle: zipfile.ZipFile) -> Archive:
    entries = {entry.filename.removesuffix(".npy"): entry for entry in bundle.infolist()}
    if _HEADER not in entries:
        raise ModelFileError("not a fasthmm model file")
    size = sum(entry.file_size for entry in entries.values())
    header_entry = entries.pop(_HEADER)
    if (
        size > MAX_MODEL_BYTES
        or len(entries) >= MAX_ARRAYS
        or header_entry.file_size > _MAX_HEADER_BYTES + 1024
    ):
        raise ModelFileError(_too_large(size))
    header = json.loads(_read_array(bundle, header_entry).tobytes())
    if not (isinstance(header["kind"], str) and isinstance(header["meta"], dict)):
        raise ValueError("its header is malformed")
    arrays = {name: _read_array(bundle, entry) for name, entry in entries.items()}
    return current(header["version"], header["kind"], header["meta"], arrays)


def _read_array(bundle: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    # zipfile bounds what it unpacks in one read for these two methods alone.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{entry.filename} is packed by an unknown method")
    with bundle.open(entry) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{entry.filename} has an unknown layout")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in _PLAIN_DTYPES or not dtype.itemsize:
            raise ValueError(f"{entry.filename} holds {dtype}, not plain data")
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"{entry.filename} is not of the size that its header states")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
