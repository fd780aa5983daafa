"""Applies a sampler to a loaded file: features are resampled, and other columns follow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from steelyard._core.plan import Plan
from steelyard._diagnostics.resampling import Resampling
from steelyard._features.leakage_checks import find_suspects
from steelyard._features.raw import read_features
from steelyard._tables import Target
from steelyard._validation.problem import against_the_rest, refuse_quantity
from steelyard._workflows.loading import InputTable


@dataclass(frozen=True)
class Totals:
    before: dict[str, int]
    after: dict[str, int]
    synthetic: int
    dropped: int


@dataclass(frozen=True)
class Rebalanced:
    frame: pl.DataFrame
    plan: Plan
    before: dict[str, int]
    after: dict[str, int]
    warnings: list[str]
    run: Resampling  # For the report.


def rebalance(data: InputTable, sampler: Any) -> Rebalanced:
    column, warnings = data.complete_labels()
    labels = task = Target(column).labels
    if (positive := data.positive()) is None:
        refuse_quantity(labels)
    elif labels.n_classes > 2:
        task, _ = against_the_rest(labels, labels.classes.tolist().index(positive))
    features = data.features(data.time)
    resampled, _ = sampler.fit_resample(features, task.values)
    plan = sampler.plan_
    if hasattr(sampler, "metric"):
        suspects = find_suspects(read_features(features), None, grouped=True)
        warnings += [suspect.message for suspect in suspects if suspect.kind == "id"]
    frame = pl.DataFrame(
        [
            resampled[series.name] if series.name in features else series.gather(plan.source)
            for series in data.frame.iter_columns()
            if series.name not in data.dropped
        ]
    )
    run = Resampling(sampler, features, resampled, labels, task)
    return Rebalanced(frame, plan, labels.sizes(), labels.take(plan.source).sizes(), warnings, run)
