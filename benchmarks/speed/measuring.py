"""Times one library on one table. Each library gets a process of its own."""

import ctypes
import gc
import math
import multiprocessing
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, Case, Data, load
from joblib.externals.loky import get_reusable_executor
from machine import clock
from sklearn.metrics import roc_auc_score

_WARM_UP_ROWS = 1500
_loaded: dict[str, Data] = {}


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # Above what the process held before, the output included; Linux only.
    output_mb: float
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
    return X @ np.random.default_rng(0).uniform(1, 2, X.shape[1]) + y


def table(shape: str, folder: Path) -> Data:
    if shape not in _loaded:
        _loaded.clear()
        _loaded[shape] = load(shape, folder)
    return _loaded[shape]


def measure(
    library: str,
    name: str,
    shape: str,
    folder: Path,
    share: float,
    rows: int | None,
    limit: float | None = None,
) -> Measured:
    """With `rows=None`, on a `share` of the rows, cut to what should take `limit` seconds."""
    warnings.simplefilter("ignore")
    case, (X, y) = CASES[name], table(shape, folder)
    X = case.prepare(X)

    def trial(n_rows: int) -> float:
        start = clock()
        try:
            runner(case, library, X[:n_rows], y[:n_rows])()
        except (ValueError, RuntimeError):  # A small sample may hold too few rare rows.
            return 0.0
        return clock() - start

    trial(_WARM_UP_ROWS)
    most = int(share * len(y))
    rows = rows or (_rows_within(limit, most, trial) if limit else most)
    # A classifier keeps a fifth of the rows back, to show that it is as accurate.
    fitted = rows * 4 // 5 if case.is_classifier else rows
    run = runner(case, library, X[:fitted], y[:fitted])
    if library == "steelyard":
        trial(min(rows, 4 * _WARM_UP_ROWS) if not case.fits_scikit_learn else _WARM_UP_ROWS)
    try:
        output, seconds, peak = timed_with_peak(run)
    except (ValueError, RuntimeError) as refusal:
        return Measured(math.nan, math.nan, 0, rows, type(refusal).__name__)
    if case.is_classifier:
        size, result = (
            0.0,
            roc_auc_score(y[fitted:rows], output.predict_proba(X[fitted:rows])[:, 1]),
        )
    else:
        size, result = sum(part.nbytes for part in output) / 2**20, fingerprint(*output)
    del output
    return Measured(
        min(seconds, best_time(run, 0.6)) if seconds < 1 else seconds, peak, size, rows, result
    )


def _rows_within(limit: float, most: int, trial: Callable[[int], float]) -> int:
    """Double the rows until the time is telling, and extrapolate its growth from there."""
    rows, before, seconds = _WARM_UP_ROWS, 0.0, 0.0
    while seconds < limit / 25 and 2 * rows < most:
        rows *= 2
        before, seconds = seconds, trial(rows)
    if not seconds:
        return most
    growth = min(2.5, max(1.3, math.log2(seconds / before))) if before else 2.5
    return min(most, max(rows, int(round(rows * (limit / seconds) ** (1 / growth), -3))))
