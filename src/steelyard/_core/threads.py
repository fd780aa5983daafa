"""Threads for compiled loops, and whether the system's OpenMP can be loaded.

Threads are started for one call and joined before it returns. With no pool left behind there is
nothing to hang after a fork, and calls from several threads share nothing.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from steelyard._core.arrays import Array

# Costs are in arithmetic operations. Below this, starting a thread takes longer than it saves.
_WORTH_A_THREAD = 2e6
# Ctrl-C is noticed between chunks, so none may take more than a moment.
_LARGEST_CHUNK = 2e10
_CHUNKS_PER_THREAD = 8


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
    limits = [_cores(), *(pool["num_threads"] for pool in _pools("openmp").info())]
    for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            limits.append(int(os.environ[variable]))
    if n_jobs is not None:
        limits.append(n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs)
    return max(1, min(limits))


def run_in_chunks(
    work: Callable[[int, int], object],
    n_items: int,
    cost_per_item: float,
    n_jobs: int | None,
    multiple_of: int = 1,
) -> None:
    """Call `work(start, stop)` on runs that together cover `range(n_items)`."""
    if n_items * cost_per_item < _WORTH_A_THREAD:
        work(0, n_items)
        return
    n_threads = thread_count(n_jobs)
    size = min(n_items / (n_threads * _CHUNKS_PER_THREAD), _LARGEST_CHUNK / cost_per_item)
    size = (int(size) // multiple_of + 1) * multiple_of
    starts = iter(range(0, n_items, size))
    lock = threading.Lock()
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            while not failures:
                with lock:
                    start = next(starts, None)
                if start is None:
                    return
                work(start, min(start + size, n_items))
        except BaseException as failure:
            failures.append(failure)

    others = [threading.Thread(target=drain, daemon=True) for _ in range(n_threads - 1)]
    for thread in others:
        thread.start()
    drain()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]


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
