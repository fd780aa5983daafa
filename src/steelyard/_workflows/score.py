"""The command `score`: adds probabilities and decisions to a table, partition by partition."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from steelyard._io.dataset import Partition
from steelyard._io.names import free_names
from steelyard._io.options import ReadOptions
from steelyard._io.table import LoadedTable
from steelyard._io.write_partitions import OutputRows, check_table_output, write_partitions
from steelyard._models.model import Model
from steelyard._models.streaming import Seen, Stream
from steelyard._progress import Progress
from steelyard._workflows.options import GoalOptions, RunOptions
from steelyard._workflows.running import require_shared, runner_for, warn_all
from steelyard._workflows.scoring_input import ModelColumns, load_model, open_for, ties_before


@dataclass(frozen=True)
class ScoreCounts:
    seen: Seen
    decisions: Counter[str]
    remarks: tuple[str, ...] = ()

    def __add__(self, other: ScoreCounts) -> ScoreCounts:
        remarks = tuple(dict.fromkeys((*self.remarks, *other.remarks)))
        return ScoreCounts(self.seen + other.seen, self.decisions + other.decisions, remarks)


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
    output: str,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> ScoredFile:
    """Write every row with its probability and decision."""
    require_shared(file, run)
    check_table_output(output, file, model)
    classifier, remarks = load_model(model, aim, run)
    fitted = classifier._model
    # Text stays text unless the output is named as a format with types.
    typed = None if output.rstrip("/").lower().endswith((".parquet", ".pq", ".xlsx")) else ()
    with runner_for(run, progress) as runner:
        table, features = open_for(fitted, file, reading, runner, cut=True, typed=typed)
        jobs = list(
            zip(table.partitions, ties_before(fitted, table, features, runner), strict=True)
        )
        shared = fitted, features, runner.jobs_for(len(jobs))
        parts = write_partitions(output, table, runner, _score_part, jobs, *shared)
    scored = reduce(add, parts, ScoreCounts(Seen.nothing(fitted), Counter(), tuple(table.warnings)))
    remarks += [*scored.remarks, *scored.seen.remarks(classifier._model)]
    warn_all(progress, remarks)
    counts = {str(label): scored.decisions[str(label)] for label in classifier.classes_.tolist()}
    summary = classifier.summary_
    return ScoredFile(
        output, scored.seen.rows, counts, summary.positive, summary.threshold, remarks
    )


def _score_part(
    job: tuple[Partition, int], model: Model, features: ModelColumns, n_jobs: int
) -> OutputRows[ScoreCounts]:
    part, ties = job
    table = part.read()
    with part.file.naming_errors():
        return _with_scores(table, features.of(table), Stream(model, n_jobs, ties))


def _with_scores(
    table: LoadedTable, features: pl.DataFrame, stream: Stream
) -> OutputRows[ScoreCounts]:
    """Among many classes `probability` is that of the decision, and each class has its own too."""
    model, (columns, probabilities, codes) = stream.model, stream.score(features)
    shown = codes if model.positive is None else model.positive
    added = {
        "probability": pl.Series(probabilities[np.arange(len(codes)), shown]),
        "decision": pl.Series(model.labels).gather(codes),
    }
    for label, own in zip(model.classes, probabilities.T, strict=True):
        if len(model.classes) > 2:
            added[f"probability_{label}"] = pl.Series(own)
    names, remarks = free_names(list(added), table.frame.columns), []
    if names != list(added):
        remarks.append(
            f"The table has such columns already, so the new ones are {', '.join(names)}."
        )
    decisions = Counter({str(label): n for label, n in added["decision"].value_counts().rows()})
    frame = table.frame.with_columns(**dict(zip(names, added.values(), strict=True)))
    return OutputRows(frame, table, ScoreCounts(Seen.of(model, columns), decisions, tuple(remarks)))
