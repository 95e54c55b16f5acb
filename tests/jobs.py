"""Tasks for the executors' tests, where workers can import them."""

import os
import signal
import time

from threadpoolctl import threadpool_info

from nncli.errors import ConfigError


def row_sum(data, row):
    return float(data[row].sum())


def blas_threads(data, task):
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def refuse(data, task):
    raise ConfigError(f"no {task}")


def die_unless_marked(data, mark):
    if mark is None or not mark.exists():
        if mark:
            mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def ctrl_c(data, task):
    os.kill(os.getpid(), signal.SIGINT)
    return "survived"


def sign_and_sleep(data, path):
    path.write_text(f"{os.getpid()}\n")
    time.sleep(300)
