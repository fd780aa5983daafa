"""Threads for compiled loops, and whether the system's OpenMP can be loaded.

The calling thread always works, and never waits for a helper that has not begun. So a call ends
even if the pool is busy with other calls, or has been shut down for a fork or at exit.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from steelyard._core.arrays import Array

# Costs are in arithmetic operations. With less than this to do, a thread is not worth waking.
_WORTH_A_THREAD = 2e6
# Ctrl-C is noticed between chunks, so none may take more than a moment.
LARGEST_CHUNK = 2e10
_SMALLEST_CHUNK = 1e6

_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)


@cache
def _pools(api: str) -> Any:
    return ThreadpoolController().select(user_api=api)


@cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """How many threads to use: `n_jobs`, within the limits set by the user or by joblib."""
    import joblib  # Only now, since work that needs no threads should start at once.

    in_worker_thread = threading.current_thread() is not threading.main_thread()
    if in_worker_thread and joblib.parallel.get_active_backend()[0].nesting_level:
        return 1
    limits = [_cores(), *(pool.num_threads for pool in _pools("openmp").lib_controllers)]
    for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            limits.append(int(os.environ[variable]))
    if n_jobs := n_jobs or _default_jobs.get():
        limits.append(n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs)
    return max(1, min(limits))


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Apply `n_jobs` to the steps inside that have none of their own, such as copying rows."""
    token = _default_jobs.set(n_jobs or _default_jobs.get())
    try:
        yield
    finally:
        _default_jobs.reset(token)


def threads_for(cost: float, n_jobs: int | None) -> int:
    """How many threads to give to work of this cost."""
    worthwhile = int(cost / _WORTH_A_THREAD)
    return min(worthwhile, thread_count(n_jobs)) if worthwhile > 1 else 1


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _cores() - 1), "steelyard")


def _dismiss_helpers() -> None:
    """Leave no idle thread at a fork, which Python would warn of."""
    if _helpers.cache_info().currsize:
        pool = _helpers()
        _helpers.cache_clear()
        pool.shutdown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_helpers, after_in_child=_helpers.cache_clear)


def run_together(work: Callable[[], object], n_threads: int) -> None:
    """Call `work` on up to `n_threads` at once. Each call takes tasks until none is left."""
    calls: list[Future[object]] = []
    try:
        with suppress(RuntimeError):  # The pool is shut down, or no thread can be started.
            calls.extend(_helpers().submit(work) for _ in range(n_threads - 1))
        work()
    finally:
        failures = [call.exception() for call in calls if not call.cancel()]
    for failure in filter(None, failures):
        raise failure


def run_in_chunks(
    work: Callable[[int, int], object],
    n_items: int,
    cost_per_item: float,
    n_jobs: int | None,
    multiple_of: int = 1,
) -> None:
    """Call `work(start, stop)` on runs that together cover `range(n_items)`."""
    cost = n_items * cost_per_item
    n_threads = min(n_items, threads_for(cost, n_jobs))
    if n_threads <= 1 and cost <= LARGEST_CHUNK:
        work(0, n_items)
        return
    lock, taken = threading.Lock(), 0
    smallest = _SMALLEST_CHUNK / cost_per_item

    def drain() -> None:
        nonlocal taken
        try:
            while True:
                with lock:
                    # Chunks shrink towards the end, so that the threads finish together.
                    share = max((n_items - taken) / (2 * n_threads), smallest)
                    size = int(min(share, LARGEST_CHUNK / cost_per_item)) // multiple_of
                    start = taken
                    stop = taken = min(start + max(1, size) * multiple_of, n_items)
                if start == stop:
                    return
                work(start, stop)
        finally:
            with lock:
                taken = n_items  # After a failure, the other threads stop too.

    run_together(drain, n_threads)


def _let_other_threads_limit() -> None:
    """Enter and leave an empty limit, or threadpoolctl would ignore other threads' limits."""
    with _pools("blas").limit(limits=None):
        pass


class _SerialBlas:
    """Holds BLAS to one thread, because how it splits a sum changes the last digits.

    The limit is process-wide, so it is lifted only when the last user leaves.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _pools("blas").limit(limits=1)
                _let_other_threads_limit()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()
                _let_other_threads_limit()


serial_blas = _SerialBlas()


def read_only(array: Array) -> Array:
    """A view that Numba types the same whether or not the user's array is writable."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


def lightgbm_obstacle() -> str | None:
    """Why LightGBM cannot be used on this machine, if it cannot."""
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError):
        return (
            "LightGBM cannot be loaded. It needs the system's OpenMP library: install libgomp1 on "
            "Debian or Ubuntu, or run `brew install libomp` on macOS."
        )
    return None
