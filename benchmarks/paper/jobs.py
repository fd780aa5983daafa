"""Runs small jobs in parallel, and keeps each result on disk so that a run can resume."""

import hashlib
import json
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from joblib import Parallel, delayed
from sklearn import config_context
from threadpoolctl import threadpool_limits

from steelyard.exceptions import ComponentLimitWarning

Key: TypeAlias = tuple[Any, ...]
Results: TypeAlias = dict[Key, Any]


@dataclass(frozen=True)
class Job:
    """`function(*arguments)` must be seeded by its arguments, and return plain JSON values."""

    key: Key
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        return "_".join(map(str, (self.function.__name__, *self.key)))

    def file_in(self, folder: Path) -> Path:
        # With the arguments in the name, other settings or data never reuse a result.
        digest = hashlib.sha256(repr(self.arguments).encode()).hexdigest()[:10]
        readable = "".join(c if c.isalnum() else "-" for c in self.name)
        return folder / f"{readable}-{digest}.json"


def run(jobs: Sequence[Job], folder: Path, n_jobs: int) -> Results:
    """Every job's result, by key. Only those that `folder` lacks are computed."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [job for job in jobs if not job.file_in(folder).exists()]
    finished = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
        delayed(_compute)(job, job.file_in(folder)) for job in missing
    )
    for count, line in enumerate(finished, start=1):
        print(f"[{count}/{len(missing)}] {line}", file=sys.stderr, flush=True)
    return {job.key: json.loads(job.file_in(folder).read_text()) for job in jobs}


def _compute(job: Job, file: Path) -> str:
    start = time.process_time()
    # On small tables, checking each tree's arguments takes much of the time.
    unchecked = config_context(skip_parameter_validation=True, assume_finite=True)
    with threadpool_limits(1), unchecked, warnings.catch_warnings():
        warnings.simplefilter("ignore", ComponentLimitWarning)
        result = job.function(*job.arguments)
    unfinished = file.with_suffix(".part")
    unfinished.write_text(json.dumps(result))
    unfinished.replace(file)  # An interrupted run leaves no half of a result.
    return f"{job.name}: {time.process_time() - start:.1f} s"
