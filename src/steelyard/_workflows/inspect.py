"""What `inspect` finds. Unlike other commands it reports a bad target rather than refusing it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from steelyard._core.labels import Labels
from steelyard._features.leakage_checks import find_leaks, repeated_rows
from steelyard._features.raw import read_features
from steelyard._io.options import ReadOptions
from steelyard._io.profile import Profile, profile
from steelyard._io.sample import SampleSize, bytes_per_row, choose_rows, is_small, strata
from steelyard._progress import Progress
from steelyard._tables import Target
from steelyard._validation.target import refuse_quantity
from steelyard._workflows.loading import InputTable, open_input
from steelyard._workflows.options import RunOptions, TableOptions
from steelyard._workflows.running import require_shared, runner_for
from steelyard.exceptions import DataError

FOR_INSPECT = SampleSize(200_000, 200_000)
_MAX_WHOLE_ROWS = 500_000


@dataclass(frozen=True)
class Inspection:
    title: str
    facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return self.facts


def inspect(
    source: TableOptions, reading: ReadOptions, run: RunOptions, progress: Progress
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
            problems.append(str(problem))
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
    labels, spelling = None, data.classes.warnings if data.classes else []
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
            problems.append(str(problem))
    if data.frame.width > (data.target is not None):
        problems = [*_leak_warnings(data, labels, counted), *problems]
    return Inspection(data.title, facts | {"warnings": [*dataset.warnings, *spelling, *problems]})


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
            }
            for name, missing, distinct in columns
        ],
        "duplicates": counted.repeated_rows.value,
        "duplicates_exact": counted.repeated_rows.exact,
        "notes": list(data.table.notes),
    }


def _leak_warnings(data: InputTable, labels: Labels | None, whole: Profile) -> list[str]:
    features = data.features()
    if labels is not None and data.labels is not None:
        features = features.filter(data.labels.is_not_null())
    found = find_leaks(read_features(features), labels, grouped=data.group is not None)
    if data.frame.height == data.n_rows:
        return [suspect.text for suspect in found]
    # A sample misses most repeats, and may miss a column's only other value.
    counts = zip(data.frame.columns, whole.distinct, whole.missing, strict=True)
    varied = {name for name, distinct, missing in counts if distinct.value + bool(missing) > 1}
    repeats = repeated_rows(whole.repeated_rows.value, data.n_rows) if data.group is None else []
    return [suspect.text for suspect in repeats] + [
        suspect.text
        for suspect in found
        if suspect.column is not None
        and not (suspect.code == "constant" and features.columns[suspect.column] in varied)
    ]
