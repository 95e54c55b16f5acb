"""Ranking settings over their seeds."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from nncli.nn.metrics import LOWER_IS_BETTER
from nncli.workflows.sweep.criterion import Criterion, cost
from nncli.workflows.sweep.settings import Setting
from nncli.workflows.sweep.significance import SIGNIFICANCE, p_value, variance
from nncli.workflows.sweep.trials import Trial


@dataclass
class Standing:
    setting: Setting
    trials: list[Trial]
    criterion: Criterion
    is_tied: bool = False
    """Whether neither it nor any setting above it can be told apart from the leader."""

    def scores(self, metric: str) -> list[float]:
        scored = (trial.now.metrics for trial in self.trials if trial.now.metrics)
        return [self.criterion.score(metrics, metric) for metrics in scored]

    def costs(self) -> list[float]:
        return [cost(self.criterion.metric, score) for score in self.scores(self.criterion.metric)]

    def mean(self, metric: str) -> float:
        scores = self.scores(metric)
        return sum(scores) / len(scores) if scores else math.nan

    def std(self, metric: str) -> float:
        scores = self.scores(metric)
        return math.sqrt(variance(scores)) if len(scores) > 1 else math.nan

    @property
    def still_standing(self) -> float:
        """The share of its seeds that have finished, or still may."""
        return sum(t.status in ("finished", "paused") for t in self.trials) / len(self.trials)

    def may_equal(self, other: Standing) -> bool:
        """Whether the seeds' luck could explain the gap between the two."""
        if len(self.trials) < 2 or min(self.still_standing, other.still_standing) < 1:
            return False
        metric = self.criterion.metric
        scores = [self.scores(metric), other.scores(metric)]
        # Errors spread in proportion to their size, which would hide that a huge one is worse.
        if metric in LOWER_IS_BETTER and all(score > 0 for each in scores for score in each):
            scores = [list(map(math.log, each)) for each in scores]
        return p_value(*scores) >= SIGNIFICANCE


def rank(groups: list[list[Trial]], criterion: Criterion) -> list[Standing]:
    """The best first. Each group is one setting's trials."""
    standings = sorted((Standing(g[0].setting, g, criterion) for g in groups), key=_order)
    for standing in itertools.takewhile(standings[0].may_equal, standings[1:]):
        standing.is_tied = True
    return standings


def _order(standing: Standing) -> tuple[float, ...]:
    """A mean over the surviving seeds alone would flatter, so losing a seed costs the lead."""
    _, *metrics = standing.criterion
    stopped_in = [trial.now.index for trial in standing.trials if trial.status == "stopped"]
    return (
        -standing.still_standing,
        -max(stopped_in, default=-1),
        *(cost(metric, standing.mean(metric)) for metric in metrics),
    )


def hopeless(groups: list[list[Trial]], criterion: Criterion) -> list[Trial]:
    """The paused trials of those in the worse half whose best seed trails the leader's worst."""
    running = [standing for standing in rank(groups, criterion) if standing.still_standing]
    worse = running[math.ceil(len(running) / 2) :]
    behind = [standing for standing in worse if min(standing.costs()) > max(running[0].costs())]
    return [trial for standing in behind for trial in standing.trials if trial.status == "paused"]
