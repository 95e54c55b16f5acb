"""How often `failing` is right and `--fix` cures: `python -m benchmarks.diagnosis TABLES CASES…`.

TABLES is a folder as `benchmarks.tables` reads it, and CASES are .jsonl files of labelled networks.
`--generate N` first adds N random networks to the last of them, from `--first-seed` on.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.init.cases import LEARNS, Bench, Case, random_case
from nncli.diagnosis import diagnose
from nncli.diagnosis.fix import fix


def generate(bench: Bench, path: Path, drawn: list[Case], seeds: int) -> None:
    for case in drawn:
        if (labelled := bench.labelled(case, seeds))["outcome"]:
            with path.open("a") as file:
                print(json.dumps(labelled), file=file)


def judge(bench: Bench, path: Path, with_fix: bool) -> None:
    verdicts: dict[str, list[str]] = {"fails": [], "learns": []}
    cured = []
    for case in map(json.loads, path.read_text().splitlines()):
        diagnosis = diagnose(experiment := bench.experiment(bench.config(case)))
        verdicts[case["outcome"]].append(diagnosis.verdict)
        if with_fix and case["outcome"] == "fails":
            cured.append(bench.skill(case, fix(experiment, diagnosis)[0]) >= LEARNS)
    print(path.name)
    for outcome, found in verdicts.items():
        shares = (f"{word} {share(found, word)}" for word in ("failing", "warning", "healthy"))
        print(f"  of {len(found)} labelled `{outcome}`: {', '.join(shares)}")
    if with_fix:
        print(f"  learn after --fix: {share(cured, True)}")


def share(values: list[str] | list[bool], wanted: object) -> str:
    count = sum(value == wanted for value in values)
    return f"{count} ({count / max(1, len(values)):.1%})"


def toy_tables(folder: Path) -> Path:
    x = np.random.default_rng(0).standard_normal((400, 4))
    table = np.column_stack([x, x.argmax(axis=1)])
    np.savetxt(folder / "toy.train.csv.gz", table, "%g", ",", header="a,b,c,d,y", comments="")
    index = [{"name": "toy", "target": "y", "task": "classification"}]
    (folder / "index.json").write_text(json.dumps(index))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("cases", type=Path, nargs="*")
    parser.add_argument("--fix", action="store_true", help="also train each failing case, cured")
    parser.add_argument("--generate", type=int, default=0, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.toy:
            bench, path = Bench(toy_tables(scratch), scratch), scratch / "toy.jsonl"
            small = {"depth": 4, "units": 16, "steps": 100}
            generate(bench, path, [random_case(seed, ["toy"]) | small for seed in range(8)], 1)
            judge(bench, path, with_fix=True)
            return
        if not options.cases:
            parser.error("pass TABLES and CASES, or --toy")
        bench = Bench(options.tables, scratch)
        seeds = range(options.first_seed, options.first_seed + options.generate)
        generate(bench, options.cases[-1], [random_case(seed) for seed in seeds], 2)
        for path in options.cases:
            judge(bench, path, options.fix)


if __name__ == "__main__":
    main()
