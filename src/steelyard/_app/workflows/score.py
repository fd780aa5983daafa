"""The command `score`: adds probabilities and decisions to a table, partition by partition."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.workflows.options import GoalOptions, RunOptions
from steelyard._app.workflows.running import require_shared, runner_for, warn_all
from steelyard._app.workflows.scoring_input import (
    PartReader,
    model_with_goal,
    open_for,
    ties_before,
)
from steelyard._core.progress import Progress
from steelyard._evaluation.decisions.tie_breaking import cells_at
from steelyard._features.surprises import Surprises
from steelyard._io.dataset import Partition
from steelyard._io.names import free_names
from steelyard._io.options import ReadOptions
from steelyard._io.write_partitions import OutputRows, check_table_output, write_partitions
from steelyard._model.explain.reasons import reasons_in_words
from steelyard._model.model import Model
from steelyard._model.streaming import Stream


@dataclass(frozen=True)
class ScoreCounts:
    surprises: Surprises
    decisions: Counter[str]
    remarks: tuple[str, ...] = ()

    def __add__(self, other: ScoreCounts) -> ScoreCounts:
        remarks = tuple(dict.fromkeys((*self.remarks, *other.remarks)))
        return ScoreCounts(
            self.surprises + other.surprises, self.decisions + other.decisions, remarks
        )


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
    history: str | None,
    output: str,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
    n_reasons: int = 0,
) -> ScoredFile:
    """Write every row with its probability and decision."""
    require_shared(file, run)
    check_table_output(output, file, model, history)
    fitted, remarks = model_with_goal(model, aim)
    # Text stays text unless the output is named as a format with types.
    typed = None if output.rstrip("/").lower().endswith((".parquet", ".pq", ".xlsx")) else ()
    with runner_for(run, progress) as runner:
        table, reader = open_for(fitted, file, history, reading, runner, cut=True, typed=typed)
        before = ties_before(table, reader, runner) if len(table.partitions) > 1 else [None]
        jobs = list(zip(table.partitions, before, strict=True))
        # Counting the cores takes long beside a small table, so that waits until they are needed.
        n_jobs = run.jobs if len(jobs) == 1 and not run.on_cluster else runner.jobs_for(len(jobs))
        shared = reader, _decisions(fitted, typed is None), typed is None, n_reasons, n_jobs
        parts = write_partitions(output, table, runner, _score_part, jobs, *shared)
    nothing = ScoreCounts(Surprises(certain=reader.warnings), Counter(), tuple(table.warnings))
    scored = reduce(add, parts, nothing)
    remarks += [*scored.remarks, *scored.surprises.warnings(fitted.schema.fields)]
    warn_all(progress, remarks)
    counts = {name: scored.decisions[name] for name in fitted.names}
    summary = fitted.summary
    return ScoredFile(output, table.n_rows, counts, summary.positive, summary.threshold, remarks)


def _decisions(model: Model, typed: bool) -> pl.Series:
    """What is written for each class: in text, the training file's own spelling."""
    labels = pl.Series(model.labels)
    respelled = model.origin.target is not None and labels.cast(pl.String).to_list() != model.names
    return pl.Series(model.names) if respelled and not typed else labels


def _score_part(
    job: tuple[Partition, int | None],
    reader: PartReader,
    labels: pl.Series,
    typed: bool,
    n_reasons: int,
    n_jobs: int,
) -> OutputRows[ScoreCounts]:
    """Among many classes `probability` is that of the decision, and each class has its own too."""
    (part, ties), model = job, reader.model
    table = part.read() if typed else part.read_for_text(reader.columns.in_file)
    with part.file.naming_errors():
        X, reading = reader.read(part, table)
        if ties is None:  # The part is the whole table.
            probabilities = model.probabilities(reading.table, n_jobs)
            unlabelled = table.frame.drop(model.origin.target or (), strict=False)
            codes, remarks = model.decisions(probabilities, X, partial(cells_at, unlabelled))
        else:
            probabilities, codes = Stream(model, n_jobs, ties).score(X, reading.table)
            remarks = []
    shown = codes if model.positive is None else model.positive
    added = {
        "probability": pl.Series(probabilities[np.arange(len(codes)), shown]),
        "decision": labels.gather(codes),
    }
    for label, own in zip(model.names, probabilities.T, strict=True):
        if len(model.classes) > 2:
            added[f"probability_{label}"] = pl.Series(own)
    if n_reasons:
        found = reasons_in_words(model, reading.table, codes, n_reasons, n_jobs)
        lists = pl.Series(found, dtype=pl.List(pl.String)).list
        added |= {f"reason_{n + 1}": lists.get(n, null_on_oob=True) for n in range(n_reasons)}
    names = free_names(list(added), table.frame.columns)
    if names != list(added):
        remarks.append(
            f"The table has such columns already, so the new ones are {', '.join(names)}."
        )
    decisions = Counter(dict(zip(model.names, np.bincount(codes).tolist(), strict=False)))
    frame = table.frame.with_columns(**dict(zip(names, added.values(), strict=True)))
    intact = replace(table, _origin=replace(table._origin, intact=True))
    return OutputRows(frame, intact, ScoreCounts(reading.surprises, decisions, tuple(remarks)))
