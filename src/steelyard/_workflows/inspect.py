"""What `inspect` finds. Unlike other commands it reports a bad target rather than refusing it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from steelyard._core.labels import Labels
from steelyard._features.leakage_checks import count_repeated_rows, find_suspects, repeated_rows
from steelyard._features.raw import read_features
from steelyard._io.options import ReadOptions
from steelyard._io.part_labels import count_labels
from steelyard._io.profile import Count, Profile, profile
from steelyard._io.sample import bytes_per_row, strata
from steelyard._progress import Progress
from steelyard._runner import Runner
from steelyard._tables import Target
from steelyard._validation.problem import refuse_quantity
from steelyard._workflows.loading import InputTable, load, missing_labels
from steelyard._workflows.options import (
    RunOptions,
    TableOptions,
)
from steelyard._workflows.running import runner_for, streams
from steelyard._workflows.sampling import (
    FOR_INSPECT,
    is_small,
    open_dataset,
    with_all_rows,
    with_sample,
)
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class Inspection:
    title: str
    facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return self.facts


def inspect(
    source: TableOptions, reading: ReadOptions, run: RunOptions, progress: Progress
) -> Inspection:
    if source.example is None and streams(source.file, reading, run):
        with runner_for(run, progress) as runner:
            data, facts = facts_of_parts(source, reading, run.seed, runner)
    else:
        data = load(source, reading)
        facts = facts_of(data)
    return Inspection(data.title, facts)


def facts_of(data: InputTable, whole: Profile | None = None) -> dict[str, Any]:
    """`whole` is of the table that `data` is a sample of."""
    frame, warnings = data.frame, list(data.table.warnings)
    counted = whole or _profile(frame)
    facts: dict[str, Any] = {
        "rows": data.n_rows,
        "columns": [
            {
                "name": name,
                "type": data.table.type_of(name),
                "missing": missing,
                "distinct": distinct.value,
                "distinct_exact": distinct.exact,
            }
            for name, missing, distinct in zip(
                frame.columns, counted.missing, counted.distinct, strict=True
            )
        ],
        "duplicates": counted.repeated_rows.value,
        "duplicates_exact": counted.repeated_rows.exact,
        "notes": data.table.notes,
    }
    labels, labelled = None, pl.repeat(True, frame.height, eager=True)
    if data.target is not None:
        facts["target"] = data.target
        data.positive()
        try:
            column, spelling = data.labels()
            warnings += spelling
            warnings += [missing_labels(column)] if column.null_count() and not whole else []
            classes = Target(column.drop_nulls()).labels
            refuse_quantity(classes)
            facts |= _class_facts(data.class_sizes or classes.sizes())
            classes.require_several()
            labels, labelled = classes, column.is_not_null()
        except DataError as problem:
            warnings.append(str(problem))
    if frame.width > (data.target is not None):
        warnings += _suspects(data, labelled, labels, whole)
    return {**facts, "warnings": warnings}


def facts_of_parts(
    source: TableOptions, reading: ReadOptions, seed: int, runner: Runner
) -> tuple[InputTable, dict[str, Any]]:
    table, data = open_dataset(source, reading, runner)
    if is_small(table):
        data = with_all_rows(data, table, runner)
        return data, facts_of(data)
    labels, problems = None, []
    try:
        if data.target is not None:
            labels = count_labels(table, data.target, runner)
            labels.require_complete(table)
    except DataError as problem:
        problems.append(str(problem))
    if labels is not None and data.wanted_positive is not None:
        labels.find(data.wanted_positive)
    sizes = FOR_INSPECT.for_rows_of(bytes_per_row(table)).sizes(strata(table, labels).sum(axis=0))
    sample = replace(data, target=data.target if labels else None, wanted_positive=None)
    sample = with_sample(sample, table, labels, sizes, seed, runner)
    facts = facts_of(sample, profile(table, runner))
    for column in facts["columns"]:  # The sample's labels have become text.
        column["type"] = data.table.type_of(column["name"])
    facts["notes"] = [*facts["notes"], f"Ids and leaks were sought in {sizes.sum():,} random rows."]
    facts["warnings"] += problems
    return data, facts | ({} if data.target is None else {"target": data.target})


def _profile(frame: pl.DataFrame) -> Profile:
    present = [
        column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()
        for column in frame.iter_columns()
    ]
    return Profile(
        [frame.height - len(values) for values in present],
        [Count(values.n_unique(), True) for values in present],
        Count(count_repeated_rows(read_features(frame)), True),
    )


def _suspects(
    data: InputTable, labelled: pl.Series, labels: Labels | None, whole: Profile | None
) -> list[str]:
    features = data.features().filter(labelled)
    found = find_suspects(read_features(features), labels, grouped=data.group is not None)
    if whole is None:
        return [suspect.message for suspect in found]
    # A sample misses most repeats, and may miss a column's only other value.
    counts = zip(data.frame.columns, whole.distinct, whole.missing, strict=True)
    varied = {name for name, distinct, missing in counts if distinct.value + bool(missing) > 1}
    repeats = repeated_rows(whole.repeated_rows.value, data.n_rows) if data.group is None else []
    return [suspect.message for suspect in repeats] + [
        suspect.message
        for suspect in found
        if suspect.column is not None
        and not (suspect.kind == "constant" and features.columns[suspect.column] in varied)
    ]


def _class_facts(sizes: dict[str, int]) -> dict[str, Any]:
    return {"classes": sizes, "ratio": min(sizes.values()) / max(sizes.values())} if sizes else {}
