"""What an HTML report needs to know of a command."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl

from steelyard._app.workflows.options import ReportOptions, split_commas
from steelyard._core.progress import Progress
from steelyard._io.names import find_column
from steelyard.exceptions import InvalidParameterError

if TYPE_CHECKING:
    from steelyard._app.report.data import ReportOrigin
    from steelyard._app.workflows.loading import InputTable
    from steelyard._evaluation.subgroups import Grouping


def check_report(options: ReportOptions, *inputs: str | None, output: str | None = None) -> None:
    """Validate the report's options. Call it first, so that a bad destination costs no time."""
    if options.report is not None:
        from steelyard._app.report.page import check_destination

        check_destination(options.report, inputs=list(inputs))
        if output is not None and os.path.realpath(output) == os.path.realpath(options.report):
            raise InvalidParameterError("--report and -o name one file. Give each its own.")
    elif options.by:
        raise InvalidParameterError("--by shapes the report. Add --report OUT.html.")


def named_columns(entries: Sequence[str] | None, columns: Sequence[str]) -> list[str]:
    """The columns that a repeated option names. An entry may list several, with commas."""
    names = [
        find_column(name, columns)
        for entry in entries or ()
        for name in ([entry] if entry in columns else split_commas(entry))
    ]
    return list(dict.fromkeys(names))


def report_origin(
    data: InputTable, options: ReportOptions, warnings: list[str], progress: Progress
) -> ReportOrigin:
    """Gather what a report says of its input. Call it early, as a --by column may be absent."""
    from steelyard._app.report.data import ReportOrigin

    by = pl.DataFrame([data.frame[name] for name in named_columns(options.by, data.frame.columns)])
    roles: dict[str, Sequence[str | None]] = {
        "Rows with the same {} were kept together.": [data.group],
        "Rows were put in order by {}.": [data.time],
        "Left out: {}.": data.dropped,
    }
    notes = [*data.notes, *role_sentences(roles)]
    return ReportOrigin(data.title, data.target, notes, warnings, "", subgroup_splits(by, progress))


def subgroup_splits(columns: pl.DataFrame, progress: Progress) -> list[Grouping]:
    from steelyard._core.tables import as_table
    from steelyard._evaluation.subgroups import read_groupings

    groupings = read_groupings(columns.to_dict(), as_table(columns)) if columns.width else []
    for split in groupings:
        if not split.names:
            progress.warn(
                f"No value of {split.column!r} is common enough to be a subgroup, so the report "
                "will not split by it."
            )
    return groupings


def role_sentences(roles: Mapping[str, Sequence[str | None]]) -> list[str]:
    return [text.format(", ".join(map(repr, names))) for text, names in roles.items() if any(names)]
