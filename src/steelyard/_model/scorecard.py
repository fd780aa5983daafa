"""A fitted scorecard as plain data, in the user's own terms, for printing and for export.

A class's log-odds are its intercept plus, for each term, those of the band that the row falls in.
The probabilities are the softmax of these sums, in which the baseline class has 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.words import listed
from steelyard._features.bands import BandEncoder, Measure
from steelyard._features.durations import HOUR
from steelyard._features.fields import Field
from steelyard._features.schema import Schema
from steelyard._features.value_words import WEEKDAYS, clock_words, value_words
from steelyard._model.arrays import Additive, Rescaled
from steelyard._model.model import Model


@dataclass(frozen=True)
class Band:
    """One line of a scorecard: these `categories`, or the values from `low` to below `high`."""

    label: str
    log_odds: tuple[float, ...]  # For each of the card's `classes`. 0 in the commonest band.
    odds_ratios: tuple[float, ...]
    share: float  # Of the training rows.
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()  # In their usual spelling: the field's contract finds others.


@dataclass(frozen=True)
class Term:
    """One column's bands. Dates are seconds since 1970, durations seconds, and Monday is 0."""

    name: str  # For a reader, such as "paid_at: hour".
    column: str
    input: int  # Its place among the schema's inputs.
    measure: Measure
    bands: tuple[Band, ...]  # Ranges rise, and cover all values.
    other: Band | None  # Any category that no band lists.
    missing: Band

    @property
    def lines(self) -> list[Band]:
        return [*self.bands, *([self.other] if self.other else []), self.missing]


@dataclass(frozen=True)
class Scorecard:
    classes: tuple[str, ...]  # All but the baseline, in the model's order.
    baseline: str  # Of two, the one that is not positive; of many, the commonest such.
    intercepts: tuple[float, ...]
    terms: tuple[Term, ...]  # The strongest first.
    without_effect: tuple[str, ...]  # Inputs that no term reads.
    calibration_slope: float  # By which the fitted log-odds were multiplied. It is in all figures.

    @property
    def notes(self) -> list[str]:
        """Sentences that tell a reader how to use the scorecard."""
        use = f"The probability of {self.classes[0]!r} is 1 / (1 + exp(-sum))."
        if len(self.classes) > 1:
            use = (
                f"Each class's odds against {self.baseline!r} are exp(sum), and its probability "
                "those odds over 1 plus the odds of all."
            )
        unused = (
            f" Without effect: {listed(self.without_effect, 50)}." if self.without_effect else ""
        )
        return [
            f"Add the intercept and the log-odds of one line for each column. {use} A line with "
            "no training rows has its column's mean effect.",
            "Log-odds are against the column's commonest line. They are shrunk towards 0, and "
            f"calibrated: held-out rows scaled them by {self.calibration_slope:.2f}.{unused}",
        ]


def scorecard_of(model: Model) -> Scorecard | None:
    """Return the scorecard, calibrated and at the stated prevalence; None for other models."""
    blend, inputs = model.blend, model.schema.inputs
    if not blend.is_scorecard:
        return None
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

    intercepts = (
        slope * against_baseline(part.intercepts[None]) + against_baseline(offsets[None])
    )[0]
    tables = np.split(slope * against_baseline(part.log_odds), part.starts[1:-1])
    terms = []
    for encoder, table in zip(model.encoder.features, tables, strict=True):
        assert isinstance(encoder, BandEncoder)
        term, reference = make_term(model.schema, encoder, table)
        intercepts = intercepts + reference
        if (table != reference).any():
            strength = encoder.shares @ np.abs(table - encoder.shares @ table).sum(axis=1)
            terms.append((float(strength), term))
    read = {term.input for _, term in terms}
    return Scorecard(
        tuple(model.names[c] for c in others),
        model.names[baseline],
        tuple(intercepts.tolist()),
        tuple(term for _, term in sorted(terms, key=lambda pair: -pair[0])),
        tuple(str(field.name) for j, field in enumerate(inputs) if j not in read),
        slope,
    )


def _groups(encoder: BandEncoder, table: Floats) -> list[list[int]]:
    """Group the bands that have equal log-odds. Other categories and missing values come last."""
    values, missing = list(map(tuple, table.tolist())), len(table) - 1
    bands, others = list(range(missing)), []
    if encoder.measure == "category":
        alike = [band for band in bands[:-1] if values[band] == values[missing - 1]]
        bands = sorted(set(bands[:-1]) - set(alike), key=values.__getitem__, reverse=True)
        others = [[missing - 1, *alike]]
    return [*(list(group) for _, group in groupby(bands, values.__getitem__)), *others, [missing]]


def make_term(schema: Schema, encoder: BandEncoder, table: Floats) -> tuple[Term, Floats]:
    """Build a term from log-odds by (band, class).

    The commonest band's log-odds are subtracted from all, and returned too.
    """
    field, groups = schema.inputs[encoder.column], _groups(encoder, table)
    reference = table[max(groups, key=lambda bands: encoder.shares[bands].sum())[0]]

    def band(label: str, members: list[int], **extent: object) -> Band:
        log_odds, share = table[members[0]] - reference, float(encoder.shares[members].sum())
        ratios = np.exp(log_odds.clip(max=700))
        return Band(label, tuple(log_odds.tolist()), tuple(ratios.tolist()), share, **extent)  # type: ignore[arg-type]

    measure, bounds, bands, other = encoder.measure, [None, *encoder.edges.tolist(), None], [], None
    if measure == "category":
        for group in groups[:-2]:
            names = tuple(field.levels[code] for code in group)
            bands.append(band(", ".join(names), group, categories=names))
        other = band("any other", groups[-2])
    else:
        for group in groups[:-1]:
            low, high = bounds[group[0]], bounds[group[-1] + 1]
            bands.append(band(_range_words(field, measure, low, high), group, low=low, high=high))
    column = str(field.name)
    name = f"{column}: {measure}" if field.kind == "date" and measure != "date" else column
    if encoder.column in schema.history_durations:
        name += " (seconds)"
    missing = band("missing", groups[-1])
    return Term(name, column, encoder.column, measure, tuple(bands), other, missing), reference


def _range_words(field: Field, measure: Measure, low: float | None, high: float | None) -> str:
    if low is None and high is None:
        return "any value"
    if field.kind == "boolean":
        return "false" if low is None else "true"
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
