"""The one loop that fits on each split's training rows, and scores its test rows."""

from __future__ import annotations

import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.stats.odds import rescale
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import Split
from steelyard.exceptions import Notice, SteelyardError

Shared = TypeVar("Shared")

# What becomes of a learner's errors and warnings: they reach the caller, or its errors are recorded
# and the others go on, or its warnings are recorded too. Threads cannot record warnings.
OnError = Literal["raise", "errors", "errors and warnings"]


class Fold:
    """One split of a problem. What is learned from its training rows serves every learner."""

    def __init__(self, problem: Problem, split: Split) -> None:
        self.problem, self.split = problem, split
        self._made: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self.problem, self.split)

    def once(self, make: Callable[..., Shared], *arguments: Any) -> Shared:
        """Return `make(self, *arguments)`, computed once for all the learners on this fold."""
        with self._lock:
            if (key := (make, *arguments)) not in self._made:
                self._made[key] = make(self, *arguments)
            return self._made[key]


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    def scores(self, fold: Fold) -> Floats:
        """Fit on the training rows, and give the test rows a score for each class."""


@dataclass(frozen=True)
class FoldResult:
    scores: Floats | None
    error: Notice | None = None
    warnings: tuple[Notice, ...] = ()  # The code of each is the name of its category.
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class OutOfFoldScores:
    """Rows, with a score for each class from a model that was not fitted on them."""

    rows: Indices
    scores: Floats
    codes: Indices
    weights: Floats | None
    are_probabilities: bool = True  # Or else decision values.
    records: Indices | None = None  # The same for all copies of a record, if there are any.
    groups: Indices | None = None
    times: Floats | None = None

    @classmethod
    def of(
        cls, problem: Problem, rows: Indices, scores: Floats, are_probabilities: bool = True
    ) -> OutOfFoldScores:
        codes, weights = problem.labels.codes[rows], problem.weights_of(rows)
        units = None if problem.groups is None else problem.units
        about = (None if v is None else v[rows] for v in (problem.records, units, problem.time))
        return cls(rows, scores, codes, weights, are_probabilities, *about)  # type: ignore[arg-type]

    @classmethod
    def pooled(
        cls, folds: Sequence[Fold], results: Sequence[FoldResult], are_probabilities: bool = True
    ) -> OutOfFoldScores:
        """Join the folds' scores. A row may occur in several folds, or in none."""
        rows = np.concatenate([fold.split.test for fold in folds])
        scores = np.concatenate([np.asarray(result.scores) for result in results])
        return cls.of(folds[0].problem, rows, scores, are_probabilities)

    def take(self, places: Indices) -> OutOfFoldScores:
        arrays = {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: values[places] for name, values in arrays.items()})  # type: ignore[arg-type]

    def among_given_rows(self, problem: Problem) -> OutOfFoldScores:
        """Number the rows as the caller's table does, of which the problem may lack some."""
        if problem.kept is None:
            return self
        return replace(self, rows=np.flatnonzero(problem.kept)[self.rows])

    def without_copies(self) -> OutOfFoldScores:
        """Keep one copy of each repeated record, since the others add no evidence."""
        if self.records is None:
            return self
        return self.take(np.sort(np.unique(self.records, return_index=True)[1]))

    def rescaled(self, factors: Floats) -> OutOfFoldScores:
        """Return the rows as they would be if each class were `factors` times as common."""
        weights = self.row_weights * factors[self.codes]
        return replace(self, scores=rescale(self.scores, factors), weights=weights)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    @property
    def units(self) -> Indices:
        """The same for rows that no split may part: a group, or the copies of a record."""
        return next(own for own in (self.groups, self.records, self.rows) if own is not None)


def cross_fit(
    folds: Sequence[Fold],
    batches: Sequence[Sequence[Learner]],
    *,
    n_jobs: int | None,
    on_error: OnError = "raise",
    threads: bool = False,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, list[FoldResult]]:
    """Return each learner's results on every fold, by name. A batch on one fold is one job.

    Threads share each fold, and so all that it has learned. Otherwise every job starts afresh, and
    its fold is freed when it ends.
    """
    from joblib import effective_n_jobs  # Only now, since scoring needs none of this.
    from sklearn.utils.parallel import Parallel, delayed

    jobs = (
        delayed(_run)(fold if threads else Fold(fold.problem, fold.split), number, batch, on_error)
        for batch in batches
        for number, fold in enumerate(folds)
    )
    parallel = Parallel(
        n_jobs, return_as=_return_as(), batch_size=1, require="sharedmem" if threads else None
    )
    with _interrupts_ignored(effective_n_jobs(n_jobs) > 1 and not threads):
        finished = parallel(jobs)
    names = [learner.name for batch in batches for learner in batch]
    found: dict[tuple[str, int], FoldResult] = {}
    for results in finished:
        found |= results
        advance(len(found), len(names) * len(folds))
    return {name: [found[name, number] for number in range(len(folds))] for name in names}


def _return_as() -> str:
    """Choose joblib's `return_as`: results as they finish, unless the backend needs a list."""
    from joblib.parallel import get_active_backend

    streams = get_active_backend()[0].supports_return_generator
    return "generator_unordered" if streams else "list"


def _run(
    fold: Fold, number: int, batch: Sequence[Learner], on_error: OnError
) -> dict[tuple[str, int], FoldResult]:
    return {(learner.name, number): _attempt(fold, learner, on_error) for learner in batch}


def _attempt(fold: Fold, learner: Learner, on_error: OnError) -> FoldResult:
    if on_error == "errors and warnings":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = _attempt(fold, learner, "errors")
        by_kind = {
            w.category.__name__: str(w.message).strip().splitlines()[0]
            for w in caught
            if issubclass(w.category, UserWarning)
        }
        return replace(result, warnings=tuple(Notice(k, v) for k, v in by_kind.items()))
    start = perf_counter()
    try:
        return FoldResult(learner.scores(fold), seconds=perf_counter() - start)
    except Exception as error:  # A user's estimator may raise anything.
        if on_error == "raise" or isinstance(error, MemoryError):
            raise
        if isinstance(error, SteelyardError):
            return FoldResult(None, error.notice)
        return FoldResult(None, Notice(kind := type(error).__name__, f"{kind}: {error}"))


@contextmanager
def _interrupts_ignored(starts_workers: bool) -> Iterator[None]:
    """Make workers that start meanwhile ignore Ctrl-C, so that this process stops them."""
    previous = signal.getsignal(signal.SIGINT)
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not starts_workers or not in_main_thread or previous is None:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
