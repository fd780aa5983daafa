from __future__ import annotations

from copy import copy
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if

from steelyard._core.arrays import Floats
from steelyard._core.params import N_JOBS, SEED, Seed, check_params, one_of
from steelyard._core.tables import collected
from steelyard._evaluation.stats.calibration_curves import (
    CalibrationMethod,
    Calibrator,
    floor_for,
    margins_of,
)
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.odds import PREVALENCE, rescale, stated_prior
from steelyard._evaluation.validation.estimators import (
    CV,
    EstimatorLearner,
    class_scores,
    folds_for,
    times_of,
)
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.wrapper import CLASSIFIER, ClassifierWrapper
from steelyard.exceptions import InvalidParameterError

_RULES = {
    "estimator": CLASSIFIER,
    "method": one_of("auto", "shift", "sigmoid", "isotonic"),
    "cv": CV,
    "prevalence": PREVALENCE,
    "n_jobs": N_JOBS,
    "random_state": SEED,
}


class CalibratedClassifier(ClassifierWrapper):
    """Calibrate any classifier or pipeline, so that its probabilities match the real rates.

    They are learned on out-of-fold scores. A sampler inside the estimator acts only on the
    training rows of each fold, so the scored rows are untouched ones.

    Parameters
    ----------
    estimator : classifier
        With `predict_proba` or `decision_function`. Wrap one that is already fitted in
        `FrozenEstimator`, and give `fit` rows that it has not seen.
    method : {"auto", "shift", "sigmoid", "isotonic"}, default="auto"
        "shift" adds a constant to the log-odds, which is what undoing under-sampling does;
        "sigmoid" also scales them; "isotonic" learns their shape. "auto" takes the first below 10
        rows of the class, and the last from 1,000.
    cv : int, splitter or list of (train, test) pairs, default=5
        A number gives shuffled, stratified folds that keep `groups` whole.
    prevalence : float or dict, optional
        The share of the positive class where the model will be used, or shares by class, if they
        differ from those of the training rows.
    pos_label : label, optional
        The class that a single `prevalence` is of; of two, by default the one with fewer rows.
    n_jobs : int, optional
        How many folds to fit at once.
    random_state : int or RandomState, optional
        Seeds the folds.

    Attributes
    ----------
    estimator_ : classifier
        Fitted on all the rows.
    classes_, class_prior_ : ndarray of shape (n_classes,)
        The labels, and the shares that the probabilities are right for.
    methods_ : list of str
        The method used: one for two classes, else one for each.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(1000, weights=[0.9], flip_y=0, random_state=0)
    >>> weighted = LogisticRegression(class_weight="balanced")
    >>> model = CalibratedClassifier(weighted, random_state=0).fit(X, y)
    >>> print(model.predict_proba(X)[:, 1].mean().round(1))
    0.1
    """

    __metadata_request__fit: ClassVar = {"time": True}

    def __init__(
        self,
        estimator: Any,
        method: CalibrationMethod | Literal["auto"] = "auto",
        *,
        cv: Any = 5,
        prevalence: Any = None,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.prevalence = prevalence
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator, and learn what its scores mean.

        Parameters
        ----------
        X : table of n_samples rows
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows in the estimator and in the calibration.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold.
        time : str, or vector of dates or numbers, optional
            A column's name, or the times. Held-out rows are then later than those fitted on. An
            estimator that takes `time` gets it too.
        **params
            For the estimator's `fit`.
        """
        X = collected(X)
        check_params(self, _RULES)
        if not any(hasattr(self.estimator, m) for m in ("predict_proba", "decision_function")):
            raise InvalidParameterError(
                f"{type(self.estimator).__name__} has neither predict_proba nor decision_function, "
                "so there is nothing to calibrate. Use a classifier that scores its rows."
            )
        X, groups = indexable(X, groups)
        problem = Problem.read(
            X,
            y,
            positive=self.pos_label,
            sample_weight=sample_weight,
            groups=groups,
            time=times_of(X, time, params),
        )
        self.classes_, self._positive = problem.labels.classes, problem.positive
        self._seen_prior = problem.prior()
        self._set_prevalence(self.prevalence)
        splits = []
        if not isinstance(self.estimator, FrozenEstimator):
            given = {} if groups is None else {"groups": groups}
            way_out = "Use a FrozenEstimator"
            splits = folds_for(problem, self.cv, self.random_state, given, way_out)
        learner = EstimatorLearner(self.estimator, groups, self._estimator_params(params), time)
        model, held = learner.fit_and_score(problem, splits, self.n_jobs)
        assert held is not None
        self._floor = floor_for(held.scores) if held.are_probabilities else None
        margins = self._margins(held.scores)
        self._calibrator = Calibrator.learn(margins, held.codes, held.weights, self.method)
        self.estimator_, self.methods_ = model, [curve.method for curve in self._calibrator.curves]
        return self

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """The calibrated probability of each class."""
        X = collected(X)
        margins = self._margins(class_scores(self._fitted(), X, **params))
        factors = ratio(self.class_prior_, self._seen_prior)
        return rescale(self._calibrator.probabilities(margins), factors)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """The logarithms of the calibrated probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **params))

    @available_if(lambda self: False)
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Not offered: the estimator's own values would disagree with the probabilities."""

    def predict(self, X: Any, **params: Any) -> NDArray[Any]:
        """The likeliest class. To decide by a goal, wrap this in `ThresholdClassifier`."""
        probabilities = self.predict_proba(X, **params)
        return self.classes_[probabilities.argmax(axis=1)]

    def with_prevalence(self, prevalence: Any) -> Self:
        """A copy for a population with other class shares. Nothing is refitted."""
        self._fitted()
        PREVALENCE.check("prevalence", prevalence, "with_prevalence")
        other = copy(self)
        other.prevalence = prevalence
        other._set_prevalence(prevalence)
        return other

    def _set_prevalence(self, prevalence: Any) -> None:
        classes = self.classes_.tolist()
        self.class_prior_ = stated_prior(prevalence, self._seen_prior, classes, self._positive)

    def _margins(self, scores: Floats) -> Floats:
        return scores if self._floor is None else margins_of(scores, self._floor)
