"""Checks that the parts of a model fit together, so that scoring cannot crash, loop or overflow.

Types, and that numbers are finite, are settled before.
"""

from __future__ import annotations

from dataclasses import fields

import numpy as np

from steelyard._core.arrays import Array
from steelyard._decisions.costs import Costs
from steelyard._decisions.rules import (
    CostMatrixRule,
    OffsetRule,
    PerRowCostRule,
    PriorRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._features.encoders import MAX_LEVELS, DatetimeEncoder, OneHotEncoder
from steelyard._features.schema import MAX_WIDTH, Field
from steelyard._models.arrays import (
    Basis,
    Blend,
    Linear,
    Oblique,
    Part,
    Rescaled,
    Trees,
    Vote,
    leaves_of,
)
from steelyard._models.codec import Invalid
from steelyard._models.drift import SCORE_BINS, n_bins
from steelyard._models.inputs import MAX_CLASSES
from steelyard._models.model import Model
from steelyard._stats.calibration_curves import Curve
from steelyard._stats.threshold_counts import ThresholdCounts
from steelyard.exceptions import SteelyardError

MAX_PARTS, MAX_TREES, MAX_DEPTH, MAX_UNITS = 2_000, 20_000, 1_000, 4_096
_LARGEST = 1e12  # Of a coefficient or a logit, so that no product of them overflows.


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise Invalid(fault)


def _shaped(what: str, shape: tuple[int, ...], *arrays: Array, most: float = _LARGEST) -> None:
    for array in arrays:
        _require(array.shape == shape, f"{what} has the wrong shape")
        within = not array.size or -most <= float(array.min()) <= float(array.max()) <= most
        _require(within, f"{what} is out of range")


def validate(model: Model) -> None:
    classes, n_classes = model.classes, len(model.classes)
    _require(2 <= n_classes <= MAX_CLASSES, f"it must have 2 to {MAX_CLASSES} classes")
    alike = len({isinstance(label, str) for label in classes}) == 1
    _require(alike and len(set(classes)) == n_classes, "its classes repeat or mix types")
    _require(all(len(str(label)) <= 10_000 for label in classes), "a label is too long")
    _require(model.positive in (*range(n_classes), None if n_classes > 2 else 0), "no such class")
    _shaped("the prior", (n_classes,), model.prior, model.odds_factors)
    _require(
        (model.prior > 0).all() and abs(model.prior.sum() - 1) < 1e-5, "the prior is no shares"
    )
    _require((model.odds_factors > 1 / _LARGEST).all(), "a factor of the odds is not positive")
    _columns(model)
    _blend(model.blend, model.schema.width, n_classes)
    _rule(model)
    _require(
        (model.threshold_counts is None) == (model.positive is None),
        "its held-out counts are absent",
    )
    if model.threshold_counts is not None:
        _threshold_counts(model.threshold_counts)
    _shaped("the scores' histogram", (n_classes, SCORE_BINS), model.score_counts)
    _require((model.score_counts >= 0).all(), "a count is negative")
    summary = model.summary
    _require(list(summary.classes) == list(map(str, classes)), "its summary has other classes")
    _require(0 <= summary.seed < 2**32, "its seed is out of range")
    _require(summary.goal.measure == model.goal._measure_name, "its summary has another goal")


def _columns(model: Model) -> None:
    schema = model.schema
    _require(0 < schema.width <= MAX_WIDTH, f"it must have 1 to {MAX_WIDTH:,} features")
    names = {field.name for field in schema.fields}
    named = None not in names and len(names) == len(schema.fields)
    _require(named or names == {None}, "its column names repeat or are partly absent")
    _require(len(model.histograms) == len(schema.used), "it lacks a column's histogram")
    for field, histogram in zip(schema.used, model.histograms, strict=True):
        _feature(field)
        if histogram is not None:
            edges, counts = histogram.edges, histogram.counts
            _require(edges.ndim == 1 and (np.diff(edges) > 0).all(), "bins are out of order")
            _shaped("a histogram", (n_bins(field, edges),), counts)
            _require((counts >= 0).all() and counts.sum() > 0.5, "a histogram is empty")


def _feature(field: Field) -> None:
    feature = field.feature
    suits = isinstance(feature, OneHotEncoder) == (field.kind == "text")
    _require(
        suits and isinstance(feature, DatetimeEncoder) == (field.kind == "date"),
        "a column is mistyped",
    )
    if isinstance(feature, OneHotEncoder):
        levels = (*feature.levels, *feature.implied)
        texts = all(isinstance(level, str | None) for level in levels)
        _require(texts and 0 < len(set(levels)) == len(levels) <= MAX_LEVELS, "bad categories")
    elif feature is not None:
        cycles = feature.cycles if isinstance(feature, DatetimeEncoder) else ()
        _require(all(1e-6 <= length <= 1e6 for length in cycles), "a date's cycle is out of range")
        number = feature.trend if isinstance(feature, DatetimeEncoder) else feature
        _require(number.scale > 0, "a column's scale is not positive")


def _blend(blend: Blend, width: int, n_classes: int) -> None:
    leaves = [leaf for member in blend.members for leaf in leaves_of(member.part)]
    _require(0 < len(leaves) <= MAX_PARTS, f"it must have 1 to {MAX_PARTS:,} models")
    bare = [leaf.trees if isinstance(leaf, Oblique) else leaf for leaf in leaves]
    n_trees = sum(leaf.roots.size for leaf in bare if isinstance(leaf, Trees))
    _require(n_trees <= MAX_TREES * n_classes // 2, "it has too many trees")
    _shaped("the blend's weights", (len(blend.members),), blend.weights)
    _shaped("an intercept", (n_classes,), blend.intercepts)
    for member in blend.members:
        _require(0 <= member.floor <= 1, "a model's floor is no share")
        _part(member.part, width, n_classes)
    n_outputs = 1 if n_classes == 2 else n_classes
    _require(len(blend.calibrator.curves) == n_outputs, "it lacks a class's calibration")
    for curve in blend.calibrator.curves:
        _curve(curve)


def _part(part: Part, width: int, n_classes: int) -> None:
    n_outputs = 1 if n_classes == 2 else n_classes
    if isinstance(part, Trees):
        _trees(part, width, n_outputs)
    elif isinstance(part, Oblique):
        _basis(part.basis, width)
        _require(part.basis.phases.size, "a tree reads no feature")
        _trees(part.trees, part.basis.phases.size, n_outputs)
    elif isinstance(part, Linear):
        _linear(part, width, n_outputs)
    elif isinstance(part, Rescaled):
        _shaped("a factor of the odds", (n_classes,), part.factors)
        _require((part.factors > 1 / _LARGEST).all(), "a factor of the odds is not positive")
        _part(part.part, width, n_classes)
    elif isinstance(part, Vote):
        _shaped("a vote's weights", (max(1, len(part.parts)),), part.weights, most=10)
        _require(part.parts and (part.weights >= 0).all(), "a vote's weights are no shares")
        for inner in part.parts:
            _part(inner, width, n_classes)
    else:
        raise Invalid("it holds a model that is no arrays")


def _trees(trees: Trees, width: int, n_outputs: int) -> None:
    size, roots = trees.feature.size, trees.roots
    _shaped("a tree", (size,), trees.feature, trees.threshold, trees.left, most=np.inf)
    _shaped("a tree's values", (size, n_outputs), trees.value)
    _require(roots.ndim == 1 and 0 < len(roots) <= size, "a forest has no trees")
    _require(((trees.feature >= -1) & (trees.feature < width)).all(), "a tree reads no feature")
    # Walking level by level, every node must be met exactly once.
    met, level, n_met = np.zeros(size, dtype=bool), roots.astype(np.int64), 0
    for _ in range(MAX_DEPTH + 1):
        n_met += len(level)
        _require(n_met <= size and 0 <= level.min() <= level.max() < size, "a tree has a bad index")
        met[level] = True
        inner = trees.feature[level] >= 0
        _require((trees.left[level[~inner]] == level[~inner]).all(), "a leaf has a child")
        if not inner.any():
            return _require(met.all(), "a tree has a bad index")
        left = trees.left[level[inner]].astype(np.int64)
        level = np.concatenate([left, left + 1])
    raise Invalid(f"a tree is deeper than {MAX_DEPTH:,}")


def _basis(basis: Basis, width: int) -> None:
    n_units = basis.phases.size
    _require(n_units <= MAX_UNITS, f"a model has more than {MAX_UNITS:,} units")
    _shaped("a model's scaling", (width,), basis.squeeze, basis.scale, basis.centre)
    _shaped("a model's phases", (n_units,), basis.phases)
    _shaped("a model's directions", (width, n_units), basis.directions)


def _linear(linear: Linear, width: int, n_outputs: int) -> None:
    if linear.basis is not None:
        _basis(linear.basis, width)
        width += linear.basis.phases.size
    _shaped("a linear model", (width, n_outputs), linear.coefficients)
    _shaped("an intercept", (n_outputs,), linear.intercepts)


def _curve(curve: Curve) -> None:
    _shaped("a calibration", (max(1, curve.scores.size),), curve.scores, curve.log_odds)
    rises = (np.diff(curve.scores) > 1e-100).all() and (np.diff(curve.log_odds) >= 0).all()
    _require(rises and 0 < curve.slope < 1e100, "a calibration does not rise")


def _rule(model: Model) -> None:
    rule, goal, n_classes = model.rule, model.goal, len(model.classes)
    try:
        goal._require_positive(model.positive, n_classes)
    except SteelyardError:
        raise Invalid("its goal does not suit its classes") from None
    per_row = isinstance(goal, Costs) and goal._per_row
    _require(per_row == isinstance(rule, PerRowCostRule), "its rule does not suit its goal")
    if isinstance(goal, Costs):
        _require(
            not any(isinstance(cost, tuple) for cost in goal._given.values()),
            "it holds costs for particular rows, where it should name a column",
        )
    if isinstance(rule, CostMatrixRule):
        _shaped("the cost matrix", (n_classes, n_classes), rule.matrix, most=np.inf)
    elif isinstance(rule, PriorRule | OffsetRule):
        _shaped(
            "the rule", (n_classes,), rule.prior if isinstance(rule, PriorRule) else rule.offsets
        )
    else:
        _require(rule.positive == model.positive, "its rule is for another class")
        share = (
            rule.tie_share
            if isinstance(rule, TieSplittingRule)
            else rule.share
            if isinstance(rule, TopKRule)
            else 0
        )
        _require(0 <= share <= 1, "its budget is no share")


def _threshold_counts(counts: ThresholdCounts) -> None:
    columns = [getattr(counts, field.name) for field in fields(counts)]
    _shaped("the held-out counts", (max(2, counts.rows.size),), *columns, most=np.inf)
    for totals in columns[2:]:
        rise = totals[0] == 0 and (totals[1:] >= totals[:-1]).all() and totals[-1] > 1e-100
        _require(rise, "the held-out counts do not rise")
    _require((np.diff(counts.rows) > 0).all(), "the held-out counts do not rise")
    _shaped("the held-out scores", counts.rows.shape, counts.thresholds, counts.floors, most=1.001)
