import pytest

import knockoff_r
from knockoff_plugins.datasets import simulate


@pytest.fixture(scope="session")
def live_r(require):
    """For tests that need a real R. Without one they skip, or in CI fail."""
    reason = knockoff_r.unavailable("glmnet", "ranger", "stabs", "lars")
    require(reason is None, f"The R bridge {reason}")


@pytest.fixture(scope="session")
def data():
    return simulate(200, 20, signals=10, amplitude=12, rng=0)
