"""The command `explain`: what a model is, or why it scored one row as it did."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from steelyard._app.workflows.options import RunOptions, ScoringOptions
from steelyard._app.workflows.running import require_shared, runner_for, warn_all
from steelyard._app.workflows.scorecard_options import numbers_in
from steelyard._app.workflows.scoring_input import open_for
from steelyard._core.progress import Progress
from steelyard._core.words import counted
from steelyard._io.options import ReadOptions
from steelyard._model.explain.explanation import Explanation, RowExplanation
from steelyard._model.file.archive import read_model
from steelyard._model.formula import Formula
from steelyard._model.model import Model
from steelyard._model.scorecard import formula_of
from steelyard._model.summary import as_plain
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class DescribedModel:
    model: Model
    formula: Formula | None

    def to_dict(self) -> dict[str, Any]:
        own: dict[str, Any] = (
            {} if self.formula is None else {self.formula.kind: self.formula.to_dict()}
        )
        return {**self.model.summary.to_dict(), "scorecard": None, "equation": None, **own}


@dataclass(frozen=True)
class ExplainedRow:
    row: int  # From 1.
    why: RowExplanation
    threshold: float | None  # Of the class that is explained.
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        why = self.why
        totals = {"log_odds": why.log_odds, "probability": why.probability}
        rest = {"threshold": self.threshold, "warnings": self.warnings}
        return {"row": self.row, **totals, **as_plain(asdict(why)), **rest}


def describe_model(path: str, points: str | None = None) -> DescribedModel:
    model = read_model(path)
    if points is None:
        return DescribedModel(model, formula_of(model) if model.is_readable else None)
    return DescribedModel(model, formula_of(model, numbers_in(points, "points")))


def explain_row(
    path: str,
    file: str,
    row: int,
    of_class: str | None,
    scoring: ScoringOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> ExplainedRow:
    """Explain one row. It is read with the rest of the file, whose earlier rows are its history."""
    require_shared(file, run)
    model = read_model(path)
    with runner_for(run, progress) as runner:
        table, reader = open_for(model, file, scoring, reading, runner, cut=True, typed=())
        surveyed = reader.survey(table, runner) if len(table.partitions) > 1 else None
    if row > table.n_rows:
        raise InvalidParameterError(
            f"--row is {row:,}, but the table has {counted(table.n_rows, 'row')}. Count them from "
            "1, below the header."
        )
    part = next(part for part in reversed(table.partitions) if part.start < row)
    found = reader.read(part, part.read(reader.columns.in_file))
    notices = reader.notices_of([surveyed or found.violations])
    own = found.table.take(np.array([row - 1 - part.start]))
    why = Explanation(model, own, of_class, run.jobs)._row(0)
    remarks = warn_all(progress, [*table.warnings, *notices])
    summary = model.summary
    threshold = summary.threshold if why.of_class == summary.positive else None
    return ExplainedRow(row, why, threshold, remarks)
