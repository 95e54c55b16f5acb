import numpy as np
import pytest
from pictures import drawings

from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset
from nncli.data.grid import find_grid
from nncli.data.inputs import read_inputs
from nncli.errors import DataError

LAST, Y = drawings(20, 8, 10)
FIRST = LAST.transpose(0, 3, 1, 2)


def load(path, use="always", **keys):
    return load_dataset(DataConfig(path=path, validation=0, **keys), 0, grid_use=use)


def saved(folder, x):
    np.savez(folder / "rows.npz", x=x, y=Y)
    return folder / "rows.npz"


@pytest.mark.parametrize(
    ("row", "written", "shape", "channels_last"),
    [
        ((8, 10), None, (1, 8, 10), False),
        ((3, 8, 10), None, (3, 8, 10), False),
        ((8, 4, 4), None, (8, 4, 4), False),
        ((8, 10, 3), None, (3, 8, 10), True),
        ((8, 10, 1), None, (1, 8, 10), False),
        ((8, 10, 6), (6, 8, 10), (6, 8, 10), True),
        ((240,), (8, 10, 3), (3, 8, 10), True),
        ((240,), (3, 8, 10), (3, 8, 10), False),
        ((2, 50), (2, 50), (2, 50), False),
        ((50, 2), (2, 50), (2, 50), True),
        ((50,), (1, 50), (1, 50), False),
    ],
)
def test_the_shape_that_a_network_gets(row, written, shape, channels_last):
    grid = find_grid(row, written, True)
    assert (grid.shape, grid.channels_last) == (shape, channels_last)


def test_every_layout_gives_the_same_rows_with_standard_channels(tmp_path):
    (wanted,) = load(saved(tmp_path, FIRST)).train.blocks()
    by_channel = wanted.x.reshape(20, 3, -1)
    assert np.allclose(by_channel.mean(axis=(0, 2)), 0, atol=1e-5)
    assert np.allclose(by_channel.std(axis=(0, 2)), 1, atol=1e-3)
    header = ",".join([*(f"p{at}" for at in range(240)), "y"])
    cells = np.column_stack([LAST.reshape(20, -1), Y])
    np.savetxt(table := tmp_path / "t.csv", cells, "%d", ",", header=header, comments="")
    for dataset in (
        load(saved(tmp_path, LAST)),
        load(saved(tmp_path, LAST.astype(float)), shape=[3, 8, 10]),
        load(table, target="y", shape=[8, 10, 3]),
    ):
        assert np.allclose(next(dataset.train.blocks()).x, wanted.x, atol=1e-5)
        for rows in (FIRST, LAST, FIRST[0], LAST[0]):
            (chunk,) = read_inputs(dataset.encoding, rows, labelled=False, warn=print)
            assert np.allclose(chunk.x, wanted.x[: len(chunk.x)], atol=1e-5)


def test_a_table_keeps_its_blank_pixels(tmp_path):
    (table := tmp_path / "t.csv").write_text("a,b,c,d,y\n0,1,5,2,p\n0,7,3,1,q\n0,2,2,9,p\n")
    assert load(table, target="y", shape=[1, 2, 2]).encoding.grid.shape == (1, 2, 2)
    with pytest.raises(DataError, match="holds 6 numbers, but a row has 4"):
        load(table, target="y", shape=[1, 2, 3])


def test_a_dense_network_takes_the_numbers_as_they_come(tmp_path):
    (block,) = load(saved(tmp_path, LAST), "never", preprocess="none").train.blocks()
    assert np.array_equal(block.x, LAST.reshape(20, -1))


def test_rows_of_another_shape_are_refused(tmp_path):
    encoding = load(saved(tmp_path, FIRST)).encoding
    with pytest.raises(DataError, match=r"\(3, 10, 8\), and the model takes \(3, 8, 10\)"):
        list(read_inputs(encoding, FIRST.swapaxes(2, 3), labelled=False, warn=print))


@pytest.mark.parametrize(
    ("row", "written"), [((8, 10, 3), (3, 10, 8)), ((3, 8, 10), (3, 10, 8)), ((8, 10), (1, 10, 8))]
)
def test_a_shape_with_height_and_width_swapped_is_refused(row, written):
    with pytest.raises(DataError, match="scramble"):
        find_grid(row, written, True)


def test_the_rows_own_axes_say_where_the_channels_are():
    assert not find_grid((3, 8, 10), (8, 10, 3), True).channels_last
