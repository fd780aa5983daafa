"""Score sources: what turns a model's inputs into the uncalibrated log-odds of each class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._core.tables import Table, as_table
from steelyard._features.table_encoding import Encoder
from steelyard._model.arrays import (
    ExternalEstimator,
    Leaf,
    Member,
    Trees,
    against_the_rest,
    leaves_of,
)

_BLOCK_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Blend:
    """An encoder, and a weighted sum of the logits that its members give the encoded rows."""

    encoder: Encoder
    members: tuple[Member, ...]
    weights: NDArray[np.float64]
    intercepts: NDArray[np.float64]

    @property
    def leaves(self) -> list[Leaf]:
        """The single models of which the members are made."""
        return [leaf for member in self.members for leaf in leaves_of(member.part)]

    def margins(self, inputs: Table, n_jobs: int | None) -> Floats:
        """Return each class's uncalibrated log-odds, encoding a block of rows at a time."""
        size, rows = max(1, _BLOCK_CELLS // self.encoder.width), np.arange(inputs.n_rows)
        if len(rows) <= size:
            return self.margins_of_encoded(self.encoder.encode(inputs), n_jobs)
        blocks = (as_table(inputs.take(rows[at : at + size])) for at in rows[::size])
        return np.concatenate([self.margins(block, n_jobs) for block in blocks])

    def margins_of_encoded(self, X: Floats, n_jobs: int | None) -> Floats:
        if not X.flags.c_contiguous and any(
            isinstance(m, Trees | ExternalEstimator) for m in self.leaves
        ):
            X = np.ascontiguousarray(X)  # These read a row at a time.
        pairs = zip(self.weights, self.members, strict=True)
        logits = self.intercepts + sum(w * member.logits(X, n_jobs) for w, member in pairs)
        return against_the_rest(logits)


ScoreSource = Blend
