"""nncli beside scikit-learn, PyTorch and JAX: `python -m benchmarks.speed [--toy] [SECTION ...]`.

Contestants take turns within one run, and each figure is the median of its rounds.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import nncli
from benchmarks.race import commands, growth, steps, training
from benchmarks.race.measure import Setup, hardware

SECTIONS = {
    "short": training.short_jobs,
    "long": training.long_jobs,
    "together": training.two_at_once,
    "parts": steps.parts,
    "fashion": training.fashion,
    "startup": commands.startup,
    "predict": commands.predict,
    "growth": growth.commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--toy", action="store_true", help="tiny sizes, only to see that it runs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[], help="only the rows with these names")
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    options = parser.parse_args()
    compileall.compile_dir(nncli.__path__[0], quiet=1)  # as an install does, and did for the peers
    print(hardware())
    for name in options.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            rounds = 1 if options.toy else options.rounds
            SECTIONS[name](Setup(Path(folder), options.toy, rounds, options.only, options.fashion))


if __name__ == "__main__":
    main()
