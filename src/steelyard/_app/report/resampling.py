"""The report on one run of a sampler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._app.diagnostics.mixture import ClassCells
from steelyard._app.diagnostics.row_provenance import Resampling
from steelyard._app.report.data import ReportOrigin, describe_columns
from steelyard._app.report.mixture import view_of_mixture
from steelyard._app.report.page import render_page
from steelyard._app.report.words import ERRORS, name, random_sampling
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan
from steelyard._core.tables import Table, as_table
from steelyard.metrics import Fidelity, sample_fidelity
from steelyard.under_sampling import GaussianUnderSampler

_MAX_MEASURED_CLASSES = 12
_MAX_COLUMNS = 20


@dataclass(frozen=True)
class _ClassChange:
    label: Any
    before: int
    after: int
    dropped: int
    synthetic: int

    @property
    def repeated(self) -> int:
        return self.after - self.synthetic - (self.before - self.dropped)

    @property
    def changes(self) -> int:
        return self.dropped + self.repeated + self.synthetic


@dataclass(frozen=True)
class _ClassFidelity:
    balance: _ClassChange
    fidelity: Fidelity

    @property
    def baseline(self) -> str:
        return random_sampling(self.fidelity)

    @property
    def columns(self) -> list[tuple[Any, Any]]:
        ranked = sorted(self.fidelity.columns.items(), key=lambda pair: -pair[1]["ks"].value)
        return ranked[:_MAX_COLUMNS]


def resampling_page(run: Resampling, method: str, origin: ReportOrigin, seed: int) -> str:
    plan, task = run.sampler.plan_, run.task
    before, after = as_table(run.before), as_table(run.after)
    balances = _balances(plan, task)
    changed = [code for code, balance in enumerate(balances) if balance.changes]
    changed.sort(key=lambda code: -balances[code].changes)
    shown = [code for code in changed if balances[code].after][:_MAX_MEASURED_CLASSES]
    measured = [
        _ClassFidelity(balances[code], _fidelity(before, after, plan, task, code, seed))
        for code in shown
    ]
    mixtures = [
        view_of_mixture(run.sampler, before, ClassCells.of(run.sampler, task, code))
        for code in shown
        if isinstance(run.sampler, GaussianUnderSampler)
    ]
    return render_page(
        "resampling.html",
        origin=origin,
        method=method,
        headline=_headline(measured, changed),
        n_rows=before.n_rows,
        n_columns=before.n_columns,
        n_written=len(plan),
        classes={},
        weighted=False,
        columns=describe_columns(before),
        warnings=origin.warnings,
        balances=sorted(_balances(plan, run.labels), key=lambda balance: balance.before),
        n_changed=len(changed),
        measured=measured,
        mixtures=mixtures,
        words=ERRORS,
        seed=seed,
        command=origin.command,
        **dict.fromkeys(("views", "subgroups", "importance", "importance_obstacle")),
    )


def _balances(plan: Plan, labels: Labels) -> list[_ClassChange]:
    parts = plan.source, plan.dropped, plan.source[plan.synthetic]
    counts = np.column_stack([labels.counts, *(labels.take(rows).counts for rows in parts)])
    return [_ClassChange(labels.label(code), *row) for code, row in enumerate(counts.tolist())]


def _fidelity(
    before: Table, after: Table, plan: Plan, labels: Labels, code: int, seed: int
) -> Fidelity:
    sample = after.take(np.flatnonzero(labels.codes[plan.source] == code))
    return sample_fidelity(before.take(labels.rows(code)), sample, random_state=seed)


def _headline(measured: list[_ClassFidelity], changed: list[int]) -> str:
    """Judge the most changed class by its energy distance, which sees every kind of change."""
    if not measured:
        return "Every class that changed lost all its rows" if changed else "No row was changed"
    first = measured[0]
    how = {
        "better": "is closer to the original than a random one",
        "unclear": "is about as close to the original as a random one",
        "worse": "is further from the original than a random one",
    }[first.fidelity.errors["energy"].finding]
    return f"The sample of class ‘{name(first.balance.label)}’ {how}"
