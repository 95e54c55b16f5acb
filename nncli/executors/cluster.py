"""The workers of a Dask scheduler that is already running."""

import asyncio
import itertools
import logging
import pickle
import re
import ssl
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from nncli import __version__
from nncli.base import machine
from nncli.errors import InputError, NncliError, import_extra
from nncli.executors.base import Executor, Job, Result

CONNECT_SECONDS = 4
LOOK_SECONDS = 1.0
"""How often to look for new workers, and for a lost scheduler."""
INSTALL = f"Install nncli {__version__} on the scheduler and on every worker."


class Cluster(Executor):
    is_remote = True

    def __init__(self, address: str, jobs: int | None) -> None:
        self._dask = import_extra("distributed", "cluster")
        self._address, self._jobs, self._data = address, jobs, None
        for name in ("distributed", "distributed.client"):  # failures are told below
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._client = self._connect()

    def _connect(self) -> Any:
        """In a thread, since Dask would wait for ever on a port that accepts and says nothing."""
        clients: list[Any] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                options = {"timeout": CONNECT_SECONDS, "set_as_default": False}
                clients.append(self._dask.Client(self._address, **options))
            except Exception as error:
                errors.append(error)

        if self._address.strip():  # without an address, Dask would start a cluster of its own
            thread = threading.Thread(target=attempt, daemon=True)
            thread.start()
            thread.join(CONNECT_SECONDS + 1)  # Dask gives its reason only once its time is up
        if clients:
            return clients[0]
        if errors and (cause := _tls_fault(errors[0])):
            raise InputError(
                f"No TLS connection to '{self._address}': {cause}. Check that the scheduler uses "
                "TLS, and the certificates under distributed.comm.tls in Dask's configuration."
            )
        raise InputError(
            f"No Dask scheduler answers at '{self._address}'. Give the address that `dask "
            "scheduler` prints, such as tcp://127.0.0.1:8786 (tls:// if it uses TLS), or leave "
            "--scheduler out to work here."
        )

    def workers(self) -> int:
        with self._connected():
            threads: int = sum(self._client.nthreads().values())
        return min(threads, self._jobs or threads)

    def share(self, data: Any) -> None:
        # As a task, the data stays with the scheduler. Scattered, it could die with a worker.
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            packed = pickle.dumps(data, protocol=5)
            self._data = self._client.submit(pickle.loads, packed, pure=False)

    def map(
        self, function: Callable[[Any, Job], Result], tasks: Iterable[Job]
    ) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(tasks)
        running: dict[Any, int] = {}
        done: SimpleQueue[Any] = SimpleQueue()
        while True:
            with self._connected():
                # A second task per worker hides the round trip.
                room = (self._jobs or 2 * max(1, self.workers())) - len(running)
                for index, task in itertools.islice(waiting, max(0, room)):
                    call = pickle.dumps((function, task), protocol=5)
                    future = self._client.submit(_run, __version__, self._data, call, pure=False)
                    running[future] = index
                    future.add_done_callback(done.put)
                if not running:
                    return
                try:
                    future = done.get(timeout=LOOK_SECONDS)
                except Empty:
                    continue
                result, error = future.result()
            if error:
                raise error
            yield running.pop(future), result

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone, and all results are in
            self._client.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        place = f"the cluster at {self._address}"
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except self._dask.KilledWorker:
            raise NncliError(
                f"One task killed several workers of {place}. See their logs: either they lack "
                f"memory, or nncli. {INSTALL}"
            ) from None
        except (Exception, asyncio.CancelledError) as error:
            # A client that loses its scheduler in the middle of a call may raise anything.
            is_cut_off = isinstance(error, OSError | CancelledError | asyncio.CancelledError)
            if is_cut_off or self._client.status != "running":
                raise NncliError(f"Lost {place}. Start it again, then resume.") from None
            if isinstance(error, ImportError | RuntimeError):
                raise InputError(f"A task cannot be read by {place} ({error}). {INSTALL}") from None
            raise


def _tls_fault(error: BaseException | None) -> str | None:
    """Dask wraps the cause in errors of its own."""
    fault = None
    while error:
        if isinstance(error, ssl.SSLError) or re.search("TLS|SSL", str(error)):
            fault = str(error).rstrip(".")
        elif isinstance(error, FileNotFoundError):
            fault = "a certificate or key file does not exist"
        if "`ssl_context`" in str(error):
            fault = "no certificates are configured"
        error = error.__cause__ or error.__context__
    return fault


def _run(version: str, data: Any, call: bytes) -> tuple[Any, Exception | None]:
    """On a worker. A task's own exception is returned, to tell it from the cluster's."""
    if version != __version__:
        raise ImportError(f"a worker has nncli {__version__}")
    function, task = pickle.loads(call)
    try:
        with machine.using_threads(1):
            return function(data, task), None
    except Exception as error:
        return None, error
