"""The fitted model: everything that scoring needs, and exactly what a model file holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.tables import Table, as_table
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import (
    BestMeasure,
    BestRate,
    FBeta,
    Goal,
    Prior,
    RuleInputs,
)
from steelyard._evaluation.decisions.optimism import cross_fitted_decisions, without_optimism
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix, measure
from steelyard._evaluation.decisions.promises import (
    Budget,
    MinPrecision,
    MinRecall,
    Promise,
)
from steelyard._evaluation.decisions.rules import (
    DecisionRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
    threshold_of,
)
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.impact import Impact
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._evaluation.stats.odds import rescale
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.row_values import NEW_CLASS
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import Encoder
from steelyard._model.check.histograms import AnyHistogram
from steelyard._model.parameters import Parameter
from steelyard._model.sources import Blend, ScoreSource
from steelyard._model.summary import GoalStatus, Summary
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

MAX_CLASSES = 200


@dataclass(frozen=True)
class FileOrigin:
    """What the command line needs to read a newer file as it read the first."""

    target: str | None = None
    weight: str | None = None
    conventions: tuple[str, ...] = ()  # Decimal marks and orders of dates.
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A schema reads rows, a source scores them, a calibrator gives probabilities, a rule decides.

    The other fields are what checks, explanations and later goals need to know of the fit.
    """

    classes: tuple[str | int | float | bool, ...]
    positive: int | None
    schema: Schema
    source: ScoreSource
    calibrator: Calibrator
    odds_factors: NDArray[np.float64]  # From the calibrator's class shares to `prior`.
    prior: NDArray[np.float64]
    goal: Prior | BestRate | FBeta | Costs | MinRecall | MinPrecision | Budget
    rule: DecisionRule
    threshold_counts: ThresholdCounts | None
    histograms: tuple[AnyHistogram, ...]  # Numbered by the inputs, watched columns included.
    score_counts: NDArray[np.float64]
    summary: Summary
    usual_values: tuple[float | None, ...]  # The reference row of the explanations.
    origin: FileOrigin = field(default_factory=FileOrigin)
    parameters: tuple[Parameter, ...] = ()
    recent_score_counts: tuple[NDArray[np.float64], ...] = ()  # Of the latest training rows.

    @property
    def blend(self) -> Blend:
        """The score source, for code that reads its encoder and members. Others are refused."""
        if not isinstance(self.source, Blend):
            raise DataError(
                f"This model only calibrates {self.source.subject}. It does not know how they are "
                "made, so it can give no reasons, explanation, interval or export.",
                code="own_scores",
                remedy="Get those from the model that made the scores, or fit one on the columns.",
            )
        return self.source

    @property
    def has_own_scores(self) -> bool:
        """Whether the scores are the user's own, and not those of a blend."""
        return not isinstance(self.source, Blend)

    @property
    def is_readable(self) -> bool:
        """Whether it is a scorecard or an equation."""
        return isinstance(self.source, Blend) and self.source.is_readable

    @cached_property
    def checked_histograms(self) -> tuple[AnyHistogram, ...]:
        """The histograms of the columns that the schema now reads, numbered by its inputs."""
        if not self.schema.watched:
            return self.histograms
        return renumbered(self.histograms, self.schema.watching().features, self.schema.features)

    @property
    def encoder(self) -> Encoder:
        return self.blend.encoder

    @property
    def labels(self) -> Array:
        return np.array(self.classes)

    @property
    def names(self) -> list[str]:
        """The classes as text, spelled as in the training file."""
        return list(self.summary.classes)

    @cached_property
    def class_keys(self) -> list[str]:
        """The names under which each of many classes has its own probability in an output."""
        names = self.names
        return [f"probability_{name}" for name in names] if len(names) > 2 else []

    @cached_property
    def reference(self) -> Floats:
        return np.array(self.usual_values, dtype=np.float64)

    @property
    def judged(self) -> list[int]:
        return list(range(len(self.classes))) if self.positive is None else [self.positive]

    @property
    def commonest_other(self) -> int:
        """The commonest negative class, which stands for all of them."""
        sizes = list(self.summary.classes.values())
        return max((c for c in range(len(sizes)) if c != self.positive), key=sizes.__getitem__)

    def own_codes(self, codes: Indices) -> Indices:
        """Recode an unseen class as a negative one, or as unlabelled if no class is positive."""
        return np.where(
            codes == NEW_CLASS, -1 if self.positive is None else self.commonest_other, codes
        )

    def probabilities(self, inputs: Table, n_jobs: int | None) -> Floats:
        """Return the probabilities of rows that the schema has read."""
        return self.calibrated(self.source.margins(inputs, n_jobs))

    def calibrated(self, margins: Floats) -> Floats:
        return rescale(self.calibrator.probabilities(margins), self.odds_factors)

    def held_out(self, held: OutOfFoldScores, X: Any = None) -> Scored:
        """Decide the held-out rows of the fit. `X` is the training table, which may hold costs."""
        costs = None if X is None else as_table(X).take(held.rows)
        return Scored.held_out(held).decided(self.goal, self.rule, costs)

    def require_rule_for_parts(self, reader: str) -> None:
        """Refuse a rule that must see every row at once, for a `reader` that never does."""
        if isinstance(rule := self.rule, TopKRule):
            raise InvalidParameterError(
                f"An exact budget needs all the rows at once, which {reader} does not have.",
                code="exact_budget",
                remedy=Remedy(
                    f"Use Budget({rule.share:g}), or call predict.",
                    f"Give --goal budget={rule.share:g}, or call predict in Python.",
                ),
            )

    def with_goal(self, goal: Goal, held_out: OutOfFoldScores | None) -> Model:
        """Return the model with a rule for another goal."""
        unseen, pace = self.summary.rows_set_aside > 0, self.summary.impact.rows_per_day
        goal = goal._at_pace(pace.mean if pace else None)
        inputs = RuleInputs(self.prior, self.positive, None, self.threshold_counts, unseen)
        if held_out is not None:
            inputs = rule_inputs(goal, self.prior, self.positive, held_out, unseen=unseen)
        if isinstance(goal, Promise):
            scheme, split = self.summary.scheme, self.summary.split
            split.require_gap(f"The model cannot promise {goal}")
            if split.unit:
                raise DataError(
                    f"The model cannot promise {goal} for both new and known values of "
                    f"{split.unit!r}: it keeps the held-out scores of new ones only.",
                    code="promise_needs_holdout",
                    remedy="Fit again with this goal.",
                )
            goal._require_evidence(inputs, grouped=scheme == "grouped", timed=scheme == "time")
        rule, status = rule_for(goal, inputs, None)
        impact = self._impact_of(goal, status)
        summary = replace(self.summary, goal=status, threshold=threshold_of(rule), impact=impact)
        known = summary.known_values and {
            name: summary.known_values[name] for name in summary.metrics
        }
        summary = replace(summary, known_values=known).reportable()
        return replace(self, goal=goal, rule=rule, summary=summary)  # type: ignore[arg-type]

    def _impact_of(self, goal: Goal, status: GoalStatus) -> Impact:
        """Return the held-out figures in the user's units, for the rule of another goal."""
        if (counts := self.threshold_counts) is None or self.positive is None:
            return self.summary.impact
        weights, idle_cost = np.array([counts.tp[-1], counts.fp[-1]]), None
        if isinstance(goal, Costs) and not goal._per_row:
            matrix, other = (
                goal._cost_matrix(len(self.classes), self.positive),
                self.commonest_other,
            )
            idle_cost = float(np.average(matrix[[self.positive, other], other], weights=weights))
        return self.summary.impact.under_new_rule(status.measures, idle_cost, float(weights.sum()))


def renumbered(
    histograms: Iterable[AnyHistogram], old: list[int], new: list[int]
) -> tuple[AnyHistogram, ...]:
    """Number histograms by their fields' places in `new`, and leave out those that it lacks."""
    places = {j: place for place, j in enumerate(new)}
    return tuple(
        replace(each, column=places[old[each.column]])
        for each in histograms
        if old[each.column] in places
    )


def rule_inputs(
    goal: Goal, prior: Floats, positive: int | None, held_out: OutOfFoldScores, *, unseen: bool
) -> RuleInputs:
    """Gather what a rule is chosen from. A recall or precision guarantee ignores duplicate rows."""
    evidence = held_out.without_copies() if isinstance(goal, Promise) else held_out
    return RuleInputs.gather(prior, positive, evidence, unseen=unseen)


def target_of(goal: Goal) -> float | None:
    if isinstance(goal, Promise):
        return float(goal._least)
    return goal._share if isinstance(goal, Budget) else None


def rule_for(
    goal: Goal, inputs: RuleInputs, X: Any, also: RuleInputs | None = None
) -> tuple[DecisionRule, GoalStatus]:
    """Return the goal's rule, and what the held-out rows say that it will do to new ones.

    `X` holds the costs of those rows, if it is at hand. A promise or a budget must `also` hold on
    any other rows that are given, so it takes the stricter of the two rules.
    """
    rule = goal._rule(inputs)
    if also is not None and goal._needs_holdout:
        stricter = min if isinstance(goal, MinRecall) else max
        rule = stricter(rule, goal._rule(also), key=lambda own: threshold_of(own) or 0.0)
    measures, name = _measures(goal, rule, inputs, X), goal._measure_name
    notes = tuple(goal._notes(inputs)) if isinstance(goal, Promise) else ()
    status: Any = "met" if name in measures else "unknown"
    return rule, GoalStatus(str(goal), name, target_of(goal), measures, status, notes)


def _measures(goal: Goal, rule: DecisionRule, inputs: RuleInputs, X: Any) -> dict[str, Estimate]:
    held, counts = inputs.held_out, inputs.counts
    if isinstance(goal, BestMeasure) and held is not None and inputs.positive is None:
        decisions = cross_fitted_decisions(held, goal._measure)
        return evaluate(replace(Scored.held_out(held), decisions=decisions), goal, None).measures
    lacks_costs = isinstance(goal, Costs) and goal._per_row and X is None
    if held is not None and not lacks_costs and not isinstance(goal, BestMeasure):
        scored = Scored.held_out(held).decided(goal, rule, X)
        return evaluate(scored, goal, inputs.positive).measures
    if counts is None or not isinstance(rule, ThresholdRule | TieSplittingRule | TopKRule):
        return {}
    cells = ConfusionMatrix.under(rule, counts)
    cut = np.searchsorted((counts.tp + counts.fp)[:-1], cells.weights[:, 1].sum())
    design = counts.design_at(cut)
    if isinstance(goal, BestMeasure):
        cells = without_optimism(cells, counts, goal._measure)
    if inputs.positive == 0 and len(inputs.prior) == 2:  # As a cost matrix orders them.
        flipped = ConfusionMatrix(cells.weights[::-1, ::-1], cells.squares[::-1, ::-1])
        return measure(goal, flipped, 0, design)
    return measure(goal, cells, 1, design)
