"""The training rows on their way through the steps, and where each came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._core.tables import is_dask, length_of, take_rows
from steelyard._sampling.planned import weights_rows
from steelyard.exceptions import DataError


@dataclass(frozen=True, eq=False)
class RowOrigins:
    """The input row behind each present row, or the name of the sampler that lost track."""

    inputs: int  # 0 for a Dask collection, whose rows are not traced.
    source: NDArray[np.intp] | None = None
    lost_by: str | None = None

    def then(self, later: RowOrigins) -> RowOrigins:
        if self.source is None or later.source is None:
            return RowOrigins(self.inputs, lost_by=self.lost_by or later.lost_by)
        return RowOrigins(self.inputs, self.source[later.source])


@dataclass(frozen=True, eq=False)
class StepOutput:
    """The rows after a step. `origins` is None before any sampler; `extras` came after y."""

    X: Any
    y: Any
    origins: RowOrigins | None = None
    extras: tuple[Any, ...] = ()
    weights: Floats | None = None  # What samplers ask the model to weight the rows by.
    offsets: Floats | None = None  # Log-odds offsets that may stand in for those weights.

    def then(self, later: StepOutput) -> StepOutput:
        """The output of a step that was given these rows, traced back to the first input."""
        if self.origins is None:
            return later
        origins = self.origins if later.origins is None else self.origins.then(later.origins)
        if self.weights is None:
            return replace(later, origins=origins)
        weights, offsets = (
            later.carry("sample_weight_", own) for own in (self.weights, self.offsets)
        )
        if later.weights is not None:
            weights, offsets = weights * later.weights, None
        return replace(later, origins=origins, weights=weights, offsets=offsets)

    def for_step(self, step: Any) -> StepOutput:
        """Compute Dask collections, unless `step` is a sampler or is made for Dask."""
        takes_dask = hasattr(step, "fit_resample") or "dask" in type(step).__module__
        if takes_dask or not is_dask(self.X):
            return self
        from steelyard._sampling.dask.collections import compute

        X, y = compute(self.X, self.y)
        return replace(self, X=X, y=y)

    def carry(self, name: str, values: Any) -> Any:
        """Reindex `values`, which has an entry for each input row, to the present rows."""
        if self.origins is None or values is None or np.isscalar(values):
            return values
        if not self.origins.inputs:
            raise DataError(
                f"{name} cannot follow the rows of a Dask collection through a pipeline. Pass it "
                f"to the fit_resample of {self.origins.lost_by}, which returns it resampled."
            )
        if (given := length_of(values)) != self.origins.inputs:
            if given == length_of(self.X):
                return values  # It cannot describe the input, so it was made for these rows.
            raise DataError(
                f"{name} has {given} values, but X has {self.origins.inputs} rows. Pass one per "
                "row of X; the pipeline resamples them."
            )
        if self.origins.source is None:
            raise DataError(
                f"{name} cannot follow its rows through {self.origins.lost_by}, which does not say "
                "where its rows come from. Use a sampler that sets plan_ or sample_indices_ (the "
                f"input row behind each output row), or leave {name} out."
            )
        return take_rows(values, self.origins.source)


def resample(sampler: Any, X: Any, y: Any, params: Any) -> StepOutput:
    X_out, y_out, *extras = sampler.fit_resample(X, y, **params)
    output = StepOutput(X_out, y_out, _origins(sampler, X, X_out), tuple(extras))
    if not weights_rows(sampler):
        return output
    offsets = getattr(sampler, "log_odds_offset_", None)
    return replace(output, weights=sampler.sample_weight_, offsets=offsets)


def _origins(sampler: Any, X: Any, X_out: Any) -> RowOrigins:
    if is_dask(X):
        return RowOrigins(0, lost_by=type(sampler).__name__)
    plan = getattr(sampler, "plan_", None)
    source = getattr(sampler, "sample_indices_", None) if plan is None else plan.source
    if source is None or len(source) != length_of(X_out):
        return RowOrigins(length_of(X), lost_by=type(sampler).__name__)
    return RowOrigins(length_of(X), np.asarray(source))
