"""Seeds for the estimators that a sampler or an ensemble fits."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

MAX_SEED = 2**31 - 1


def reseed(estimator: Any, rng: np.random.RandomState) -> Any:
    """Give every `random_state` of `estimator`, nested ones too, a seed of its own."""
    names = sorted(
        name for name in estimator.get_params() if name.split("__")[-1] == "random_state"
    )
    return estimator.set_params(**{name: rng.randint(MAX_SEED) for name in names})


def seed_of(random_state: Any) -> int:
    """A number that repeats the run: `random_state` itself, if it is one."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(MAX_SEED))
