"""The data of local workers: one temporary file that all of them map, so memory holds it once.

The system removes the file when its last user ends, so not even a kill leaves it behind.
"""

import mmap
import os
import pickle
import sys
import tempfile
from multiprocessing import reduction
from typing import Any

import cloudpickle

ALIGNMENT = 64
Spans = tuple[tuple[int, int], ...]
"""The start and size of a pickle, and then of each of its arrays."""


class Store:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts until `close`)

    def add(self, data: Any) -> Spans:
        arrays: list[pickle.PickleBuffer] = []
        # It also carries the components that a script or a notebook defines.
        rest = cloudpickle.dumps(data, protocol=5, buffer_callback=arrays.append)
        spans = []
        for part in (memoryview(rest), *(array.raw() for array in arrays)):
            self._file.write(bytes(-self._file.tell() % ALIGNMENT))
            spans.append((self._file.tell(), self._file.write(part)))
        self._file.flush()
        return tuple(spans)

    def close(self) -> None:
        self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that is being started receives it as a descriptor of its own."""
        if sys.platform == "win32":
            from _winapi import FILE_GENERIC_READ
            from msvcrt import get_osfhandle

            handle = get_osfhandle(self._file.fileno())
            return _descriptor, (reduction.DupHandle(handle, FILE_GENERIC_READ),)
        return _descriptor, (reduction.DupFd(self._file.fileno()),)


def load(descriptor: int, spans: Spans) -> Any:
    whole = memoryview(mmap.mmap(descriptor, sum(spans[-1]), access=mmap.ACCESS_READ))
    rest, *arrays = (whole[start : start + size] for start, size in spans)
    return pickle.loads(rest, buffers=arrays)


def _descriptor(duplicate: Any) -> int:
    if sys.platform == "win32":
        from msvcrt import open_osfhandle

        return open_osfhandle(duplicate.detach(), os.O_RDONLY)
    return int(duplicate.detach())
