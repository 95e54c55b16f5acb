"""Timing contestants in turns, and printing the results as Markdown."""

import json
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from nncli.base import machine

NNCLI = [sys.executable, "-m", "nncli"]
# A child's peak memory starts at its parent's, so a tiny parent starts the command.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss / 1000, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Setup(NamedTuple):
    folder: Path
    toy: bool
    rounds: int
    only: list[str]
    fashion: Path

    def chosen(self, cases: dict[str, Any]) -> dict[str, Any]:
        names = [name for name in cases if not self.only or name in self.only]
        return {name: cases[name] for name in (names[:1] if self.toy else names)}


class Outcome(NamedTuple):
    seconds: float
    megabytes: float
    out: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def run(command: list[Any], folder: Path) -> Outcome:
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    seconds, megabytes = map(float, done.stderr.split()[-2:])
    return Outcome(seconds, megabytes, done.stdout)


def peer(name: str, *arguments: Any) -> list[Any]:
    return [sys.executable, Path(__file__).with_name("peers") / f"{name}.py", *arguments]


def race(commands: dict[str, list[Any]], setup: Setup, rounds: int = 0) -> dict[str, list[Outcome]]:
    outcomes: dict[str, list[Outcome]] = {name: [] for name in commands}
    for _ in range(setup.rounds * (rounds if rounds and not setup.toy else 1)):
        for name, command in commands.items():
            outcomes[name].append(run(command, setup.folder))
    return outcomes


def medians(
    outcomes: dict[str, list[Outcome]], figure: Callable[[Outcome], float] = lambda o: o.seconds
) -> dict[str, float]:
    return {name: statistics.median(map(figure, runs)) for name, runs in outcomes.items()}


def race_calls(calls: dict[str, Callable[[], object]], setup: Setup) -> dict[str, float]:
    """Median seconds per call."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(setup.rounds):
        for name, call in calls.items():
            # The threads of the contestant before spin for a while, and would steal a core.
            time.sleep(0 if setup.toy else 0.15)
            call()
            start, count = time.perf_counter(), 0
            while not count or time.perf_counter() - start < (0 if setup.toy else 0.2):
                call()
                count += 1
            seconds[name].append((time.perf_counter() - start) / count)
    return {name: statistics.median(values) for name, values in seconds.items()}


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells: object) -> None:
    texts = (f"{c:,.{2 if c < 100 else 0}f}" if isinstance(c, float) else str(c) for c in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def hardware() -> str:
    libraries = ("numpy", "scikit-learn", "torch", "jax")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    cores = f"{machine.cores()} {platform.machine()} cores"
    return f"{cores}; Python {platform.python_version()}, {versions}"
