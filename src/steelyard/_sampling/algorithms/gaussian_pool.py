"""A class that GUS has cut into cells, from which any number of samples can be drawn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from steelyard._core.arrays import Floats, Indices, row_blocks
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._core.strategy import Targets
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.gaussian import FIT_ROWS, MixtureCells
from steelyard._sampling.algorithms.standard_space import FeatureBlocks
from steelyard._sampling.algorithms.systematic import deal_from_cells

_FARTHEST = 1e3  # Standard deviations. Further out, a row would stall the fit and add nothing.
_MAX_STEPS = 100

Draw: TypeAlias = Literal["spread", "guided", "random"]


def resemblance(Z: Floats, own: Floats, others: Floats, n_own: int, n_others: int) -> Floats:
    """For each row of `Z`, the probability of another class, as a model of the sample would see it.

    The model is fitted on `own` and `others`, weighted to stand for `n_own` and `n_others` rows.
    It has scikit-learn's default penalty, which decides the fit when those are few.
    """
    rows = np.clip(np.vstack([own, others]), -_FARTHEST, _FARTHEST, dtype=np.float64)
    sizes = [len(own), len(others)]
    sign = np.repeat([-1.0, 1.0], sizes)
    weights = np.repeat(np.divide([n_own, n_others], sizes), sizes)

    def loss_and_gradient(model: Floats) -> tuple[float, Floats]:
        coefficients = model[1:]
        margins = sign * (rows @ coefficients + model[0])
        residuals = -weights * sign * expit(-margins)
        loss = weights @ np.logaddexp(0, -margins) + coefficients @ coefficients / 2
        return loss, np.concatenate([[residuals.sum()], residuals @ rows + coefficients])

    start, options = np.zeros(Z.shape[1] + 1), {"maxiter": _MAX_STEPS}
    model = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return np.concatenate([expit(Z[b] @ model[1:] + model[0]) for b in row_blocks(*Z.shape)])


@dataclass(frozen=True)
class Pool:
    cells: MixtureCells
    Z: Floats | None  # None for a random draw within each cell.
    guide: Floats | None

    def samples(
        self, count: int, rng: np.random.RandomState, among: Indices | slice = slice(None)
    ) -> Iterator[Indices]:
        """Endless samples of the class's rows, or of those `among` them, as positions there."""
        return deal_from_cells(
            self.cells.in_line()[among],
            count,
            rng,
            None if self.Z is None else self.Z[among],
            component=self.cells.component[among],
            guide=None if self.guide is None else self.guide[among],
        )


def find_guide(
    points: Points,
    labels: Labels,
    targets: Targets,
    code: int,
    cells: MixtureCells,
    Z: Floats,
    rng: np.random.RandomState,
) -> Floats | None:
    """How much each row of class `code` resembles the rows that its sample will be set against."""
    sizes = {c: targets.get(c, int(size)) for c, size in enumerate(labels.counts)}
    n_own, n_others = sizes.pop(code), sum(sizes.values())
    if not (n_own and n_others and Z.shape[1]):
        return None
    share = min(1, FIT_ROWS / n_others)
    others = [rng.permutation(labels.rows(c))[: int(np.ceil(n * share))] for c, n in sizes.items()]
    with serial_blas:
        features = FeatureBlocks(points, labels.rows(code)).of(np.concatenate(others))
        placed = cells.projection.transform(features)
        return resemblance(Z, Z[rng.permutation(len(Z))[:FIT_ROWS]], placed, n_own, n_others)
