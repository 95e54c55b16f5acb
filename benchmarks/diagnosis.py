"""How often the verdict is right and `--fix` cures: `python -m benchmarks.diagnosis TABLES CASES…`.

TABLES is a folder as `benchmarks.tables` reads it, and CASES are .jsonl files of labelled networks.
`--generate N` first draws N random networks, from `--first-seed` on, and adds the clear ones to the
last file. They are everyday ones, or with `--deep` ones of up to 50 layers and any start.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.init.cases import Bench, Case, random_case
from benchmarks.init.everyday import LEARNS, Everyday, everyday_case
from nncli.diagnosis.examination import examine, search
from nncli.diagnosis.subject import ExperimentSubject
from nncli.errors import ConfigError
from nncli.experiment.experiment import Experiment

HARM = 0.05
"""The loss of skill that is more than one run differs from the next."""


class Benches:
    def __init__(self, tables: Path, scratch: Path) -> None:
        (scratch / "deep").mkdir()
        self._everyday, self._deep = Everyday(tables, scratch), Bench(tables, scratch / "deep")

    def of(self, case: Case) -> Everyday | Bench:
        return self._everyday if "config" in case else self._deep

    def read(self, path: Path) -> Iterator[tuple[Case, Everyday | Bench, Experiment]]:
        for case in map(json.loads, path.read_text().splitlines()):
            yield case, (bench := self.of(case)), bench.experiment(bench.config(case))

    def generate(self, path: Path, drawn: list[Case]) -> None:
        for case in drawn:
            try:
                labelled = self.of(case).labelled(case)
            except ConfigError:  # such as an output that cannot reach the targets
                continue
            if labelled["outcome"]:
                with path.open("a") as file:
                    print(json.dumps(labelled), file=file)


def judge(benches: Benches, path: Path, with_fix: bool, quick: bool) -> None:
    verdicts: dict[str, list[str]] = {"fails": [], "learns": []}
    seconds, cured, harmed = [], [], []
    for case, bench, experiment in benches.read(path):
        began = time.process_time()
        diagnosis = examine(subject := ExperimentSubject(experiment), quick=quick)
        seconds.append(time.process_time() - began)
        verdicts[case["outcome"]].append(diagnosis.verdict)
        if with_fix:
            fixed, before = search(subject, diagnosis)[0], case.get("skill", [0])[0]
            after = before if fixed is subject else bench.skill(case, fixed.experiment)
            cured += [after >= LEARNS] * (case["outcome"] == "fails")
            harmed += [after < before - HARM] * (fixed is not subject)
    median, high, most = np.percentile(seconds, [50, 95, 100])
    print(f"{path.name}: {median:.2f} s at the median, {high:.2f} s at 95%, {most:.2f} s at most")
    for outcome, found in verdicts.items():
        shares = (f"{word} {share(found, word)}" for word in ("failing", "warning", "healthy"))
        print(f"  of {len(found)} labelled `{outcome}`: {', '.join(shares)}")
    if with_fix:
        print(
            f"  --fix cures {share(cured, True)}, and harms {sum(harmed)} of {len(harmed)} changed"
        )


def share(values: list[str] | list[bool], wanted: object) -> str:
    count = sum(value == wanted for value in values)
    return f"{count} ({count / max(1, len(values)):.1%})"


def toy_cases(folder: Path) -> tuple[Benches, list[Path]]:
    x = np.random.default_rng(0).standard_normal((400, 4))
    table = np.column_stack([x, x.argmax(axis=1)])
    np.savetxt(folder / "four.train.csv.gz", table, "%g", ",", header="a,b,c,d,y", comments="")
    index = [{"name": "four", "target": "y", "task": "classification"}]
    (folder / "index.json").write_text(json.dumps(index))
    benches, path = Benches(folder, folder), folder / "toy.jsonl"
    small = {"depth": 4, "units": 16, "steps": 100}
    benches.generate(path, [random_case(seed, ["four"]) | small for seed in range(4)])
    benches.generate(path, [everyday_case(seed, ["four"], 300) for seed in range(4)])
    return benches, [path]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("cases", type=Path, nargs="*")
    parser.add_argument("--fix", action="store_true", help="also train what --fix makes of each")
    parser.add_argument("--quick", action="store_true", help="judge by the probe alone")
    parser.add_argument("--generate", type=int, default=0, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    if not (options.toy or options.cases):
        parser.error("pass TABLES and CASES, or --toy")
    with tempfile.TemporaryDirectory() as name:
        if options.toy:
            benches, paths = toy_cases(Path(name))
        else:
            benches, paths = Benches(options.tables, Path(name)), options.cases
        seeds = range(options.first_seed, options.first_seed + options.generate)
        benches.generate(paths[-1], [*map(random_case if options.deep else everyday_case, seeds)])
        for path in paths:
            judge(benches, path, options.fix or options.toy, options.quick)


if __name__ == "__main__":
    main()
