"""Run work on a thread pool that survives a fork, and take the results in order."""

import operator
import os
import queue
import threading
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from fasthmm.inference.cores import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_CAPS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def thread_count(n_jobs: int | None) -> int:
    """Turn an `n_jobs` argument into a number of threads.

    Parameters
    ----------
    n_jobs : int or None
        A positive count is capped at the cores that the process may use. None and -1 mean all of
        those, capped by ``NUMBA_NUM_THREADS`` and ``OMP_NUM_THREADS``; -2 means one fewer, and so
        on.
    """
    wanted = -1 if n_jobs is None else operator.index(n_jobs)
    if wanted > 0:
        return 1 if wanted == 1 else min(wanted, usable_cores())
    if wanted == 0:
        raise ValueError("n_jobs must be a positive count, or None or -1 for every core; got 0")
    caps = (os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_CAPS)
    usable = min([usable_cores(), *(int(cap) for cap in caps if cap.isdecimal() and int(cap))])
    return max(1, usable + 1 + wanted)


class _Pool:
    """Daemon threads, started on demand."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._size = 0

    def enlist(self, job: Callable[[], None], n_threads: int) -> None:
        with self._lock:
            while self._size < n_threads:
                threading.Thread(target=self._serve, name="fasthmm", daemon=True).start()
                self._size += 1
        for _ in range(n_threads):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()


_pool = _Pool()
_current = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


class _AbandonedError(Exception):
    """Unwinds a pool thread whose result nobody waits for any more."""


def stop_if_abandoned() -> None:
    """Let long work on a pool thread end early after an error or Ctrl-C in its caller."""
    run = getattr(_current, "run", None)
    if run is not None and run.over:
        raise _AbandonedError


class _Run(Generic[Item, Result]):
    """One call of `run_in_order`, shared by the threads that serve it."""

    def __init__(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        consume: Callable[[Result], object],
        window: int,
        in_turn: bool,
    ) -> None:
        self._work = work
        self._items = iter(items)
        self._consume = consume
        self._window = window
        self._in_turn = in_turn
        self._taking = threading.Lock()
        # No Condition: it locks in Python code, where Ctrl-C can leave the lock held for good.
        self._progress = threading.Lock()
        self._sleepers: list[queue.SimpleQueue[None]] = []
        self._waiting: dict[int, Result | Exception] = {}
        self._taken = 0
        self._consumed = 0
        self.over = False
        self.error: Exception | None = None

    def serve(self) -> None:
        """Work on items until there are none left."""
        while not self.over:
            outcome: Result | Exception
            try:
                with self._taking:
                    self._wait_until(lambda: self._taken - self._consumed < self._window)
                    if self.over:
                        return
                    index = self._taken
                    self._taken += 1
                    item = next(self._items)
                outcome = self._work(item)
            except Exception as error:
                self._deliver(index, error)
                return
            self._deliver(index, outcome)

    def serve_from_pool(self) -> None:
        _current.run = self
        self.serve()
        _current.run = None

    def wait(self) -> None:
        self._wait_until(lambda: False)

    def abandon(self) -> None:
        self.over = True
        with self._progress:
            self._wake_all()

    def _wait_until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            bell: queue.SimpleQueue[None] = queue.SimpleQueue()
            with self._progress:
                if self.over or ready():
                    return
                self._sleepers.append(bell)
            bell.get()

    def _wake_all(self) -> None:
        for bell in self._sleepers:
            bell.put(None)
        self._sleepers.clear()

    def _deliver(self, index: int, outcome: Result | Exception) -> None:
        """Consume every outcome whose turn has come. The items' end arrives as a StopIteration."""
        if self._in_turn:
            self._wait_until(lambda: self._consumed == index)
        with self._progress:
            self._waiting[index] = outcome
            while not self.over and self._consumed in self._waiting:
                outcome = self._waiting.pop(self._consumed)
                self._consumed += 1
                try:
                    if isinstance(outcome, Exception):
                        raise outcome
                    self._consume(outcome)
                except StopIteration:
                    self.over = True
                except Exception as error:
                    self.error = error
                    self.over = True
            self._wake_all()


def run_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    consume: Callable[[Result], object],
    n_threads: int,
    in_turn: bool = False,
) -> None:
    """Do ``consume(work(item))`` for every item, with `work` running on several threads.

    Items are drawn, and results consumed, one at a time and in order, on any of the threads. At
    most two items a thread are in flight, so memory is bounded. The error raised is the first in
    the items' order. The caller's thread works too, so calls may be nested or concurrent.

    With `in_turn`, each thread waits to consume its own result, which may lie in its scratch.
    """
    if n_threads == 1:
        for item in items:
            consume(work(item))
        return
    run = _Run(work, items, consume, 2 * n_threads, in_turn)
    try:
        _pool.enlist(run.serve_from_pool, n_threads - 1)
        run.serve()
        run.wait()
    finally:
        run.abandon()
    if run.error is not None:
        raise run.error
