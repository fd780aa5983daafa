"""What each column does to a model's log-odds: partial dependence, band by band."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import TypedTable, as_table
from steelyard._evaluation.stats.odds import log_odds_against_rest
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._features.bands import BandEncoder, learn_bands_of
from steelyard._features.contract import MIN_COUNT, level_counts
from steelyard._features.encoders import DatetimeEncoder
from steelyard._model.formula import Term
from steelyard._model.model import Model
from steelyard._model.scorecard import make_term

_BACKGROUND_ROWS = 200
_EDGES, _CATEGORIES = 6, 8
_MIN_NAMED_ROWS, _MIN_NAMED_SHARE = 20, 0.02


def column_effects(
    model: Model, problem: Problem, inputs: Sequence[int], code: int, n_jobs: int | None
) -> list[Term]:
    """Return each input's partial dependence for class `code`, on a class-balanced sample."""
    rng = np.random.RandomState(0)
    rows = draw_each(problem.labels.codes, max(1, _BACKGROUND_ROWS // len(model.classes)), rng)
    dates = (f for f in model.encoder.features if isinstance(f, DatetimeEncoder))
    without_trend, terms = {date.column for date in dates if date.trend is None}, []
    for j in inputs:
        for encoder in learn_bands_of(problem, j, _EDGES, _n_named(problem, j)):
            bands = encoder.encode(problem.table)[0]
            members = [np.flatnonzero(bands == band) for band in range(encoder.n_bands)]
            filled = [band for band, own in enumerate(members) if len(own) >= MIN_COUNT]
            if len(filled) < 2 or (encoder.measure == "date" and j in without_trend):
                continue
            donors = np.array([rng.choice(members[band], len(rows)) for band in filled])
            table = np.full((encoder.n_bands, 1), np.nan)
            means = _mean_log_odds(model, problem, rows, encoder, donors, n_jobs)
            table[filled, 0] = means[:, code]
            shares = np.where(np.isnan(table[:, 0]), 0, encoder.shares)
            terms.append(make_term(model.schema, replace(encoder, shares=shares), table)[0])
    return terms


def _n_named(problem: Problem, j: int) -> int:
    """Count the commonest categories that are too large to identify a person."""
    column = problem.table.column(j)
    if column.kind != "category":
        return 0
    large = level_counts(column) >= max(_MIN_NAMED_ROWS, _MIN_NAMED_SHARE * problem.n_rows)
    return int(large[:_CATEGORIES].cumprod().sum())


def _mean_log_odds(
    model: Model,
    problem: Problem,
    rows: Indices,
    encoder: BandEncoder,
    donors: Indices,
    n_jobs: int | None,
) -> Floats:
    """Return the mean log-odds of `rows` for each band, with the column taken from its `donors`."""
    table = as_table(problem.table.take(np.tile(rows, len(donors))))
    columns = [table.column(j) for j in range(table.n_columns)]
    columns[encoder.column] = as_table(problem.table.take(donors.ravel())).column(encoder.column)
    probabilities = model.probabilities(TypedTable(columns, table.names), n_jobs)
    return log_odds_against_rest(probabilities).reshape(*donors.shape, -1).mean(axis=1)
