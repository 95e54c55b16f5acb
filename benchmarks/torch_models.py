"""How often `nncli.torch` is right and cures: `python -m benchmarks.torch_models CASES.jsonl`.

CASES holds random PyTorch models, labelled by training them. `--generate N` first adds those of N
seeds, from `--first-seed` on.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.diagnosis import share
from benchmarks.pytorch.cases import CURABLE, LEARNS, labelled, make, skill
from nncli.workflows.torch_inspection import TorchInspection

HARM = 0.1


def judged(label: dict[str, Any], with_fix: bool, steps: int | None) -> dict[str, Any]:
    case, started = make(label["seed"], steps=steps), time.process_time()
    inspection = TorchInspection(**case.arguments)
    report, seconds = inspection.report(), time.process_time() - started
    rehearsal = report["rehearsal"] or {"steps": 0, "of": 1}
    result = label | {
        "verdict": report["verdict"],
        "findings": [each["kind"] for each in report["findings"]],
        "seen": rehearsal["steps"] / rehearsal["of"],
        "seconds": seconds,
    }
    if with_fix:
        result["fixed"] = skill(case) if inspection.fix()["changes"] else label["skill"]
    return result


def show(results: list[dict[str, Any]]) -> None:
    for outcome in ("fails", "learns"):
        found = [each["verdict"] for each in results if each["outcome"] == outcome]
        shares = (f"{word} {share(found, word)}" for word in ("failing", "warning", "healthy"))
        print(f"of {len(found)} labelled `{outcome}`: {', '.join(shares)}")
    seconds, seen = (median(each[key] for each in results) for key in ("seconds", "seen"))
    print(f"at the median it took {seconds:.1f} s, and rehearsed {seen:.0%} of the run")
    if fixed := [each for each in results if "fixed" in each]:
        curable = [e for e in fixed if e["outcome"] == "fails" and e["mistake"] in CURABLE]
        cured = [each["fixed"] >= LEARNS * each["twin"] for each in curable]
        print(f"of {len(cured)} that a start or a rate can cure, `fix` cures {share(cured, True)}")
        harmed = [each["fixed"] < each["skill"] - HARM for each in fixed]
        print(f"of all {len(fixed)}, it harms {share(harmed, True)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="?")
    parser.add_argument("--fix", action="store_true", help="also train each case, fixed")
    parser.add_argument("--generate", type=int, default=0, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each case")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.toy:
        show([judged(labelled(seed, 60), True, 60) for seed in (7, 20)])
        return
    if not options.cases:
        parser.error("pass CASES, or --toy")
    for seed in range(options.first_seed, options.first_seed + options.generate):
        if (label := labelled(seed))["outcome"]:
            with options.cases.open("a") as file:
                print(json.dumps(label), file=file)
    results = []
    for label in map(json.loads, options.cases.read_text().splitlines()):
        results.append(judged(label, options.fix, None))
        if options.verbose:
            print(json.dumps(results[-1]), flush=True)
    show(results)


if __name__ == "__main__":
    main()
