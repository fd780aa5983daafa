"""The SMOTE variants that seed only from rows near the class boundary."""

from __future__ import annotations

from functools import cache
from numbers import Integral
from typing import Any, ClassVar, Literal

from sklearn.base import clone

from steelyard._core.arrays import Indices
from steelyard._core.params import BOOLEAN, NONE, Rules, Seed, has_methods, one_of, real
from steelyard._core.plan import Plan, extend
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.smote import borderline_1, borderline_2, danger_rows, svm_smote
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOUR_COUNT, NEIGHBOURS, FittedNeighbours, search_for
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.oversampling import oversample
from steelyard.exceptions import NotApplicableError
from steelyard.over_sampling._smote import BaseSMOTE


class BorderlineSMOTE(BaseSMOTE):
    """SMOTE from only the rows in danger of being misclassified (Han, Wang and Mao, 2005).

    A class with no such row gains nothing, with a `ShortfallWarning`.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours a new row may head for. An estimator's count includes the row itself.
    m_neighbors : int or neighbours estimator, default=10
        How many neighbours, of any class, decide whether a row is in danger.
    kind : {"borderline-1", "borderline-2"}, default="borderline-1"
        Head for neighbours of the same class, or of any class.
    as_published : bool, default=False
        Make a step towards another class uniform on (0, 0.5), as the paper does, and not the
        product of two draws.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    in_danger_indices : dict
        By label, the input rows that were in danger.
    nn_k_, nn_m_ : estimator
        The two neighbour searches, as scikit-learn estimators.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> int(BorderlineSMOTE(random_state=0).fit_resample(X, y)[1].sum())
    180
    """

    _partition_rules: ClassVar[Rules] = dict.fromkeys(
        ("k_neighbors", "m_neighbors"), NEIGHBOUR_COUNT
    )
    _rules: ClassVar[Rules] = {
        **BaseSMOTE._rules,
        "m_neighbors": NEIGHBOURS,
        "kind": one_of("borderline-1", "borderline-2"),
        "as_published": BOOLEAN,
    }
    nn_m_ = FittedNeighbours("m_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 5,
        m_neighbors: Any = 10,
        kind: Literal["borderline-1", "borderline-2"] = "borderline-1",
        as_published: bool = False,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            k_neighbors=k_neighbors,
            metric=metric,
            n_jobs=n_jobs,
        )
        self.m_neighbors = m_neighbors
        self.kind = kind
        self.as_published = as_published

    def _plan_points(self, task: Task, view: View) -> Plan:
        search, m_search = search_for(self, "k_neighbors"), search_for(self, "m_neighbors")
        self.in_danger_indices, parts = {}, []
        for code, _, _ in task.growing():
            search.require_rows(task, code if self.kind == "borderline-1" else None)
            seeds = danger_rows(task, code, m_search)
            if not len(seeds):
                task.warn_of_added(code, 0, "None of its rows is in danger; try SMOTE instead.")
                continue
            self.in_danger_indices[task.labels.label(code)] = seeds
            arguments = (task, code, seeds, search, self._draws())
            if self.kind == "borderline-1":
                parts.append(borderline_1(*arguments))
            else:
                parts.append(borderline_2(*arguments, as_published=self.as_published))
        return extend(len(task.labels), parts)

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        search, danger = search_for(self, "k_neighbors"), search_for(self, "m_neighbors")
        any_class = self.kind == "borderline-2"
        plan = oversample(self, source, task, search, danger=danger, any_class=any_class)
        if (new := plan.new_rows) is not None:
            found = new.generator.sampler.in_danger_indices
            self.in_danger_indices = {label: new.gathered.rows[at] for label, at in found.items()}
        return plan


class SVMSMOTE(BaseSMOTE):
    """SMOTE from the support vectors of an SVM (Nguyen, Cooper and Kamei, 2011).

    Those in danger step towards their neighbours; the safe ones step away from them.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours a new row may head for. An estimator's count includes the row itself.
    m_neighbors : int or neighbours estimator, default=10
        How many neighbours, of any class, decide whether a row is in danger.
    svm_estimator : estimator or None, default=None
        A classifier that has `support_` once fitted. The default is `SVC`.
    out_step : float, default=0.5
        The longest step away from a neighbour, as a share of the distance to it.
    exact_counts : bool, default=False
        Give exactly the class sizes asked for. Otherwise a miss gives a `ShortfallWarning`.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    svm_estimator_ : estimator
        The fitted SVM.
    nn_k_, nn_m_ : estimator
        The two neighbour searches, as scikit-learn estimators.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> int(SVMSMOTE(exact_counts=True, random_state=0).fit_resample(X, y)[1].sum())
    180
    """

    _holds_rows = ("svm_estimator_",)
    _rules: ClassVar[Rules] = {
        **BaseSMOTE._rules,
        "m_neighbors": NEIGHBOURS,
        "svm_estimator": has_methods("fit", "predict") | NONE,
        "out_step": real(0, 1),
        "exact_counts": BOOLEAN,
    }
    nn_m_ = FittedNeighbours("m_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 5,
        m_neighbors: Any = 10,
        svm_estimator: Any = None,
        out_step: float = 0.5,
        exact_counts: bool = False,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            k_neighbors=k_neighbors,
            metric=metric,
            n_jobs=n_jobs,
        )
        self.m_neighbors = m_neighbors
        self.svm_estimator = svm_estimator
        self.out_step = out_step
        self.exact_counts = exact_counts

    def _plan_points(self, task: Task, view: View) -> Plan:
        from sklearn.svm import SVC

        given = self.svm_estimator
        self.svm_estimator_ = svm = (
            SVC(random_state=self.random_state) if given is None else clone(given)
        )

        def support_vectors() -> Indices:
            svm.fit(task.points.recentred().embedded(), task.labels.values)
            if not hasattr(svm, "support_"):
                raise NotApplicableError(
                    f"svm_estimator must have support_ once fitted, but {type(svm).__name__} "
                    "does not. Use SVC or NuSVC."
                )
            return svm.support_

        # A fit draws from a shared generator, so only with an integer seed can one serve all.
        repeatable = isinstance(getattr(svm, "random_state", 0), Integral)
        new = svm_smote(
            task,
            cache(support_vectors) if repeatable else support_vectors,
            search_for(self, "k_neighbors"),
            search_for(self, "m_neighbors"),
            self._draws(),
            out_step=self.out_step,
            exact_counts=self.exact_counts,
        )
        return extend(len(task.labels), list(new))
