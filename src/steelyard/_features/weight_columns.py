"""Recognises the column of row weights that a command wrote, which a model must not learn from."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Column, Table
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import read_weights
from steelyard._features.contract import CellSource
from steelyard._features.schema import look_for, names_of
from steelyard._features.schema_learning import ColumnOptions, positions_of
from steelyard.exceptions import DataError, Notice, Remedy

RESAMPLE_WEIGHT = "weight"
AUDIT_WEIGHT = "audit_weight"
WEIGHT_COLUMNS = (RESAMPLE_WEIGHT, AUDIT_WEIGHT)


def take_weights(
    table: Table, problem: Problem, options: ColumnOptions
) -> tuple[Problem, ColumnOptions, list[Notice]]:
    """Drop any column of weights from the features, and weight the rows by it if nothing else does.

    A column that the user dropped, or gave a role, is left as it is.
    """
    name, weights = row_weights(table, problem.labels.codes, problem.weights, options)
    if name is None:
        return problem, options, []
    finding = "holds row weights, and is not learned from."
    if problem.weights is None or name == AUDIT_WEIGHT:
        finding = "holds row weights, so it weights the rows, and is not learned from."
    remedy = Remedy(
        f"If it is a measurement, pass roles={{{name!r}: 'number'}}.",
        f"If it is a measurement, give --role {name}=number.",
    )
    notice = CellSource(name).notice("weight_column", finding, remedy)
    drop = [*positions_of(table, options.drop, "drop"), *positions_of(table, name, "drop")]
    return replace(problem, weights=weights), replace(options, drop=drop), [notice]


def row_weights(
    table: Table, classes: Indices, given: Floats | None, options: ColumnOptions
) -> tuple[str | None, Floats | None]:
    """Return the name of any column of weights, and the rows' weights with the `given` ones."""
    name = _find_weight_column(table, classes, options)
    if name is None or (given is not None and name != AUDIT_WEIGHT):
        return name, given
    (position,) = positions_of(table, name, "drop")
    return name, with_audit_weights(given, _weights_in(table.column(position), name))


def audit_weights(table: Table) -> Floats | None:
    """Return the weights that `steelyard audit` wrote, if the table has them."""
    names = names_of(table) or []
    name = look_for(AUDIT_WEIGHT, names)
    return None if name is None else _weights_in(table.column(names.index(name)), name)


def with_audit_weights(given: Floats | None, of_audit: Floats | None) -> Floats | None:
    """Multiply a user's own weights by an audit's, unless they are those."""
    if given is None or of_audit is None:
        return of_audit if given is None else given
    return given if np.allclose(given, of_audit) else given * of_audit


def _weights_in(column: Column, name: str) -> Floats:
    if column.kind not in ("float", "integer") or column.missing.any():
        finding = "holds row weights, but has a gap or a value that is no number."
        raise CellSource(name).error(
            "bad_weights", finding, "Keep its values as they were written."
        )
    weights = read_weights(column.floats(), len(column.values))
    return np.ones(len(column.values)) if weights is None else weights


def _find_weight_column(table: Table, classes: Indices, options: ColumnOptions) -> str | None:
    dropped = positions_of(table, options.drop, "drop")
    settled = {*dropped, *positions_of(table, options.roles, "roles")}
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
