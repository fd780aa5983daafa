"""Seeds for the estimators that a sampler or an ensemble fits."""

from typing import Any

import numpy as np

MAX_SEED = 2**31 - 1


def reseed(estimator: Any, rng: np.random.RandomState) -> Any:
    """Give every `random_state` of `estimator`, nested ones too, a seed of its own."""
    names = sorted(
        name for name in estimator.get_params() if name.split("__")[-1] == "random_state"
    )
    return estimator.set_params(**{name: rng.randint(MAX_SEED) for name in names})
