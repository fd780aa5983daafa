"""Map a function over the parts of a table, with results in order and few of them held at once."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from steelyard._core.progress import Progress, reporting
from steelyard._core.threads import serial_blas, thread_count

Result = TypeVar("Result")
Results = Generator[Result, None, None]

_GUESSED_MEMORY = 64 * 2**30
_MAX_THREADS = 8  # Each holds a part in memory.


class Runner:
    """A parallel map on up to `n_jobs` threads of this process. It needs no Dask.

    `progress` is True for a bar on standard error for each labelled pass.
    """

    def __init__(self, n_jobs: int | None = None, *, progress: bool | Progress = False) -> None:
        self._asked = n_jobs
        self._progress = progress
        self._shown: Progress | None = None

    @cached_property
    def _cores(self) -> int:
        return thread_count(self._asked)

    @cached_property
    def n_slots(self) -> int:
        """How many calls run at once."""
        return min(self._cores, _MAX_THREADS)

    @cached_property
    def n_jobs(self) -> int:
        """How many threads each call may use."""
        return self._cores // self.n_slots

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, label: str = ""
    ) -> Results[Result]:
        """Yield ``function(item, *shared)`` for each item, in order.

        Only a few calls run ahead of the consumer, and an error in one is raised here. `shared`
        is sent to each worker once. A call may run twice, or beside others in one process, so it
        must change no argument, and draw from a seed of its own. Give a `label` to show progress.
        """
        items = items if isinstance(items, Sized) else list(items)
        assert isinstance(items, Sized)
        total, outermost = len(items), bool(label) and len(items) > 1 and self._shown is None
        with (
            reporting(outermost and self._progress, label) as progress,
            closing(self._results(function, items, shared)) as results,
        ):
            if outermost:
                self._shown = progress
            try:
                for done, result in enumerate(results, 1):
                    if total > 1:
                        progress.advance(done, total)
                    yield result
            finally:
                if outermost:
                    self._shown = None

    def jobs_for(self, n_items: int) -> int:
        """The threads that each call may use, when there are `n_items` of them."""
        return max(self.n_jobs, self._cores // n_items)

    def say(self, text: str) -> None:
        """Tell the user something now, if progress is shown."""
        with reporting(self._shown or self._progress, "") as progress:
            progress.say(text)

    def memory(self) -> int:
        """The bytes that one process can count on, here and on every worker."""
        return free_memory()

    def _results(
        self, function: Callable[..., Result], items: Iterable[Any], shared: tuple[Any, ...]
    ) -> Results[Result]:
        if (isinstance(items, Sized) and len(items) == 1) or self.n_slots == 1:
            yield from (function(item, *shared) for item in items)
            return
        pool = ThreadPoolExecutor(self.n_slots)
        # The calls fill the cores already.
        with serial_blas:
            try:
                futures = (pool.submit(function, item, *shared) for item in items)
                for future in ahead(futures, self.n_slots + 1):
                    yield future.result()
            finally:
                pool.shutdown(cancel_futures=True)


def ahead(started: Iterable[Result], most: int) -> Results[Result]:
    """Yield the same items, prefetching up to `most` of them."""
    waiting: deque[Result] = deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > most:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def machine_memory() -> int:
    """Return the machine's or container's memory in bytes, or a guess if it is unknown."""
    found = []
    with suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            found.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min((size for size in found if size > 0), default=_GUESSED_MEMORY)


def free_memory() -> int:
    """Return the available memory in bytes, within the limit of a container."""
    with suppress(OSError, IndexError):
        after = Path("/proc/meminfo").read_text().split("MemAvailable:")[1]
        return min(machine_memory(), int(after.split()[0]) * 1024)
    return machine_memory()
