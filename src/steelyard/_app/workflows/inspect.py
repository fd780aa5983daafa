"""The command `inspect`. Unlike the others, it reports a bad target rather than refusing it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from steelyard._app.workflows.loading import InputTable, open_input
from steelyard._app.workflows.options import RoleOptions, RunOptions, TableOptions
from steelyard._app.workflows.running import require_shared, runner_for
from steelyard._app.workflows.training_input import roles_of
from steelyard._core.labels import Labels
from steelyard._core.progress import Progress
from steelyard._core.tables import Target
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.target import ClassTarget, positive_code, refuse_quantity
from steelyard._features.column_roles import column_roles
from steelyard._features.leakage_checks import copies_warning, find_leaks, find_records
from steelyard._features.raw import read_features
from steelyard._features.roles import CONSTANT, EMPTY
from steelyard._features.schema import Schema
from steelyard._features.schema_learning import (
    ColumnOptions,
    column_warnings,
    learn_fields,
)
from steelyard._features.table_encoding import find_codes
from steelyard._io.options import ReadOptions
from steelyard._io.profile import Profile, profile
from steelyard._io.sample import SampleSize, bytes_per_row, choose_rows, is_small, strata
from steelyard.exceptions import DataError, Notice

FOR_INSPECT = SampleSize(200_000, 200_000)
_MAX_WHOLE_ROWS = 500_000


@dataclass(frozen=True)
class Inspection:
    title: str
    facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return self.facts


def inspect(
    source: TableOptions,
    roles: RoleOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Inspection:
    """Show how a file was read, its classes, and likely ids and leaks."""
    require_shared(source.file, run)
    problems = []
    with runner_for(run, progress) as runner:
        data = open_input(source, reading, runner, cut=True)
        try:
            if data.target is not None:
                data = data.with_classes(runner)
                data.complete_classes("have compare and fit skip them")
        except DataError as problem:
            problems.append(problem.notice.worded("command line"))
        data.positive()
        dataset, exact = data.dataset, is_small(data.dataset)
        sizes = strata(dataset, data.classes).sum(axis=0)
        if not exact or dataset.n_rows > _MAX_WHOLE_ROWS:
            sizes = FOR_INSPECT.for_rows_of(bytes_per_row(dataset)).sizes(sizes)
        choices = choose_rows(dataset, data.classes, sizes, run.seed)
        coder = data.classes.codes if data.classes else None
        counted = profile(dataset, runner, choices, coder, exact=exact)
    data = replace(
        data,
        table=replace(data.table, frame=counted.sample),
        labels=data.classes.names(counted.codes) if data.classes else None,
    )
    facts = _column_facts(data, counted)
    if sizes.sum() < dataset.n_rows:
        facts["notes"].append(f"Ids and leaks were sought in {sizes.sum():,} random rows.")
    if data.target is not None:
        facts["target"] = data.target
    labels = None
    if data.classes and data.labels is not None:
        try:
            found, classes = Target(data.labels.drop_nulls()).labels, data.classes.sizes()
            refuse_quantity(found)
            if classes:
                facts |= {
                    "classes": classes,
                    "ratio": min(classes.values()) / max(classes.values()),
                }
            found.require_several()
            labels = found
        except DataError as problem:
            problems.append(problem.notice.worded("command line"))
    if data.frame.width > (data.target is not None):
        found_roles, remarks = _roles(data, roles, reading, labels, counted)
        for column in facts["columns"]:
            column |= found_roles.get(column["name"], {})
        problems = [*remarks, *problems]
    about_file = [notice.worded("command line") for notice in data.notices]
    return Inspection(data.title, facts | {"warnings": [*about_file, *problems]})


def _column_facts(data: InputTable, counted: Profile) -> dict[str, Any]:
    columns = zip(data.frame.columns, counted.missing, counted.distinct, strict=True)
    return {
        "rows": data.n_rows,
        "columns": [
            {
                "name": name,
                "type": data.table.type_of(name),
                "missing": missing,
                "distinct": distinct.value,
                "distinct_exact": distinct.exact,
                **_apart(name, data),
            }
            for name, missing, distinct in columns
        ],
        "duplicates": counted.repeated_rows.value,
        "duplicates_exact": counted.repeated_rows.exact,
        "notes": list(data.table.notes),
    }


def _apart(name: str, data: InputTable) -> dict[str, Any]:
    """Return the role of a column that an option excludes from the features."""
    role = {data.target: "target", data.group: "group", data.time: "time"}.get(name)
    return {"role": role, "used": role is not None, "note": "" if role else "it was dropped"}


def _roles(
    data: InputTable,
    given: RoleOptions,
    reading: ReadOptions,
    labels: Labels | None,
    whole: Profile,
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Return the role that `fit` would give each column, and the warnings it would give."""
    features = data.features()
    if labels is not None and data.labels is not None:
        features = features.filter(data.labels.is_not_null())
    options = ColumnOptions(
        roles_of(given.role, data),
        formats=data.dataset.schema.formats,
        missing=tuple(reading.missing),
    )
    fields, columns = learn_fields(read_features(features), options, (), None)
    if data.frame.height < data.n_rows:  # A sample may miss a column's only other value.
        counts = zip(data.frame.columns, whole.distinct, whole.missing, strict=True)
        varied = {name for name, distinct, missing in counts if distinct.value + bool(missing) > 1}
        reason = "nearly_constant"
        fields = [
            replace(f, unused=reason) if f.name in varied and f.unused in (CONSTANT, EMPTY) else f
            for f in fields
        ]
    schema, codes = Schema(tuple(fields)), set[int]()
    remarks: list[Notice | str] = [*column_warnings(schema)]
    remarks += [
        f"Column {f.name!r} tells nothing: {f.why_unused}."
        for f in fields
        if f.unused in (CONSTANT, EMPTY)
    ]
    if schema.features:
        inputs = schema.table_of(columns)
        records = find_records(inputs, labels)
        if records is not None and data.frame.height == data.n_rows:
            remarks.append(copies_warning(inputs.n_rows - len(np.unique(records)), inputs.n_rows))
        elif data.frame.height < data.n_rows and whole.repeated_rows.value >= data.n_rows / 100:
            remarks.append(  # A sample misses most repeats.
                f"{whole.repeated_rows.value:,} of {data.n_rows:,} rows repeat an earlier row. If "
                "they are copies of one record, remove them."
            )
        if labels is not None:
            target = ClassTarget(labels, positive_code(labels, None))
            problem = Problem(inputs, target, fields=schema.inputs).drawn_from(data.class_sizes)
            codes = find_codes(problem, 0)
            remarks += find_leaks(schema, problem.with_records(records)).values()
    worded = [each if isinstance(each, str) else each.worded("command line") for each in remarks]
    return {role.name: asdict(role) for role in column_roles(schema, codes=codes)}, worded
