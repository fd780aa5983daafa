"""Reads a fitted equation or scorecard into a `Formula`, for printing and for export."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._evaluation.periods import DAY
from steelyard._features.bands import BandEncoder, Measure, roundest
from steelyard._features.durations import HOUR
from steelyard._features.encoders import NumberEncoder
from steelyard._features.fields import Field
from steelyard._features.schema import Schema
from steelyard._features.value_words import WEEKDAYS, clock_words, number_words, value_words
from steelyard._model.arrays import Additive, Rescaled, spline_terms
from steelyard._model.formula import Band, Coefficient, Contrast, Curve, Formula, Term, with_points
from steelyard._model.intervals import interval_reach
from steelyard._model.model import Model
from steelyard.exceptions import InvalidParameterError, Remedy


@dataclass(frozen=True, eq=False)
class Estimates:
    """Log-odds by (term, class). The length of a row of `reach` is half of a term's interval."""

    log_odds: Floats
    reach: Floats  # It has no column if the model has no intervals.

    def __getitem__(self, terms: slice) -> Estimates:
        return Estimates(self.log_odds[terms], self.reach[terms])

    def figures(self, weights: Floats, log_odds: Floats | None = None) -> dict[str, Any]:
        """Return a line's figures for a weighted sum of the terms."""
        log_odds = weights @ self.log_odds if log_odds is None else log_odds
        half = np.linalg.norm(weights @ self.reach)
        ends, ratios = (np.exp(b.clip(max=700)) for b in (log_odds[0] + [-half, half], log_odds))
        return {
            "log_odds": tuple(log_odds.tolist()),
            "odds_ratios": tuple(ratios.tolist()),
            "interval": tuple(ends.tolist()) if half else None,
        }


def formula_of(model: Model, points: Any = None) -> Formula:
    """Return a scorecard or an equation, calibrated and at the stated prevalence; refuse others."""
    if not model.is_readable:
        raise InvalidParameterError(
            "Only an equation or a scorecard prints whole, and only a scorecard has points.",
            code="not_a_scorecard",
            remedy=Remedy(
                "Fit it with model='equation' or model='scorecard'.",
                "Fit it with --model equation or --model scorecard.",
            ),
        )
    blend, inputs = model.blend, model.schema.inputs
    part, slope = blend.members[0].part, float(blend.weights[0])
    offsets = blend.intercepts + np.log(model.odds_factors)
    while isinstance(part, Rescaled):
        offsets = offsets + slope * np.log(part.factors)
        part = part.part
    assert isinstance(part, Additive)
    codes = range(len(model.classes))
    baseline = max((c for c in codes if c != model.positive), key=lambda c: model.prior[c])
    others = [c for c in codes if c != baseline]

    def against_baseline(logits: Floats) -> Floats:
        full = np.pad(logits, ((0, 0), (len(codes) - logits.shape[1], 0)))
        return full[:, others] - full[:, [baseline]]

    estimates = Estimates(slope * against_baseline(part.coefficients), interval_reach(model))
    features, ends = model.encoder.features, part.ends
    of_feature = [estimates[ends[at] : ends[at + 1]] for at in range(len(features))]
    curves, first = {}, len(features) - len(part.splines)
    for number, spline, own in zip(features[first:], part.splines, of_feature[first:], strict=True):
        assert isinstance(number, NumberEncoder)
        curves[number.column] = _curve(inputs[number.column], number, spline.knots, own)
    terms, in_intercept = [], np.eye(1, len(estimates.log_odds), ends[-1])[0]
    intercepts = estimates.log_odds[-1] + against_baseline(offsets[None])[0]
    for encoder, own, start in zip(features[:first], of_feature, ends, strict=False):
        assert isinstance(encoder, BandEncoder)
        curve, strength = curves.get(encoder.column, (None, 0.0))
        table = own.log_odds
        term, reference = make_term(model.schema, encoder, table, own.reach, curve)
        intercepts = intercepts + table[reference.argmax()]
        in_intercept[start : start + len(table)] = reference
        if curve or (table != table[0]).any():
            strength += encoder.shares @ np.abs(table - encoder.shares @ table).sum(axis=1)
            terms.append((float(strength), term))
    read, half = {term.input for _, term in terms}, np.linalg.norm(in_intercept @ estimates.reach)
    formula = Formula(
        "equation" if any(c.model == "equation" for c in model.summary.candidates) else "scorecard",
        tuple(model.names[c] for c in others),
        model.names[baseline],
        tuple(intercepts.tolist()),
        tuple(term for _, term in sorted(terms, key=lambda pair: -pair[0])),
        tuple(str(field.name) for j, field in enumerate(inputs) if j not in read),
        slope,
        (float(intercepts[0] - half), float(intercepts[0] + half)) if half else None,
    )
    return formula if points is None else with_points(formula, points)


def _curve(
    field: Field, number: NumberEncoder, standard_knots: Floats, estimates: Estimates
) -> tuple[Curve, float]:
    """Return a number's curve in its own units, and its mean effect a standard deviation away."""
    centre, scale = number.median, number.scale
    # The knots were round before they were standardised.
    knots = [
        roundest(knot - blur, knot + blur, "number")
        for knot in (centre + scale * standard_knots).tolist()
        for blur in [1e-13 * max(abs(centre), abs(knot), 1e-100)]
    ]

    def between(value: float) -> Floats:
        terms = spline_terms(np.array([(value - centre) / scale, 0]), standard_knots)
        return terms[0] - terms[1]

    each = np.eye(len(estimates.log_odds))
    expressions = [(f"({_less('x', centre)})" if centre else "x", scale)]
    if knots:
        held = f"min(x, {_plain(knots[-1])})"
        expressions += [(f"max({_less(held, knot)}, 0)^3", scale**3) for knot in knots[:-1]]
        expressions.append((f"max({_less('x', knots[-1])}, 0)", scale))
    coefficients = [
        Coefficient(label=f"× {expression}", **estimates.figures(weights / size))
        for (expression, size), weights in zip(expressions, each, strict=True)
    ]
    step = 10.0 ** round(math.log10(scale) - 0.2)
    compared = {f"({_plain(step)} more)": centre + step} if step != 1 else {}
    if knots:  # No one coefficient of a spline is an odds ratio.
        coefficients = [replace(each, odds_ratios=(), interval=None) for each in coefficients]
        compared = {f"({_plain(k)} against {_plain(centre)})": k for k in knots if k != centre}
    contrasts = (Contrast(label=k, **estimates.figures(between(v))) for k, v in compared.items())
    unit = DAY if field.kind == "duration" else 1
    curve = Curve(
        centre,
        number.low,
        number.high,
        unit,
        scale,
        tuple(knots),
        tuple(coefficients),
        tuple(contrasts),
    )
    moves = np.array([between(centre - scale), between(centre + scale)]) @ estimates.log_odds
    return curve, float(np.abs(moves).sum() / 2)


def _plain(value: float) -> str:
    return number_words(value).replace(",", "")


def _less(expression: str, value: float) -> str:
    return f"{expression} {'-' if value > 0 else '+'} {_plain(abs(value))}" if value else expression


def _groups(encoder: BandEncoder, table: Floats) -> list[list[int]]:
    """Group the ordinary bands that have equal log-odds. Any other category comes last."""
    values, bands = list(map(tuple, table.tolist())), list(range(len(encoder.edges) + 1))
    if encoder.keeps_edges:
        return [[band] for band in bands]
    others = []
    if encoder.measure == "category":
        alike = [band for band in bands[:-1] if values[band] == values[bands[-1]]]
        others = [[bands[-1], *alike]]
        bands = sorted(set(bands[:-1]) - set(alike), key=values.__getitem__, reverse=True)
    return [*(list(group) for _, group in groupby(bands, values.__getitem__)), *others]


def make_term(
    schema: Schema,
    encoder: BandEncoder,
    table: Floats,
    reach: Floats | None = None,
    curve: Curve | None = None,
) -> tuple[Term, Floats]:
    """Build a term from log-odds by (band, class), against its commonest line.

    Also return the weight of each band in that line.
    """
    field, groups = schema.inputs[encoder.column], _groups(encoder, table)
    estimates = Estimates(table, np.zeros((len(table), 0)) if reach is None else reach)
    apart = [[band] for band in range(len(encoder.edges) + 1, len(table))]
    usual = max([*groups, *apart], key=lambda bands: encoder.shares[bands].sum())
    if curve is not None:
        usual = groups[curve.low is not None]

    def weights_of(members: list[int]) -> Floats:
        weights = np.isin(np.arange(len(table)), members) * (encoder.shares + 1e-12)
        return weights / weights.sum()

    def band(label: str, members: list[int], **extent: Any) -> Band:
        share = float(encoder.shares[members].sum())
        weights = (weights_of(members) - weights_of(usual)) * (share > 0)
        figures = estimates.figures(weights, table[members[0]] - table[usual[0]])
        return Band(label=label, share=share, **figures, **extent)

    measure, bounds, bands, other = encoder.measure, [None, *encoder.edges.tolist(), None], [], None
    if measure == "category":
        for group in groups[:-1]:
            names = tuple(field.levels[code] for code in group)
            bands.append(band(", ".join(names), group, categories=names))
        other = band("any other", groups[-1])
    else:
        for group in groups:
            low, high = bounds[group[0]], bounds[group[-1] + 1]
            label = _range_words(field, measure, low, high)
            if curve is not None:
                held = curve.low if low is None else curve.high
                label = "" if group is usual else f"{label}: x = {_plain(held or 0)}"
            bands.append(band(label, group, low=low, high=high))
    special = tuple(
        band(f"exactly {value_words(field, code)}", members, code=code)
        for code, members in zip(encoder.special, apart, strict=False)
    )
    column = str(field.name)
    name = f"{column}: {measure}" if field.kind == "date" and measure != "date" else column
    if encoder.column in schema.history_durations:
        name += " (seconds)"
    elif curve is not None and curve.unit != 1:
        name += " (days)"
    elif curve is not None and "%" in getattr(field.contract, "unit", ""):
        name += " (1 is 100%)"
    missing = band(f"missing: x = {_plain(curve.reference)}" if curve else "missing", apart[-1])
    term = Term(name, column, encoder.column, measure, tuple(bands), other, missing, special, curve)
    return term, weights_of(usual)


def _range_words(field: Field, measure: Measure, low: float | None, high: float | None) -> str:
    if low is None and high is None:
        return "any value"
    codes = (0, 1) if field.kind == "boolean" else getattr(field.contract, "codes", ())
    within = [c for c in codes if (low is None or low <= c) and (high is None or c < high)]
    if len(within) == 1:  # Only 0 and 1 say which value of a flag is yes.
        return ("no", "yes")[int(within[0])] if codes == (0, 1) else number_words(within[0])
    if measure == "weekday":
        first, last = WEEKDAYS[int(np.ceil(low or 0))], WEEKDAYS[int(np.ceil(high or 7)) - 1]
        return first if first == last else f"{first} to {last}"
    if measure == "hour":
        start, stop = np.ceil([low or 0, high or 24]) * HOUR
        return f"{clock_words(start)} to {clock_words(stop - 1)}"
    spell, dated = partial(value_words, field), measure == "date"
    if low is None:
        return f"{'before' if dated else 'under'} {spell(high or 0)}"
    if high is None:
        return f"{spell(low)} or {'later' if dated else 'more'}"
    return f"{spell(low)} to {'before' if dated else 'under'} {spell(high)}"
