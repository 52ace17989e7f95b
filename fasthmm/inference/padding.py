"""A padded batch, (B, T, ...) with a length for each sequence, as one row a step and back."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array
from fasthmm.inference import checks


class Padding:
    """Which places of a batch of `shape` (B, T) are steps. Without `lengths` (B,), all are.

    Attributes
    ----------
    lengths : ndarray of shape (B,)
    """

    def __init__(self, shape: tuple[int, ...], lengths: Any) -> None:
        self.shape = n_sequences, n_places = shape[0], shape[1]
        self._packed: set[str] = set()
        if lengths is None:
            sizes = np.full(n_sequences, n_places)
        else:
            sizes = checks.integer_vector("lengths", np.atleast_1d(lengths))
        if len(sizes) != n_sequences:
            raise ValueError(
                f"lengths has {len(sizes)} entries, but the padded batch has {n_sequences} "
                "sequences along its first axis"
            )
        rule = f"a length runs from 0 to the {n_places} steps along the padded batch's second axis"
        checks.refuse_where("lengths", sizes, (sizes < 0) | (sizes > n_places), rule)
        self.lengths = sizes.astype(np.int64)
        self._steps = np.arange(n_places) < self.lengths[:, np.newaxis]
        self._full = bool(self._steps.all())

    def packed(self, name: str, values: Any, n_axes: int) -> Array:
        """The steps (n, ...) of the argument `name`, which has `n_axes` after (B, T)."""
        array = values if np.ma.isMaskedArray(values) else checks.real_array(name, values)
        if array.shape[:2] != self.shape or array.ndim != 2 + n_axes:
            wanted = ", ".join([*map(str, self.shape), *"K" * n_axes])
            raise ValueError(
                f"{name} must have the shape ({wanted}) of the padded batch, not {array.shape}"
            )
        if not n_axes and array.dtype.kind == "f" and array.size:
            raise ValueError(f"{name} must hold integers, not {array.dtype}")
        self._packed.add(name)
        if self._full and array.flags.c_contiguous:
            return array.reshape(self._steps.size, *array.shape[2:])
        return array[self._steps]

    def places(self) -> tuple[Array, ...]:
        """Each step's sequence, and its place there; both (n,)."""
        return self._steps.nonzero()

    def padded(self, steps: Array, fill: float, out: Array | None = None) -> Array:
        """The `steps` (n, ...) as (B, T, ...), with `fill` as padding."""
        shape = (*self.shape, *steps.shape[1:])
        if out is None and self._full:
            return steps.reshape(shape)
        out = np.empty(shape, steps.dtype) if out is None else out
        out.fill(fill)
        with np.errstate(under="ignore"):
            out[self._steps] = steps
        return out

    def placed(self, error: checks.PlacedError) -> checks.PlacedError:
        """The same error, which if it is about a packed step names its place in the batch."""
        if error.name not in self._packed:
            return error
        step, *rest = error.index
        where = [int(places[step]) for places in self.places()]
        return checks.PlacedError(error.name, (*where, *rest), error.complaint)
