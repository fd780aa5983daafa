"""How a sampler declares that it can run over partitions, and what it then answers with.

Its class defines ``_plan_partitions(source, task)``. Arguments that it cannot honour there are
ruled out by `_partition_rules`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.choices import Choice
from steelyard._core.params import check_params
from steelyard._core.points import Points
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned.source import Source
from steelyard.exceptions import InvalidParameterError

if TYPE_CHECKING:
    from steelyard._sampling.partitioned.oversampling import NewRowBatches

_DECIDING_METHODS = ("_fit_resample", "_plan", "_plan_points", "_view", "_apply")
_PER_ROW_ATTRIBUTES = ("sample_indices_", "cells_", "in_danger_indices")

# Only for messages.
_ALTERNATIVES = {"over-sampling": "SMOTE", "clean-sampling": "EditedNearestNeighbours"}
ADVERTISED = (
    "RandomUnderSampler, GaussianUnderSampler, InformedUnderSampler, NearMiss, "
    "EditedNearestNeighbours, TomekLinks, RandomOverSampler, SMOTE, ADASYN, BorderlineSMOTE"
)


@dataclass(frozen=True)
class PartitionedPlan:
    """The output is the chosen rows of each partition, in order, and then the new rows."""

    choices: list[Choice]
    metric: Literal["euclidean", "mixed"] | None = None  # If neighbours were searched.
    new_rows: NewRowBatches | None = None
    adds_noise: bool = False
    # By partition, its chosen rows, where they are in memory already.
    held: Mapping[int, Any] = field(default_factory=dict)
    weights: Floats | None = None  # For each output row, if the sampler weights them.


def runs_over_partitions(sampler: Any) -> bool:
    """Whether its class says so. A subclass that changes the method does not inherit that."""
    own = type(sampler)
    declarer = next((cls for cls in own.__mro__ if "_plan_partitions" in vars(cls)), None)
    if declarer is None:
        return False
    return all(getattr(own, n, None) is getattr(declarer, n, None) for n in _DECIDING_METHODS)


def alternative_to(sampler: Any) -> str:
    """The name of the most similar sampler that runs over partitions."""
    return _ALTERNATIVES.get(getattr(sampler, "_sampling_type", ""), "GaussianUnderSampler")


def require_supported(sampler: Any) -> None:
    name = type(sampler).__name__
    if not runs_over_partitions(sampler):
        raise InvalidParameterError(
            f"{name} needs the whole table in memory. Use {alternative_to(sampler)}, or compute X "
            "and y first, perhaps after RandomUnderSampler. These work on Dask collections: "
            f"{ADVERTISED}."
        )
    check_params(sampler, sampler._rules)
    for parameter, rule in sampler._partition_rules.items():
        if not rule.accepts(value := getattr(sampler, parameter)):
            raise InvalidParameterError(
                f"{name} with {parameter}={value!r} needs the whole table in memory. Use "
                f"{rule.description}, or compute X and y first."
            )


def resample_source(sampler: Any, source: Source) -> PartitionedPlan:
    """Make every pass but the one that writes. `sampler` has passed `require_supported`."""
    for stale in _PER_ROW_ATTRIBUTES:
        vars(sampler).pop(stale, None)
    sampler.plan_, targets = None, sampler._resolve_strategy(source.labels)
    no_points = Points.plain(np.empty((0, 0)))
    plan = sampler._plan_partitions(
        source, Task(type(sampler).__name__, no_points, source.labels, targets)
    )
    if plan.metric is not None:
        sampler.metric_ = plan.metric
    return plan
