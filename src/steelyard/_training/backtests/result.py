"""What a backtest found: each period's figures, the model's decay, and if refitting pays."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from steelyard._core.tables.frames import frame_of
from steelyard._evaluation.impact import Impact, amount
from steelyard._evaluation.periods import Period
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.intervals import TAIL, Estimate
from steelyard._evaluation.stats.paired_tests import interval
from steelyard._model.summary import MEASURE_WORDS, as_plain, in_words

FIGURE_WORDS = MEASURE_WORDS | {
    "alerts_per_day": "alerts a day",
    "caught_per_day": "caught a day",
    "saving": "saving",
}
_FEWEST_PERIODS = 3


@dataclass(frozen=True)
class BacktestPeriod:
    """One period of a backtest, scored by models that knew only what came before it.

    Attributes
    ----------
    start : str
        Its first day.
    rows, labelled_rows, positives : int
        Among many classes, the positives are of the first model's rarest.
    training_rows : int
        Those of the latest fit.
    is_refitted : bool
        Whether that fit is newer than the first.
    refitted, frozen : dict
        The figures of the latest model and of the first: `average_precision`, `roc_auc` and
        `log_loss`, the measures of `GoalStatus`, and any `alerts_per_day`, `caught_per_day` and
        `saving`. One that the period cannot give, as without a case, is absent.
    """

    start: str
    rows: int
    labelled_rows: int
    positives: int
    training_rows: int
    is_refitted: bool
    refitted: dict[str, float]
    frozen: dict[str, float]


@dataclass(frozen=True)
class Backtest:
    """The outcome of `backtest`. It is plain data.

    Attributes
    ----------
    periods : tuple of BacktestPeriod
    verdict : str
        Whether refitting pays, and how fast the first model decays, in words.
    finding : {"pays", "hurts", "unclear", "unknown"}
        Of refitting. "unknown" with fewer than three refitted periods that have a case.
    metric : str
        What the verdict rests on: `cost` if that is the goal, `log_loss` for your own scores, and
        else `average_precision`.
    gain : Estimate or None
        The refitted model's metric less the frozen one's, by a paired t-test over the periods.
    trend : Estimate or None
        The change in the frozen model's metric for each period, by least squares.
    refitted, frozen : Impact
        The figures in the user's units, over all the periods.
    period, goal : str
    window, label_delay : str or None
    warnings : tuple of str
    seed : int
    """

    periods: tuple[BacktestPeriod, ...]
    verdict: str
    finding: Literal["pays", "hurts", "unclear", "unknown"]
    metric: str
    gain: Estimate | None
    trend: Estimate | None
    refitted: Impact
    frozen: Impact
    period: str
    goal: str
    window: str | None
    label_delay: str | None
    warnings: tuple[str, ...]
    seed: int
    _library: str | None = field(default=None, repr=False, compare=False)

    @property
    def method_in_words(self) -> str:
        """What each of the two models learned from."""
        first = self.periods[0]
        rows = f"the last {self.window} of rows" if self.window else "all rows"
        known = f"were older than the label delay of {self.label_delay}"
        return (
            f"At the start of each period, the model was refitted on {rows} that "
            f"{known if self.label_delay else 'came before it'}. The frozen model is the first, of "
            f"{first.training_rows:,} rows from before {first.start}. The goal is {self.goal}."
        )

    def _shown_figures(self, *also: str) -> list[str]:
        """Return the figures for a page, apart from those that no period has."""
        usual = "average_precision", *also, "recall", "precision", "alerts_per_day", "saving"
        names = dict.fromkeys((self.metric, *usual))
        return [name for name in names if any(name in own.refitted for own in self.periods)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: what ``steelyard backtest --json`` prints."""
        return as_plain({k: v for k, v in asdict(self).items() if k != "_library"})

    def to_frame(self, library: Literal["pandas", "polars"] | None = None) -> Any:
        """A row for each period, with each figure as `refitted_NAME` and `frozen_NAME`.

        Parameters
        ----------
        library : {"pandas", "polars"}, optional
            By default polars if `X` was a polars frame or pandas is not installed, else pandas.
        """
        names = dict.fromkeys(name for own in self.periods for name in own.refitted | own.frozen)
        rows = [
            {key: value for key, value in vars(own).items() if not isinstance(value, dict)}
            | {
                f"{side}_{name}": getattr(own, side).get(name, np.nan)
                for name in names
                for side in ("refitted", "frozen")
            }
            for own in self.periods
        ]
        return frame_of(rows, library or self._library)

    def to_html(self, path: str | Path | None = None) -> str | None:
        """The report: one HTML page that needs no network and holds no rows.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it, whole or not at all. Without one, the page is returned.
        """
        from steelyard._app.report.backtest import backtest_to_html

        return backtest_to_html(self, path)

    def __str__(self) -> str:
        figures = (f"Refitted: {sentence}" for sentence in self.refitted.sentences())
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([self.method_in_words, self.verdict, *figures, *warnings])


def findings(periods: dict[int, BacktestPeriod], metric: str, period: Period) -> dict[str, Any]:
    """Return a backtest's verdict with its figures. The keys of `periods` are their numbers."""
    judged = {n: own for n, own in periods.items() if own.positives and metric in own.frozen}
    gaps = [own.refitted[metric] - own.frozen[metric] for own in judged.values() if own.is_refitted]
    gain = None
    if len(gaps) >= _FEWEST_PERIODS:
        span = interval(np.array(gaps), overlap=0)
        gain = Estimate(span.mean, span.low, span.high)
    trend = _slope(list(judged), [own.frozen[metric] for own in judged.values()])
    way, words = 1 if metric == "average_precision" else -1, MEASURE_WORDS[metric]
    finding, verdict = _on_refitting(gain, way, words, len(gaps), period)
    decay = "It takes more periods with a case to tell how fast the model decays."
    if trend is not None:
        claim = {1: "improves", -1: "decays", 0: "shows no decay beyond noise"}[way * _sign(trend)]
        first = next(iter(judged.values())).frozen[metric]
        decay = (
            f"The frozen model {claim}: its {words}, at first {amount(first)}, changes by "
            f"{in_words(trend)} each {period}."
        )
    found = {"finding": finding, "metric": metric, "gain": gain, "trend": trend}
    return {"verdict": f"{verdict} {decay}", **found}


def _on_refitting(
    gain: Estimate | None, way: int, words: str, n_periods: int, period: Period
) -> tuple[str, str]:
    if gain is None:
        return "unknown", (
            f"These rows cannot tell whether refitting pays: that takes {_FEWEST_PERIODS} refitted "
            f"periods with a case, and there are {n_periods}."
        )
    finding, claim = {
        1: ("pays", "pays"),
        -1: ("hurts", "does harm"),
        0: ("unclear", "makes no difference beyond noise"),
    }[way * _sign(gain)]
    return finding, (
        f"Refitting each {period} {claim}: over {n_periods} periods, it changes the {words} by "
        f"{in_words(gain)}."
    )


def _sign(figure: Estimate) -> int:
    return (figure.low > 1e-9) - (figure.high < -1e-9)


def _slope(numbers: list[int], values: list[float]) -> Estimate | None:
    if len(values) <= _FEWEST_PERIODS:
        return None
    (slope, _), covariance = np.polyfit(np.array(numbers) - numbers[0], values, 1, cov=True)
    reach = float(special.stdtrit(len(values) - 2, 1 - TAIL) * covariance[0, 0] ** 0.5)
    return Estimate(float(slope), float(slope) - reach, float(slope) + reach)
