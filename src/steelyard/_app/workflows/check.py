"""The command `check`: tests a model for drift and decay on newer rows, partition by partition."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.report.data import ReportOrigin
from steelyard._app.workflows.options import (
    CheckOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    ScoringOptions,
    split_commas,
    words_of,
)
from steelyard._app.workflows.reporting import check_report, named_columns
from steelyard._app.workflows.running import runner_for, streams, warn_all
from steelyard._app.workflows.scoring_input import (
    FileScorer,
    ScoringPart,
    load_model,
    open_for,
)
from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.runner import Runner
from steelyard._core.tables import Column, Table, TypedTable, as_table
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.subgroups import Grouping, read_groupings
from steelyard._evaluation.validation.row_values import match_classes, read_weights
from steelyard._features.schema import look_for
from steelyard._features.violations import ContractViolations
from steelyard._features.weight_columns import AUDIT_WEIGHT, audit_weights, with_audit_weights
from steelyard._io.class_counts import LabelCodes, count_classes
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import detached
from steelyard._io.sample import SampleSize, bytes_per_row, strata
from steelyard._io.table import LoadedTable
from steelyard._model.audit import as_audit
from steelyard._model.check.breakdown import Slicing, dating_column
from steelyard._model.check.comparison import (
    about_the_old_model,
    histories_for,
    in_terms_of,
    matching_classes,
)
from steelyard._model.check.evidence import Evidence
from steelyard._model.check.judging import judge
from steelyard._model.check.labels import grouping_column, groups_in
from steelyard._model.check.verdicts import advising_recalibration
from steelyard._model.model import Model
from steelyard.classifier import Check, RareEventClassifier
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

FOR_CHECK = SampleSize(500_000, 1_000_000)
_ROWS_TO_GROUP = 1_000_000  # The subgroups of a larger table are chosen from a sample.


@dataclass(frozen=True)
class CheckedFile:
    """The result, and the rows that a report is drawn from."""

    found: Check
    origin: ReportOrigin
    classifier: RareEventClassifier
    scored: Scored  # All the rows, or a weighted sample of them.
    inputs: Table | None  # The same rows as the model reads them, if a report is wanted.
    class_sizes: Indices

    def to_dict(self) -> dict[str, Any]:
        return {**self.found.to_dict(), "warnings": self.origin.warnings}

    def report(self, command: str) -> str:
        from steelyard._app.report.check import check_page

        origin = replace(self.origin, command=command)
        assert self.inputs is not None
        return check_page(
            self.classifier, self.found, origin, self.scored, self.inputs, self.class_sizes
        )


@dataclass(frozen=True)
class _CheckJob:
    reader: FileScorer
    coder: LabelCodes | None
    codes: Indices  # The model's code for each class of the table; last, -1 for no label.
    rates: Floats  # At which those are sampled.
    weight: str | None
    audit_weight: str | None
    slicing: Slicing
    time: str | None
    group: str | None
    keeps_rows: bool
    seed: int
    n_jobs: int
    new_classes: dict[str, int]
    old: FileScorer | None = None  # Of the model to compare with.


@dataclass(frozen=True)
class _CheckedPart:
    evidence: Evidence
    violations: ContractViolations
    old_violations: ContractViolations
    # For a report, the sampled rows: the model's columns, and the features of their history,
    # which those rows alone would not give.
    features: pl.DataFrame
    history: Floats


def check(
    model: str,
    file: str,
    scoring: ScoringOptions,
    options: CheckOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    report: ReportOptions,
    run: RunOptions,
    progress: Progress,
) -> CheckedFile:
    """See whether newer rows have drifted and the goal is still met."""
    history = scoring.history
    check_report(replace(report, by=None), model, file, history, options.against)
    classifier = load_model(model, aim, run)
    fitted, cut, old = classifier._model, streams(file, reading, run), None
    if options.against is not None:
        if "-" in (file, history):
            raise InvalidParameterError(
                "With --against, each model reads the rows in its own way, so they cannot come "
                "from standard input. Give a file."
            )
        old = load_model(options.against, aim, run)._model
        matching_classes(fitted, old)
        history, old_history = histories_for(fitted, old, history)
    roles = options.target or fitted.origin.target, options.weight or fitted.origin.weight
    typed = [*roles, *(name for entry in report.by or () for name in (entry, *split_commas(entry)))]
    typed += [options.time or dating_column(fitted), AUDIT_WEIGHT]
    with runner_for(run, progress) as runner:
        opened = partial(open_for, file=file, reading=reading, runner=runner, cut=cut, typed=typed)
        own = replace(scoring, history=history)
        table, reader = opened(fitted, scoring=own, labels=roles[0], refuses=False, watches=True)
        fitted = reader.model
        job = _plan(table, reader, options, report, run.seed, runner)
        parts: list[tuple[ScoringPart, ...]] = [(part,) for part in reader.parts(table, runner)]
        if old is not None:
            labelled_by = job.coder.column if job.coder else None
            with about_the_old_model():
                own = ScoringOptions(old_history, scoring.no_history)
                again, other = opened(old, scoring=own, labels=labelled_by, refuses=False)
                _require_same_rows(table, again)
                twins = other.parts(again, runner)
            parts = [(*part, twin) for part, twin in zip(parts, twins, strict=True)]
            job = replace(job, old=other)
        pieces = list(runner.map(_check_part, parts, job, label="Checking"))
    evidence = Evidence.joined([piece.evidence for piece in pieces])
    if not evidence.totals.weight:
        raise DataError(f"Every weight in {job.weight!r} is 0. Give some rows a positive one.")
    notices: list[Notice | str] = []
    if job.old is not None:
        of_old = job.old.notices_of(piece.old_violations for piece in pieces)
        notices += [notice.within("For the old model") for notice in of_old]
    about_rows = [*reader.notices_of(p.violations for p in pieces), *evidence.scored.notices]
    refusals = [progress.worded(notice) for notice in about_rows if notice.refusing]
    found, scored = judge(fitted, evidence, job.new_classes, refusals), evidence.scored
    if found.command is not None:
        same = CheckOptions(options.target, options.weight, as_of=options.as_of, time=options.time)
        command = _recalibrate_command(model, file, words_of(scoring, same, aim, reading))
        found = advising_recalibration(found, command)
    if len(scored) < table.n_rows:
        note = (
            f"The ranking, the calibration and any report's charts rest on {len(scored):,} rows, "
            "drawn at known rates that favour rare classes and high scores. All else counts every "
            "row."
        )
        found = replace(found, notes=(*found.notes, note))
    inputs = None
    if job.keeps_rows:
        X = pl.concat(piece.features for piece in pieces)
        inputs = _inputs(fitted, X, np.concatenate([piece.history for piece in pieces]))
    notices += [*table.warnings, *(notice for notice in about_rows if not notice.refusing)]
    set_apart = sum(job.new_classes.values()) if fitted.positive is None else 0
    unlabelled = found.rows - found.labelled_rows - set_apart - found.young_rows
    if found.labelled_rows and unlabelled > 0 and not options.skip_unlabelled:
        notices.append(
            f"{unlabelled:,} of {found.rows:,} rows have no label, so they "
            "count towards drift only. If that is expected, give --skip-unlabelled."
        )
    if job.coder is None and roles[0] is None and not options.skip_unlabelled:
        text = "The model does not know which column holds the labels, so none was read."
        notices.append(Notice("no_target", text, remedy=Remedy("Name it with --target COL.")))
    remarks = warn_all(progress, notices)
    splits = list(job.slicing.groupings)
    title = "Standard input" if file == "-" else file
    origin = ReportOrigin(title, roles[0], table.notes, remarks, "", splits)
    return CheckedFile(found, origin, classifier, scored, inputs, evidence.totals.class_sizes)


def _recalibrate_command(model: str, file: str, words: Iterable[str]) -> str:
    path = Path(model)
    output = str(path.with_stem(f"{path.stem}-recalibrated"))
    return shlex.join(["steelyard", "recalibrate", model, file, *words, "-o", output])


def _require_same_rows(table: Dataset, again: Dataset) -> None:
    if [part.n_rows for part in table.partitions] != [part.n_rows for part in again.partitions]:
        raise DataError(
            f"It finds {again.n_rows:,} rows in the file, and the new one {table.n_rows:,}. Say "
            "where the table begins, with --skip-rows and --header."
        )


def _inputs(model: Model, X: pl.DataFrame, history: Floats) -> Table:
    schema = model.schema
    own = schema.read_columns(X, schema.features, None)[0].values()
    return TypedTable([*own, *map(Column.of_array, history.T)], [f.name for f in schema.inputs])


def _plan(
    table: Dataset,
    reader: FileScorer,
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
    slicing = Slicing((), options.period, options.as_of, options.time)
    time = slicing.time_column(model, table.columns)
    groupings = _groupings(table, named_columns(report.by, table.columns), seed, runner)
    slicing = replace(slicing, groupings=groupings)
    labels, codes, new_classes = None, np.array([-1]), dict[str, int]()
    if target := target or table.declared_target:
        labels = count_classes(table, target, runner)
        codes, new_classes = match_classes(labels.sizes(), model.labels)
    counts, coder = strata(table, labels).sum(axis=0), labels.codes if labels else None
    keeps_rows = report.report is not None
    rates = np.ones(len(counts))
    if table.partitions[0].held is None:
        n_scores = len(model.classes) * (1 if options.against is None else 2)
        row_bytes = 8 * n_scores + (bytes_per_row(table) if keeps_rows else 0)
        rates = FOR_CHECK.for_rows_of(row_bytes).sizes(counts) / np.maximum(counts, 1)
    of_audit = look_for(AUDIT_WEIGHT, table.columns)
    group = look_for(grouping_column(model), table.columns)
    n_jobs = runner.jobs_for(len(table.partitions))
    settings = weight, of_audit, slicing, time, group, keeps_rows, seed, n_jobs
    return _CheckJob(reader, coder, codes, rates, *settings, new_classes)


def _groupings(table: Dataset, names: list[str], seed: int, runner: Runner) -> list[Grouping]:
    """Choose the subgroups before the parts are scored, so that all parts count the same ones."""
    if not names:
        return []
    share = min(_ROWS_TO_GROUP / table.n_rows, 1)
    parts = runner.map(_some_rows, table.partitions, names, share, seed, label="Finding subgroups")
    columns = pl.concat(parts)
    found = read_groupings(columns.to_dict(), as_table(columns))
    return [grouping.take(np.arange(0)) for grouping in found]


def _some_rows(part: Partition, names: list[str], share: float, seed: int) -> pl.DataFrame:
    drawn = np.random.default_rng([seed, part.number]).random(part.n_rows) < share
    return detached(part.read(names).frame[names], np.flatnonzero(drawn))


def _check_part(item: tuple[ScoringPart, ...], job: _CheckJob) -> _CheckedPart:
    part, model = item[0].partition, job.reader.model
    names = [
        *job.reader.columns.in_file,
        job.coder.column if job.coder else None,
        job.weight,
        job.audit_weight,
        job.time,
        job.group,
        *(grouping.column for grouping in job.slicing.groupings),
    ]
    cells = part.raw([name for name in dict.fromkeys(names) if name is not None])
    classes = np.full(part.n_rows, -1) if job.coder is None else job.coder.of(cells)
    table, codes = part.read() if part.held else part.parse(cells), job.codes[classes]
    with part.file.naming_errors():
        of_audit = audit_weights(as_table(table.frame)) if job.audit_weight else None
        weights = with_audit_weights(_weights(table, job.weight), of_audit)
    # An audit is scored as it was when drawn: before its labels were known.
    known = None if job.audit_weight else codes
    reading, scored = job.reader.score(item[0], table, job.n_jobs, known, weights)
    scored = as_audit(model, replace(scored, labels=model.own_codes(codes)), of_audit)
    old, old_violations = None, ContractViolations()
    if job.old is not None:
        # The labels that its history needs are among its events already.
        with about_the_old_model():
            own = item[1].partition.read(job.old.columns.in_file)
            old_reading, old = job.old.score(item[1], own, job.n_jobs)
        old, old_violations = in_terms_of(model, job.old.model, old), old_reading.violations
    X, columns, scores = job.reader.columns.of(table), reading.table, scored.probabilities
    # The worst false alarms decide average precision, so high scores are the likelier to be kept.
    lift = (scores / model.prior)[:, model.judged].max(axis=1)
    chances = np.minimum(job.rates[classes] * (1 + lift / (lift.mean() or 1)), 1)
    rng = np.random.default_rng([job.seed, part.number])
    rows = np.flatnonzero(rng.random(part.n_rows) < chances)
    shown = rows if job.keeps_rows else rows[:0]
    features = detached(X, shown) if X.width else X
    made = range(len(model.schema.features), columns.n_columns)
    history = (
        np.array([columns.column(j).values[shown] for j in made]).reshape(len(made), len(shown)).T
    )
    frame = as_table(table.frame)
    groupings = [
        own.applied_to(frame.column(table.frame.get_column_index(own.column)))
        for own in job.slicing.groupings
    ]
    slicing = replace(job.slicing, groupings=groupings)
    with part.file.naming_errors():
        times = slicing.times_of(model, reading, frame)
    evidence = Evidence.of(model, reading, scored, old, slicing, times, groups_in(model, frame))
    evidence = evidence.sampled(rows, chances[rows])
    return _CheckedPart(evidence, reading.violations, old_violations, features, history)


def _weights(table: LoadedTable, name: str | None) -> Floats:
    n_rows = table.frame.height
    given = None if name is None else table.frame[name]
    if given is not None and given.dtype.is_numeric() and given.eq_missing(0).all():
        return np.zeros(n_rows)  # One part may well weigh nothing.
    weights = read_weights(given, n_rows)
    return np.ones(n_rows) if weights is None else weights
