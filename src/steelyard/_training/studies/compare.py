from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from steelyard._core.arrays import Floats
from steelyard._core.params import BOOLEAN, N_JOBS, NONE, SEED, Rule, Seed, did_you_mean, integer
from steelyard._core.progress import Progress, reporting
from steelyard._core.tables import Table, collected
from steelyard._core.tables.dispatch import is_a
from steelyard._evaluation.validation.cross_fit import Fold, FoldResult
from steelyard._evaluation.validation.design import make_design
from steelyard._evaluation.validation.target import refuse_quantity
from steelyard._features.preparing import Prepared, prepare
from steelyard._features.schema_learning import COLUMN_RULES, ColumnOptions
from steelyard._features.split.row_split import RowSplit
from steelyard._sampling.seeding import seed_of
from steelyard._training.held_out_impact import rows_per_day
from steelyard._training.learners.builtin import BuiltinClassifier
from steelyard._training.own_scores import doubts_about
from steelyard._training.recipes.methods import DEFAULT_METHODS
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.recipes.resolving import MODEL, RATIO
from steelyard._training.studies.against_scores import (
    OwnScores,
    judged_against,
    score_command,
    without_score,
)
from steelyard._training.studies.at_goal import StudyGoal
from steelyard._training.studies.collecting import collect, metric_by_fold
from steelyard._training.studies.forecast import LARGE_TABLE_ROWS, forecast
from steelyard._training.studies.measuring import METRICS
from steelyard._training.studies.recipes import line_up
from steelyard._training.studies.results import (
    against_the_best,
    ranking_metric,
    with_differences,
)
from steelyard._training.studies.running import average_of, run
from steelyard._training.studies.second_look import further_design, look_twice
from steelyard._training.studies.study import Study
from steelyard._training.studies.verdict import judge
from steelyard.exceptions import InvalidParameterError

_RULES: dict[str, Rule] = {
    "folds": integer(2),
    "repeats": integer(1) | NONE,
    **COLUMN_RULES,
    "tune": BOOLEAN,
    "n_jobs": N_JOBS,
    "random_state": SEED,
}
_AVERAGE = Recipe("average", "none", "baseline", "average", BuiltinClassifier("average"))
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
    score_column: str | int | None = None,
    metric: str | None = None,
    goal: Any = None,
    ratio: float | Sequence[float] | None = None,
    folds: int = 5,
    repeats: int | None = None,
    positive: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    roles: Mapping[Any, str] | None = None,
    entities: Any = None,
    label_delay: Any = None,
    history: Any = None,
    tune: bool = True,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    progress: bool | Progress = False,
) -> Study:
    """Find out which treatment of a rare class helps on a table, if any, and which model.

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
    model : str, classifier or list of them, optional
        A name such as "forest", "logistic", "lightgbm" or "svm" (see ``steelyard methods``), or any
        classifier of encoded, standardised features. Every method is tried on each. The default is
        a forest, except in ensembles, which then use their own.
    score_column : str or int, optional
        A column of your own model's scores, of rows that it was not fitted on. No model here learns
        from it, and the verdict says whether any beats it.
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
        How often to draw the folds. The default falls from 5 on small tables to 1 on large ones,
        and rises to 4 for the methods whose verdict is then still open.
    positive : label, optional
        The class to be found, against all others. The default is the rarer of two.
    groups : vector, optional
        Rows of one group are never on both sides of a split. By default, a column such as a
        patient is the group if the class hardly varies within it.
    time : str, vector of dates or numbers, or False, optional
        A column's name, or the times. Each fold is tested on a period after its training rows. By
        default, a column of dates is the time if later rows are harder to predict than shuffled
        ones. False says that the rows are in no order.
    sample_weight : vector, optional
        Weighs rows in the fits and in the metrics.
    roles, entities, label_delay, history : optional
        As for `RareEventClassifier` and its `fit`.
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
    >>> study.winner is None, [result.name for result in study]
    (True, ['none', 'smote'])
    """
    arguments = locals()
    for name, rule in _RULES.items():
        rule.check(name, arguments[name], "compare")
    given = {"sample_weight": sample_weight, "groups": groups, "time": time, "history": history}
    X = collected(X)
    columns = without_score(ColumnOptions(roles, None, entities, label_delay), X, score_column)
    study = study_of(
        prepare(X, y, columns, positive=positive, ask=True, **given),
        methods=methods,
        model=model,
        score_column=score_column,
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
    if study.command is not None and roles:
        words = [f"--role {shlex.quote(f'{name}={role}')}" for name, role in roles.items()]
        study = replace(study, command=" ".join([study.command, *words]))
    named = ("roles", "entities", "label_delay")
    study = replace(study, _columns={n: arguments[n] for n in named if arguments[n] is not None})
    return replace(study, _library="polars" if is_a(X, "polars", "DataFrame") else None)


def study_of(
    prepared: Prepared,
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
    class_sizes: dict[Any, int] | None = None,
    score_column: Any = None,
) -> Study:
    """Run a study on prepared rows. If they are a sample, `class_sizes` are the whole table's."""
    problem, warnings = prepared.problem, prepared.warnings
    if problem.positive is None:
        refuse_quantity(problem.labels)
    positive = problem.target.positive_label
    problem = replace(problem, target=problem.target.one_vs_rest())
    problem = problem.drawn_from(class_sizes)
    own = None if score_column is None else OwnScores.read(prepared, problem, score_column)
    if own is not None:
        warnings = [*warnings, *doubts_about(own.source, own.problem)]
    ratios = _ratios(ratio)
    aim = None
    if goal is not None:
        pace = rows_per_day(replace(prepared, problem=problem))
        aim = StudyGoal.read(goal, replace(problem, X=prepared.given), pace.mean if pace else None)
    metric = _metric_named(metric, aim.metric if aim else None)
    seed, lineup = (
        seed_of(random_state),
        line_up(_methods(methods), _models(model), ratios, problem),
    )
    prepared.split.require_gap("Methods cannot be compared")
    with prepared.split.explaining():
        design = make_design(problem, folds, repeats, seed, tune=tune or bool(aim))
    if aim is None:  # A goal's calibration needs scores like those that it is applied to.
        design.make_tuning_rough()
    further = None if repeats else further_design(problem, design, tune=metric not in METRICS)

    with reporting(progress, "Fitting") as reporter:
        for warning in warnings:
            reporter.warn(warning)
        if progress and problem.n_rows > LARGE_TABLE_ROWS:
            reporter.say(reporter.worded(forecast(problem, design, lineup, n_jobs, further)))
        found = run(problem, design, lineup, n_jobs, reporter)
    recipes = {recipe.name: recipe for recipe in lineup.recipes}
    if all(r.model != "average" for r in lineup.asked) and (
        average := average_of(lineup.recipes, found)
    ):
        found["average"], recipes["average"] = average, _AVERAGE

    if own is not None:
        found[own.name] = [FoldResult(own.scores(Fold(problem, split))) for split in design.splits]
        recipes[own.name] = own.recipe

    measured, skipped, scores = collect(problem, design, lineup, recipes, found, tune, reporter)
    if aim:
        measured = [aim.added_to(r, problem, scores[r.name], design.overlap) for r in measured]
    of_score = None if own is None else measured.pop()
    asked = [result for result in measured if result.name in lineup.baseline_of]

    def measure_further(names: Collection[str]) -> dict[str, Floats]:
        assert further is not None
        with reporting(progress, "Settling open verdicts") as reporter:
            return metric_by_fold(
                problem, further, lineup.only(names), metric, aim, n_jobs, reporter
            )

    if further is None:
        results = with_differences(asked, metric, design.overlap)
    else:
        results = look_twice(asked, metric, design, measure_further)
    untreated = [result for result in measured if recipes[result.name].family == "baseline"]
    models = against_the_best(untreated, ranking_metric(metric), design.overlap)
    verdict = judge(results, models, metric, design.overlap)
    words = split_words(prepared.split, prepared.given)
    study = Study(
        finding=verdict.finding,
        advice=verdict.advice,
        winner=verdict.winner,
        tied=verdict.tied,
        results=results,
        models=models,
        skipped=skipped,
        warnings=list(map(reporter.worded, warnings)),
        metric=metric,
        goal=None if aim is None else aim.goal,
        positive=positive,
        classes=problem.class_sizes,
        scheme=design.scheme,
        split=prepared.split,
        folds=design.n_folds,
        repeats=design.n_repeats,
        further_repeats=0 if further is None else further.n_repeats,
        seed=seed,
        _problem=problem,
        _given=prepared.given,
        _scores=scores,
        _model=model,
        _treatments=recipes,
        _advised=verdict.advised.name,
    )
    if of_score is not None:
        study = judged_against(study, of_score, score_column, design.overlap)
    return with_command(study, ["FILE", "--target", "COLUMN", *words])


def with_command(study: Study, words: list[str]) -> Study:
    """Give the study the command that builds what it advises. `words` name its table."""
    if study._keeps_score:
        return replace(study, command=score_command(study, words))
    dropped = [] if study.score is None else ["--drop", study.score.model]
    command = fit_command(study._treatments[study._advised], [*words, *dropped])
    return replace(study, command=command)


def split_words(split: RowSplit, table: Table) -> list[str]:
    """Return the options of `steelyard fit` that give this split of the table."""
    names = list(map(str, table.names or ()))
    # A time with gaps is not taken by name, so the fit is left to find it again.
    has_gaps = split.time in names and table.column(names.index(split.time)).missing.any()
    options = [("--time", None if has_gaps else split.time), ("--group", split.group)]
    options += [
        *(("--entity", name) for name in split.entities),
        ("--label-delay", split.label_delay),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    return words + ["--no-time"] * split.ignores_time


def fit_command(recipe: Recipe, words: list[str], output: str = "model.steelyard") -> str | None:
    """Return the command that fits the recipe. `words` name the table and the study's options."""
    if recipe.given is not None or recipe.given_model is not None:
        return None
    named = ["--model", recipe.model, "--method", recipe.method]
    if recipe.ratio is not None:
        named += ["--ratio", f"{recipe.ratio:g}"]
    return shlex.join(["steelyard", "fit", *words, *named, "-o", output])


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
        RATIO.check("ratio", value)
    return list(dict.fromkeys(map(float, ratios)))


def _methods(methods: Any) -> list[Any]:
    if methods is None:
        return list(DEFAULT_METHODS)
    if isinstance(methods, str):
        return [name for name in methods.split(",") if name.strip()]
    if isinstance(methods, dict):
        return list(methods.items())
    return [methods] if hasattr(methods, "fit") else list(methods)


def _models(model: Any) -> list[Any]:
    if isinstance(model, str):
        return [name for name in model.split(",") if name.strip()]
    models = list(model) if isinstance(model, list | tuple) else [] if model is None else [model]
    for each in models:
        MODEL.check("model", each, "compare")
    return models
