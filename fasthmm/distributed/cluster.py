"""Reach a Dask cluster and wait for its work, with an error wherever Dask would wait for ever."""

import asyncio
import concurrent.futures
import contextlib
import queue
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import dask.config
from dask.base import compute, get_scheduler
from dask.utils import parse_timedelta
from distributed import Client, Future, Security, rpc

from fasthmm import __version__

CONNECT_SECONDS = 5

_POLL_SECONDS = 0.5
# Sent as text, because a worker that cannot unpickle a task drops out and reports nothing.
_VERSION = "__import__('fasthmm.distributed').__version__"


def connect(address: str) -> Client:
    """Connect with the TLS settings in Dask's configuration, or raise ConnectionError soon."""

    async def greet() -> None:
        arguments = Security().get_connection_args("client")
        async with rpc(address, connection_args=arguments) as scheduler:
            await scheduler.identity()

    try:
        # The client's own timeout does not cover a port that accepts and then says nothing.
        asyncio.run(asyncio.wait_for(greet(), CONNECT_SECONDS))
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        cause = str(error) or f"no answer in {CONNECT_SECONDS} seconds"
        if isinstance(error, TypeError) and address.startswith("tls://"):
            cause = "Dask's configuration names no certificates under distributed.comm.tls"
        raise ConnectionError(f"cannot reach a Dask scheduler at {address}: {cause}") from None


@contextlib.contextmanager
def reporting_loss(client: Client) -> Iterator[None]:
    """Turn whatever Dask raises once its scheduler is gone into one ConnectionError."""
    _require_connection(client)
    try:
        yield
    except Exception:
        _require_connection(client)
        raise


def _require_connection(client: Client) -> None:
    if client.status != "running":
        raise ConnectionError("the connection to the Dask scheduler is lost") from None


class Cluster:
    """A client whose scheduler and workers have this version of fasthmm.

    Attributes
    ----------
    client : distributed.Client
    n_threads : int
        Of all the workers, when they were last counted.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._checked: set[str] = set()
        self._check_workers()
        _require_fasthmm("the Dask scheduler", self._ask(client.run_on_scheduler, eval, _VERSION))
        if not self.n_threads:
            # A task makes an adaptive cluster start a worker, and this one is safe on any.
            [first] = self.completed([client.submit(eval, _VERSION, pure=False)])
            _require_fasthmm("a Dask worker", first.exception() or first.result())
            self._check_workers()

    def completed(self, futures: Collection[Future[Any]]) -> Iterator[Future[Any]]:
        """Yield futures as they end. While none does, check the scheduler and any new workers."""
        ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        left = len(futures)
        while left:
            try:
                future = ended.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                self._check_workers()
                continue
            _require_connection(self.client)
            left -= 1
            yield future

    def compute(self, *lazy: Any) -> tuple[Any, ...]:
        """Do as `dask.compute` does."""
        with reporting_loss(self.client):
            futures = self.client.compute(list(lazy))
            for future in self.completed(futures):
                if future.status != "finished":
                    future.result()  # raises the task's error, with no wait for the others
            return tuple(self.client.gather(futures))

    def _check_workers(self) -> None:
        threads = self._ask(self.client.nthreads)
        if isinstance(threads, Exception):
            raise ConnectionError(f"the Dask scheduler is lost: {threads}")
        self.n_threads = sum(threads.values())
        if new := sorted(threads.keys() - self._checked):
            self._checked.update(new)
            answers = self._ask(self.client.run, eval, _VERSION, workers=new, on_error="return")
            # A worker that is dying or busy gives no verdict; Dask deals with those.
            if not isinstance(answers, Exception):
                for address, answer in answers.items():
                    _require_fasthmm(f"the Dask worker at {address}", answer)

    def _ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Return the result or the error of a client's method, or a TimeoutError."""

        async def call() -> Any:
            return await method(*arguments, **options)

        _require_connection(self.client)
        seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp"))
        deadline = time.monotonic() + seconds
        loop: Any = self.client.loop
        answer = asyncio.run_coroutine_threadsafe(call(), loop.asyncio_loop)
        try:
            while time.monotonic() < deadline:
                concurrent.futures.wait([answer], _POLL_SECONDS)
                _require_connection(self.client)
                if answer.done():
                    return answer.exception() or answer.result()
            return TimeoutError(f"no answer in {seconds:g} seconds")
        finally:
            answer.cancel()


def _require_fasthmm(who: str, answer: object) -> None:
    advice = f"install fasthmm {__version__}, with its dask extra, on every machine"
    if isinstance(answer, ImportError):
        raise ImportError(f"{who} cannot import fasthmm ({answer}); {advice}")
    if isinstance(answer, str) and answer != __version__:
        raise ImportError(f"{who} has fasthmm {answer}; {advice}")


def checked_compute(scheduler: Any) -> Callable[..., tuple[Any, ...]]:
    """Return `dask.compute` for a client, for the current one if None, or for no cluster."""
    client = getattr(get_scheduler(scheduler=scheduler), "__self__", None)
    if isinstance(client, Client):
        with reporting_loss(client):
            return Cluster(client).compute
    return lambda *lazy: tuple(compute(*lazy, scheduler=scheduler))
