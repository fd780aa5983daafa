"""Scores rows in which some inputs keep their values, and the others have the reference row's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables import Table, TypedTable
from steelyard._evaluation.stats.odds import log_odds_against_rest
from steelyard._features.reference import constant_column
from steelyard._features.table_encoding import Encoder, Feature
from steelyard._features.text_encoder import TextEncoder
from steelyard._model.model import Model


@dataclass(frozen=True, eq=False)
class _Cross:
    """A feature of several inputs, encoded for each subset of them that keeps its values."""

    inputs: list[int]
    place: slice
    encoded: Floats  # (row, subset as bits, output)

    @property
    def bits(self) -> Indices:
        return 1 << np.arange(len(self.inputs))


class Mixtures:
    """Scores coalitions: each row is encoded once, then mixed with the reference by feature."""

    def __init__(self, model: Model, table: Table, n_jobs: int | None) -> None:
        self._model, self._n_jobs = model, n_jobs
        usual, self._own = reference_rows(model, table), model.encoder.encode(table)
        self._usual = model.encoder.encode(usual.take(np.arange(1)))[0]
        self._input_of, self._crosses = np.zeros(model.encoder.width, np.intp), list[_Cross]()
        self.differs: Mask = np.zeros((table.n_rows, table.n_columns), dtype=bool)
        place = slice(0, 0)
        for feature in model.encoder.features:
            place, j = slice(place.stop, place.stop + len(feature.suffixes)), feature.columns[0]
            self._input_of[place] = j
            if isinstance(feature, TextEncoder) and np.isnan(model.reference[j]):
                self._usual[place] = 0  # A text of the usual length that says nothing either way.
            if len(feature.columns) == 1:
                self.differs[:, j] |= (self._own[:, place] != self._usual[place]).any(axis=1)
                continue
            cross = _Cross(list(feature.columns), place, _subsets(feature, table, usual))
            self._crosses.append(cross)
            for j, bit in zip(cross.inputs, cross.bits, strict=True):
                flipped = cross.encoded[:, np.arange(cross.encoded.shape[1]) ^ bit]
                self.differs[:, j] |= (cross.encoded != flipped).any(axis=(1, 2))

    def of_reference(self) -> Floats:
        """Return the reference row's log-odds of each class against the rest."""
        return self._log_odds(self._usual[None])[0]

    def of_rows(self) -> Floats:
        return self._log_odds(self._own)

    def of_mixtures(self, rows: Indices, kept: Mask) -> Floats:
        """Score `rows` with only the `kept` (mixture, input) values."""
        X = np.where(kept[:, self._input_of], self._own[rows], self._usual)
        for cross in self._crosses:
            X[:, cross.place] = cross.encoded[rows, kept[:, cross.inputs] @ cross.bits]
        return self._log_odds(X)

    def _log_odds(self, X: Floats) -> Floats:
        margins = self._model.blend.margins_of_encoded(X, self._n_jobs)
        return log_odds_against_rest(self._model.calibrated(margins))


def reference_rows(model: Model, table: Table) -> TypedTable:
    """The reference row, once for each row of `table`."""
    usual = enumerate(zip(model.schema.inputs, model.reference.tolist(), strict=True))
    columns = [constant_column(field, value, table.column(j)) for j, (field, value) in usual]
    return TypedTable(columns, table.names)


def _subsets(feature: Feature, table: Table, usual: Table) -> Floats:
    encoded, columns = [], [table.column(j) for j in range(table.n_columns)]
    for subset in range(2 ** len(feature.columns)):
        for bit, j in enumerate(feature.columns):
            columns[j] = (table if subset >> bit & 1 else usual).column(j)
        encoded.append(Encoder((feature,)).encode(TypedTable(list(columns), None)))
    return np.stack(encoded, axis=1)
