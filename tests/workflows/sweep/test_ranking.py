import numpy as np
import pytest

from nncli.workflows.sweep.criterion import Criterion
from nncli.workflows.sweep.ranking import hopeless, rank
from nncli.workflows.sweep.significance import p_value
from nncli.workflows.sweep.trials import Rung, Trial

ACCURACY = Criterion("validation", "accuracy", "loss")


def group(name, *scores, status="finished", loss=1.0):
    """A score of None is a trial that diverged."""
    rungs = [
        Rung(index=0, status="diverged")
        if score is None
        else Rung(index=0, status=status, metrics={"validation": {"accuracy": score, "loss": loss}})
        for score in scores
    ]
    return [Trial(name, seed, rung) for seed, rung in enumerate(rungs)]


def test_the_p_value_is_welchs():
    stats, rng = pytest.importorskip("scipy.stats"), np.random.default_rng(0)
    for _ in range(200):
        first, second = (
            rng.normal(rng.normal(), 10 ** rng.uniform(-2, 1), rng.integers(2, 30)) for _ in "ab"
        )
        expected = stats.ttest_ind(first, second, equal_var=False).pvalue
        assert p_value(first.tolist(), second.tolist()) == pytest.approx(expected, abs=2e-4)


def test_scores_without_spread_are_apart_only_if_they_differ():
    assert p_value([1.0, 1.0], [1.0, 1.0]) == 1
    assert p_value([1.0, 1.0], [0.5, 0.5]) == 0


def test_order_and_ties():
    groups = [
        group("dead", None, None, None),
        group("lucky survivor", 0.99, None, None),
        group("stopped", 0.95, 0.95, 0.95, status="stopped"),
        group("undefined", np.nan, np.nan, np.nan),
        group("poor", 0.50, 0.51, 0.52),
        group("close", 0.90, 0.88, 0.92, loss=2.0),
        group("leader", 0.90, 0.88, 0.92),
    ]
    standings = rank(groups, ACCURACY)
    expected = ["leader", "close", "poor", "undefined", "lucky survivor", "stopped", "dead"]
    assert [each.setting for each in standings] == expected
    assert [each.setting for each in standings if each.is_tied] == ["close"]
    assert (standings[0].mean("accuracy"), standings[0].std("accuracy")) == pytest.approx(
        (0.9, 0.02)
    )


def test_only_what_is_clearly_behind_is_hopeless():
    scores = {"a": (0.9, 0.91), "b": (0.8, 0.81), "noisy": (0.2, 0.92), "d": (0.3, 0.31)}
    groups = [group(name, *each, status="paused") for name, each in scores.items()]
    assert [trial.setting for trial in hopeless(groups, ACCURACY)] == ["d", "d"]


def test_a_huge_and_erratic_loss_is_no_tie():
    groups = [group(name, 0.5, 0.5, 0.5) for name in ("good", "huge")]
    for trials, losses in zip(groups, [(0.45, 0.5, 0.46), (1403, 2680, 1120)], strict=True):
        for trial, loss in zip(trials, losses, strict=True):
            trial.now.metrics["validation"]["loss"] = loss
    assert not rank(groups, Criterion("validation", "loss", "accuracy"))[1].is_tied
