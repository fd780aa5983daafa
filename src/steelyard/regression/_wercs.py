from __future__ import annotations

from typing import ClassVar

from sklearn.utils import check_random_state

from steelyard._core.params import SEED, Rules, Seed, real
from steelyard._core.plan import Plan
from steelyard._core.tables import Table
from steelyard._core.tables.other_targets import NumericTarget
from steelyard._sampling.algorithms.smoter import wercs
from steelyard.regression._relevance import RELEVANCE, RelevanceFunction, RelevanceSampler


class WERCS(RelevanceSampler):
    """Copy rows in proportion to their relevance, and remove rows in proportion to the rest.

    The weighted relevance-based combination strategy (Branco, Torgo and Ribeiro, 2019) needs no
    threshold and no distance, so the table may hold anything.

    Parameters
    ----------
    relevance : Relevance, callable or None, default=None
        Maps targets to [0, 1]. A `Relevance` is fitted to the rows given; None is `Relevance()`.
    over : float, default=0.5
        The copies to add, as a share of the table.
    under : float, default=0.5
        The rows to remove, as a share of the table. A row of relevance 1 is never removed.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    relevance_ : Relevance or callable
        The relevance function that was used.
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [["a"], ["b"], ["c"], ["d"]], [1, 1, 1, 9]
    >>> WERCS(relevance=lambda y: y > 5).fit_resample(X, y)[1]
    [1, 9, 9, 9]
    """

    _rules: ClassVar[Rules] = {
        "relevance": RELEVANCE,
        "over": real(0),
        "under": real(0, 1, open_high=True),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        relevance: RelevanceFunction | None = None,
        over: float = 0.5,
        under: float = 0.5,
        random_state: Seed = None,
    ) -> None:
        self.relevance = relevance
        self.over = over
        self.under = under
        self.random_state = random_state

    def _plan(self, table: Table, target: NumericTarget) -> tuple[Plan, None]:
        n_rows, rng = table.n_rows, check_random_state(self.random_state)
        relevance = self._relevance_of(target.values)
        rows = wercs(relevance, round(self.over * n_rows), round(self.under * n_rows), rng)
        return Plan(n_rows, rows), None
