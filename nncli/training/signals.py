"""Holding back Ctrl-C, Ctrl-Break and SIGTERM until the training has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM))


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collects the signals that arrive, for the caller to act on at a safe point."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received  # only the main thread gets signals
        return
    previous = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in set(STOPS)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
