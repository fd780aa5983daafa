"""Fits a `Model` in two halves: get held-out scores, and then finish the model from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.tables import as_table
from steelyard._core.words import counted
from steelyard._evaluation.decisions.costs import Costs, cost_per_row
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.promises import Promise, holdout_share
from steelyard._evaluation.decisions.rules import threshold_of
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.impact import Impact
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.odds import stated_prior
from steelyard._evaluation.stats.threshold_counts import COUNT_STEPS, ThresholdCounts
from steelyard._evaluation.validation.cross_calibration import cross_calibrated
from steelyard._evaluation.validation.cross_fit import Fold, OutOfFoldScores
from steelyard._evaluation.validation.design import Design, make_design
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._evaluation.validation.splits import (
    Split,
    forward_gap,
    partition,
    set_aside,
    spread_of,
)
from steelyard._features.column_roles import ColumnRole, column_roles
from steelyard._features.preparing import Prepared
from steelyard._features.reference import learn_reference
from steelyard._features.table_encoding import Encoder
from steelyard._model.check.baseline import learn_histograms
from steelyard._model.check.histograms import AnyHistogram, count_scores
from steelyard._model.check.scores import recent_score_counts
from steelyard._model.model import Model, renumbered, rule_for, rule_inputs
from steelyard._model.parameters import Parameter
from steelyard._model.sources import ScoreSource
from steelyard._model.summary import CandidateResult, Summary
from steelyard._training.blending import Trained, choice_in_words, cross_fit_blend, train
from steelyard._training.held_out_impact import held_out_impact, rows_per_day
from steelyard._training.quality_warnings import quality_warnings, too_few_cases
from steelyard._training.recipes.recipe import EncodedTraining, Recipe
from steelyard.exceptions import DataError, Notice

MOST_ROWS_OF_A_CLASS = 150_000
_AMPLE_RARE, _FEW_RARE = 1000, 20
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


Learn = Callable[[Prepared, Job, np.random.RandomState], LearnedSource]


def fit_model(prepared: Prepared, job: Job, progress: Progress, learn: Learn | None = None) -> Fit:
    """Fit a blend, or have `learn` give the score source, and finish the model."""
    problem, rng = prepared.problem, np.random.RandomState(job.seed)
    # What is wrong with the goal or the prevalence is refused now, and not after the long work.
    _deployment_prior(problem, job)
    job.goal._require_positive(problem.positive, problem.labels.n_classes)
    if job.prevalence is not None:  # The rows are then a sample, and tell no day's real count.
        prepared = replace(prepared, dates=None)
    _paced(job.goal, prepared, slice(None))
    for name in job.goal._columns if isinstance(job.goal, Costs) else ():
        cost_per_row(name, prepared.given, problem.n_rows)
    notices: list[Notice | str] = [*prepared.warnings, *_scarcity(problem, job.class_names)]
    if isinstance(job.goal, Promise):
        prepared.split.require_gap(f"The model cannot promise {job.goal}")
    with prepared.split.explaining():
        if learn is None:
            learned = learn_blend(prepared, job, rng, progress, notices)
        else:
            learned = learn(prepared, job, rng)
            for notice in notices:
                progress.warn(notice)
        return finish_model(prepared, job, learned, rng, progress, notices)


def learn_blend(
    prepared: Prepared,
    job: Job,
    rng: np.random.RandomState,
    progress: Progress,
    notices: Sequence[Notice | str],
) -> LearnedSource:
    """Cross-fit and stack the candidates. The `notices` are shown once the folds prove possible."""
    problem, schema, labels = prepared.problem, prepared.schema, prepared.problem.labels
    assert schema is not None
    learning, aside = rows_to_learn_from(problem, job, rng)
    drawn = draw_each(labels.codes[learning], MOST_ROWS_OF_A_CLASS, rng)
    sample = with_unit = problem.take(learning).sample(drawn)
    if problem.is_new is not None:  # The blend is chosen for known values, which it learns from.
        sample = replace(sample, groups=None, is_new=None).with_records(sample.records)
    design = folds_for(sample, len(job.candidates), job.seed)
    for notice in notices:
        progress.warn(notice)

    _, factors = _deployment_prior(problem, job)
    trained = train(
        EncodedTraining.learn(sample, design.splits[0].seed, job.candidates[0].spec.encoder),
        [Fold(sample, split) for split in design.splits],
        job.candidates,
        odds_factors=factors,
        deadline=job.deadline,
        n_jobs=job.n_jobs,
        progress=progress,
    )
    blend, periods = trained.blend, None
    held = trained.out_of_fold
    on_folds = evaluate(Scored.held_out(held.rescaled(factors)), None, problem.positive).metrics
    if problem.is_new is not None and aside is None:
        held = _with_new_values(with_unit, trained, job)
    held = replace(held, rows=learning[drawn][held.rows])
    candidates = trained.candidates
    if not prepared.split.keeps_gap or forward_gap(sample) < sample.label_delay:
        unmeasured: dict[str, Any] = dict.fromkeys(("average_precision", "roc_auc", "log_loss"))
        on_folds, candidates = {}, tuple(replace(each, **unmeasured) for each in candidates)
    if aside is not None:
        margins = blend.margins(as_table(problem.table.take(aside)), job.n_jobs)
        held = OutOfFoldScores.of(problem, aside, trained.calibrator.probabilities(margins))
    elif sample.time is not None and problem.time is not None:
        starts = [sample.time[split.test].min() for split in design.splits]
        periods = np.searchsorted(starts, problem.time, side="right")
    return LearnedSource(
        source=blend,
        calibrator=trained.calibrator,
        held_out=held,
        set_aside=aside is not None,
        periods=periods,
        scheme=design.scheme if problem.is_new is None else "grouped",
        n_folds=design.n_folds,
        candidates=candidates,
        explanation=choice_in_words(candidates, on_folds, design.n_folds)
        + ("" if problem.is_new is None else " That is for known values.")
        + _thinning(sample.inclusion, job.class_names),
        columns=column_roles(schema, blend.encoder, sample.n_rows),
        usual_values=learn_reference(sample, blend.encoder),
        encoder=blend.encoder,
        is_stacked=aside is None,
        notices=tuple(too_few_cases(blend, trained.out_of_fold, sample, job.class_names)),
    )


def rows_to_learn_from(
    problem: Problem, job: Job, rng: np.random.RandomState
) -> tuple[Indices, Indices | None]:
    """Return the rows to learn from, and any that are set aside for the goal's rule."""
    if share := max(holdout_share(job.holdout, job.goal, side) for _, side in problem.sides()):
        split = set_aside(problem, share, rng)
        return split.train, split.test
    return np.arange(problem.n_rows), None


def _with_new_values(problem: Problem, trained: Trained, job: Job) -> OutOfFoldScores:
    """Score the rows that test new values again, by fits of the blend that lack their values."""
    (new, side), _ = problem.sides()
    rows, parts = np.arange(problem.n_rows), partition(side, np.arange(len(new)), 2, job.seed)
    folds = [Fold(problem, Split(np.delete(rows, new[p]), new[p], job.seed)) for p in parts]
    scores = trained.out_of_fold.scores[np.argsort(trained.out_of_fold.rows)]
    scores[new[np.concatenate(parts)]] = cross_fit_blend(trained, job.candidates, folds, job.n_jobs)
    return OutOfFoldScores.of(problem, rows, scores)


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
    positive, (prior, factors) = problem.positive, _deployment_prior(problem, job)
    held, known = _new_and_known(_in_deployment(learned.held_out, factors), problem)
    goal = _paced(goal, prepared, held.rows)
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


def _paced(goal: Goal, prepared: Prepared, rows: Indices | slice) -> Goal:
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


def _deployment_prior(problem: Problem, job: Job) -> tuple[Array, Array]:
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


def folds_for(problem: Problem, n_candidates: int, seed: int) -> Design:
    """Choose five folds, or three if there are several candidates and plenty of rare rows.

    There are fewer if a class is too small.
    """
    counts = problem.labels.counts
    for n_folds in range(3 if counts.min() >= _AMPLE_RARE and n_candidates > 1 else 5, 1, -1):
        try:
            return make_design(problem, n_folds, 1, seed, tune=False)
        except DataError:
            continue
    units = "rows" if problem.groups is None else "groups"
    need = f"at least 2 {units}" if problem.time is None else f"{units} at 3 or more times"
    code, spread = spread_of(problem)
    held = counted(spread, "sample" if problem.groups is None else "group")
    raise DataError(
        f"Choosing and calibrating a model takes {need} of every class. The smallest, "
        f"{problem.labels.label(code)!r}, has {held} to learn from. "
        "Collect more of it, or merge it with another class."
    )


def _scarcity(problem: Problem, names: list[str]) -> list[Notice]:
    code = min(problem.judged, key=lambda code: problem.labels.counts[code])
    if (count := problem.labels.counts[code]) >= _FEW_RARE:
        return []
    text = (
        f"Class {names[code]!r} has only {count} rows, so its probabilities and "
        "threshold are rough."
    )
    return [Notice("few_cases", text)]


def _thinning(kept: Floats | None, classes: list[Any]) -> str:
    if kept is None:
        return ""
    thinned = [
        f"{100 * share:.3g}% of class {c!r}"
        for c, share in zip(classes, kept, strict=True)
        if share < 1
    ]
    if not thinned:
        return ""
    return f" For speed it learned from {', '.join(thinned)}, and corrected the odds for that."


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
