"""On a large table, says what a study will do and roughly how long it will take."""

from __future__ import annotations

import math

import numpy as np
from joblib import effective_n_jobs

from steelyard._studies.running import needs_fitting, run_batch
from steelyard._studies.treatments import Treatment
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Design, Split

LARGE_TABLE_ROWS = 20_000
_PILOT_ROWS = 6_000
_WORTH_A_SHORTCUT = 120  # Seconds.
# Fitting a forest of n rows takes about n log² n: close to this power over the sizes that matter.
_GROWTH = 1.2


def forecast(
    problem: Problem, design: Design, treatments: list[Treatment], n_jobs: int | None
) -> str:
    fitted = list(filter(needs_fitting, treatments))
    workers, counts = effective_n_jobs(n_jobs), problem.labels.counts
    unit = _pilot_seconds(problem, design.fits[0], fitted[0])

    def seconds(chosen: list[Treatment], fits: list[Split]) -> float:
        work = sum(_effort(treatment, counts.tolist()) for treatment in chosen)
        return unit * work * sum(len(fit.train) ** _GROWTH for fit in fits) / workers

    total = seconds(fitted, design.fits)
    text = (
        f"Plan: {len(fitted)} methods × {len(design.fits)} fits ({len(design.folds)} folds, and "
        f"{len(design.fits) - len(design.folds)} more to tune thresholds) on {counts.sum():,} "
        f"rows, {workers} at a time. Expect {_duration(total)}."
    )
    light = [t for t in treatments if t.family not in ("over", "combined")]
    quick = seconds(
        list(filter(needs_fitting, light)), [design.fits[fold.fit] for fold in design.folds]
    )
    if total > _WORTH_A_SHORTCUT and quick < 0.75 * total:
        names = ",".join(dict.fromkeys(treatment.method for treatment in light))
        text += f" A quicker plan, at {_duration(quick)}: --methods {names} --no-tune"
    return text


def _pilot_seconds(problem: Problem, fit: Split, untreated: Treatment) -> float:
    """The untreated model's time on a sample, per unit of rows ** growth."""
    rng, labels = np.random.default_rng(0), problem.labels.take(fit.train)
    share = min(1, _PILOT_ROWS / len(fit.train))
    parts = (rng.permutation(labels.rows(code)) for code in range(labels.n_classes))
    rows = fit.train[np.concatenate([part[: math.ceil(share * len(part))] for part in parts])]
    for _ in range(2):  # The first run also loads or compiles the model's code.
        (outcome,) = run_batch(problem, Split(rows, rows[:1], 0), 0, [untreated]).values()
    return float(outcome.seconds / len(rows) ** _GROWTH)


def _effort(treatment: Treatment, counts: list[int]) -> float:
    """A treatment's time as a multiple of the untreated model's, from the rows that it fits on."""
    ratio = treatment.ratio or 1
    shrunk = sum(min(count, min(counts) / ratio) for count in counts) / sum(counts)
    grown = sum(max(count, max(counts) * ratio) for count in counts) / sum(counts)
    if treatment.family == "ensemble":
        return 0.15 + (1 if treatment.model_name == "adaboost" else 10) * shrunk
    size = {"under": shrunk, "over": grown, "combined": grown}.get(treatment.family, 1)
    return float(size**_GROWTH)


def _duration(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    if seconds < 5400:
        minutes = round(seconds / 60)
        return f"about {minutes} minute{'s' * (minutes != 1)}"
    return f"about {seconds / 3600:.1f} hours"
