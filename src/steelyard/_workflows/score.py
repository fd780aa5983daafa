"""Adds probabilities and decisions to a file: as one stream, or part by part on any runner."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from steelyard._io.options import ReadOptions
from steelyard._io.output import output_format
from steelyard._io.parts import Part
from steelyard._io.pieces import naming
from steelyard._io.write import write_batches
from steelyard._io.write_parts import Rows, check_parted_output, is_folder_output, write_parts
from steelyard._models.model import Model
from steelyard._models.streaming import Seen, Stream
from steelyard._progress import Progress
from steelyard._runner import Runner
from steelyard._workflows.options import (
    GoalOptions,
    RunOptions,
)
from steelyard._workflows.running import runner_for, streams, warn_all
from steelyard._workflows.scoring_input import Features, load_model, open_for, read_for, ties_before
from steelyard.io import LoadedTable, check_output


@dataclass(frozen=True)
class Scored:
    seen: Seen
    decisions: Counter[str]
    remarks: tuple[str, ...] = ()

    def __add__(self, other: Scored) -> Scored:
        remarks = tuple(dict.fromkeys((*self.remarks, *other.remarks)))
        return Scored(self.seen + other.seen, self.decisions + other.decisions, remarks)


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
    in_parts = streams(file, reading, run) or output.endswith("/")
    if in_parts:
        check_parted_output(output, file)
    if not (in_parts and is_folder_output(output)):
        check_output(output, inputs=[file, model], table=True)
    classifier, remarks = load_model(model, aim, run)
    if in_parts:
        with runner_for(run, progress) as runner:
            scored = score_parts(classifier._model, file, output, reading, runner)
    else:
        scored = score_stream(classifier._model, file, output, reading, run, progress)
    remarks += [*scored.remarks, *scored.seen.remarks(classifier._model)]
    warn_all(progress, remarks)
    counts = {str(label): scored.decisions[str(label)] for label in classifier.classes_.tolist()}
    summary = classifier.summary_
    return ScoredFile(
        output, scored.seen.rows, counts, summary.positive, summary.threshold, remarks
    )


def score_stream(
    model: Model, file: str, output: str, reading: ReadOptions, run: RunOptions, progress: Progress
) -> Scored:
    stream, as_text = Stream(model, run.jobs), output_format(output) in ("csv", "tsv")
    done = Scored(Seen.nothing(model), Counter())

    def scored() -> Iterator[tuple[pl.DataFrame, LoadedTable]]:
        nonlocal done
        for table, features in read_for(model, file, reading, typed=() if as_text else None):
            if done.seen.rows:
                progress.say(f"Scored {done.seen.rows:,} rows.")
            rows = _with_scores(table, features, stream)
            done += rows.summary
            yield rows.frame, table

    write_batches(scored(), output)
    return done


def score_parts(
    model: Model, file: str, output: str, reading: ReadOptions, runner: Runner
) -> Scored:
    # Text stays text unless the output is named as a format with types.
    has_types = output.rstrip("/").lower().endswith((".parquet", ".pq", ".xlsx"))
    table, features = open_for(model, file, reading, runner, typed=None if has_types else ())
    jobs = list(zip(table.parts, ties_before(model, table, features, runner), strict=True))
    parts = write_parts(output, table, runner, _score_part, jobs, model, features, runner.n_jobs)
    return reduce(add, parts, Scored(Seen.nothing(model), Counter(), tuple(table.warnings)))


def _score_part(
    job: tuple[Part, int], model: Model, features: Features, n_jobs: int
) -> Rows[Scored]:
    part, ties = job
    table = part.read()
    with naming(part.file):
        return _with_scores(table, features.of(table), Stream(model, n_jobs, ties))


def _with_scores(table: LoadedTable, features: pl.DataFrame, stream: Stream) -> Rows[Scored]:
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
    names, remarks = _free_names(list(added), table.frame.columns), list(table.warnings)
    if names != list(added):
        remarks.append(
            f"The table has such columns already, so the new ones are {', '.join(names)}."
        )
    decisions = Counter({str(label): n for label, n in added["decision"].value_counts().rows()})
    frame = table.frame.with_columns(**dict(zip(names, added.values(), strict=True)))
    return Rows(frame, table, Scored(Seen.of(model, columns), decisions, tuple(remarks)))


def _free_names(wanted: list[str], taken: list[str]) -> list[str]:
    names, copy = wanted, 1
    while set(names) & set(taken):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names
