import math

import numpy as np
import pytest
from sklearn import metrics as reference

from nncli.nn import roc
from nncli.nn.metrics import ClassTally, LabelTally, NumberTally, ReconstructionTally


def in_uneven_blocks(tally, y, prediction, probabilities=None):
    for rows in (slice(0, 7), slice(7, 150), slice(150, None)):
        tally.add(y[rows], prediction[rows], None if probabilities is None else probabilities[rows])
    return tally.metrics()


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_classification_matches_scikit_learn(classes, positive):
    rng = np.random.default_rng(classes)
    shares = rng.integers(1, 5, size=(200, classes)).astype(float)  # with many ties
    shares /= shares.sum(axis=1, keepdims=True)
    y, said = np.array([rng.choice(classes, p=row) for row in shares]), shares.argmax(axis=1)
    if positive is None:
        how, auc = {"average": "macro"}, reference.roc_auc_score(y, shares, multi_class="ovr")
    else:
        how = {"pos_label": positive}
        auc = reference.roc_auc_score(y == positive, shares[:, positive])
    tally = ClassTally(classes, positive, confusion=True)
    assert in_uneven_blocks(tally, y, said, shares) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, said),
            "balanced_accuracy": reference.balanced_accuracy_score(y, said),
            "precision": reference.precision_score(y, said, **how),
            "recall": reference.recall_score(y, said, **how),
            "f1": reference.f1_score(y, said, **how),
            "roc_auc": auc,
            "average_precision": reference.average_precision_score(
                y == positive if classes == 2 else y,
                shares[:, positive] if classes == 2 else shares,
            ),
            "log_loss": reference.log_loss(y, shares),
        }
    )
    assert (tally.confusion == reference.confusion_matrix(y, said)).all()


def test_auc_from_histograms_is_close_to_the_exact_one(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(2, size=5000))
    p = np.append(1 / (1 + np.exp(rng.normal(3 - 2 * y[1:], 3))), 1.0)
    monkeypatch.setattr(roc, "EXACT_SCORES", 100)
    found = in_uneven_blocks(ClassTally(2, 1), y, y, np.column_stack([1 - p, p]))
    assert found["roc_auc"] == pytest.approx(reference.roc_auc_score(y, p), abs=1e-4)
    exact = reference.average_precision_score(y, p)
    assert found["average_precision"] == pytest.approx(exact, abs=1e-3)


def test_multilabel_matches_scikit_learn():
    rng = np.random.default_rng(0)
    shares = rng.random((200, 3))
    y, said = (rng.random((200, 3)) < shares).astype(float), (shares > 0.5).astype(int)
    assert in_uneven_blocks(LabelTally(3), y, said, shares) == pytest.approx(
        {
            "accuracy": 1 - reference.hamming_loss(y, said),
            "exact_match": reference.accuracy_score(y, said),
            "precision": reference.precision_score(y, said, average="macro"),
            "recall": reference.recall_score(y, said, average="macro"),
            "f1": reference.f1_score(y, said, average="macro"),
            "roc_auc": reference.roc_auc_score(y, shares),
            "average_precision": reference.average_precision_score(y, shares),
            "log_loss": reference.log_loss(y.ravel(), shares.ravel()),
        }
    )


def test_regression_matches_scikit_learn_far_from_zero():
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=(200, 2)) * [1, 5]
    said = y + rng.normal(size=y.shape)
    assert in_uneven_blocks(NumberTally(2), y, said) == pytest.approx(
        {
            "rmse": math.sqrt(reference.mean_squared_error(y, said)),
            "mae": reference.mean_absolute_error(y, said),
            "r2": reference.r2_score(y, said),
        }
    )


def test_reconstruction_has_an_accuracy_only_for_binary_cells():
    rng = np.random.default_rng(0)
    y, said = rng.integers(2, size=(200, 4)).astype(float), rng.random((200, 4))
    found = in_uneven_blocks(ReconstructionTally(4), y, said)
    assert found["accuracy"] == (said.round() == y).mean()
    assert found["r2"] == pytest.approx(
        reference.r2_score(y, said, multioutput="variance_weighted")
    )
    assert math.isnan(in_uneven_blocks(ReconstructionTally(4), said, y)["accuracy"])


def test_what_the_rows_cannot_tell_is_undefined():
    one_class = in_uneven_blocks(ClassTally(2, 1), *np.zeros((2, 200), int), np.full((200, 2), 0.5))
    assert [name for name, value in one_class.items() if math.isnan(value)] == [
        "precision",
        "recall",
        "f1",
        "roc_auc",
        "average_precision",
    ]
    assert math.isnan(in_uneven_blocks(NumberTally(1), *np.ones((2, 200, 1)))["r2"])
