"""Checks that the parts of a model fit together, so that scoring cannot crash, loop or overflow.

Types, and that numbers are finite, are settled before.
"""

from __future__ import annotations

from dataclasses import fields

import numpy as np

from steelyard._core.arrays import Array
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.rules import (
    CostMatrixRule,
    OffsetRule,
    PerRowCostRule,
    PriorRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.stats.calibration_curves import Curve
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._features.bands import BandEncoder
from steelyard._features.reference import LONGEST
from steelyard._model.arrays import (
    Additive,
    Basis,
    Linear,
    Oblique,
    Part,
    Rescaled,
    Trees,
    Vote,
)
from steelyard._model.check.histograms import (
    CYCLES,
    FAMILIARITY_BINS,
    SCORE_BINS,
    AnyHistogram,
    CategoryHistogram,
    Histogram,
    TextHistogram,
)
from steelyard._model.file.codec import LARGEST, Invalid, require, require_shape
from steelyard._model.file.column_checks import validate_columns
from steelyard._model.model import MAX_CLASSES, Model
from steelyard._model.parameters import Parameter, restored_parameters
from steelyard._model.sources import Blend
from steelyard.exceptions import SteelyardError

MAX_PARTS, MAX_TREES, MAX_DEPTH, MAX_UNITS = 2_000, 20_000, 1_000, 4_096


def validate(model: Model) -> None:
    classes, n_classes = model.classes, len(model.classes)
    require(2 <= n_classes <= MAX_CLASSES, f"it must have 2 to {MAX_CLASSES} classes")
    alike = len({isinstance(label, str) for label in classes}) == 1
    require(alike and len(set(classes)) == n_classes, "its classes repeat or mix types")
    require(all(len(str(label)) <= 10_000 for label in classes), "a label is too long")
    require(model.positive in (*range(n_classes), None if n_classes > 2 else 0), "no such class")
    require_shape("the prior", (n_classes,), model.prior, model.odds_factors)
    require((model.prior > 0).all() and abs(model.prior.sum() - 1) < 1e-5, "the prior is no shares")
    require((model.odds_factors > 1 / LARGEST).all(), "a factor of the odds is not positive")
    validate_columns(model.schema, model.encoder, n_classes)
    _histograms(model)
    _usual_values(model)
    _blend(model.blend, model.encoder.width, n_classes)
    n_outputs = 1 if n_classes == 2 else n_classes
    require(len(model.calibrator.curves) == n_outputs, "it lacks a class's calibration")
    for curve in model.calibrator.curves:
        _curve(curve)
    _parameters(model.parameters)
    _scorecard(model)
    _rule(model)
    require(
        (model.threshold_counts is None) == (model.positive is None),
        "its held-out counts are absent",
    )
    if model.threshold_counts is not None:
        _threshold_counts(model.threshold_counts)
    require_shape("the scores' histogram", (n_classes, SCORE_BINS), model.score_counts)
    require((model.score_counts >= 0).all(), "a count is negative")
    summary = model.summary
    require(len(summary.classes) == n_classes, "its summary has other classes")
    require(0 <= summary.seed < 2**32, "its seed is out of range")
    require(summary.goal.measure == model.goal._measure_name, "its summary has another goal")


def _parameters(parameters: tuple[Parameter, ...]) -> None:
    try:
        restored_parameters(parameters)
    except (TypeError, ValueError):
        raise Invalid("a parameter is malformed") from None


def _histograms(model: Model) -> None:
    inputs = model.schema.inputs
    require(len(model.histograms) <= 4 * len(inputs), "it has too many histograms")
    for histogram in model.histograms:
        require(0 <= histogram.column < len(inputs), "a histogram is of no column")
        _histogram(histogram, inputs[histogram.column].kind == "text")
        require(
            (histogram.counts >= 0).all() and histogram.counts.sum() > 1e-6, "a histogram is empty"
        )
        require(1 <= histogram.design_effect <= LARGEST, "a design effect is out of range")


def _histogram(histogram: AnyHistogram, of_text: bool) -> None:
    order: Array = np.zeros(0)
    if isinstance(histogram, Histogram):
        require(of_text or histogram.aspect != "length", "a histogram is of another column")
        order, size = histogram.edges, histogram.edges.size + 2
    elif isinstance(histogram, CategoryHistogram):
        order, size = histogram.keys, int(histogram.bins.max(initial=-1)) + 3
        require_shape("a histogram's bins", order.shape, histogram.bins)
        require((histogram.bins >= 0).all(), "a histogram has no such bin")
    elif isinstance(histogram, TextHistogram):
        require(of_text, "a histogram is of another column")
        require((histogram.hashes < 2**30).all(), "a hash is out of range")
        order, size = histogram.hashes, histogram.hashes.size + FAMILIARITY_BINS
    else:
        require(histogram.cycle in CYCLES, "a histogram is of no known cycle")
        size = CYCLES[histogram.cycle][1]
    require(order.ndim == 1 and (order[1:] >= order[:-1]).all(), "bins are out of order")
    require_shape("a histogram", (size,), histogram.counts)


def _usual_values(model: Model) -> None:
    require(len(model.usual_values) == len(model.schema.inputs), "it lacks a column's usual value")
    for field, value in zip(model.schema.inputs, model.usual_values, strict=True):
        if value is not None and field.kind == "text":
            require(value % 1 == 0 and 0 <= value < len(field.levels), "no such usual category")
        elif value is not None and field.kind != "number":
            require(abs(value) < LONGEST, "a usual value is out of range")


def _blend(blend: Blend, width: int, n_classes: int) -> None:
    leaves = blend.leaves
    require(0 < len(leaves) <= MAX_PARTS, f"it must have 1 to {MAX_PARTS:,} models")
    bare = [leaf.trees if isinstance(leaf, Oblique) else leaf for leaf in leaves]
    n_trees = sum(leaf.roots.size for leaf in bare if isinstance(leaf, Trees))
    require(n_trees <= MAX_TREES * n_classes // 2, "it has too many trees")
    require_shape("the blend's weights", (len(blend.members),), blend.weights)
    require_shape("an intercept", (n_classes,), blend.intercepts)
    for member in blend.members:
        require(0 <= member.floor <= 1, "a model's floor is no share")
        _part(member.part, width, n_classes)


def _part(part: Part, width: int, n_classes: int) -> None:
    n_outputs = 1 if n_classes == 2 else n_classes
    if isinstance(part, Trees):
        _trees(part, width, n_outputs)
    elif isinstance(part, Oblique):
        _basis(part.basis, width)
        require(part.basis.phases.size, "a tree reads no feature")
        _trees(part.trees, part.basis.phases.size, n_outputs)
    elif isinstance(part, Linear):
        _linear(part, width, n_outputs)
    elif isinstance(part, Additive):
        require_shape("a scorecard", (width + 1,), part.starts)
        require_shape("a scorecard", (int(part.starts[-1]), n_outputs), part.log_odds)
        require_shape("an intercept", (n_outputs,), part.intercepts)
    elif isinstance(part, Rescaled):
        require_shape("a factor of the odds", (n_classes,), part.factors)
        require((part.factors > 1 / LARGEST).all(), "a factor of the odds is not positive")
        _part(part.part, width, n_classes)
    elif isinstance(part, Vote):
        require_shape("a vote's weights", (max(1, len(part.parts)),), part.weights, most=10)
        require(part.parts and (part.weights >= 0).all(), "a vote's weights are no shares")
        for inner in part.parts:
            _part(inner, width, n_classes)
    else:
        raise Invalid("it holds a model that is no arrays")


def _scorecard(model: Model) -> None:
    """It must be all that the model does, or it would print as another model than it scores."""
    blend, features = model.blend, model.encoder.features
    leaves = blend.leaves
    if not any(isinstance(leaf, Additive) for leaf in leaves):
        return
    part = blend.members[0].part
    while isinstance(part, Rescaled):
        part = part.part
    if not isinstance(part, Additive) or len(leaves) > 1 or blend.members[0].floor:
        raise Invalid("its scorecard is blended")
    sizes = [feature.n_bands if isinstance(feature, BandEncoder) else 0 for feature in features]
    matches = all(sizes) and np.array_equal(part.starts, np.cumsum([0, *sizes]))
    require(matches, "its scorecard has other bands than its columns")
    require(model.calibrator.is_identity, "its scorecard's calibration is not in its figures")


def _trees(trees: Trees, width: int, n_outputs: int) -> None:
    size, roots = trees.feature.size, trees.roots
    require_shape("a tree", (size,), trees.feature, trees.threshold, trees.left, most=np.inf)
    require_shape("a tree's values", (size, n_outputs), trees.value)
    require(roots.ndim == 1 and 0 < len(roots) <= size, "a forest has no trees")
    require(((trees.feature >= -1) & (trees.feature < width)).all(), "a tree reads no feature")
    # Walking level by level, every node must be met exactly once.
    met, level, n_met = np.zeros(size, dtype=bool), roots.astype(np.int64), 0
    for _ in range(MAX_DEPTH + 1):
        n_met += len(level)
        require(n_met <= size and 0 <= level.min() <= level.max() < size, "a tree has a bad index")
        met[level] = True
        inner = trees.feature[level] >= 0
        require((trees.left[level[~inner]] == level[~inner]).all(), "a leaf has a child")
        if not inner.any():
            return require(met.all(), "a tree has a bad index")
        left = trees.left[level[inner]].astype(np.int64)
        level = np.concatenate([left, left + 1])
    raise Invalid(f"a tree is deeper than {MAX_DEPTH:,}")


def _basis(basis: Basis, width: int) -> None:
    n_units = basis.phases.size
    require(n_units <= MAX_UNITS, f"a model has more than {MAX_UNITS:,} units")
    require_shape("a model's scaling", (width,), basis.squeeze, basis.scale, basis.centre)
    require_shape("a model's phases", (n_units,), basis.phases)
    require_shape("a model's directions", (width, n_units), basis.directions)


def _linear(linear: Linear, width: int, n_outputs: int) -> None:
    if linear.basis is not None:
        _basis(linear.basis, width)
        width += linear.basis.phases.size
    require_shape("a linear model", (width, n_outputs), linear.coefficients)
    require_shape("an intercept", (n_outputs,), linear.intercepts)


def _curve(curve: Curve) -> None:
    require_shape("a calibration", (max(1, curve.scores.size),), curve.scores, curve.log_odds)
    rises = (np.diff(curve.scores) > 1e-100).all() and (np.diff(curve.log_odds) >= 0).all()
    require(rises and 0 < curve.slope < 1e100, "a calibration does not rise")


def _rule(model: Model) -> None:
    rule, goal, n_classes = model.rule, model.goal, len(model.classes)
    try:
        goal._require_positive(model.positive, n_classes)
    except SteelyardError:
        raise Invalid("its goal does not suit its classes") from None
    per_row = isinstance(goal, Costs) and goal._per_row
    require(per_row == isinstance(rule, PerRowCostRule), "its rule does not suit its goal")
    if isinstance(goal, Costs):
        require(
            not any(isinstance(cost, tuple) for cost in goal._given.values()),
            "it holds costs for particular rows, where it should name a column",
        )
    if isinstance(rule, CostMatrixRule):
        require_shape("the cost matrix", (n_classes, n_classes), rule.matrix, most=np.inf)
    elif isinstance(rule, PriorRule | OffsetRule):
        require_shape(
            "the rule", (n_classes,), rule.prior if isinstance(rule, PriorRule) else rule.offsets
        )
    else:
        require(rule.positive == model.positive, "its rule is for another class")
        share = (
            rule.tie_share
            if isinstance(rule, TieSplittingRule)
            else rule.share
            if isinstance(rule, TopKRule)
            else 0
        )
        require(0 <= share <= 1, "its budget is no share")


def _threshold_counts(counts: ThresholdCounts) -> None:
    columns = [getattr(counts, field.name) for field in fields(counts)]
    require_shape("the held-out counts", (max(2, counts.rows.size),), *columns, most=np.inf)
    for totals in columns[2:]:
        rise = totals[0] == 0 and (totals[1:] >= totals[:-1]).all() and totals[-1] > 1e-100
        require(rise, "the held-out counts do not rise")
    require((np.diff(counts.rows) > 0).all(), "the held-out counts do not rise")
    require_shape(
        "the held-out scores", counts.rows.shape, counts.thresholds, counts.floors, most=1.001
    )
