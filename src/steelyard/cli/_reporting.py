"""The options `--report` and `--by`, and what the report needs to know of a command."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from steelyard.cli._options import split_commas
from steelyard.cli._output import tell, warn
from steelyard.exceptions import InvalidParameterError, SteelyardError

if TYPE_CHECKING:
    from steelyard.cli._loading import Dataset
    from steelyard.report._data import Origin


@dataclass(frozen=True)
class Reporting:
    report: Annotated[
        str | None, typer.Option(metavar="OUT.html", help="Also write a report to forward.")
    ] = None
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="In the report, results by subgroup. May be repeated."),
    ] = None

    def check(self, *inputs: str | None) -> None:
        """Call before reading anything, so that a bad destination costs no time."""
        if self.report is not None:
            from steelyard.report._page import check_destination

            check_destination(self.report, inputs=list(inputs))
        elif self.by:
            raise InvalidParameterError("--by shapes the report. Add --report OUT.html.")

    def origin(self, data: "Dataset", remarks: list[str], *, quiet: bool) -> "Origin":
        """Call before the long work too, since `--by` may name no column."""
        from steelyard._diagnostics.subgroups import read_splits
        from steelyard._features.raw import read_features
        from steelyard.report._data import Origin

        names = [
            data.table.column(name)
            for entry in self.by or ()
            for name in ([entry] if entry in data.frame.columns else split_commas(entry))
        ]
        splits = []
        if names := list(dict.fromkeys(names)):
            table = read_features(data.frame[names])
            splits = read_splits({name: data.frame[name] for name in names}, table)
        unfit = (split.column for split in splits if not split.names)
        reason = "is common enough to be a subgroup, so the report will not split by it."
        warn((f"No value of {name!r} {reason}" for name in unfit), quiet=quiet)
        command = shlex.join(["steelyard", *sys.argv[1:]])
        return Origin(
            data.title, data.target, data.table.notes, remarks, _roles(data), command, splits
        )

    @contextmanager
    def written(self, make: Callable[[], str], *, quiet: bool) -> Iterator[None]:
        """Print the results inside this: if they or the report fail, the other is not lost."""
        if self.report is None:
            yield
            return
        from steelyard.report._page import deliver

        try:
            deliver(make, self.report)
        except SteelyardError:
            yield
            raise
        yield
        if not quiet:
            tell(f"Wrote the report to {self.report}.")


def _roles(data: "Dataset") -> list[str]:
    roles: dict[str, Sequence[str | None]] = {
        "Rows with the same {} were kept together.": [data.group],
        "Rows were put in order by {}.": [data.time],
        "Left out: {}.": data.dropped,
    }
    return [text.format(", ".join(map(repr, names))) for text, names in roles.items() if any(names)]
