"""An estimator in a model file: its class's name, its arguments and its fitted attributes."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array
from fasthmm.storage.archive import Archive, ModelFileError, blaming
from fasthmm.storage.values import decoded, encoded

KIND = "hmm"
_MONITOR_FIELDS = "tol", "n_iter", "verbose", "iter", "stop_reason"


def _is_fitted_name(name: str) -> bool:
    return name == "n_features" or (name.endswith("_") and not name.endswith(("__", "monitor_")))


def to_archive(estimator: Any) -> Archive:
    """What `save` writes."""
    cls, attributes, stream = estimator.__class__, vars(estimator), estimator._continued_stream()
    # A property's storage goes under the property's name, so that loading runs its checks.
    fitted = {
        name[1:] if isinstance(getattr(cls, name[1:], None), property) else name: value
        for name, value in attributes.items()
        if _is_fitted_name(name)
    }
    if "feature_names_in_" in fitted:
        fitted["feature_names_in_"] = np.array(fitted["feature_names_in_"], str)
    monitor = {name: getattr(estimator.monitor_, name, None) for name in _MONITOR_FIELDS}
    names = {
        n for base in cls.__mro__ if hasattr(base, "_letters") for n in base._get_param_names()
    }
    sections = {
        "arguments": {name: attributes[name] for name in sorted(names & attributes.keys())},
        "fitted": fitted,
        "monitor": {**monitor, "history": np.array(estimator.monitor_.history)},
        "stream": stream and {"seed": stream[0], "source": stream[1]},
    }
    arrays: dict[str, Array] = {}
    meta = {name: encoded(name, section, arrays) for name, section in sections.items()}
    return Archive(KIND, {"class": cls.__name__, **meta}, arrays)


def from_archive(cls: Any, archive: Archive, source: str) -> Any:
    """The checked estimator of the class `cls` that an archive holds."""
    kind, meta, arrays = archive
    with blaming(source):
        if kind != KIND or meta.get("class") != cls.__name__:
            held = meta.get("class") if kind == KIND else kind
            raise ModelFileError(f"it holds a {held!r}, not a {cls.__name__!r}")
        arguments = decoded(meta["arguments"], arrays)
        estimator = cls(**{name: arguments.pop(name) for name in cls._get_param_names()})
        # What is left went to a base class through a subclass's own constructor.
        vars(estimator).update(
            (name, arguments[name]) for name in arguments.keys() & vars(estimator)
        )
        if stream := decoded(meta["stream"], arrays):
            estimator._stream = stream["seed"], stream["source"]
        for name, value in decoded(meta["fitted"], arrays).items():
            if not _is_fitted_name(name):
                raise ValueError(f"{name!r} is not a fitted attribute")
            setattr(estimator, name, value)
        monitor = decoded(meta["monitor"], arrays)
        estimator.monitor_.history.extend(monitor["history"].tolist())
        for name in _MONITOR_FIELDS:
            setattr(estimator.monitor_, name, monitor[name])
        estimator._model()
    return estimator
