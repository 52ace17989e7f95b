"""Python values as an archive's JSON and arrays.

A value that JSON cannot hold is a one-key object: ``array``, ``sparse``, ``dict``, ``tuple``,
``object``, ``random_state`` or ``generator``. Inside a pickle, ``pickled`` holds anything else.
"""

import sys
from typing import Any

import numpy as np

from fasthmm.arrays import Array, check_sparse, is_sparse
from fasthmm.storage.archive import ModelFileError

#: The classes that an archive may name. Each has `parameters`, which its constructor takes.
CLASSES: dict[str, type] = {}

_SPARSE_PARTS = "data", "indices", "indptr"
_BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"


def stored_name(cls: type) -> str:
    """The name of a class in `CLASSES`. A user's cannot take that of one of ours."""
    return cls.__name__ if cls.__module__.partition(".")[0] == "fasthmm" else f"own {cls.__name__}"


def encoded(name: str, value: Any, arrays: dict[str, Array], pickling: bool = False) -> Any:
    """`value` as JSON. Its arrays are added to `arrays`, under names that begin with `name`."""

    def part(content: Any, suffix: str = "") -> Any:
        return encoded(name + suffix, content, arrays, pickling)

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {"dict": {key: part(item, f".{key}") for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [part(item, f".{place}") for place, item in enumerate(value)]}
    if (key := stored_name(type(value))) in CLASSES:
        # A pickle can import a user's class, which a file must not.
        own = pickling and key != type(value).__name__
        return {"object": [type(value) if own else key, part(value.parameters)]}
    if isinstance(value, np.random.RandomState):
        return {"random_state": part(value.get_state(legacy=False))}
    if isinstance(value, np.random.Generator):
        return {"generator": part(value.bit_generator.state)}
    if is_sparse(value):
        matrix = sys.modules["scipy.sparse"].csr_array(value)
        parts = {key: getattr(matrix, key) for key in _SPARSE_PARTS}
        return {"sparse": part({**parts, "n_columns": matrix.shape[1]})}
    if pickling and not isinstance(value, np.ndarray):
        return {"pickled": value}
    arrays[name] = np.asarray(value)
    return {"array": name}


def decoded(value: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `encoded`."""
    if not isinstance(value, dict):
        return value
    ((form, content),) = value.items()
    if form in ("array", "pickled"):
        return arrays[content] if form == "array" else content
    if form == "dict":
        return {key: decoded(item, arrays) for key, item in content.items()}
    if form == "tuple":
        return tuple(decoded(item, arrays) for item in content)
    if form == "object":
        return _class(content[0])(**decoded(content[1], arrays))
    parts = decoded(content, arrays)
    return _sparse(parts) if form == "sparse" else _random_source(form, parts)


def _class(name: str | type) -> Any:
    if isinstance(name, str) and name not in CLASSES:
        raise ModelFileError(
            f"it needs the class {name.split()[-1]!r}; define or import that first"
        )
    return CLASSES[name] if isinstance(name, str) else name


def _sparse(parts: dict[str, Any]) -> Any:
    from scipy.sparse import csr_array

    if any(parts[part].dtype.kind not in "iu" for part in ("indices", "indptr")):
        raise ValueError("the indices of a sparse matrix are not integers")
    shape = len(parts["indptr"]) - 1, parts["n_columns"]
    matrix = csr_array(tuple(parts[part] for part in _SPARSE_PARTS), shape)
    check_sparse("an array", matrix)
    return matrix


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
