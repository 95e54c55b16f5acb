"""Kill a training at random moments and resume it: `python -m benchmarks.kills [--toy]`.

Each kill must leave a folder that resumes to the undisturbed run's weights and history. A run is
killed again and again until it finishes, and then the next one starts.
"""

import argparse
import csv
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

CONFIG = """
data: {builtin: {type: blobs, rows: 20000, noise: 3}}
model:
  layers: [{units: 64}, batchnorm, {type: dropout, rate: 0.2}, {units: 32}]
  ensemble: 2
training:
  {epochs: %d, batch_size: 32, schedule: cosine, averaging: true, early_stopping: {patience: 40}}
"""
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def start(run: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "nncli", "train", "config.yaml", "--out", run, "--resume"]
    return subprocess.Popen(
        command,
        cwd=run.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def outcome(run: Path) -> tuple[bytes, list[dict[str, str]]]:
    with (run / "history.csv").open() as file:
        history = [row | {"seconds": ""} for row in csv.DictReader(file)]
    return (run / "model.safetensors").read_bytes(), history


def unsaved_seconds(run: Path, started: float, killed: float) -> float:
    """The time from the last checkpoint, or else from the command's start, to the kill."""
    saves = [path.stat().st_mtime for path in run.glob("checkpoint/*.safetensors")]
    return max(0, killed - max([started, *saves]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true", help="three kills of a short run")
    toy = parser.parse_args().toy
    wanted, epochs, longest = (3, 3, 0.8) if toy else (100, 70, 5)
    rng, kills, lost, runs = random.Random(0), Counter[str](), 0.0, 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(CONFIG % epochs)
        start(folder / "whole").communicate()
        while kills.total() < wanted:
            runs += 1
            run = folder / f"run-{runs}"
            while True:
                started, process, number = time.time(), start(run), rng.choice(SIGNALS)
                try:
                    process.wait(rng.uniform(0, longest) if kills.total() < wanted else None)
                except subprocess.TimeoutExpired:
                    killed = time.time()
                    process.send_signal(number)
                    kills[number.name] += 1
                message = process.communicate()[1]
                if process.returncode == 0:
                    break
                if process.returncode not in (-number, 128 + number) and "nncli" in message:
                    sys.exit(f"Exit status {process.returncode} after {number.name}:\n{message}")
                lost = max(lost, unsaved_seconds(run, started, killed))
            if outcome(run) != outcome(folder / "whole"):
                sys.exit(f"Run {runs} differs from the undisturbed one.")
    print(f"{kills.total()} kills ({dict(kills)}) in {runs} runs: all ended bit for bit the same.")
    print(f"The most work lost to one kill: {lost:.1f} s.")


if __name__ == "__main__":
    main()
