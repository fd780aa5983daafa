"""The first half of a fit: cross-fit and stack the candidates, to get held-out scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.tables import as_table
from steelyard._core.words import counted
from steelyard._evaluation.decisions.costs import Costs, cost_per_row
from steelyard._evaluation.decisions.promises import Promise, holdout_share
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.scored import Scored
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
from steelyard._features.column_roles import column_roles
from steelyard._features.preparing import Prepared
from steelyard._features.reference import learn_reference
from steelyard._training.blending import Trained, choice_in_words, cross_fit_blend, train
from steelyard._training.finishing import (
    MOST_ROWS_OF_A_CLASS,
    Fit,
    Job,
    LearnedSource,
    deployment_prior,
    finish_model,
    paced,
)
from steelyard._training.quality_warnings import too_few_cases
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard.exceptions import DataError, Notice

_AMPLE_RARE, _FEW_RARE = 1000, 20


Learn = Callable[[Prepared, Job, np.random.RandomState], LearnedSource]


def fit_model(prepared: Prepared, job: Job, progress: Progress, learn: Learn | None = None) -> Fit:
    """Fit a blend, or have `learn` give the score source, and finish the model."""
    problem, rng = prepared.problem, np.random.RandomState(job.seed)
    # What is wrong with the goal or the prevalence is refused now, and not after the long work.
    deployment_prior(problem, job)
    job.goal._require_positive(problem.positive, problem.labels.n_classes)
    if job.prevalence is not None:  # The rows are then a sample, and tell no day's real count.
        prepared = replace(prepared, dates=None)
    paced(job.goal, prepared, slice(None))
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

    _, factors = deployment_prior(problem, job)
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
