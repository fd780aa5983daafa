"""Fits an equation: penalised logistic regression, with a spline for each number that bends.

The splines are restricted cubic ones (Harrell, Regression Modeling Strategies). Their knots are
round numbers near his quantiles, taken with each class counting alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from steelyard._core.arrays import Array, Floats, Mask
from steelyard._evaluation.stats.logistic import newton_logistic
from steelyard._features.bands import BandEncoder, roundest
from steelyard._features.encoders import NumberEncoder
from steelyard._model.arrays import Additive, Spline, probabilities_of, spline_terms
from steelyard._training.learners.additive import (
    Layout,
    band_contrasts,
    fill_unseen,
    with_covariance,
)
from steelyard._training.learners.linear import fit_logistic
from steelyard._training.learners.training_rows import TrainingRows
from steelyard.exceptions import DataError

# Prior standard deviations of a standardised number's slope. The evidence chooses one.
_SPREADS = (0.12, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_FLAG_SIZE, _FEW_BANDS = 2.0, 4  # The two values of a flag are two standard deviations apart.
# Where the knots lie, by the fewest cases that afford so many.
_QUANTILES = {
    0: (0.1, 0.5, 0.9),
    200: (0.05, 0.35, 0.65, 0.95),
    1000: (0.05, 0.275, 0.5, 0.725, 0.95),
}
_MAX_PARAMETERS = 800
_KNOT_LEEWAY = 0.02  # How far from its quantile a knot may move to be round.
_CASES_PER_PARAMETER = 6  # No bend is added beyond this.
_ROUNDS = 2  # One bend can hide another until it is fitted.


@dataclass(frozen=True, eq=False)
class _Shape:
    """How one number enters. `contrasts` take the parameters to the coefficients of its terms."""

    knots: Array
    contrasts: Floats  # The first column is the straight line, and the others are bends.

    def design(self, values: Floats) -> Floats:
        return spline_terms(values, self.knots) @ self.contrasts


_STRAIGHT = _Shape(np.zeros(0), np.ones((1, 1)))


def fit_equation(rows: TrainingRows, layout: Layout, *, kept: bool) -> Additive:
    """Fit an equation. Only one that is `kept` is fitted to the last digit, with a covariance."""
    encoders = [feature for feature in layout if isinstance(feature, BandEncoder)]
    numbers = [feature for feature in layout if isinstance(feature, NumberEncoder)]
    bands, counts, contrasts = band_contrasts(rows, encoders, trends=("date", "hour"))
    for table, seen in zip(contrasts, counts, strict=True):
        table *= _FLAG_SIZE if np.count_nonzero(seen) <= _FEW_BANDS else 1
    contrasts = [t[:, : t.shape[1] * (t.shape[1] > 1)] for t in contrasts]  # One band is constant.
    n_straight = sum(max(table.shape[1] - 1, 0) for table in contrasts) + len(numbers)
    if n_straight > _MAX_PARAMETERS:
        raise DataError(
            f"Its equation would have {n_straight:,} terms, and the limit is {_MAX_PARAMETERS:,}. "
            "Drop columns, or use the model 'logistic'."
        )
    banded = np.hstack([table[own] for table, own in zip(contrasts, bands, strict=True)])
    values = rows.X[:, len(encoders) :].T.astype(np.float64)
    starts = np.cumsum([0, *(encoder.n_bands for encoder in encoders)], dtype=np.int32)

    def fit(shapes: list[_Shape]) -> tuple[Additive, Floats, float]:
        design = np.hstack([banded, *map(_Shape.design, shapes, values)], dtype=np.float64)
        slopes, intercepts, spread = _solve(design, rows, exactly=kept)
        terms = block_diag(*contrasts, *(shape.contrasts for shape in shapes)) @ slopes
        ends = starts[-1] + np.cumsum([0, *(len(shape.contrasts) for shape in shapes)])
        log_odds, *pieces, _ = np.split(terms, ends)
        for table, seen, each in zip(
            np.split(log_odds, starts[1:-1]), counts, encoders, strict=True
        ):
            fill_unseen(table, seen, each)
        splines = tuple(Spline(s.knots, own) for s, own in zip(shapes, pieces, strict=True))
        return Additive(starts, log_odds, intercepts, splines), design, spread

    present = {e.column: own < e.n_bands - 1 for e, own in zip(encoders, bands, strict=True)}
    shapes, bent = [_STRAIGHT] * len(numbers), {}
    room = min(rows.n_rare // _CASES_PER_PARAMETER, _MAX_PARAMETERS) - n_straight
    for j, number in enumerate(numbers if room > 0 else ()):
        if shape := _bent_shape(values[j], present[number.column], rows, number):
            bent[j] = shape
    part, design, spread = fit(shapes)
    for _ in range(_ROUNDS):
        bends = {j: shape.design(values[j])[:, 1:] for j, shape in bent.items()}
        if not (chosen := _significant(bends, design, spread, part, rows, room)):
            break
        for j in chosen:
            shapes[j], room = bent.pop(j), room - bends[j].shape[1]
        part, design, spread = fit(shapes)
    if not kept:
        return part
    tables = [*contrasts, *(shape.contrasts for shape in shapes)]
    return with_covariance(
        part, design, tables, spread, spread * (np.concatenate(counts) == 0), rows
    )


def _solve(design: Floats, rows: TrainingRows, *, exactly: bool) -> tuple[Array, Array, float]:
    """Return the slopes, the intercepts and the prior's spread."""
    slopes, intercepts, spread = fit_logistic(design.astype(np.float32), rows, _SPREADS)
    if rows.n_classes > 2 or not exactly:
        return slopes, intercepts, spread
    weights = np.ones(len(design)) if rows.unit_weights is None else rows.unit_weights
    penalty = np.append(np.full(design.shape[1], spread**-2), 1e-8)
    with_ones = np.column_stack([design, np.ones(len(design))])
    fitted = newton_logistic(with_ones, rows.codes, weights, penalty=penalty, tolerance=1e-8)
    return fitted.coefficients[:-1, None], fitted.coefficients[-1:], spread


def _bent_shape(
    values: Floats, present: Mask, rows: TrainingRows, number: NumberEncoder
) -> _Shape | None:
    """Return a number's spline, or None if it has too few distinct values for one."""
    values, weights = values[present], 1 / rows.counts[rows.codes[present]]
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 3:
        return None
    shares = np.array(_QUANTILES[max(n for n in _QUANTILES if n <= rows.n_rare)])
    # A value that most rows share, such as 0, would otherwise draw all the knots to itself.
    passed = np.cumsum(np.minimum(np.bincount(places, weights), weights.sum() / 5))
    spans = (shares[:, None] + [-_KNOT_LEEWAY, _KNOT_LEEWAY]) * passed[-1]
    ends = distinct[np.searchsorted(passed, spans)]
    ends += 1e-6 * np.abs(ends) * [-1, 1] + [-1e-12, 1e-12]  # They were rounded to float32.
    rounded = [roundest(low, high, "number") for low, high in number.median + number.scale * ends]
    knots = (np.unique(rounded) - number.median) / number.scale
    if len(knots) < 3:
        return None
    # Each bend is one knot's cube, less as much of the last two knots' as makes its tail straight.
    to_last, to_previous = knots[-1] - knots[:-2], knots[-2] - knots[:-2]
    bends = np.vstack(
        [
            np.zeros(len(to_last)),
            np.eye(len(to_last)),
            -to_last / (knots[-1] - knots[-2]),
            3 * to_last * to_previous,
        ]
    )
    # The bends are made orthonormal to the line, so that the penalty weighs them all alike.
    contrasts = np.column_stack([np.eye(len(bends))[0], bends])
    design = spline_terms(values, knots) @ contrasts
    design -= np.average(design, axis=0, weights=weights)
    design *= np.sqrt(weights / weights.sum())[:, None]
    triangle = np.asarray(np.linalg.qr(design, mode="r"))
    sizes = np.abs(np.diag(triangle))
    usable = int(np.cumprod(sizes > 1e-7 * np.abs(triangle[:, : len(sizes)]).max(axis=0)).sum())
    if usable < 2:
        return None
    whitened = contrasts[:, :usable] @ np.linalg.inv(triangle[:usable, :usable])
    return _Shape(knots, np.column_stack([contrasts[:, 0], whitened[:, 1:]]))


def _significant(
    bends: dict[int, Floats],
    design: Floats,
    spread: float,
    part: Additive,
    rows: TrainingRows,
    room: int,
) -> list[int]:
    """Choose the numbers that bend, by forward selection on score tests.

    A bend must pass an information criterion for some class. That is Akaike's with few cases, where
    a missed bend would spoil the intervals, and nears the Bayesian one with many. At most `room`
    parameters are added.
    """
    if not bends:
        return []
    ends = np.cumsum([0, *(block.shape[1] for block in bends.values())])
    places = {j: slice(*ends[at : at + 2]) for at, j in enumerate(bends)}
    n_old, shares = design.shape[1] + 1, probabilities_of(part, rows.X)
    whole = np.hstack([np.ones((len(design), 1)), design, *bends.values()])
    weights = np.ones(len(design)) if rows.unit_weights is None else rows.unit_weights
    tests = []
    for code in range(rows.n_classes == 2, rows.n_classes):
        p = shares[:, code]
        weighted = whole * np.sqrt(weights * p * (1 - p))[:, None]
        gram = weighted.T @ weighted + np.eye(whole.shape[1]) / spread**2
        explained = gram[n_old:, :n_old] @ np.linalg.solve(
            gram[:n_old, :n_old], gram[:n_old, n_old:]
        )
        scores = (weights * ((rows.codes == code) - p))[:, None] * whole[:, n_old:]
        # Unequal weights and dependent rows both make a chance bend look larger.
        inflation = rows.design_effect(scores) * np.average(
            weights, weights=weights * p * (1 - p) + 1e-12
        )
        score = scores.sum(axis=0) / np.sqrt(inflation)
        cases = min(rows.counts[code], len(p) - rows.counts[code])
        tests.append((score, gram[n_old:, n_old:] - explained, max(2, np.log1p(cases / 10))))

    def gain(j: int) -> float:
        at = places[j]
        return max(
            score[at] @ np.linalg.solve(information[at, at], score[at]) - cost * len(score[at])
            for score, information, cost in tests
        )

    chosen: list[int] = []
    by_luck = 2 * np.log(max(1, len(bends) / 3))  # What the best of many candidates gains anyway.
    while fitting := [j for j in bends if j not in chosen and bends[j].shape[1] <= room]:
        if gain(best := max(fitting, key=gain)) <= by_luck:
            break
        at, room = places[best], room - bends[best].shape[1]
        chosen.append(best)
        for score, information, _ in tests:  # What is left for the others once this one is fitted.
            overlap = np.linalg.solve(information[at, at], information[at]).T
            score -= overlap @ score[at]
            information -= overlap @ information[at]
    return chosen
