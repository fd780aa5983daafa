"""The samplers that work on a table in parts, and the refusal of all others."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from steelyard._core.strategy import Targets, resolve
from steelyard._params import check_params
from steelyard._partitioned.choices import Choice
from steelyard._partitioned.cleaning import edit, unlink
from steelyard._partitioned.gaussian import thin_out
from steelyard._partitioned.growing import Growth, grow
from steelyard._partitioned.near_miss import keep_closest
from steelyard._partitioned.random import drop_at_random
from steelyard._partitioned.source import Source
from steelyard._sampling.neighbours import is_plain_euclidean
from steelyard.exceptions import InvalidParameterError
from steelyard.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from steelyard.under_sampling import (
    EditedNearestNeighbours,
    GaussianUnderSampler,
    NearMiss,
    RandomUnderSampler,
    TomekLinks,
)

_CHOOSERS: dict[type, Callable[[Any, Source, Targets], list[Choice]]] = {
    RandomUnderSampler: drop_at_random,
    GaussianUnderSampler: thin_out,
    NearMiss: keep_closest,
    EditedNearestNeighbours: edit,
    TomekLinks: unlink,
}
SUPPORTED = (*_CHOOSERS, RandomOverSampler, SMOTE, ADASYN, BorderlineSMOTE)
_NEAREST_KIN = {"over-sampling": SMOTE, "clean-sampling": EditedNearestNeighbours}
_WORK = ("_fit_resample", "_plan", "_plan_points", "_view", "_apply")
_PER_ROW = ("sample_indices_", "cells_", "in_danger_indices")


@dataclass(frozen=True)
class Outcome:
    """The output is the chosen rows of each part, in order, and then the batches of new rows."""

    choices: list[Choice]
    growth: Growth | None


def family_of(sampler: Any) -> type | None:
    """The supported class that does all the work of `sampler`, which may be of a subclass."""
    for family in type(sampler).__mro__:
        if family in SUPPORTED:
            same = (getattr(type(sampler), n, None) is getattr(family, n, None) for n in _WORK)
            return family if all(same) else None
    return None


def stand_in_for(sampler: Any) -> type:
    """The supported sampler that is most like one that is not."""
    return _NEAREST_KIN.get(getattr(sampler, "_sampling_type", ""), GaussianUnderSampler)


def require_supported(sampler: Any) -> None:
    name = type(sampler).__name__
    if family_of(sampler) is None:
        raise InvalidParameterError(
            f"{name} needs the whole table in memory. Use {stand_in_for(sampler).__name__}, or "
            "compute X and y first, perhaps after RandomUnderSampler. These work on Dask "
            f"collections: {', '.join(family.__name__ for family in SUPPORTED)}."
        )
    check_params(sampler, sampler._rules)
    faults = {
        "version=3": (getattr(sampler, "version", None) == 3, "version=1 or 2"),
        "draw='guided'": (getattr(sampler, "draw", None) == "guided", "draw='spread'"),
    }
    for parameter in ("k_neighbors", "n_neighbors", "m_neighbors"):
        value = getattr(sampler, parameter, 1)
        own = not (isinstance(value, Integral) or is_plain_euclidean(value))
        faults[f"an estimator as {parameter}"] = own, "a number of neighbours"
    for fault, (found, fix) in faults.items():
        if found:
            raise InvalidParameterError(
                f"{name} with {fault} needs the whole table in memory. Use {fix}, or compute X "
                "and y first."
            )


def find_targets(sampler: Any, source: Source) -> Targets:
    labels = source.labels
    labels.require_several()
    targets = resolve(sampler.sampling_strategy, labels, sampler._sampling_type)
    sampler.sampling_strategy_ = OrderedDict((labels.label(c), n) for c, n in targets.items())
    return targets


def resample_source(sampler: Any, source: Source) -> Outcome:
    """Make every pass but the one that writes. `sampler` has passed `require_supported`."""
    for stale in _PER_ROW:
        vars(sampler).pop(stale, None)
    sampler.plan_, targets = None, find_targets(sampler, source)
    if choose := _CHOOSERS.get(family_of(sampler) or object):
        return Outcome(choose(sampler, source, targets), None)
    return Outcome([Choice()] * len(source.handles), grow(sampler, source, targets))
