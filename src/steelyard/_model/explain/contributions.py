"""Split each row's log-odds into those of the reference row and a Shapley value per column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables import Table, as_table
from steelyard._features.schema import Schema
from steelyard._model.explain.mixtures import Mixtures
from steelyard._model.explain.shapley import MAX_ENUMERATED, shapley_values
from steelyard._model.model import Model

_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class FeatureGroups:
    """The players of the Shapley game: each input column, then each entity's history features."""

    names: list[str]
    of_input: Indices
    n_columns: int

    @classmethod
    def of(cls, schema: Schema) -> FeatureGroups:
        names, history = list(map(schema.name_of, schema.features)), schema.history
        of_input, n_columns = list(range(len(names))), len(names)
        if history is not None:
            names += [f"{schema.name_of(entity)} history" for entity in history.entities]
            entities = (entity for entity, _ in history.described(schema.fields))
            of_input += [n_columns + history.entities.index(entity) for entity in entities]
        return cls(names, np.array(of_input), n_columns)


@dataclass(frozen=True, eq=False)
class Contributions:
    """Shapley values for the log-odds of some classes, each against the rest."""

    values: Floats  # (row, player, class)
    base: Floats
    exact: Mask


def contributions(
    model: Model, table: Table, classes: list[int], n_jobs: int | None
) -> Contributions:
    """Compute the Shapley values of rows that the schema has read, a block at a time."""
    size = _BLOCK_CELLS // (max(2**MAX_ENUMERATED, 8 * table.n_columns) * len(classes))
    size, rows = max(1, min(size, _BLOCK_CELLS // model.encoder.width)), np.arange(table.n_rows)
    blocks = [
        _of_block(model, as_table(table.take(rows[at : at + size])), classes, n_jobs)
        for at in rows[::size]
    ]
    values, exact = zip(*((block.values, block.exact) for block in blocks), strict=True)
    return Contributions(np.concatenate(values), blocks[0].base, np.concatenate(exact))


def _of_block(model: Model, table: Table, classes: list[int], n_jobs: int | None) -> Contributions:
    mixtures, players = Mixtures(model, table, n_jobs), FeatureGroups.of(model.schema)
    active = np.zeros((table.n_rows, len(players.names)), dtype=bool)
    for differs, player in zip(mixtures.differs.T, players.of_input, strict=True):
        active[:, player] |= differs
    base, width = mixtures.of_reference()[classes], max(model.encoder.width, table.n_columns)
    values, exact = shapley_values(
        lambda rows, members: mixtures.of_mixtures(rows, members[:, players.of_input])[:, classes],
        active,
        base,
        mixtures.of_rows()[:, classes],
        additive=model.is_readable and len(model.classes) == 2,
        batch=max(1, _BLOCK_CELLS // (width + 4 * len(model.classes))),
    )
    return Contributions(values, base, exact)
