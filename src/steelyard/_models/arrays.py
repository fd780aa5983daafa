"""Fitted models as plain arrays. Scoring needs nothing of the libraries that fitted them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats, row_blocks
from steelyard._kernels.forest import Nodes, sum_packed_values
from steelyard._stats.calibration_curves import Calibrator

VOTE_FLOOR = 0.002  # No vote among a few hundred trees is no proof.
_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "ramp": lambda inputs: inputs.clip(-0.5, 0.5),
    "wave": np.cos,
    "hinge": lambda inputs: np.maximum(inputs, 0),
    "line": lambda inputs: inputs,
}


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees end to end. Of two classes, `value` has a column for the second alone."""

    sums_to: Literal["shares", "logits"]
    roots: NDArray[np.int32]
    feature: NDArray[np.int32]  # -1 in a leaf.
    threshold: NDArray[np.float32]
    left: NDArray[np.int32]  # A leaf's own position.
    value: NDArray[np.float32]

    @classmethod
    def pack(cls, trees: list[Nodes], sums_to: Literal["shares", "logits"]) -> Trees:
        sizes = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        feature, exact, left, value = map(np.concatenate, zip(*trees, strict=True))
        leaf = feature < 0
        left = np.where(leaf, np.arange(len(left)), left + np.repeat(roots, sizes))
        # Rounded down, it splits float32 values exactly as before.
        threshold = exact.clip(-1e38, 1e38).astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        value = (value[:, 1:] if value.shape[1] == 2 else value) * leaf[:, None]
        value = (value / (len(trees) if sums_to == "shares" else 1)).astype(np.float32)
        return cls(
            sums_to, roots, feature.astype(np.int32), threshold, left.astype(np.int32), value
        )

    def logits(self, X: Floats, n_jobs: int | None) -> Floats:
        nodes = Nodes(self.feature, self.threshold, self.left, self.value)
        sums = sum_packed_values(nodes, self.roots, X, n_jobs)
        if self.sums_to == "logits":
            return _with_first_class(sums)
        shares = np.column_stack([1 - sums, sums]) if sums.shape[1] == 1 else sums
        return np.log(shares.clip(0, 1) + VOTE_FLOOR)


@dataclass(frozen=True, eq=False)
class Basis:
    """Features with their long tails drawn in, followed by any units made from them."""

    squeeze: NDArray[np.float64]
    scale: NDArray[np.float64]
    centre: NDArray[np.float64]
    shape: Literal["ramp", "wave", "hinge", "line"]
    directions: NDArray[np.float32]  # (feature, unit)
    phases: NDArray[np.float32]

    def plain(self, X: Floats) -> Floats:
        return (np.arcsinh(X * self.squeeze) * self.scale - self.centre).clip(-10, 10)

    def units(self, plain: Floats) -> Floats:
        inputs = plain @ self.directions + self.phases
        return _SHAPES[self.shape](inputs)

    def coordinates(self, X: Floats) -> Floats:
        """The units as trees read them. Rounding hides digits that depend on the batch."""
        return self.units(self.plain(X)).round(5).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Oblique:
    """Trees whose features are the units of a basis."""

    basis: Basis
    trees: Trees

    def logits(self, X: Floats, n_jobs: int | None) -> Floats:
        blocks = row_blocks(len(X), sum(self.basis.directions.shape))
        return np.vstack([self.trees.logits(self.basis.coordinates(X[b]), n_jobs) for b in blocks])


@dataclass(frozen=True, eq=False)
class Linear:
    """Of two classes, there is a column for the second alone."""

    basis: Basis
    coefficients: NDArray[np.float64]  # (features and then units, class)
    intercepts: NDArray[np.float64]

    def logits(self, X: Floats, n_jobs: int | None) -> Floats:
        sums, width = np.empty((len(X), len(self.intercepts))), X.shape[1]
        for rows in row_blocks(len(X), len(self.coefficients)):
            plain = self.basis.plain(X[rows])
            sums[rows] = plain @ self.coefficients[:width] + self.intercepts
            sums[rows] += self.basis.units(plain) @ self.coefficients[width:]
        # The last digits of a matrix product depend on the batch, and would break ties.
        return _with_first_class(sums.round(6))


Part = Trees | Oblique | Linear


@dataclass(frozen=True, eq=False)
class Member:
    """The mean logits of its parts, plus the offsets that undo any under-sampling."""

    parts: tuple[Part, ...]
    offsets: NDArray[np.float64]

    def logits(self, X: Floats, n_jobs: int | None = 1) -> Floats:
        return sum(part.logits(X, n_jobs) for part in self.parts) / len(self.parts) + self.offsets


@dataclass(frozen=True, eq=False)
class Blend:
    members: tuple[Member, ...]
    weights: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    calibrator: Calibrator

    def probabilities(self, X: Floats, n_jobs: int | None) -> Floats:
        X = np.ascontiguousarray(X)
        pairs = zip(self.weights, self.members, strict=True)
        logits = self.intercepts + sum(w * member.logits(X, n_jobs) for w, member in pairs)
        return self.calibrator.probabilities(against_the_rest(logits))


def against_the_rest(logits: Floats) -> Floats:
    """Each class's log-odds."""
    if logits.shape[1] == 2:
        return logits - logits[:, ::-1]
    nothing = np.full((len(logits), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :0:-1]]), axis=1)[:, ::-1]
    return logits - np.logaddexp(before, after)


def _with_first_class(sums: Floats) -> Floats:
    return np.column_stack([np.zeros(len(sums)), sums]) if sums.shape[1] == 1 else sums
