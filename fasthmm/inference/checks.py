"""Checks that run before any kernel. Each error names the argument and the place."""

import contextlib
import io
import numbers
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Bools, Floats, Ints, check_sparse, frozen, is_sparse
from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.kernels.recursions.batches import accumulate_lengths
from fasthmm.kernels.recursions.scans import all_below, first_bad_row

#: How far a distribution's sum may be from 1. It is used as given, not renormalised.
SUM_SLACK = 1e-5 + 1e-8
#: The largest weight of a sequence; it leaves the expected counts room below overflow.
MAX_WEIGHT = 1e15
#: The least that the heaviest sequence may weigh; it leaves them room above underflow.
MIN_TOP_WEIGHT = 1e-100

_SCAN_CELLS = 2**18
# Fewer blocks are scanned sooner than a thread wakes.
_BLOCKS_PER_THREAD = 4
_EVERY_ROW = (slice(0, None),)


def place(name: str, index: ArrayLike) -> str:
    """Spell an element as ``name[i, j]``."""
    return f"{name}[{', '.join(map(str, np.ravel(index)))}]" if np.size(index) else name


class PlacedError(ValueError):
    """A fault at an `index` of the argument `name`, which a caller may put in the user's terms."""

    def __init__(
        self, name: str, index: tuple[int, ...], complaint: str, subject: str = ""
    ) -> None:
        super().__init__(f"{subject or place(name, index)} {complaint}")
        self.name, self.index, self.complaint = name, index, complaint

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueError, self.args


@contextlib.contextmanager
def renamed(names: Mapping[str, str]) -> Iterator[None]:
    """Have errors about an argument call it what the user does, which is ``names[argument]``."""
    try:
        yield
    except ValueError as error:
        subject = re.compile(rf"^(row \d+ of )?({'|'.join(names)})\b")
        if subject.match(str(error)):
            error.args = (subject.sub(lambda m: (m[1] or "") + names[m[2]], str(error)),)
        raise


def refuse_where(name: str, values: Array, bad: Bools, rule: str, first_row: int = 0) -> None:
    """Raise a ValueError about the first element of `values` that is `bad`, if any is."""
    if bad.any():
        index = np.array(np.unravel_index(np.argmax(bad), bad.shape), int)
        value = values[tuple(index)]
        index[:1] += first_row
        raise PlacedError(name, tuple(index.tolist()), f"is {value}; {rule}")


def row_blocks(array: Array) -> Sequence[slice]:
    """Cut the rows of `array` into slices, so that a scan never copies a large array whole."""
    if array.size <= _SCAN_CELLS:
        return _EVERY_ROW if array.size else ()
    size = max(1, _SCAN_CELLS * len(array) // array.size)
    return [slice(first, first + size) for first in range(0, len(array), size)]


def scan(check: Callable[[slice], None], array: Array, n_jobs: int | None) -> None:
    """Have `check` see each of the `row_blocks`, on threads if there are many."""
    blocks = row_blocks(array)
    if len(blocks) == 1:
        check(blocks[0])
        return
    n_shares = len(blocks) // _BLOCKS_PER_THREAD
    run_in_order(check, blocks, id, min(n_shares, thread_count(n_jobs)) if n_shares else 1)


def refuse_other_containers(name: str, values: Any) -> None:
    """Say what to pass in place of a sparse matrix, bytes or a file."""
    if is_sparse(values):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(values, bytes):
        raise ValueError(f"{name} is bytes; pass numbers, as numpy.frombuffer({name}, 'u1') gives")
    if isinstance(values, io.IOBase | os.PathLike):
        raise ValueError(f"{name} is a file; read its numbers first, as numpy.loadtxt({name}) does")


def real_array(name: str, values: Any) -> Array:
    """`values` as an array of real numbers, in the dtype that it has if that is one."""
    if type(values) is not np.ndarray:
        refuse_other_containers(name, values)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = np.array(array.tolist())
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O" and array.ndim:
        odd = np.vectorize(lambda value: not isinstance(value, numbers.Real), otypes=[bool])(array)
        rule = "it must be a real number, or masked in a numpy.ma array if it is missing"
        refuse_where(name, array, odd, rule)
        array = array.astype(np.float64)
    if array.dtype.kind in "SUT":
        raise ValueError(
            f"{name} must hold real numbers, not text; give symbols as integer codes from 0, as "
            f"numpy.unique({name}, return_inverse=True)[1] does"
        )
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def parameter(name: str, values: Any, shape: tuple[int | None, ...]) -> Floats:
    """`values` as a read-only float64 array of `shape`, in which None is any positive size."""
    array = real_array(name, values)
    fits = array.shape == shape or (
        array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
    )
    if not fits or not array.size:
        sizes = ", ".join("n" if size is None else str(size) for size in shape)
        wanted = f"({sizes}{',' * (len(shape) == 1)})"
        raise ValueError(f"{name} must have the shape {wanted}, not {array.shape}")
    return frozen(array, np.float64) if array.ndim else frozen(array, np.float64).reshape(())


def refuse_non_probabilities(name: str, values: Array, first_row: int = 0) -> None:
    """Raise for the first of `values` that is negative or NaN."""
    rule = "a probability must be a number from 0 to 1"
    refuse_where(name, values, ~(values >= 0), rule, first_row)


def refuse_non_scores(name: str, values: Array, first_row: int = 0) -> None:
    """Raise for the first of `values` that is NaN or +inf."""
    refuse_where(name, values, ~(values < np.inf), "a score must be a number or -inf", first_row)


def _sum_error(name: str, row: int | None, mass: float, hint: str = "") -> ValueError:
    subject = name if row is None else f"row {row} of {name}"
    return ValueError(f"{subject} must sum to 1, but sums to {mass:.8g}{hint}")


def distributions(
    name: str, values: Any, shape: tuple[int | None, ...], zero_rows: bool = False
) -> Floats:
    """Check a vector of probabilities, or a matrix whose rows are such vectors."""
    array = parameter(name, values, shape)
    matrix = array if array.ndim == 2 else array[np.newaxis]
    row = first_bad_row(matrix, SUM_SLACK, zero_rows)
    if row < 0:
        return array
    refuse_non_probabilities(name, array)
    transposed = array.ndim == 2 and np.allclose(array.sum(axis=0), 1)
    hint = "; its columns do, so it may need transposing" if transposed else ""
    raise _sum_error(name, row if array.ndim == 2 else None, matrix[row].sum(), hint)


def transition_matrix(
    name: str,
    values: Any,
    n_states: int | None,
    zero_rows: bool = False,
    exits: Floats | None = None,
) -> Any:
    """Check a (K, K) transition matrix. A sparse one comes back as a canonical CSR array.

    With `exits` (K,), a row may instead sum to 1 together with its exit.
    """
    if n_states is None:
        n_states = (np.shape(values) or (1,))[0]
    if not is_sparse(values):
        if exits is not None:
            values = parameter(name, values, (n_states, n_states))
            rows = frozen(np.column_stack((values, exits)), np.float64)
            if first_bad_row(rows, SUM_SLACK, False) < 0:
                return values
        return distributions(name, values, (n_states, n_states), zero_rows)
    if values.shape != (n_states, n_states):
        raise ValueError(f"{name} must have the shape {(n_states, n_states)}, not {values.shape}")
    check_sparse(name, values)
    matrix = sys.modules["scipy.sparse"].csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (matrix.data >= 0).all():
        entries = matrix.tocoo()
        k = np.argmin(entries.data >= 0)
        where = place(name, [entries.row[k], entries.col[k]])
        raise ValueError(
            f"{where} is {entries.data[k]}; a probability must be a number from 0 to 1"
        )
    sums = matrix.sum(axis=1)
    bad = ~(abs(sums - 1) <= SUM_SLACK) & ~(zero_rows & (sums == 0))
    if exits is not None:
        bad &= ~(abs(sums + exits - 1) <= SUM_SLACK)
    if bad.any():
        raise _sum_error(name, int(bad.argmax()), sums[bad.argmax()])
    return matrix


def integer_vector(name: str, values: Any) -> Array:
    """`values` as a vector of integers, in the dtype that it has. A column counts as a vector."""
    array = real_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must have the shape (n,) or (n, 1), not {array.shape}")
    if array.dtype.kind == "f" and array.size:
        first = np.argmax(array != np.floor(array))
        raise ValueError(
            f"{name} must hold integers, but {place(name, first)} is the float {array[first]}; "
            "convert whole numbers with .astype(int)"
        )
    return array


def sequence_bounds(lengths: Any, n_steps: int) -> Ints:
    """Turn `lengths` into the (n_sequences + 1,) steps at which the sequences begin and end."""
    if lengths is None:
        return np.array((0, n_steps))
    sizes = integer_vector("lengths", np.atleast_1d(lengths))
    bounds = np.empty(len(sizes) + 1, np.int64)
    if accumulate_lengths(frozen(sizes, np.int64), n_steps, bounds) >= 0 or bounds[-1] != n_steps:
        refuse_where("lengths", sizes, sizes < 0, "a length cannot be negative")
        raise ValueError(f"lengths sums to {sum(sizes.tolist())}, but there are {n_steps} steps")
    return bounds


def check_symbols(
    name: str,
    symbols: Array,
    n_symbols: int,
    missing: Bools | None = None,
    n_jobs: int | None = 1,
    what: str = "symbols",
) -> None:
    """Check that the integers `symbols` (n,) are in ``range(n_symbols)``, unless `missing`."""

    def check(rows: slice) -> None:
        block = symbols[rows] if missing is None else np.where(missing[rows], 0, symbols[rows])
        if not all_below(frozen(block, np.int64), n_symbols):
            rule = f"the {what} run from 0 to {n_symbols - 1}"
            refuse_where(name, block, (block < 0) | (block >= n_symbols), rule, rows.start)

    scan(check, symbols, n_jobs)


def state_labels(states: Any, n_steps: int, n_states: int) -> Array:
    """Check `states` (n,): a known state for each step, or -1. Masked ones are unknown."""
    if np.ma.is_masked(states):
        states = np.ma.filled(states.astype(np.float64), -1.0)
        refuse_where("states", states, states != np.floor(states), "a label is a whole number")
        states = np.clip(states, -2, 2**53).astype(np.int64)
    labels = integer_vector("states", states)
    if len(labels) != n_steps:
        raise ValueError(f"states has {len(labels)} labels, but there are {n_steps} steps")
    for rows in row_blocks(labels):
        block = labels[rows]
        rule = f"a label is a state from 0 to {n_states - 1}, or -1 where it is unknown"
        refuse_where("states", block, (block < -1) | (block >= n_states), rule, rows.start)
    return labels


def sequence_weights(sample_weight: Any, n_sequences: int) -> Floats:
    """Check `sample_weight` (n_sequences,)."""
    weights = np.array(real_array("sample_weight", sample_weight), np.float64)
    if weights.shape != (n_sequences,):
        raise ValueError(
            f"sample_weight must have one weight for each of the {n_sequences} sequences, "
            f"not the shape {weights.shape}"
        )
    rule = f"a weight must be a number from 0 to {MAX_WEIGHT:g}"
    refuse_where("sample_weight", weights, ~((weights >= 0) & (weights <= MAX_WEIGHT)), rule)
    return weights


def count_argument(name: str, value: Any, least: int) -> int:
    """Check an integer argument that is at least `least`."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def real_argument(name: str, value: Any) -> float:
    """Check an argument that is a number or an infinity."""
    if not isinstance(value, int | float | np.integer | np.floating) or value != value:
        raise ValueError(f"{name} must be a number, not {value!r}")
    return float(value)


def finite_parameter(name: str, values: Any, shape: tuple[int | None, ...]) -> Floats:
    """Check an array of finite numbers."""
    array = parameter(name, values, shape)
    refuse_where(name, array, ~np.isfinite(array), "it must be a finite number")
    return array


def prior(name: str, values: Any, shape: tuple[int, ...], signed: bool = False) -> Floats:
    """Check that a prior is finite, not negative unless `signed`, and broadcasts to `shape`."""
    if type(values) in (int, float) and 0 <= values < np.inf:
        return np.array(values, np.float64)
    array = np.asarray(real_array(name, values), np.float64)
    good = np.isfinite(array) & (signed | (array >= 0))
    refuse_where(name, array, ~good, f"it must be finite{'' if signed else ' and not negative'}")
    sizes = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise ValueError(f"{name} has the shape {array.shape}, which does not fit {shape}")
    return array


def refuse_masked(name: str, values: Any, advice: str) -> None:
    """Raise if any of `values` is masked."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and values.mask.any():
        raise ValueError(f"{name} is masked; {advice}")


def output_array(out: Any, shape: tuple[int, ...], source: Any) -> Floats:
    """Check the array that a caller gave to be filled from `source`, or make one."""
    if out is None:
        return np.empty(shape)
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype.kind != "f":
        raise ValueError(f"out must be an array of floats with the shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if isinstance(source, np.ndarray) and np.may_share_memory(out, source):
        raise ValueError("out must not overlap the input, which may be read more than once")
    return out
