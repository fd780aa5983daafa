"""Goals with a guarantee on new rows: a minimum recall or precision, and an alert budget."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.params import BOOLEAN, one_of, real
from steelyard._evaluation.decisions.goals import Goal, RuleInputs
from steelyard._evaluation.decisions.rules import (
    DecisionRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.intervals import (
    binomial_tail,
    effective_counts,
    min_trials,
    scale_odds,
    unweighted_counts,
)
from steelyard.exceptions import DataError, Notice, Remedy

_SHARE = real(0, 1, open_low=True, open_high=True)
_STARTS = 4  # Places where the tests restart. Each flags four times as many rows as the last.

HOLDOUT = one_of("auto") | real(0, 1, open_high=True)

_USUAL_SHARE, _LARGEST_SHARE = 0.3, 2 / 3
_AMPLE_POSITIVES, _AMPLE_ROWS = 2_000, 100_000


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

    def _too_few(self, found: str) -> DataError:
        return DataError(
            f"Promising {self} takes at least {self._positives_needed} positive rows that the "
            f"model is not fitted on, but {found}. Collect more positives, or lower the "
            f"{self._measure_name} or the confidence."
        )


@dataclass(frozen=True)
class MinRecall(Promise):
    """The goal of finding at least a given share of the positives among new rows.

    The threshold is the highest order statistic of held-out positives' scores that keeps the
    promise (Tong, Feng and Li, 2018). Drift, or rows that depend on each other, void it.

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

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        positive, counts = inputs.one_against_rest(self)
        hits, trials = effective_counts(counts.tp, counts.tp[-1], counts.tp_squares[-1])
        kept = binomial_tail(hits, trials, self.recall) <= (1 - self.confidence) * (1 + 1e-9)
        if not kept.any():
            raise self._too_few(f"there are {trials:.0f}")
        cut = int(kept.argmax())
        # Just below the order statistic, so that its ties are flagged however they are rounded.
        below = counts.floors[cut] - 1e-9 * abs(counts.floors[cut]) - 1e-300
        return ThresholdRule(positive, float(max(below, counts.thresholds[cut])))


@dataclass(frozen=True)
class MinPrecision(Promise):
    """The goal of flagging as much as possible while a given share of the alerts is right.

    Thresholds are tried from high to low, each with an exact binomial test on held-out rows, until
    one fails. Drift, a change of prevalence, or rows that depend on each other, void the promise.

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

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        positive, counts = inputs.one_against_rest(self)
        cuts = counts.geometric_cuts()
        hits, trials, odds_ratio = unweighted_counts(*counts.flagged_weights(cuts))
        least = min(scale_odds(self.precision, odds_ratio), 1 - 1e-9)
        needed = min_trials(least, (1 - self.confidence) / _STARTS)
        starts = np.searchsorted(counts.rows[cuts], needed * 4 ** np.arange(_STARTS))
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
            return ThresholdRule(positive, float(counts.thresholds[best]))
        if (found := counts.tp[-1] ** 2 / counts.tp_squares[-1]) < self._positives_needed:
            raise self._too_few(f"there are {found:.0f}")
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
    """The goal of flagging a given share of the rows: those with the highest scores.

    Parameters
    ----------
    share : float
        Between 0 and 1.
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
    """

    share: float
    _: KW_ONLY
    exact: bool = False

    searched = True
    _measure_name = "alert_rate"

    def __post_init__(self) -> None:
        _SHARE.check("share", self.share, "Budget")
        BOOLEAN.check("exact", self.exact, "Budget")

    def __str__(self) -> str:
        return f"alerts for {100 * self.share:g}% of the rows"

    @property
    def _needs_holdout(self) -> bool:
        # A refitted model has other ties than the models of the folds.
        return not self.exact

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        positive, counts = inputs.one_against_rest(self)
        if self.exact:
            return TopKRule(positive, float(self.share))
        flagged = (counts.tp + counts.fp) / (counts.tp[-1] + counts.fp[-1])
        cut = int(np.searchsorted(flagged[:-1], self.share + 1e-12, side="right")) - 1
        threshold = float(counts.thresholds[cut])
        room = float((self.share - flagged[cut]) / (flagged[cut + 1] - flagged[cut]))
        if counts.rows[cut + 1] - counts.rows[cut] == 1 or room < 1e-9:
            return ThresholdRule(positive, threshold)
        tie = float(counts.floors[cut + 1])
        slack = 1e-9 * abs(tie) + 1e-300
        floor = max(tie - slack, float(counts.thresholds[cut + 1]))
        return TieSplittingRule(positive, max(threshold, tie + slack), floor, min(room, 1.0))


def holdout_share(holdout: str | float, goal: Goal, codes: Indices, positive: int | None) -> float:
    """Return the share of each class to set aside as a holdout, or 0 for none."""
    if not isinstance(holdout, str):
        return holdout
    if not goal._needs_holdout or positive is None:
        return 0.0
    found = int(np.count_nonzero(codes == positive))
    share = min(_USUAL_SHARE, max(_AMPLE_POSITIVES / found, _AMPLE_ROWS / len(codes)))
    if not isinstance(goal, Promise):
        return share
    needed = goal._positives_needed
    if needed > _LARGEST_SHARE * found + 1e-9:
        in_all = int(np.ceil(needed / _LARGEST_SHARE - 1e-9))
        raise goal._too_few(f"there are {found} in all; with some to learn from, it takes {in_all}")
    return max(share, needed / found)


def caveats(goal: Goal, inputs: RuleInputs, *, grouped: bool = False) -> list[Notice]:
    """Return the reasons why a promise holds only approximately here."""
    if not isinstance(goal, Promise) or inputs.counts is None:
        return []
    found = []
    if not inputs.unseen:
        text = (
            "The promise is approximate: it rests on out-of-fold scores, and the model was then "
            "fitted on those rows too."
        )
        remedy = Remedy("For a strict one, fit again with this goal.")
        found.append(Notice("approximate_promise", text, remedy=remedy))
    if not inputs.counts.weighs_each_class_evenly:
        text = (
            "The rows of a class have unequal weights, so the promise may be approximate: it "
            "counts them as the number of equal rows that they are worth."
        )
        found.append(Notice("weighted_promise", text))
    if grouped:
        text = (
            "Rows of one group may depend on each other, which makes the promise less certain than "
            "its confidence says."
        )
        found.append(Notice("grouped_promise", text))
    return found
