import subprocess
import sys

import numpy as np
import pytest

import pounet


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(scope="session")
def surface():
    """A model of several cells, with two inputs and two outputs of unlike ranges."""
    x = np.random.default_rng(1).uniform([0, 10], [1, 30], (3000, 2))
    y = np.column_stack([np.arctan(8 * (x[:, 0] - x[:, 1] / 40)), 100 * np.sin(x[:, 0] * x[:, 1] / 9)])
    model = pounet.fit(x, y, tol=1e-4, domain=[(0, 1), (10, 30)])
    assert model.cells > 1
    return model


@pytest.fixture
def command(tmp_path):
    """Runs the wheel's command in an empty folder."""

    def run(*words):
        line = [sys.executable, "-m", "pounet", *map(str, words)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run
