import itertools

import numpy as np
import pytest
from pictures import drawings

from nncli.config.loading import config_from
from nncli.config.sections import Augmentation
from nncli.data.grid import Grid
from nncli.data.rows import Block
from nncli.errors import ConfigError
from nncli.experiment.loading import load_experiment
from nncli.training.augmentation import augmented
from nncli.training.ensemble import new_trainer


@pytest.mark.parametrize("shape", [(2, 4, 5), (2, 6)])
@pytest.mark.parametrize(("flip", "shift"), [(True, 0), (False, 1), (True, 1)])
def test_every_flip_and_shift_occurs_and_nothing_else(shape, flip, shift):
    grid, rng = Grid(shape=shape), np.random.default_rng(0)
    image, wanted = np.arange(grid.size).reshape(shape), set()
    for moves in itertools.product(range(-shift, shift + 1), repeat=len(shape) - 1):
        moved = image
        for axis, move in enumerate(moves, 1):
            moved = moved.take(np.arange(shape[axis]) + move, axis, mode="clip")
        wanted |= {(*each.ravel(), -1) for each in (moved, moved[..., ::-1])[: 1 + flip]}
    x = np.tile([*image.ravel(), -1], (300, 1))  # the last column flags a gap
    (block,) = augmented(Augmentation(flip=flip, shift=shift), grid, [Block(x, x[:, 0])], rng)
    assert set(map(tuple, block.x)) == wanted
    assert np.all(x == x[0])


def experiment(folder, x, **training):
    np.savez(folder / "rows.npz", x=x, y=np.arange(len(x)) % 2)
    data = {"path": str(folder / "rows.npz")}
    return load_experiment(
        config_from({"data": data, "model": {"layers": []}, "training": training})
    )


@pytest.mark.parametrize("shuffle", [True, False])
def test_each_epoch_differs_and_a_resumed_one_repeats(tmp_path, shuffle):
    found = experiment(tmp_path, drawings(40)[0], augment=True, batch_size=8, shuffle=shuffle)

    def rows(epoch, skip=0):
        return np.concatenate([x for x, *_ in new_trainer(found).batches(epoch, skip)])

    assert np.array_equal(rows(1)[16:], rows(1, skip=2))
    assert len({*map(bytes, rows(0))} & {*map(bytes, rows(1))}) < 5


@pytest.mark.parametrize(
    ("shape", "message"), [((20, 64), "needs images"), ((20, 2, 32), "shortest side, 2")]
)
def test_rows_that_cannot_be_shifted_are_refused(tmp_path, shape, message):
    with pytest.raises(ConfigError, match=message):
        experiment(tmp_path, np.random.default_rng(0).random(shape), augment={"shift": 2})
