"""The probability from which a row counts as positive: what each gives, and which meets a goal."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from nncli.base.arrays import Array
from nncli.base.options import AnyCase, Options
from nncli.nn.roc import Curve

MOST_CANDIDATES = 100_000
FEWEST_ROWS = 10
"""A precision among fewer predicted rows than this is luck."""
LADDER = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)

Share = Annotated[float, Field(gt=0, le=1)]


class Choice(NamedTuple):
    threshold: float | None
    shortfall: str | None = None
    """Why the goal is not met, if it is not."""


class Goal(Options):
    """What the threshold should achieve on held-out rows. Give one of these keys."""

    maximize: AnyCase[Literal["f1", "accuracy", "balanced_accuracy"]] | None = None
    """The metric to make as high as it can be."""
    recall: Share | None = None
    """Find at least this share of the positive rows, with the fewest false alarms."""
    precision: Share | None = None
    """Be right about at least this share of the rows called positive, and find the most."""

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if len(self.plain()) != 1:
            raise ValueError("should have one of `maximize`, `recall` and `precision`")
        return self

    def choose(self, curves: Sequence[Curve]) -> Choice:
        """For several labels, one threshold serves all, and the metrics are their means."""
        if not (curves := [curve for curve in curves if curve.positives.rows]):
            return Choice(None, "No held-out row is positive, so the threshold stays at 0.5.")
        # No threshold gains on the next positive row's score.
        scores = np.sort(np.concatenate([curve.positives.values for curve in curves]))
        scores = scores[:: 1 + len(scores) * len(curves) // (10 * MOST_CANDIDATES)]
        found, shortfall = metrics_at(curves, scores), None
        if self.maximize:
            best = found[self.maximize].argmax()
        elif self.recall:
            best = np.flatnonzero(found["recall"] >= self.recall - 1e-12).max()
        else:
            assert self.precision
            fewest = min(FEWEST_ROWS, sum(curve.positives.rows for curve in curves) // 2)
            precision = np.where(found["predicted"] >= fewest, found["precision"], 0)
            best = np.minimum(precision, self.precision).argmax()
            if precision[best] < self.precision - 1e-12:
                shortfall = (
                    f"No threshold gives a precision of {self.precision:g} on the held-out rows. "
                    f"The model uses the nearest, with a precision of {precision[best]:.3f} and a "
                    f"recall of {found['recall'][best]:.3f}."
                )
        # Halfway to the next score, so that no row lies on the threshold.
        lower = max(s.values[s.values < scores[best]].max(initial=0) for c in curves for s in c)
        return Choice(float(lower + scores[best]) / 2, shortfall)


def metrics_at(curves: Sequence[Curve], thresholds: Array) -> dict[str, Array]:
    """At each threshold, how many rows are `predicted` positive, and each metric's mean."""
    hits = np.array([curve.positives.reaching(thresholds) for curve in curves])
    alarms = np.array([curve.negatives.reaching(thresholds) for curve in curves])
    actual, others = np.array([[side.rows for side in curve] for curve in curves]).T[..., None]
    recall = hits / np.maximum(actual, 1)
    metrics = {
        "precision": hits / np.maximum(hits + alarms, 1),
        "recall": recall,
        "f1": 2 * hits / np.maximum(actual + hits + alarms, 1),
        "accuracy": (hits + others - alarms) / (actual + others),
        "balanced_accuracy": (recall + 1 - alarms / np.maximum(others, 1)) / 2,
    }
    means = {name: values.mean(axis=0) for name, values in metrics.items()}
    return {"predicted": (hits + alarms).sum(axis=0), **means}


def threshold_table(curves: Sequence[Curve], in_use: float) -> list[dict[str, float]]:
    """The threshold in use among a few round ones, which start lower for a rarer class."""
    if not (curves := [curve for curve in curves if curve.positives.rows]):
        return []
    share = np.mean([yes.rows / (yes.rows + no.rows) for yes, no in curves])
    highest = max(side.values.max(initial=0) for curve in curves for side in curve)
    ladder = [each for each in LADDER if min(share / 3, 0.1) <= each <= highest]
    thresholds = np.array(sorted({*ladder[:: 1 + len(ladder) // 9], in_use}))
    found = {"threshold": thresholds} | metrics_at(curves, thresholds)
    return [{name: found[name][at].item() for name in found} for at in range(len(thresholds))]


def _number_or_goal(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """One error, in place of one for each side of the union."""
    if isinstance(value, dict):
        return Goal.model_validate(value)
    try:
        return validate(value)
    except ValueError:
        raise ValueError(
            "should be a probability, or a goal such as {maximize: f1}, {recall: 0.8} or "
            "{precision: 0.9}"
        ) from None


Threshold = Annotated[
    Annotated[float, Field(ge=0, le=1)] | Goal | None, WrapValidator(_number_or_goal)
]
