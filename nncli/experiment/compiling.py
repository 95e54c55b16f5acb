"""What `training.compile: auto` means. It counts operations, so a config always gets the same."""

import re

from nncli.errors import InputError
from nncli.nn.layers import Node, walk
from nncli.nn.network import count_values

OLDEST_LLVMLITE = 0, 50
FIRST_COMPILE = 2e8
"""Costs are in about nanoseconds. This one is paid only while the cache is empty."""


def check_compiler() -> None:
    if not _has_compiler():
        raise InputError(
            f"A training with `compile: true` needs llvmlite {'.'.join(map(str, OLDEST_LLVMLITE))} "
            "or later. Install it, in nncli's folder, with: pip install '.[fast]'"
        )


def load_compiler() -> None:
    check_compiler()
    try:
        import llvmlite.binding  # noqa: F401
    except OSError:
        raise InputError(
            "The compiler could not be loaded: memory is short, or llvmlite does not suit this "
            "system. Start afresh with training.compile set to false."
        ) from None


def _has_compiler() -> bool:
    try:
        import llvmlite  # this does not load LLVM yet
    except ImportError:
        return False
    return tuple(map(int, re.findall(r"\d+", llvmlite.__version__))) >= OLDEST_LLVMLITE


def gains_by_compiling(nodes: list[Node], batch_size: int, steps: int, networks: int) -> bool:
    every, weights = list(walk(nodes)), count_values(nodes)[0]
    floats = batch_size * sum(node.spec.floats_per_row(node) for node in every)
    saved_per_step = 3e3 * len(every) + weights + floats
    recording = 1.5e6 * len(every) + 10 * (weights + floats)
    return networks * (steps * saved_per_step - recording) > FIRST_COMPILE and _has_compiler()
