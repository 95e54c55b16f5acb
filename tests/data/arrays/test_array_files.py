"""Array files in their rarer layouts."""

import gc
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nncli.data.arrays.files import array_files, read_arrays
from nncli.errors import DataError


@pytest.mark.parametrize("shape", [(40_000, 9), (20_001, 2, 3, 4)])
def test_a_fortran_ordered_array_is_streamed(tmp_path, monkeypatch, shape):
    monkeypatch.setattr("nncli.data.arrays.files._BLOCK_CELLS", 10_000)
    x = np.random.default_rng(0).normal(size=shape)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    tracemalloc.start()
    arrays = read_arrays(tmp_path, on_disk=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    gc.collect()
    assert peak < x.nbytes / 4
    assert arrays.shape == shape[1:]
    assert_array_equal(arrays.x[:], x.reshape(len(x), -1))


def test_the_files_that_macos_adds_are_passed_over(tmp_path):
    for name in ("train-images-idx3-ubyte", "._train-images-idx3-ubyte"):
        (tmp_path / name).touch()
    assert array_files(tmp_path) == {"x": tmp_path / "train-images-idx3-ubyte"}


def test_an_archive_whose_x_is_no_array_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", "plain text")
    with pytest.raises(DataError, match="Save or fetch it again"):
        read_arrays(tmp_path / "a.npz")
