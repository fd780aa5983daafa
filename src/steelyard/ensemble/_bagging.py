from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.arrays import Indices
from steelyard._core.packing import pack, unpack
from steelyard._core.params import BOOLEAN, NONE, Rules, Seed, has_methods, integer, real
from steelyard._core.plan import Plan, new_rows_of
from steelyard._core.strategy import Strategy
from steelyard._sampling.algorithms.task import largest_remainder
from steelyard._sampling.seeding import MAX_SEED
from steelyard.ensemble._parallel import (
    Bag,
    ResampledBagging,
    forget_out_of_bag,
    require_bootstrap_for,
    score_out_of_bag,
)
from steelyard.ensemble._training import MEMBER_RULES, PARALLEL_RULES, TrainingSet
from steelyard.exceptions import InvalidParameterError

COUNT_OR_SHARE = integer(1) | real(0, 1, open_low=True)


def count_of(amount: float, total: int) -> int:
    return int(amount) if isinstance(amount, Integral) else max(1, int(amount * total))


@dataclass(frozen=True)
class _RandomBags:
    """Draws stratified bags, so that none misses a rare class or falls short of it."""

    class_rows: list[Indices]
    sizes: Indices
    bootstrap: bool
    width: int
    n_columns: int
    bootstrap_columns: bool
    seed: int

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"class_rows": list(map(pack, self.class_rows))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, class_rows=list(map(unpack, state["class_rows"])))

    def __call__(self, position: int) -> Bag:
        rng = np.random.default_rng([self.seed, position])
        draws = zip(self.class_rows, self.sizes, strict=True)
        rows = np.concatenate([rng.choice(rows, size, self.bootstrap) for rows, size in draws])
        return Bag(rows, np.sort(rng.choice(self.width, self.n_columns, self.bootstrap_columns)))


class BalancedBaggingClassifier(ResampledBagging):
    """Bagging in which each bag is balanced before its classifier is fitted.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The classifier of each member. The default is a decision tree.
    n_estimators : int, default=10
        The number of members.
    max_samples, max_features : int or float, default=1.0
        How many rows and columns a bag has, as a number or a share.
    bootstrap : bool, default=True
        Draw rows with replacement. Every bag keeps the classes' proportions.
    bootstrap_features : bool, default=False
        Draw columns with replacement.
    oob_score : bool, default=False
        Score each row with the members that did not train on it. Not with `warm_start`.
    warm_start : bool, default=False
        Keep the fitted members, and add to them.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Replaces the sampler's own strategy.
    replacement : bool, default=False
        Whether the default sampler draws with replacement.
    n_jobs : int or None, default=None
        How many members to fit at once.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    verbose : int, default=0
        How much progress to print.
    sampler : sampler or None, default=None
        Balances each bag. The default is `RandomUnderSampler`. A `GaussianUnderSampler` fits one
        mixture, on all the rows and columns, and every bag is drawn from by its cells.

    Attributes
    ----------
    estimators_ : list of Pipeline
        The members, with steps "sampler" and "classifier", fitted on class codes.
    estimator_, sampler_ : estimator
        What they were cloned from. A `GaussianUnderSampler` there holds the shared mixtures.
    estimators_samples_, estimators_features_ : list of ndarray
        The rows and columns of each bag.
    classes_ : ndarray
    oob_score_, oob_decision_function_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([95, 5], centers=[[0, 0], [9, 9]], random_state=0)
    >>> BalancedBaggingClassifier(random_state=0).fit(X, y).predict([[0, 0], [9, 9]])
    array([0, 1])
    """

    _default_classifier = DecisionTreeClassifier
    _rules: ClassVar[Rules] = {
        **MEMBER_RULES,
        **PARALLEL_RULES,
        "max_samples": COUNT_OR_SHARE | NONE,
        "max_features": COUNT_OR_SHARE,
        "bootstrap": BOOLEAN,
        "bootstrap_features": BOOLEAN,
        "oob_score": BOOLEAN,
        "sampler": has_methods("fit_resample") | NONE,
    }

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float = 1.0,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        sampling_strategy: Strategy = "auto",
        replacement: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        sampler: Any = None,
    ) -> None:
        super().__init__(
            estimator,
            n_estimators,
            max_samples=max_samples,
            max_features=max_features,
            bootstrap=bootstrap,
            bootstrap_features=bootstrap_features,
            oob_score=oob_score,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.sampling_strategy = sampling_strategy
        self.replacement = replacement
        self.sampler = sampler

    def _fit_members(self, training: TrainingSet, classifier: Any) -> None:
        require_bootstrap_for(self, "oob_score")
        if self.oob_score and self.warm_start:
            raise InvalidParameterError(
                "Out of bag estimate only available if warm_start=False, since the bags of "
                "earlier members are not kept. Set oob_score=False or warm_start=False."
            )
        super()._fit_members(training, classifier)
        forget_out_of_bag(self)
        if self.oob_score:
            members = zip(
                self.estimators_, self.estimators_samples_, self.estimators_features_, strict=True
            )
            seen = ((m[-1], _rows_seen(m[0], rows), columns) for m, rows, columns in members)
            score_out_of_bag(self, training, seen)

    def _bags(self, training: TrainingSet, rng: np.random.RandomState) -> _RandomBags:
        counted, width = training.counted(), training.X.shape[1]
        n_rows = count_of(self.max_samples or 1.0, len(counted))
        n_columns = count_of(self.max_features, width)
        for name, asked, most in (
            ("max_samples", n_rows, len(counted)),
            ("max_features", n_columns, width),
        ):
            if asked > most:
                raise InvalidParameterError(
                    f"{name}={asked} is more than X has. Use at most {most}."
                )
        labels = training.labels.take(counted)
        present = np.flatnonzero(labels.counts)
        sizes = largest_remainder(labels.counts[present] * 1.0, n_rows)
        return _RandomBags(
            [counted[labels.rows(code)] for code in present],
            sizes.clip(1, labels.counts[present]),
            self.bootstrap,
            width,
            n_columns,
            self.bootstrap_features,
            rng.randint(MAX_SEED),
        )


def _rows_seen(sampler: Any, bag: Indices) -> Indices:
    """Return the rows that reached the classifier, or all, if any may have shaped new rows."""
    plan = getattr(sampler, "plan_", None)
    return bag[plan.source] if isinstance(plan, Plan) and new_rows_of(plan) is None else bag
