"""The command `backtest`."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from steelyard._app.report.data import ReportOrigin
from steelyard._app.workflows.fit import classifier_for
from steelyard._app.workflows.goal import parse_goal
from steelyard._app.workflows.options import (
    BacktestOptions,
    FeatureOptions,
    GoalOptions,
    ModelOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
)
from steelyard._app.workflows.reporting import check_report, report_origin
from steelyard._app.workflows.running import warn_all
from steelyard._app.workflows.sampling import FOR_FIT, load_labelled
from steelyard._core.progress import Progress
from steelyard._io.options import ReadOptions
from steelyard._training.backtests.backtest import Schedule, replay, require_time
from steelyard.model_selection import Backtest


@dataclass(frozen=True)
class BacktestedFile:
    result: Backtest
    origin: ReportOrigin

    def to_dict(self) -> dict[str, Any]:
        warnings = [*self.origin.warnings, *self.result.warnings]
        return {**self.result.to_dict(), "notes": self.origin.notes, "warnings": warnings}

    def report(self, command: str) -> str:
        from steelyard._app.report.backtest import backtest_page

        return backtest_page(self.result, replace(self.origin, command=command))


def backtest(
    source: TableOptions,
    features: FeatureOptions,
    model: ModelOptions,
    options: BacktestOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> BacktestedFile:
    """Replay a file's past, refitting at the start of each period."""
    parse_goal(aim)  # What can be is refused before the file is read.
    require_time(source.time)
    report = ReportOptions(options.report)
    check_report(report, source.file, features.history)
    data = load_labelled(
        source, reading, run, progress, FOR_FIT, model.sample, skip_unlabelled=model.skip_unlabelled
    )
    origin = report_origin(data, report, warn_all(progress, data.notices), progress)
    classifier, training = classifier_for(data, features, model, aim, reading, run, progress)
    if (past := training.history) is not None:
        # It keeps the events of the first schema that asks, and each fit learns its own.
        training = replace(training, history=lambda *asked: copy(past)(*asked))
    schedule = Schedule(options.period, options.window, options.start, options.as_of)
    return BacktestedFile(replay(classifier, training, schedule, progress), origin)
