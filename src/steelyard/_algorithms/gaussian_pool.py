"""A class that GUS has cut into cells, from which any number of samples can be drawn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from steelyard._algorithms.gaussian import FIT_ROWS, MixtureCells
from steelyard._algorithms.resemblance import resemblance
from steelyard._algorithms.standard_space import FeatureBlocks
from steelyard._algorithms.systematic import deal_from_cells
from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._core.strategy import Targets
from steelyard._kernels.threads import serial_blas

Draw: TypeAlias = Literal["spread", "guided", "random"]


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
