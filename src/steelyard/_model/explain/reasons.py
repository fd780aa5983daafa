"""Contributions in plain words, such as `amount 4,200 (usual: 35)`."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables import Table, as_table
from steelyard._core.words import shown
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.fields import Field
from steelyard._features.times import zone_of
from steelyard._features.value_words import WEEKDAYS, date_words, value_words
from steelyard._io.cells.zones import on_the_clock
from steelyard._model.explain.contributions import FeatureGroups, contributions
from steelyard._model.explain.mixtures import Mixtures
from steelyard._model.model import Model

_LEAST_REASON = 1e-5  # A smaller contribution to the log-odds is rounding.
_DIGITS, _ROUGH_DIGITS = 7, 3
_BLOCK_ROWS = 256
_LONG = 1e15  # From here on, a number would be written with an exponent.


def reasons_in_words(
    model: Model, table: Table, decisions: Indices, n_reasons: int, n_jobs: int | None = 1
) -> list[list[str]]:
    """For each flagged row, up to `n_reasons` that speak for it, strongest first; for others none.

    `table` is a `Reading`'s, and `decisions` are the codes of the classes that the rule picked.
    """
    _ = model.blend  # A user's own scores are refused even if no row is flagged.
    rows, reasons = np.flatnonzero(flagged(model, decisions)), [list[str]() for _ in decisions]
    if not len(rows):
        return reasons
    table, codes = as_table(table.take(rows)), decisions[rows]
    classes, places = np.unique(codes, return_inverse=True)
    values = contributions(model, table, classes.tolist(), n_jobs).values
    found = strongest(
        model, table, values[np.arange(len(rows)), :, places], codes, n_reasons, n_jobs
    )
    for row, own in zip(rows.tolist(), found, strict=True):
        reasons[row] = own
    return reasons


def flagged(model: Model, decisions: Indices) -> Mask:
    """Return which rows are flagged: as the positive class, or else as any but the commonest."""
    if model.positive is None:
        return decisions != model.prior.argmax()
    return decisions == model.positive


def strongest(
    model: Model, table: Table, values: Floats, codes: Indices, n_reasons: int, n_jobs: int | None
) -> list[list[str]]:
    """Describe each row's largest contributions. `values` is (row, player), for its class."""
    ranked = np.argsort(-values, axis=1, kind="stable")[:, :n_reasons]
    found = []
    for start in range(0, len(values), _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(values)))
        words = Describer(model, as_table(table.take(rows)), n_jobs)
        for place, row in enumerate(rows):
            own = [(player, values[row, player]) for player in ranked[row].tolist()]
            found.append([words(place, p, codes[row], v) for p, v in own if v > _LEAST_REASON])
    return found


class Describer:
    """Says what a column holds in a row of `table`, beside its usual value."""

    def __init__(self, model: Model, table: Table, n_jobs: int | None) -> None:
        schema = model.schema
        self._model, self._table, self._players = model, table, FeatureGroups.of(schema)
        self._values = [in_seconds(table.column(j)) for j in range(table.n_columns)]
        self._mixtures = Mixtures(model, table, n_jobs) if schema.history else None
        self._coded = {c.name for c in model.summary.columns if c.role == "category"}

    def __call__(self, row: int, player: int, code: int, contribution: float) -> str:
        """Describe a column, or for a history the feature that adds most to its `contribution`."""
        j = player
        if player >= self._players.n_columns:
            j = self._telling_input(row, player, code, contribution)
        field, usual = self._model.schema.inputs[j], float(self._model.reference[j])
        own = f"{field.name} {self._as_written(j, row)}"
        if field.has_words and np.isnan(usual):
            return own
        return f"{own} (usual: {self._spelled(j, usual)})"

    def _as_written(self, j: int, row: int) -> str:
        column, field = self._table.column(j), self._model.schema.inputs[j]
        if column.written is not None and not column.missing[row]:
            return _quoted(column.written[row], field)
        value = float(self._values[j][row])
        if column.kind == "integer" and abs(value) >= _LONG:  # A float may have lost its end.
            return str(column.values[row])
        return self._spelled(j, value)

    def _spelled(self, j: int, value: float) -> str:
        schema = self._model.schema
        field = schema.inputs[j]
        if np.isnan(value):
            return "missing"
        if field.kind == "text":
            return _quoted(str(np.asarray(self._table.column(j).levels)[int(value)]), field)
        if field.kind == "date":
            value = on_the_clock(value, zone_of(field.contract))
            return f"{WEEKDAYS[int(value // DAY + 3) % 7][:3]} {date_words(value)}"
        if field.may_be_code and _LONG <= abs(value) <= 2**53:
            return f"{value:.0f}"
        if field.name in self._coded:
            return f"{value:.15g}"
        rough = j >= self._players.n_columns or field.kind == "duration"
        digits = _ROUGH_DIGITS if rough else _DIGITS
        return value_words(field, value, digits, is_duration=j in schema.history_durations)

    def _telling_input(self, row: int, player: int, code: int, contribution: float) -> int:
        """Pick the history feature that matters most, both when added alone and when left out."""
        assert self._mixtures is not None
        inputs = np.flatnonzero(self._players.of_input == player)
        alone = inputs[:, None] == np.arange(self._table.n_columns)
        rows = np.full(2 * len(inputs), row)
        scores = self._mixtures.of_mixtures(rows, np.vstack([alone, ~alone]))[:, code]
        effects = np.copysign(1, contribution) * np.subtract(*np.split(scores, 2))
        return int(inputs[np.where(self._mixtures.differs[row, inputs], effects, -np.inf).argmax()])


def _quoted(text: str, field: Field) -> str:
    plain = text.isprintable() and len(text) <= 40 and not field.has_words
    return text if plain else shown(text)
