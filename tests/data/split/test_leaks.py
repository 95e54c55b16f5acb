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
        (np.arange(600) % 3, np.where(np.arange(600) % 3, 0, 5 + NOISE[1]), True),
        (np.arange(600) % 3, np.where(np.arange(600) % 3, 0, 1), False),
        (np.maximum(NOISE[0], 0), np.maximum(NOISE[0], 0) * (5 + NOISE[1]), False),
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


@pytest.mark.parametrize("rows", [100, 150])
@pytest.mark.parametrize("test", [{}, {"test": 0.2}])
def test_the_petals_of_irises_are_honest(load, rows, test):
    x, y = pytest.importorskip("sklearn.datasets").load_iris(return_X_y=True)
    table = dict(zip("abcdy", [*x[:rows].T, y[:rows]], strict=True))
    assert not any(load(table, seed=seed, **test).leaks for seed in range(20))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_copy_is_found_in_few_rows(load, noise):
    y = np.arange(60) % 2
    assert load({"other": NOISE[2, :60], "copy": y + noise * NOISE[1, :60], "y": y}).leaks


def test_a_target_cut_from_a_column_is_found(load):
    assert load({"other": NOISE[2], "score": NOISE[0], "y": LABEL}).leaks
