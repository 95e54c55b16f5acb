"""What `sweep.json` and each `trial.json` hold."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from nncli.base.files import to_json, write_text
from nncli.errors import InputError
from nncli.runs.record import Stored, fault_of
from nncli.workflows.sweep.criterion import Criterion
from nncli.workflows.sweep.trials import Rung
from nncli.workflows.sweep.worker import TrialResult

Kind = TypeVar("Kind", bound=Stored)


class SettingInputs(Stored):
    config: dict[str, Any]
    data: dict[str, str]
    written: dict[str, Any] | None = None
    """What the user wrote of the config. Format 1 did not keep it."""


class Manifest(Stored):
    finished: bool
    shares: list[float]
    """The fraction of the epochs at each rung."""
    seeds: list[int]
    settings: dict[str, str]
    first: SettingInputs
    auto_time: bool = False
    """Whether a config without `data.time` may be split by time. It once never was."""
    reports: list[str] | None = None
    """Which of the files beside the trials are the sweep's. Without this key, all are."""


class _TrialRecord(Stored):
    legs: list[Rung]


def as_rung(result: TrialResult, index: int) -> Rung:
    rung = Rung(index=index, status=result.status, reason=result.reason)
    if result.outcome is None:
        return rung
    summary, scores = result.outcome.summary, result.outcome.scores
    metrics = {part: m for part, m in (scores.metrics if scores else {}).items() if part != "test"}
    progress = summary.model_dump(include={"epochs", "best_epoch", "seconds"})
    # Through JSON, so that it is the same whether it is fresh or read back.
    return rung.replace(metrics=json.loads(to_json(metrics)), **progress)


def write_rungs(path: Path, rungs: list[Rung]) -> None:
    write_text(path, to_json(_TrialRecord(legs=rungs)))


def read_rungs(path: Path, most: int, criterion: Criterion) -> list[Rung]:
    fix = "Remove it to train that trial again"
    rungs = _read(path, _TrialRecord, fix).legs
    for index, rung in enumerate(rungs):
        is_paused = rung.status == "paused"
        needs_score = is_paused or rung.status == "finished" or rung.metrics
        if needs_score and criterion.metric not in rung.metrics.get(criterion.part, ()):
            raise _damaged(path, f"it has no {criterion.part} {criterion.metric}", fix)
        is_known = rung.status in ("finished", "diverged", "failed") or (is_paused and rung.epochs)
        if not is_known or rung.index != index or index + is_paused >= most:
            raise _damaged(path, "its `legs` do not fit the sweep", fix)
    return rungs


def read_manifest(path: Path) -> Manifest:
    return _read(path, Manifest, "Start afresh with --force alone")


def _read(path: Path, kind: type[Kind], fix: str) -> Kind:
    try:
        return kind.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise _damaged(path, fault_of(error), fix) from None
    except (ValueError, RecursionError):
        raise _damaged(path, "it is not JSON", fix) from None


def _damaged(path: Path, reason: str, fix: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. {fix}, or restore it from a copy.")
