import numpy as np
import pytest

from knockoff_plugins.numerics.linalg import standardise_in_place

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (2**30, 1), (0, 1e-300), (0, 1e306), (1e307, 1e305)])
def test_units_change_only_the_means_and_deviations(shift, scale):
    x = np.random.default_rng(0).integers(-20, 20, 200).astype(float)
    X = np.column_stack([x, shift + scale * x])
    means, deviations = standardise_in_place(X)
    np.testing.assert_allclose(X.T, [(x - x.mean()) / x.std()] * 2, atol=1e-12)
    np.testing.assert_allclose(means, [x.mean(), shift + scale * x.mean()], rtol=1e-12)
    np.testing.assert_allclose(deviations, [x.std(), scale * x.std()], rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0, 0.1, -1e30])
def test_a_constant_column_becomes_zero(value, dtype):
    X = np.full((100_001, 2), value, dtype)
    assert not standardise_in_place(X)[1].any()
    assert not X.any()
