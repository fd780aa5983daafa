from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from steelyard._features.leakage_checks import find_suspects
from steelyard._params import (
    BOOLEAN,
    N_JOBS,
    NONE,
    SEED,
    Rule,
    Seed,
    did_you_mean,
    has_methods,
    instance,
    integer,
    real,
)
from steelyard._progress import Progress, reporting
from steelyard._recipes.registry import DEFAULT_METHODS
from steelyard._sampling.seeding import MAX_SEED
from steelyard._studies.at_goal import StudyGoal
from steelyard._studies.forecast import LARGE_TABLE_ROWS, forecast
from steelyard._studies.measuring import METRICS, FoldScores, fold_scores
from steelyard._studies.results import Result, Skipped, summarise, with_differences
from steelyard._studies.running import Outcomes, run
from steelyard._studies.study import Study
from steelyard._studies.treatments import Treatment, make_treatments
from steelyard._studies.verdict import judge
from steelyard._tables.dispatch import is_a
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Design, make_design
from steelyard.exceptions import DataError, InvalidParameterError

_RULES: dict[str, Rule] = {
    "model": instance("a model's name", str) | has_methods("fit", "predict") | NONE,
    "folds": integer(2),
    "repeats": integer(1) | NONE,
    "tune": BOOLEAN,
    "n_jobs": N_JOBS,
    "random_state": SEED,
}
_METRIC_ALIASES = {
    "ap": "average_precision",
    "pr_auc": "average_precision",
    "auc": "roc_auc",
    "gmean": "g_mean",
}


def compare(
    X: Any,
    y: Any,
    *,
    methods: Sequence[Any] | None = None,
    model: Any = None,
    metric: str | None = None,
    goal: Any = None,
    ratio: float | Sequence[float] | None = None,
    folds: int = 5,
    repeats: int | None = None,
    positive: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    tune: bool = True,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    progress: bool | Progress = False,
) -> Study:
    """Find out which treatment of a rare class helps on a table, if any.

    Every method runs on the same folds. Encoding, imputation, scaling, resampling and thresholds
    are learned from each fold's training rows, and test rows are never resampled.

    Parameters
    ----------
    X : table
        An array, a sparse matrix, or a pandas, polars or Arrow table. It may hold text, dates and
        missing values.
    y : vector
        The class of each row.
    methods : sequence, optional
        Names (see ``steelyard methods``), configured samplers or classifiers, or (name, sampler)
        pairs. "none" is always added. The default is the twelve classic treatments.
    model : str or classifier, optional
        "forest", "logistic", "lightgbm", "svm", or any classifier of encoded, standardised
        features. The default is a forest, except in ensembles, which then use their own.
    metric : str, optional
        What the verdict rests on: "average_precision", "roc_auc", "f1", "g_mean", "mcc", "recall",
        "precision" or "brier". The default is the first, or else follows from `goal`.
    goal : str or a goal of `steelyard.decision`, optional
        Also report each method under this goal, with its scores calibrated and its rule learned
        inside each fold's training rows. The verdict is then on "cost" for `Costs`,
        "precision_at_recall" for `MinRecall`, "recall_at_precision" for `MinPrecision` and
        "recall_in_budget" for `Budget`.
    ratio : float or sequence of float, optional
        Rare rows over common rows after resampling, for named methods. Each value is tried.
    folds : int, default=5
    repeats : int, optional
        How often to draw the folds. The default falls from 5 on small tables to 1 on large ones.
    positive : label, optional
        The class to be found, against all others. The default is the rarer of two.
    groups : vector, optional
        Rows of one group are never on both sides of a split.
    time : vector of dates or numbers, optional
        Each fold is tested on a period later than all its training rows.
    sample_weight : vector, optional
        Weighs rows in the fits and in the metrics.
    tune : bool, default=True
        Also measure each method at a tuned threshold, which takes more fits.
    n_jobs : int or None, default=-1
        How many fits to run at once; -1 is one for each core.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and every sampler and model that has no seed of its own.
    progress : bool, default=False
        Show a progress bar on standard error, and on a large table the time to expect.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(400, weights=[0.9], random_state=0)
    >>> study = compare(X, y, methods=["smote"], model="logistic", n_jobs=1, random_state=0)
    >>> study.winner, study["smote"].difference.finding
    (None, 'worse')
    """
    arguments = locals()
    for name, rule in _RULES.items():
        rule.check(name, arguments[name], "compare")
    problem = Problem.read(
        X, y, positive=positive, sample_weight=sample_weight, groups=groups, time=time
    )
    study = study_of(
        problem,
        methods=methods,
        model=model,
        metric=metric,
        goal=goal,
        ratio=ratio,
        folds=folds,
        repeats=repeats,
        tune=tune,
        n_jobs=n_jobs,
        random_state=random_state,
        progress=progress,
    )
    return replace(study, _library="polars" if is_a(X, "polars", "DataFrame") else None)


def study_of(
    problem: Problem,
    *,
    methods: Any,
    model: Any,
    metric: str | None,
    goal: Any,
    ratio: Any,
    folds: int,
    repeats: int | None,
    tune: bool,
    n_jobs: int | None,
    random_state: Seed,
    progress: bool | Progress,
) -> Study:
    ratios = _ratios(ratio)
    aim = None if goal is None else StudyGoal.read(goal, problem)
    metric = _metric_named(metric, aim.metric if aim else None)
    seed = int(
        random_state
        if isinstance(random_state, Integral)
        else check_random_state(random_state).randint(MAX_SEED)
    )
    treatments = make_treatments(_method_list(methods), model, ratios, problem)
    design = make_design(problem, folds, repeats, tune or bool(aim), np.random.RandomState(seed))
    warnings = [
        s.message
        for s in find_suspects(problem.table, problem.labels, grouped=problem.groups is not None)
        if s.kind != "constant"
    ]

    with reporting(progress, "Fitting") as reporter:
        for warning in warnings:
            reporter.warn(warning)
        if progress and problem.table.n_rows > LARGE_TABLE_ROWS:
            reporter.say(forecast(problem, design, treatments, n_jobs))
        outcomes = run(problem, design, treatments, n_jobs, reporter.advance)

    results, skipped, scores = _collect(problem, design, treatments, outcomes, tune)
    if aim:
        results = [aim.added_to(r, problem, scores[r.name], design.overlap) for r in results]
    results = with_differences(results, metric, design.overlap)
    verdict = judge(results, metric, design.overlap)
    return Study(
        **vars(verdict),
        results=results,
        skipped=skipped,
        warnings=warnings,
        metric=metric,
        goal=None if aim is None else aim.goal,
        positive=problem.positive_label,
        classes=problem.class_sizes,
        scheme=design.scheme,
        folds=design.n_folds,
        repeats=design.n_repeats,
        seed=seed,
        _problem=problem,
        _scores=scores,
        _model=model,
        _treatments={treatment.name: treatment for treatment in treatments},
    )


def _metric_named(name: Any, of_goal: str | None) -> str:
    if name is None or name == of_goal:
        return of_goal or "average_precision"
    key = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    key = _METRIC_ALIASES.get(key, key)
    if key not in METRICS:
        raise InvalidParameterError(
            f"There is no metric {name!r}.{did_you_mean(key, METRICS)} The metrics are "
            f"{', '.join(METRICS)}."
        )
    return key


def _ratios(ratio: Any) -> list[float]:
    ratios = [] if ratio is None else [ratio] if isinstance(ratio, Real | str) else list(ratio)
    for value in ratios:
        real(0, 1, open_low=True).check("ratio", value)
    return list(dict.fromkeys(map(float, ratios)))


def _method_list(methods: Any) -> list[Any]:
    if methods is None:
        return list(DEFAULT_METHODS)
    if isinstance(methods, str):
        return [name for name in methods.split(",") if name.strip()]
    if isinstance(methods, dict):
        return list(methods.items())
    return [methods] if hasattr(methods, "fit") else list(methods)


def _collect(
    problem: Problem, design: Design, treatments: list[Treatment], outcomes: Outcomes, tune: bool
) -> tuple[list[Result], list[Skipped], dict[str, list[FoldScores]]]:
    results, skipped, scores = [], [], {}
    for treatment in treatments:
        own = [
            outcomes[key]
            for fold in design.folds
            if (key := (treatment.name, fold.fit)) in outcomes
        ]
        reason = treatment.obstacle or next(
            (outcome.error for outcome in own if outcome.error), None
        )
        if reason and treatment.name == "none":
            raise DataError(
                f"The untreated model cannot be fitted, so nothing can be compared. {reason}"
            )
        if reason:
            skipped.append(Skipped(treatment.name, treatment.method, reason))
            continue
        scores[treatment.name] = [
            fold_scores(treatment, design, fold, outcomes) for fold in design.folds
        ]
        result = summarise(problem, treatment, scores[treatment.name], design.overlap, tune)
        notes = max((outcome.warnings for outcome in own), key=len, default=())
        seconds = float(np.mean([outcome.seconds for outcome in own])) if own else 0.0
        results.append(replace(result, notes=notes, seconds=seconds))
    return results, skipped, scores
