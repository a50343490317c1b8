import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def require():
    """Skips when something is missing, except in CI, where a skip would hide a failure."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("KNOCKOFF_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("KNOCKOFF_DATA does not name a folder with the HIV and COMBO data")
    return Path(folder)
