"""How many cores and how much memory this process may use."""

import math
import os
import resource
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

CGROUP = Path("/sys/fs/cgroup")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def cores() -> int:
    """The cores left by CPU affinity and by a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if quota and quota[0] > 0 else count


def threads() -> int:
    """The most threads to start: the cores, or fewer if the environment says so."""
    asked = (os.environ.get(name, "").partition(",")[0] for name in THREAD_VARIABLES)
    return min([cores(), *(int(count) for count in asked if count.isdigit() and int(count))])


def memory() -> int:
    """Bytes of memory, within a container's limit and the process's own."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    container = _numbers("memory.max") or _numbers("memory/memory.limit_in_bytes")
    own = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in (physical, *container, *own) if limit > 0)


def blas_threads(count: int) -> AbstractContextManager[Any]:
    limiter: AbstractContextManager[Any] = _controller().limit(limits=count, user_api="blas")
    return limiter


def in_bytes(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 5)
    return f"{count / 1000**power:,.1f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


@cache
def _controller() -> Any:
    import numpy  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _numbers(*names: str) -> list[int]:
    """The numbers in some control-group files; none if a file is absent or says "max"."""
    with suppress(OSError, ValueError):
        return [int(word) for name in names for word in (CGROUP / name).read_text().split()]
    return []
