"""Recognises the column of row weights that a command wrote, which a model must not learn from."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.tables import Column, Table
from steelyard._features.schema import names_of
from steelyard.exceptions import DataError, Remedy

RESAMPLE_WEIGHT = "weight"
WEIGHT_COLUMNS = (RESAMPLE_WEIGHT,)


def find_weight_column(table: Table, classes: Indices, settled: Collection[int] = ()) -> str | None:
    """Return the name of the column of weights, if any. The user has `settled` some positions."""
    found = [
        name
        for position, name in enumerate(names_of(table) or ())
        # A command adds a number to a name that is taken.
        if (stem := re.sub(r"_[0-9]+$", "", name)) in WEIGHT_COLUMNS
        and position not in settled
        and (stem != RESAMPLE_WEIGHT or _undo_a_sample(table.column(position), classes))
    ]
    if len(found) > 1:
        raise DataError(
            f"Both {found[0]!r} and {found[1]!r} hold row weights.",
            code="several_weights",
            column=found[1],
            remedy=Remedy("Multiply them into one column, or drop one."),
        )
    return found[0] if found else None


def _undo_a_sample(column: Column, classes: Indices) -> bool:
    """Tell 1 / chance from a measured weight: none is below 1, and a class kept whole has all 1."""
    if column.kind not in ("float", "integer") or column.missing.any():
        return False
    raised = np.unique(classes[column.values > 1])
    return bool(column.values.min() == 1 and 0 < len(raised) < len(np.unique(classes)))
