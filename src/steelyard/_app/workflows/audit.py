"""The command `audit`: writes the rows to label, with the weights that `check` needs."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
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
from steelyard._features.schema import look_for
from steelyard._features.violations import ContractViolations
from steelyard._features.weight_columns import AUDIT_WEIGHT
from steelyard._io.dataset import Partition
from steelyard._io.options import EveryRow, ReadOptions
from steelyard._io.write_partitions import (
    OutputRows,
    check_table_output,
    has_types,
    write_partitions,
)
from steelyard._model.audit import Audit, audit_levels, draw_audit, require_alerts
from steelyard.exceptions import DataError, Notice


@dataclass(frozen=True)
class AuditFile:
    output: str
    rows: int  # Of the whole table.
    flagged: int
    sampled: int
    seed: int
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def audit(
    model: str,
    file: str,
    n_rows: int,
    output: str,
    scoring: ScoringOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> AuditFile:
    """Write every flagged row and `n_rows` of the others. It holds two bytes for each row."""
    require_shared(file, run)
    check_table_output(output, file, model, scoring.history)
    fitted = model_with_goal(model, aim)
    require_alerts(fitted)
    typed = None if has_types(output) else ()
    reading = EveryRow(**vars(reading))
    with runner_for(run, progress) as runner:
        table, reader = open_for(fitted, file, scoring, reading, runner, cut=True, typed=typed)
        if name := look_for(AUDIT_WEIGHT, table.columns):
            raise DataError(
                f"The table has a column {name!r}, so it is an audit already.",
                code="audit_of_audit",
                column=name,
                remedy="Give the whole table.",
            )
        parts = reader.parts(table, runner)
        shared = reader, runner.jobs_for(len(parts))
        levels, violations, remarks = zip(
            *runner.map(_score_part, parts, *shared, label="Scoring"), strict=True
        )
        notices = [*table.warnings, *dict.fromkeys(n for own in remarks for n in own)]
        notices += reader.notices_of(violations)
        samples = list(draw_audit(levels, n_rows, np.random.RandomState(run.seed)))
        jobs = list(zip(table.partitions, samples, strict=True))
        write_partitions(output, table, runner, _chosen_rows, jobs, reader, typed is None)
    flagged = sum(int(sample.flagged.sum()) for sample in samples)
    sampled = sum(len(sample.rows) for sample in samples) - flagged
    return AuditFile(output, table.n_rows, flagged, sampled, run.seed, warn_all(progress, notices))


def _score_part(
    job: ScoringPart, reader: FileScorer, n_jobs: int
) -> tuple[Indices, ContractViolations, tuple[Notice, ...]]:
    reading, scored = reader.score(job, job.partition.read(reader.columns.in_file), n_jobs)
    return audit_levels(reader.model, scored), reading.violations, scored.notices


def _chosen_rows(job: tuple[Partition, Audit], reader: FileScorer, typed: bool) -> OutputRows[None]:
    part, sample = job
    table = part.read() if typed else part.read_for_text(reader.columns.in_file)
    written = {name: cells.gather(sample.rows) for name, cells in table.written.items()}
    chosen = replace(table, frame=table.frame[sample.rows], written=written, intact=True)
    return OutputRows(
        chosen.frame.with_columns(pl.Series(AUDIT_WEIGHT, sample.weights)), chosen, None
    )
