"""The multi-label samplers that make new rows."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from steelyard._core.arrays import Matrix
from steelyard._core.params import SEED, Rules, Seed, integer, one_of, real
from steelyard._core.plan import NewRows, Plan, extend
from steelyard._core.tables import Metric, Table, View, view_of
from steelyard._core.tables.other_targets import LabelMatrix
from steelyard._sampling.algorithms.label_measures import is_minority
from steelyard._sampling.algorithms.label_synthesis import LabelRule, mlsmote, mlsol
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.neighbours import NEIGHBOURS, as_search
from steelyard._sampling.planned import DISTANCE_RULES
from steelyard.multilabel._base import MultilabelSampler

_RULES: Rules = {**DISTANCE_RULES, "k_neighbors": NEIGHBOURS, "random_state": SEED}


class _SynthesisingSampler(MultilabelSampler):
    k_neighbors: Any
    metric: Metric
    random_state: Seed
    n_jobs: int | None

    @abstractmethod
    def _new_rows(
        self, view: View, target: LabelMatrix, search: Search, rng: np.random.RandomState
    ) -> list[tuple[NewRows, Matrix]]:
        """Runs of new rows, each with its labels."""

    def _plan(self, table: Table, target: LabelMatrix) -> tuple[Plan, Matrix | None]:
        view = view_of(table, self.metric)
        self.metric_ = view.metric
        search = as_search(self.k_neighbors, "k_neighbors", self.n_jobs, 1)
        made = self._new_rows(view, target, search, check_random_state(self.random_state))
        plan = extend(table.n_rows, [view.in_table_units(new) for new, _ in made])
        changes = [labels - target.matrix[new.source] for new, labels in made]
        return plan, sparse.vstack(changes, format="csc", dtype=np.float64) if made else None


class MLSMOTE(_SynthesisingSampler):
    """SMOTE for many labels (Charte et al., 2015).

    Each row of each minority label seeds a new row, towards a neighbour that has the label too.
    Every number moves by its own fraction, and the neighbours vote on categories and labels.

    Parameters
    ----------
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours to use, or as many as a label has. An estimator's count includes the
        row itself. A label with one row is skipped, with a warning.
    labels : {"ranking", "union", "intersection"}, default="ranking"
        A new row gets the labels of more than half, of any, or of all of the seed and its
        neighbours.
    n_rounds : int, default=1
        How many new rows each seed gives for each of its minority labels.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        As in `SMOTE`.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    plan_ : Plan
        Where each output row came from. Its `offsets` say how far each number moved.

    Examples
    --------
    >>> X, Y = np.arange(7.0)[:, None], np.array([[1, 0]] * 5 + [[0, 1]] * 2)
    >>> MLSMOTE(random_state=0).fit_resample(X, Y)[1].sum(axis=0)
    array([5, 4])
    """

    _rules: ClassVar[Rules] = {
        **_RULES,
        "labels": one_of("ranking", "union", "intersection"),
        "n_rounds": integer(1),
    }

    def __init__(
        self,
        *,
        k_neighbors: Any = 5,
        labels: LabelRule = "ranking",
        n_rounds: int = 1,
        metric: Metric = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.labels = labels
        self.n_rounds = n_rounds
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _new_rows(
        self, view: View, target: LabelMatrix, search: Search, rng: np.random.RandomState
    ) -> list[tuple[NewRows, Matrix]]:
        Y, columns = target.matrix, view.category_columns
        self._warn_if_balanced(target)
        if alone := target.describe(is_minority(Y) & (Y.getnnz(axis=0) == 1)):
            self._warn(f"skips the labels that have only one row: {alone}. MLROS can copy those.")
        return list(
            mlsmote(view.points, columns, Y, search, rng, rule=self.labels, n_rounds=self.n_rounds)
        )


class MLSOL(_SynthesisingSampler):
    """Over-sampling by the local imbalance of labels (Liu, Blekas and Tsoumakas, 2022).

    A row seeds new rows in proportion to how much its neighbours disagree with it on its rare
    labels. A new row's labels depend on where it lies between the seed and the neighbour.

    Parameters
    ----------
    share : float, default=0.25
        The rows to add, as a share of the table.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours to use. An estimator's count includes the row itself.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        As in `SMOTE`.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    plan_ : Plan
        Where each output row came from. Its `offsets` say how far each number moved.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(100, random_state=0)
    >>> MLSOL(share=0.3, random_state=0).fit_resample(X, Y)[1].shape
    (130, 5)
    """

    _rules: ClassVar[Rules] = {**_RULES, "share": real(0)}

    def __init__(
        self,
        *,
        share: float = 0.25,
        k_neighbors: Any = 5,
        metric: Metric = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.share = share
        self.k_neighbors = k_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _new_rows(
        self, view: View, target: LabelMatrix, search: Search, rng: np.random.RandomState
    ) -> list[tuple[NewRows, Matrix]]:
        if not (count := round(self.share * len(view.points))):
            return []
        return [mlsol(view.points, view.category_columns, target.matrix, count, search, rng)]
