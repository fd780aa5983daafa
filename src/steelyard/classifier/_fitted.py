"""All that `RareEventClassifier` does with a model once it has one."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from steelyard._core.arrays import Array, Floats
from steelyard._core.params import (
    NONE,
    SEED,
    Seed,
    instance,
    integer,
)
from steelyard._core.tables import as_table, collected
from steelyard._evaluation.decisions.goals import GOAL, Goal, GoalName, as_goal
from steelyard._evaluation.subgroups import read_groupings
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.row_values import match_labels, read_weights
from steelyard._features.raw import dense_table
from steelyard._features.schema import Reading
from steelyard._features.weight_columns import audit_weights
from steelyard._model.audit import Audit, audit_levels, draw_audit, require_alerts, score_for_check
from steelyard._model.check.breakdown import Slicing
from steelyard._model.check.comparison import (
    about_the_old_model,
    histories_for,
    in_terms_of,
    matching_classes,
)
from steelyard._model.check.evidence import Evidence
from steelyard._model.check.judging import Check, judge
from steelyard._model.check.labels import groups_in
from steelyard._model.check.verdicts import advising_recalibration, recalibration_call
from steelyard._model.disclosure import disclosed_columns
from steelyard._model.explain.explanation import Explanation
from steelyard._model.file.archive import write_model
from steelyard._model.formula import Formula
from steelyard._model.intervals import probability_intervals, require_intervals
from steelyard._model.model import Model
from steelyard._model.scorecard import formula_of
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore
from steelyard._sampling.seeding import seed_of
from steelyard.exceptions import DataError, Notice, SteelyardWarning


class FittedClassifier(ClassifierMixin, BaseEstimator):
    goal: GoalName | Goal
    n_jobs: int | None
    classes_: Array
    _model: Model
    _held_out: OutOfFoldScores | None

    def predict_proba(self, X: Any, history: Any = None, *, accept: Any = None) -> Floats:
        """The calibrated probability of each class.

        Parameters
        ----------
        X : table
            Named columns are matched by name, and each is read as in training. One that shows
            another unit, zone or coding, or is empty, is refused. Unusual rows get a warning.
        history : (table, vector) or HistoryStore, optional
            If the model has `entities`: earlier rows and their labels, some of which may be
            missing. Earlier rows of `X` count too, and a row that is in both counts once. Such
            a model refuses rows without it; `[]` says that there is no past yet.
        accept : list, optional
            Columns that really have changed, and are to be scored as they are.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._scorer().probabilities(self._read(X, history, accept))

    def predict_interval(self, X: Any, history: Any = None, *, accept: Any = None) -> Floats:
        """The 95% interval of each row's probability of the positive class.

        Only an equation or a scorecard of two classes has one. It takes what `predict_proba` does.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low end and the high end. They allow for the size of the training sample, but not
            for a wrong form of the model, another population, or doubt about a stated prevalence.
        """
        require_intervals(self._fitted())
        return probability_intervals(self._model, self._read(X, history, accept).table)

    def predict(self, X: Any, history: Any = None, *, accept: Any = None) -> Array:
        """The class that the goal's rule picks for each row. It takes what `predict_proba` does."""
        scored = self._scorer().with_history(history).accepting(accept).score(X)
        warn_of(scored.notices)
        return self.classes_[scored.decisions]

    def decide(
        self,
        rows: Mapping[Any, Any] | Sequence[Mapping[Any, Any]],
        history: Any = None,
        *,
        accept: Any = None,
    ) -> Any:
        """The probability and the decision of one row, or of each of a list. It is built for speed.

        Parameters
        ----------
        rows : dict or list of dict
            Values by the names of their columns, read as `predict_proba` reads them. Each row must
            have every column that the model uses; None is a missing value.
        history : (table or list of dict, vector) or HistoryStore, optional
            A store also records the rows, each of which then needs its id.
        accept : list, optional
            As for `predict_proba`.

        Returns
        -------
        dict or list of dict
            "probability" is that of the positive class or, if there is none, of the "decision".
            Among many classes, each also has a "probability_LABEL".
        """
        scorer = self._scorer()
        if not isinstance(rows, dict | list | tuple | Mapping):
            raise DataError(
                f"decide takes a dict or a list of dicts, but got a {type(rows).__name__}. For a "
                "table, use predict_proba and predict."
            )
        many = isinstance(rows, list | tuple)
        records: Any = rows if many else [rows]
        if not records:
            return []
        if isinstance(history, HistoryStore):
            answers = history._score(scorer.accepting(accept), records)
            warn_of(answers.notices)
            labels = dict(zip(scorer.model.classes, self.classes_.tolist(), strict=True))
            results = answers.results
            for result in results:  # A row's first answer may be that of another model.
                result["decision"] = labels.get(result["decision"], result["decision"])
        else:
            scored = scorer.with_history(history).accepting(accept).score_records(records)
            warn_of(scored.notices)
            results = scorer.results(scored, self.classes_.tolist())
        return results if many else results[0]

    def explain(
        self, X: Any, history: Any = None, *, of_class: Any = None, accept: Any = None
    ) -> Explanation:
        """Why each row got its probability: what each column adds to its log-odds.

        Parameters
        ----------
        X : table
        history : (table, vector), optional
            As for `predict_proba`.
        of_class : label, optional
            The class to explain, against the rest. By default the positive one, or else every one.
        accept : list, optional
            As for `predict_proba`.

        Returns
        -------
        Explanation
        """
        inputs = self._read(X, history, accept).table
        return Explanation(self._fitted(), inputs, of_class, self.n_jobs)

    def formula(self, points: Sequence[float] | None = None) -> Formula:
        """An equation or a scorecard, whole and in the table's own units, to print or to read.

        Parameters
        ----------
        points : tuple of three numbers, optional
            Give a scorecard whole-number points. With (600, 50, 20), a total of 600 means odds of
            50 to 1 against the positive class, and every 20 more double them.

        Returns
        -------
        Formula
        """
        return formula_of(self._fitted(), points)

    def _scorer(self) -> Scorer:
        """Return the model's scorer. It is kept, since it prepares the shortcut of `decide`."""
        scorer = vars(self).get("_scorers", {}).get(self.n_jobs)
        if scorer is None or scorer.model is not self._model:
            scorer = Scorer(self._fitted(), self.n_jobs)
            self._scorers[self.n_jobs] = scorer
        return scorer

    def _read(self, X: Any, history: Any, accept: Any) -> Reading:
        scorer = self._scorer().with_history(history).accepting(accept)
        reading = scorer.read(X)
        warn_of(scorer.notices(reading), depth=4)
        return reading

    def with_goal(self, goal: GoalName | Goal) -> Self:
        """A copy that decides by another goal. Nothing is refitted, and it works after `load`.

        Without a `holdout`, a recall or precision guarantee gets a wider margin. It is refused
        if the folds went forward in time.
        """
        GOAL.check("goal", goal, "with_goal")
        model = self._fitted().with_goal(as_goal(goal), self._held_out)
        other = copy(self)
        other.goal = goal
        other._adopt(model, self._held_out)
        other.classes_ = self.classes_
        return other

    def check(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        history: Any = None,
        *,
        by: Any = None,
        period: Any = None,
        as_of: Any = None,
        time: Any = None,
        groups: Any = None,
        against: FittedClassifier | None = None,
        accept: Any = None,
    ) -> Check:
        """See whether newer rows have drifted, the model still works, and its goal is still met.

        Parameters
        ----------
        X : table
        y : vector, optional
            Their classes. Some may be missing, or new.
        sample_weight : vector, optional
            Such as those of an `audit`. A column `audit_weight` of `X` serves too.
        history : (table, vector), optional
            As for `predict_proba`. The labels in `y` count too, once they are old enough.
        by : column name, list of names, vector, or dict of vectors, optional
            Also measure each subgroup, such as a site, and say which truly differ.
        period : str, optional
            The same for calendar periods, such as "1d", "1w" or "1mo".
        as_of : date or str, optional
            When the labels were taken; by default now. Rows that were then younger than the label
            delay count as unlabelled, whatever their label.
        time : str or vector, optional
            The rows' times. By default, the column that dated the rows of the fit.
        groups : vector, optional
            Rows that belong together, for which the tests allow unless there are only a few
            groups, as of sites. By default, the column that grouped the rows of the fit.
        against : RareEventClassifier, optional
            An older model, to compare with on these rows. Neither should have been fitted on them.
        accept : list, optional
            As for `predict_proba`. What that would refuse is here reported as a problem.

        Returns
        -------
        Check
        """
        (instance("a fitted model", FittedClassifier) | NONE).check("against", against, "check")
        X = collected(X)
        model, table, old = self._fitted(), dense_table(X), None
        n_rows = table.n_rows
        labels, new_classes = match_labels(y, self.classes_, n_rows)
        weights = read_weights(sample_weight, n_rows)
        slicing = Slicing(read_groupings(by, table), period, as_of, time)
        if against is not None:
            other = against._fitted()
            history, past = histories_for(model, other, history)
            matching_classes(model, other)
            with about_the_old_model():
                codes = match_labels(y if other.schema.history else None, other.labels, n_rows)[0]
                scorer = against._scorer().changed(refuses=False).with_history(past)
                old = in_terms_of(model, other, scorer.score(X, labels=codes))
            warn_of(notice.within("For the old model") for notice in old.notices)
        scorer = self._scorer().changed(refuses=False).with_history(history).accepting(accept)
        scorer = scorer.watching(as_table(X))
        model = scorer.model
        reading, scored = score_for_check(scorer, X, labels, weights, audit_weights(table))
        notices = [*scorer.notices(reading), *scored.notices]
        warn_of(notice for notice in notices if not notice.refusing)
        refusals = [str(notice) for notice in notices if notice.refusing]
        times = slicing.times_of(model, reading, table)
        own = groups_in(model, table, groups)
        evidence = Evidence.of(model, reading, scored, old, slicing, times, own)
        found = judge(model, evidence, new_classes, refusals)
        if found.command is None:
            return found
        given = {"sample_weight": sample_weight, "history": history, "time": time, "as_of": as_of}
        call = recalibration_call(**given, groups=groups, accept=accept)
        return advising_recalibration(found, call)

    def audit(
        self,
        X: Any,
        n: int = 500,
        history: Any = None,
        *,
        random_state: Seed = None,
        accept: Any = None,
    ) -> Audit:
        """Choose the rows to label, so that `check` can estimate the recall and the missed cases.

        They are every flagged row and `n` of the others, of which the likelier cases are drawn
        more often. Pass them to `check` with their labels, and their weights as `sample_weight`.

        Parameters
        ----------
        X : table
        n : int, default=500
        history : (table, vector), optional
            As for `predict_proba`. The later `check` needs `X` in its history too.
        random_state : int, RandomState or None, default=None
        accept : list, optional
            As for `predict_proba`.

        Returns
        -------
        Audit
        """
        integer(1).check("n", n, "audit")
        SEED.check("random_state", random_state, "audit")
        require_alerts(model := self._fitted())
        scored = self._scorer().with_history(history).accepting(accept).score(X)
        warn_of(scored.notices)
        rng = np.random.RandomState(seed_of(random_state))
        return next(draw_audit([audit_levels(model, scored)], int(n), rng))

    def save(self, path: str | Path) -> None:
        """Write the model as a zip of JSON and arrays, with no code and no training rows."""
        write_model(self._fitted(), path)

    def to_onnx(self, path: str | Path, *, batch: bool = False) -> None:
        """Write the whole model for onnxruntime, after checking it against this one.

        It has an input for each column, by its name, and the outputs `probability` and `decision`.
        Times are seconds since 1970, and a missing value is NaN, or "" in a category. This needs
        the `onnx` extra, and raises `ExportError` for what cannot be exported.

        Parameters
        ----------
        path : str or Path
            Where to write it, whole or not at all.
        batch : bool, default=False
            Says that every run will get a whole batch of rows, which an exact budget needs.
        """
        from steelyard._model.export.writing import make_onnx

        export = make_onnx(self._fitted(), batch=batch)
        export.write(path)
        warn_of(export.warnings)

    def to_sql(
        self, path: str | Path | None = None, *, table: str = "data", dialect: str | None = None
    ) -> str:
        """Return a scorecard or an equation as one SELECT, after checking it against this model.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it too, whole or not at all.
        table : str, default="data"
            The table or view that it reads, which may be `schema.table`. Times there are seconds
            since 1970.
        dialect : {"sqlite", "duckdb", "postgresql"}, optional
            The database. By default, the statement runs on both SQLite and DuckDB.
        """
        from steelyard._model.export.writing import make_sql

        instance("a table's name", str).check("table", table, "to_sql")
        export = make_sql(self._fitted(), table, dialect)
        if path is not None:
            export.write(path)
        warn_of(export.warnings)
        return export.content.decode()

    def export_inputs(self, X: Any, history: Any = None, *, accept: Any = None) -> dict[str, Array]:
        """Each input of the exported model for these rows, by name, as onnxruntime takes it.

        Among them are those that an export cannot compute: history, and the scores of text. It
        takes what `predict_proba` does.
        """
        from steelyard._model.export.inputs import input_values

        X = collected(X)
        return input_values(self._fitted(), self._read(X, history, accept).table, X)

    @property
    def disclosed_columns_(self) -> dict[str, str]:
        """The columns whose training values the model stores, each with what is stored of it."""
        return disclosed_columns(self._fitted())

    def _fitted(self) -> Model:
        check_is_fitted(self, "summary_")
        return self._model

    def _adopt(self, model: Model, held_out: OutOfFoldScores | None) -> None:
        self._model, self._held_out = model, held_out
        self._scorers: dict[int | None, Scorer] = {}
        self.classes_, self.class_prior_ = model.labels, model.prior
        self.pos_label_ = None if model.positive is None else model.classes[model.positive]
        self.summary_, self.threshold_ = model.summary, model.summary.threshold
        self.held_out_rows_ = None if held_out is None else held_out.rows
        self.held_out_proba_ = None if held_out is None else held_out.scores
        names = [field.name for field in model.schema.fields]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names[0] is not None:
            self.feature_names_in_ = np.array(names, dtype=object)


def warn_of(notices: Iterable[Notice | str], depth: int = 3) -> None:
    """Raise each notice as a warning, at the line of the user who called the calling method."""
    for notice in notices:
        warnings.warn(SteelyardWarning(notice), stacklevel=depth)
