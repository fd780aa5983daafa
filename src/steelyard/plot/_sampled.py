"""Runs a sampler for a display."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard._app.diagnostics.mixture import ClassCells
from steelyard._core.arrays import Indices
from steelyard._core.labels import Labels
from steelyard._core.params import has_methods, instance
from steelyard._core.tables import Target
from steelyard._evaluation.validation.target import positive_code
from steelyard.exceptions import DataError
from steelyard.under_sampling import GaussianUnderSampler

_GUS = instance("a GaussianUnderSampler", GaussianUnderSampler)


def run_gus(sampler: Any, X: Any, y: Any, of_class: Any) -> tuple[Any, ClassCells]:
    """A fitted copy, and the cells of the class named, or of the largest that shrank."""
    _GUS.check("sampler", sampler, "from_sampler")
    labels = Target(y).labels
    code = named_class(labels, of_class)
    sampler = clone(sampler)
    sampler.fit_resample(X, y)
    shrunk = [c for c in range(labels.n_classes) if labels.label(c) in sampler.cells_]
    if not shrunk:
        raise DataError(
            "No class shrank, so no mixture was fitted. Change sampling_strategy, or draw "
            "MixtureDisplay.from_table(X)."
        )
    if code is None:
        code = max(shrunk, key=lambda c: labels.counts[c])
    elif code not in shrunk:
        raise DataError(
            f"Class {of_class!r} did not shrink, so it has no mixture. Set of_class to one of "
            f"{list(sampler.cells_)[:20]}."
        )
    return sampler, ClassCells.of(sampler, labels, code)


def run_sampler(sampler: Any, X: Any, y: Any, labels: Labels) -> tuple[Any, Any, Indices]:
    """A fitted copy, its rows, and their classes under the codes of `labels`."""
    has_methods("fit_resample").check("sampler", sampler, "from_sampler")
    sampler = clone(sampler, safe=False)
    X_new, y_new, *_ = sampler.fit_resample(X, y)
    new = Target(y_new).labels
    return sampler, X_new, np.searchsorted(labels.classes, new.classes)[new.codes]


def named_class(labels: Labels, of_class: Any) -> int | None:
    return None if of_class is None else positive_code(labels, of_class)
