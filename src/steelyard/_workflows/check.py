"""Checks a file against a model: held whole, or part by part on any runner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.arrays import Floats, Indices
from steelyard._features.raw import read_weights
from steelyard._io.labels import match_label
from steelyard._io.names import find_column
from steelyard._io.options import ReadOptions
from steelyard._io.part_labels import LabelCodes, count_labels
from steelyard._io.parts import Part, PartedTable
from steelyard._io.pieces import detached, naming
from steelyard._io.sample import Allowance, bytes_per_row, strata
from steelyard._models.check import judge
from steelyard._models.inputs import known_codes
from steelyard._models.model import Model
from steelyard._models.streaming import Stream
from steelyard._models.totals import Totals
from steelyard._progress import Progress
from steelyard._report.data import Origin
from steelyard._runner import Runner
from steelyard._workflows.options import (
    CheckOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    split_commas,
)
from steelyard._workflows.reporting import (
    check_report,
    named_columns,
    subgroup_splits,
)
from steelyard._workflows.running import runner_for, streams, warn_all
from steelyard._workflows.scoring_input import (
    Features,
    load_model,
    look_for,
    open_for,
    read_for,
    ties_before,
)
from steelyard.classifier import Check, RareEventClassifier
from steelyard.exceptions import DataError
from steelyard.io import LoadedTable

FOR_CHECK = Allowance(500_000, 1_000_000)


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named, beside the model's own."""

    target: str | None
    weight: str | None
    reporting: ReportOptions

    @property
    def by(self) -> list[str]:
        return [name for entry in self.reporting.by or () for name in (entry, *split_commas(entry))]

    def roles(self, model: Model) -> tuple[str | None, str | None]:
        return self.target or model.origin.target, self.weight or model.origin.weight

    def found_in(self, model: Model, columns: Sequence[str]) -> list[str | None]:
        """The labels and the weights. Those of the fit may be absent."""
        return [
            find_column(given, columns) if given else look_for(name, columns)
            for given, name in zip((self.target, self.weight), self.roles(model), strict=True)
        ]


@dataclass(frozen=True)
class Checked:
    """The result, and the rows that a report is drawn from."""

    found: Check
    features: pl.DataFrame
    labels: pl.Series | None
    weights: pl.Series | None
    subgroups: pl.DataFrame
    notes: list[str]
    warnings: list[str]
    class_sizes: Indices | None = None  # By the model's codes, if the rows are a sample.


@dataclass(frozen=True)
class CheckedFile:
    found: Check
    origin: Origin
    classifier: RareEventClassifier
    done: Checked

    def to_dict(self) -> dict[str, Any]:
        return {**self.found.to_dict(), "warnings": self.origin.warnings}

    def report(self, command: str) -> str:
        from steelyard._report.check import check_page

        done, origin = self.done, replace(self.origin, command=command)
        rows = done.features, done.labels, done.weights
        return check_page(self.classifier, self.found, origin, *rows, done.class_sizes)


def check(
    model: str,
    file: str,
    options: CheckOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    report: ReportOptions,
    run: RunOptions,
    progress: Progress,
) -> CheckedFile:
    check_report(report, model, file)
    classifier, remarks = load_model(model, aim, run)
    wanted = Wanted(options.target, options.weight, report)
    if streams(file, reading, run):
        with runner_for(run, progress) as runner:
            done = check_parts(classifier._model, file, reading, wanted, run.seed, runner)
    else:
        done = check_whole(classifier, file, reading, wanted)
    remarks += done.warnings
    warn_all(progress, remarks)
    title = "Standard input" if file == "-" else file
    splits, labels = subgroup_splits(done.subgroups, progress), wanted.roles(classifier._model)[0]
    return CheckedFile(
        done.found, Origin(title, labels, done.notes, remarks, "", splits), classifier, done
    )


def check_whole(
    classifier: RareEventClassifier, file: str, reading: ReadOptions, wanted: Wanted
) -> Checked:
    model, typed = classifier._model, [*wanted.roles(classifier._model), *wanted.by]
    features, labels, weights, by, notes, warnings = [], [], [], [], list[str](), list[str]()
    for table, own in read_for(model, file, reading, typed=typed):
        target, weight = wanted.found_in(model, table.frame.columns)
        features.append(own)
        by.append(
            pl.DataFrame(
                [table.frame[n] for n in named_columns(wanted.reporting.by, table.frame.columns)]
            )
        )
        warnings += table.warnings
        notes = notes or table.notes
        if target := target or table.declared_target:
            labels.append(_as_classes(table.labels(target)[0], model))
        if weight:
            weights.append(table.frame[weight].to_frame())
    rows = (
        _stacked(features),
        pl.concat(labels) if labels else None,
        _stacked(weights).to_series() if weights else None,
    )
    return Checked(classifier.check(*rows), *rows, _stacked(by), notes, warnings)


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")


def _as_classes(labels: pl.Series, model: Model) -> pl.Series:
    """The labels in the model's spelling, where it has the class."""
    classes = list(map(str, model.classes))
    spellings = labels.drop_nulls().unique(maintain_order=True).head(1000)
    return labels.replace({v: match_label(v, classes) or v for v in spellings})


@dataclass(frozen=True)
class _Job:
    model: Model
    features: Features
    coder: LabelCodes | None
    codes: Indices  # The model's code for each class of the table; last, -1 for no label.
    rates: Floats  # At which those are sampled.
    weight: str | None
    subgroups: list[str]
    keeps_rows: bool
    seed: int
    n_jobs: int


@dataclass(frozen=True)
class _Piece:
    codes: Indices
    scores: Floats
    weights: Floats  # Raised to stand for the rows that were not drawn.
    features: pl.DataFrame
    subgroups: pl.DataFrame


def check_parts(
    model: Model, file: str, reading: ReadOptions, wanted: Wanted, seed: int, runner: Runner
) -> Checked:
    typed = [*wanted.roles(model), *wanted.by]
    table, features = open_for(model, file, reading, runner, typed=typed)
    job = _plan(model, table, features, wanted, seed, runner)
    parts = list(zip(table.parts, ties_before(model, table, features, runner), strict=True))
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
    found = judge(model, totals, codes, scores, weights)
    if len(codes) < table.n_rows:
        note = (
            f"The ranking, the calibration and any report's charts rest on {len(codes):,} rows, "
            "drawn at known rates that favour rare classes and high scores. All else counts every "
            "row."
        )
        found = replace(found, notes=(*found.notes, note))
    labels = pl.Series([*map(str, model.classes), None], dtype=pl.String).gather(codes)
    weighted = job.weight is not None or len(codes) < table.n_rows
    return Checked(
        found,
        _stacked([piece.features for piece in pieces]),
        labels if job.coder else None,
        pl.Series(weights) if weighted else None,
        _stacked([piece.subgroups for piece in pieces]),
        table.notes,
        table.warnings,
        totals.class_sizes,
    )


def _plan(
    model: Model, table: PartedTable, features: Features, wanted: Wanted, seed: int, runner: Runner
) -> _Job:
    target, weight = wanted.found_in(model, table.columns)
    subgroups = named_columns(wanted.reporting.by, table.columns)
    labels, codes = None, np.array([-1])
    if target is not None:
        labels = count_labels(table, target, runner)
        spelled = _as_classes(pl.Series([*labels.classes, None], dtype=pl.String), model)
        codes = known_codes(spelled, model.labels, len(spelled))
    counts, coder = strata(table, labels).sum(axis=0), labels.codes if labels else None
    keeps_rows = wanted.reporting.report is not None
    row_bytes = 8 * len(model.classes) + (bytes_per_row(table) if keeps_rows else 0)
    rates = FOR_CHECK.for_rows_of(row_bytes).sizes(counts) / np.maximum(counts, 1)
    settings = weight, subgroups, keeps_rows, seed, runner.n_jobs
    return _Job(model, features, coder, codes, rates, *settings)


def _check_part(item: tuple[Part, int], job: _Job) -> tuple[Totals, _Piece]:
    (part, ties), model = item, job.model
    names = [
        *job.features.columns,
        job.coder.column if job.coder else None,
        job.weight,
        *job.subgroups,
    ]
    cells = part.cells([name for name in dict.fromkeys(names) if name is not None])
    classes = np.full(part.n_rows, -1) if job.coder is None else job.coder.of_cells(cells)
    table, codes = part.typed(cells), job.codes[classes]
    with naming(part.file):
        X, weights = job.features.of(table), _weights(table, job.weight)
        columns, scores, decided = Stream(model, job.n_jobs, ties).score(X)
        totals = Totals.of(model, X, columns, scores, decided, codes, weights)
    # The worst false alarms decide average precision, so high scores are the likelier to be kept.
    lift = (scores / model.prior)[:, model.judged].max(axis=1)
    chances = np.minimum(job.rates[classes] * (1 + lift / (lift.mean() or 1)), 1)
    rng = np.random.default_rng([job.seed, part.number])
    rows = np.flatnonzero(rng.random(part.n_rows) < chances)
    shown = (
        detached(frame, rows if job.keeps_rows else rows[:0]) if frame.width else frame
        for frame in (X, pl.DataFrame([table.frame[name] for name in job.subgroups]))
    )
    return totals, _Piece(codes[rows], scores[rows], weights[rows] / chances[rows], *shown)


def _weights(table: LoadedTable, name: str | None) -> Floats:
    n_rows = table.frame.height
    given = None if name is None else table.frame[name]
    if given is not None and given.dtype.is_numeric() and given.eq_missing(0).all():
        return np.zeros(n_rows)  # One part may well weigh nothing.
    weights = read_weights(given, n_rows)
    return np.ones(n_rows) if weights is None else weights
