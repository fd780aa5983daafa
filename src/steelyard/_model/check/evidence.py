"""What a check needs of newer rows, in a form that adds up over the parts of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.evaluate import Totals
from steelyard._evaluation.scored import Scored
from steelyard._features.row_times import RowTimes
from steelyard._features.schema import Reading
from steelyard._model.check.breakdown import Breakdown, Slicing, without_young_labels
from steelyard._model.check.comparison import PairedTotals
from steelyard._model.check.drift import count_columns
from steelyard._model.check.histograms import sum_scores
from steelyard._model.check.labels import entity_keys, group_keys
from steelyard._model.check.scores import with_complete_history
from steelyard._model.model import Model


@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums over every row, and the scored rows themselves or a weighted sample of them."""

    totals: Totals
    mature: Totals  # Of the rows that are old enough to have a label.
    columns: tuple[Any, ...]  # Weights, by the bins of each of the model's histograms.
    # These four count only the rows whose history is complete.
    score_bins: Floats
    mature_score_bins: Floats
    labelled_score_bins: Floats
    alerts: Floats  # The weight of the flagged rows, that of all, and its sum of squares.
    scored: Scored
    entities: Indices  # Of the scored rows: (row, entity).
    groups: Indices  # Likewise, with one column or none.
    breakdown: Breakdown
    # The same rows as an older model scored them, in terms of this one's classes.
    old: Scored | None = None
    paired: PairedTotals | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        reading: Reading,
        scored: Scored,
        old: Scored | None,
        slicing: Slicing,
        times: RowTimes | None,
        groups: Any,
    ) -> Evidence:
        scored, is_young = without_young_labels(model, scored, times, slicing.as_of)
        weights = scored.row_weights
        if old is not None:
            old = replace(scored, probabilities=old.probabilities, decisions=old.decisions)
        counted = weights * with_complete_history(model, reading)
        flagged = counted[scored.row_decisions == model.positive]
        totals = mature = Totals.of(scored, model.goal, model.positive)
        bins = mature_bins = sum_scores(scored.probabilities, model.prior, counted)
        if is_young.any():
            mature = Totals.of(scored.take(~is_young), model.goal, model.positive)
            mature_bins = sum_scores(scored.probabilities, model.prior, counted * ~is_young)
        entities = entity_keys(model.schema, reading.events, len(scored))
        return cls(
            totals,
            mature,
            count_columns(model, reading, weights),
            bins,
            mature_bins,
            sum_scores(scored.probabilities, model.prior, counted * (scored.row_labels >= 0)),
            np.array([flagged.sum(), counted.sum(), counted @ counted]),
            scored,
            entities,
            group_keys(groups, len(scored)),
            Breakdown.of(model, scored, entities, slicing, times),
            old,
            None if old is None else PairedTotals.of(model, scored, old),
        )

    def sampled(self, rows: Indices, chances: Floats) -> Evidence:
        """Keep only `rows`, each weighted to stand for the rows that were not drawn."""
        weights = self.scored.row_weights[rows] / chances
        scored, old = (
            None if own is None else replace(own.take(rows), weights=weights)
            for own in (self.scored, self.old)
        )
        assert scored is not None
        kept = replace(self, entities=self.entities[rows], groups=self.groups[rows])
        return replace(kept, scored=scored, breakdown=self.breakdown.sampled(rows), old=old)

    def with_rows(self, **columns: Any) -> Evidence:
        """Replace columns of the scored rows, for both models alike."""
        old = None if self.old is None else replace(self.old, **columns)
        return replace(self, scored=replace(self.scored, **columns), old=old)

    @classmethod
    def joined(cls, parts: Sequence[Evidence]) -> Evidence:
        olds = [part.old for part in parts if part.old is not None]
        paired = [part.paired for part in parts if part.paired is not None]
        return cls(
            reduce(add, (part.totals for part in parts)),
            reduce(add, (part.mature for part in parts)),
            tuple(reduce(add, own) for own in zip(*(part.columns for part in parts), strict=True)),
            reduce(add, (part.score_bins for part in parts)),
            reduce(add, (part.mature_score_bins for part in parts)),
            reduce(add, (part.labelled_score_bins for part in parts)),
            reduce(add, (part.alerts for part in parts)),
            Scored.joined([part.scored for part in parts]),
            np.concatenate([part.entities for part in parts]),
            np.concatenate([part.groups for part in parts]),
            Breakdown.joined([part.breakdown for part in parts]),
            Scored.joined(olds) if olds else None,
            reduce(add, paired) if paired else None,
        )
