"""Printing. Results go to standard output, all else to standard error, and text stays text."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from steelyard._core.progress import Progress, printable, reporting
from steelyard._core.words import percent
from steelyard.exceptions import SteelyardError

_PROSE_WIDTH = 100
_MAX_LAID_OUT_ROWS = 300  # Rich takes half a millisecond for each.
_PIPED_WIDTH = 200  # So that no table is squeezed in a file.


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


class Terminal(Progress):
    """Remarks and progress bars on standard error."""

    interface = "command line"

    def say(self, text: str) -> None:
        tell(text)

    def stage(self, label: str) -> AbstractContextManager[Progress]:
        return reporting(True, label)


@contextmanager
def writing_report(
    path: str | None, make: Callable[[str], str], progress: Progress
) -> Iterator[None]:
    """Write the report, then run the block that prints. If one fails, the other is not lost."""
    if path is None:
        yield
        return
    from steelyard._app.report.page import deliver

    try:
        deliver(lambda: make(shlex.join(["steelyard", *sys.argv[1:]])), path)
    except SteelyardError:
        yield
        raise
    yield
    progress.say(f"Wrote the report to {path}.")


def print_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


class Page:
    """Paragraphs and tables, a blank line apart."""

    def __init__(self, *, stderr: bool = False) -> None:
        piped = not (sys.stderr if stderr else sys.stdout).isatty()
        self._console = Console(
            stderr=stderr, width=_PIPED_WIDTH if piped else None, highlight=False
        )
        self._piped, self._started = piped, False

    def _separate(self) -> None:
        if self._started:
            self._console.print()
        self._started = True

    def text(self, *lines: str, heading: str | None = None) -> None:
        self._separate()
        if heading:
            self._console.print(Text(printable(heading), style="bold"))
        for line in lines:
            # Unwrapped in a pipe, so that a search for a phrase finds it.
            width = min(self._console.width, _PROSE_WIDTH)
            self._console.print(Text(printable(line)), width=width, soft_wrap=self._piped)

    def line(self, text: str) -> None:
        """Print a line right below the last, never wrapped, so that it can be pasted."""
        self._console.print(Text(printable(text)), soft_wrap=True)

    def table(
        self,
        heading: str | None,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        left: int = 1,
    ) -> None:
        """Print a table whose first `left` columns are aligned left, and the others right."""
        self.text(heading=heading)
        rows = list(rows)
        if len(rows) > _MAX_LAID_OUT_ROWS:
            self._console.file.write(_aligned([columns, *rows], left))
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for position, name in enumerate(columns):
            table.add_column(
                _cell(name), justify="left" if position < left else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(_cell, row))
        self._console.print(table)


def _aligned(rows: Sequence[Sequence[object]], left: int) -> str:
    cells = [[_cell(value).plain for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = enumerate(zip(row, gaps, strict=True))
        lines.append(
            "  ".join(cell + gap if at < left else gap + cell for at, (cell, gap) in padded)
        )
    return "\n".join(lines) + "\n"


def _cell(value: object) -> Text:
    return Text(printable(value).replace("\n", "\\n"))


def class_summary(counts: Mapping[Any, int], n_rows: int | None = None) -> str:
    total = n_rows or sum(counts.values())
    return ", ".join(
        f"{str(label)!r} {count:,} ({percent(count / total)})" for label, count in counts.items()
    )
