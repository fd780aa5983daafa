"""Score sources: what turns a model's inputs into the uncalibrated log-odds of each class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._core.integrity import require, require_shape
from steelyard._core.tables import Table, as_table
from steelyard._features.table_encoding import Encoder
from steelyard._model.arrays import (
    Additive,
    ExternalEstimator,
    Leaf,
    Member,
    Oblique,
    Rescaled,
    Trees,
    against_the_rest,
    leaves_of,
)

MAX_PARTS, MAX_TREES = 2_000, 20_000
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

    @property
    def external(self) -> ExternalEstimator | None:
        """The first model that is not arrays, and so can be neither saved nor exported."""
        return next((leaf for leaf in self.leaves if isinstance(leaf, ExternalEstimator)), None)

    @property
    def is_scorecard(self) -> bool:
        """Whether it is one table of log-odds, which only factors of the odds may rescale."""
        part = self.members[0].part
        while isinstance(part, Rescaled):
            part = part.part
        return isinstance(part, Additive) and len(self.members) == 1 and not self.members[0].floor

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

    def validate(self, n_classes: int) -> None:
        leaves = self.leaves
        require(0 < len(leaves) <= MAX_PARTS, f"it must have 1 to {MAX_PARTS:,} models")
        bare = [leaf.trees if isinstance(leaf, Oblique) else leaf for leaf in leaves]
        n_trees = sum(leaf.roots.size for leaf in bare if isinstance(leaf, Trees))
        require(n_trees <= MAX_TREES * n_classes // 2, "it has too many trees")
        require_shape("the blend's weights", (len(self.members),), self.weights)
        require_shape("an intercept", (n_classes,), self.intercepts)
        for member in self.members:
            require(0 <= member.floor <= 1, "a model's floor is no share")
            member.part.validate(self.encoder.width, n_classes)


ScoreSource = Blend
