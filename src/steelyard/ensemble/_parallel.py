"""Ensembles of independent (sampler, classifier) pipelines."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import accuracy_score
from sklearn.tree import BaseDecisionTree
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.delegation import takes
from steelyard._core.labels import Labels
from steelyard._core.params import Seed
from steelyard._core.strategy import in_codes
from steelyard._sampling.planned import refuse_lost_weights, weights_rows, weights_within_classes
from steelyard._sampling.seeding import MAX_SEED, reseed
from steelyard.ensemble._base import VotingEnsemble
from steelyard.ensemble._shared_mixture import SharedMixture
from steelyard.ensemble._stumps import boosts_stumps
from steelyard.ensemble._training import (
    RowSampler,
    TrainingSet,
    check_X,
    columns_of,
    members_to_keep,
    require_weights_taken,
)
from steelyard.ensemble._votes import probabilities
from steelyard.exceptions import InvalidParameterError, SteelyardWarning
from steelyard.pipeline import Pipeline
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler


@dataclass(frozen=True)
class Bag:
    rows: Indices
    columns: Indices


class ResampledBagging(VotingEnsemble, BaggingClassifier):
    """Base class for bagging with a sampler in each member. Subclasses draw the bags."""

    _bags_hold_all_rows: ClassVar[bool] = False
    n_jobs: int | None
    random_state: Seed
    estimators_: list[Any]
    estimators_features_: list[Indices]

    def _sampler(self, labels: Labels) -> Any:
        """Build the members' sampler, with the ensemble's `sampling_strategy` if it takes one."""
        default = self.sampler is None
        self.sampler_ = (
            RandomUnderSampler(replacement=self.replacement) if default else clone(self.sampler)
        )
        if "sampling_strategy" in self.sampler_.get_params(deep=False):
            self.sampler_.set_params(sampling_strategy=in_codes(self.sampling_strategy, labels))
        return self.sampler_

    def _bags(self, training: TrainingSet, rng: np.random.RandomState) -> Callable[[int], Bag]:
        """Return a deterministic function from a member's position to its bag."""
        raise NotImplementedError

    def _count_members(self, training: TrainingSet) -> int:
        return self.n_estimators

    def _mixtures(self, training: TrainingSet, count: int, seed: int) -> list[SharedMixture | None]:
        """Return the shared mixture for each member if the sampler is GUS, and else None."""
        sampler = self.estimator_.steps[0][1]
        if type(sampler) is not GaussianUnderSampler:
            return [None] * count
        rng = np.random.RandomState([seed, 1])
        shared = SharedMixture.fit(sampler, training, rng)
        return [*shared.deal(count, rng)] if self._bags_hold_all_rows else [shared] * count

    def _fit_members(self, training: TrainingSet, classifier: Any) -> None:
        require_weights_taken(classifier, training)
        refuse_lost_weights(self.sampler, type(self).__name__, takes_own=True)
        self.estimator_ = Pipeline(
            [("sampler", self._sampler(training.labels)), ("classifier", classifier)]
        )
        wanted = self._count_members(training)
        kept = members_to_keep(self, wanted)
        rng = check_random_state(self.random_state)
        bag_seed = rng.randint(MAX_SEED)
        self._bag_of = self._bags(training, np.random.RandomState(bag_seed))
        mixtures = self._mixtures(training, wanted, bag_seed)
        seeds = rng.randint(MAX_SEED, size=wanted)
        # Trees and stumps release the GIL, so threads spare them the start of worker processes.
        is_tree = isinstance(classifier, BaseDecisionTree)
        prefer = "threads" if is_tree or boosts_stumps(classifier, training.X[:1]) else None
        fitted = Parallel(self.n_jobs, verbose=self.verbose, prefer=prefer)(
            delayed(_fit_member)(self.estimator_, training, self._bag_of(i), seeds[i], mixtures[i])
            for i in range(kept, wanted)
        )
        if kept:
            fitted[:0] = zip(self.estimators_, self.estimators_features_, strict=True)
        self.estimators_, self.estimators_features_ = map(list, zip(*fitted, strict=True))

    @property
    def estimators_samples_(self) -> list[Indices]:
        """The rows in each member's bag, before its sampler balanced them."""
        return [self._bag_of(position).rows for position in range(len(self.estimators_))]

    def _sum(self, X: Matrix, answer: Callable[[Any, Matrix], Floats]) -> Floats:
        members = zip(self.estimators_, self.estimators_features_, strict=True)
        answers = Parallel(self.n_jobs, prefer="threads", return_as="generator")(
            delayed(answer)(member[-1], columns_of(X, columns)) for member, columns in members
        )
        return sum(answers)  # type: ignore[return-value]

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """The members' mean score for each class. It overstates the rare classes."""
        total = self._sum(
            check_X(self, X), lambda c, X: probabilities(c, X, self.n_classes_, **params)
        )
        return total / len(self.estimators_)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, **params))

    @available_if(lambda self: hasattr(self._classifier(), "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """The mean of the members' decision values."""
        total = self._sum(
            check_X(self, X), lambda classifier, X: classifier.decision_function(X, **params)
        )
        return total / len(self.estimators_)


def _fit_member(
    template: Any, training: TrainingSet, bag: Bag, seed: int, mixture: SharedMixture | None
) -> tuple[Any, Indices]:
    rng = np.random.RandomState(seed)
    sampler, classifier = (reseed(clone(step), rng) for _, step in template.steps)
    if type(sampler) is RandomUnderSampler:
        rows = RowSampler(training, bag.rows, len(bag.columns)).draw(sampler)
        sample = training.take(rows, bag.columns)
    elif mixture is not None:
        rows = mixture.draw(sampler, training, bag.rows, len(bag.columns))
        sample = training.take(rows, bag.columns)
    else:
        sample = _resampled(training.take(bag.rows, bag.columns), sampler)
        if weights_rows(sampler):
            sample = _corrected(sample, sampler, classifier, rng)
    return Pipeline([("sampler", sampler), ("classifier", sample.fit(classifier))]), bag.columns


def _resampled(bag: TrainingSet, sampler: Any) -> TrainingSet:
    given = {"sample_weight": bag.weights, "groups": bag.groups}
    carried = {name: values for name, values in given.items() if values is not None}
    X, codes, *followed = sampler.fit_resample(bag.X, bag.labels.codes, **carried)
    after = dict(zip(carried, followed, strict=False))
    classes, codes = bag.labels.classes, np.asarray(codes)
    labels = Labels(classes, codes, np.bincount(codes, minlength=len(classes)))
    return TrainingSet(X, labels, after.get("sample_weight"), after.get("groups"))


def _corrected(
    sample: TrainingSet, sampler: Any, classifier: Any, rng: np.random.RandomState
) -> TrainingSet:
    """Undo an informed sampler's bias within each class, by its weights or by drawing with them.

    A tree's pure leaves ignore weights, so trees draw, as do classifiers that take none.
    """
    weights = weights_within_classes(sampler, sample.labels.codes)
    if takes(classifier, "sample_weight") and not isinstance(classifier, BaseDecisionTree):
        return replace(sample, weights=weights * sample.row_weights)
    order = np.argsort(sample.labels.codes, kind="stable")
    marks = np.arange(len(order)) + rng.uniform()  # A systematic draw keeps each class's size.
    return sample.take(order[np.searchsorted(np.cumsum(weights[order])[:-1], marks)])


def require_bootstrap_for(ensemble: Any, *names: str) -> None:
    for name in names:
        if getattr(ensemble, name) and not ensemble.bootstrap:
            raise InvalidParameterError(f"{name} is only available with bootstrap=True.")


def forget_out_of_bag(ensemble: Any) -> None:
    """Remove the out-of-bag scores of an earlier fit."""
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
