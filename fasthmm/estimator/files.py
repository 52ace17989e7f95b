"""An estimator in a model file.

The header names the class, and maps each constructor argument and fitted attribute to its value.
A value that JSON cannot hold is a one-key object: ``array``, ``sparse``, ``dict``, ``default``,
``random_state`` or ``generator``.
"""

import os
import sys
from typing import Any, Self

import numpy as np

from fasthmm.arrays import Array, check_sparse
from fasthmm.estimator.core import Core
from fasthmm.estimator.defaults import ScaledDefault, upgrade
from fasthmm.estimator.fitting import Fitting
from fasthmm.inference.checks import is_sparse
from fasthmm.storage.archive import Archive, ModelFileError, read_archive, write_archive
from fasthmm.storage.atomic import StrPath

KIND = "hmm"

_MONITOR_FIELDS = "tol", "n_iter", "verbose", "iter", "stop_reason"
_SPARSE_PARTS = "data", "indices", "indptr"
_BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"


def _encoded(name: str, value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {"dict": {k: _encoded(f"{name}.{k}", v, arrays) for k, v in value.items()}}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encoded(name, value.get_state(legacy=False), arrays)}
    if isinstance(value, np.random.Generator):
        return {"generator": _encoded(name, value.bit_generator.state, arrays)}
    if is_sparse(value):
        matrix = sys.modules["scipy.sparse"].csr_array(value)
        parts = {part: getattr(matrix, part) for part in _SPARSE_PARTS}
        return {"sparse": _encoded(name, {**parts, "n_columns": matrix.shape[1]}, arrays)}
    arrays[name] = np.asarray(value, str if name == "fitted.feature_names_in_" else None)
    return {"array": name}


def _decoded(value: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(value, dict):
        return value
    ((form, content),) = value.items()
    if form == "default":
        return ScaledDefault(content)
    if form == "array":
        return arrays[content]
    if form == "dict":
        return {key: _decoded(item, arrays) for key, item in content.items()}
    parts = _decoded(content, arrays)
    if form == "sparse":
        from scipy.sparse import csr_array

        if any(parts[part].dtype.kind not in "iu" for part in ("indices", "indptr")):
            raise ValueError("the indices of a sparse matrix are not integers")
        shape = len(parts["indptr"]) - 1, parts["n_columns"]
        matrix = csr_array(tuple(parts[part] for part in _SPARSE_PARTS), shape)
        check_sparse("an array", matrix)
        return matrix
    return _random_source(form, parts)


def _random_source(form: str, state: dict[str, Any]) -> Any:
    # NumPy takes the positions into its buffers on trust.
    positions = (state["state"].get("pos", 0), 624), (state.get("buffer_pos", 0), 4)
    if state["bit_generator"] not in _BIT_GENERATORS or not all(0 <= p <= n for p, n in positions):
        raise ValueError("its random state is malformed")
    bits = getattr(np.random, state["bit_generator"])()
    if form == "generator":
        bits.state = state
        return np.random.Generator(bits)
    stream = np.random.RandomState(bits)
    stream.set_state(state)
    return stream


def _is_fitted_name(name: str) -> bool:
    return name == "n_features" or (name.endswith("_") and not name.endswith(("__", "monitor_")))


def _estimators(cls: type) -> list[type[Core]]:
    return [base for base in cls.__mro__ if issubclass(base, Core)]


class Files(Fitting):
    """Saving and loading."""

    def save(self, path: StrPath) -> None:
        """Write the model to `path`, atomically and with no pickle. `fasthmm.load` reads it."""
        self._checked_parameters()
        self._tell_monitor()
        # A property's storage goes under the property's name, so that loading runs its checks.
        fitted = {
            name[1:] if isinstance(getattr(type(self), name[1:], None), property) else name: value
            for name, value in vars(self).items()
            if _is_fitted_name(name)
        }
        monitor = {name: getattr(self.monitor_, name, None) for name in _MONITOR_FIELDS}
        names = {name for base in _estimators(type(self)) for name in base._get_param_names()}
        sections = {
            "arguments": {name: vars(self)[name] for name in sorted(names & vars(self).keys())},
            "fitted": fitted,
            "monitor": {**monitor, "history": np.array(self.monitor_.history)},
            "stream": self._stream and dict(zip(("seed", "source"), self._stream, strict=True)),
        }
        arrays: dict[str, Array] = {}
        meta = {name: _encoded(name, section, arrays) for name, section in sections.items()}
        write_archive(path, KIND, {"class": type(self).__name__, **meta}, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a model of this class. For the built-in classes, `fasthmm.load` does as well.

        Raises
        ------
        ModelFileError
            If the file is corrupt, of another class or of a newer format.
        """
        return cls._from_archive(read_archive(path), path)

    @classmethod
    def _from_archive(cls, archive: Archive, path: StrPath) -> Self:
        kind, meta, arrays = archive
        if kind != KIND or meta.get("class") != cls.__name__:
            held = meta.get("class") if kind == KIND else kind
            raise ModelFileError(f"{os.fspath(path)}: it holds a {held!r}, not a {cls.__name__!r}")
        try:
            arguments = _decoded(meta["arguments"], arrays)
            model = cls(**{name: arguments.pop(name) for name in cls._get_param_names()})
            # What is left went to a base class through a subclass's own constructor.
            model.__dict__.update(
                (name, arguments[name]) for name in arguments.keys() & vars(model)
            )
            if stream := _decoded(meta["stream"], arrays):
                model._stream = stream["seed"], stream["source"]
            model._tell_monitor()
            for name, value in _decoded(meta["fitted"], arrays).items():
                if not _is_fitted_name(name):
                    raise ValueError(f"{name!r} is not a fitted attribute")
                setattr(model, name, value)
            monitor = _decoded(meta["monitor"], arrays)
            model.monitor_.history.extend(monitor["history"].tolist())
            for name in _MONITOR_FIELDS:
                setattr(model.monitor_, name, monitor[name])
            upgrade(model)
            model._checked_parameters()
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise ModelFileError(f"{os.fspath(path)}: corrupt model file ({error})") from error
        return model
