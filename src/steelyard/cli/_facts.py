"""What `inspect` finds. Unlike other commands it reports a bad target rather than refusing it."""

from __future__ import annotations

from typing import Any

import polars as pl

from steelyard._core.labels import Labels
from steelyard._features.raw import read_features
from steelyard._features.suspects import count_repeated_rows, find_suspects
from steelyard._tables import Target
from steelyard.cli._loading import Dataset, missing_labels
from steelyard.exceptions import DataError
from steelyard.model_selection._problem import refuse_quantity


def facts_of(data: Dataset) -> dict[str, Any]:
    frame, warnings = data.frame, list(data.table.warnings)
    facts: dict[str, Any] = {
        "rows": frame.height,
        "columns": [_column_facts(data, series) for series in frame.iter_columns()],
        "duplicates": count_repeated_rows(read_features(frame)),
        "notes": data.table.notes,
    }
    labels, labelled = None, pl.repeat(True, frame.height, eager=True)
    if data.target is not None:
        facts["target"] = data.target
        data.positive()
        try:
            column, spelling = data.labels()
            warnings += [*spelling, *([missing_labels(column)] if column.null_count() else [])]
            classes = Target(column.drop_nulls()).labels
            refuse_quantity(classes)
            facts |= _class_facts(classes)
            classes.require_several()
            labels, labelled = classes, column.is_not_null()
        except DataError as problem:
            warnings.append(str(problem))
    if frame.width > (data.target is not None):
        table = read_features(data.features().filter(labelled))
        warnings += [
            s.message for s in find_suspects(table, labels, grouped=data.group is not None)
        ]
    return {**facts, "warnings": warnings}


def _column_facts(data: Dataset, series: pl.Series) -> dict[str, Any]:
    present = series.drop_nulls().drop_nans() if series.dtype.is_float() else series.drop_nulls()
    return {
        "name": series.name,
        "type": data.table.type_of(series.name),
        "missing": len(series) - len(present),
        "distinct": present.n_unique(),
    }


def _class_facts(labels: Labels) -> dict[str, Any]:
    if not len(labels):
        return {}
    return {"classes": labels.sizes(), "ratio": float(labels.counts.min() / labels.counts.max())}
