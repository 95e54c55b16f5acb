"""The commands: the only code that prints or exits.

A command's module imports nothing heavy at the top, so that `--help` and the other commands do
not pay for it.
"""

import gc
import os
import signal
import sys
from typing import NoReturn

from nncli.errors import Interrupted


def main() -> NoReturn:
    # Start-up makes many objects and no garbage, so the default pace only wastes time.
    gc.set_threshold(200_000)
    # OpenBLAS then starts no threads, which would spin through the imports. Its usual variables
    # are left to say how many threads nncli may have.
    os.environ.setdefault("GOTO_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, _terminate)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, _terminate)
    try:
        from nncli.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt as interrupt:
        status = getattr(interrupt, "exit_status", 130)
    gc.freeze()  # likewise the last collection
    sys.exit(status)


def _terminate(number: int, frame: object) -> NoReturn:
    raise Interrupted(number, "Terminated.")
