"""Tasks for the executors' tests, where workers can import them."""

import os
import signal
import sys
import threading
import time

import psutil
from threadpoolctl import threadpool_info

from nncli.errors import ConfigError


def row_sum(data, row):
    return float(data[row].sum())


def blas_threads(data, task):
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return max((pool["num_threads"] for pool in pools), default=1)  # Accelerate is not listed


def is_mapped(data, task):
    return not data.flags.owndata and not data.flags.writeable


def has_imported(data, module):
    return module in sys.modules


def die_while_answering(data, mark):
    """The caller is busy, so the first answer, which no pipe can hold, stays half sent."""
    if mark is None:
        return b""
    if not mark.exists():
        mark.write_text(f"{os.getpid()}\n")
        threading.Timer(0.3, psutil.Process().kill).start()
    return bytes(10_000_000)


def refuse(data, task):
    raise ConfigError(f"no {task}")


def die_unless_marked(data, mark):
    if mark is None or not mark.exists():
        if mark:
            mark.touch()
        psutil.Process().kill()
    return "survived"


def ctrl_c(data, task):
    signal.raise_signal(signal.SIGINT)
    return "survived"


def sign_and_sleep(data, path):
    path.write_text(f"{os.getpid()}\n")
    time.sleep(300)
