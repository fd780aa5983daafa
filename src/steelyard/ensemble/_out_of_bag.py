"""Scores each row with only the members that never trained on it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from steelyard._core.arrays import Indices
from steelyard.ensemble._training import TrainingSet, columns_of
from steelyard.ensemble._votes import probabilities
from steelyard.exceptions import InvalidParameterError, SteelyardWarning


def require_bootstrap_for(ensemble: Any, *names: str) -> None:
    for name in names:
        if getattr(ensemble, name) and not ensemble.bootstrap:
            raise InvalidParameterError(f"{name} is only available with bootstrap=True.")


def forget_out_of_bag(ensemble: Any) -> None:
    """The scores of an earlier fit do not describe the present members."""
    for name in ("oob_score_", "oob_decision_function_"):
        vars(ensemble).pop(name, None)


def score_out_of_bag(
    ensemble: Any, training: TrainingSet, members: Iterable[tuple[Any, Indices, Indices]]
) -> None:
    """Set `oob_decision_function_` and `oob_score_`, given each (classifier, rows, columns)."""
    n_rows, n_classes = len(training.labels), training.labels.n_classes
    totals = np.zeros((n_rows, n_classes))
    for classifier, rows, columns in members:
        unseen = np.ones(n_rows, dtype=bool)
        unseen[rows] = False
        if unseen.any():
            totals[unseen] += probabilities(
                classifier, columns_of(training.X[unseen], columns), n_classes
            )
    scored = totals.any(axis=1)
    if not scored.all():
        warnings.warn(
            f"Some inputs do not have OOB scores: every member trained on {(~scored).sum():,} "
            "of the rows. Raise n_estimators.",
            SteelyardWarning,
            stacklevel=3,
        )
    totals[scored] /= totals[scored].sum(axis=1, keepdims=True)
    metric = ensemble.oob_score if callable(ensemble.oob_score) else accuracy_score
    truth, predicted = training.labels.codes[scored], totals[scored].argmax(axis=1)
    ensemble.oob_decision_function_ = totals
    ensemble.oob_score_ = metric(truth, predicted) if scored.any() else np.nan
