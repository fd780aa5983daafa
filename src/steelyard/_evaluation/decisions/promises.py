"""Goals with a guarantee on new rows: a minimum recall or precision, and an alert budget."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from steelyard._core.params import BOOLEAN, one_of, real
from steelyard._evaluation.decisions.goals import Goal, RuleInputs
from steelyard._evaluation.decisions.rules import (
    DecisionRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.periods import Period
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.intervals import (
    binomial_tail,
    effective_counts,
    min_trials,
    scale_odds,
    unweighted_counts,
)
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.problem import Problem
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

_SHARE = real(0, 1, open_low=True, open_high=True)
_STARTS = 4  # Places where the tests restart. Each flags four times as many rows as the last.

HOLDOUT = one_of("auto") | real(0, 1, open_high=True)

_USUAL_SHARE, _LARGEST_SHARE = 0.3, 2 / 3
_AMPLE_POSITIVES, _AMPLE_ROWS = 2_000, 100_000
_SPARE = 1.25  # The rows set aside may be worth less than their share of unequal groups or weights.
_OUT_OF_FOLD_SHARE, _MOST_OUT_OF_FOLD = 0.5, 500
_FIT_AGAIN = Remedy("Fit again with this goal, which sets rows aside for it.")


class Promise(Goal):
    """A guarantee: a lower bound on a rate, such as recall, that holds with stated confidence."""

    searched = True
    _needs_holdout = True
    confidence: float

    @property
    def _least(self) -> float:
        return getattr(self, self._measure_name)

    def __post_init__(self) -> None:
        _SHARE.check(self._measure_name, self._least, type(self).__name__)
        real(0.5, 1, open_high=True).check("confidence", self.confidence, type(self).__name__)

    @property
    def _positives_needed(self) -> int:
        return min_trials(self._least, 1 - self.confidence)

    def __str__(self) -> str:
        return (
            f"a {self._measure_name} of at least {self._least:g} with "
            f"{100 * self.confidence:g}% confidence"
        )

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        positive, counts = inputs.one_against_rest(self)
        if (groups := counts.positive_groups) is not None and groups < self._positives_needed:
            raise self._too_few(f"they lie in only {groups} groups", grouped=True)
        discount = self._discount(counts, unseen=inputs.unseen)
        if drift := self._drift(counts):
            ahead = min(scale_odds(self._least, math.exp(min(drift, 30))), 1 - 1e-9)
            try:
                return ThresholdRule(positive, self._threshold(counts, ahead, discount))
            except DataError:
                raise DataError(
                    f"The {self._measure_name} falls over time across the latest rows, and under "
                    f"that drift no threshold can promise {self}.",
                    code="drifting_promise",
                    remedy=Remedy(
                        f"Fit on recent rows only, lower the {self._measure_name}, or use a goal "
                        "without a promise, such as mcc."
                    ),
                ) from None
        return ThresholdRule(positive, self._threshold(counts, self._least, discount))

    @abstractmethod
    def _threshold(self, counts: ThresholdCounts, least: float, discount: float) -> float:
        """Return the threshold at which the rate is `least`, if `discount` rows count as one."""

    def _drift(self, counts: ThresholdCounts) -> float:
        return getattr(counts, f"{self._measure_name}_drift")

    def _discount(self, counts: ThresholdCounts, *, unseen: bool) -> float:
        """Return how many held-out rows count as one.

        Out-of-fold scores come from other fits than the final one, and so need a wider margin.
        More rows do not shrink that difference as they do the noise, hence the cap.
        """
        found = counts.effective_positives
        counted = max(min(_OUT_OF_FOLD_SHARE * found, _MOST_OUT_OF_FOLD), self._positives_needed)
        return 1.0 if unseen else max(1.0, found / counted)

    def _require_evidence(self, inputs: RuleInputs, *, grouped: bool, timed: bool) -> None:
        """Refuse held-out scores from which nobody could tell whether the promise holds."""
        if timed and not inputs.unseen:
            raise DataError(
                f"The model cannot promise {self}: its rows are in time order and none were set "
                "aside, so its held-out scores are those of earlier models, fitted on fewer rows.",
                code="promise_needs_holdout",
                remedy=_FIT_AGAIN,
            )
        if grouped and inputs.counts is not None and inputs.counts.positive_groups is None:
            raise DataError(
                f"The model cannot promise {self}: it has groups, and the release that fitted it "
                "counted only rows.",
                code="promise_needs_groups",
                remedy=_FIT_AGAIN,
            )

    def _notes(self, inputs: RuleInputs) -> Iterator[str]:
        """Say what the promise rests on, and what voids it."""
        _, counts = inputs.one_against_rest(self)
        if counts.positive_groups is not None:
            yield (
                f"The promise is for new groups. The held-out positives lie in "
                f"{counts.positive_groups:,} groups, and count as "
                f"{counts.effective_positives:,.0f} independent cases."
            )
        if not inputs.unseen:
            yield "No rows were set aside, so it rests on out-of-fold scores, with a wider margin."
        if self._drift(counts):
            yield (
                f"The {self._measure_name} falls over time across the rows set aside, so the rule "
                "is set for where it is heading over a further period of their length. Fit again "
                "by then."
            )
        yield "A drift or a dependence between rows that the fit did not see voids the promise."

    def _too_few(self, found: str, *, grouped: bool = False) -> DataError:
        cases = "groups with a positive row" if grouped else "positive rows"
        return DataError(
            f"Promising {self} takes at least {self._positives_needed} {cases} that the "
            f"model is not fitted on, but {found}. Collect more positives, or lower the "
            f"{self._measure_name} or the confidence."
        )

    def _worth_too_little(self, counts: ThresholdCounts) -> DataError:
        found = math.floor(counts.effective_positives + 1e-6)
        if counts.positive_groups is None:
            return self._too_few(f"there are {found}, counting unequal weights at their worth")
        return self._too_few(f"their {counts.positive_groups} groups count as only {found}")


@dataclass(frozen=True)
class MinRecall(Promise):
    """The goal of finding at least a given share of the positives among new rows.

    The threshold is the highest order statistic of held-out positives' scores that keeps the
    promise (Tong, Feng and Li, 2018). It allows for weights, for groups, and for a trend in the
    rows set aside. Any other drift voids it.

    Parameters
    ----------
    recall : float
        Between 0 and 1.
    confidence : float, default=0.95
        The share of training sets for which the rule's true recall is at least `recall`.

    Examples
    --------
    >>> print(MinRecall(0.9))
    a recall of at least 0.9 with 95% confidence
    """

    recall: float
    confidence: float = 0.95

    _measure_name = "recall"

    def _threshold(self, counts: ThresholdCounts, least: float, discount: float) -> float:
        total, squares = counts.tp[-1], counts.tp_squares[-1]
        # If the missed rows are heavier than most, they set the noise of the missed weight.
        missed = total - counts.tp
        heavy = ratio(squares - counts.tp_squares, missed) * total
        squares = np.where((missed > 1e-6 * total) & (heavy > 1.001 * squares), heavy, squares)
        squares = squares * counts.design_at(0).recall * discount
        hits, trials = effective_counts(counts.tp, total, squares)
        broken = binomial_tail(hits, trials, least) > (1 - self.confidence) * (1 + 1e-9)
        if broken[-1]:
            raise self._worth_too_little(counts)
        cut = int(np.flatnonzero(broken)[-1]) + 1
        # Just below the order statistic, so that its ties are flagged however they are rounded.
        below = counts.floors[cut] - 1e-9 * abs(counts.floors[cut]) - 1e-300
        return float(max(below, counts.thresholds[cut]))


@dataclass(frozen=True)
class MinPrecision(Promise):
    """The goal of flagging as much as possible while a given share of the alerts is right.

    Thresholds are tried from high to low, each with an exact binomial test on held-out rows, until
    one fails. They allow for weights, for groups, and for a trend in the rows set aside. Any other
    drift, or a change of prevalence, voids the promise.

    Parameters
    ----------
    precision : float
        Between 0 and 1.
    confidence : float, default=0.95
        The chance of getting a rule whose true precision is below `precision` is at most
        1 − `confidence`.

    Examples
    --------
    >>> MinPrecision(0.5, confidence=0.9)
    MinPrecision(precision=0.5, confidence=0.9)
    """

    precision: float
    confidence: float = 0.95

    _measure_name = "precision"

    @property
    def _positives_needed(self) -> int:
        return min_trials(self.precision, (1 - self.confidence) / _STARTS)

    def _threshold(self, counts: ThresholdCounts, least: float, discount: float) -> float:
        cuts = counts.geometric_cuts()
        hits, trials, odds_ratio = unweighted_counts(*counts.flagged_weights(cuts))
        rows_per_case = counts.design_at(cuts).precision * discount
        hits, trials = np.round(hits / rows_per_case, 6), np.round(trials / rows_per_case, 6)
        least = min(scale_odds(least, odds_ratio), 1 - 1e-9)
        needed = min_trials(least, (1 - self.confidence) / _STARTS)
        cases = np.maximum.accumulate(np.round(counts.rows[cuts] / rows_per_case, 6))
        starts = np.searchsorted(cases, needed * 4 ** np.arange(_STARTS))
        # One mistake among the first few rows would end a fixed sequence. So it starts afresh at
        # fixed places, which share alpha; a test that passes hands its share on (Wiens, 2003).
        fresh = np.bincount(starts.clip(max=len(cuts) - 1), minlength=len(cuts)) / _STARTS
        share, best = 0.0, None
        for step, p_value in enumerate(binomial_tail(hits, trials, least)):
            share += fresh[step]
            if share and p_value <= share * (1 - self.confidence):
                best = cuts[step]
            else:
                share = 0.0
        if best is not None:
            return float(counts.thresholds[best])
        if (found := counts.effective_positives) < self._positives_needed:
            raise self._worth_too_little(counts)
        if found < needed:
            raise DataError(
                f"Each held-out row of another class counts as {odds_ratio:,.3g} positives, so "
                f"promising {self} takes {needed:,} held-out positives, but there are "
                f"{found:,.0f}. Use more rows of the other classes, or lower the precision or the "
                "confidence."
            )
        top = min(starts[0], len(cuts) - 1)
        precisions = ratio(counts.tp, counts.tp + counts.fp)[cuts]
        closest = top + int(precisions[top:].argmax())
        raise DataError(
            f"No threshold can promise {self}. The closest flags {counts.rows[cuts[closest]]:,} "
            f"held-out rows, with a precision of {precisions[closest]:.2f}. Lower the "
            "precision or the confidence, or collect more positives."
        )


@dataclass(frozen=True)
class Budget(Goal):
    """The goal of flagging a given share of the rows, or a number a day: the highest-scoring.

    Parameters
    ----------
    share : float
        Between 0 and 1. With `per`, the number of alerts.
    per : str, optional
        A period such as "1d", "1w" or "1mo". The threshold then gives that many alerts on average,
        at the pace at which the held-out rows arrived. The rows need dates.
    exact : bool, default=False
        By default the threshold is the one that flags `share` of the held-out rows, so new rows
        are flagged at about that rate. Of the rows tied at it, as many as the budget has room for
        are flagged, evenly spaced in the order given; in a small call, a hash of a row's cells
        rounds their number up or down. With True, each call to `predict` flags the top `share` of
        its own rows, rounded down, and the earlier of tied rows.

    Examples
    --------
    >>> print(Budget(0.01))
    alerts for 1% of the rows
    >>> print(Budget(20, per="1d"))
    20 alerts a day
    """

    share: float
    _: KW_ONLY
    exact: bool = False
    per: str | None = None
    # A fit sets it, on its own copy of the goal.
    _rows_per_day: float | None = field(default=None, repr=False, compare=False)

    searched = True
    _measure_name = "alert_rate"

    def __post_init__(self) -> None:
        BOOLEAN.check("exact", self.exact, "Budget")
        if self.per is None:
            _SHARE.check("share", self.share, "Budget")
            return
        real(0, open_low=True).check("The number of alerts", self.share, "Budget")
        period = Period.read(self.per, "A budget's period")
        if not isinstance(self.per, str):  # A model file holds it as text.
            object.__setattr__(self, "per", f"{period.days:g}d")
        if self.exact:
            raise InvalidParameterError(
                "An exact budget is a share of each call's rows, so it takes no per. Leave one out."
            )

    def __str__(self) -> str:
        if self.per is None:
            return f"alerts for {100 * self.share:g}% of the rows"
        period = Period.read(self.per)
        each = "a" if period.count == 1 else "every"
        return f"{self.share:g} alert{'s' * (self.share != 1)} {each} {period}"

    @property
    def _per_day(self) -> float:
        return self.share / Period.read(self.per).days

    @property
    def _share(self) -> float:
        """The share of the rows to flag."""
        if self.per is None:
            return float(self.share)
        if not self._rows_per_day:
            raise DataError(
                f"A budget of {self} needs the number of rows a day, which is not known: the fit "
                "had no column of dates, or a stated prevalence says that its rows are a sample.",
                code="budget_without_dates",
                remedy=Remedy(
                    "Fit a RareEventClassifier with time, or give a share, as in Budget(0.01).",
                    "Fit with --time COL, or give a share, as in --goal budget=0.01.",
                ),
            )
        if self._per_day >= self._rows_per_day:
            raise DataError(
                f"A budget of {self} would flag every row, since there are only "
                f"{self._rows_per_day:.3g} a day.",
                code="budget_too_large",
                remedy="Give a smaller one.",
            )
        return self._per_day / self._rows_per_day

    def _at_pace(self, rows_per_day: float | None) -> Goal:
        if self.per is None:
            return self
        paced = replace(self, _rows_per_day=rows_per_day)
        _ = paced._share  # It refuses a budget that cannot be kept.
        return paced

    @property
    def _needs_holdout(self) -> bool:
        # A refitted model has other ties than the models of the folds.
        return not self.exact

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        positive, counts = inputs.one_against_rest(self)
        if self.exact:
            return TopKRule(positive, float(self.share))
        flagged = (counts.tp + counts.fp) / (counts.tp[-1] + counts.fp[-1])
        cut = int(np.searchsorted(flagged[:-1], self._share + 1e-12, side="right")) - 1
        threshold = float(counts.thresholds[cut])
        room = float((self._share - flagged[cut]) / (flagged[cut + 1] - flagged[cut]))
        if counts.rows[cut + 1] - counts.rows[cut] == 1 or room < 1e-9:
            return ThresholdRule(positive, threshold)
        tie = float(counts.floors[cut + 1])
        slack = 1e-9 * abs(tie) + 1e-300
        floor = max(tie - slack, float(counts.thresholds[cut + 1]))
        return TieSplittingRule(positive, max(threshold, tie + slack), floor, min(room, 1.0))


def holdout_share(holdout: str | float, goal: Goal, problem: Problem) -> float:
    """Return the share of each class to set aside as a holdout, or 0 for none."""
    if not isinstance(holdout, str):
        if not holdout and isinstance(goal, Promise) and problem.time is not None:
            raise DataError(
                f"Promising {goal} for later rows takes the latest rows as a holdout.",
                code="promise_needs_holdout",
                remedy=Remedy("Leave holdout at 'auto', or give it a share above 0."),
            )
        return holdout
    if not goal._needs_holdout or problem.positive is None:
        return 0.0
    rows = np.arange(problem.n_rows)
    if problem.records is not None:
        rows = np.unique(problem.records, return_index=True)[1]
    cases = rows[problem.labels.codes[rows] == problem.positive]
    units = cases if problem.groups is None or problem.units is None else problem.units[cases]
    sizes = np.bincount(units, None if problem.weights is None else problem.weights[cases])
    # Before the fit, nothing shows how alike a group's rows are, so each group counts as one case.
    found, worth = np.count_nonzero(sizes), float(ratio(sizes.sum() ** 2, sizes @ sizes))
    share = min(_USUAL_SHARE, max(_AMPLE_POSITIVES / max(worth, 1), _AMPLE_ROWS / len(rows)))
    if not isinstance(goal, Promise):
        return share
    needed, grouped = goal._positives_needed, problem.groups is not None
    if needed > _LARGEST_SHARE * found + 1e-9:
        in_all = int(np.ceil(needed / _LARGEST_SHARE - 1e-9))
        have = f"there are {found} in all; with some to learn from, it takes {in_all}"
        raise goal._too_few(have, grouped=grouped)
    if grouped or worth < found - 1e-6:
        return max(share, min(_SPARE * needed / worth, _LARGEST_SHARE))
    return max(share, needed / found)
