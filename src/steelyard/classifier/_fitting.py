"""From a checked table to a `Model`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._decisions.costs import Costs
from steelyard._decisions.goals import Goal, RuleInputs
from steelyard._decisions.holdout import holdout_share, set_aside
from steelyard._decisions.row_costs import cost_per_row
from steelyard._features.leakage_checks import Suspect, find_suspects
from steelyard._features.schema import Schema
from steelyard._models.drift import Histogram, count_scores
from steelyard._models.model import HeldOut, Model, score, settle, threshold_of
from steelyard._models.summary import Summary, explain, ranking
from steelyard._models.training_rows import TrainingRows, draw_each
from steelyard._progress import Progress
from steelyard._stats.confusion import ratio
from steelyard._stats.odds import rescale, stated_prior
from steelyard._stats.reliability import reliability_bins
from steelyard._stats.threshold_counts import ThresholdCounts
from steelyard._tables import TypedTable, as_table
from steelyard._validation.out_of_fold import Evidence
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Design, make_design
from steelyard._validation.target import WeightedLabels
from steelyard.classifier._candidates import Candidate
from steelyard.classifier._training import train
from steelyard.exceptions import DataError

MOST_ROWS_OF_A_CLASS = 150_000
_AMPLE_RARE, _FEW_RARE = 1000, 20
_TALLY_STEPS, _CURVE_POINTS = 1000, 200


@dataclass(frozen=True)
class Job:
    goal: Goal
    candidates: list[Candidate]
    dropped: list[int]
    prevalence: Any
    holdout: str | float
    deadline: float | None
    n_jobs: int | None
    seed: int


def fit_model(problem: Problem, job: Job, progress: Progress) -> tuple[Model, HeldOut]:
    labels, positive, rng = problem.labels, problem.positive, np.random.RandomState(job.seed)
    classes, everything = labels.classes.tolist(), np.arange(len(labels))
    prior = stated_prior(job.prevalence, problem.prior(everything), classes, positive)
    factors = np.ones(len(prior))
    if job.prevalence is not None:
        factors = ratio(prior, problem.prior(everything))
    job.goal._require_positive(positive, len(classes))
    for name in job.goal._columns if isinstance(job.goal, Costs) else ():
        cost_per_row(name, problem.table, len(labels))  # Refused now, not after the fit.
    learning: Array = everything
    aside = None
    if share := holdout_share(job.holdout, job.goal, labels.codes, positive):
        learning, aside = set_aside(labels.codes, share, problem.groups, problem.time, rng)
    drawn = learning[draw_each(labels.codes[learning], MOST_ROWS_OF_A_CLASS, rng)]
    sample = problem.take(drawn)
    design = _folds(sample, rng)
    schema = Schema.learn(sample.table, job.dropped)
    suspects = _suspects(problem, job.dropped)
    remarks = [s.message for s in suspects if s.kind != "constant"] + _scarcity(problem)
    for remark in remarks:
        progress.warn(remark)

    kept = ratio(sample.labels.counts, labels.take(learning).counts)
    kept = kept if problem.inclusion is None else kept * problem.inclusion
    X = np.ascontiguousarray(schema.encode(schema.read(sample.table)))
    trained = train(
        TrainingRows(X, sample.labels.codes, sample.weights, kept),
        design.fits,
        job.candidates,
        problem.judged,
        deadline=job.deadline,
        n_jobs=job.n_jobs,
        progress=progress,
    )
    rows, scores, weights = drawn[trained.scored], trained.probabilities, trained.weights
    on_folds = ranking(labels.codes[rows], scores, weights, problem.judged)
    if aside is not None:
        rows, columns = aside, schema.read(problem.table.take(aside))
        scores = score(schema, trained.blend, columns, job.n_jobs)
        weights = _weights(problem, rows)
    # In the table's order: the folds list tied rows class by class, which a budget would favour.
    order = np.argsort(rows)
    rows, scores = rows[order], rescale(scores[order], factors)
    held = WeightedLabels(
        labels.classes, labels.codes[rows], weights[order] * factors[labels.codes[rows]]
    )
    evidence = Evidence(scores, held, True)
    facts = RuleInputs.gather(prior, positive, evidence, unseen=aside is not None)
    named_costs = isinstance(job.goal, Costs) and not any(
        isinstance(cost, tuple) for cost in job.goal._given.values()
    )
    costs = problem.table.take(rows) if named_costs else None
    rule, status = settle(job.goal, facts, costs, grouped=problem.groups is not None)

    summary = Summary(
        explanation=explain(trained.candidates, on_folds, design.n_folds)
        + _thinning(kept, classes),
        candidates=trained.candidates,
        metrics=ranking(held.codes, scores, held.weights, problem.judged),
        goal=status,
        threshold=threshold_of(rule),
        classes={str(label): size for label, size in problem.class_sizes.items()},
        positive=None if positive is None else str(classes[positive]),
        prevalence=dict(zip(map(str, classes), prior.tolist(), strict=True)),
        scheme=design.scheme,
        folds=design.n_folds,
        rows_set_aside=0 if aside is None else len(aside),
        calibration_methods=tuple(curve.method for curve in trained.blend.calibrator.curves),
        calibration=reliability(held.codes, scores, held.weights, positive),
        curve=_curve(facts.tally),
        warnings=tuple(remarks),
        seed=job.seed,
    )
    model = Model(
        classes=tuple(classes),
        positive=positive,
        schema=schema,
        blend=trained.blend,
        odds_factors=factors,
        prior=prior,
        goal=job.goal,  # type: ignore[arg-type]
        rule=rule,
        tally=facts.tally and facts.tally.compact(_TALLY_STEPS),
        histograms=_histograms(problem, schema, suspects, factors, rng),
        score_counts=count_scores(scores, prior, held.weights),
        summary=summary,
    )
    return model, HeldOut(rows, evidence)


def _weights(problem: Problem, rows: Indices) -> Floats:
    weights = problem.weights_of(rows)
    return np.ones(len(rows)) if weights is None else weights


def _folds(problem: Problem, rng: np.random.RandomState) -> Design:
    """Five, or three if rare rows are plenty; fewer if a class is too small for that."""
    counts = problem.labels.counts
    for n_folds in range(3 if counts.min() >= _AMPLE_RARE else 5, 1, -1):
        try:
            return make_design(problem, n_folds, 1, False, rng)
        except DataError:
            continue
    units = "rows" if problem.groups is None else "groups"
    need = f"at least 2 {units}" if problem.time is None else f"{units} at 3 or more times"
    smallest = problem.labels.label(int(counts.argmin()))
    raise DataError(
        f"Choosing and calibrating a model takes {need} of every class. The smallest, "
        f"{smallest!r}, has {counts.min()} sample{'s' * int(counts.min() != 1)} to learn from. "
        "Collect more of it, or merge it with another class."
    )


def _suspects(problem: Problem, dropped: list[int]) -> list[Suspect]:
    table = problem.table
    kept = [j for j in range(table.n_columns) if j not in dropped]
    features = TypedTable(
        [table.column(j) for j in kept], [(table.names or range(j + 1))[j] for j in kept]
    )
    found = find_suspects(features, problem.labels, grouped=problem.groups is not None)
    return [s if s.column is None else replace(s, column=kept[s.column]) for s in found]


def _scarcity(problem: Problem) -> list[str]:
    code = min(problem.judged, key=lambda code: problem.labels.counts[code])
    if (count := problem.labels.counts[code]) >= _FEW_RARE:
        return []
    return [
        f"Class {problem.labels.label(code)!r} has only {count} rows, so its probabilities and "
        "threshold are rough."
    ]


def _thinning(kept: Floats, classes: list[Any]) -> str:
    thinned = [
        f"{100 * share:.3g}% of class {c!r}"
        for c, share in zip(classes, kept, strict=True)
        if share < 1
    ]
    if not thinned:
        return ""
    return f" For speed it learned from {', '.join(thinned)}, and corrected the odds for that."


def _histograms(
    problem: Problem,
    schema: Schema,
    suspects: list[Suspect],
    odds: Floats,
    rng: np.random.RandomState,
) -> tuple[Histogram | None, ...]:
    """Of training rows in the class shares of deployment. An id has none: new rows have new ids."""
    rows = rng.permutation(len(problem.labels))[:MOST_ROWS_OF_A_CLASS]
    weights = odds[problem.labels.codes[rows]] * _weights(problem, rows)
    columns = schema.read(as_table(problem.table.take(rows)))
    ids = {suspect.column for suspect in suspects if suspect.kind in ("id", "entity")}
    used = [(j, field) for j, field in enumerate(schema.fields) if field.feature]
    return tuple(
        None if j in ids else Histogram.learn(field, columns.column(place), weights)
        for place, (j, field) in enumerate(used)
    )


def reliability(
    codes: Indices, probabilities: Floats, weights: Floats | None, positive: int | None
) -> tuple[dict[str, float], ...]:
    judged = probabilities.argmax(axis=1) if positive is None else np.full(len(codes), positive)
    claimed = probabilities[np.arange(len(codes)), judged]
    return tuple(reliability_bins(codes == judged, claimed, weights))


def _curve(tally: ThresholdCounts | None) -> tuple[dict[str, float], ...]:
    if tally is None:
        return ()
    counts, flagged = tally.curve.confusion, tally.tp + tally.fp
    columns = {
        "threshold": tally.thresholds,
        "recall": counts.recall,
        "precision": counts.precision,
        "false_alarm_rate": 1 - counts.specificity,
        "alert_rate": flagged / flagged[-1],
    }
    # Even steps along the ROC curve.
    length = columns["recall"] + columns["false_alarm_rate"]
    cuts = np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)).clip(
        1, len(length) - 1
    )
    return tuple({name: float(v[cut]) for name, v in columns.items()} for cut in np.unique(cuts))
