"""Where a command's passes over a table run, and the warnings that arise meanwhile."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from steelyard._app.workflows.options import RunOptions
from steelyard._core.progress import Progress
from steelyard._core.runner import Runner
from steelyard._io.listing import is_large
from steelyard._io.options import ReadOptions
from steelyard.exceptions import InvalidParameterError, Notice, SteelyardWarning


def streams(file: str | None, reading: ReadOptions, run: RunOptions) -> bool:
    """Whether to cut the table into partitions: it is large, or a cluster was asked for."""
    require_shared(file, run)
    return run.on_cluster or (file is not None and is_large(file, reading))


def require_shared(file: str | None, run: RunOptions) -> None:
    if run.on_cluster and file in (None, "-"):
        flag = "--workers" if run.workers else "--scheduler"
        raise InvalidParameterError(
            f"With {flag}, workers need a file, a folder or a glob to read."
        )


@contextmanager
def runner_for(run: RunOptions, progress: Progress) -> Iterator[Runner]:
    """Provide a local or Dask runner. A cluster that is started here ends with the block."""
    if not run.on_cluster:
        yield Runner(run.jobs, progress=progress)
        return
    from steelyard._sampling.dask.cluster import ClusterRunner, local_client, remote_client

    if run.workers is not None:
        connection = local_client(run.workers)
    else:
        connection = remote_client(str(run.scheduler), progress.warn)
    with connection as client:
        yield ClusterRunner(client, progress=progress)


def warn_all(progress: Progress, notices: Iterable[Notice | str]) -> list[str]:
    """Show each notice, and return them in the same words."""
    texts = list(map(progress.worded, notices))
    for text in texts:
        progress.warn(text)
    return texts


@contextmanager
def collecting_warnings() -> Iterator[list[Notice]]:
    """Yields a list that receives the notice of each distinct warning when the block ends."""
    messages: list[Notice] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield messages
    found = (w.message for w in caught if issubclass(w.category, UserWarning))
    messages += dict.fromkeys(
        w.notice if isinstance(w, SteelyardWarning) else Notice(type(w).__name__, str(w))
        for w in found
    )
