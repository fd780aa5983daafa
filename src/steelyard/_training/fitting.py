"""From a checked table to a `Model`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.words import counted
from steelyard._evaluation.decisions.costs import Costs, cost_per_row
from steelyard._evaluation.decisions.goals import Goal, RuleInputs
from steelyard._evaluation.decisions.promises import Promise, holdout_share
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.odds import rescale, stated_prior
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.cross_fit import Fold, OutOfFoldScores
from steelyard._evaluation.validation.design import Design, make_design
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._evaluation.validation.splits import set_aside, spread_of
from steelyard._features.column_roles import column_roles
from steelyard._features.preparing import Prepared
from steelyard._features.reference import learn_reference
from steelyard._features.table_encoding import Encoder
from steelyard._model.check.baseline import learn_histograms
from steelyard._model.check.histograms import AnyHistogram, count_scores
from steelyard._model.model import Model, rule_for, score, threshold_of
from steelyard._model.summary import Summary, explain, ranking, reliability
from steelyard._training.blending import train
from steelyard._training.quality_warnings import bad_news
from steelyard._training.recipes.recipe import EncodedTraining, Recipe
from steelyard.exceptions import DataError

MOST_ROWS_OF_A_CLASS = 150_000
_AMPLE_RARE, _FEW_RARE = 1000, 20
_COUNT_STEPS, _CURVE_POINTS = 1000, 200


@dataclass(frozen=True)
class Job:
    goal: Goal
    candidates: list[Recipe]
    prevalence: Any
    holdout: str | float
    deadline: float | None
    n_jobs: int | None
    seed: int
    class_names: list[str]


def fit_model(prepared: Prepared, job: Job, progress: Progress) -> tuple[Model, OutOfFoldScores]:
    problem, schema, names = prepared.problem, prepared.schema, job.class_names
    assert schema is not None
    labels, positive, rng = problem.labels, problem.positive, np.random.RandomState(job.seed)
    classes = labels.classes.tolist()
    prior = stated_prior(job.prevalence, problem.prior(), classes, positive)
    factors = np.ones(len(prior)) if job.prevalence is None else ratio(prior, problem.prior())
    job.goal._require_positive(positive, len(classes))
    for name in job.goal._columns if isinstance(job.goal, Costs) else ():
        cost_per_row(name, prepared.given, len(labels))  # Refused now, not after the fit.
    learning: Indices = np.arange(problem.n_rows)
    aside = None
    distinct = slice(None) if problem.records is None else np.unique(problem.records)
    if share := holdout_share(job.holdout, job.goal, labels.codes[distinct], positive):
        split = set_aside(problem, share, rng)
        learning, aside = split.train, split.test
    drawn = draw_each(labels.codes[learning], MOST_ROWS_OF_A_CLASS, rng)
    sample = problem.take(learning).sample(drawn)
    design = _folds(sample, len(job.candidates), job.seed)
    remarks = prepared.warnings + _scarcity(problem, names)
    for remark in remarks:
        progress.warn(remark)

    whole = EncodedTraining.learn(sample, design.splits[0].seed, banded=job.candidates[0].banded)
    encoder = whole.encoder
    assert isinstance(encoder, Encoder)
    trained = train(
        whole,
        [Fold(sample, split) for split in design.splits],
        job.candidates,
        deadline=job.deadline,
        n_jobs=job.n_jobs,
        progress=progress,
    )
    held = replace(trained.out_of_fold, rows=learning[drawn][trained.out_of_fold.rows])
    on_folds = ranking(held.codes, held.scores, held.weights, problem.judged)
    if aside is not None:
        scores = score(encoder, trained.blend, problem.table.take(aside), job.n_jobs)
        held = OutOfFoldScores.of(problem, aside, scores)
    held = _in_deployment(held, factors)
    evidence = held.without_copies() if isinstance(job.goal, Promise) else held
    inputs = RuleInputs.gather(prior, positive, evidence, unseen=aside is not None)
    named_costs = isinstance(job.goal, Costs) and not any(
        isinstance(cost, tuple) for cost in job.goal._given.values()
    )
    costs = prepared.given.take(held.rows) if named_costs else None
    rule, status = rule_for(job.goal, inputs, costs, grouped=problem.groups is not None)
    distinct_rows, periods = held.without_copies(), None
    if aside is None and sample.time is not None and problem.time is not None:
        starts = [sample.time[split.test].min() for split in design.splits]
        periods = np.searchsorted(starts, problem.time[distinct_rows.rows], side="right")
    faults = list(
        bad_news(distinct_rows, periods, problem.judged, names, status, unseen=aside is not None)
    )
    for fault in faults:
        progress.warn(fault)

    summary = Summary(
        explanation=explain(trained.candidates, on_folds, design.n_folds)
        + _thinning(sample.inclusion, names),
        candidates=trained.candidates,
        metrics=ranking(held.codes, held.scores, held.weights, problem.judged),
        goal=status,
        threshold=threshold_of(rule),
        classes=dict(zip(names, problem.class_sizes.values(), strict=True)),
        positive=None if positive is None else names[positive],
        prevalence=dict(zip(names, prior.tolist(), strict=True)),
        scheme=design.scheme,
        folds=design.n_folds,
        rows_set_aside=0 if aside is None else len(aside),
        calibration_methods=tuple(curve.method for curve in trained.blend.calibrator.curves),
        calibration=reliability(held.codes, held.scores, held.weights, positive),
        curve=_curve(inputs.counts),
        warnings=(*remarks, *faults),
        seed=job.seed,
        columns=column_roles(schema, encoder, sample.n_rows),
    )
    model = Model(
        classes=tuple(classes),
        positive=positive,
        schema=schema,
        encoder=encoder,
        blend=trained.blend,
        odds_factors=factors,
        prior=prior,
        goal=job.goal,  # type: ignore[arg-type]
        rule=rule,
        threshold_counts=None if inputs.counts is None else inputs.counts.compact(_COUNT_STEPS),
        histograms=_histograms(prepared, encoder, factors, rng),
        score_counts=count_scores(held.scores, prior, held.weights),
        summary=summary,
        usual_values=learn_reference(sample, encoder),
    )
    return model, held


def _weights(problem: Problem, rows: Indices) -> Floats:
    weights = problem.weights_of(rows)
    return np.ones(len(rows)) if weights is None else weights


def _in_deployment(held: OutOfFoldScores, factors: Floats) -> OutOfFoldScores:
    # In the table's order: the folds list tied rows class by class, which a budget would favour.
    held = held.take(np.argsort(held.rows))
    weights = held.row_weights * factors[held.codes]
    return replace(held, scores=rescale(held.scores, factors), weights=weights)


def _folds(problem: Problem, n_candidates: int, seed: int) -> Design:
    """Those of `compare`; or three, for several candidates on plenty of rare rows.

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


def _scarcity(problem: Problem, names: list[str]) -> list[str]:
    code = min(problem.judged, key=lambda code: problem.labels.counts[code])
    if (count := problem.labels.counts[code]) >= _FEW_RARE:
        return []
    return [
        f"Class {names[code]!r} has only {count} rows, so its probabilities and "
        "threshold are rough."
    ]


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
    """Of training rows in the class shares of deployment."""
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
    # Even steps along the ROC curve.
    length = columns["recall"] + columns["false_alarm_rate"]
    cuts = np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)).clip(
        1, len(length) - 1
    )
    return tuple({name: float(v[cut]) for name, v in columns.items()} for cut in np.unique(cuts))
