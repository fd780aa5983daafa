"""One member's scores for each class, in the columns of the whole ensemble."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier

from steelyard._core.arrays import Floats, Matrix
from steelyard.ensemble._stumps import Stumps


def _has_fast_stumps(classifier: Any, X: Matrix) -> bool:
    learners = getattr(classifier, "estimators_", None)
    return isinstance(learners, Stumps) and isinstance(X, np.ndarray)


def probabilities(classifier: Any, X: Matrix, n_classes: int, **params: Any) -> Floats:
    """Return a member's probabilities, or else a one-hot encoding of its predictions."""
    if _has_fast_stumps(classifier, X) and classifier.n_classes_ == n_classes:
        return softmax_of_votes(boosted_votes(classifier, X, n_classes), vote_total(classifier))
    shares = np.zeros((X.shape[0], n_classes))
    if hasattr(classifier, "predict_proba"):
        shares[:, classifier.classes_] = classifier.predict_proba(X, **params)
    else:
        shares[np.arange(len(shares)), classifier.predict(X, **params)] = 1
    return shares


def boosted_votes(booster: Any, X: Matrix, n_classes: int) -> Floats:
    """For each class, the summed weight of the weak learners that predict it."""
    votes, classes = np.zeros((n_classes, X.shape[0])), np.arange(n_classes)[:, None]
    learners = booster.estimators_.found if _has_fast_stumps(booster, X) else booster.estimators_
    for learner, weight in zip(learners, booster.estimator_weights_, strict=False):
        votes += weight * (learner.predict(X) == classes)
    return votes.T


def votes(classifier: Any, X: Matrix, n_classes: int) -> Floats:
    """Scores that add up across members: weak learners' weights, probabilities or margins."""
    if isinstance(classifier, AdaBoostClassifier):
        return boosted_votes(classifier, X, n_classes)
    if hasattr(classifier, "predict_proba") or not hasattr(classifier, "decision_function"):
        return probabilities(classifier, X, n_classes)
    margins = classifier.decision_function(X)
    scores = np.full((len(margins), n_classes), -np.abs(margins).max())
    scores[:, classifier.classes_] = (
        np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
    )
    return scores


def vote_total(classifier: Any) -> float:
    boosted = isinstance(classifier, AdaBoostClassifier)
    return float(classifier.estimator_weights_.sum()) if boosted else 1.0


def softmax_of_votes(votes: Floats, total: float) -> Floats:
    """The softmax of the votes, on the scale that AdaBoost uses for its own."""
    n_classes = votes.shape[1]
    return softmax(votes / total * n_classes / (n_classes - 1) ** 2, axis=1)


def as_decision(scores: Floats) -> Floats:
    """Reduce two classes' scores to one column, as scikit-learn's `decision_function` does."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
