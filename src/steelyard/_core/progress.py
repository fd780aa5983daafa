"""Progress and remarks during a long job, on standard error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from steelyard.exceptions import Interface, Notice

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that none can act on a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


class Progress:
    """Receives a long job's progress and warnings, and shows nothing. Subclasses show them."""

    interface: Interface = "python"  # For whom remedies are worded.

    def say(self, text: str) -> None:
        """Show something that the user may want to know before the job ends."""

    def warn(self, notice: Notice | str) -> None:
        self.say(f"Warning: {self.worded(notice)}")

    def worded(self, notice: Notice | str) -> str:
        return notice if isinstance(notice, str) else notice.worded(self.interface)

    def advance(self, done: int, total: int) -> None:
        """Report that `done` of `total` steps are finished."""

    def stage(self, label: str) -> AbstractContextManager[Progress]:
        """Return the reporter for one stage of a job that has several."""
        return nullcontext(self)


class _Bar(Progress):
    """A bar on a terminal; in a log, a line for each quarter."""

    def __init__(self, display: Any, label: str) -> None:
        self._display, self._label, self._quarters = display, label, 0
        self._task = display.add_task(label, total=None)

    def say(self, text: str) -> None:
        self._display.console.print(
            printable(text), markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    def advance(self, done: int, total: int) -> None:
        self._display.update(self._task, completed=done, total=total)
        if self._display.disable and 4 * done // max(total, 1) > self._quarters:
            self._quarters = 4 * done // total
            self.say(f"{self._label}: {done} of {total}")


@contextmanager
def reporting(progress: bool | Progress, label: str) -> Iterator[Progress]:
    if isinstance(progress, Progress) or not progress:
        outer = progress or Progress()
        with outer.stage(label) as stage:
            stage.interface = outer.interface
            yield stage
        return
    from rich import console
    from rich import progress as bars

    screen = console.Console(stderr=True)
    columns = (
        bars.TextColumn(label),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    live = screen.is_terminal or screen.is_jupyter
    display = bars.Progress(*columns, console=screen, transient=True, disable=not live)
    try:
        display.start()
        yield _Bar(display, label)
    finally:
        if live:
            display.stop()
