"""All that a fitted classifier is. A model file holds exactly this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.tables import Table, as_table
from steelyard._evaluation.decisions.costs import Costs, decide
from steelyard._evaluation.decisions.goals import BestRate, FBeta, Goal, Prior, RuleInputs
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix, measure, measure_rows
from steelyard._evaluation.decisions.promises import (
    Budget,
    MinPrecision,
    MinRecall,
    Promise,
    caveats,
)
from steelyard._evaluation.decisions.rules import (
    DecisionRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.decisions.tie_breaking import Cells, TieBreaker
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._evaluation.stats.odds import rescale
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.row_values import NEW_CLASS
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import Encoder
from steelyard._io.cells.spellings import name_key
from steelyard._model.arrays import Blend
from steelyard._model.check.histograms import AnyHistogram
from steelyard._model.summary import GoalStatus, Summary

MAX_CLASSES = 200
_BLOCK_CELLS = 2**23
_VOID = "Drift, or rows that depend on each other, void the promise."


@dataclass(frozen=True)
class FileOrigin:
    """What the command line needs to read a newer file as it read the first."""

    target: str | None = None
    weight: str | None = None
    conventions: tuple[str, ...] = ()  # Decimal marks and orders of dates.


@dataclass(frozen=True, eq=False)
class Model:
    classes: tuple[str | int | float | bool, ...]
    positive: int | None
    schema: Schema
    encoder: Encoder
    blend: Blend
    odds_factors: NDArray[np.float64]  # From the training rows' class shares to `prior`.
    prior: NDArray[np.float64]
    goal: Prior | BestRate | FBeta | Costs | MinRecall | MinPrecision | Budget
    rule: DecisionRule
    threshold_counts: ThresholdCounts | None
    histograms: tuple[AnyHistogram, ...]
    score_counts: NDArray[np.float64]
    summary: Summary
    usual_values: tuple[float | None, ...]  # The reference row of the explanations.
    origin: FileOrigin = field(default_factory=FileOrigin)

    @property
    def labels(self) -> Array:
        return np.array(self.classes)

    @property
    def names(self) -> list[str]:
        """The classes as text, spelled as in the training file."""
        return list(self.summary.classes)

    @cached_property
    def reference(self) -> Floats:
        return np.array(self.usual_values, dtype=np.float64)

    @property
    def judged(self) -> list[int]:
        return list(range(len(self.classes))) if self.positive is None else [self.positive]

    @property
    def commonest_other(self) -> int:
        """The class that stands for the rest, beside the positive one."""
        sizes = list(self.summary.classes.values())
        return max((c for c in range(len(sizes)) if c != self.positive), key=sizes.__getitem__)

    def own_codes(self, codes: Indices) -> Indices:
        """A new class is one of the rest; among many classes, its rows are left without a label."""
        return np.where(
            codes == NEW_CLASS, -1 if self.positive is None else self.commonest_other, codes
        )

    def probabilities(self, columns: Table, n_jobs: int | None) -> Floats:
        return rescale(score(self.encoder, self.blend, columns, n_jobs), self.odds_factors)

    def decisions(
        self, probabilities: Floats, X: Any, cells_of: Callable[[int], Cells]
    ) -> tuple[Indices, list[str]]:
        """Of all the rows of one call, with any warnings. `cells_of` gives a whole row."""
        start, remarks = self._tie_breaker.start(self.rule, probabilities, cells_of)
        return decide(self.goal, self.rule, probabilities, X, start), remarks

    @cached_property
    def _tie_breaker(self) -> TieBreaker:
        read = ((j, self.schema.fields[j]) for j in self.schema.features)
        return TieBreaker({name_key(f.name or str(j)): f.role == "category" for j, f in read})

    def with_goal(self, goal: Goal, held_out: OutOfFoldScores | None, X: Any = None) -> Model:
        unseen = self.summary.rows_set_aside > 0
        inputs = RuleInputs(self.prior, self.positive, None, self.threshold_counts, unseen)
        if held_out is not None:
            held = held_out.without_copies() if isinstance(goal, Promise) else held_out
            inputs = RuleInputs.gather(self.prior, self.positive, held, unseen=unseen)
        rule, status = rule_for(goal, inputs, X, grouped=self.summary.scheme == "grouped")
        summary = replace(self.summary, goal=status, threshold=threshold_of(rule))
        return replace(self, goal=goal, rule=rule, summary=summary)  # type: ignore[arg-type]


def score(encoder: Encoder, blend: Blend, columns: Table, n_jobs: int | None) -> Floats:
    """A block at a time, so that the encoded rows never fill the memory."""
    size, rows = max(1, _BLOCK_CELLS // encoder.width), np.arange(columns.n_rows)
    if len(rows) <= size:
        return blend.probabilities(encoder.encode(columns), n_jobs)
    blocks = (as_table(columns.take(rows[at : at + size])) for at in rows[::size])
    return np.concatenate([blend.probabilities(encoder.encode(part), n_jobs) for part in blocks])


def threshold_of(rule: DecisionRule) -> float | None:
    return rule.threshold if isinstance(rule, ThresholdRule | TieSplittingRule) else None


def target_of(goal: Goal) -> float | None:
    if isinstance(goal, Promise):
        return float(goal._least)
    return float(goal.share) if isinstance(goal, Budget) else None


def rule_for(
    goal: Goal, inputs: RuleInputs, X: Any, *, grouped: bool
) -> tuple[DecisionRule, GoalStatus]:
    """The rule, and what it does to the held-out rows. `X` holds their costs, if it is at hand."""
    rule, measures = goal._rule(inputs), dict[str, Estimate]()
    per_row = isinstance(goal, Costs) and goal._per_row
    if inputs.held_out is not None and (X is not None or not per_row):
        held = inputs.held_out
        decided = decide(goal, rule, inputs.held_out.scores, X)
        shape: dict[str, Any] = {"n_classes": len(inputs.prior), "positive": inputs.positive}
        measures = measure_rows(goal, held.codes, decided, held.weights, **shape, X=X)
    elif inputs.counts is not None and isinstance(
        rule, ThresholdRule | TieSplittingRule | TopKRule
    ):
        cells = ConfusionMatrix.under(rule, inputs.counts)
        if inputs.positive == 0 and len(inputs.prior) == 2:  # As a cost matrix orders them.
            measures = measure(
                goal, ConfusionMatrix(cells.weights[::-1, ::-1], cells.squares[::-1, ::-1]), 0
            )
        else:
            measures = measure(goal, cells, 1)
    notes = [_VOID, *caveats(goal, inputs, grouped=grouped)] if isinstance(goal, Promise) else []
    name = goal._measure_name
    status: Any = "met" if name in measures else "unknown"
    return rule, GoalStatus(str(goal), name, target_of(goal), measures, status, tuple(notes))
