"""The report's sections on a check's subgroups and periods, and charts over time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from steelyard._app.report import words
from steelyard._app.report.charts import Axis, Chart
from steelyard._core.arrays import Floats
from steelyard._evaluation.subgroups import MISSING
from steelyard._model.check.breakdown import BY_PERIOD
from steelyard._model.summary import MEASURE_WORDS
from steelyard.classifier import Check, Estimate, Slice

_MOST_TICKS = 3


@dataclass(frozen=True)
class TimeAxis(Axis):
    """An axis along periods. Its ticks are some of their names."""

    names: Sequence[str] = ()

    @classmethod
    def along(cls, names: Sequence[str]) -> TimeAxis:
        starts = _starts(names)
        margin = (np.ptp(starts) or 1) / 10
        return cls(starts[0] - margin, starts[-1] + margin, percent=False, names=names)

    @property
    def starts(self) -> Floats:
        return _starts(self.names)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        shares = self.share(self.starts)
        ticks = {0: None}
        for wanted in np.linspace(shares[0], shares[-1], _MOST_TICKS)[1:]:
            place = int(np.abs(shares - wanted).argmin())
            if shares[place] - shares[max(ticks)] > 0.28:  # Room for a date.
                ticks[place] = None
        return [(round(float(shares[place]), 4), self.names[place]) for place in ticks]


def _starts(names: Sequence[str]) -> Floats:
    try:
        return np.array(names, dtype=np.float64)
    except ValueError:
        return np.array(names, dtype="datetime64[D]").astype(np.float64)


@dataclass(frozen=True)
class SliceSection:
    by: str
    anchor: str
    slices: list[Slice]
    measures: list[str]
    awaits_labels: bool
    charts: list[Chart]


def slice_sections(found: Check) -> list[SliceSection]:
    sections: list[SliceSection] = []
    for by, family in groupby(found.slices, key=lambda own: own.by):
        slices = list(family)
        anchor = "periods" if by == BY_PERIOD else f"subgroups{len(sections) or ''}"
        wanted = dict.fromkeys((found.goal.measure, "recall", "precision", "alert_rate"))
        measures = [name for name in wanted if any(name in own.goal.measures for own in slices)]
        awaits = any(own.labelled_rows < own.rows and own.expected_precision for own in slices)
        dated = [own for own in slices if by == BY_PERIOD and own.value != MISSING]
        charts = list(_charts(dated, found, measures)) if len(dated) > 1 else []
        sections.append(SliceSection(by, anchor, slices, measures, awaits, charts))
    return sections


def _charts(slices: list[Slice], found: Check, measures: list[str]) -> Iterator[Chart]:
    axis = TimeAxis.along([own.value for own in slices])

    def chart(
        title: str,
        figure: Callable[[Slice], Estimate | None],
        level: float | None,
        expected: Sequence[float | None] = (),
        *,
        percent: bool = True,
    ) -> Iterator[Chart]:
        spans = [(x, s) for x, s in zip(axis.starts, map(figure, slices), strict=True) if s]
        points = [(x, y) for x, y in zip(axis.starts, expected, strict=False) if y is not None]
        ends = [end for _, span in spans for end in (span.low, span.high)] + [y for _, y in points]
        if not ends:
            return
        y = Axis.around(ends if level is None else [*ends, level], percent=percent)
        made = Chart("period", title, "Bars are 95% intervals." * bool(spans), "Period", axis, y)
        if level is not None:
            made.level(level, "at the fit")
        if points:
            xs, ys = np.array(points).T
            made.line("second", xs, ys, "expected from the probabilities")
        if spans:
            made.whiskers(*np.array([(x, s.value, s.low, s.high) for x, s in spans]).T)
        yield made

    auc_then = found.ranking.before.get("roc_auc")
    yield from chart("ROC AUC", lambda own: own.ranking.get("roc_auc"), auc_then, percent=False)
    probabilities = [own.mean_probability for own in slices]
    yield from chart("Share of cases", lambda own: own.prevalence, None, probabilities)
    for name in dict.fromkeys([*measures, "precision"]):
        then = found.goal_before.measures.get(name)
        yield from chart(
            words.capital(MEASURE_WORDS[name]),
            lambda own, name=name: own.goal.measures.get(name),  # type: ignore[misc]
            then.value if then else None,
            [own.expected_precision for own in slices if name == "precision"],
            percent=name in ("recall", "precision", "alert_rate"),
        )
