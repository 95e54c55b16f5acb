"""Fits the probe's limits: `python -m benchmarks.limits TABLES CASES…` prints `LIMITS`.

The arguments are those of `benchmarks.diagnosis`. A false alarm counts for more than a miss, since
`nncli train` prints the probe's word unasked.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.diagnosis import Benches, toy_cases
from nncli.diagnosis import causes, diagnose
from nncli.diagnosis.limits import LIMITS, loads, risk_factors

FALSE_ALARM, PENALTY, STEEPNESS = 2.0, 1.5, 2.0
WITHOUT_FACTORS = ("plain_high", "depth_high", "coupled_decay", "decoupled_decay")


def fit(benches: Benches, paths: list[Path]) -> dict[str, tuple[float, dict[str, float]]]:
    """A logistic regression on the greatest log risk, with an L1 penalty on the powers."""
    log_loads, factors, fails = [], [], []
    for case, _, experiment in (each for path in paths for each in benches.read(path)):
        measured = diagnose(experiment).measurements
        if not (causes.overflows(measured) or causes.is_stuck(measured)):
            found = loads(measured)
            log_loads.append(np.log(np.clip([found.get(name, 0) for name in LIMITS], 1e-30, 1e30)))
            factors.append(risk_factors(measured))
            fails.append(case["outcome"] == "fails")
    names, sign = list(factors[0]), np.where(fails, 1, -1)
    x = np.log([[*each.values(), 1 / np.e] for each in factors])
    weight, is_power = np.where(fails, 1, FALSE_ALARM), np.arange(x.shape[1]) < len(names)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(len(LIMITS), -1)
        risks = 4 * (np.array(log_loads) + x @ table.T)
        worst = np.logaddexp.reduce(risks, axis=1)  # a smooth maximum
        # A case far on the wrong side has a cause that the probe cannot see, and should not pull.
        right = 1 / (1 + np.exp(np.clip(-STEEPNESS * sign * worst / 4, -50, 50)))
        slope = -weight * STEEPNESS * sign * right * (1 - right) / (right + 0.02)
        gradient = (slope[:, None] * np.exp(risks - worst[:, None])).T @ x + PENALTY * is_power
        return -weight @ np.log(right + 0.02) + PENALTY * (table @ is_power).sum(), gradient.ravel()

    start = [[*(powers.get(name, 0) for name in names), np.log(b)] for b, powers in LIMITS.values()]
    bounds = [
        (0, 2 * (limit not in WITHOUT_FACTORS)) if each else (-10, 10)
        for limit in LIMITS
        for each in is_power
    ]
    best = minimize(loss, np.ravel(start), jac=True, bounds=bounds).x.reshape(len(LIMITS), -1)
    return {
        limit: (
            float(f"{np.exp(row[-1]):.2g}"),
            {name: round(float(p), 2) for name, p in zip(names, row, strict=False) if p >= 0.03},
        )
        for limit, row in zip(LIMITS, best, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("cases", type=Path, nargs="*")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    if not (options.toy or options.cases):
        parser.error("pass TABLES and CASES, or --toy")
    with tempfile.TemporaryDirectory() as name:
        if options.toy:
            print(fit(*toy_cases(Path(name))))
        else:
            print(fit(Benches(options.tables, Path(name)), options.cases))


if __name__ == "__main__":
    main()
