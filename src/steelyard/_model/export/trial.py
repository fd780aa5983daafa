"""Verify an export on synthetic rows, made from the model alone, which holds no training row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Mask
from steelyard._core.tables import Column, TypedTable
from steelyard._core.tables.objects import object_array
from steelyard._evaluation.decisions.rules import TieSplittingRule, TopKRule
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.scored import apply_rule
from steelyard._features.bands import BandEncoder
from steelyard._features.categories import CategoryContract
from steelyard._features.contract import CellSource
from steelyard._features.durations import HOUR
from steelyard._features.encoders import DatetimeEncoder, NumberEncoder
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract, numeric_marks
from steelyard._features.target_encoder import TargetEncoder
from steelyard._model.check.histograms import Histogram
from steelyard._model.export.boundaries import (
    TIME_TYPES,
    boundary_values,
    splits_by_feature,
    whole_seconds,
)
from steelyard._model.export.inputs import Input, input_values, inputs_of
from steelyard._model.export.spellings import listed_spellings
from steelyard._model.model import Model
from steelyard.exceptions import ExportError, Remedy

N_ROWS, TOLERANCE = 2000, 1e-5
_ODD_SHARE = 0.1  # Of a column's values: missing, extreme, unseen or spelled another way.


@dataclass(frozen=True)
class Agreement:
    rows: int
    agreeing: int  # With the model's decision, and with its probabilities within `TOLERANCE`.
    largest_difference: float


class Answers(NamedTuple):
    """What a model or its export gives for some rows."""

    probabilities: Floats  # With two classes, one column.
    decisions: Array
    features: Floats | None = None  # As encoded, if the export can show them.


@dataclass(frozen=True)
class Trial:
    """Raw values for each input, by its name, and the model's answers.

    The first `n_boundaries` rows hold every input's boundary values, and the rest random ones.
    """

    values: dict[str, Array]
    expected: Answers
    n_boundaries: int
    splits: list[Floats]
    depends_on_batch: Mask  # The rows whose decision a budget takes by counting the others.

    @classmethod
    def of(cls, model: Model) -> Trial:
        rng, schema, inputs = np.random.default_rng(0), model.schema, inputs_of(model)
        raw = [_made_up(model, position, rng) for position in range(len(schema.inputs))]
        _add_known_crosses(model, raw, rng)
        splits = splits_by_feature(model)
        boundaries = boundary_values(model, splits)
        n_boundaries = max(map(len, boundaries))
        raw = [
            np.concatenate([rng.permutation(np.resize(own, n_boundaries)), usual])
            for own, usual in zip(boundaries, raw, strict=True)
        ]
        costs = {each.costs: _costs(each, raw, rng) for each in inputs if each.costs is not None}
        columns = [_read(f, own, schema.missing) for f, own in zip(schema.inputs, raw, strict=True)]
        table = TypedTable(columns, [field.name for field in schema.inputs])
        X = TypedTable(list(map(Column.of_array, costs.values())), list(costs)) if costs else None
        # The export is to do its own reading, so it gets the columns as they were made up.
        values = input_values(model, table, X)
        values |= {i.name: raw[i.position or 0] for i in inputs if i.source == "column"}
        probabilities, rule = model.probabilities(table, 1), model.rule
        expected = Answers(
            probabilities[:, model.judged if len(model.classes) == 2 else slice(None)],
            model.labels[apply_rule(model.goal, rule, probabilities, X)[0]],
            model.encoder.encode(table),
        )
        counted = np.full(table.n_rows, isinstance(rule, TopKRule))
        counted = rule.tied(probabilities) if isinstance(rule, TieSplittingRule) else counted
        return cls(values, expected, n_boundaries, splits, counted)

    def judge(self, run: Callable[[dict[str, Array]], Answers]) -> Agreement:
        """Refuse an export that differs on any row in a batch, or on any boundary row alone."""
        found = run(self.values)
        differences, agrees = self._compared(found, alone=False)
        rows = range(self.n_boundaries)
        each = [run({name: v[at : at + 1] for name, v in self.values.items()}) for at in rows]
        alone = [np.concatenate(own) for own in zip(*each, strict=True) if own[0] is not None]
        differences_alone, agrees_alone = self._compared(Answers(*alone), alone=True)
        agrees[: len(rows)] &= agrees_alone
        if not agrees.all():
            raise ExportError(
                f"The export differs from the model in {np.count_nonzero(~agrees):,} of "
                f"{len(agrees):,} made-up rows, so nothing was written.",
                code="export_differs",
                remedy=Remedy(
                    "Please report this. Meanwhile, use predict.",
                    "Please report this. Meanwhile, use steelyard score.",
                ),
            )
        largest = max(differences.max(), differences_alone.max())
        return Agreement(len(agrees), int(agrees.sum()), float(largest))

    def _compared(self, found: Answers, *, alone: bool) -> tuple[Floats, Mask]:
        """Return the difference in probability of each of the first rows, and whether it agrees."""
        expected, rows = self.expected, slice(len(found.decisions))
        differences = np.abs(found.probabilities - expected.probabilities[rows]).max(axis=1)
        excused = self.depends_on_batch[rows] & alone
        agrees = (differences <= TOLERANCE) & (
            (found.decisions == expected.decisions[rows]) | excused
        )
        if found.features is not None and expected.features is not None:
            # A row reaches few of the trees' splits, but its features can be tried on them all.
            columns = zip(self.splits, found.features.T, expected.features[rows].T, strict=True)
            for thresholds, theirs, ours in columns:
                agrees &= np.searchsorted(thresholds, theirs) == np.searchsorted(thresholds, ours)
        return differences, agrees


def _made_up(model: Model, position: int, rng: np.random.Generator) -> Array:
    field = model.schema.inputs[position]
    usual: Array
    odd: Array
    if isinstance(field.contract, CategoryContract):
        levels = field.levels or ["some words"]
        usual = object_array(levels[:10] * (len(levels) // 10) + levels)
        others = list(listed_spellings(field.contract, model.schema.missing))
        spaced = [f" {level} " for level in levels[:10] if len(level) < 20]
        odd = object_array([*rng.choice(object_array(others), 30), *spaced, *["", "unseen"] * 10])
    else:
        usual = _usual_numbers(model, position, rng)
        extremes = np.array([usual.min(), usual.max()]) + 50 * np.ptp(usual) * np.array([-1, 1])
        odd = np.array([np.nan] * 4 + extremes.tolist())
        if isinstance(field.contract, NumberContract):
            odd = np.append(odd, [0, np.inf, *numeric_marks(model.schema.missing)])
        if field.kind in TIME_TYPES:
            usual, odd = whole_seconds(usual), whole_seconds(odd)
    is_odd = rng.random(N_ROWS) < _ODD_SHARE
    return np.where(is_odd, rng.choice(odd, N_ROWS), rng.choice(usual, N_ROWS))


def _usual_numbers(model: Model, position: int, rng: np.random.Generator) -> Floats:
    """Values that the model knows of this column, and others between them. Times are in seconds."""
    unit = DAY if model.schema.inputs[position].kind in TIME_TYPES else 1
    own = (h for h in model.histograms if isinstance(h, Histogram) and h.column == position)
    known: list[Any] = [edge * unit for histogram in own for edge in histogram.edges]
    for feature in (f for f in model.encoder.features if position in f.columns):
        number = feature.trend if isinstance(feature, DatetimeEncoder) else feature
        if isinstance(number, NumberEncoder):
            known += list((number.median + number.scale * np.arange(-2, 3)) * unit)
        if isinstance(feature, TargetEncoder):
            known += list(rng.choice(feature.values[feature.columns.index(position)], 30) * unit)
        if isinstance(feature, BandEncoder) and feature.measure not in ("hour", "weekday"):
            known += list(feature.edges)
        elif isinstance(feature, BandEncoder | DatetimeEncoder):
            known += list(rng.integers(400_000, 500_000, 30) * HOUR)
    marks = np.sort(np.array(known or [0.0], float))
    between = np.interp(rng.uniform(0, len(marks) - 1, 200), np.arange(len(marks)), marks)
    return np.concatenate([rng.choice(marks, 100), between, between[:100].round()])


def _add_known_crosses(model: Model, raw: list[Array], rng: np.random.Generator) -> None:
    """Plant known combinations of categories, which independent draws would hardly ever give."""
    for encoder in model.encoder.features:
        if isinstance(encoder, TargetEncoder) and len(encoder.columns) > 1:
            rows = rng.choice(N_ROWS, N_ROWS // 10)
            keys = rng.choice(encoder.keys, len(rows))
            digits = np.unravel_index(keys, [len(known) for known in encoder.values])
            for j, known, own in zip(encoder.columns, encoder.values, digits, strict=True):
                levels = object_array([*model.schema.inputs[j].levels, ""])
                is_text = raw[j].dtype == object
                raw[j][rows] = levels[known[own].astype(int)] if is_text else known[own]


def _costs(column: Input, raw: list[Array], rng: np.random.Generator) -> Floats:
    if column.position is None:
        return rng.lognormal(1, 2, len(raw[0]))
    raw[column.position] = np.abs(np.nan_to_num(raw[column.position], posinf=0, neginf=0))
    return raw[column.position]


def _read(field: Field, values: Array, missing: Sequence[str]) -> Column:
    contract = field.contract
    if isinstance(contract, CategoryContract):
        levels, codes = np.unique(values, return_inverse=True)
        column = Column.of_codes(codes, levels)
    elif field.kind in TIME_TYPES:
        column = Column.of_array((values * 1e6).astype("m8[us]").view(TIME_TYPES[field.kind]))
    else:
        column = Column.of_array(values)
    if isinstance(contract, NumberContract):  # Made-up sizes say nothing about the unit.
        contract = replace(contract, unit="")
    return (
        column if contract is None else contract.read(column, CellSource("", tuple(missing))).column
    )
