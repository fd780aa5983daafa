import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def scored():
    """Labels, calibrated scores with ties, and weights."""
    rng = np.random.default_rng(0)
    scores = rng.beta(0.4, 4, 1500).round(2)
    return (rng.random(1500) < scores).astype(int), scores, rng.integers(1, 4, 1500)
