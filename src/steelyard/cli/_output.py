"""Printing. Results go to standard output, all else to standard error, and text stays text."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from steelyard._progress import printable

_PROSE_WIDTH = 100
_PIPED_WIDTH = 200  # So that no table is squeezed in a file.


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def warn(messages: Iterable[str], *, quiet: bool) -> None:
    for message in () if quiet else messages:
        tell(f"Warning: {message}")


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yields a list that receives the text of each distinct warning when the block ends."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield messages
    messages += dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))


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

    def table(
        self,
        heading: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        left: int = 1,
    ) -> None:
        """The first `left` columns hold words; the others hold figures."""
        self.text(heading=heading)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for position, name in enumerate(columns):
            table.add_column(
                _cell(name), justify="left" if position < left else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(_cell, row))
        self._console.print(table)


def _cell(value: object) -> Text:
    return Text(printable(value).replace("\n", "\\n"))


def class_summary(counts: Mapping[Any, int]) -> str:
    total = sum(counts.values())
    return ", ".join(
        f"{str(label)!r} {count:,} ({count / total:.1%})" for label, count in counts.items()
    )
