"""An on-disk cache for compiled kernels that is safe to edit under and to fill concurrently."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def source_stamp(folder: Path) -> str:
    """Hash the sources that a kernel in `folder` can be built from."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return _digest(b"".join(source.read_bytes() for source in sources))


class _Entries:
    """One self-contained file for each signature.

    Numba's own shared index lets two processes give one file number to different signatures.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder = folder
        self._name = name
        self._stamp = stamp

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}.{self._stamp}.{_digest(key.encode())}.nbc"

    def load(self, key: str) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: str, compiled: Any) -> None:
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        # A full disk costs a later compilation, not this result.
        with contextlib.suppress(OSError):
            try:
                draft.write_bytes(dumps(compiled))
                os.replace(draft, self._path(key))
            finally:
                draft.unlink(missing_ok=True)
            for entry in self._folder.glob(f"{self._name}.*.nbc"):
                if self._stamp not in entry.name:
                    entry.unlink(missing_ok=True)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, keyed on all the sources of a kernel, since Numba misses edits to callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        name = f"{source.stem}-{function.__qualname__}"
        self._cache_file = _Entries(Path(self.cache_path), name, source_stamp(source.parent))

    def _index_key(self, signature: Any, codegen: Any) -> str:
        build = (numba.__version__, numba.config.BOUNDSCHECK, sys.version)
        return repr((signature, codegen.magic_tuple(), build))
