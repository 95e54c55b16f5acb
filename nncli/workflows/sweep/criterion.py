"""What a sweep ranks by: one metric that means the same in every trial, never of the test rows."""

import math
from collections.abc import Mapping
from typing import NamedTuple, get_args

from nncli.errors import InputError, metric_hint
from nncli.experiment.experiment import Experiment
from nncli.nn.metrics import LOWER_IS_BETTER, MetricName, metric_names
from nncli.runs.record import StoredMetrics


class Criterion(NamedTuple):
    part: str
    metric: str
    second: str
    """Is shown beside the metric, and breaks its ties."""

    def score(self, metrics: Mapping[str, StoredMetrics], metric: str) -> float:
        value = metrics[self.part].get(metric)
        return math.nan if value is None else float(value)


def cost(metric: str, score: float) -> float:
    """Lower is better, and an undefined score is the worst."""
    return math.inf if math.isnan(score) else score if metric in LOWER_IS_BETTER else -score


def choose_criterion(wanted: str, experiments: list[Experiment]) -> Criterion:
    datasets = [experiment.data for experiment in experiments]
    part, _, metric = wanted.strip().lower().rpartition(".")
    if part not in ("", "validation", "train"):
        raise InputError(
            f"A sweep ranks on the validation rows, not on '{part}': test rows that chose a "
            "winner could no longer score it. Afterwards, run `nncli evaluate` on the best run."
        )
    builtins = [dataset.config.builtin for dataset in datasets]
    if not part:
        has_all_cases = all(builtin and builtin.truth_table for builtin in builtins)
        validated = all(dataset.validation is not None for dataset in datasets)
        part = "train" if has_all_cases and not validated else "validation"
    if any(getattr(dataset, part) is None for dataset in datasets):
        raise InputError(
            "A sweep ranks on validation rows, and there are none. Add --set data.validation=0.2, "
            "or rank on the training rows with --metric train.loss."
        )
    sizes = {experiment.config.model.ensemble for experiment in experiments}
    if part == "validation" and len(sizes) > 1 and any(dataset.rotates for dataset in datasets):
        raise InputError(
            "These settings differ in model.ensemble, but only an ensemble's first member can be "
            "scored: the others train on the validation rows. Set data.validation to a file, or "
            "give all settings one model.ensemble."
        )
    tasks = sorted({dataset.encoding.task for dataset in datasets})
    if len(tasks) > 1:
        raise InputError(f"No metric compares a {' with a '.join(tasks)}. Set one data.task.")
    has_labels = tasks[0] in ("classification", "multilabel")
    usual, finer = ("accuracy", "log_loss") if has_labels else ("rmse", "r2")
    is_one_loss = len({_meaning_of_loss(experiment) for experiment in experiments}) == 1
    if metric == "auto":
        metric = "loss" if is_one_loss else usual
    quantiles = {each.config.model.objective().loss.aimed_quantile() for each in experiments}
    valid = metric_names(tasks[0], quantiles.pop() if len(quantiles) == 1 else None)
    if metric not in valid:
        is_known = metric in get_args(MetricName)
        hint = f"Choose from: {', '.join(valid)}." if is_known else metric_hint(metric, valid)
        raise InputError(f"This {tasks[0]} has no metric '{metric}'. {hint}")
    if metric == "loss" and not is_one_loss:
        raise InputError(
            "These settings differ in their loss function or their target's scale, so their "
            f"losses cannot be compared. Rank by --metric {usual}."
        )
    second = usual if metric != usual else "loss" if is_one_loss and has_labels else finer
    return Criterion(part, metric, second)


def _meaning_of_loss(experiment: Experiment) -> str:
    objective, scale = experiment.config.model.objective(), experiment.data.encoding.target_scale
    return repr((objective.loss.plain(), objective.units, scale))
