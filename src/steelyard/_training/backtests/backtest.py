"""Replays the past: fit on what was known at each period's start, and score that period."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Indices, Mask
from steelyard._core.params import BOOLEAN, instance
from steelyard._core.progress import Progress, reporting
from steelyard._core.tables.dispatch import is_a
from steelyard._core.words import listed
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.impact import Impact, ImpactSums
from steelyard._evaluation.periods import Period
from steelyard._evaluation.scored import Scored
from steelyard._features.durations import read_duration
from steelyard._features.preparing import Training
from steelyard._features.schema_learning import ColumnOptions
from steelyard._model.check.comparison import in_terms_of, matching_classes
from steelyard._model.check.labels import ranked_entities
from steelyard._model.check.slices import rows_of, slice_of
from steelyard._model.model import Model
from steelyard._sampling.seeding import seed_of
from steelyard._training.backtests.result import Backtest, BacktestPeriod, findings
from steelyard._training.backtests.timeline import Timeline
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy, SteelyardWarning

_FEWEST_CASES = 20  # For a fit. With fewer, its threshold is too rough to judge.


def backtest(
    model: Any,
    X: Any,
    y: Any,
    *,
    time: Any,
    period: Any,
    window: Any = None,
    start: Any = None,
    as_of: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    history: Any = None,
    progress: bool | Progress | None = None,
) -> Backtest:
    """Replay the past period by period, to see how fast a model decays and if refitting pays.

    At each period's start, the whole model is fitted on the rows that were then older than its
    `label_delay`. It scores that period, and so does the first model, which is never refitted.

    Parameters
    ----------
    model : RareEventClassifier
        Only its parameters are used.
    X : table
    y : vector
        Rows without a label are scored, but neither learned from nor judged.
    time : str, or vector of dates or numbers
    period : str
        Calendar days, weeks or months, such as "1w". If the times are numbers, a number.
    window : str, optional
        Learn only from this span of the latest labelled rows, such as "8w". By default, from all.
    start : date or str, optional
        A day in the first period to score. By default, that is the first with 20 cases before it.
    as_of : date or str, optional
        When the labels were taken; by default now. Younger rows than the delay count as unlabelled.
    sample_weight, groups, history : optional
        As for `RareEventClassifier.fit`.
    progress : bool, optional
        Show a progress bar on standard error. By default, as the model's `progress` says.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from steelyard import RareEventClassifier
    >>> from steelyard.datasets import make_fraud
    >>> payments = make_fraud(1000, rate=0.1)
    >>> X, y = payments.drop("fraud", "customer"), payments["fraud"]
    >>> model = RareEventClassifier(model="logistic", treatment="none", random_state=0)
    >>> result = backtest(model, X, y, time="date", period="3mo")
    >>> result.periods[0].refitted == result.periods[0].frozen
    True
    """
    if not (hasattr(model, "_fit") and hasattr(model, "label_delay")):
        raise InvalidParameterError(
            f"backtest takes a RareEventClassifier, but got a {type(model).__name__}.",
            remedy="Pass RareEventClassifier(model=...) with your classifier inside.",
        )
    progress = model.progress if progress is None else progress
    (BOOLEAN | instance("a reporter", Progress)).check("progress", progress, "backtest")
    given = Training(X, y, sample_weight, groups, time, history)
    result = replay(model, given, Schedule(period, window, start, as_of), progress)
    for warning in () if progress else result.warnings:
        warnings.warn(SteelyardWarning(warning), stacklevel=2)
    return replace(result, _library="polars" if is_a(X, "polars", "DataFrame") else None)


@dataclass(frozen=True)
class Schedule:
    """When to refit and on what, as the user gave it."""

    period: Any
    window: Any = None
    start: Any = None
    as_of: Any = None


def require_time(time: Any) -> None:
    if time is None or time is False:
        raise InvalidParameterError(
            "A backtest needs each row's time.",
            code="no_time",
            remedy=Remedy("Name the column with time.", "Name the column with --time COL."),
        )


def replay(
    classifier: Any, given: Training, schedule: Schedule, progress: bool | Progress
) -> Backtest:
    require_time(given.time)
    options = ColumnOptions(classifier.roles, classifier.drop, label_delay=classifier.label_delay)
    line = Timeline.read(given, options, schedule.as_of)
    period = Period.read(schedule.period, dated=line.times.dated)
    seed = seed_of(classifier.random_state)
    run = _Replay(clone(classifier).set_params(random_state=seed, progress=False), line)
    steps = list(_steps(line, period, schedule, classifier))
    with reporting(progress, "Backtesting") as reporter:
        for done, (number, known, rows) in enumerate(steps):
            reporter.advance(done, len(steps))
            run.refit(known, period.name_of(number))
            run.score(number, period.name_of(number), rows)
        reporter.advance(len(steps), len(steps))
        if (first := run.first) is None or not run.periods:
            raise run.refusal or _too_few_cases()
        remarks = tuple(
            f"In period {listed(starts, 3)}: {reporter.worded(notice)}"
            for notice, starts in run.remarks.values()
        )
        for remark in remarks:
            reporter.warn(remark)
    # A user's own scores are only calibrated again, which leaves their ranking as it was.
    metric = "log_loss" if first.has_own_scores else "average_precision"
    metric = "cost" if isinstance(first.goal, Costs) else metric
    delay = first.summary.split.label_delay
    return Backtest(
        periods=tuple(run.periods.values()),
        **findings(run.periods, metric, period),
        refitted=run.impact("refitted"),
        frozen=run.impact("frozen"),
        period=str(period),
        goal=str(first.goal),
        window=None if schedule.window is None else str(schedule.window),
        label_delay=None if delay == "0" else delay,
        warnings=remarks,
        seed=seed,
    )


def _steps(
    line: Timeline, period: Period, schedule: Schedule, classifier: Any
) -> Iterator[tuple[int, Mask | None, Indices]]:
    """Yield each period's number, the rows to fit on if they have enough cases, and its own."""
    times, dated = line.times.local, line.times.dated
    delay = read_duration(classifier.label_delay or 0, "label_delay", dated=dated)
    window = np.inf
    if schedule.window is not None:
        window = Period.read(schedule.window, "window", dated=dated).length
    numbers, places = np.unique(period.number_of(times), return_inverse=True)
    period.require_few(len(numbers))
    earliest = -np.inf if schedule.start is None else line.times.moment(schedule.start)
    has_begun = False
    for number, rows in zip(numbers.tolist(), rows_of(places, len(numbers)), strict=True):
        end = period.start_of(number) - delay
        known = line.is_labelled & (times < end) & (times >= end - window)
        sizes = line.class_sizes(known)
        cases = sizes.get(classifier.pos_label, sizes.total() - max(sizes.values(), default=0))
        is_enough = min(cases, sizes.total() - cases) >= _FEWEST_CASES
        if has_begun := has_begun or (is_enough and period.start_of(number + 1) > earliest):
            yield number, known if is_enough else None, rows


def _too_few_cases() -> DataError:
    return DataError(
        f"No period can be scored: a fit takes {_FEWEST_CASES} cases that are older than the label "
        "delay when the period begins, and within any window.",
        code="no_period",
        remedy="Use more rows, a shorter period, a longer window or an earlier start.",
    )


@dataclass
class _Replay:
    """The two models as time goes by, and what they have scored so far."""

    classifier: Any
    line: Timeline
    first: Model | None = None
    latest: Model | None = None
    refusal: DataError | None = None  # Of the latest fit that failed.
    periods: dict[int, BacktestPeriod] = field(default_factory=dict)
    sums: dict[str, list[ImpactSums]] = field(default_factory=lambda: defaultdict(list))
    remarks: dict[Any, tuple[Notice, list[str]]] = field(default_factory=dict)

    def refit(self, known: Mask | None, start: str) -> None:
        """Fit on the known rows. If that is refused, the latest model stays, as it would in use."""
        try:
            if known is None:
                raise DataError(f"Its window has under {_FEWEST_CASES} cases.", code="few_cases")
            training = self.line.training(known, has_entities=bool(self.classifier.entities))
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", SteelyardWarning)
                model = clone(self.classifier)._fit(training)._model
            matching_classes(self.first or model, model)
        except DataError as error:
            self.refusal = error if known is not None else self.refusal
            outcome = "The model was not refitted" if self.first else "No model could be fitted yet"
            self._remark(replace(error.notice, text=f"{outcome}. {error.notice.text}"), start)
            return
        for warning in caught:
            if isinstance(warning.message, SteelyardWarning):
                self._remark(warning.message.notice, start)
        self.first, self.latest = self.first or model, model

    def score(self, number: int, start: str, rows: Indices) -> None:
        if (first := self.first) is None or (latest := self.latest) is None:
            return
        frozen, keys = self.line.score(first, rows, self.classifier.n_jobs)
        if not frozen.row_weights.any():
            return
        if self.classifier.prevalence is not None:
            frozen = self.line.at_prevalence(frozen, first)
        refitted = frozen
        if latest is not first:
            own = in_terms_of(
                first, latest, self.line.score(latest, rows, self.classifier.n_jobs)[0]
            )
            refitted = replace(frozen, probabilities=own.probabilities, decisions=own.decisions)
        for notice in frozen.notices:
            self._remark(notice.within("Scoring would refuse these rows"), start)
        code = min(first.judged, key=first.prior.__getitem__)
        self.periods[number] = BacktestPeriod(
            start,
            len(rows),
            int(np.count_nonzero(frozen.row_labels >= 0)),
            int(np.count_nonzero(frozen.row_labels == code)),
            sum(latest.summary.classes.values()),
            latest is not first,
            self._figures("refitted", first, refitted, keys, code),
            self._figures("frozen", first, frozen, keys, code),
        )

    def impact(self, side: str) -> Impact:
        if self.first is None or not self.sums[side]:
            return Impact()
        entities = list(ranked_entities(self.first.schema).values())
        return reduce(add, self.sums[side]).impact(self.first.goal, entities)

    def _figures(
        self, side: str, model: Model, scored: Scored, keys: Indices, code: int
    ) -> dict[str, float]:
        found = slice_of("", "", evaluate(scored, model.goal, model.positive), code, None)
        figures = found.metrics | {name: own.value for name, own in found.goal.measures.items()}
        if model.positive is None:
            return figures
        sums = ImpactSums.of(scored, model.goal, model.positive, keys)
        self.sums[side].append(sums)
        impact = replace(sums, ranking=None).impact(model.goal)
        daily = {"alerts_per_day": impact.alerts_per_day, "caught_per_day": impact.caught_per_day}
        figures |= {name: count.mean for name, count in daily.items() if count}
        return figures | ({"saving": impact.saving.value} if impact.saving else {})

    def _remark(self, notice: Notice, start: str) -> None:
        """Keep one notice of each kind, with the periods that had it."""
        starts = self.remarks.setdefault((notice.code, notice.column), (notice, []))[1]
        starts += [start] * (start not in starts)
