"""The training rows on their way through the steps, and where each came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._tables import is_dask, length_of, take_rows
from steelyard.exceptions import DataError


@dataclass(frozen=True, eq=False)
class Trace:
    """The input row behind each present row, or the name of the sampler that lost track."""

    inputs: int  # 0 for a Dask collection, whose rows are not traced.
    source: NDArray[np.intp] | None = None
    lost_by: str | None = None

    def then(self, later: Trace) -> Trace:
        if self.source is None or later.source is None:
            return Trace(self.inputs, lost_by=self.lost_by or later.lost_by)
        return Trace(self.inputs, self.source[later.source])


@dataclass(frozen=True, eq=False)
class Rows:
    """`trace` is None until a sampler has run. `extras` is what the last step returned after y."""

    X: Any
    y: Any
    trace: Trace | None = None
    extras: tuple[Any, ...] = ()

    def then(self, later: Rows) -> Rows:
        """The output of a step that was given these rows, traced back to the first input."""
        if self.trace is None:
            return later
        trace = self.trace if later.trace is None else self.trace.then(later.trace)
        return Rows(later.X, later.y, trace, later.extras)

    def for_step(self, step: Any) -> Rows:
        """Dask collections are computed for a step that is neither a sampler nor made for Dask."""
        takes_dask = hasattr(step, "fit_resample") or "dask" in type(step).__module__
        if takes_dask or not is_dask(self.X):
            return self
        from steelyard._dask.collections import compute

        X, y = compute(self.X, self.y)
        return replace(self, X=X, y=y)

    def carry(self, name: str, values: Any) -> Any:
        """`values`, given with one entry per input row, with one per present row."""
        if self.trace is None or values is None or np.isscalar(values):
            return values
        if not self.trace.inputs:
            raise DataError(
                f"{name} cannot follow the rows of a Dask collection through a pipeline. Pass it "
                f"to the fit_resample of {self.trace.lost_by}, which returns it resampled."
            )
        if (given := length_of(values)) != self.trace.inputs:
            if given == length_of(self.X):
                return values  # It cannot describe the input, so it was made for these rows.
            raise DataError(
                f"{name} has {given} values, but X has {self.trace.inputs} rows. Pass one per row "
                "of X; the pipeline resamples them."
            )
        if self.trace.source is None:
            raise DataError(
                f"{name} cannot follow its rows through {self.trace.lost_by}, which does not say "
                "where its rows come from. Use a sampler that sets plan_ or sample_indices_ (the "
                f"input row behind each output row), or leave {name} out."
            )
        return take_rows(values, self.trace.source)


def resample(sampler: Any, X: Any, y: Any, params: Any) -> Rows:
    X_out, y_out, *extras = sampler.fit_resample(X, y, **params)
    if is_dask(X):
        return Rows(X_out, y_out, Trace(0, lost_by=type(sampler).__name__), tuple(extras))
    plan = getattr(sampler, "plan_", None)
    source = getattr(sampler, "sample_indices_", None) if plan is None else plan.source
    if source is None or len(source) != length_of(X_out):
        trace = Trace(length_of(X), lost_by=type(sampler).__name__)
    else:
        trace = Trace(length_of(X), np.asarray(source))
    return Rows(X_out, y_out, trace, tuple(extras))
