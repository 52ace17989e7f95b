"""An on-disk cache for compiled kernels that is safe to edit under, to share and to damage."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numba
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from fasthmm.jit.claims import claimed
from fasthmm.storage.atomic import atomic_write

_IMPORT = re.compile(r"^from (\S+) import (\([^)]*|.*)", re.MULTILINE)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _source(name: str) -> tuple[str, frozenset[str]]:
    """A module's digest, and the modules of ours or of its own folder that it imports."""
    module: Any = sys.modules[name]
    if not module.__file__.endswith(".py"):
        raise OSError(f"{name} has no source")
    # Its loader reads it, since it may be in a zip file.
    text, folder = module.__loader__.get_data(module.__file__), os.path.dirname(module.__file__)
    named = {
        f"{home}.{member}" if f"{home}.{member}" in sys.modules else home
        for home, members in _IMPORT.findall(text.decode())
        for member in re.findall(r"\w+", members)
    }
    files = {other: getattr(sys.modules.get(other), "__file__", None) for other in named}
    return _digest(text), frozenset(
        other
        for other, file in files.items()
        if file and (other.startswith("fasthmm.") or os.path.dirname(file) == folder)
    )


@functools.cache
def _source_stamp(modules: frozenset[str]) -> str:
    """Hash modules, and all that they import in turn."""
    reached = modules.union(*(_source(name)[1] for name in modules))
    if reached != modules:
        return _source_stamp(reached)
    return _digest("".join(sorted(_source(name)[0] for name in modules)).encode())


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

    def claim(self, key: str) -> Path:
        return self._path(key).with_suffix(".claim")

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
        captured = (cell.cell_contents for cell in function.__closure__ or ())
        callees = {value.py_func.__module__ for value in captured if hasattr(value, "py_func")}
        stamp = _source_stamp(frozenset({function.__module__, __name__, *callees}))
        name = f"{Path(function.__globals__['__file__']).stem}-{function.__qualname__}"
        self._cache_file = _Entries(Path(self.cache_path), name, stamp)
        self._claims = contextlib.ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Fetch a kernel, or None to have it compiled. If another process is at that, wait."""
        with contextlib.suppress(Exception):
            # Numba's own method would first import all that compiling needs, which is slow.
            rtsys.initialize(context)
            if (found := self._load_overload(signature, context)) is not None:
                return found
            claim = self._cache_file.claim(self._index_key(signature, context.codegen()))
            self._claims.enter_context(claimed(claim))
            return self._load_overload(signature, context)

    @contextlib.contextmanager
    def releasing(self) -> Iterator[None]:
        """Wrap a compilation, so that a claim that `load_overload` takes ends with it."""
        with global_compiler_lock, self._claims:
            yield

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a kernel. A full disk or a lost folder costs a later compilation, and no more."""
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        build = (numba.__version__, numba.config.BOUNDSCHECK, sys.version)
        return repr((signature, codegen.magic_tuple(), build))
