"""Bring what an earlier release stored up to the current format.

Importing fasthmm runs this file, so it imports nothing that is slow.
"""

import sys
import types
from importlib import import_module
from typing import Any

FORMAT_VERSION = 2


class _Discarded:
    """An object that is rebuilt from the others in its pickle."""


# The names in pickles of format 1 that have since moved (to a public name) or gone.
_OLD_MODULES: dict[str, dict[str, Any]] = {
    "emissions.counts": {"Multinomial": _Discarded, "Poisson": _Discarded},
    "estimator.defaults": {"ScaledDefault": type("_Auto", (str,), {})},
    "estimator.queries": {"_ChunkReader": _Discarded},
    "inference.online": {"OnlineFilter": "OnlineFilter"},
}
# The modules whose classes, such as those of the tagger's results, moved together.
_MOVED_MODULES = {
    f"tagging.{module}": f"fasthmm.tagging.{folder}.{module}"
    for folder, modules in {
        "jobs": "evaluation files folders reading sweeps",
        "models": "classic trellis guesser.counts guesser.memory guesser.model guesser.regression "
        "guesser.settings guesser.states",
        "text": "alphabet batch contractions corpus tables tokeniser vocabulary",
    }.items()
    for module in modules.split()
} | {
    "kernels.lattice.layout": "fasthmm.tagging.models.guesser.loops.step_scores",
    "kernels.words.candidates": "fasthmm.tagging.models.guesser.loops.choose_candidates",
    "kernels.words.contractions": "fasthmm.tagging.text.loops.expand_contractions",
    "kernels.words.features": "fasthmm.tagging.text.lexicon",
}


class _OldModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        old = self.__name__.removeprefix("fasthmm.")
        if old in _MOVED_MODULES and name[0].isupper():
            return getattr(import_module(_MOVED_MODULES[old]), name)
        found = _OLD_MODULES.get(old, {}).get(name)
        if found is None:
            raise AttributeError(name)
        return getattr(import_module("fasthmm"), found) if isinstance(found, str) else found


def register_old_modules() -> None:
    """Let `pickle` import the modules that are gone."""
    for old in _OLD_MODULES | _MOVED_MODULES:
        sys.modules[f"fasthmm.{old}"] = _OldModule(f"fasthmm.{old}")


def refusal(version: int) -> str | None:
    """Why data of this format cannot be read, if it cannot."""
    if version <= FORMAT_VERSION:
        return None
    return (
        f"it has format version {version}, and this fasthmm reads up to version {FORMAT_VERSION}: "
        "upgrade fasthmm"
    )


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    """An object's `state` for a pickle, with the format's version."""
    return {**state, "_format": FORMAT_VERSION}


def unstamped(state: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The version of a pickled state, and the state without it."""
    state = dict(state)
    version = state.pop("_format", 1)
    if reason := refusal(version):
        raise ValueError(f"the pickle: {reason}")
    return version, state


def _found_zeros(init_params: str, n_iterations: int) -> dict[str, int]:
    """Format 1 did not say which zeros a fit found: take all those of what it initialised."""
    return dict.fromkeys(init_params if n_iterations else "", sys.maxsize)


def archive_meta(version: int, kind: str, meta: dict[str, Any]) -> dict[str, Any]:
    """An archive's settings."""
    if version == 1 and kind == "hmm":
        arguments, n_iterations = meta["arguments"]["dict"], meta["monitor"]["dict"]["iter"]
        arguments |= {k: "auto" for k, v in arguments.items() if type(v) is dict and "default" in v}
        zeros = _found_zeros(arguments["init_params"], n_iterations)
        meta["fitted"]["dict"].setdefault("_estimated_zeros_", {"dict": zeros})
    return meta


def estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled estimator's attributes."""
    version, state = unstamped(state)
    if version == 1:
        auto = _OLD_MODULES["estimator.defaults"]["ScaledDefault"]
        state |= {name: "auto" for name, value in state.items() if type(value) is auto}
        state.pop("_shrinkage", None)
        for name, told in state.pop("_told_monitor", {}).items():
            if state[name] != told:
                setattr(state["monitor_"], name, state[name])
        n_iterations = getattr(state.get("monitor_"), "iter", 0)
        zeros = _found_zeros(state.get("init_params", ""), n_iterations)
        state.setdefault("_estimated_zeros_", zeros)
    return state


def chain_state(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled chain's `P` and `states`, and whatever else it had been given."""
    version, state = unstamped(state)
    if version == 1:
        state["P"], state["states"] = state.pop("_rows"), state.pop("_states").names
    return state


def stream_state(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled stream's `model`, `lag`, `n_seen`, `window` and `strict`."""
    version, state = unstamped(state)
    if version == 1:
        model = import_module("fasthmm").HMM.from_estimator(state["_read"]._model)
        return {**state, "model": model, "window": state["_state"], "strict": True}
    return state
