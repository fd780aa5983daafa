"""Undoes a sampler's unequal chances: partly by weights in the fit, and the rest in the odds."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._delegation import takes
from steelyard._validation.problem import Problem
from steelyard.exceptions import DataError


def split_correction(sampler: Any, classifier: Any, train: Problem) -> tuple[Floats, Floats]:
    """The weights of the sampler's rows, and by class the inclusion that is left to undo.

    Any factor of a whole class can move from the weights to the odds. With none moved, a flexible
    model overestimates the rare class, and with all moved it underestimates it. Half, on the log
    scale, also ranks best.
    """
    if not takes(classifier, "sample_weight"):
        raise DataError(
            f"{type(classifier).__name__} takes no sample_weight, so it would learn the biased "
            "sample as it is. Use a model that takes weights, or the method gus."
        )
    rows: Indices = sampler.plan_.source
    codes, weights = train.labels.codes[rows], sampler.sample_weight_
    factors = np.ones(train.labels.n_classes)
    if hasattr(classifier, "predict_proba"):  # A margin is no log-odds, and cannot be shifted so.
        kept = np.bincount(codes, minlength=len(factors))
        factors = np.sqrt(np.maximum(train.labels.counts, 1) / np.maximum(kept, 1))
    own = 1 if train.weights is None else train.weights[rows]
    before = 1 if train.inclusion is None else train.inclusion
    return own * weights / factors[codes], before / factors
