"""Worker processes on this machine.

loky starts each as a fresh interpreter. A fork would inherit the locks of polars' threads, and
multiprocessing's spawn would run the caller's script again. Each worker has a pipe of its own,
since loky's pool shares one, and waits for ever on a worker that is killed while it answers.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import current_process, resource_tracker
from multiprocessing.connection import Pipe, wait
from typing import Any

from loky.backend.process import LokyProcess

from nncli.base import machine
from nncli.errors import NncliError
from nncli.executors.base import Executor, Job, Result
from nncli.executors.store import Store
from nncli.executors.worker import serve

MOST_ON_WINDOWS = 61
"""It cannot wait on more pipes at once."""


class Processes(Executor):
    def __init__(self, jobs: int, preload: object = None) -> None:
        self._store = Store()
        self._lifeline = Pipe(duplex=False)
        count = min(jobs, MOST_ON_WINDOWS) if sys.platform == "win32" else jobs
        arguments = (self._lifeline[0], self._store, pickle.dumps(preload))
        self._is_abandoned = False
        self._workers = [_Worker(arguments) for _ in range(count)]
        self.share(None)

    def workers(self) -> int:
        return len(self._workers)

    def share(self, data: Any) -> None:
        self._spans = self._store.add(data)

    def map(
        self, function: Callable[[Any, Job], Result], tasks: Iterable[Job]
    ) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(tasks)
        busy: dict[_Worker, int] = {}

        def feed(worker: _Worker) -> None:
            if drawn := next(waiting, None):
                busy[worker] = drawn[0]
                worker.give(pickle.dumps((self._spans, function, drawn[1]), protocol=5))

        while True:
            for worker in self._workers:
                if worker not in busy:
                    feed(worker)
            if not busy:
                return
            # On Windows, the pipe of a worker that dies as it starts stays open.
            ready = wait([worker.line for worker in busy], timeout=1)
            if self._is_abandoned:
                raise NncliError("The workers were stopped.")
            for worker in list(busy):
                if worker.line not in ready:
                    if not worker.process.is_alive():
                        worker.retry()
                    continue
                try:
                    result, error = worker.line.recv()
                except (EOFError, OSError):
                    if not self._is_abandoned:
                        worker.retry()
                    continue
                if error:
                    raise error
                index = busy.pop(worker)
                feed(worker)  # first, so that it works while the caller saves the result
                yield index, result

    def abandon(self) -> None:
        """End a `map` that runs in another thread."""
        self._is_abandoned = True
        for worker in self._workers:
            worker.process.terminate()

    def close(self) -> None:
        for end in self._lifeline:
            end.close()
        for worker in self._workers:
            worker.stop()
        self._store.close()


class _Worker:
    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        self._start()

    def _start(self) -> None:
        self.line, far_end = Pipe()
        self.process = LokyProcess(
            target=serve,
            args=(far_end, *self._arguments),
            daemon=True,
            env=dict.fromkeys(machine.THREAD_VARIABLES, "1"),
        )
        with far_end, _shielding_children():
            self.process.start()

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
        self.process.terminate()
        self.process.join()
        self.line.close()


@contextmanager
def _shielding_children() -> Iterator[None]:
    """From its first instruction, a child ignores Ctrl-C and the working folder's .py files."""
    with ExitStack() as undo:
        if not os.environ.get("PYTHONSAFEPATH"):
            os.environ["PYTHONSAFEPATH"] = "1"
            undo.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        if (parent := current_process()).daemon:  # which may have children that end when it does
            parent.daemon = False
            undo.callback(setattr, parent, "daemon", True)
        if sys.platform == "win32":
            from ctypes import windll

            windll.kernel32.SetConsoleCtrlHandler(None, True)
            undo.callback(windll.kernel32.SetConsoleCtrlHandler, None, False)
        else:
            resource_tracker.ensure_running()  # loky would start it later, which clears the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
