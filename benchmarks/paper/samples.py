"""Many samples of the common class for the price of one mixture, through the ensembles."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from steelyard.ensemble import BalancedBaggingClassifier, EasyEnsembleClassifier

from .datasets import Array


def independent_samples(
    sampler: Any, X: Array, y: Array, count: int, seed: int, strategy: Any = "auto"
) -> list[Array]:
    """The rows of each sample, of both classes. Without the bootstrap, a bag is the whole table."""
    bagging = BalancedBaggingClassifier(
        DummyClassifier(),
        count,
        bootstrap=False,
        sampler=sampler,
        sampling_strategy=strategy,
        random_state=seed,
    )
    return _rows_of(bagging.fit(X, y))


def covering_samples(sampler: Any, X: Array, y: Array, seed: int) -> list[Array]:
    """GUS samples that between them hold every row, so that no outlier goes unmeasured."""
    count = 3 * round(np.sum(y == 0) / np.sum(y == 1))
    easy = EasyEnsembleClassifier(count, DummyClassifier(), sampler=sampler, random_state=seed)
    return _rows_of(easy.fit(X, y))


def _rows_of(ensemble: Any) -> list[Array]:
    members = zip(ensemble.estimators_, ensemble.estimators_samples_, strict=True)
    return [bag[member[0].sample_indices_] for member, bag in members]
