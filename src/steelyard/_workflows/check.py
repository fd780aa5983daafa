"""The command `check`: holds newer rows against a model, partition by partition."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.arrays import Floats, Indices
from steelyard._features.schema import look_for
from steelyard._features.surprises import Surprises
from steelyard._io.class_counts import LabelCodes, count_classes
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import detached
from steelyard._io.sample import SampleSize, bytes_per_row, strata
from steelyard._io.table import LoadedTable
from steelyard._models.check import judge
from steelyard._models.model import Model
from steelyard._models.streaming import Stream
from steelyard._models.totals import Totals
from steelyard._progress import Progress
from steelyard._report.data import ReportOrigin
from steelyard._runner import Runner
from steelyard._tables import Column, Table, TypedTable
from steelyard._validation.known_labels import known_codes
from steelyard._validation.row_values import read_weights
from steelyard._workflows.options import (
    CheckOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    split_commas,
)
from steelyard._workflows.reporting import check_report, named_columns, subgroup_splits
from steelyard._workflows.running import runner_for, streams, warn_all
from steelyard._workflows.scoring_input import (
    PartReader,
    load_model,
    open_for,
    ties_before,
)
from steelyard.classifier import Check, RareEventClassifier
from steelyard.exceptions import DataError

FOR_CHECK = SampleSize(500_000, 1_000_000)


@dataclass(frozen=True)
class CheckedFile:
    """The result, and the rows that a report is drawn from."""

    found: Check
    origin: ReportOrigin
    classifier: RareEventClassifier
    # The columns, the same as the model reads them, the labels and the weights.
    rows: tuple[pl.DataFrame, Table | None, pl.Series | None, pl.Series | None]
    class_sizes: Indices | None  # By the model's codes, if the rows are a sample.

    def to_dict(self) -> dict[str, Any]:
        return {**self.found.to_dict(), "warnings": self.origin.warnings}

    def report(self, command: str) -> str:
        from steelyard._report.check import check_page

        origin = replace(self.origin, command=command)
        X, inputs, y, weights = self.rows
        assert inputs is not None
        return check_page(
            self.classifier, self.found, origin, X, inputs, y, weights, self.class_sizes
        )


@dataclass(frozen=True)
class _CheckJob:
    reader: PartReader
    coder: LabelCodes | None
    codes: Indices  # The model's code for each class of the table; last, -1 for no label.
    rates: Floats  # At which those are sampled.
    weight: str | None
    subgroups: list[str]
    keeps_rows: bool
    seed: int
    n_jobs: int


@dataclass(frozen=True)
class _SampledRows:
    codes: Indices
    scores: Floats
    weights: Floats  # Raised to stand for the rows that were not drawn.
    features: pl.DataFrame
    history: Floats  # Its features, which these rows alone would not give.
    surprises: Surprises
    subgroups: pl.DataFrame


def check(
    model: str,
    file: str,
    history: str | None,
    options: CheckOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    report: ReportOptions,
    run: RunOptions,
    progress: Progress,
) -> CheckedFile:
    """See whether newer rows have drifted and the goal is still met."""
    check_report(report, model, file, history)
    classifier, remarks = load_model(model, aim, run)
    fitted, cut = classifier._model, streams(file, reading, run)
    roles = options.target or fitted.origin.target, options.weight or fitted.origin.weight
    typed = [*roles, *(name for entry in report.by or () for name in (entry, *split_commas(entry)))]
    with runner_for(run, progress) as runner:
        table, reader = open_for(
            fitted, file, history, reading, runner, cut=cut, typed=typed, labels=roles[0]
        )
        job = _plan(table, reader, options, report, run.seed, runner)
        parts = list(zip(table.partitions, ties_before(table, reader, runner), strict=True))
        totals, pieces = None, []
        for own, piece in runner.map(_check_part, parts, job, label="Checking"):
            totals = own if totals is None else totals + own
            pieces.append(piece)
    if totals is None or not totals.weight:
        raise DataError(f"Every weight in {job.weight!r} is 0. Give some rows a positive one.")
    codes, scores, weights = (
        np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("codes", "scores", "weights")
    )
    found = judge(fitted, totals, codes, scores, weights)
    if sampled := len(codes) < table.n_rows:
        note = (
            f"The ranking, the calibration and any report's charts rest on {len(codes):,} rows, "
            "drawn at known rates that favour rare classes and high scores. All else counts every "
            "row."
        )
        found = replace(found, notes=(*found.notes, note))
    labels = pl.Series([*map(str, fitted.classes), None], dtype=pl.String).gather(codes)
    X = pl.concat(piece.features for piece in pieces)
    rows = (
        X,
        _inputs(fitted, X, np.concatenate([piece.history for piece in pieces]))
        if job.keeps_rows
        else None,
        labels if job.coder else None,
        pl.Series(weights) if job.weight is not None or sampled else None,
    )
    surprises = reduce(
        add, (piece.surprises for piece in pieces), Surprises(certain=reader.warnings)
    )
    remarks += [*table.warnings, *surprises.warnings(fitted.schema.fields)]
    if 0 < found.labelled_rows < found.rows and not options.skip_unlabelled:
        remarks.append(
            f"{found.rows - found.labelled_rows:,} of {found.rows:,} rows have no label, so they "
            "count towards drift only. If that is expected, give --skip-unlabelled."
        )
    warn_all(progress, remarks)
    splits = subgroup_splits(pl.concat(piece.subgroups for piece in pieces), progress)
    title = "Standard input" if file == "-" else file
    origin = ReportOrigin(title, roles[0], table.notes, remarks, "", splits)
    return CheckedFile(found, origin, classifier, rows, totals.class_sizes if sampled else None)


def _inputs(model: Model, X: pl.DataFrame, history: Floats) -> Table:
    schema = model.schema
    own = schema.read_columns(X, schema.features, None)[0].values()
    return TypedTable([*own, *map(Column.of_array, history.T)], [f.name for f in schema.inputs])


def _plan(
    table: Dataset,
    reader: PartReader,
    options: CheckOptions,
    report: ReportOptions,
    seed: int,
    runner: Runner,
) -> _CheckJob:
    model = reader.model
    # The fit's own labels and weights may be absent.
    target, weight = (
        table.column(given) if given else look_for(usual, table.columns)
        for given, usual in (
            (options.target, model.origin.target),
            (options.weight, model.origin.weight),
        )
    )
    subgroups = named_columns(report.by, table.columns)
    labels, codes = None, np.array([-1])
    if target := target or table.declared_target:
        labels = count_classes(table, target, runner)
        codes = known_codes([*labels.classes, None], model.labels, len(labels.classes) + 1)
    counts, coder = strata(table, labels).sum(axis=0), labels.codes if labels else None
    keeps_rows = report.report is not None
    rates = np.ones(len(counts))
    if table.partitions[0].held is None:
        row_bytes = 8 * len(model.classes) + (bytes_per_row(table) if keeps_rows else 0)
        rates = FOR_CHECK.for_rows_of(row_bytes).sizes(counts) / np.maximum(counts, 1)
    settings = weight, subgroups, keeps_rows, seed, runner.jobs_for(len(table.partitions))
    return _CheckJob(reader, coder, codes, rates, *settings)


def _check_part(item: tuple[Partition, int], job: _CheckJob) -> tuple[Totals, _SampledRows]:
    (part, ties), model = item, job.reader.model
    names = [
        *job.reader.columns.in_file,
        job.coder.column if job.coder else None,
        job.weight,
        *job.subgroups,
    ]
    cells = part.raw([name for name in dict.fromkeys(names) if name is not None])
    classes = np.full(part.n_rows, -1) if job.coder is None else job.coder.of(cells)
    table, codes = part.read() if part.held else part.parse(cells), job.codes[classes]
    with part.file.naming_errors():
        (X, reading), weights = job.reader.read(part, table, codes), _weights(table, job.weight)
        columns = reading.table
        scores, decided = Stream(model, job.n_jobs, ties).score(X, columns)
        totals = Totals.of(model, X, columns, scores, decided, codes, weights)
    # The worst false alarms decide average precision, so high scores are the likelier to be kept.
    lift = (scores / model.prior)[:, model.judged].max(axis=1)
    chances = np.minimum(job.rates[classes] * (1 + lift / (lift.mean() or 1)), 1)
    rng = np.random.default_rng([job.seed, part.number])
    rows = np.flatnonzero(rng.random(part.n_rows) < chances)
    shown = rows if job.keeps_rows else rows[:0]
    features, subgroups = (
        detached(frame, shown) if frame.width else frame
        for frame in (X, pl.DataFrame([table.frame[name] for name in job.subgroups]))
    )
    made = range(len(model.schema.features), columns.n_columns)
    history = (
        np.array([columns.column(j).values[shown] for j in made]).reshape(len(made), len(shown)).T
    )
    sampled = codes[rows], scores[rows], weights[rows] / chances[rows]
    return totals, _SampledRows(*sampled, features, history, reading.surprises, subgroups)


def _weights(table: LoadedTable, name: str | None) -> Floats:
    n_rows = table.frame.height
    given = None if name is None else table.frame[name]
    if given is not None and given.dtype.is_numeric() and given.eq_missing(0).all():
        return np.zeros(n_rows)  # One part may well weigh nothing.
    weights = read_weights(given, n_rows)
    return np.ones(n_rows) if weights is None else weights
