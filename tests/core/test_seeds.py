import numpy as np
import pytest

from deepforest_gpu.core import Seed, seeds


@pytest.mark.parametrize("count", [0, 1, 7, 400, 999, 1000, 2000])
def test_a_choice_is_the_start_of_the_permutation_however_many_keys_are_held(count, monkeypatch):
    monkeypatch.setattr(seeds, "KEYS_AT_ONCE", 64)
    expected = np.sort(Seed(3).permutation(1000)[:count])
    np.testing.assert_array_equal(Seed(3).choice(1000, count), expected)
