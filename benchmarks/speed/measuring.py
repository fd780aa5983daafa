"""Times one library on one table. Each library gets a process of its own."""

import ctypes
import gc
import math
import multiprocessing
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from cases import CASES, Case, Data, load
from joblib.externals.loky import get_reusable_executor
from machine import clock, on_one_thread
from sklearn.metrics import roc_auc_score

_WARM_UP_ROWS = 1500
_SECONDS, _MOST_RUNS = 0.3, 21  # A short run is repeated until one of these is reached.
_warm: set[tuple[str, str]] = set()
_loaded: dict[str, Data] = {}


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # Above what the process held before, the output included; Linux only.
    rows: int
    result: Any  # A number for each output row, or a classifier's ROC AUC; text if it refused.


def best_time(run: Callable[[], object], budget: float = 1.0) -> float:
    """The fastest of up to 30 runs within `budget` seconds."""
    times: list[float] = []
    while len(times) < 30 and sum(times) < budget:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def timed_with_peak(run: Callable[[], Any]) -> tuple[Any, float, float]:
    if linux := sys.platform == "linux":
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _megabytes("VmRSS")
    start = clock()
    result = run()
    seconds = clock() - start
    return result, seconds, _megabytes("VmHWM") - before if linux else math.nan


def runner(case: Case, library: str, X: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    def run() -> Any:
        estimator = case.build(library, X.shape[1])
        return estimator.fit(X, y) if case.is_classifier else estimator.fit_resample(X, y)

    return run


def _stop_joblib_workers() -> None:
    get_reusable_executor().shutdown(kill_workers=True)


@contextmanager
def own_process() -> Iterator[ProcessPoolExecutor]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool
        pool.submit(_stop_joblib_workers)  # The process would wait minutes for them to time out.


def fingerprint(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Without BLAS, whose threads would go on spinning while the next run is timed."""
    return np.einsum("ij,j->i", X, np.random.default_rng(0).uniform(1, 2, X.shape[1])) + y


def table(shape: str, folder: Path) -> Data:
    if shape not in _loaded:
        _loaded.clear()
        _loaded[shape] = load(shape, folder)
        time.sleep(0.15)  # Until the threads of BLAS have stopped spinning.
    return _loaded[shape]


class Job(NamedTuple):
    method: str
    shape: str
    folder: Path
    least_runs: int
    rows: int | None = None

    def data(self) -> Data:
        warnings.simplefilter("ignore")
        X, y = table(self.shape, self.folder)
        return CASES[self.method].prepare(X)[: self.rows], y[: self.rows]

    def runner(self, library: str) -> Callable[[], Any]:
        case, (X, y) = CASES[self.method], self.data()
        # A classifier keeps a fifth of the rows back, to show that it is as accurate.
        fitted = len(y) * 4 // 5 if case.is_classifier else len(y)
        return runner(case, library, X[:fitted], y[:fitted])

    def trial(self, library: str, rows: int) -> float:
        run, start = self._replace(rows=rows).runner(library), clock()
        try:
            run()
        except (ValueError, RuntimeError):  # A small sample may hold too few rare rows.
            return 0.0
        return clock() - start

    def rows_within(self, limit: float) -> int:
        """Double the rows until the peer's time is telling, and extrapolate it to `limit`."""
        rows, most, before, seconds = _WARM_UP_ROWS, len(self.data()[1]), 0.0, 0.0
        self.trial("imblearn", rows)
        while seconds < limit / 25 and 2 * rows < most:
            rows *= 2
            before, seconds = seconds, self.trial("imblearn", rows)
        if not seconds:
            return most
        growth = min(2.5, max(1.3, math.log2(seconds / before))) if before else 2.5
        return min(most, max(rows, int(round(rows * (limit / seconds) ** (1 / growth), -3))))


def measure(library: str, job: Job) -> Measured:
    """The median time. The first run counts only if it is long, and so mostly not a warm-up."""
    (X, y), run = job.data(), job.runner(library)
    if (library, job.method) not in _warm:
        _warm.add((library, job.method))
        job.trial(library, _WARM_UP_ROWS)
    if library == "steelyard" and not CASES[job.method].fits_scikit_learn:
        job.trial(library, len(y))  # Loads the compiled loops that this table needs.
    try:
        output, seconds, peak = timed_with_peak(run)
    except (ValueError, RuntimeError) as refusal:
        return Measured(math.nan, math.nan, len(y), type(refusal).__name__)
    if CASES[job.method].is_classifier:
        held = slice(len(y) * 4 // 5, None)
        result = roc_auc_score(y[held], output.predict_proba(X[held])[:, 1])
    else:
        result = fingerprint(*output)
    del output
    times = [seconds] if seconds > 1 else []
    while len(times) < job.least_runs or (sum(times) < _SECONDS and len(times) < _MOST_RUNS):
        start = clock()
        run()
        times.append(clock() - start)
    if library != "steelyard" and not on_one_thread():
        time.sleep(0.15)  # Until its idle threads have stopped spinning.
    return Measured(statistics.median(times), peak, len(y), result)


def serial_seconds(job: Job) -> float:
    """The calling thread's processor time outside the sections that steelyard's threads share."""
    from steelyard._core import threads
    from steelyard._sampling.kernels import search

    run, run_together, times = job.runner("steelyard"), threads.run_together, []

    def uncounted(work: Callable[[], object], n_threads: int) -> None:
        start = time.thread_time()
        run_together(work, n_threads)
        times[-1] -= (time.thread_time() - start) * (n_threads > 1)

    with (
        patch.object(threads, "run_together", uncounted),
        patch.object(search, "run_together", uncounted),
    ):
        stop = clock() + _SECONDS
        while len(times) < 5 and clock() < stop:
            times.append(-time.thread_time())
            run()
            times[-1] += time.thread_time()
    return statistics.median(times)
