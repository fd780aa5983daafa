"""The second half of a fit: from held-out scores to a `Model`, with its rule and its summary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.progress import Progress
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.rules import threshold_of
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.impact import Impact
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.odds import stated_prior
from steelyard._evaluation.stats.threshold_counts import COUNT_STEPS, ThresholdCounts
from steelyard._evaluation.validation.cross_calibration import cross_calibrated
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.column_roles import ColumnRole
from steelyard._features.preparing import Prepared
from steelyard._features.table_encoding import Encoder
from steelyard._model.check.baseline import learn_histograms
from steelyard._model.check.histograms import AnyHistogram, count_scores
from steelyard._model.check.scores import recent_score_counts
from steelyard._model.model import Model, renumbered, rule_for, rule_inputs
from steelyard._model.parameters import Parameter
from steelyard._model.sources import ScoreSource
from steelyard._model.summary import CandidateResult, Summary
from steelyard._training.held_out_impact import held_out_impact, rows_per_day
from steelyard._training.quality_warnings import quality_warnings
from steelyard._training.recipes.recipe import Recipe
from steelyard.exceptions import Notice

MOST_ROWS_OF_A_CLASS = 150_000
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Job:
    """The settings of one fit."""

    goal: Goal
    candidates: list[Recipe]
    prevalence: Any
    holdout: str | float
    deadline: float | None
    n_jobs: int | None
    seed: int
    parameters: tuple[Parameter, ...]
    class_names: list[str]


@dataclass(frozen=True)
class LearnedSource:
    """A calibrated score source, and its probabilities of rows that it was not fitted on."""

    source: ScoreSource
    calibrator: Calibrator
    held_out: OutOfFoldScores
    set_aside: bool  # Whether the source itself scored those rows, and not the models of folds.
    periods: Indices | None  # For each training row, the forward fold that tested it.
    scheme: Any
    n_folds: int
    candidates: tuple[CandidateResult, ...]
    explanation: str
    columns: tuple[ColumnRole, ...]
    usual_values: tuple[float | None, ...]
    encoder: Encoder  # Its features say what to watch for drift in each column.
    notices: tuple[Notice, ...] = ()  # About the source itself.
    odds_factors: Floats | None = None  # From the calibrator's class shares to the rows'.
    # If the calibrator was fitted on the held-out rows: their probabilities by those of folds.
    cross_fitted: OutOfFoldScores | None = None
    is_stacked: bool = False  # Whether a blend's weights and calibration were fitted on `held_out`.


class Fit(NamedTuple):
    model: Model
    held_out: OutOfFoldScores | None  # None if the folds left no gap, so that they would mislead.
    notices: list[Notice | str]  # These are in the summary, and the progress reporter has had them.


def finish_model(
    prepared: Prepared,
    job: Job,
    learned: LearnedSource,
    rng: np.random.RandomState,
    progress: Progress,
    notices: Sequence[Notice | str],
) -> Fit:
    """Set the rule on the held-out scores, measure it, and record what later checks will need."""
    problem, schema, goal, names = prepared.problem, prepared.schema, job.goal, job.class_names
    assert schema is not None
    positive, (prior, factors) = problem.positive, deployment_prior(problem, job)
    held, known = _new_and_known(_in_deployment(learned.held_out, factors), problem)
    goal = paced(goal, prepared, held.rows)
    inputs = rule_inputs(goal, prior, positive, held, unseen=learned.set_aside)
    named_costs = isinstance(goal, Costs) and not any(
        isinstance(cost, tuple) for cost in goal._given.values()
    )
    costs = prepared.given.take(held.rows) if named_costs else None
    beside = None
    if known is not None:
        beside = rule_inputs(goal, prior, positive, known, unseen=learned.set_aside)
    rule, status = rule_for(goal, inputs, costs, beside)
    of_known = None
    if known is not None:
        own_costs = prepared.given.take(known.rows) if named_costs else None
        figures = evaluate(Scored.held_out(known).decided(goal, rule, own_costs), goal, positive)
        of_known = figures.metrics | {name: own.value for name, own in figures.measures.items()}
    distinct = held.without_copies()
    periods = None if learned.periods is None else learned.periods[distinct.rows]
    faults = list(
        quality_warnings(distinct, periods, problem.judged, names, status, unseen=learned.set_aside)
    )
    faults = [*learned.notices, *(faults if prepared.split.keeps_gap else [])]
    for fault in faults:
        progress.warn(fault)
    notices = [*notices, *faults]

    found = of_calibration = evaluate(Scored.held_out(held), goal, positive)
    if learned.cross_fitted is not None:
        unseen = _new_and_known(_in_deployment(learned.cross_fitted, factors), problem)[0]
        of_calibration = evaluate(Scored.held_out(unseen), None, positive)
    impact = Impact()
    if named_costs or not isinstance(goal, Costs):  # Arrays of costs are for other rows.
        decided = Scored.held_out(held).decided(goal, rule, costs)
        impact = held_out_impact(prepared, held.rows, decided, goal)
    unseen_line = of_calibration
    if learned.is_stacked:
        unseen_line = evaluate(Scored.held_out(cross_calibrated(held, job.seed)), None, positive)
    summary = Summary(
        explanation=learned.explanation,
        candidates=learned.candidates,
        metrics=found.metrics
        | {k: v for k, v in of_calibration.metrics.items() if k == "log_loss"},
        goal=status,
        threshold=threshold_of(rule),
        classes=dict(zip(names, problem.class_sizes.values(), strict=True)),
        positive=None if positive is None else names[positive],
        prevalence=dict(zip(names, prior.tolist(), strict=True)),
        scheme=learned.scheme,
        folds=learned.n_folds,
        rows_set_aside=len(learned.held_out.rows) if learned.set_aside else 0,
        calibration_methods=tuple(curve.method for curve in learned.calibrator.curves),
        calibration=of_calibration.calibration,
        curve=_curve(inputs.counts),
        warnings=tuple(map(progress.worded, notices)),
        seed=job.seed,
        columns=learned.columns,
        split=prepared.split,
        known_values=of_known,
        performance=found.ranking | unseen_line.calibration_figures or None,
        decision_curve=found.decision_curve,
        impact=impact,
    ).reportable()
    histograms = _histograms(prepared, learned.encoder, factors, rng)
    usual = known or held  # Like the columns' histograms, the scores' one is of known values.
    model = Model(
        classes=tuple(problem.labels.classes.tolist()),
        positive=positive,
        schema=schema.watching(()),
        source=learned.source,
        calibrator=learned.calibrator,
        odds_factors=factors if learned.odds_factors is None else factors * learned.odds_factors,
        prior=prior,
        goal=goal,  # type: ignore[arg-type]
        rule=rule,
        threshold_counts=None if inputs.counts is None else inputs.counts.compact(COUNT_STEPS),
        histograms=renumbered(histograms, schema.features, schema.watching().features)
        if schema.watched
        else histograms,
        score_counts=count_scores(usual.scores, prior, usual.weights),
        summary=summary,
        usual_values=learned.usual_values,
        parameters=job.parameters,
    )
    recent = recent_score_counts(model, problem, held, job.n_jobs)
    return Fit(
        replace(model, recent_score_counts=recent),
        held if prepared.split.keeps_gap else None,
        notices,
    )


def paced(goal: Goal, prepared: Prepared, rows: Indices | slice) -> Goal:
    """Return the goal for the number of rows that arrive in a day, which a daily budget needs."""
    pace = rows_per_day(prepared, rows)
    return goal._at_pace(pace.mean if pace else None)


def _new_and_known(
    held: OutOfFoldScores, problem: Problem
) -> tuple[OutOfFoldScores, OutOfFoldScores | None]:
    """Return the scores to report, and those of a unit's known values if they are judged apart."""
    if problem.is_new is None:
        return held, None
    is_new = problem.is_new[held.rows]
    return held.take(np.flatnonzero(is_new)), held.take(np.flatnonzero(~is_new))


def deployment_prior(problem: Problem, job: Job) -> tuple[Array, Array]:
    """Return the class shares in use, and the factors that take the training odds to them."""
    classes, in_training = problem.labels.classes.tolist(), problem.prior()
    prior = stated_prior(job.prevalence, in_training, classes, problem.positive)
    return prior, np.ones(len(prior)) if job.prevalence is None else ratio(prior, in_training)


def _weights(problem: Problem, rows: Indices) -> Floats:
    weights = problem.weights_of(rows)
    return np.ones(len(rows)) if weights is None else weights


def _in_deployment(held: OutOfFoldScores, factors: Floats) -> OutOfFoldScores:
    # Restore the table's order: folds list tied rows by class, which would flatter a budget.
    return held.take(np.argsort(held.rows)).rescaled(factors)


def _histograms(
    prepared: Prepared, encoder: Encoder, odds: Floats, rng: np.random.RandomState
) -> tuple[AnyHistogram, ...]:
    """Learn the drift check's histograms, with rows weighted to the class shares in use."""
    problem = prepared.problem
    rows = rng.permutation(len(problem.labels))[:MOST_ROWS_OF_A_CLASS]
    weights = odds[problem.labels.codes[rows]] * _weights(problem, rows)
    return learn_histograms(prepared, encoder, rows, weights)


def _curve(counts: ThresholdCounts | None) -> tuple[dict[str, float], ...]:
    if counts is None:
        return ()
    confusion, flagged = counts.curve.confusion, counts.tp + counts.fp
    columns = {
        "threshold": counts.thresholds,
        "recall": confusion.recall,
        "precision": confusion.precision,
        "false_alarm_rate": 1 - confusion.specificity,
        "alert_rate": flagged / flagged[-1],
    }
    # Take even steps along the ROC curve.
    length = columns["recall"] + columns["false_alarm_rate"]
    cuts = np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)).clip(
        1, len(length) - 1
    )
    return tuple({name: float(v[cut]) for name, v in columns.items()} for cut in np.unique(cuts))
