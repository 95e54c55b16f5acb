"""How many cores and how much memory this process may use."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

CGROUP = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
READ_ONLY_CACHE = "NNCLI_READ_ONLY_CACHE"
"""While this variable is set, no compiled code is written to disk."""
# The last is for Apple's Accelerate, which heeds nothing else, and only as it loads.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_LIMITING = threading.Lock()
_THREADS = ContextVar("threads", default=1)
_limiters: list[Any] = []


def cores() -> int:
    """The cores left by CPU affinity and by the quota of a container or a job."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    quotas = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([count, *(math.ceil(quota / period) for quota, period in quotas)])


def threads() -> int:
    """The most threads to start: the cores, or fewer if the environment says so."""
    asked = (os.environ.get(name, "").partition(",")[0] for name in THREAD_VARIABLES)
    return min([cores(), *(int(count) for count in asked if count.isdigit() and int(count))])


def memory() -> int:
    """Bytes of memory, within the limit of a container or a job, and the process's own."""
    import psutil

    limits = [psutil.virtual_memory().total]
    limits += [limit for [limit] in _limits("memory", ["memory.max"], ["memory.limit_in_bytes"])]
    if hasattr(psutil, "RLIMIT_AS"):
        own = psutil.Process()
        limits += [own.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return int(min(limit for limit in limits if limit > 0))


def free_memory() -> int:
    """Of that, what neither this process nor others have taken."""
    import psutil

    own = psutil.Process().memory_info().rss
    return int(min(psutil.virtual_memory().available, memory() - own))


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Cut work for this many threads, each of which calls BLAS alone.

    BLAS's limit is the whole process's, so the last caller to leave restores the first one.
    """
    with _LIMITING:
        _limiters.append(_blas().limit(limits=1))
    token = _THREADS.set(count if _blas().lib_controllers else 1)  # Accelerate keeps its own
    try:
        yield
    finally:
        _THREADS.reset(token)
        with _LIMITING:
            _limiters.pop().restore_original_limits()


def current_threads() -> int:
    return _THREADS.get()


def in_bytes(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 5)
    return f"{count / 1000**power:,.1f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


@cache
def _blas() -> Any:
    import numpy  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _limits(controller: str, version_2: list[str], version_1: list[str]) -> Iterator[list[int]]:
    """The numbers in some files of this process's control group, and of each group above it."""
    with suppress(OSError):  # only Linux has them
        for line in os.fsdecode(OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, own = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            root, names = (CGROUP / controller, version_1) if controllers else (CGROUP, version_2)
            path = PurePosixPath(own.lstrip("/"))
            for group in (path, *path.parents):
                with suppress(OSError, ValueError):  # no limit is no file, "max" or -1
                    words = " ".join((root / group / name).read_text() for name in names).split()
                    if min(numbers := [int(word) for word in words]) > 0:
                        yield numbers
