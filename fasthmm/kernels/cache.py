"""An on-disk cache for compiled kernels that is safe to edit under, to share and to damage."""

import contextlib
import functools
import hashlib
import os
import pickle
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numba
from numba.core import caching
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from fasthmm.storage.atomic import atomic_write


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _source_stamp(folder: str) -> str:
    """Hash a folder's modules. Their loaders read them, since the folder may be in a zip file."""
    finder: Any = pkgutil.get_importer(folder)
    names = sorted(module.name for module in pkgutil.iter_modules([folder]) if not module.ispkg)
    if not names:
        raise OSError(f"the modules in {folder} cannot be listed")
    specs = filter(None, map(finder.find_spec, ["__init__", *names]))
    return _digest(b"".join(spec.loader.get_data(spec.origin) for spec in specs))


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    """Numba's choice of folders, without its demand that the source be a file on the disk."""

    def __init__(self, source: str, folder: str) -> None:
        self._py_file = source
        self._folder = folder

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> Self | None:
        """Return a locator for the first folder that can be written, if there is one."""
        source = function.__globals__["__file__"]
        own = cls.get_suitable_cache_subpath(source)
        folders = [
            numba.config.CACHE_DIR and os.path.join(numba.config.CACHE_DIR, own),
            os.path.join(os.path.dirname(source), "__pycache__"),
            os.path.join(user_cache_dir("numba", appauthor=False), own),
        ]
        for folder in filter(None, folders):
            with contextlib.suppress(OSError):
                locator = cls(source, folder)
                locator.ensure_cache_path()
                return locator
        return None

    def get_cache_path(self) -> str:
        return self._folder

    def get_source_stamp(self) -> str:
        return ""  # `_Entries` has the stamp

    def get_disambiguator(self) -> str:
        return ""


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Entries:
    """One self-contained file for each signature: a checksum, a line break and the kernel.

    Numba's own shared index lets two processes give one file number to different signatures.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder = folder
        self._name = name
        self._stamp = stamp

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}.{self._stamp}.{_digest(key.encode())}.nbc"

    def _checksum(self, key: str, pickled: bytes) -> bytes:
        return _digest(self._path(key).name.encode() + pickled).encode()

    def load(self, key: str) -> Any:
        try:
            checksum, _, pickled = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        # Damaged machine code unpickles well, and then crashes or gives wrong answers.
        return pickle.loads(pickled) if checksum == self._checksum(key, pickled) else None

    def save(self, key: str, compiled: Any) -> None:
        pickled = dumps(compiled)
        with atomic_write(self._path(key), durable=False) as file:
            file.write(self._checksum(key, pickled) + b"\n" + pickled)
        for entry in self._folder.glob(f"{self._name}.*.nbc"):
            if self._stamp not in entry.name:
                entry.unlink(missing_ok=True)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, keyed on all the sources of a kernel, since Numba misses edits to callees."""

    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__globals__["__file__"])
        stamps = _source_stamp(str(source.parent)) + _source_stamp(os.path.dirname(__file__))
        name = f"{source.stem}-{function.__qualname__}"
        self._cache_file = _Entries(Path(self.cache_path), name, _digest(stamps.encode()))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a kernel. A full disk or a lost folder costs a later compilation, and no more."""
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        build = (numba.__version__, numba.config.BOUNDSCHECK, sys.version)
        return repr((signature, codegen.magic_tuple(), build))
