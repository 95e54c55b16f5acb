"""Worker processes on this machine.

Each is a fresh interpreter. A fork would inherit the locks of polars' threads, and
multiprocessing's spawn would run the caller's script again.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from nncli import machine
from nncli.errors import NncliError
from nncli.executors.base import Executor, Result, Task

ALIGNMENT = 64


class Processes(Executor):
    """The data lies in one nameless file that all workers map, so memory holds it only once."""

    def __init__(self, jobs: int) -> None:
        self._store = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts until `close`)
        self._workers = [_Worker(self._store.fileno()) for _ in range(jobs)]
        self.share(None)

    def workers(self) -> int:
        return len(self._workers)

    def share(self, data: Any) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(data, protocol=5, buffer_callback=arrays.append)
        spans = []
        for part in (memoryview(rest), *(array.raw() for array in arrays)):
            self._store.write(bytes(-self._store.tell() % ALIGNMENT))
            spans.append((self._store.tell(), self._store.write(part)))
        self._store.flush()
        self._spans = tuple(spans)

    def map(
        self, function: Callable[[Any, Task], Result], tasks: Iterable[Task]
    ) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(tasks)
        busy: dict[_Worker, int] = {}

        def feed(worker: _Worker) -> None:
            if drawn := next(waiting, None):
                busy[worker] = drawn[0]
                worker.give(pickle.dumps((self._spans, function, drawn[1]), protocol=5))

        for worker in self._workers:
            feed(worker)
        while busy:
            ready = wait([worker.line for worker in busy])
            for worker in [worker for worker in busy if worker.line in ready]:
                try:
                    result, error = worker.line.recv()
                except (EOFError, OSError):
                    worker.retry()
                    continue
                if error:
                    raise error
                index = busy.pop(worker)
                feed(worker)  # first, so that it works while the caller saves the result
                yield index, result

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._store.close()


class _Worker:
    def __init__(self, store: int) -> None:
        self._store = store
        self._start()

    def _start(self) -> None:
        self.line, far_end = Pipe()
        descriptors = (far_end.fileno(), self._store)
        environment = dict.fromkeys(machine.THREAD_VARIABLES, "1")
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        # A child inherits the mask, so Ctrl-C passes it by from its very first instruction.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nncli.executors.worker", *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | environment,
            )
        finally:
            far_end.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def give(self, message: bytes, is_retry: bool = False) -> None:
        self._message, self._is_retry = message, is_retry
        with suppress(OSError):  # that it has died shows when its answer is read
            self.line.send_bytes(message)

    def retry(self) -> None:
        self.stop()
        if self._is_retry:
            raise NncliError(
                "Two worker processes died on the same task, most likely for lack of memory. "
                "Lower --jobs, or use a smaller network."
            )
        self._start()
        self.give(self._message, is_retry=True)

    def stop(self) -> None:
        with self._process, self.line:
            self._process.kill()
