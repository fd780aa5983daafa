"""Checks that the parts of a model fit together, so that scoring cannot crash, loop or overflow.

Each part checks its own arrays in a `validate` method.
"""

from __future__ import annotations

import numpy as np

from steelyard._core.integrity import LARGEST, Invalid, require, require_shape
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.promises import Budget
from steelyard._evaluation.decisions.rules import PerRowCostRule
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._features.bands import BandEncoder
from steelyard._features.encoders import NumberEncoder
from steelyard._features.reference import LONGEST
from steelyard._model.arrays import Additive
from steelyard._model.check.histograms import SCORE_BINS
from steelyard._model.file.column_checks import validate_columns
from steelyard._model.model import MAX_CLASSES, Model
from steelyard._model.parameters import Parameter, restored_parameters
from steelyard._model.sources import ScoreColumn
from steelyard.exceptions import SteelyardError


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
    validate_columns(model.schema, None if model.has_own_scores else model.encoder, n_classes)
    _histograms(model)
    if isinstance(source := model.source, ScoreColumn):
        read = [(field.name, field.kind) for field in model.schema.inputs]
        is_read = read in ([(source.name, "number")], [(source.name, "boolean")])
        require(is_read and source.positive == model.positive, "it lacks its column of scores")
    elif not model.has_own_scores:
        _usual_values(model)
    model.source.validate(n_classes)
    n_outputs = 1 if n_classes == 2 else n_classes
    require(len(model.calibrator.curves) == n_outputs, "it lacks a class's calibration")
    for curve in model.calibrator.curves:
        curve.validate()
    _parameters(model.parameters)
    if not model.has_own_scores:
        _scorecard(model)
    _rule(model)
    require(
        (model.threshold_counts is None) == (model.positive is None),
        "its held-out counts are absent",
    )
    if model.threshold_counts is not None:
        _threshold_counts(model.threshold_counts)
    for counts in (model.score_counts, *model.recent_score_counts):
        require_shape("the scores' histogram", (n_classes, SCORE_BINS), counts)
        require((counts >= 0).all(), "a count is negative")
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
    inputs = model.schema.watching().inputs
    require(len(model.histograms) <= 4 * len(inputs), "it has too many histograms")
    for histogram in model.histograms:
        require(0 <= histogram.column < len(inputs), "a histogram is of no column")
        histogram.validate(inputs[histogram.column].kind)
        require(
            (histogram.counts >= 0).all() and histogram.counts.sum() > 1e-6, "a histogram is empty"
        )
        require(1 <= histogram.design_effect <= LARGEST, "a design effect is out of range")


def _usual_values(model: Model) -> None:
    require(len(model.usual_values) == len(model.schema.inputs), "it lacks a column's usual value")
    for field, value in zip(model.schema.inputs, model.usual_values, strict=True):
        if value is not None and field.kind == "text":
            require(value % 1 == 0 and 0 <= value < len(field.levels), "no such usual category")
        elif value is not None and field.kind != "number":
            require(abs(value) < LONGEST, "a usual value is out of range")


def _scorecard(model: Model) -> None:
    """Check that a scorecard is the whole model, so that what is printed is what scores."""
    for card in (leaf for leaf in model.blend.leaves if isinstance(leaf, Additive)):
        require(model.blend.is_readable, "its scorecard is blended")
        features, n_banded = model.encoder.features, len(card.starts) - 1
        sizes = [f.n_bands if isinstance(f, BandEncoder) else 0 for f in features[:n_banded]]
        matches = all(sizes) and np.array_equal(card.starts, np.cumsum([0, *sizes]))
        require(matches, "its scorecard has other bands than its columns")
        banded = {f.columns: f for f in features[:n_banded]}
        for number in features[n_banded:]:
            bands = banded.pop(number.columns, None)
            if not isinstance(number, NumberEncoder) or not isinstance(bands, BandEncoder):
                raise Invalid("its equation has other numbers than its columns")
            n_limits = (number.low is not None) + (number.high is not None)
            paired = bands.keeps_edges and len(bands.edges) == n_limits and number.suffixes == [""]
            require(paired, "its equation has other numbers than its columns")
        require(model.calibrator.is_identity, "its scorecard's calibration is not in its figures")


def _rule(model: Model) -> None:
    rule, goal, n_classes = model.rule, model.goal, len(model.classes)
    try:
        goal._require_positive(model.positive, n_classes)
    except SteelyardError:
        raise Invalid("its goal does not suit its classes") from None
    if isinstance(goal, Budget) and goal.per is not None:
        require(goal._per_day < (goal._rows_per_day or 0), "its budget exceeds its rows")
    per_row = isinstance(goal, Costs) and goal._per_row
    require(per_row == isinstance(rule, PerRowCostRule), "its rule does not suit its goal")
    if isinstance(goal, Costs):
        require(
            not any(isinstance(cost, tuple) for cost in goal._given.values()),
            "it holds costs for particular rows, where it should name a column",
        )
    rule.validate(model.positive, n_classes)


def _threshold_counts(counts: ThresholdCounts) -> None:
    columns = counts.columns
    require_shape("the held-out counts", (max(2, counts.rows.size),), *columns, most=np.inf)
    for totals in columns[2:]:
        rise = totals[0] == 0 and (totals[1:] >= totals[:-1]).all() and totals[-1] > 1e-100
        require(rise, "the held-out counts do not rise")
    require((np.diff(counts.rows) > 0).all(), "the held-out counts do not rise")
    require(min(counts.recall_drift, counts.precision_drift) >= 0, "its drift is negative")
    if (effects := counts.design_effects) is not None:
        require_shape("the design effects", (len(counts.rows), 3), effects, most=1e15)
        require(effects.min() >= 1, "a design effect is below 1")
    require_shape(
        "the held-out scores", counts.rows.shape, counts.thresholds, counts.floors, most=1.001
    )
