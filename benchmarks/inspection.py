"""The time and memory of the `inspect-init --quick` command: `python -m benchmarks.inspection`."""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path


def measure(arguments: list[str], repeats: int) -> tuple[float, float, float]:
    """The least seconds, CPU seconds and peak megabytes of a new Python process."""
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"Failed: {' '.join(arguments)}")
        cpu = usage.ru_utime + usage.ru_stime
        runs.append((time.perf_counter() - started, cpu, usage.ru_maxrss / 1000))
    seconds, cpu, megabytes = map(min, zip(*runs, strict=True))
    return seconds, cpu, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("config", nargs="?", type=Path, help="a config to time as well")
    options = parser.parse_args()
    toy = options.toy
    command = ["-m", "nncli", "inspect-init", "--quick", "--layers", "16,64,10", "--set"]
    jobs = {
        f"{depth:,} layers of 64": [*command, f"model.layers.0.repeat={depth}"]
        for depth in ([30] if toy else [30, 300, 1000, 3000, 10_000])
    }
    if options.config:
        jobs = {
            options.config.name: ["-m", "nncli", "inspect-init", "--quick", str(options.config)]
        } | jobs
    if not toy and importlib.util.find_spec("torch"):
        jobs = {"import torch": ["-c", "import torch"]} | jobs
    for index, (name, arguments) in enumerate(jobs.items()):
        seconds, cpu, megabytes = measure(arguments, 1 if toy or index > 3 else 5)
        print(f"{name:<22}{seconds:7.2f} s{cpu:7.2f} CPU s{megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
