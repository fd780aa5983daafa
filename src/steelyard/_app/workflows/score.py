"""The command `score`: adds probabilities and decisions to a table, partition by partition."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.workflows.options import GoalOptions, RunOptions, ScoringOptions
from steelyard._app.workflows.running import require_shared, runner_for, warn_all
from steelyard._app.workflows.scoring_input import (
    FileScorer,
    ScoringPart,
    model_with_goal,
    open_for,
)
from steelyard._core.arrays import Indices
from steelyard._core.progress import Progress
from steelyard._features.far_values import notes_by_row
from steelyard._features.violations import ContractViolations
from steelyard._io.dataset import Dataset
from steelyard._io.formats.layout import DOUBTFUL_HEADER
from steelyard._io.names import free_names
from steelyard._io.options import EveryRow, ReadOptions, advice
from steelyard._io.write_partitions import (
    OutputRows,
    check_table_output,
    has_types,
    write_partitions,
)
from steelyard._model.explain.reasons import reasons_in_words
from steelyard._model.intervals import probability_intervals, require_intervals
from steelyard._model.model import Model
from steelyard.exceptions import DataError, Notice


class _NeedsNotes(Exception):
    """A row has a note, and the parts before it were written without that column."""


@dataclass(frozen=True)
class _PartSummary:
    violations: ContractViolations
    decisions: Indices  # The rows that got each class.
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class ScoredFile:
    output: str
    rows: int
    decisions: dict[str, int]
    positive: Any
    threshold: float | None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def score(
    model: str,
    file: str,
    scoring: ScoringOptions,
    output: str,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
    n_reasons: int = 0,
    interval: bool = False,
) -> ScoredFile:
    """Write every row with its probability and decision."""
    require_shared(file, run)
    check_table_output(output, file, model, scoring.history)
    fitted = model_with_goal(model, aim)
    if interval:
        require_intervals(fitted)
    typed = None if has_types(output) else ()
    reading = EveryRow(**vars(reading))
    with runner_for(run, progress) as runner:
        table, reader = open_for(fitted, file, scoring, reading, runner, cut=True, typed=typed)
        _refuse_guessed_header(table, fitted)
        jobs = reader.parts(table, runner)
        # Counting the cores takes long beside a small table, so that waits until they are needed.
        n_jobs = run.jobs if len(jobs) == 1 and not run.on_cluster else runner.jobs_for(len(jobs))
        labels = _decisions(fitted, typed is None)
        shared = reader, labels, typed is None, n_reasons, interval, n_jobs
        has_notes = False if len(jobs) > 1 else None
        if output == "-" and len(jobs) > 1:  # What was printed could not be taken back.
            has_notes = bool(reader.survey(table, runner).first_far)

        def notices_of(parts: list[_PartSummary]) -> list[Notice]:
            return reader.notices_of(part.violations for part in parts)

        write = partial(write_partitions, output, table, runner, _score_part, jobs, *shared)
        try:
            parts = write(has_notes, verify=notices_of)
        except _NeedsNotes:
            parts = write(True, verify=notices_of)
    notices: list[Notice | str] = [
        *table.warnings,
        *dict.fromkeys(n for part in parts for n in part.notices),
    ]
    remarks = warn_all(progress, [*notices, *notices_of(parts)])
    counts = dict(
        zip(fitted.names, np.sum([p.decisions for p in parts], axis=0).tolist(), strict=True)
    )
    summary = fitted.summary
    return ScoredFile(output, table.n_rows, counts, summary.positive, summary.threshold, remarks)


def _refuse_guessed_header(table: Dataset, model: Model) -> None:
    """Refuse a first line that may be a row, where the model has no names to confirm it by."""
    if not model.schema.is_named and table.columns != list(map(str, range(len(table.columns)))):
        for notice in table.warnings:
            if notice.code == DOUBTFUL_HEADER:
                remedy = advice(
                    "Confirm it with {}, or give {}.", ("header", True), ("header", False)
                )
                raise DataError(replace(notice, remedy=remedy))


def _decisions(model: Model, typed: bool) -> pl.Series:
    """Return the value to write for each class; in text, the training file's own spelling."""
    labels = pl.Series(model.labels)
    respelled = model.origin.target is not None and labels.cast(pl.String).to_list() != model.names
    return pl.Series(model.names) if respelled and not typed else labels


def _score_part(
    job: ScoringPart,
    reader: FileScorer,
    labels: pl.Series,
    typed: bool,
    n_reasons: int,
    interval: bool,
    n_jobs: int,
    has_notes: bool | None,
) -> OutputRows[_PartSummary]:
    """Score one partition, and add the probability, the decision and any reasons to its rows.

    All parts have a column of notes, or none does. `has_notes` is None if this is the only one.
    """
    part, model = job.partition, reader.model
    table = part.read() if typed else part.read_for_text(reader.columns.in_file)
    reading, scored = reader.score(job, table, n_jobs)
    probabilities, codes, notices = scored.probabilities, scored.row_decisions, scored.notices
    shown = codes if model.positive is None else model.positive
    added = {
        "probability": pl.Series(probabilities[np.arange(len(codes)), shown]),
        "decision": labels.gather(codes),
    }
    added |= dict(zip(model.class_keys, map(pl.Series, probabilities.T), strict=False))
    if interval:
        low, high = map(pl.Series, probability_intervals(model, reading.table).T)
        added |= {"probability_low": low, "probability_high": high}
    if n_reasons:
        found = reasons_in_words(model, reading.table, codes, n_reasons, n_jobs)
        lists = pl.Series(found, dtype=pl.List(pl.String)).list
        added |= {f"reason_{n + 1}": lists.get(n, null_on_oob=True) for n in range(n_reasons)}
    notes = notes_by_row(reader.scorer.row_notices(reading))
    if notes and has_notes is False:
        raise _NeedsNotes
    names = free_names(list(added), table.frame.columns)
    if names != list(added):
        text = f"The table has such columns already, so the new ones are {', '.join(names)}."
        notices = (*notices, Notice("renamed_output", text))
    if notes or has_notes:  # It is named apart, so that one odd row cannot rename the others.
        blank = pl.repeat(None, len(codes), dtype=pl.String, eager=True)
        rows = sorted(notes)
        added["note"] = blank.scatter(rows, [notes[row] for row in rows]) if notes else blank
        names += free_names(["note"], table.frame.columns)
    decisions = np.bincount(codes, minlength=len(model.classes))
    frame = table.frame.with_columns(**dict(zip(names, added.values(), strict=True)))
    intact = replace(table, intact=True)
    return OutputRows(frame, intact, _PartSummary(reading.violations, decisions, notices))
