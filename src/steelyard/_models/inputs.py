"""The arguments of `fit` and `check`, checked once."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from steelyard._core.arrays import Array, Indices
from steelyard._core.labels import is_missing
from steelyard._features.raw import positive_code, read_weights, require_length
from steelyard._features.schema import dense_table
from steelyard._tables import Target, vector_values
from steelyard._validation.problem import Problem
from steelyard.exceptions import DataError

MAX_CLASSES = 200


def read_problem(
    X: Any, y: Any, pos_label: Any, sample_weight: Any, groups: Any, time: Any, class_sizes: Any
) -> tuple[Problem, Indices]:
    """The rows that have any weight, and their positions in `X`. All the classes are kept."""
    if y is None:
        raise DataError("A classifier requires y to be passed, but the target y is None.")
    table = dense_table(X)
    y = y if hasattr(y, "__len__") or hasattr(y, "shape") else np.asarray(y)
    if getattr(y, "shape", ())[1:] == (1,):
        y = column_or_1d(y, warn=True)
    require_length("y", y, table.n_rows)
    labels = Target(y).labels
    labels.require_several()
    positive = None if pos_label is None else positive_code(labels, pos_label)
    if labels.n_classes == 2 and positive is None:
        positive = int(labels.counts[1] <= labels.counts[0])
    named = labels.label(int(positive or 0)) if labels.n_classes == 2 else None
    problem = Problem.read(
        table,
        y,
        positive=named,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        class_sizes=class_sizes,
    )
    if labels.n_classes > MAX_CLASSES:
        raise DataError(
            f"The target has {labels.n_classes:,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some."
        )
    if not problem.labels.counts.all():
        empty = labels.label(int(problem.labels.counts.argmin()))
        raise DataError(f"Every row of class {empty!r} has weight 0. Remove that class's rows.")
    weights = read_weights(sample_weight, table.n_rows)
    source = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    return replace(problem, positive=positive), source


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """The code of each label, or -1 where there is none. 1 and "1" are the same class."""
    if y is None:
        return np.full(n_rows, -1)
    require_length("y", y, n_rows)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    code_of = {str(label): code for label, code in code_of.items()} | code_of
    labels = vector_values(y).ravel().tolist()
    codes = [-1 if is_missing(v) else code_of.get(v, code_of.get(str(v))) for v in labels]
    if None in codes:
        raise DataError(
            f"The labels include {labels[codes.index(None)]!r}, but the model's classes are "
            f"{classes.tolist()[:20]}. Spell them as in training."
        )
    return np.array(codes)
