"""Checks for classifiers, and for estimators of any kind."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard.utils.estimator_checks._support import (
    refuses,
    sample_dataset_generator,
    sample_frame,
    seeded,
)

_METHODS_ON_ROWS = ("predict", "predict_proba", "decision_function", "transform")


def check_classifier_on_multilabel_or_multioutput_targets(name: str, estimator_orig: Any) -> None:
    """A multilabel target raises ValueError."""
    X, y = sample_dataset_generator()
    with refuses(name, "a multilabel target"):
        seeded(estimator_orig).fit(X, np.column_stack([y > 0, y > 1, y < 2]).astype(int))


def check_classifiers_with_encoded_labels(name: str, classifier_orig: Any) -> None:
    """Text labels are predicted as text, and a dict `sampling_strategy` is written in them."""
    X, codes = sample_dataset_generator()
    y = np.where(codes == 0, "rare", "common")
    classifier = seeded(classifier_orig)
    if "sampling_strategy" in classifier.get_params(deep=False):
        classifier.set_params(sampling_strategy={"rare": 20, "common": 20})
    classifier.fit(X, y)
    assert list(classifier.classes_) == ["common", "rare"], f"{name}.classes_ must be the labels."
    assert set(classifier.predict(X)) <= set(y), f"{name} must predict the caller's labels."


def check_param_validation(name: str, estimator_orig: Any) -> None:
    """A meaningless value for any argument raises a ValueError or TypeError that names it.

    For a deprecated argument, a `FutureWarning` will do.
    """
    X, y = sample_dataset_generator()
    for parameter in estimator_orig.get_params(deep=False):
        estimator = clone(estimator_orig).set_params(**{parameter: object()})
        try:
            with warnings.catch_warnings(action="error", category=FutureWarning):
                getattr(estimator, "fit_resample", estimator.fit)(X, y)
        except (ValueError, TypeError, FutureWarning) as error:
            if parameter not in str(error):
                raise AssertionError(f"{name}'s error must name {parameter!r}: {error}") from error
        else:
            raise AssertionError(f"{name} accepts any object as {parameter!r}.")


def check_dataframe_column_names_consistency(name: str, estimator_orig: Any) -> None:
    """`feature_names_in_` is recorded, and a data frame with other columns is refused later."""
    X, y = sample_frame()
    estimator = seeded(estimator_orig).fit(X, y == 0)
    assert list(getattr(estimator, "feature_names_in_", ())) == list(X.columns), (
        f"{name}.fit must record the column names in feature_names_in_."
    )
    for method in _METHODS_ON_ROWS:
        if hasattr(estimator, method):
            getattr(estimator, method)(X)
            with refuses(f"{name}.{method}", "columns that it was not fitted on"):
                getattr(estimator, method)(X.add_prefix("other_"))
