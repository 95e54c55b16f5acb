import numpy as np
import pytest
from sklearn import metrics as reference

from nncli.nn.roc import Ranking
from nncli.nn.thresholds import Goal, threshold_table


def ranked(labels):
    rng = np.random.default_rng(labels)
    shares = rng.random((120, labels)).round(1) * 0.98 + 0.01  # with many ties
    y, ranking = rng.random(shares.shape) < shares**2, Ranking()
    ranking.add(y.T, shares.T)
    return y, shares, [*ranking.curves()]


def measured(metric, y, said):
    options = {} if "accuracy" in metric else {"zero_division": 0}
    score = getattr(reference, f"{metric}_score")
    return np.mean([score(*pair, **options) for pair in zip(y.T, said.T, strict=True)])


@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize("metric", ["f1", "accuracy", "balanced_accuracy"])
def test_no_threshold_beats_the_chosen_one(labels, metric):
    y, shares, curves = ranked(labels)
    chosen, shortfall = Goal(maximize=metric).choose(curves)
    best = max(measured(metric, y, shares >= each) for each in np.unique(shares))
    assert (measured(metric, y, shares >= chosen), shortfall) == (pytest.approx(best), None)


@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize(("metric", "strictest"), [("recall", max), ("precision", min)])
def test_a_floor_is_met_and_no_more(labels, metric, strictest):
    y, shares, curves = ranked(labels)
    chosen, shortfall = Goal(**{metric: 0.7}).choose(curves)
    best = strictest(t for t in np.unique(shares) if measured(metric, y, shares >= t) >= 0.7)
    assert ((shares >= chosen) == (shares >= best)).all() and not shortfall


def test_one_lucky_row_does_not_meet_a_precision():
    ranking = Ranking()
    ranking.add(np.arange(101)[None] % 2 == 0, np.linspace(0, 1, 101)[None])
    chosen, shortfall = Goal(precision=0.9).choose([*ranking.curves()])
    assert chosen == pytest.approx(0.895) and "a precision of 0.545" in shortfall


def test_the_table_matches_scikit_learn():
    y, shares, curves = ranked(1)
    table = threshold_table(curves, 0.42)
    assert 0.42 in [row["threshold"] for row in table] and len(table) <= 9
    for row in table:
        said = shares >= row.pop("threshold")
        assert row.pop("predicted") == said.sum()
        assert row == pytest.approx({name: measured(name, y, said) for name in row})
