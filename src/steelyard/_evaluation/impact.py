"""What a rule does in the user's units: alerts and cases a day, money saved, and precision at k."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.promises import Budget
from steelyard._evaluation.decisions.rules import best_other
from steelyard._evaluation.periods import ONE_DAY
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.intervals import Estimate, Moments
from steelyard._evaluation.stats.stability import SparseSums
from steelyard._evaluation.validation.row_values import start_of

_USUAL_K = (10, 100)
_KEPT_A_DAY = 5000  # Of a table in parts, enough rows to fill the top k once some are left out.
_NEARLY_ALL = 0.9  # A day's figure needs labels for this share of what it counts.


@dataclass(frozen=True)
class DailyCount:
    """A count for each calendar day.

    Attributes
    ----------
    mean : float
    least, most : float or None
        The range over the days. None if only a sample of each day's rows was scored.
    """

    mean: float
    least: float | None = None
    most: float | None = None

    @classmethod
    def of(cls, counts: Floats) -> DailyCount | None:
        return cls(*(float(f(counts)) for f in (np.mean, np.min, np.max))) if len(counts) else None

    def __str__(self) -> str:
        if self.least is None or self.most is None:
            return amount(self.mean)
        return f"{amount(self.mean)} (from {amount(self.least)} to {amount(self.most)})"


@dataclass(frozen=True)
class PrecisionAtK:
    """The share of each day's k highest-scoring entities that have a case, as a mean over days.

    Entities that were found on an earlier day are left out.

    Attributes
    ----------
    entity : str or None
        The column of entities. None if single rows are ranked.
    k : int
    precision : float
    days : int
    """

    entity: str | None
    k: int
    precision: float
    days: int


@dataclass(frozen=True)
class Impact:
    """What a rule does in the user's units. A figure is None if the rows cannot give it.

    Attributes
    ----------
    days : int
        The calendar days from the first row to the last, or 0 if the rows have no dates.
    rows_per_day, alerts_per_day, caught_per_day : DailyCount or None
        A row counts as its weight. Cases caught are of the days whose alerts have labels.
    saving : Estimate or None
        If the goal has costs: the cost of flagging nothing less that of the rule, in total over the
        labelled rows.
    cost_of_no_alerts, saving_per_day : float or None
    precision_at_k : tuple of PrecisionAtK
    expected_precision : float or None
        The mean probability of the flagged rows. It needs no labels, but assumes that the
        probabilities are still calibrated.
    """

    days: int = 0
    rows_per_day: DailyCount | None = None
    alerts_per_day: DailyCount | None = None
    caught_per_day: DailyCount | None = None
    saving: Estimate | None = None
    cost_of_no_alerts: float | None = None
    saving_per_day: float | None = None
    precision_at_k: tuple[PrecisionAtK, ...] = ()
    expected_precision: float | None = None

    def sentences(self) -> list[str]:
        """Return the figures in words, apart from the expected precision."""
        found = []
        if self.alerts_per_day:
            caught = self.caught_per_day and f" Cases caught a day: {self.caught_per_day}."
            found.append(f"Alerts a day: {self.alerts_per_day}.{caught or ''}")
        if (saving := self.saving) and self.cost_of_no_alerts is not None:
            daily = (
                "" if self.saving_per_day is None else f", or {amount(self.saving_per_day)} a day"
            )
            found.append(
                f"Flagging nothing would cost {amount(self.cost_of_no_alerts)}. The rule saves "
                f"{amount(saving.value)} (95% interval {amount(saving.low)} to "
                f"{amount(saving.high)}){daily}."
            )
        for entity in dict.fromkeys(each.entity for each in self.precision_at_k):
            own = [each for each in self.precision_at_k if each.entity == entity]
            figures = ", ".join(f"{each.precision:.3g} in the top {each.k:,}" for each in own)
            ranked = "rows" if entity is None else f"values of {entity!r}"
            found.append(f"Precision among each day's {ranked}: {figures}.")
        return found

    def under_new_rule(
        self, measures: dict[str, Estimate], idle_cost: float | None, n_rows: float
    ) -> Impact:
        """Return the same rows' figures from another rule's rates. `idle_cost` is that of a row."""
        new = Impact(self.days, self.rows_per_day, precision_at_k=self.precision_at_k)
        pace = self.rows_per_day and self.rows_per_day.mean
        if pace and "alert_rate" in measures:
            alerts = pace * measures["alert_rate"].value
            caught = alerts * measures["precision"].value
            new = replace(new, alerts_per_day=DailyCount(alerts), caught_per_day=DailyCount(caught))
        if idle_cost is None or (cost := measures.get("cost")) is None:
            return new
        n_rows = pace * self.days if pace else n_rows
        saving = Estimate(
            *(n_rows * (idle_cost - end) for end in (cost.value, cost.high, cost.low))
        )
        daily = saving.value / self.days if pace else None
        return replace(
            new, saving=saving, cost_of_no_alerts=n_rows * idle_cost, saving_per_day=daily
        )


NO_IMPACT = Impact()


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True, eq=False)
class DailyRanking:
    """Dated rows with their scores and entities, to be ranked within each day."""

    days: Indices
    scores: Floats
    outcomes: Indices  # 1 for a case, 0 for another class, and -1 without a label.
    entities: Indices  # (row, entity). A key below 0 stands for a missing entity.

    def __add__(self, other: DailyRanking) -> DailyRanking:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return DailyRanking(*map(np.concatenate, pairs))

    def thinned(self) -> DailyRanking:
        """Keep only the cases and each day's highest scores, so that memory stays bounded."""
        kept = self.outcomes == 1
        for rows in self._by_day():
            cut = max(len(rows) - _KEPT_A_DAY, 0)
            kept[rows[np.argpartition(self.scores[rows], cut)[cut:]]] = True
        return DailyRanking(*(column[kept] for column in vars(self).values()))

    def precision_at(self, sizes: Sequence[int], names: Sequence[str]) -> Iterator[PrecisionAtK]:
        """Rank each entity, or else the rows, for each k that a usual day exceeds."""
        if not (self.outcomes >= 0).any():
            return
        ranked = [rows[np.argsort(-self.scores[rows], kind="stable")] for rows in self._by_day()]
        for j, name in enumerate([*names] or [None]):
            codes = np.arange(len(self.days))
            if name is not None:
                keys = self.entities[:, j]
                codes = np.unique(np.where(keys < 0, -1 - codes, keys), return_inverse=True)[1]
            for k in (k for k in sizes if k < len(self.days) / len(ranked)):
                if shares := list(self._daily_precision(ranked, codes, k)):
                    yield PrecisionAtK(name, k, float(np.mean(shares)), len(shares))

    def _daily_precision(self, ranked: list[Indices], codes: Indices, k: int) -> Iterator[float]:
        is_found, outcome = np.zeros(codes.max() + 1, bool), np.zeros(codes.max() + 1, np.int8)
        for rows in ranked:
            own, labels = codes[rows], self.outcomes[rows]
            top = _first_distinct(own[~is_found[own]], k)
            outcome[top] = -1
            outcome[own[labels == 0]], outcome[own[labels == 1]] = 0, 1
            is_found[top[outcome[top] == 1]] = True
            if 0 < (known := np.count_nonzero(outcome[top] >= 0)) >= _NEARLY_ALL * len(top):
                yield np.count_nonzero(outcome[top] == 1) / known

    def _by_day(self) -> list[Indices]:
        order = np.argsort(self.days, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.days[order])) + 1) if len(order) else []


def _first_distinct(codes: Indices, k: int) -> Indices:
    for size in (20 * k, len(codes)):  # The first few rows nearly always suffice.
        if len(first := np.unique(codes[:size], return_index=True)[1]) >= k:
            break
    return codes[np.sort(first)[:k]]


@dataclass(frozen=True, eq=False)
class ImpactSums:
    """The sums behind an `Impact`. Those of a table's parts add up."""

    # By day, the weight of: all rows, the labelled, the alerts, the labelled alerts, the caught.
    daily: SparseSums
    flagged: Moments  # Of the flagged rows' probabilities.
    savings: Moments | None  # Of the labelled rows.
    idle_cost: float
    ranking: DailyRanking | None

    @classmethod
    def of(
        cls, scored: Scored, goal: Goal | None, positive: int, entities: Indices | None = None
    ) -> ImpactSums:
        """Sum decided rows. Their `times`, if any, are dates on the local clock, or NaN."""
        weights, scores = scored.row_weights, scored.probabilities[:, positive]
        is_known, is_case = scored.row_labels >= 0, scored.row_labels == positive
        known, alerts = weights * is_known, weights * (scored.row_decisions == positive)
        times = np.full(len(scored), np.nan) if scored.times is None else scored.times
        rows = np.flatnonzero(np.isfinite(times))
        days, ranking = ONE_DAY.number_of(times[rows]), None
        terms = weights, known, alerts, alerts * is_known, alerts * is_case
        if (weights == 1).all():  # Among weighted rows, the top k of the table are unknown.
            keys = np.zeros((len(rows), 0), np.intp) if entities is None else entities[rows]
            outcomes = np.where(is_known, is_case, -1).astype(np.int8)
            ranking = DailyRanking(days, scores[rows], outcomes[rows], keys)
        savings, idle_cost = None, 0.0
        if isinstance(goal, Costs) and (scored.costs is not None or not goal._per_row):
            nothing = replace(scored, decisions=best_other(scored.probabilities, positive))
            idle, cost = (own.incurred_costs(goal, positive) for own in (nothing, scored))
            savings, idle_cost = Moments.of(idle - cost, known), float(idle @ known)
        daily = SparseSums.of(days, *(term[rows] for term in terms))
        return cls(daily, Moments.of(scores, alerts), savings, idle_cost, ranking)

    def __add__(self, other: ImpactSums) -> ImpactSums:
        both = ImpactSums(
            self.daily + other.daily,
            self.flagged + other.flagged,
            self.savings and other.savings and self.savings + other.savings,
            self.idle_cost + other.idle_cost,
            self.ranking and other.ranking and self.ranking + other.ranking,
        )
        return both.thinned()

    def thinned(self) -> ImpactSums:
        return replace(self, ranking=self.ranking and self.ranking.thinned())

    def impact(self, goal: Goal | None, entities: Sequence[str] = ()) -> Impact:
        rows, known, alerts, known_alerts, caught = every_day(self.daily)
        is_judged = np.where(alerts > 0, known_alerts >= _NEARLY_ALL * alerts, known >= rows / 2)
        sizes = set(_USUAL_K)
        if isinstance(goal, Budget) and goal.per is not None:
            sizes.add(max(1, round(goal._per_day)))
        found = Impact(
            len(rows),
            DailyCount.of(rows),
            DailyCount.of(alerts),
            DailyCount.of(caught[is_judged]) if known.any() else None,
            precision_at_k=tuple(
                self.ranking.precision_at(sorted(sizes), entities) if self.ranking else ()
            ),
            expected_precision=self.flagged.mean.value if self.flagged.weight else None,
        )
        if self.savings is None or not (weight := self.savings.weight):
            return found
        mean = self.savings.mean
        return replace(
            found,
            saving=Estimate(mean.value * weight, mean.low * weight, mean.high * weight),
            cost_of_no_alerts=self.idle_cost,
            saving_per_day=float(mean.value * rows.mean()) if len(rows) else None,
        )


def every_day(daily: SparseSums) -> Floats:
    """Return the sums of every day from the first to the last, placeholder dates apart."""
    days, sums = daily.keys, daily.sums
    if not len(days):
        return sums
    first, last = (way * int(start_of(way * days.astype(np.float64))) for way in (1, -1))
    inside = (days >= first) & (days <= last)
    every = np.zeros((len(sums), last - first + 1))
    every[:, days[inside] - first] = sums[:, inside]
    return every
