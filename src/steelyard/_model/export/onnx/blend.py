"""ONNX nodes from the encoded features to calibrated probabilities, as in `_model.arrays`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import assert_never

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.stats.calibration_curves import Calibrator, Curve
from steelyard._model import arrays
from steelyard._model.arrays import (
    Additive,
    Basis,
    ExternalEstimator,
    Linear,
    Member,
    Oblique,
    OneVsRest,
    Part,
    Rescaled,
    Trees,
    Vote,
)
from steelyard._model.export.onnx.graph import Tensor, side_by_side, total
from steelyard._model.sources import Blend

_BRANCH_LEQ, _SUM = 0, 1


def leaf_sums(trees: Trees, X: Tensor) -> Tensor:
    """Each column of the leaves' values, summed over the trees."""
    leaves = np.flatnonzero(trees.feature < 0)
    values = trees.value[leaves].astype(np.float64)
    if (np.count_nonzero(values, axis=1) <= 1).all():  # The operator's leaves hold one number.
        classes = np.abs(values).argmax(axis=1)
        return _ensemble(trees, X, classes, values.sum(axis=1), values.shape[1])
    # Each tree says which values its leaf holds, and those are looked up.
    distinct, kinds = np.unique(trees.value[leaves], axis=0, return_inverse=True)
    tree_of = np.searchsorted(trees.roots, leaves, side="right") - 1
    reached = _ensemble(trees, X, tree_of, kinds.ravel().astype(float), len(trees.roots))
    reached = reached.cast(np.int64)
    return side_by_side([reached.take_from(column).reduce("Sum") for column in distinct.T])


def _ensemble(trees: Trees, X: Tensor, targets: Indices, weights: Floats, n_targets: int) -> Tensor:
    """Add a TreeEnsemble node, in which each leaf adds its weight to its target."""
    is_leaf = trees.feature < 0
    is_split = ~is_leaf
    is_split[trees.roots] = True  # A tree of one leaf needs a split, whose sides both lead to it.
    splits, split_number = np.flatnonzero(is_split), np.cumsum(is_split) - 1
    sides = np.array([trees.left[splits], trees.left[splits] + ~is_leaf[splits]])
    numbers, ends = np.where(is_leaf, np.cumsum(is_leaf) - 1, split_number)[sides], is_leaf[sides]
    # onnxruntime 1.22 and 1.23 misread a root whose sides have the same number, even if only one is
    # a leaf. Such a leaf gets a copy, with a number beyond all others.
    twins = np.flatnonzero(numbers[0] == numbers[1])
    copied = numbers[0, twins]
    numbers[ends[:, twins].argmax(axis=0), twins] = len(weights) + np.arange(len(twins))
    return X.apply(
        "TreeEnsemble",
        n_targets=n_targets,
        aggregate_function=_SUM,
        tree_roots=split_number[trees.roots].tolist(),
        nodes_featureids=trees.feature[splits].clip(0).tolist(),
        nodes_modes=np.full(len(splits), _BRANCH_LEQ, np.uint8),
        nodes_splits=trees.threshold[splits].astype(np.float64),
        nodes_truenodeids=numbers[0].tolist(),
        nodes_trueleafs=ends[0].astype(int).tolist(),
        nodes_falsenodeids=numbers[1].tolist(),
        nodes_falseleafs=ends[1].astype(int).tolist(),
        leaf_targetids=np.append(targets, targets[copied]).tolist(),
        leaf_weights=np.append(weights, weights[copied]),
    )


def blend_probabilities(blend: Blend, calibrator: Calibrator, X: Tensor, n_classes: int) -> Tensor:
    members = _Members(X, n_classes)
    pairs = zip(blend.weights.tolist(), blend.members, strict=True)
    logits = blend.intercepts + total([w * members.logits(member) for w, member in pairs])
    return _calibrated(calibrator, _against_the_rest(logits, n_classes))


def rescale(probabilities: Tensor, factors: Floats) -> Tensor:
    scaled = probabilities * factors
    return scaled / scaled.reduce("Sum").apply("Max", np.finfo(float).tiny)


@dataclass(frozen=True)
class _Members:
    X: Tensor
    n_classes: int

    def logits(self, member: Member) -> Tensor:
        if member.part.sums_to == "logits" and not member.floor:
            return self.outputs(member.part)
        floored = self.probabilities(member.part) + float(member.floor)
        return floored.apply("Max", 1e-300).apply("Log")

    def probabilities(self, part: Part) -> Tensor:
        outputs = self.outputs(part)
        return outputs.apply("Softmax", axis=1) if part.sums_to == "logits" else outputs

    def outputs(self, part: Part) -> Tensor:
        match part:
            case Trees():
                return self._trees(part, self.X)
            case Oblique():
                units = _units(part.basis, _scaled(part.basis, self.X))
                return self._trees(part.trees, units.round(5).cast(np.float32).cast(np.float64))
            case Linear():
                return self._with_first_class(self._linear(part).round(6))
            case Additive():
                return self._with_first_class(self._additive(part))
            case Vote():
                pairs = zip(part.weights.tolist(), part.parts, strict=True)
                return total([w * self._ballots(inner, hard=part.hard) for w, inner in pairs])
            case Rescaled() if part.sums_to == "logits":
                return self.outputs(part.part) + np.log(part.factors)
            case Rescaled():
                return rescale(self.outputs(part.part), part.factors)
            case OneVsRest():
                return _log_expit(self.outputs(part.part))
            case ExternalEstimator():
                raise AssertionError("`limits` refuses an estimator that is not arrays.")
            case _:
                assert_never(part)

    def _trees(self, trees: Trees, X: Tensor) -> Tensor:
        sums = leaf_sums(trees, X)
        if trees.sums_to == "logits":
            return self._with_first_class(sums)
        shares = side_by_side([1.0 - sums, sums]) if self.n_classes == 2 else sums
        return shares.clip(0.0, 1.0)

    def _additive(self, part: Additive) -> Tensor:
        n_banded = len(part.starts) - 1
        bands = self.X.columns(np.arange(n_banded)).cast(np.int64)
        tabled = (bands + part.starts[:-1].astype(np.int64)).take_from(part.log_odds)
        sums = [tabled.reduce("Sum").apply("Flatten") + part.intercepts]
        for place, spline in enumerate(part.splines, n_banded):
            x, knots = self.X.columns([place]), spline.knots
            if len(knots):
                past = x.clip(knots[:-1], knots[-1:]) - knots[:-1]
                x = side_by_side([x, past * past * past, (x - knots[-1:]).apply("Max", 0.0)])
            sums.append(x @ spline.coefficients)
        return total(sums)

    def _linear(self, part: Linear) -> Tensor:
        if part.basis is None:
            return self.X @ part.coefficients + part.intercepts
        plain, width = _scaled(part.basis, self.X), len(part.basis.scale)
        sums = plain @ part.coefficients[:width] + part.intercepts
        if len(part.basis.phases):
            sums += _units(part.basis, plain) @ part.coefficients[width:]
        return sums

    def _ballots(self, part: Part, *, hard: bool) -> Tensor:
        shares = self.probabilities(part)
        return _is_largest(shares, self.n_classes).cast(np.float64) if hard else shares

    def _with_first_class(self, sums: Tensor) -> Tensor:
        return sums.apply("Pad", [0, 1, 0, 0]) if self.n_classes == 2 else sums


def _scaled(basis: Basis, X: Tensor) -> Tensor:
    squeezed = X * basis.squeeze
    # onnxruntime's own Asinh takes no doubles.
    size = (squeezed.apply("Abs") + (squeezed * squeezed + 1.0).apply("Sqrt")).apply("Log")
    return (squeezed.apply("Sign") * size * basis.scale - basis.centre).clip(-10.0, 10.0)


def _units(basis: Basis, plain: Tensor) -> Tensor:
    inputs = plain @ basis.directions + basis.phases
    match basis.shape:
        case arrays.CLIP:
            return inputs.clip(-0.5, 0.5)
        case arrays.COSINE:
            return (inputs + np.pi / 2).apply("Sin")  # Older runtimes' Cos takes no doubles.
        case arrays.RELU:
            return inputs.apply("Max", 0.0)
        case arrays.IDENTITY:
            return inputs


def _is_largest(scores: Tensor, n_classes: int) -> Tensor:
    return scores.argmax().equals(np.arange(n_classes))


def _against_the_rest(logits: Tensor, n_classes: int) -> Tensor:
    if n_classes == 2:
        return logits - logits.columns([1, 0])
    # Taking one class's share from the whole loses no digits, unless it is the largest.
    largest = _is_largest(logits, n_classes)
    others, whole = largest.choose(-1e300, logits), logits.reduce("LogSumExp")
    rest = whole + (1.0 - (others - whole).apply("Exp")).apply("Log")
    return logits - largest.choose(others.reduce("LogSumExp"), rest)


def _calibrated(calibrator: Calibrator, margins: Tensor) -> Tensor:
    if len(calibrator.curves) == 1:
        log_odds = _curve(calibrator.curves[0], margins.columns([1]))
        # Sigmoid would lose the digits of a small probability.
        return 1.0 / (1.0 + (log_odds * np.array([1.0, -1.0])).apply("Exp"))
    each = side_by_side(
        [_curve(c, margins.columns([at])) for at, c in enumerate(calibrator.curves)]
    )
    return _log_expit(each).apply("Softmax", axis=1)


def _log_expit(x: Tensor) -> Tensor:
    return x.apply("Min", 0.0) - (1.0 + (0.0 - x.apply("Abs")).apply("Exp")).apply("Log")


def _curve(curve: Curve, scores: Tensor) -> Tensor:
    """Apply a piecewise linear calibration curve, as a sum of one clipped ramp per segment."""
    lows, highs = np.append(-np.inf, curve.scores), np.append(curve.scores, np.inf)
    slopes = np.array(
        [curve.slope, *(np.diff(curve.log_odds) / np.diff(curve.scores)), curve.slope]
    )
    ramps = scores.clip(lows, highs) - np.append(curve.scores[0], curve.scores)
    return (ramps * slopes).reduce("Sum") + float(curve.log_odds[0])
