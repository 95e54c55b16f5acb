import numpy as np
import pytest

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(3, 600))
LABEL = (NOISE[0] > 0.8).astype(int)
AMOUNT = np.exp(NOISE[0])


@pytest.mark.parametrize(
    ("y", "column", "leaks"),
    [
        (LABEL, np.where(LABEL, "closed", "open"), True),
        (LABEL, LABEL * (5 + NOISE[1] ** 2), True),
        (LABEL, np.where(LABEL, "2024-01-05", ""), True),
        (RNG.integers(3, size=600), np.repeat("", 600), False),
        (np.arange(600) % 3, np.where(np.arange(600) % 3, "", NOISE[1].astype(str)), True),
        (AMOUNT, AMOUNT * 1.2, True),
        (AMOUNT, -np.log(AMOUNT), True),
        (LABEL, NOISE[0] + 0.1 * NOISE[1], False),
        (LABEL, np.where(np.arange(600) % 25, LABEL, 1 - LABEL), False),
        (AMOUNT, NOISE[0] + 0.1 * NOISE[1], False),
        (np.sort(LABEL), np.arange(600) % 2, False),
        ((np.arange(600) < 12).astype(int), NOISE[1], False),
    ],
)
def test_only_a_giveaway_is_reported(load, y, column, leaks):
    dataset = load({"other": NOISE[2], "suspect": column, "y": y})
    assert ["'suspect'" in sentence for sentence in dataset.leaks] == [True] * leaks
