"""Fitted models as plain arrays. Scoring needs nothing of the libraries that fitted them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Final, Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats, Indices, row_blocks
from steelyard._core.integrity import LARGEST, Invalid, require, require_shape, rises
from steelyard._core.kernels.forest import Nodes, TreeReader, pack_nodes
from steelyard._evaluation.stats.odds import rescale
from steelyard._evaluation.stats.special import softmax

# What a model's outputs are: probabilities that add up to 1, or logits.
Scale = Literal["shares", "logits"]

MAX_DEPTH, MAX_UNITS = 1_000, 4_096
_LONG_COLUMN = 4096  # From this many rows, it is quicker to scale one column at a time.
_CACHED_CELLS = 2**16  # Hidden units are made this many at a time, and so stay in the cache.
_TURNED_CELLS = 2**22  # Trees on units read this many at a time, which is several blocks of rows.

# The activations of hidden units, with the tags that model files give them. They work in place.
CLIP: Final = "ramp"
COSINE: Final = "wave"
RELU: Final = "hinge"
IDENTITY: Final = "line"
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    CLIP: lambda inputs: inputs.clip(-0.5, 0.5, out=inputs),
    COSINE: lambda inputs: np.cos(inputs, out=inputs),
    RELU: lambda inputs: inputs.clip(0.0, np.inf, out=inputs),
    IDENTITY: lambda inputs: inputs,
}


@dataclass(frozen=True, eq=False)
class Trees:
    """Decision trees packed end to end. With two classes, `value` holds only the second's."""

    sums_to: Scale
    roots: NDArray[np.int32]
    feature: NDArray[np.int32]  # -1 in a leaf.
    threshold: NDArray[np.float32]
    left: NDArray[np.int32]  # A leaf's own position.
    value: NDArray[np.float32]

    @classmethod
    def pack(cls, trees: list[Nodes], sums_to: Scale) -> Trees:
        (feature, threshold, left, value), roots = pack_nodes(trees)
        value = value[:, 1:] if value.shape[1] == 2 else value
        value = value / (len(trees) if sums_to == "shares" else 1)
        feature, left = feature.astype(np.int32), left.astype(np.int32)
        return cls(sums_to, roots, feature, threshold, left, value.astype(np.float32))

    @classmethod
    def join(cls, forests: Sequence[Trees], weights: Floats, sums_to: Scale) -> Trees:
        """Merge forests into one that gives the weighted sum of their values."""
        starts = np.cumsum([0, *(len(trees.left) for trees in forests[:-1])], dtype=np.int32)
        placed = list(zip(forests, starts, weights, strict=True))
        return cls(
            sums_to,
            np.concatenate([trees.roots + start for trees, start, _ in placed]),
            np.concatenate([trees.feature for trees in forests]),
            np.concatenate([trees.threshold for trees in forests]),
            np.concatenate([trees.left + start for trees, start, _ in placed]),
            np.concatenate([trees.value * np.float32(weight) for trees, _, weight in placed]),
        )

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        sums = self._reader.sums(X, n_jobs)
        if self.sums_to == "logits":
            return _with_first_class(sums)
        shares = np.column_stack([1 - sums, sums]) if sums.shape[1] == 1 else sums
        return shares.clip(0, 1)

    @cached_property
    def _reader(self) -> TreeReader:
        return TreeReader(Nodes(self.feature, self.threshold, self.left, self.value), self.roots)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    def validate(self, width: int, n_classes: int) -> None:
        size, roots = self.feature.size, self.roots
        require_shape("a tree", (size,), self.feature, self.threshold, self.left, most=np.inf)
        require_shape("a tree's values", (size, _n_outputs(n_classes)), self.value)
        require(roots.ndim == 1 and 0 < len(roots) <= size, "a forest has no trees")
        require(((self.feature >= -1) & (self.feature < width)).all(), "a tree reads no feature")
        # Walking level by level, every node must be met exactly once.
        met, level, n_met = np.zeros(size, dtype=bool), roots.astype(np.int64), 0
        for _ in range(MAX_DEPTH + 1):
            n_met += len(level)
            require(
                n_met <= size and 0 <= level.min() <= level.max() < size, "a tree has a bad index"
            )
            met[level] = True
            inner = self.feature[level] >= 0
            require((self.left[level[~inner]] == level[~inner]).all(), "a leaf has a child")
            if not inner.any():
                return require(met.all(), "a tree has a bad index")
            left = self.left[level[inner]].astype(np.int64)
            level = np.concatenate([left, left + 1])
        raise Invalid(f"a tree is deeper than {MAX_DEPTH:,}")


@dataclass(frozen=True, eq=False)
class Basis:
    """Features standardised after an arcsinh, followed by any hidden units made from them."""

    squeeze: NDArray[np.float64]
    scale: NDArray[np.float64]
    centre: NDArray[np.float64]
    shape: Literal["ramp", "wave", "hinge", "line"]  # The activation.
    directions: NDArray[np.float32]  # (feature, unit)
    phases: NDArray[np.float32]

    def plain(self, X: Floats) -> Floats:
        if len(X) < _LONG_COLUMN:
            return self._plain(X, slice(None))
        plain = np.empty(X.shape, order="F")
        for j, column in enumerate(np.ascontiguousarray(X.T)):
            ones = column == 1
            if np.count_nonzero(ones) == np.count_nonzero(column):  # One-hot: two values to map.
                self._plain(np.arange(2.0), j).take(
                    ones.view(np.uint8), out=plain[:, j], mode="clip"
                )
            else:
                plain[:, j] = self._plain(column.astype(np.float64), j)
        return plain

    def _plain(self, X: Floats, columns: int | slice) -> Floats:
        plain = np.arcsinh(X * self.squeeze[columns]) * self.scale[columns] - self.centre[columns]
        return np.minimum(np.maximum(plain, -10, out=plain), 10, out=plain)

    def units(self, plain: Floats, order: Literal["C", "F"] = "C") -> Floats:
        inputs = np.matmul(plain, self.directions, order=order)
        inputs += self.phases
        return _ACTIVATIONS[self.shape](inputs)

    def coordinates(self, X: Floats) -> Floats:
        """Return the units for trees to read, rounded to hide digits that depend on the batch."""
        plain, coordinates = self.plain(X), np.empty((len(X), len(self.phases)), np.float32, "F")
        for rows in row_blocks(len(X), len(self.phases), _CACHED_CELLS):
            units = self.units(plain[rows], "F")
            coordinates[rows] = units.round(5, out=units)
        return coordinates

    def validate(self, width: int) -> None:
        n_units = self.phases.size
        require(n_units <= MAX_UNITS, f"a model has more than {MAX_UNITS:,} units")
        require_shape("a model's scaling", (width,), self.squeeze, self.scale, self.centre)
        require_shape("a model's phases", (n_units,), self.phases)
        require_shape("a model's directions", (width, n_units), self.directions)


@dataclass(frozen=True, eq=False)
class Oblique:
    """Trees whose features are the units of a basis."""

    basis: Basis
    trees: Trees

    @property
    def sums_to(self) -> Scale:
        return self.trees.sums_to

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        blocks = row_blocks(len(X), sum(self.basis.directions.shape), _TURNED_CELLS)
        return np.vstack([self.trees.outputs(self.basis.coordinates(X[b]), n_jobs) for b in blocks])

    def validate(self, width: int, n_classes: int) -> None:
        self.basis.validate(width)
        require(self.basis.phases.size, "a tree reads no feature")
        self.trees.validate(self.basis.phases.size, n_classes)


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear model of a basis or of the features. With two classes, it scores only the second."""

    sums_to: ClassVar[Scale] = "logits"

    basis: Basis | None
    coefficients: NDArray[np.float64]  # (features and then units, class)
    intercepts: NDArray[np.float64]

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        sums, width = np.empty((len(X), len(self.intercepts))), X.shape[1]
        for rows in row_blocks(len(X), width):
            plain = X[rows] if self.basis is None else self.basis.plain(X[rows])
            sums[rows] = plain @ self.coefficients[:width] + self.intercepts
            if self.basis is not None and len(self.basis.phases):
                own = sums[rows]
                for some in row_blocks(len(plain), len(self.basis.phases), _CACHED_CELLS):
                    own[some] += self.basis.units(plain[some]) @ self.coefficients[width:]
        # The last digits of a matrix product depend on the batch, and would break ties.
        return _with_first_class(sums.round(6))

    def validate(self, width: int, n_classes: int) -> None:
        if self.basis is not None:
            self.basis.validate(width)
            width += self.basis.phases.size
        require_shape("a linear model", (width, _n_outputs(n_classes)), self.coefficients)
        require_shape("an intercept", (_n_outputs(n_classes),), self.intercepts)


def spline_terms(x: Floats, knots: Floats) -> Floats:
    """Return x, its truncated cube at each knot but the last, and its excess over the last.

    The cubes stop growing at the last knot. Far beyond it they would cancel, and lose all digits.
    """
    x = x.astype(np.float64)[:, None]
    cubes = (np.clip(x, knots[:-1], knots[-1:]) - knots[:-1]) ** 3
    return np.hstack([x, cubes, np.maximum(x - knots[-1:], 0)])


@dataclass(frozen=True, eq=False)
class Spline:
    """The log-odds of a number: a restricted cubic spline or, without knots, a straight line."""

    knots: NDArray[np.float64]
    coefficients: NDArray[np.float64]  # (each of `spline_terms`, class)


@dataclass(frozen=True, eq=False)
class Additive:
    """The log-odds of a scorecard or an equation: a table by band, and a spline for each number.

    The first features are numbers of bands, and the splines read the others. With two classes, only
    the second has a column.
    """

    sums_to: ClassVar[Scale] = "logits"

    starts: NDArray[np.int32]  # Of each feature's bands, and then the end of the last.
    log_odds: NDArray[np.float64]  # (band, class)
    intercepts: NDArray[np.float64]
    splines: tuple[Spline, ...] = ()
    # Times its own transpose, this is the covariance of the `coefficients`.
    covariance_root: NDArray[np.float32] | None = None

    @property
    def coefficients(self) -> Floats:
        """The log-odds of every band, then the splines' coefficients, and last the intercepts."""
        return np.vstack([self.log_odds, *(s.coefficients for s in self.splines), self.intercepts])

    @property
    def ends(self) -> Indices:
        """Where each feature's `coefficients` start, and then where the last one's end."""
        return np.cumsum([0, *np.diff(self.starts), *(len(s.coefficients) for s in self.splines)])

    def terms(self, X: Floats) -> Floats:
        """Return what each of the `coefficients` is multiplied by in each row."""
        n_banded = len(self.starts) - 1
        bands = np.zeros((len(X), len(self.log_odds)))
        np.put_along_axis(bands, np.rint(X[:, :n_banded]).astype(np.intp) + self.starts[:-1], 1, 1)
        curves = map(spline_terms, X.T[n_banded:], (spline.knots for spline in self.splines))
        return np.hstack([bands, *curves, np.ones((len(X), 1))])

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        sums, n_banded = np.tile(self.intercepts, (len(X), 1)), len(self.starts) - 1
        for bands, start in zip(X.T[:n_banded], self.starts[:-1], strict=True):
            sums += self.log_odds[start + np.rint(bands).astype(np.intp)]
        for x, spline in zip(X.T[n_banded:], self.splines, strict=True):
            # The last digits of a matrix product would depend on the batch.
            terms = spline_terms(x, spline.knots).T if len(spline.knots) else [x]
            for term, coefficients in zip(terms, spline.coefficients, strict=True):
                sums += term[:, None] * coefficients
        return _with_first_class(sums)

    def validate(self, width: int, n_classes: int) -> None:
        n_outputs = _n_outputs(n_classes)
        require(len(self.splines) < width, "a scorecard has the wrong shape")
        require_shape("a scorecard", (width - len(self.splines) + 1,), self.starts)
        require_shape("a scorecard", (int(self.starts[-1]), n_outputs), self.log_odds)
        require_shape("an intercept", (n_outputs,), self.intercepts)
        for spline in self.splines:
            n_knots = spline.knots.size
            require_shape("a spline", (n_knots,), spline.knots)
            require(rises(spline.knots) and n_knots in (0, 3, 4, 5), "a spline has bad knots")
            require_shape("a spline", (n_knots + 1, n_outputs), spline.coefficients, most=1e40)
        if (root := self.covariance_root) is not None:
            require(root.ndim == 2 and n_classes == 2, "a covariance has the wrong shape")
            require_shape("a covariance", (self.ends[-1] + 1, root.shape[1]), root, most=1e38)


@dataclass(frozen=True, eq=False)
class Vote:
    """The weighted sum of its parts' probabilities or, if `hard`, of their likeliest classes."""

    sums_to: Scale
    parts: tuple[Part, ...]
    weights: NDArray[np.float64]
    hard: bool = False

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        total: Any = 0.0
        for weight, part in zip(self.weights, self.parts, strict=True):
            shares = probabilities_of(part, X, n_jobs)
            if self.hard:
                shares = np.eye(shares.shape[1])[shares.argmax(axis=1)]
            total = total + weight * shares
        return total

    def validate(self, width: int, n_classes: int) -> None:
        require_shape("a vote's weights", (max(1, len(self.parts)),), self.weights, most=10)
        require(self.parts and (self.weights >= 0).all(), "a vote's weights are no shares")
        for part in self.parts:
            part.validate(width, n_classes)


@dataclass(frozen=True, eq=False)
class Rescaled:
    """A model whose odds are multiplied by a factor for each class, which undoes a random draw."""

    part: Part
    factors: NDArray[np.float64]

    @property
    def sums_to(self) -> Scale:
        return self.part.sums_to

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        outputs = self.part.outputs(X, n_jobs)
        if self.sums_to == "logits":
            return outputs + np.log(self.factors)
        return rescale(outputs, self.factors)

    def validate(self, width: int, n_classes: int) -> None:
        require_shape("a factor of the odds", (n_classes,), self.factors)
        require((self.factors > 1 / LARGEST).all(), "a factor of the odds is not positive")
        self.part.validate(width, n_classes)


@dataclass(frozen=True, eq=False)
class OneVsRest:
    """A model whose logits are each one class's against the rest. Their sigmoids are normalised."""

    sums_to: ClassVar[Scale] = "logits"

    part: Trees | Linear

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        return -np.logaddexp(0, -self.part.outputs(X, n_jobs))

    def validate(self, width: int, n_classes: int) -> None:
        require(self.part.sums_to == "logits", "a one-vs-rest model has no logits")
        self.part.validate(width, n_classes)


@dataclass(frozen=True, eq=False)
class ExternalEstimator:
    """A fitted classifier of class codes that has no form as arrays. It cannot be saved."""

    sums_to: ClassVar[Scale] = "shares"

    estimator: Any
    n_classes: int
    reason: str = ""  # Why a kind of model that usually converts to arrays did not.

    @property
    def obstacle(self) -> str:
        """Say why it can be neither saved nor exported, as a clause."""
        reason = self.reason or (
            "only LightGBM and scikit-learn's linear models, trees and forests have one"
        )
        return f"its {type(self.estimator).__name__} has no form as arrays, since {reason}"

    def outputs(self, X: Floats, n_jobs: int | None) -> Floats:
        """Return probabilities. Margins are squashed, so that 0.5 is every model's own cut."""
        model, shares = self.estimator, np.zeros((X.shape[0], self.n_classes))
        if hasattr(model, "predict_proba"):
            shares[:, model.classes_] = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            margins = np.asarray(model.decision_function(X), dtype=np.float64)
            logits = _with_first_class(margins.reshape(len(margins), -1))
            shares[:, model.classes_] = softmax(logits)
        else:
            shares[np.arange(len(shares)), model.predict(X)] = 1
        return shares

    def validate(self, width: int, n_classes: int) -> None:
        raise Invalid("it holds a model that is no arrays")


Leaf = Trees | Oblique | Linear | Additive | ExternalEstimator
Part = Leaf | Vote | Rescaled | OneVsRest


def probabilities_of(part: Part, X: Floats, n_jobs: int | None = 1) -> Floats:
    outputs = part.outputs(X, n_jobs)
    return softmax(outputs) if part.sums_to == "logits" else outputs


def rescaled(part: Part, inclusion: Floats | None) -> Part:
    """Undo the sampling of classes: keeping a share β of a class multiplied its odds by β."""
    if inclusion is None or (inclusion == 1).all():
        return part
    return Rescaled(part, 1 / inclusion.astype(np.float64))


def leaves_of(part: Part) -> list[Leaf]:
    """Return the single models that a part is made of."""
    if isinstance(part, Vote):
        return [leaf for inner in part.parts for leaf in leaves_of(inner)]
    return leaves_of(part.part) if isinstance(part, Rescaled | OneVsRest) else [part]


@dataclass(frozen=True, eq=False)
class Member:
    """A model in a blend.

    `floor` is added before the logarithm, so that zero votes give a finite log-odds.
    """

    part: Part
    floor: float

    def logits(self, X: Floats, n_jobs: int | None = 1) -> Floats:
        if self.part.sums_to == "logits" and not self.floor:
            return self.part.outputs(X, n_jobs)
        return logits_of(probabilities_of(self.part, X, n_jobs), self.floor)


def logits_of(probabilities: Floats, floor: float) -> Floats:
    return np.log(np.maximum(probabilities + floor, 1e-300))


def against_the_rest(logits: Floats) -> Floats:
    """Convert logits to each class's log-odds against all the others."""
    if logits.shape[1] == 2:
        return logits - logits[:, ::-1]
    nothing = np.full((len(logits), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :0:-1]]), axis=1)[:, ::-1]
    return logits - np.logaddexp(before, after)


def _n_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _with_first_class(sums: Floats) -> Floats:
    if sums.shape[1] > 1:
        return sums
    both = np.zeros((len(sums), 2))
    both[:, 1:] = sums
    return both
