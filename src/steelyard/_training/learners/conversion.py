"""Converts classifiers to arrays: ours, LightGBM, and scikit-learn's trees and linear models."""

from __future__ import annotations

import re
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
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from steelyard._core import sparse
from steelyard._core.arrays import Floats
from steelyard._core.kernels.forest import Nodes
from steelyard._core.tables.dispatch import is_a
from steelyard._evaluation.stats.odds import rescale
from steelyard._model.arrays import (
    ExternalEstimator,
    Linear,
    OneVsRest,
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
    """The classifier, or one of its members, cannot be converted. The text is any reason."""


def as_part(estimator: Any, X: Floats, n_classes: int) -> Part:
    """Convert an estimator to arrays, unless they would give other probabilities on `X`.

    The check spares a list of every option that changes how a known kind of model scores.
    """
    if isinstance(estimator, BuiltinClassifier):
        return estimator.part_
    itself, rows = ExternalEstimator(estimator, n_classes), X[:: max(1, len(X) // _CHECKED_ROWS)]
    try:
        part = _convert(estimator, X.shape[1], n_classes)
    except _NoArrays as obstacle:
        return replace(itself, reason=str(obstacle))
    rows = np.ascontiguousarray(rows)
    # LightGBM leaves its one-vs-rest probabilities unnormalised.
    expected = rescale(probabilities_of(itself, rows), np.ones(n_classes))
    same = np.allclose(probabilities_of(part, rows), expected, atol=1e-4)
    reason = "its probabilities do not follow from its trees or coefficients in the usual way"
    return part if same else replace(itself, reason=reason)


def _convert(model: Any, width: int, n_classes: int) -> Part:
    def each(members: Sequence[Any]) -> list[Part]:
        return [_convert(member, width, n_classes) for member in members]

    if not hasattr(model, "classes_"):
        raise _NoArrays
    if len(model.classes_) != n_classes:
        raise _NoArrays("it or one of its members was fitted without one of the classes")
    if getattr(model, "n_features_in_", width) != width:
        raise _NoArrays("its members do not each read all the features, as with max_features")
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
        return _from_booster(model.booster_.model_to_string(), n_classes)
    return _from_coefficients(model, width, n_classes)


def _from_booster(text: str, n_classes: int) -> Part:
    """Convert a LightGBM model of any boosting type and built-in objective, given as its text."""
    header, trees_text = text.partition("\nTree=")[0], text.partition("end of trees")[0]
    kinds = {int(k) for line in re.findall("decision_type=(.*)", trees_text) for k in line.split()}
    if "\nis_linear=1" in trees_text:
        raise _NoArrays("linear_tree=True puts a linear model in each leaf")
    # Bit 0 marks a split on a set of categories, and bits 2 and 3 say what counts as missing.
    if any(kind & 1 for kind in kinds):
        raise _NoArrays("categorical_feature makes it split on sets of values")
    if any(kind >> 2 == 1 for kind in kinds):
        raise _NoArrays("zero_as_missing=True makes it send zeros their own way")
    trees = from_lightgbm(text, n_classes, least_leaf=0)
    scale = float(found[1]) if (found := re.search(r"sigmoid:(\S+)", header)) else 1.0
    if "\naverage_output" in header:  # A random forest. Each round has a tree for each output.
        scale /= len(trees.roots) / trees.value.shape[1]
    trees = replace(trees, value=trees.value * np.float32(scale))
    return OneVsRest(trees) if "objective=multiclassova" in header else trees


def _from_coefficients(model: Any, width: int, n_classes: int) -> Part:
    weights: Any = getattr(model, "coef_", ())
    coefficients = np.atleast_2d(weights.toarray() if sparse.issparse(weights) else weights)
    if np.shape(coefficients) != (1 if n_classes == 2 else n_classes, width):
        raise _NoArrays("it has a model for each pair of classes" if coefficients.size else "")
    loss = model.loss if isinstance(model, SGDClassifier) else None
    if loss == "modified_huber":
        raise _NoArrays("loss='modified_huber' gives clipped scores in place of logistic ones")
    intercepts = np.zeros(len(coefficients)) + getattr(model, "intercept_", 0)
    linear = Linear(None, np.asarray(coefficients, dtype=np.float64).T, intercepts)
    options = {loss, getattr(model, "solver", None), getattr(model, "multi_class", None)}
    is_one_vs_rest = hasattr(model, "predict_proba") and options & {"log_loss", "liblinear", "ovr"}
    return OneVsRest(linear) if is_one_vs_rest and n_classes > 2 else linear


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
