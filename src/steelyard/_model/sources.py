"""Score sources: what turns a model's inputs into the uncalibrated log-odds of each class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._core.integrity import Invalid, require, require_shape
from steelyard._core.tables import Column, Table, TypedTable, as_table
from steelyard._evaluation.stats.calibration_curves import margins_of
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
from steelyard.exceptions import DataError

MAX_PARTS, MAX_TREES = 2_000, 20_000
SMALLEST_UNIT, _LARGEST_SCORE = 1e-40, 1e100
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
    def is_readable(self) -> bool:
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
        if not X.flags.c_contiguous and self.external:
            X = np.ascontiguousarray(X)  # Other libraries read a row at a time.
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


@dataclass(frozen=True)
class ScoreColumn:
    """A column of another model's scores, on any scale, where a higher score means a case.

    A score x is straightened to Σ asinh((x − anchor) / unit), or to x / unit without anchors. With
    a small unit, one anchor at 0 gives the logarithm, and anchors at 0 and 1 the logit; yet every x
    has a finite value, and the order is kept.
    """

    name: str  # Of one of the schema's inputs.
    positive: int
    n_classes: int
    anchors: tuple[float, ...] = ()
    unit: float = 1.0

    @property
    def subject(self) -> str:
        return f"the scores in {self.name!r}"

    def scores(self, inputs: Table) -> Floats:
        return inputs.column((inputs.names or []).index(self.name)).values.astype(np.float64)

    def require_scores(self, inputs: Table, first_row: int = 0) -> None:
        """Refuse rows without a score, since nothing else is known about them."""
        missing = inputs.column((inputs.names or []).index(self.name)).missing
        if missing.any():
            row = first_row + int(missing.argmax())
            raise DataError(
                f"Column {self.name!r} holds the scores, but row {row} (from 0) has none, or an "
                "infinite one.",
                code="missing_score",
                column=self.name,
                row=row,
                remedy="Score every row, or leave out those without a score.",
            )

    def straightened(self, scores: Floats) -> Floats:
        scores = scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        if not self.anchors:
            return scores / self.unit
        return np.arcsinh((scores[:, None] - self.anchors) / self.unit).sum(axis=1)

    def margins(self, inputs: Table, n_jobs: int | None) -> Floats:
        signs = np.where(np.arange(self.n_classes) == self.positive, 1.0, -1.0)
        return self.straightened(self.scores(inputs))[:, None] * signs

    def validate(self, n_classes: int) -> None:
        require(0 <= self.positive < self.n_classes == n_classes, "its scores are of no class")
        sizes = (self.unit, *map(abs, self.anchors))
        is_sound = self.unit >= SMALLEST_UNIT and max(sizes) <= _LARGEST_SCORE and len(sizes) <= 3
        require(is_sound, "its scores' scale is out of range")


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A user's fitted classifier, which scores the raw rows. It cannot be saved in a model file.

    Its outputs are added to the inputs as they are read, as a last column for each class.
    """

    estimator: Any
    columns: tuple[int, ...]  # The schema's fields that it was fitted on, in its own order.
    template: Any  # Those columns, without rows.
    outputs: tuple[int, ...]  # For each of the model's classes, its place among the estimator's.
    floor: float = 0.0  # Added to probabilities, so that zero votes give a finite log-odds.

    @property
    def subject(self) -> str:
        return f"the scores of a fitted {type(self.estimator).__name__}"

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def scores(self, rows: Any) -> Floats:
        """Return the estimator's own probabilities, or decision values, for each of its classes."""
        method = "predict_proba" if self.gives_probabilities else "decision_function"
        scores = np.asarray(getattr(self.estimator, method)(rows), np.float64)
        if not (is_finite := np.isfinite(scores).reshape(len(scores), -1).all(axis=1)).all():
            row = int(is_finite.argmin())
            raise DataError(
                f"The {type(self.estimator).__name__} gave row {row} (from 0) no finite score.",
                code="missing_score",
                row=row,
                remedy="Correct that row, or leave it out.",
            )
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    def completed(self, inputs: TypedTable, scores: Floats) -> TypedTable:
        margins = margins_of(scores, self.floor) if self.gives_probabilities else scores
        own = [inputs.column(j) for j in range(inputs.n_columns)]
        added = [Column.of_array(margins[:, place]) for place in self.outputs]
        names = [f"(score {code})" for code in range(len(added))]
        return TypedTable([*own, *added], [*(inputs.names or ()), *names])

    def margins(self, inputs: Table, n_jobs: int | None) -> Floats:
        places = range(inputs.n_columns - len(self.outputs), inputs.n_columns)
        return np.column_stack([inputs.column(j).values for j in places])

    def validate(self, n_classes: int) -> None:
        raise Invalid("it holds a model that is no arrays")


ScoreSource = Blend | ScoreColumn | FittedEstimator
