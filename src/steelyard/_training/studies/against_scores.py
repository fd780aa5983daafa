"""Measures a user's own scores on a study's folds, and says whether anything beats them."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from typing import Any

from steelyard._core.arrays import Floats
from steelyard._core.tables import TypedTable, as_table
from steelyard._core.words import listing, with_verb
from steelyard._evaluation.validation.cross_fit import Fold
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.contract import CellSource
from steelyard._features.preparing import Prepared
from steelyard._features.roles import learn_field
from steelyard._features.schema_learning import ColumnOptions, positions_of
from steelyard._model.sources import ScoreColumn
from steelyard._training.own_scores import calibrated, score_column_of
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.results import Result, best_first, differences, ranking_metric
from steelyard._training.studies.study import Study
from steelyard._training.studies.verdict import WORDS


def without_score(options: ColumnOptions, X: Any, score_column: Any) -> ColumnOptions:
    """Keep the column of scores from the models that are to be compared with it."""
    if score_column is None:
        return options
    dropped = positions_of(as_table(X), [score_column], "score_column")
    return replace(options, drop=[*(options.drop or ()), *dropped])


@dataclass(frozen=True)
class OwnScores:
    """A column of scores as a learner, which only calibrates them on a fold's training rows."""

    source: ScoreColumn
    problem: Problem  # The study's rows, with the scores as their only column.

    @classmethod
    def read(cls, prepared: Prepared, problem: Problem, score_column: Any) -> OwnScores:
        (j,) = positions_of(prepared.given, [score_column], "score_column")
        name = score_column if isinstance(score_column, str) else f"column {j}"
        column = learn_field(name, prepared.given.column(j), CellSource(name), "number")[1]
        own = cls(score_column_of(name, problem), replace(problem, X=TypedTable([column], [name])))
        own.source.require_scores(own.problem.table)
        return own

    @property
    def name(self) -> str:
        return "your scores"

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.name, self.name, "baseline", self.source.name, None)

    def scores(self, fold: Fold) -> Floats:
        source, calibrator = calibrated(self.source, self.problem, fold.split.train)
        return calibrator.probabilities(source.margins(self.problem.take(fold.split.test).table, 1))


def judged_against(study: Study, score: Result, column: Any, overlap: float) -> Study:
    """Test every method and model against the scores, and advise keeping them unless one wins."""
    metric = ranking_metric(study.metric)
    rivals = {r.name: r for r in (*study.models, *study.results) if not r._rule_only}
    gaps = differences({name: (r, score) for name, r in rivals.items()}, metric, overlap)
    found = {
        finding: best_first(
            [rivals[n] for n, gap in gaps.items() if gap.finding == finding], metric
        )
        for finding in ("better", "unclear", "worse")
    }
    study = replace(study, score=score, against_score=gaps, _score_column=column)
    subject = f"the scores in {score.model!r} in {WORDS[metric]}"
    level = score.by_fold[metric].mean()

    def title(result: Result) -> str:
        return f"the untreated {result.model} model" if result.method == "none" else result.name

    if not (better := found["better"]):
        close = list(map(title, found["unclear"]))
        rest = f"{with_verb(close, 'is', 'are')} within noise of them" if close else "all are worse"
        return replace(
            study,
            finding=f"Nothing here beats {subject} ({level:.3f}): {rest}. {study.finding}",
            advice="Keep your model. Calibrate its scores, and set a threshold for your goal.",
        )
    best = next((r for r in better if r.name == study._advised), better[0])
    gap, others = gaps[best.name], [title(r) for r in better if r is not best]
    finding = (
        f"You can beat {subject}: {title(best)} has {level + gap.mean:.3f} against {level:.3f}, a "
        f"difference of {gap.mean:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f})."
    )
    if others:
        finding += f" So {'do' if others[1:] else 'does'} {listing(others)}."
    advice = study.advice if best.name == study._advised else f"Use {title(best)}."
    return replace(study, finding=f"{finding} {study.finding}", advice=advice, _advised=best.name)


def score_command(study: Study, words: list[str]) -> str:
    """Return the command that makes a model of the study's own scores."""
    assert study.score is not None
    # Scores have no use for a history.
    skipped = {
        at + step
        for at, word in enumerate(words)
        if word in ("--entity", "--history")
        for step in (0, 1)
    }
    words = [word for at, word in enumerate(words) if at not in skipped]
    named = ["--score", study.score.model, "-o", "model.steelyard"]
    return shlex.join(["steelyard", "fit", *words, *named])
