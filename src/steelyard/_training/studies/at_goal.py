"""What each treatment achieves under a goal, with a rule learned inside each fold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.costs import Costs, cost_per_row
from steelyard._evaluation.decisions.goals import GOAL, Goal, RuleInputs, as_goal
from steelyard._evaluation.decisions.promises import Budget, MinPrecision, MinRecall, Promise
from steelyard._evaluation.decisions.rules import ThresholdRule
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.calibration_curves import Calibrator, floor_for, margins_of
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.studies.results import Result, intervals
from steelyard._training.studies.running import FoldScores
from steelyard.exceptions import DataError

# A goal that fixes one metric is judged by another: (its name in a study, the metric).
_JUDGED_BY = {
    Costs: ("cost", "cost"),
    MinRecall: ("precision_at_recall", "precision"),
    MinPrecision: ("recall_at_precision", "recall"),
    Budget: ("recall_in_budget", "recall"),
}


@dataclass(frozen=True)
class StudyGoal:
    goal: Goal
    costs: dict[str, Floats]  # Of every row of the problem, if they differ by row.

    @classmethod
    def read(cls, goal: Any, problem: Problem, rows_per_day: float | None) -> StudyGoal:
        GOAL.check("goal", goal, "compare")
        goal, costs = as_goal(goal)._at_pace(rows_per_day), {}
        goal._require_positive(problem.positive, problem.labels.n_classes)
        if isinstance(goal, Costs) and goal._per_row:
            for name, cost in goal._given.items():
                if isinstance(cost, tuple) and problem.kept is not None:
                    costs[name] = cost_per_row(cost, None, len(problem.kept))[problem.kept]
                else:
                    costs[name] = cost_per_row(cost, problem.table, len(problem.labels))
        return cls(goal, costs)

    @property
    def metric(self) -> str | None:
        """The metric on which the verdict rests, or None if it rests on the ranking."""
        return _JUDGED_BY.get(type(self.goal), (None,))[0]

    def added_to(
        self, result: Result, problem: Problem, folds: list[FoldScores], overlap: float
    ) -> Result:
        outcomes = [self._measure(problem, fold) for fold in folds]
        by_fold = {name: np.array([f[name] for f, _ in outcomes]) for name in outcomes[0][0]}
        own = {}
        if judged := _JUDGED_BY.get(type(self.goal)):
            own = {judged[0]: by_fold[judged[1]]}
        notes = result.notes
        if failures := sum(not found for _, found in outcomes):
            instead = "every row" if isinstance(self.goal, MinRecall) else "no row"
            notes += (
                f"In {failures} of {len(folds)} folds the training rows could not support "
                f"{self.goal}, so {instead} was flagged.",
            )
        goal = intervals(by_fold | own, overlap)
        return replace(result, goal=goal, by_fold=result.by_fold | own, notes=notes)

    def _for(self, rows: Indices) -> Goal:
        return (
            Costs(**{n: cost[rows] for n, cost in self.costs.items()}) if self.costs else self.goal
        )

    def _measure(self, problem: Problem, fold: FoldScores) -> tuple[dict[str, float], bool]:
        """Return the metrics on the test rows, and whether any rule met the goal."""
        positive, test = problem.positive, fold.test
        if fold.tuning is None or len(np.unique(fold.tuning.codes)) < 2:
            raise DataError(
                "A fold has too few rare rows to learn a rule for the goal from. Use fewer folds, "
                "or leave out the goal."
            )
        # A rebalanced score is no probability, and costs and priors need one.
        floor = floor_for(fold.tuning.scores)
        margins = [margins_of(scored.scores, floor) for scored in (fold.tuning, test)]
        calibrator = Calibrator.learn(margins[0], fold.tuning.codes, fold.tuning.weights)
        known, scores = map(calibrator.probabilities, margins)
        tuning, prior = replace(fold.tuning, scores=known), problem.prior(fold.train)
        goal, found = self._for(test.rows), True
        try:
            rule = goal._rule(RuleInputs.gather(prior, positive, tuning, unseen=False))
        except DataError:
            assert isinstance(goal, Promise)
            rule, found = (
                ThresholdRule(positive or 0, -1.0 if isinstance(goal, MinRecall) else 1.0),
                False,
            )
        scored = Scored.held_out(replace(test, scores=scores)).decided(goal, rule)
        figures = evaluate(scored, goal, positive).measures
        return {name: figure.value for name, figure in figures.items()}, found
