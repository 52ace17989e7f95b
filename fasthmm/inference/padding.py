"""A padded batch, (B, T, ...) with a length for each sequence, as one row a step and back."""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, GivenLogs
from fasthmm.inference.scratch import counting, scratch
from fasthmm.kernels.recursions.padded import fill_places, gather_logs, largest_at, scatter_steps
from fasthmm.kernels.recursions.scans import all_below


class Padding:
    """Which places of a batch of `shape` (B, T) are steps. Without `lengths` (B,), all are.

    Attributes
    ----------
    lengths : ndarray of shape (B,)
    n_steps : int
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
        self.lengths = frozen(sizes, np.int64)
        if not all_below(self.lengths, n_places + 1):
            rule = f"a length runs from 0 to the {n_places} steps along the batch's second axis"
            checks.refuse_where("lengths", sizes, (sizes < 0) | (sizes > n_places), rule)
        self.n_steps = int(self.lengths.sum())
        self._full = self.n_steps == n_sequences * n_places

    @functools.cached_property
    def _steps(self) -> Bools:
        return counting(self.shape[1]) < self.lengths[:, np.newaxis]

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
        where = np.argwhere(self._steps)[step].tolist()
        return checks.PlacedError(error.name, (*where, *rest), error.complaint)


class PaddedLogs(Evidence):
    """The argument `name`, (B, T, K), checked and read where it lies.

    Attributes
    ----------
    rows : ndarray of shape (B * T, K)
        The values, in the order of the memory: by sequence, or by step as PyTorch often has them.
    places : ndarray of shape (n,)
        Each step's row.
    """

    def __init__(self, name: str, values: Any, padding: Padding, n_states: int) -> None:
        super().__init__(padding.n_steps, n_states)
        logs, (n_sequences, n_places) = checks.real_array(name, values), padding.shape
        if logs.shape[2] != n_states:
            raise ValueError(
                f"{name} must have the shape (B, T, {n_states}), a column for each state, "
                f"not {logs.shape}"
            )
        self._shape, self._by_step = logs.shape, logs.strides[0] < logs.strides[1]
        ordered = logs.swapaxes(0, 1) if self._by_step else logs
        dtype = np.float32 if logs.dtype == np.float32 else np.float64
        self.rows, self.places = (
            frozen(ordered, dtype).reshape(-1, n_states),
            np.empty(self.n_steps, np.int64),
        )
        strides = (1, n_sequences) if self._by_step else (n_places, 1)
        fill_places(padding.lengths, *strides, self.places)
        self.ceiling = largest_at(self.rows, self.places)
        if not self.ceiling < np.inf:
            GivenLogs.checked(name, padding.packed(name, logs, 1), n_states)

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        """See `Evidence.logs`."""
        table = scratch("logs", hi - lo, self.width)
        gather_logs(self.rows, self.places[lo:hi], table)
        return table, counting(hi - lo)

    def collect(self, dtype: Any) -> Array:
        """Return zeros (B, T, K), to which an E-step will write the posteriors."""
        self.posteriors = np.zeros(self.rows.shape, dtype)
        n_sequences, n_places, n_states = self._shape
        if self._by_step:
            return self.posteriors.reshape(n_places, n_sequences, n_states).swapaxes(0, 1)
        return self.posteriors.reshape(self._shape)

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        """See `Evidence.added`. Of two showings of a step, the later is the right one."""
        scatter_steps(posteriors, self.places[lo:hi], self.posteriors)
        return statistics
