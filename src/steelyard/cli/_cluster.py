"""The options that say where a large table is worked on."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from steelyard.cli._options import Reading, Run
from steelyard.cli._output import warn

if TYPE_CHECKING:
    from steelyard._runner import Runner

_PANEL = "Large tables"


@dataclass(frozen=True)
class Cluster:
    """An option group. With neither option, a large table streams through this process."""

    workers: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Start N Dask workers on this machine.", rich_help_panel=_PANEL
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Use a running Dask cluster.", rich_help_panel=_PANEL),
    ] = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise typer.BadParameter("give it or --scheduler, not both.", param_hint="--workers")

    def streams(self, file: str | None, reading: Reading) -> bool:
        """Whether to read `file` in parts: it is large, or a cluster was asked for."""
        from steelyard._io.listing import should_stream
        from steelyard.cli._loading import read_options

        if self.workers is None and self.scheduler is None:
            return should_stream(file, read_options(reading))
        if file is None or file == "-":
            raise typer.BadParameter(
                "workers need a file, a folder or a glob to read.",
                param_hint="--workers" if self.workers else "--scheduler",
            )
        return True

    @contextmanager
    def runner(self, run: Run) -> Iterator["Runner"]:
        """The runner that these options ask for. A cluster that it starts ends with the block."""
        from steelyard._dask.cluster import ClusterRunner, local_client, remote_client
        from steelyard._runner import Runner

        with _unwinding_when_terminated():
            if self.workers is not None:
                connection = local_client(self.workers)
            elif self.scheduler is not None:
                connection = remote_client(self.scheduler, lambda say: warn([say], quiet=run.quiet))
            else:
                yield Runner(run.jobs, progress=not run.quiet)
                return
            with connection as client:
                yield ClusterRunner(client, progress=not run.quiet)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """A batch system ends a job with SIGTERM, which would leave a large unfinished output."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
