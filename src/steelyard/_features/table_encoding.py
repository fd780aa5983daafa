"""Encodes a schema's inputs as numbers for a model. All is learned from the training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.tables import Column, Table
from steelyard._evaluation.periods import DAY
from steelyard._features.bands import BandEncoder, learn_bands, roundest, with_shares
from steelyard._features.encoders import (
    MISSING_CODE,
    DatetimeEncoder,
    NumberEncoder,
    OneHotEncoder,
    as_floats,
)
from steelyard._features.fields import Field
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.screening import choose_crosses, is_also_a_quantity, is_code
from steelyard._features.supervision import Supervision
from steelyard._features.target_encoder import Keys, TargetEncoder
from steelyard._features.text_encoder import TextEncoder
from steelyard._features.times import zone_of
from steelyard.exceptions import DataError

if TYPE_CHECKING:
    from steelyard._evaluation.validation.problem import Problem

MAX_WIDTH = 20_000
_RATE_FOLDS, _TEXT_FOLDS = 10, 5
_MAX_SCREENED = 200  # Columns of whole numbers. A table with more holds counts or pixels.
_MAX_CROSSED_VALUES = 200  # Of a column of whole numbers that is no code.

Feature = (
    NumberEncoder | DatetimeEncoder | OneHotEncoder | TargetEncoder | TextEncoder | BandEncoder
)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a schema's inputs into a matrix. Features that learn from labels come last."""

    features: tuple[Feature, ...]

    @cached_property
    def width(self) -> int:
        # A table of nothing but rare values encodes to no column, but a model needs one.
        return max(1, sum(len(feature.suffixes) for feature in self.features))

    def encode(self, table: Table) -> Floats:
        """Encode a table as float32 in column-major order, which is how trees read it."""
        columns = [part for feature in self.features for part in feature.encode(table)]
        return np.array(columns or [np.zeros(table.n_rows)], dtype=np.float32).T

    def encode_resampled(self, table: Table, training: Floats, source: Indices) -> Floats:
        """Encode resampled rows. Each copies its source's cross-fitted features, to avoid leaks."""
        plain = tuple(f for f in self.features if not isinstance(f, TargetEncoder | TextEncoder))
        encoded = np.asfortranarray(training[source])
        if plain:
            encoded[:, : Encoder(plain).width] = Encoder(plain).encode(table)
        return encoded

    def names(self, inputs: Sequence[Field]) -> list[str]:
        return [name for feature in self.features for name in _names(feature, inputs)] or [
            "nothing"
        ]


def _names(feature: Feature, inputs: Sequence[Field]) -> list[str]:
    stem, suffixes = " × ".join(str(inputs[j].name) for j in feature.columns), feature.suffixes
    if isinstance(feature, OneHotEncoder):
        levels = inputs[feature.column].levels
        suffixes = [" is missing" if c == MISSING_CODE else f"={levels[c]}" for c in feature.codes]
    return [stem + suffix for suffix in suffixes]


@dataclass(frozen=True, eq=False)
class SparseScaler:
    """Scales a sparse matrix that is too large to make dense, in place of an `Encoder`."""

    scale: Floats

    @classmethod
    def learn(cls, table: Table) -> SparseScaler:
        largest = abs(_sparse_numbers(table)).max(axis=0).toarray().ravel()
        return cls(1 / np.where(largest > 0, largest, 1))

    def encode(self, table: Table) -> Matrix:
        return (_sparse_numbers(table) @ sparse.diags(self.scale)).astype(np.float32)

    def encode_resampled(self, table: Table, training: Matrix, source: Indices) -> Matrix:
        return self.encode(table)


def _sparse_numbers(table: Table) -> Matrix:
    numbers: Matrix = table.numbers()
    if np.isfinite(numbers.data).all():
        return numbers
    numbers = numbers.copy()
    numbers.data[~np.isfinite(numbers.data)] = 0
    return numbers


def learn_encoder(problem: Problem, seed: int) -> tuple[Encoder | SparseScaler, Matrix]:
    """Return the fitted encoder and the encoded rows, whose label features are cross-fitted."""
    table = problem.table
    if sparse.issparse(table.native):
        scaler = SparseScaler.learn(table)
        return scaler, scaler.encode(table)
    plain = learn_plain_encoder(table, problem.fields, problem.dating)
    learned = [*_target_encoders(problem, seed), *_text_encoders(problem, seed)]
    encoder = Encoder((*plain.features, *(feature for feature, _ in learned)))
    if not learned:
        return encoder, encoder.encode(table)
    parts = [plain.encode(table)] if plain.features else []
    parts += [features for _, features in learned]
    return encoder, np.vstack([part.T for part in parts], dtype=np.float32).T


def learn_band_encoder(problem: Problem) -> tuple[Encoder, Floats]:
    """Return a scorecard's encoder, which bins each input, and the encoded training rows."""
    encoder = Encoder(learn_bands(problem, range(len(problem.fields))))
    if not encoder.features:
        raise DataError("A scorecard needs a number, a time or a category that varies.")
    return encoder, encoder.encode(problem.table)


def learn_equation_encoder(problem: Problem) -> tuple[Encoder, Floats]:
    """Return an equation's encoder, which has bands and then numbers, and the encoded rows.

    A number's bands only tell its missing values, and those beyond its limits, from the others.
    """
    numbers, apart = dict[int, NumberEncoder](), []
    for j, field in enumerate(problem.fields):
        # All later rows lie beyond a trend in the rows' own time, so that gets bands.
        if field.kind not in ("number", "duration") or j in problem.dating:
            continue
        values = as_floats(problem.table.column(j))
        present = values[~np.isnan(values)]
        if not len(present) or ((present == present.min()) | (present == present.max())).all():
            continue  # Two values are two bands.
        numbers[j] = number = _with_round_figures(NumberEncoder.learn(j, values), present)
        edges = np.array([limit for limit in (number.low, number.high) if limit is not None], float)
        bands = BandEncoder(j, "number", edges, np.zeros(0), keeps_edges=True)
        if field.kind == "duration":
            bands = replace(bands, measure="duration", edges=edges * DAY)
        apart.append(with_shares(bands, problem))
    banded = learn_bands(problem, (j for j in range(len(problem.fields)) if j not in numbers))
    encoder = Encoder((*banded, *apart, *numbers.values()))
    if not encoder.features:
        raise DataError("An equation needs a number, a time or a category that varies.")
    return encoder, encoder.encode(problem.table)


def _with_round_figures(number: NumberEncoder, present: Floats) -> NumberEncoder:
    """Round a number's centre and limits, which an equation prints."""
    present = present.clip(-1e150, 1e150)
    inliers = present[present == number.held(present)]
    least, below, above, most = np.quantile(inliers, [0, 0.4, 0.6, 1], method="nearest").tolist()
    low, high = number.low, number.high
    return replace(
        number,
        median=below if below == above else roundest(np.nextafter(below, -np.inf), above, "number"),
        low=None if low is None else roundest(2 * low - least, low, "number"),
        high=None if high is None else roundest(high, 2 * high - most, "number"),
        flags_missing=False,
        flags_beyond=False,
    )


def learn_plain_encoder(
    table: Table, fields: Sequence[Field], dating: Sequence[int] = ()
) -> Encoder:
    """Learn the encoders that need no labels. `dating` are the columns that date the rows."""
    learned = (
        _plain(j, table.column(j), field, j in dating)
        for j, field in zip(range(table.n_columns), fields, strict=True)
    )
    encoder = Encoder(tuple(feature for feature in learned if feature.suffixes))
    if encoder.width > MAX_WIDTH:
        raise DataError(
            f"The table encodes to {encoder.width:,} features, and the limit is {MAX_WIDTH:,}. "
            "Drop columns, or use ThresholdClassifier around a model for wide tables."
        )
    return encoder


def _plain(position: int, column: Column, field: Field, orders: bool) -> Feature:
    if column.kind == "category":
        return OneHotEncoder.learn(position, column, len(field.levels))
    if field.role == "time":
        # All later rows lie beyond the trend of the rows' own time, so it only fits noise.
        return DatetimeEncoder.learn(
            position, column, zone_of(field.contract), with_trend=not orders
        )
    encoder = NumberEncoder.learn(position, values := as_floats(column))
    if orders:  # A numeric time is clipped to its training range, as a date is.
        return replace(
            encoder, low=float(values.min()), high=float(values.max()), flags_beyond=False
        )
    return encoder


def _target_encoders(problem: Problem, seed: int) -> Iterator[tuple[Feature, Floats]]:
    fields, table = problem.fields, problem.table
    many_valued = {
        j
        for j, field in enumerate(fields)
        if len(field.levels) > FEW_LEVELS or (field.levels and _has_rare_values(field))
    }
    if not many_valued and not any(field.may_be_code for field in fields):
        return
    labels = Supervision.of(problem, _RATE_FOLDS, seed)
    singles = {j: Keys.of(j, table.column(j), fields[j]) for j in many_valued}
    whole = screened(problem)
    many_valued |= codes_among(whole, labels)
    if not many_valued:
        return
    singles |= {
        j: keys
        for j, keys in whole.items()
        if j in many_valued or len(keys.keys) <= _MAX_CROSSED_VALUES
    }
    few_valued = (
        j for j, f in enumerate(fields) if j not in singles and (f.levels or f.kind == "boolean")
    )
    singles |= {j: Keys.of(j, table.column(j), fields[j]) for j in few_valued}
    singles = {j: singles[j] for j in sorted(singles) if len(singles[j].keys) > 1}
    crosses = choose_crosses(singles, many_valued & singles.keys(), labels)
    for keys in [*(keys for j, keys in singles.items() if j in many_valued), *crosses]:
        encoder, features = TargetEncoder.learn(keys, labels)
        # Values that never recur across the inner folds, such as a group's, teach nothing.
        if features[:, -1].any():
            yield encoder, features


def _has_rare_values(field: Field) -> bool:
    return getattr(field.contract, "unknown_share", 0) > 0.1 and len(field.levels) > 10


def screened(problem: Problem) -> dict[int, Keys]:
    """Return the recurring values of each column of whole numbers that may be codes."""
    whole = [j for j, field in enumerate(problem.fields) if field.may_be_code]
    if len(whole) > _MAX_SCREENED:
        return {}
    return {j: Keys.of(j, problem.table.column(j), problem.fields[j]) for j in whole}


def codes_among(whole: dict[int, Keys], labels: Supervision) -> set[int]:
    return {j for j, keys in whole.items() if is_code(keys, labels)}


def find_codes(problem: Problem, seed: int) -> set[int]:
    """Return the inputs that `learn_encoder` would take for codes."""
    whole = screened(problem)
    codes = codes_among(whole, Supervision.of(problem, _RATE_FOLDS, seed)) if whole else set()
    return {
        j
        for j in codes
        if not is_also_a_quantity(
            whole[j].values[0], np.bincount(whole[j].places + 1)[1:], problem.n_rows
        )
    }


def _text_encoders(problem: Problem, seed: int) -> Iterator[tuple[Feature, Floats]]:
    if worded := [j for j, field in enumerate(problem.fields) if field.has_words]:
        labels = Supervision.of(problem, _TEXT_FOLDS, seed)
        yield from (TextEncoder.learn(j, problem.table.column(j), labels) for j in worded)
