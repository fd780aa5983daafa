"""Fits the last step with the weights or the log-odds offsets that a sampler asks for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.delegation import keyword_for, routing_enabled
from steelyard._core.tables import Target
from steelyard._core.tables.dispatch import is_a
from steelyard._evaluation.wrapper import ClassifierWrapper
from steelyard.exceptions import InvalidParameterError, Remedy
from steelyard.pipeline._rows import StepOutput

# A validation set or an initial model would lack the intercept, and under these options the sum
# of the leaves is not the log-odds.
_PLAIN_ARGUMENTS = {"sample_weight", "feature_name", "categorical_feature"}
_OTHER_SCALES = {"linear_tree", "linear_trees", "sigmoid", "boosting", "boost"}
_OTHER_OBJECTIVES = {"objective_type", "app", "application", "loss"}


def fit_corrected(model: Any, rows: StepOutput, arguments: Mapping[str, Any]) -> None:
    """Fit with log-odds offsets if the model takes them, and else with the noisier weights."""
    assert rows.weights is not None
    if rows.offsets is not None and _takes_offsets(model, arguments):
        weights = _times(rows.weights, arguments.get("sample_weight"))
        totals = np.bincount(Target(rows.y).labels.codes, weights)
        n_classes = 2 if rows.offsets.ndim == 1 else rows.offsets.shape[1]
        if len(totals) == n_classes > 1 and totals.all():
            _fit_lightgbm(model, rows, np.log(totals), arguments)
            return
    keyword = keyword_for(model, "sample_weight")
    learner = model
    while isinstance(learner, ClassifierWrapper):
        learner = learner.estimator
    if keyword is None or keyword_for(learner, "sample_weight") is None:
        raise InvalidParameterError(
            f"{type(learner).__name__} takes no sample_weight, so it would lose the sampler's "
            "weights and learn from a biased sample.",
            code="weights_lost",
            remedy=Remedy("Use a model that takes weights, or a sampler that gives none."),
        )
    keyword = "sample_weight" if routing_enabled() else keyword
    weights = _times(rows.weights, arguments.get(keyword))
    model.fit(rows.X, rows.y, **{**arguments, keyword: weights})


def _times(weights: Floats, given: Any) -> Floats:
    return weights if given is None else weights * np.asarray(given, np.float64).ravel()


def _takes_offsets(model: Any, arguments: Mapping[str, Any]) -> bool:
    if not is_a(model, "lightgbm", "LGBMClassifier") or set(arguments) - _PLAIN_ARGUMENTS:
        return False
    options = model.get_params()
    return (
        options["objective"] in (None, "binary", "multiclass")
        and options["boosting_type"] != "rf"
        and options["class_weight"] is None  # "balanced" would count the sample's rows.
        and not set(options) & (_OTHER_SCALES | _OTHER_OBJECTIVES)
    )


def _fit_lightgbm(
    model: Any, rows: StepOutput, log_totals: Floats, arguments: Mapping[str, Any]
) -> None:
    """Fit LightGBM with the sampler's offsets as `init_score`.

    It would then start from even odds, and diverge on a rare class. So the intercept is added to
    the offsets for the fit, and then to the first round's leaves, where LightGBM keeps its own.
    """
    assert rows.offsets is not None
    intercepts = np.diff(log_totals) if len(log_totals) == 2 else log_totals - log_totals.max()
    model.fit(rows.X, rows.y, init_score=rows.offsets + intercepts, **arguments)
    booster = model.booster_
    first_round = booster.dump_model(num_iteration=1)["tree_info"]
    for tree, intercept in enumerate(intercepts.tolist()):
        for leaf in range(first_round[tree]["num_leaves"]):
            booster.set_leaf_output(tree, leaf, booster.get_leaf_output(tree, leaf) + intercept)
