"""`run.json`: what is known of a run, however far it came."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from nncli.model import tensorfile

StoredMetrics = Mapping[str, float | None]
"""An undefined metric is NaN, and None once it has been stored."""


class Stored(BaseModel):
    """A stored JSON document, or a part of one. Keys that it does not know are passed over."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def fault_of(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"it has no `{key}`"
    return f"`{key}` has a wrong value" if key else "it holds no keys"


class TrainingSummary(Stored):
    """What is known of a training without scoring it. The epochs are member 0's."""

    task: str
    rows: dict[str, int]
    epochs: int
    best_epoch: int
    stopped_by: str | None
    seconds: float
    members: int


class CrossValidation(Stored):
    folds: list[StoredMetrics]
    mean: StoredMetrics
    std: StoredMetrics


class RunScores(Stored):
    metrics: Mapping[str, StoredMetrics]
    baseline: Mapping[str, StoredMetrics]
    positive: str | None
    temperature: float | None = None
    threshold: float | None = None
    threshold_shortfall: str | None = None
    """Why the threshold does not meet its goal."""
    never_predicted: dict[str, list[str]] = {}
    """By part, the classes that none of its rows was given."""
    validated_by: str
    cross_validation: CrossValidation | None = None

    def report(self) -> dict[str, Any]:
        return self.model_dump(exclude=None if self.cross_validation else {"cross_validation"})


class Learning(Stored):
    """What came of a training. A finding is as in `inspect-init`."""

    learnt: bool
    findings: list[dict[str, Any]]


class Refit(Stored):
    """The training on every row, which followed the scores."""

    rows: int
    epochs: int
    seconds: float

    @property
    def caveat(self) -> str:
        return (
            "These scores are from before the refit. The saved model was then trained again on "
            f"all {self.rows:,} rows, so only new rows can score it."
        )


class RunRecord(Stored):
    """In the file, the keys of `summary` and `scores` stand among the others."""

    format: int = tensorfile.FORMAT
    status: str
    versions: dict[str, str] = {}
    data: dict[str, str]
    """The fingerprint of each input."""
    weights_from: str | None = None
    leaks: list[str]
    notes: list[str] = []
    caveats: list[str] = []
    verdict: str | None = None
    findings: list[dict[str, Any]] = []
    outcome: Learning | None = None
    refit: Refit | None = None
    untrained: StoredMetrics | None = None
    """A sweep's trial has what its history would hold for epoch 0."""
    message: str | None = None
    """Why it did not finish."""
    summary: TrainingSummary | None = None
    scores: RunScores | None = None
    written: dict[str, Any] | None = None
    config: dict[str, Any]
    continues: bool = False
    """Whether it goes on from the checkpoints of the run that it will replace."""

    def report(self) -> dict[str, Any]:
        """All but what only resuming needs."""
        absent = (key for key in ("message", "untrained", "refit") if getattr(self, key) is None)
        nested = {"summary", "scores", *absent}
        return (
            self.model_dump(exclude={"format", *nested, *_FOR_RESUMING})
            | (self.summary.model_dump() if self.summary else {})
            | (self.scores.report() if self.scores else {})
        )

    def document(self) -> dict[str, Any]:
        return (
            {"format": tensorfile.FORMAT} | self.report() | self.model_dump(include=_FOR_RESUMING)
        )


_FOR_RESUMING = {"written", "config", "continues"}


def read_record(path: Path) -> RunRecord:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise tensorfile.damaged(path, "it is not JSON") from None
    tensorfile.check_format(path, document)
    try:
        record = RunRecord.model_validate(document)
        if record.status == "finished" or "epochs" in document:
            record = record.replace(summary=TrainingSummary.model_validate(document))
        if record.status == "finished":
            record = record.replace(scores=RunScores.model_validate(document))
    except ValidationError as error:
        raise tensorfile.damaged(path, fault_of(error)) from None
    if record.summary and record.scores:
        parts = {part for part, count in record.summary.rows.items() if count}
        if not (parts and parts == {*record.scores.metrics} == {*record.scores.baseline}):
            raise tensorfile.damaged(path, "its `rows`, `metrics` and `baseline` disagree")
    return record
