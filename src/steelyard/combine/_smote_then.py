from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

from sklearn.base import clone

from steelyard._core.labels import Labels
from steelyard._core.params import NONE, SEED, Rules, Seed, has_methods, real
from steelyard._core.plan import Plan, chain
from steelyard._core.points import Points
from steelyard._core.strategy import Ratio, Strategy, Targets
from steelyard._core.tables import Metric, Table, as_table, view_of
from steelyard._sampling.neighbours import NEIGHBOURS, release_points
from steelyard._sampling.planned import (
    DISTANCE_RULES,
    PlannedSampler,
    plan_of,
    refuse_lost_weights,
    rows_kept_by,
)
from steelyard.over_sampling import SMOTE
from steelyard.under_sampling import EditedNearestNeighbours, RandomUnderSampler, TomekLinks

_SAMPLER = has_methods("fit_resample") | NONE


def _grown_points(X: Any, grown: Plan, metric: Metric) -> Points:
    return view_of(as_table(as_table(X).apply(grown)), metric).points


class _SMOTEThen(PlannedSampler):
    _sampling_type = "over-sampling"
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "random_state": SEED,
        "smote": _SAMPLER,
        "k_neighbors": NEIGHBOURS,
    }
    smote: Any
    metric: Metric
    k_neighbors: Any
    n_jobs: int | None

    @abstractmethod
    def _second_step(self) -> Any: ...

    def _smote_strategy(self, labels: Labels) -> Any:
        return self.sampling_strategy

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        self.sampling_strategy_ = self.sampling_strategy
        self.smote_ = self._given_or(
            self.smote,
            SMOTE,
            sampling_strategy=self._smote_strategy(labels),
            random_state=self.random_state,
            k_neighbors=self.k_neighbors,
        )
        grown = plan_of(self.smote_, table, labels)
        step = self._second_step()
        # The second step sees the rows as they will be returned, with integers already rounded.
        kept = rows_kept_by(step, as_table(table.apply(grown)), labels.take(grown.source))
        metric: Metric = getattr(step, "metric", "auto")
        release_points(step, len(grown), partial(_grown_points, table.native, grown, metric))
        return chain(grown, Plan(len(grown), kept))

    def _given_or(self, given: Any, default: type, **params: Any) -> Any:
        if given is not None:
            refuse_lost_weights(given, type(self).__name__)
            return clone(given)
        return default(metric=self.metric, n_jobs=self.n_jobs, **params)


class SMOTEENN(_SMOTEThen):
    """SMOTE, then edited nearest neighbours on all classes (Batista, Prati and Monard, 2004).

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    smote : SMOTE or None, default=None
        The first step, with its own strategy and seed.
    enn : EditedNearestNeighbours or None, default=None
        The second step.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    k_neighbors : int or neighbours estimator, default=5
        For the default first step.

    Attributes
    ----------
    smote_, enn_ : sampler
        The fitted steps.
    plan_ : Plan
        Where each output row came from, through both steps.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> int(SMOTEENN(random_state=0).fit_resample(X, y)[1].sum())
    144
    """

    _rules: ClassVar[Rules] = {**_SMOTEThen._rules, "enn": _SAMPLER}

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        smote: Any = None,
        enn: Any = None,
        n_jobs: int | None = None,
        metric: Metric = "auto",
        k_neighbors: Any = 5,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.smote = smote
        self.enn = enn
        self.n_jobs = n_jobs
        self.metric = metric
        self.k_neighbors = k_neighbors

    def _second_step(self) -> Any:
        self.enn_ = self._given_or(self.enn, EditedNearestNeighbours, sampling_strategy="all")
        return self.enn_


class SMOTETomek(_SMOTEThen):
    """SMOTE, then removing both ends of every Tomek link (Batista, Bazzan and Monard, 2003).

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    smote : SMOTE or None, default=None
        The first step, with its own strategy and seed.
    tomek : TomekLinks or None, default=None
        The second step.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    k_neighbors : int or neighbours estimator, default=5
        For the default first step.

    Attributes
    ----------
    smote_, tomek_ : sampler
        The fitted steps.
    plan_ : Plan
        Where each output row came from, through both steps.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> int(SMOTETomek(random_state=0).fit_resample(X, y)[1].sum())
    171
    """

    _rules: ClassVar[Rules] = {**_SMOTEThen._rules, "tomek": _SAMPLER}

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        smote: Any = None,
        tomek: Any = None,
        n_jobs: int | None = None,
        metric: Metric = "auto",
        k_neighbors: Any = 5,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.smote = smote
        self.tomek = tomek
        self.n_jobs = n_jobs
        self.metric = metric
        self.k_neighbors = k_neighbors

    def _second_step(self) -> Any:
        self.tomek_ = self._given_or(self.tomek, TomekLinks, sampling_strategy="all")
        return self.tomek_


class SMOTERUS(_SMOTEThen):
    """SMOTE part of the way, then random under-sampling for the rest (Chawla et al., 2002).

    Parameters
    ----------
    ratio : float, default=1.0
        Rare rows over common rows at the end.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    smote : SMOTE or None, default=None
        The first step, with its own strategy and seed. The default goes halfway on a log
        scale: from 1:100 to 1:10, for a final 1:1.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    k_neighbors : int or neighbours estimator, default=5
        For the default first step.

    Attributes
    ----------
    smote_, rus_ : sampler
        The fitted steps.
    plan_ : Plan
        Where each output row came from, through both steps.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> y_new = SMOTERUS(random_state=0).fit_resample(X, y)[1]
    >>> int(y_new.sum()), len(y_new)
    (60, 120)
    """

    _rules: ClassVar[Rules] = {**_SMOTEThen._rules, "ratio": real(0, 1, open_low=True)}
    sampling_strategy = "auto"

    def __init__(
        self,
        *,
        ratio: float = 1.0,
        random_state: Seed = None,
        smote: Any = None,
        n_jobs: int | None = None,
        metric: Metric = "auto",
        k_neighbors: Any = 5,
    ) -> None:
        self.ratio = ratio
        self.random_state = random_state
        self.smote = smote
        self.n_jobs = n_jobs
        self.metric = metric
        self.k_neighbors = k_neighbors

    def _smote_strategy(self, labels: Labels) -> Any:
        return Ratio(
            min(self.ratio, (self.ratio * labels.counts.min() / labels.counts.max()) ** 0.5)
        )

    def _second_step(self) -> Any:
        strategy = Ratio(self.ratio)
        self.rus_ = RandomUnderSampler(sampling_strategy=strategy, random_state=self.random_state)
        return self.rus_
