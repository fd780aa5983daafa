"""What a report says about its table, and about how it was made."""

from __future__ import annotations

from dataclasses import dataclass, field

from scipy import sparse

from steelyard._core.tables import Table
from steelyard._evaluation.subgroups import Grouping

SCHEMES = {
    "stratified": "stratified folds",
    "grouped": "folds that keep each group together",
    "time": "folds that go forward in time",
}
_KINDS = {
    "float": "number",
    "integer": "whole number",
    "boolean": "yes or no",
    "time": "date or time",
    "category": "text",
}
_MAX_COLUMNS = 200


@dataclass(frozen=True)
class ReportOrigin:
    """What only the command line knows. From Python, the defaults stand."""

    title: str | None = None
    target: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    command: str | None = None
    groupings: list[Grouping] = field(default_factory=list)


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str
    missing: float


def describe_columns(table: Table) -> list[ColumnSummary]:
    if sparse.issparse(table.native):
        return []
    facts = []
    for position in range(min(table.n_columns, _MAX_COLUMNS)):
        column = table.column(position)
        name = f"column {position}" if table.names is None else str(table.names[position])
        facts.append(ColumnSummary(name, _KINDS[column.kind], float(column.missing.mean())))
    return facts


def subject_of(target: str | None, label: object) -> str:
    """Name a class with its column, since a label such as 1 says little alone."""
    return f"class {label}" if target is None else f"{target} = {label}"
