"""Makes a score source of a user's own scores: a column of them, or a fitted estimator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Table, TypedTable, as_table
from steelyard._core.words import listed
from steelyard._evaluation.stats.calibration_curves import Calibrator, floor_for
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.recalibration import MIN_CASES, recalibration
from steelyard._evaluation.stats.special import expit
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._features.column_roles import ColumnRole, column_roles
from steelyard._features.contract import rounded
from steelyard._features.preparing import Prepared
from steelyard._features.schema import Schema
from steelyard._features.schema_learning import ColumnOptions, positions_of
from steelyard._features.table_encoding import Encoder
from steelyard._io.cells.spellings import match_label
from steelyard._model.raw_rows import rows_like, template_of
from steelyard._model.sources import SMALLEST_UNIT, FittedEstimator, ScoreColumn
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

OwnSource = ScoreColumn | FittedEstimator

_ROWS_TO_CHOOSE_A_SCALE = 5_000  # Of each class.
_MOST_STRAYS, _ROWS_PER_STRAY = 2, 200
_TOPS = (1.0, 100.0, 1000.0)  # Of probabilities, as fractions, percentages or per mille.
_PERFECT_AUC, _HIGH_AUC, _STEEP_SLOPE = 0.9995, 0.97, 1.5
_DEFAULT_NAME = re.compile(r"(Column_|f|x)?\d+")  # What boosters call the columns of an array.


def with_score_role(options: ColumnOptions, table: Table, score_column: Any) -> ColumnOptions:
    """Have the column of scores read as a number, whatever it looks like."""
    if score_column is None:
        return options
    positions_of(table, [score_column], "score_column")  # It says if there is no such column.
    return replace(options, roles={**(options.roles or {}), score_column: "number"})


def own_source(
    prepared: Prepared, X: Any, score_column: Any, model: Any
) -> tuple[Prepared, OwnSource]:
    """Return the source, and the rows with every column that it does not need marked as watched."""
    schema, problem = prepared.schema, prepared.problem
    assert schema is not None
    source: OwnSource
    if score_column is not None:
        (position,) = read = positions_of(prepared.given, [score_column], "score_column")
        if position not in schema.features:
            raise DataError(
                f"Column {schema.name_of(position)!r} cannot be the score: "
                f"{schema.fields[position].why_unused}.",
                code="unused_score",
                column=schema.name_of(position),
                remedy="Name a column of scores that vary, and do not drop it.",
            )
        source = score_column_of(schema.name_of(position), problem)
        source.require_scores(problem.table)
    else:
        source, scores = _estimator_of(model, as_table(X), schema, problem)
        scores = scores if problem.kept is None else scores[problem.kept]
        problem = replace(problem, X=source.completed(TypedTable.of(problem.table), scores))
        # A schema reads at least one column.
        read = [j for j in schema.features if j in source.columns] or schema.features
    schema = replace(schema, watched=tuple(j for j in schema.features if j not in read))
    notices = [*prepared.warnings, *doubts_about(source, problem)]
    return replace(prepared, schema=schema, problem=problem, warnings=notices), source


def score_column_of(name: str, problem: Problem) -> ScoreColumn:
    if problem.positive is None:
        raise InvalidParameterError(
            f"A column of scores is of one class, but there are {problem.labels.n_classes}.",
            code="no_positive_class",
            remedy=Remedy("Name that class as the positive one.", "Name it with --positive."),
        )
    return ScoreColumn(name, problem.positive, problem.labels.n_classes)


def _estimator_of(
    frozen: FrozenEstimator, table: Table, schema: Schema, problem: Problem
) -> tuple[FittedEstimator, Floats]:
    estimator = frozen.estimator
    kind = type(estimator).__name__
    scores_rows = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if not scores_rows or getattr(estimator, "classes_", None) is None:
        raise InvalidParameterError(
            f"The frozen {kind} is no fitted classifier with predict_proba or decision_function.",
            code="frozen_model",
            remedy="Fit it first, or put its scores in a column and name that as score_column.",
        )
    theirs = [str(label) for label in np.asarray(estimator.classes_).tolist()]
    matches = [match_label(str(label), theirs) for label in problem.labels.classes.tolist()]
    if None in matches:
        raise DataError(
            f"The {kind} knows the classes {listed(theirs)}, but y has "
            f"{listed(problem.labels.classes.tolist())}.",
            code="other_classes",
            remedy="Spell y as it was spelled for that estimator.",
        )
    places, named = _columns_of(estimator, table, schema)
    template = template_of(table, places, named=named)
    outputs = tuple(theirs.index(str(match)) for match in matches)
    source = FittedEstimator(estimator, tuple(places), template, outputs)
    scores = source.scores(rows_like(template, table, places))
    return replace(source, floor=floor_for(scores) if source.gives_probabilities else 0.0), scores


def _columns_of(estimator: Any, table: Table, schema: Schema) -> tuple[list[int], bool]:
    """Return the columns that an estimator was fitted on, and whether it takes them as a frame."""
    known = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    wanted, names = (
        [] if known is None else list(map(str, known)),
        list(map(str, table.names or ())),
    )
    # LightGBM writes an underscore for each space.
    place_of = {name.replace(" ", "_"): j for j, name in enumerate(names)}
    place_of |= {name: j for j, name in enumerate(names)}
    absent = [name for name in wanted if name not in place_of]
    if wanted and not absent:
        return [place_of[name] for name in wanted], True
    kind = type(estimator).__name__
    if names and not all(map(_DEFAULT_NAME.fullmatch, wanted)):
        raise DataError(
            f"The {kind} was fitted on {listed(absent, 10)}, which the table does not have.",
            code="absent_column",
            column=absent[0],
            remedy="Pass the rows with all the columns that it was fitted on.",
        )
    width = len(wanted) or getattr(estimator, "n_features_in_", None)
    places = list(range(table.n_columns))
    if width != len(places):
        places = [j for j in places if schema.fields[j].unused != "dropped"]
    if width and width != len(places):
        raise DataError(
            f"The {kind} was fitted on {width} columns without names, but the table has "
            f"{len(places)}.",
            code="other_width",
            remedy="Pass its columns in their order, and name any others in drop.",
        )
    return places, not width


def doubts_about(source: OwnSource, problem: Problem) -> Iterator[Notice]:
    """Refuse scores that run the wrong way, and warn of those that seem to know the labels."""
    margins, subject = source.margins(problem.table, 1), source.subject
    own = [
        ClassScores(problem.labels.codes == code, margins[:, code], problem.weights_of())
        for code in problem.judged
    ]
    if all(np.ptp(each.scores) == 0 for each in own):
        raise DataError(
            f"Every row has the same value for {subject}, so they rank nothing.",
            code="constant_score",
            remedy="Check that these are the right scores.",
        )
    aucs = [each.roc_auc.estimate for each in own]
    auc = float(np.mean([each.value for each in aucs]))
    if all(each.high < 0.5 for each in aucs):
        label = problem.labels.label(problem.judged[0])
        fix = "If a low score means a case, negate the scores. If they are of another class, {}."
        raise DataError(
            f"Rows of class {label!r} get the lowest of {subject}, which thus run the wrong way: "
            f"ROC AUC is {auc:.2f}.",
            code="reversed_score",
            column=getattr(source, "name", None),
            remedy=Remedy(fix.format("make it the positive one"), fix.format("give --positive")),
        )
    enough = problem.labels.counts[problem.judged].min() >= 2 * MIN_CASES
    if enough and (auc >= _PERFECT_AUC or (auc >= _HIGH_AUC and _too_cautious(source, own[0]))):
        yield Notice(
            "seen_rows",
            f"With a ROC AUC of {auc:.3f}, {subject} look like those of a model that was fitted on "
            "these very rows. If so, no probability, figure or promise holds for new rows.",
            remedy=Remedy("Use rows that the model has never seen, or its out-of-fold scores."),
        )


def _too_cautious(source: OwnSource, own: ClassScores) -> bool:
    """Whether probabilities are right far more often than they claim, as on training rows."""
    if isinstance(source, FittedEstimator):
        claimed = expit(own.scores) if source.gives_probabilities else None
    else:
        claimed = own.scores if 0 <= own.scores.min() <= own.scores.max() <= 1 else None
    line = None if claimed is None else recalibration(own.truth, claimed, own.weights)
    return line is not None and line[1].low > _STEEP_SLOPE


def calibrated(source: OwnSource, problem: Problem, rows: Indices) -> tuple[OwnSource, Calibrator]:
    """Learn a calibrator from `rows` and, for a column, the scale on which it fits them best."""
    own = problem.take(rows)
    if isinstance(source, ScoreColumn):
        some = own.sample(
            draw_each(own.labels.codes, _ROWS_TO_CHOOSE_A_SCALE, np.random.RandomState(0))
        )
        source = min(_scales(source, own.table), key=lambda scale: _log_loss(scale, some))
    # A score of unknown scale needs a slope, however few the cases are.
    is_scarce = isinstance(source, ScoreColumn) and own.labels.counts.min() < MIN_CASES
    margins, method = (
        _without_strays(source.margins(own.table, 1)),
        "sigmoid" if is_scarce else "auto",
    )
    return source, Calibrator.learn(margins, own.labels.codes, own.weights_of(), method)  # type: ignore[arg-type]


def _without_strays(margins: Floats) -> Floats:
    """Clip the few most extreme rows, since one wild score would flatten the whole calibration."""
    n_strays = min(_MOST_STRAYS, len(margins) // _ROWS_PER_STRAY)
    ordered = np.sort(margins, axis=0)
    low, high = ordered[n_strays], ordered[-1 - n_strays]
    return margins.clip(low, high) if (low < high).all() else margins


def _scales(source: ScoreColumn, inputs: Table) -> Iterator[ScoreColumn]:
    """Yield the scales that scores often have: linear, heavy-tailed, ranked, log and logit."""
    scores = source.scores(inputs)

    def scale(anchors: tuple[float, ...], unit: float) -> ScoreColumn:
        return replace(
            source, anchors=anchors, unit=float(np.clip(rounded(unit), SMALLEST_UNIT, 1e99))
        )

    def near(*anchors: float) -> ScoreColumn:
        gaps = np.abs(scores[:, None] - anchors)
        return scale(anchors, gaps[gaps > 0].min(initial=1.0) / 4)

    middle = float(np.median(scores))
    gaps = np.abs(scores - middle)
    spread = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
    yield scale((), spread)
    centre = round(middle / spread) * rounded(spread)
    yield from (scale((centre,), factor * spread) for factor in (0.05, 0.25, 1, 4))
    ends = tuple(rounded(float(end), 3) for end in np.quantile(scores, [0.001, 0.999]))
    yield scale(ends, (ends[1] - ends[0]) / 200)  # For ranks, which crowd towards both ends.
    if scores.min() >= 0:
        yield near(0.0)
        yield from [near(0.0, top) for top in _TOPS if scores.max() <= top][:1]


def _log_loss(source: ScoreColumn, problem: Problem) -> float:
    codes = (problem.labels.codes == source.positive).astype(np.intp)
    margins = _without_strays(source.straightened(source.scores(problem.table))[:, None] * [-1, 1])
    weights = problem.weights_of()
    claimed = Calibrator.learn(margins, codes, weights, "sigmoid").probabilities(margins)
    # A scale that makes rows certain loses their order to rounding.
    penalty = np.mean((claimed.min(axis=1) < 1e-12) & (claimed.argmax(axis=1) == 1))
    losses = -np.log(claimed[np.arange(len(codes)), codes].clip(1e-15))
    return float(np.average(losses, weights=weights) + penalty)


def roles_beside(source: OwnSource, schema: Schema, watched: Encoder) -> tuple[ColumnRole, ...]:
    """Say which columns give the scores, and which are only watched for drift."""
    seen = {schema.features[j] for feature in watched.features for j in feature.columns}
    roles = list(column_roles(schema))
    for j, role in enumerate(roles):
        if isinstance(source, ScoreColumn) and role.name == source.name:
            roles[j] = replace(role, note="the score")
        elif isinstance(source, FittedEstimator) and j in source.columns:
            roles[j] = replace(role, used=True, note="read by the estimator")
        elif j in schema.watched:
            note = (
                "it is only watched for drift" if j in seen else "its values hardly recur or vary"
            )
            roles[j] = replace(role, used=False, note=note)
    return tuple(roles)
