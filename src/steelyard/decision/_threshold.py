"""Decision threshold tuning: a classifier whose decision rule follows from a goal."""

from __future__ import annotations

import warnings
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from steelyard._core.arrays import Floats
from steelyard._core.delegation import declines, routing_enabled, takes
from steelyard._core.params import N_JOBS, SEED, Seed, check_params
from steelyard._core.refusals import refuse_or_note
from steelyard._core.tables import collected, take_rows
from steelyard._evaluation.decisions.goals import GOAL, Goal, GoalName, RuleInputs, as_goal
from steelyard._evaluation.decisions.promises import HOLDOUT, Promise, holdout_share
from steelyard._evaluation.decisions.rules import OffsetRule, TieSplittingRule, threshold_of
from steelyard._evaluation.decisions.tie_breaking import TieBreaker, cells_at, rows_repeat
from steelyard._evaluation.scored import apply_rule
from steelyard._evaluation.stats.calibration_curves import Calibrator, floor_for, margins_of
from steelyard._evaluation.stats.recalibration import calibration_fault
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.estimators import (
    CV,
    EstimatorLearner,
    class_scores,
    folds_for,
    held_out_by,
    times_of,
)
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import Split, set_aside
from steelyard._evaluation.wrapper import CLASSIFIER, ClassifierWrapper, estimator_has, rebalances
from steelyard.exceptions import InvalidParameterError, SteelyardWarning

_WAY_OUT = "Use goal='prior' or Costs(...), and a model that is not rebalanced"
_RULES = {
    "estimator": CLASSIFIER,
    "goal": GOAL,
    "cv": CV,
    "holdout": HOLDOUT,
    "n_jobs": N_JOBS,
    "random_state": SEED,
}


class ThresholdClassifier(ClassifierWrapper):
    """Tune a classifier's decision threshold for a goal, instead of picking the likeliest class.

    The scores stay the estimator's own, with one exception. "prior" and `Costs` trust the
    probabilities, so under them a model with a sampler or class weights is calibrated on held-out
    rows, and `predict_proba` gives the calibrated ones.

    Parameters
    ----------
    estimator : classifier
        Any classifier or pipeline. Wrap one that is already fitted in `FrozenEstimator`, and give
        `fit` rows that it has not seen.
    goal : {"prior", "mcc", "f1", "g_mean"} or a goal object, default="prior"
        "prior" flags a row whose probability is above the positive class's share of the training
        data; among many classes it picks the largest probability divided by its prior. `Costs`
        picks the least expected cost. Both need `predict_proba`.

        The others are searched for on out-of-fold scores, for which `decision_function` will do.
        Among many classes, the search gives each class an offset, to raise the mean of the
        classes' one-against-the-rest measures. "g-mean" is another spelling of "g_mean".

        `MinRecall`, `MinPrecision` and `Budget` are set on rows that the estimator is never
        fitted on; see `holdout`.
    cv : int, splitter or list of (train, test) pairs, default=5
        The folds of a searched goal. A number gives shuffled, stratified folds that keep `groups`
        whole, and fewer of them if a class has fewer rows or groups than that.
    holdout : "auto" or float, default="auto"
        The share of the rows to set aside for the rule, instead of using folds. "auto" is 0.3 for
        `MinRecall`, `MinPrecision` and `Budget`, or more if a guarantee takes more positives, and 0
        for other goals. If `cv` is a splitter, its last test rows are set aside.
    pos_label : label, optional
        The class to be found; of two classes, by default the one with fewer rows. Named among
        many, it is taken against the rest, and rows not flagged get the best of the others.
    n_jobs : int, optional
        How many folds to fit at once.
    random_state : int or RandomState, optional
        Seeds the folds. The estimator has its own seed.

    Attributes
    ----------
    estimator_ : classifier
        Fitted on all the rows that were not set aside.
    classes_, class_prior_ : ndarray of shape (n_classes,)
        The labels, and their shares of the rows or of `sample_weight`.
    pos_label_ : label or None
        None among many classes, unless `pos_label` names one.
    threshold_ : float or None
        A row is flagged when its score for `pos_label_` is above this. That is its probability,
        or else its decision value, negated for the first of two classes. None if the rule is no
        single threshold.
    offsets_ : ndarray of shape (n_classes,) or None
        For a searched goal among many classes, what is added to each class's log probability or
        decision value before the largest is picked.
    calibrated_ : bool
        Whether the estimator's probabilities were calibrated for this goal.
    n_splits_ : int
        The number of folds used; 0 if none were needed.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from steelyard.decision import Costs
    >>> X, y = make_classification(400, weights=[0.75], flip_y=0, random_state=0)
    >>> model = ThresholdClassifier(LogisticRegression()).fit(X, y)
    >>> model.threshold_
    0.25
    >>> model.with_goal(Costs(false_alarm=1, miss=19)).threshold_
    0.05
    """

    __metadata_request__fit: ClassVar = {"time": True}

    # What the pickles of earlier releases lack.
    _rebalanced = False
    _calibration: tuple[Calibrator, float] | None = None

    def __init__(
        self,
        estimator: Any,
        goal: GoalName | Goal = "prior",
        *,
        cv: Any = 5,
        holdout: Literal["auto"] | float = "auto",
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.goal = goal
        self.cv = cv
        self.holdout = holdout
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
        """Fit the estimator and set the decision rule.

        Parameters
        ----------
        X : table of n_samples rows
            Anything that the estimator takes.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows in the estimator (a pipeline's last step), the prior and the search.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay in one fold. An estimator that takes groups gets them too.
        time : str, or vector of dates or numbers, optional
            A column's name, or the times. Held-out rows are then later than those fitted on. An
            estimator that takes `time` gets it too.
        **params
            For the estimator's `fit`.
        """
        X = collected(X)
        check_params(self, _RULES)
        goal = as_goal(self.goal)
        self._check_scores_suit(goal, self.estimator)
        X, groups = indexable(X, groups)
        problem = Problem.read(
            X,
            y,
            positive=self.pos_label,
            sample_weight=sample_weight,
            groups=groups,
            time=times_of(X, time, params),
        )
        labels, positive = problem.labels, problem.positive
        frozen = isinstance(self.estimator, FrozenEstimator)
        if sample_weight is not None and not frozen:
            self._warn_if_unweighted()
        goal._require_positive(positive, labels.n_classes)
        share = 0 if frozen else holdout_share(self.holdout, goal, problem)
        rebalanced = rebalances(self.estimator)
        folded = (goal.searched or rebalanced) and not frozen and not share
        splits = self._splits(problem, groups, params) if folded else []
        learner = EstimatorLearner(self.estimator, groups, self._estimator_params(params), time)

        held_out: OutOfFoldScores | None
        if share:
            aside = self._set_aside(share, problem, groups, params)
            model = learner.fit(problem, aside.train)
            held_out = held_out_by(model, problem, take_rows(X, aside.test), aside.test)
            held_out = _in_order(held_out) if _go_forward(aside, problem) else held_out
        else:
            model, held_out = learner.fit_and_score(problem, splits, self.n_jobs)
            if held_out is not None and splits and all(_go_forward(s, problem) for s in splits):
                held_out = _in_order(held_out)

        self._grouped = groups is not None
        self._rebalanced = rebalanced or (frozen and _is_miscalibrated(held_out, problem.judged))
        # An estimator that was told the class shares in use gives probabilities for those.
        prior = (
            problem.prior() if getattr(model, "prevalence", None) is None else model.class_prior_
        )
        inputs = RuleInputs.gather(prior, positive, held_out, unseen=not splits)
        self._decide_by(goal, inputs)
        splits_ties = isinstance(self._rule, TieSplittingRule)
        self._rows_repeat = splits_ties and rows_repeat(X, len(labels.codes))
        self.estimator_, self.classes_, self.n_splits_ = model, labels.classes, len(splits)
        self.pos_label_ = problem.target.positive_label
        return self

    @property
    def calibrated_(self) -> bool:
        self._fitted()
        return self._calibration is not None

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """The estimator's probabilities, or calibrated ones if `calibrated_`."""
        X = collected(X)
        return self._calibrated(self._fitted().predict_proba(X, **params))

    @available_if(estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """The logarithms of `predict_proba`."""
        if self._calibration is None:
            return super().predict_log_proba(X, **params)
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **params))

    def predict(self, X: Any, **params: Any) -> NDArray[Any]:
        """The class that the goal's rule picks for each row."""
        X = collected(X)
        scores = self._calibrated(class_scores(self._fitted(), X, **params))
        breaker = TieBreaker(reads_all=True, rows_repeat=getattr(self, "_rows_repeat", False))
        start, remarks = breaker.start(self._rule, scores, partial(cells_at, X))
        for remark in refuse_or_note(remarks):
            warnings.warn(SteelyardWarning(remark), stacklevel=2)
        return self.classes_[apply_rule(self._goal, self._rule, scores, X, start)[0]]

    def with_goal(self, goal: GoalName | Goal) -> Self:
        """A copy that shares the fitted estimator but decides by another goal. Nothing is refitted.

        A searched goal needs held-out scores, which are kept if the model was fitted with a
        searched goal, with a `holdout` or on a `FrozenEstimator`. A recall or precision guarantee
        that rests on folds gets a wider margin, and is refused if they go forward in time.
        """
        GOAL.check("goal", goal, "with_goal")
        self._check_scores_suit(as_goal(goal), self._fitted())
        other = copy(self)
        other.goal = goal
        other._decide_by(as_goal(goal), self._facts)
        return other

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` sends metadata when routing is enabled."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        return super().get_metadata_routing().add(splitter=self.cv, method_mapping=to_split)

    def _decide_by(self, goal: Goal, inputs: RuleInputs) -> None:
        held = inputs.held_out
        if isinstance(goal, Promise):
            timed = held is not None and held.times is not None
            goal._require_evidence(inputs, grouped=self._grouped, timed=timed)
        rule = goal._rule(inputs)
        self._facts, self._rule, self.class_prior_ = inputs, rule, inputs.prior
        self._goal, self.threshold_, self._calibration = goal, threshold_of(rule), None
        self.offsets_ = rule.offsets if isinstance(rule, OffsetRule) else None
        if self._rebalanced and not goal.searched and held is not None:
            floor = floor_for(held.scores)
            margins = margins_of(held.scores, floor)
            self._calibration = Calibrator.learn(margins, held.codes, held.weights), floor

    def _calibrated(self, scores: Floats) -> Floats:
        if self._calibration is None:
            return scores
        calibrator, floor = self._calibration
        return calibrator.probabilities(margins_of(np.asarray(scores, np.float64), floor))

    def _set_aside(
        self, share: float, problem: Problem, groups: Any, params: dict[str, Any]
    ) -> Split:
        if get_tags(self.estimator).input_tags.pairwise:
            raise InvalidParameterError(
                "Rows cannot be set aside from a precomputed kernel. Use holdout=0, or fit the "
                "estimator yourself and wrap it in FrozenEstimator."
            )
        if not isinstance(self.cv, Integral):
            return self._splits(problem, groups, params)[-1]
        return set_aside(problem, share, check_random_state(self.random_state))

    def _splits(self, problem: Problem, groups: Any, params: dict[str, Any]) -> list[Split]:
        routed = process_routing(self, "fit", **(params if routing_enabled() else {}))
        given = {} if groups is None else {"groups": groups}
        for_splitter = given | dict(routed["splitter"]["split"])
        return folds_for(problem, self.cv, self.random_state, for_splitter, _WAY_OUT)

    def _check_scores_suit(self, goal: Goal, estimator: Any) -> None:
        if hasattr(estimator, "predict_proba"):
            return
        name = type(estimator).__name__
        if not hasattr(estimator, "decision_function"):
            raise InvalidParameterError(
                f"{name} has neither predict_proba nor decision_function, so there is no threshold "
                "to move. Use a classifier that scores its rows."
            )
        if not goal.searched:
            raise InvalidParameterError(
                f"The goals 'prior' and Costs need probabilities, but {name} has no predict_proba. "
                "Use a searched goal such as 'mcc', or wrap it in CalibratedClassifierCV."
            )

    def _warn_if_unweighted(self) -> None:
        if not (
            takes(self.estimator, "sample_weight") or declines(self.estimator, "sample_weight")
        ):
            warnings.warn(
                f"{type(self.estimator).__name__} takes no sample_weight, so the weights shape "
                "only the decision rule. Use another estimator to weigh the fit as well.",
                SteelyardWarning,
                stacklevel=3,
            )


def _go_forward(split: Split, problem: Problem) -> bool:
    """Whether a splitter such as `TimeSeriesSplit` takes the order of the rows for their time."""
    return problem.time is None and bool(split.train.max() < split.test.min())


def _in_order(held_out: OutOfFoldScores) -> OutOfFoldScores:
    return replace(held_out, times=held_out.rows.astype(np.float64))


def _is_miscalibrated(held: OutOfFoldScores | None, judged: list[int]) -> bool:
    """Whether held-out rows contradict a frozen model, which may have learned from a sample."""
    if held is None or not held.are_probabilities:
        return False
    return any(
        calibration_fault(held.codes == c, held.scores[:, c], held.weights, n_tests=len(judged))
        for c in judged
    )
