"""Seeds for the estimators that a sampler or an ensemble fits, and a record of its own draws."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from steelyard._core.packing import SegmentDraws
from steelyard._core.params import Seed
from steelyard._core.plan import NewRows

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


def with_draws(
    parts: Iterator[NewRows], random_state: Seed, n_choices: Callable[[int], int]
) -> Iterator[NewRows]:
    """Note on each part how its random numbers can be drawn again, which keeps a pickle small.

    `parts` must draw only when a part is asked for. `n_choices` is given a part's first seed row.
    """
    while True:
        seeded = isinstance(random_state, Integral)
        start = random_state if seeded else _state_of(check_random_state(random_state))
        if (part := next(parts, None)) is None:
            return
        if len(part) and start is not None:
            run = SegmentDraws(start, int(n_choices(part.source[0])), len(part))
            part = replace(part, draws=(run,))
        yield part


def _state_of(rng: np.random.RandomState) -> Any:
    """None for a generator other than the usual Mersenne Twister."""
    state: Any = rng.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return None
    twister = state["state"]
    return "MT19937", twister["key"], twister["pos"], state["has_gauss"], state["gauss"]
