"""The program of a local worker."""

import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from functools import lru_cache
from typing import Any

from nncli.executors.store import Spans, load


def serve(line: Any, lifeline: Any, store: int, preload: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # even if the parent was told to ignore it
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    sys.stdout = sys.stderr  # a plugin may print, and stdout may be for one JSON document
    gc.set_threshold(200_000)
    pickle.loads(preload)  # imports its module, while the parent still reads the data
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            line.send(_answer(store, *line.recv()))
            gc.collect()  # a network's buffers are large, and only a collection frees their cycles


def _answer(store: int, spans: Spans, function: Any, task: Any) -> tuple[Any, Exception | None]:
    try:
        return function(_shared(store, spans), task), None
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return None, error


@lru_cache(1)
def _shared(store: int, spans: Spans) -> Any:
    data = load(store, spans)
    gc.freeze()
    return data


def _die_with_parent(lifeline: Any) -> None:
    """Nothing is ever sent on the lifeline, and it ends when the parent does, however it does."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)
