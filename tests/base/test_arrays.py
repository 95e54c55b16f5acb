import numpy as np
import pytest

from nncli.base.arrays import copy_into


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_copied_whole_in_strips(order):
    values = np.random.default_rng(0).random((300, 263))
    for source in (values, np.asfortranarray(values)):
        np.testing.assert_array_equal(
            copy_into(np.zeros(values.shape, order=order), source), values
        )
