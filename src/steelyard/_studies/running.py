"""Runs every treatment on every fit of a design, in parallel, and keeps the scores."""

from __future__ import annotations

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from steelyard._core.arrays import Floats
from steelyard._studies.treatments import Treatment
from steelyard._studies.workbench import Workbench
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Design, Split
from steelyard.exceptions import SteelyardError

# Below this, a fit's treatments go together: preparing its rows again would show in the time.
_SMALL_TABLE_CELLS = 200_000


@dataclass(frozen=True)
class Outcome:
    scores: Floats | None
    error: str | None
    warnings: tuple[str, ...]
    seconds: float


Outcomes = dict[tuple[str, int], Outcome]  # By treatment name and fit.


def needs_fitting(treatment: Treatment) -> bool:
    """A mere rule reads the scores of `none`."""
    return treatment.family != "rule" and treatment.obstacle is None


def run(
    problem: Problem,
    design: Design,
    treatments: list[Treatment],
    n_jobs: int | None,
    advance: Callable[[int, int], None],
) -> Outcomes:
    treatments = list(filter(needs_fitting, treatments))
    few_fits = len(design.fits) < 2 * effective_n_jobs(n_jobs)
    small = problem.table.n_rows * problem.table.n_columns < _SMALL_TABLE_CELLS
    batches = [treatments] if small and not few_fits else _sharing_searches(treatments)
    jobs = (
        delayed(run_batch)(problem, fit, number, batch)
        for batch in batches
        for number, fit in enumerate(design.fits)
    )
    outcomes: Outcomes = {}
    total = len(treatments) * len(design.fits)
    advance(0, total)
    with _interrupts_ignored():
        finished = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs)
    for batch in finished:
        outcomes |= batch
        advance(len(outcomes), total)
    return outcomes


def _sharing_searches(treatments: list[Treatment]) -> list[list[Treatment]]:
    """Those that add rows share the rare class's neighbours, and start first as the slowest."""
    growing = [t for t in treatments if t.family in ("over", "combined")]
    return [batch for batch in (growing, *([t] for t in treatments if t not in growing)) if batch]


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Workers started meanwhile ignore Ctrl-C for good, and leave stopping them to this process."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is None:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def run_batch(problem: Problem, fit: Split, number: int, treatments: list[Treatment]) -> Outcomes:
    bench = Workbench(problem, fit)
    return {(treatment.name, number): _attempt(bench, treatment) for treatment in treatments}


def _attempt(bench: Workbench, treatment: Treatment) -> Outcome:
    scores, error, start = None, None, perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            scores = bench.scores(treatment)
        except SteelyardError as refusal:
            error = str(refusal)
        except Exception as failure:  # A user's estimator may raise anything; the rest go on.
            error = f"{type(failure).__name__}: {failure}"
    by_kind = {
        w.category: str(w.message).strip().splitlines()[0]
        for w in caught
        if issubclass(w.category, UserWarning)
    }
    return Outcome(scores, error, tuple(by_kind.values()), perf_counter() - start)
