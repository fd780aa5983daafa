from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Floats, Mask, Matrix
from steelyard._core.labels import Labels
from steelyard._core.params import N_JOBS, SEED, Rules, Seed, has_methods, integer, one_of, real
from steelyard._core.plan import Plan
from steelyard._core.strategy import Strategy, Targets
from steelyard._core.tables import Table, view_of
from steelyard._sampling.algorithms.informed import Correction, informed_sample
from steelyard._sampling.algorithms.pilot import (
    LogOdds,
    PilotLearner,
    PilotName,
    log_odds_of,
    named_learner,
)
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.gaussian import draw_in_memory, is_small
from steelyard._sampling.partitioned.informed import informed_over_partitions
from steelyard._sampling.planned import PlannedSampler
from steelyard._sampling.seeding import reseed
from steelyard.under_sampling.base import BaseUnderSampler


class InformedUnderSampler(PlannedSampler, BaseUnderSampler):
    """Shrink the common classes, and keep more of the rows that are hard to tell from others.

    A row's chance grows with a pilot model's score (optimal negative sampling; Wang, Zhang and
    Wang, 2021), and the draw is systematic along the cells of `GaussianUnderSampler`. Categories,
    dates and missing values are fine.

    The sample is biased on purpose, so a model needs its weights or its offsets. A `Pipeline`
    passes them on, and the model's probabilities are then those of the whole table.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    pilot : {"auto", "lightgbm", "forest"} or classifier, default="auto"
        The model that scores the rows, cross-fitted on a sample. "auto" is LightGBM, or the forest
        and a warning where LightGBM cannot load. A classifier gets numbers and one-hot columns.
    uniform_share : float, default=0.1
        The share of every chance that ignores the pilot. No weight exceeds that of a uniform draw
        divided by this, and 1 gives equal chances.
    n_components : int, default=5
        The components of the Gaussian mixture whose cells order the draw.
    random_state : int, RandomState or None, default=None
        Seeds the pilot and the draws.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    chances_ : ndarray of float
        The chance that each output row had of being kept.
    sample_weight_ : ndarray of float
        One over that chance. Weights given to `fit_resample` only follow their rows, so multiply
        them by these.
    log_odds_offset_ : ndarray of shape (n_output_rows,) or (n_output_rows, n_classes)
        Instead of the weights: fit with this fixed offset, and predict without it. With two
        classes it is added to the log-odds of the greater label.
    plan_ : Plan
        Also gives each input row's chance of being kept.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(5000, weights=[0.98], flip_y=0, random_state=0)
    >>> sampler = InformedUnderSampler(sampling_strategy=0.5, random_state=0)
    >>> X_new, y_new = sampler.fit_resample(X, y)
    >>> np.bincount(y_new), np.bincount(y_new, sampler.sample_weight_).round(-2)
    (array([200, 100]), array([4900.,  100.]))
    """

    _selects_rows = True
    _weights_rows = True
    _rules: ClassVar[Rules] = {
        "pilot": one_of("auto", "lightgbm", "forest") | has_methods("fit", "predict_proba"),
        "uniform_share": real(0, 1, open_low=True),
        "n_components": integer(1),
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        pilot: PilotName | Any = "auto",
        uniform_share: float = 0.1,
        n_components: int = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.pilot = pilot
        self.uniform_share = uniform_share
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        plan, correction = informed_sample(
            view_of(table, "auto").points,
            labels,
            targets,
            self._learner(self.n_jobs),
            self._draws()(),
            uniform_share=self.uniform_share,
            n_components=self.n_components,
        )
        self._record(correction)
        return plan

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        if is_small(source):
            choices, kept = draw_in_memory(self, source, task)
            order = np.argsort(kept)
            correction = Correction(self.chances_[order], self.log_odds_offset_[order])
        else:
            choices, correction = informed_over_partitions(
                source,
                task,
                self._learner(n_jobs=1),  # The partitions are already spread over the threads.
                self._draws()(),
                uniform_share=self.uniform_share,
                n_components=self.n_components,
            )
        self._record(correction)
        return PartitionedPlan(choices, weights=self.sample_weight_)

    def _learner(self, n_jobs: int | None) -> PilotLearner:
        if hasattr(self.pilot, "fit"):
            return partial(_fit_classifier, self.pilot)
        return named_learner(self.pilot, n_jobs)

    def _record(self, correction: Correction) -> None:
        self.chances_, self.log_odds_offset_ = correction.chances, correction.offsets
        self.sample_weight_ = 1 / correction.chances


def _fit_classifier(classifier: Any, X: Matrix, y: Mask, seed: int) -> LogOdds:
    model = reseed(clone(classifier), np.random.RandomState(seed))
    model.fit(X, y.astype(np.intp))
    return partial(_classifier_log_odds, model)


def _classifier_log_odds(model: Any, X: Matrix) -> Floats:
    return log_odds_of(model.predict_proba(X)[:, 1])
