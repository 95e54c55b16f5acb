"""Sharing work among threads that sleep when they have none.

BLAS's own threads spin while they wait for each other, so a product takes a hundred times as long
when another program holds a core. Here nobody waits for a thread to start: the caller does whatever
no helper has claimed. The work is cut the same way whoever does it, so the bits never vary.
"""

import ctypes
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from functools import cache, partial
from queue import SimpleQueue
from time import perf_counter, thread_time

from nncli.base import machine

Call = Callable[[], object]

REVIEW_SECONDS, LONGEST_REST = 0.03, 1.0
WORTH_HELPING = 1.2
"""The fewest cores that shared work must keep busy."""
if sys.platform == "linux":
    _LIBC = ctypes.PyDLL(None)


def cut(length: int, count: int) -> list[slice]:
    """That many nearly equal parts, none of them empty."""
    count = min(length, count)
    ends = [length * part // count for part in range(count + 1)]
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def in_turn(calls: Iterable[Call]) -> Call:
    if len(listed := list(calls)) == 1:
        return listed[0]

    def run() -> None:
        for call in listed:
            call()

    return run


def run_together(calls: Sequence[Call]) -> None:
    """Make the calls, which must not depend on each other, on this thread and on helpers."""
    helpers = _helpers(os.getpid())
    count = min(len(calls), machine.current_threads(), helpers.cores) - 1
    if count and perf_counter() >= helpers.rest_until:
        started = perf_counter()
        spent = _share(deque(calls), helpers.inboxes(count))
        helpers.review(perf_counter() - started, spent)
    else:
        for call in calls:
            call()


def _share(waiting: deque[Call], inboxes: list[SimpleQueue[Call]]) -> float:
    """Returns the processor time that the calls took."""
    errors: list[Exception] = []
    spent: list[float] = []

    def work() -> None:
        before = thread_time()
        while waiting:
            try:
                call = waiting.popleft()
            except IndexError:  # another thread was quicker
                break
            call()
        spent.append(thread_time() - before)

    def help_out(busy: AbstractContextManager[bool]) -> None:
        with busy:
            try:
                work()
            except Exception as error:
                errors.append(error)

    locks = [threading.Lock() for _ in inboxes]
    for inbox, lock in zip(inboxes, locks, strict=True):
        inbox.put(partial(copy_context().run, help_out, lock))
    try:
        work()
    finally:  # even after Ctrl-C, no thread may go on writing to the buffers
        waiting.clear()
        for lock in locks:
            with lock:
                pass
    if errors:
        raise errors[0]
    return sum(spent)


class _Helpers:
    def __init__(self) -> None:
        self.cores, self.rest_until = machine.threads(), 0.0
        self._inboxes: list[SimpleQueue[Call]] = []
        self._ids: list[int] = []
        self._avoided: int | None = None
        self._seconds = self._spent = 0.0
        self._rest = REVIEW_SECONDS

    def inboxes(self, count: int) -> list[SimpleQueue[Call]]:
        while len(self._inboxes) < count:
            inbox: SimpleQueue[Call] = SimpleQueue()
            (thread := threading.Thread(target=_serve, args=(inbox,), daemon=True)).start()
            self._inboxes.append(inbox)
            self._ids.append(thread.native_id or 0)
            self._avoided = None
        self._keep_apart()
        return self._inboxes[:count]

    def _keep_apart(self) -> None:
        """In a virtual machine, Linux wakes a thread on its waker's core while others are idle."""
        if sys.platform == "linux" and (core := _LIBC.sched_getcpu()) != self._avoided:
            self._avoided, others = core, sorted(os.sched_getaffinity(0) - {core})
            for at, helper in enumerate(self._ids):
                with suppress(OSError):  # no core is left for it
                    os.sched_setaffinity(helper, others[at :: len(self._ids)])

    def review(self, seconds: float, spent: float) -> None:
        """Helpers that get no core of their own only interrupt, so they rest, longer each time."""
        self._seconds, self._spent = self._seconds + seconds, self._spent + spent
        if self._seconds > REVIEW_SECONDS:
            if self._spent < WORTH_HELPING * self._seconds:
                self.rest_until = perf_counter() + self._rest
                self._rest = min(2 * self._rest, LONGEST_REST)
            else:
                self._rest = REVIEW_SECONDS
            self._seconds = self._spent = 0.0


@cache
def _helpers(process: int) -> _Helpers:
    """A forked process has none of its parent's threads, and so gets its own."""
    return _Helpers()


def _serve(inbox: SimpleQueue[Call]) -> None:
    while True:
        inbox.get()()
