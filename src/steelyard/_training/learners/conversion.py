"""Converts classifiers to arrays: ours, LightGBM, and scikit-learn's trees and linear models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.arrays import Floats
from steelyard._core.kernels.forest import Nodes
from steelyard._core.tables.dispatch import is_a
from steelyard._model.arrays import (
    ExternalEstimator,
    Linear,
    Part,
    Scale,
    Trees,
    Vote,
    probabilities_of,
)
from steelyard._training.learners.builtin import BuiltinClassifier
from steelyard._training.learners.trees import from_lightgbm
from steelyard.decision import ClassWeightClassifier
from steelyard.ensemble import BalanceCascadeClassifier, SelfPacedEnsembleClassifier

_CHECKED_ROWS = 2000


class _NoArrays(Exception):
    """The classifier, or one of its members, cannot be converted to arrays."""


def as_part(estimator: Any, X: Floats, n_classes: int) -> Part:
    """Convert an estimator to arrays, unless they would give other probabilities on `X`.

    The check spares a list of every option that changes how a known kind of model scores.
    """
    if isinstance(estimator, BuiltinClassifier):
        return estimator.part_
    itself, rows = ExternalEstimator(estimator, n_classes), X[:: max(1, len(X) // _CHECKED_ROWS)]
    try:
        part = _convert(estimator, X.shape[1], n_classes)
    except _NoArrays:
        return itself
    rows = np.ascontiguousarray(rows)
    same = np.allclose(probabilities_of(part, rows), probabilities_of(itself, rows), atol=1e-4)
    return part if same else itself


def _convert(model: Any, width: int, n_classes: int) -> Part:
    def each(members: Sequence[Any]) -> list[Part]:
        return [_convert(member, width, n_classes) for member in members]

    whole = len(getattr(model, "classes_", ())) == n_classes
    if not whole or getattr(model, "n_features_in_", width) != width:
        raise _NoArrays
    if isinstance(model, BuiltinClassifier):
        return model.part_
    if isinstance(model, ClassWeightClassifier):
        return _convert(model.estimator_, width, n_classes)
    if isinstance(model, DecisionTreeClassifier):
        return Trees.pack([_nodes_of(model.tree_)], "shares")
    if isinstance(model, AdaBoostClassifier | BalanceCascadeClassifier):
        members, weights, hard = _voters(model)
        # The scale of AdaBoost's own probabilities.
        weights = weights / weights.sum() * n_classes / (n_classes - 1) ** 2
        return _vote("logits", each(members), weights, hard)
    averaging = RandomForestClassifier | ExtraTreesClassifier | BaggingClassifier
    if isinstance(model, averaging | SelfPacedEnsembleClassifier):
        members = [m[-1] if isinstance(m, Pipeline) else m for m in model.estimators_]
        hard = not hasattr(members[0], "predict_proba")
        return _vote("shares", each(members), np.full(len(members), 1 / len(members)), hard)
    if is_a(model, "lightgbm", "LGBMClassifier"):
        text = model.booster_.model_to_string()
        if "is_linear=1" not in text:
            return from_lightgbm(text, n_classes, least_leaf=0)
    coefficients = np.atleast_2d(getattr(model, "coef_", ()))
    if np.shape(coefficients) == (1 if n_classes == 2 else n_classes, width):
        intercepts = np.zeros(len(coefficients)) + getattr(model, "intercept_", 0)
        return Linear(None, np.asarray(coefficients, dtype=np.float64).T, intercepts)
    raise _NoArrays


def _voters(model: Any) -> tuple[list[Any], Floats, bool]:
    """Return the learners that vote, their weights, and whether their votes are hard."""
    if isinstance(model, AdaBoostClassifier):
        learners = list(model.estimators_)
        return learners, model.estimator_weights_[: len(learners)], True
    if not isinstance(model.estimators_[0], AdaBoostClassifier):
        return model.estimators_, np.ones(len(model.estimators_)), False
    stages = [_voters(stage) for stage in model.estimators_]
    learners = [learner for members, _, _ in stages for learner in members]
    return learners, np.concatenate([weights for _, weights, _ in stages]), True


def _vote(sums_to: Scale, parts: list[Part], weights: Floats, hard: bool) -> Part:
    """Combine the parts by a weighted vote. Trees merge into one forest, with votes as leaves."""
    forests = [part for part in parts if isinstance(part, Trees) and part.sums_to == "shares"]
    if len(forests) < len(parts) or (hard and any(len(trees.roots) > 1 for trees in forests)):
        return Vote(sums_to, tuple(parts), weights.astype(np.float64), hard)
    return Trees.join([_as_votes(trees, sums_to, hard) for trees in forests], weights, sums_to)


def _as_votes(trees: Trees, sums_to: Scale, hard: bool) -> Trees:
    value: Any = trees.value
    binary = value.shape[1] == 1
    if hard:
        value = value > 0.5 if binary else np.eye(value.shape[1])[value.argmax(axis=1)]
    if binary and sums_to == "logits":  # The one column is then the second class's lead.
        value = 2 * value - 1 / len(trees.roots)
    return replace(trees, value=(value * (trees.feature < 0)[:, None]).astype(np.float32))


def _nodes_of(tree: Any) -> Nodes:
    """Return a scikit-learn tree's nodes, with the nth split's children at 2n + 1 and 2n + 2."""
    inner = tree.children_left >= 0
    order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[inner])
    counts = tree.value[order, 0]
    return Nodes(
        np.where(inner, tree.feature, -1)[order],
        tree.threshold[order],
        (2 * np.cumsum(inner) - 1)[order],
        counts / counts.sum(axis=1, keepdims=True),
    )
