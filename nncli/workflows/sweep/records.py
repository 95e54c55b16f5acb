"""What `sweep.json` and each `trial.json` hold."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal

from nncli.errors import InputError
from nncli.runs.stored import Scores, Stored
from nncli.workflows.sweep.criterion import Criterion
from nncli.workflows.sweep.trials import Leg
from nncli.workflows.sweep.worker import Trained


class _Inputs(Stored):
    config: dict[str, Any]
    data: dict[str, str]


class Manifest(Stored):
    finished: bool
    shares: list[float]
    seeds: list[int]
    settings: dict[str, str]
    first: _Inputs
    auto_time: bool = False
    """Whether a config without `data.time` may be split by time. It once never was."""
    reports: list[str] | None = None
    """Which of the files beside the trials are the sweep's. Without this key, all are."""


class _Leg(Stored):
    leg: int
    status: Literal["finished", "paused", "diverged", "failed"]
    reason: str | None
    metrics: dict[str, Scores]
    epochs: int | None
    best_epoch: int | None
    seconds: float | None


class _Legs(Stored):
    legs: list[_Leg]


def as_leg(trained: Trained, number: int) -> Leg:
    report = trained.report
    return {
        "leg": number,
        "status": trained.status,
        "reason": report.get("message"),
        "metrics": {part: m for part, m in report.get("metrics", {}).items() if part != "test"},
        **{key: report.get(key) for key in ("epochs", "best_epoch", "seconds")},
    }


def read_legs(path: Path, most: int, criterion: Criterion) -> list[Leg]:
    cure = "Remove it to train that trial again"
    legs: list[Leg] = _read(path, _Legs, cure)["legs"]
    for number, leg in enumerate(legs):
        is_paused = leg["status"] == "paused"
        needs_score = is_paused or leg["status"] == "finished" or leg["metrics"]
        if needs_score and criterion.metric not in leg["metrics"].get(criterion.part, ()):
            raise _damaged(path, f"it has no {criterion.part} {criterion.metric}", cure)
        if leg["leg"] != number or number + is_paused >= most or (is_paused and not leg["epochs"]):
            raise _damaged(path, "its `legs` do not fit the sweep", cure)
    return legs


def read_manifest(path: Path) -> dict[str, Any]:
    return _read(path, Manifest, "Start afresh with --force alone")


def _read(path: Path, kind: type[Stored], cure: str) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise _damaged(path, "it is not JSON", cure) from None
    if fault := kind.fault_in(document):
        raise _damaged(path, fault, cure)
    return document


def _damaged(path: Path, reason: str, cure: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. {cure}, or restore it from a copy.")
