"""The options `--report` and `--by`, and what the report needs to know of a command."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from steelyard.cli._options import split_commas
from steelyard.cli._output import tell, warn
from steelyard.exceptions import InvalidParameterError, SteelyardError

if TYPE_CHECKING:
    import polars as pl

    from steelyard._diagnostics.resampling import Resampling
    from steelyard._diagnostics.subgroups import Split
    from steelyard._report.data import Origin
    from steelyard.cli._loading import Dataset
    from steelyard.io import LoadedTable

ReportFile = Annotated[
    str | None, typer.Option(metavar="OUT.html", help="Also write a report to forward.")
]


@dataclass(frozen=True)
class Reporting:
    report: ReportFile = None
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="In the report, results by subgroup. May be repeated."),
    ] = None

    def check(self, *inputs: str | None, output: str | None = None) -> None:
        """Call before reading anything, so that a bad destination costs no time."""
        if self.report is not None:
            from steelyard._report.page import check_destination

            check_destination(self.report, inputs=list(inputs))
            if output is not None and os.path.realpath(output) == os.path.realpath(self.report):
                raise InvalidParameterError("--report and -o name one file. Give each its own.")
        elif self.by:
            raise InvalidParameterError("--by shapes the report. Add --report OUT.html.")

    @property
    def names(self) -> list[str]:
        """All that `--by` may mean, before the columns are known."""
        return [name for entry in self.by or () for name in (entry, *split_commas(entry))]

    def columns(self, table: "LoadedTable") -> "pl.DataFrame":
        """Those that `--by` names. Call before the long work too, since one may be absent."""
        import polars as pl

        names = [
            table.column(name)
            for entry in self.by or ()
            for name in ([entry] if entry in table.frame.columns else split_commas(entry))
        ]
        return pl.DataFrame([table.frame[name] for name in dict.fromkeys(names)])

    def origin(self, data: "Dataset", remarks: list[str], *, quiet: bool) -> "Origin":
        from steelyard._report.data import Origin

        splits = splits_of(self.columns(data.table), quiet=quiet)
        notes = [*data.notes, *_roles(data)]
        return Origin(data.title, data.target, notes, remarks, command_line(), splits)

    @contextmanager
    def written(self, make: Callable[[], str], *, quiet: bool) -> Iterator[None]:
        """Print the results inside this: if they or the report fail, the other is not lost."""
        if self.report is None:
            yield
            return
        from steelyard._report.page import deliver

        try:
            deliver(make, self.report)
        except SteelyardError:
            yield
            raise
        yield
        if not quiet:
            tell(f"Wrote the report to {self.report}.")


def resampling_report(
    data: "Dataset", run: "Resampling", method: str, remarks: list[str], seed: int
) -> str:
    from steelyard._report.data import Origin
    from steelyard._report.resampling import resampling_page

    roles = {
        "Carried along, and not measured: {}.": [n for n in (data.group, data.time) if n],
        "Left out: {}.": data.dropped,
    }
    notes = [*data.table.notes, *_sentences(roles)]
    origin = Origin(data.title, data.target, notes, remarks, command_line())
    return resampling_page(run, method, origin, seed)


def command_line() -> str:
    return shlex.join(["steelyard", *sys.argv[1:]])


def splits_of(columns: "pl.DataFrame", *, quiet: bool) -> "list[Split]":
    from steelyard._diagnostics.subgroups import read_splits
    from steelyard._tables import as_table

    splits = read_splits(columns.to_dict(), as_table(columns)) if columns.width else []
    reason = "is common enough to be a subgroup, so the report will not split by it."
    warn((f"No value of {s.column!r} {reason}" for s in splits if not s.names), quiet=quiet)
    return splits


def _roles(data: "Dataset") -> list[str]:
    roles: dict[str, Sequence[str | None]] = {
        "Rows with the same {} were kept together.": [data.group],
        "Rows were put in order by {}.": [data.time],
        "Left out: {}.": data.dropped,
    }
    return _sentences(roles)


def _sentences(roles: Mapping[str, Sequence[str | None]]) -> list[str]:
    return [text.format(", ".join(map(repr, names))) for text, names in roles.items() if any(names)]
