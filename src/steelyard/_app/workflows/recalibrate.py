"""The command `recalibrate`: mends a model's probabilities and rule from a file of recent rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._app.report.data import ReportOrigin
from steelyard._app.report.fit import fit_page
from steelyard._app.workflows.goal import parse_goal, share
from steelyard._app.workflows.options import (
    GoalOptions,
    RecalibrateOptions,
    ReportOptions,
    RunOptions,
    ScoringOptions,
)
from steelyard._app.workflows.reporting import check_report
from steelyard._app.workflows.running import runner_for, streams, warn_all
from steelyard._app.workflows.sampling import FOR_FIT
from steelyard._app.workflows.scoring_input import open_for
from steelyard._core.progress import Progress
from steelyard._evaluation.decisions.goals import as_goal
from steelyard._evaluation.validation.row_values import match_classes, read_weights
from steelyard._features.schema import look_for
from steelyard._features.weight_columns import WEIGHT_COLUMNS
from steelyard._io.class_counts import count_classes
from steelyard._io.options import ReadOptions
from steelyard._io.output import check_output
from steelyard._io.sample import bytes_per_row, draw_sample, is_small, strata
from steelyard._model.check.breakdown import dating_column
from steelyard._model.check.labels import grouping_column
from steelyard._training.recent_rows import RecentRows
from steelyard.classifier import RareEventClassifier, load
from steelyard.exceptions import DataError, InvalidParameterError


@dataclass(frozen=True)
class Recalibrated:
    classifier: RareEventClassifier
    output: str
    n_rows: int
    threshold_before: float | None
    origin: ReportOrigin

    def to_dict(self) -> dict[str, Any]:
        summary, origin = self.classifier.summary_, self.origin
        about = {"model": self.output, "rows": self.n_rows, "target": origin.target}
        rest = {"threshold_before": self.threshold_before, "notes": origin.notes}
        warnings = [*origin.warnings, *summary.warnings]
        return {**about, **rest, **summary.to_dict(), "warnings": warnings}

    def report(self, command: str) -> str:
        return fit_page(self.classifier, replace(self.origin, command=command), None)


def recalibrate(
    model: str,
    file: str,
    scoring: ScoringOptions,
    options: RecalibrateOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Recalibrated:
    """Calibrate a saved model again on recent rows, set its rule again, and save the copy."""
    goal = parse_goal(aim)
    prevalence = None if options.prevalence is None else share(options.prevalence, "--prevalence")
    if options.output == "-":
        raise InvalidParameterError("A model cannot go to standard output. Name a file with -o.")
    check_output(options.output, inputs=[model, file, scoring.history])
    report = ReportOptions(options.report)
    check_report(report, model, file, scoring.history, output=options.output)
    old = load(model).set_params(n_jobs=run.jobs)
    fitted = old._model
    # The scorer opens the columns of costs that the new goal names.
    aimed = fitted if goal is None else replace(fitted, goal=as_goal(goal))
    roles = {
        "target": (options.target, fitted.origin.target),
        "weight": (options.weight, fitted.origin.weight),
        "time": (options.time, dating_column(fitted)),
        "group": (options.group, grouping_column(fitted)),
    }
    named = {role: given or usual for role, (given, usual) in roles.items()}
    with runner_for(run, progress) as runner:
        table, reader = open_for(
            aimed,
            file,
            scoring,
            reading,
            runner,
            cut=streams(file, reading, run),
            typed=[*named.values(), *WEIGHT_COLUMNS],
            labels=named["target"],
            watches=True,
        )
        found = {
            role: table.column(given) if given else look_for(usual, table.columns)
            for role, (given, usual) in roles.items()
        }
        if not (target := found["target"] or table.declared_target):
            lack = f"no column {named['target']!r}" if named["target"] else "no known target"
            raise DataError(
                f"Recalibrating needs the rows' labels, but the table has {lack}.",
                code="no_labels",
                remedy="Name their column with --target.",
            )
        classes = count_classes(table, target, runner)
        counts = sizes = strata(table, classes).sum(axis=0)
        if not is_small(table):
            sizes = FOR_FIT.for_rows_of(bytes_per_row(table)).sizes(counts)
        sample, drawn = draw_sample(table, classes, sizes, run.seed, runner)
    X, frame = reader.columns.of(sample), sample.frame
    beside = [look_for(name, table.columns) for name in WEIGHT_COLUMNS]
    extra = {name for name in (*beside, found["time"]) if name and name not in X.columns}
    weight, group = (frame[name] if name else None for name in (found["weight"], found["group"]))
    rows = RecentRows(
        X.hstack(frame[sorted(extra)]) if extra and fitted.schema.is_named else X,
        match_classes(classes.sizes(), fitted.labels)[0][drawn],
        read_weights(weight, X.height),
        group,
        frame[found["time"]] if options.time and found["time"] else None,
        options.as_of,
        None if (sizes == counts).all() else (sizes / np.maximum(counts, 1))[drawn],
        reader.columns.formats(table.partitions[0]),
    )
    remarks = warn_all(progress, [*table.warnings, *reader.notices])
    # What the history lacks has been said of the whole file.
    scorer = reader.scorer.changed(model=fitted, n_jobs=run.jobs, is_no_past=True)
    new = old._recalibrated(scorer, rows, goal, prevalence, progress)[0]
    new.save(options.output)
    title = "Standard input" if file == "-" else file
    origin = ReportOrigin(title, target, table.notes, remarks)
    return Recalibrated(new, options.output, table.n_rows, old.threshold_, origin)
