"""The program of a local worker. Its arguments are two descriptors: its line, and the data."""

import gc
import importlib
import mmap
import os
import pickle
import sys
import threading
import traceback
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any


def serve(line: "Connection[Any, Any]", store: int) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    gc.set_threshold(200_000)
    importlib.import_module("nncli.training.trainer")  # while the parent still reads the data
    while True:
        spans, function, task = line.recv()
        answer: tuple[Any, Exception | None]
        try:
            answer = function(_shared(store, spans), task), None
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            answer = None, error
        line.send(answer)
        del answer, task
        gc.collect()  # a network's buffers are large, and only a collection frees their cycles


@lru_cache(1)
def _shared(store: int, spans: tuple[tuple[int, int], ...]) -> Any:
    whole = memoryview(mmap.mmap(store, 0, access=mmap.ACCESS_READ))
    rest, *arrays = (whole[start : start + size] for start, size in spans)
    data = pickle.loads(rest, buffers=arrays)
    gc.freeze()
    return data


def _die_with_parent() -> None:
    """Nothing is ever written to stdin, and it ends when the parent does, however it does."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
