from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._decisions.goals import GOAL, Goal, GoalName, as_goal, goal_argument
from steelyard._decisions.holdout import HOLDOUT
from steelyard._decisions.small_calls import cells_at
from steelyard._explain.explanation import Explanation
from steelyard._features.past import read_past
from steelyard._features.preparing import COLUMN_RULES, ColumnOptions, Prepared, prepare
from steelyard._features.raw import dense_table
from steelyard._features.schema import Reading
from steelyard._features.training import Training
from steelyard._models.check import Check, check
from steelyard._models.codec import encode, rebuild
from steelyard._models.comparison import about_the_old_model, histories_for, matching_classes
from steelyard._models.decider import Decider
from steelyard._models.file import read_model, write_model
from steelyard._models.migrations import VERSION, migrate
from steelyard._models.model import MAX_CLASSES, Model
from steelyard._moved import Record
from steelyard._params import (
    BOOLEAN,
    N_JOBS,
    NONE,
    SEED,
    Seed,
    check_params,
    has_methods,
    instance,
    real,
)
from steelyard._progress import Progress, reporting
from steelyard._recipes.resolving import MODEL, RATIO
from steelyard._sampling.seeding import seed_of
from steelyard._stats.odds import PREVALENCE
from steelyard._tables import Table, as_table
from steelyard._validation.cross_fit import OutOfFoldScores
from steelyard._validation.known_labels import match_labels
from steelyard._validation.problem import Problem
from steelyard._validation.row_values import read_weights
from steelyard._validation.target import refuse_quantity
from steelyard.classifier._candidates import make_candidates
from steelyard.classifier._fitting import Job, fit_model
from steelyard.exceptions import DataError, SteelyardWarning

_RULES = {
    "goal": GOAL,
    "model": MODEL,
    "treatment": instance("a method's name", str) | has_methods("fit_resample"),
    "ratio": RATIO | NONE,
    "prevalence": PREVALENCE,
    "drop": instance("a list of columns", list, tuple, str) | NONE,
    **COLUMN_RULES,
    "holdout": HOLDOUT,
    "time_budget": real(0, open_low=True) | NONE,
    "n_jobs": N_JOBS,
    "random_state": SEED,
    "progress": BOOLEAN | instance("a reporter", Progress),
}


class RareEventClassifier(ClassifierMixin, BaseEstimator):
    """Calibrated probabilities and a decision rule, from a raw table.

    Logistic regressions, forests, LightGBM and a small neural network, untreated and rebalanced,
    are stacked on their out-of-fold scores. The blend is calibrated on rows that were not
    resampled, and `predict` follows the goal.

    Parameters
    ----------
    goal : {"mcc", "f1", "g_mean", "prior"} or a goal of `steelyard.decision`, default="mcc"
        What `predict` is to achieve.
    model : str or classifier, default="auto"
        Use only this model: a name such as "logistic", "forest" or "lightgbm" (see ``steelyard
        methods``), or any classifier of encoded, standardised features. It can be saved if it is
        LightGBM, or one of scikit-learn's linear models or forests.
    treatment : str or sampler, default="auto"
        Use only this method: any that `compare` takes, such as "none", "gus" or "easy". An
        ensemble has its own members unless `model` names others.
    ratio : float, optional
        Rare rows over common rows after a named `treatment`. By default they are equal.
    pos_label : label, optional
        The class to be found; of two, by default the one with fewer rows. Named among many, it is
        taken against the rest, and rows not flagged get the likeliest of the others.
    prevalence : float or dict, optional
        The share of the positive class where the model will be used, or shares by class, if they
        differ from those of the training rows.
    drop : list of str or int, optional
        Columns not to learn from. They may still hold costs.
    roles : dict, optional
        Columns, and what each is: "number", "category", "text", "time" or "id". The roles of the
        others are found from the rows.
    entities : list of str, optional
        Columns such as a customer or a terminal. Each row then also gets what was known about each
        of them before its `time`, and scoring takes the past as `history`.
    label_delay : str, timedelta or float, optional
        How long it takes until a row's class is known, such as "7d" or "4h". No feature uses a
        younger label, and folds that go forward in time leave this gap.
    holdout : "auto" or float, default="auto"
        The share of the rows that is set aside for the rule, and never fitted on. "auto" is 0.3 for
        `MinRecall`, `MinPrecision` and `Budget`, or more if the promise takes more positives, and
        0 for other goals.
    time_budget : float, optional
        Seconds. Candidates that would not finish in time are skipped, though one is always
        fitted. The result then depends on the machine's speed.
    n_jobs : int or None, default=-1
        How many threads to use; -1 is one for each core. The result does not depend on it.
    random_state : int, RandomState or None, default=None
    progress : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_, class_prior_ : ndarray of shape (n_classes,)
        The labels, and the shares that the probabilities are right for.
    pos_label_ : label or None
        None among many classes, unless `pos_label` names one.
    threshold_ : float or None
        A row is flagged when its probability is above this. None if the rule is no one threshold.
    summary_ : Summary
        What was chosen and why, the warnings, and how it did on held-out rows.
    held_out_rows_, held_out_proba_ : ndarray or None
        Positions of training rows, and their probabilities from models not fitted on them. They
        are not saved, so they are None after `load`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        If the columns have names.

    Examples
    --------
    >>> from steelyard.datasets import make_fraud
    >>> from steelyard.decision import Costs
    >>> payments = make_fraud(1000, rate=0.1)
    >>> X, y = payments.drop("fraud", "customer"), payments["fraud"]
    >>> model = RareEventClassifier(model="logistic", random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (1000, 2)
    >>> model.with_goal(Costs(false_alarm=1, miss=19)).threshold_
    0.05
    """

    # Asked for by default: a search that dropped the groups or times would leak without a word.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "time": True}

    def __init__(
        self,
        goal: GoalName | Goal = "mcc",
        *,
        model: Any = "auto",
        treatment: Any = "auto",
        ratio: float | None = None,
        pos_label: Any = None,
        prevalence: Any = None,
        drop: Any = None,
        roles: Mapping[Any, str] | None = None,
        entities: Any = None,
        label_delay: Any = None,
        holdout: Literal["auto"] | float = "auto",
        time_budget: float | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        progress: bool | Progress = False,
    ) -> None:
        self.goal = goal
        self.model = model
        self.treatment = treatment
        self.ratio = ratio
        self.pos_label = pos_label
        self.prevalence = prevalence
        self.drop = drop
        self.roles = roles
        self.entities = entities
        self.label_delay = label_delay
        self.holdout = holdout
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        history: Any = None,
    ) -> Self:
        """Choose, fit and calibrate the model, and set the decision rule.

        Parameters
        ----------
        X : table
            An array, or a pandas, polars or Arrow table. Text, dates and missing values are fine.
        y : vector
            The class of each row.
        sample_weight : vector, optional
            Weighs rows in the fits, the blend, the calibration and the rule.
        groups : vector, optional
            Rows of one group are never on both sides of a split.
        time : str, or vector of dates or numbers, optional
            A column's name, or the times. Rows are scored only by models of earlier ones.
        history : (table, vector), optional
            With `entities`: earlier rows and their labels, which serve only as these rows' past.

        Returns
        -------
        self
        """
        return self._fit(Training(X, y, sample_weight, groups, time, history))

    def _fit(self, given: Training) -> Self:
        check_params(self, _RULES)
        deadline = None if self.time_budget is None else perf_counter() + self.time_budget
        prepared = self._prepare(given)
        problem = prepared.problem
        _require_classes(problem)
        labels = problem.labels.classes.tolist()
        job = Job(
            goal=as_goal(self.goal),
            candidates=make_candidates(self.model, self.treatment, self.ratio, problem),
            prevalence=self.prevalence,
            holdout=self.holdout,
            deadline=deadline,
            n_jobs=self.n_jobs,
            seed=seed_of(self.random_state),
            class_names=[given.class_names.get(label, str(label)) for label in labels],
        )
        with reporting(self.progress, "Fitting") as reporter:
            model, held_out = fit_model(prepared, job, reporter)
        if problem.kept is not None:
            held_out = replace(held_out, rows=np.flatnonzero(problem.kept)[held_out.rows])
        self._adopt(model, held_out)
        self.classes_ = problem.labels.classes
        self._warn(() if self.progress else model.summary.warnings, depth=4)
        return self

    def _prepare(self, given: Training) -> Prepared:
        columns = ColumnOptions(self.roles, self.drop, self.entities, self.label_delay)
        return prepare(
            dense_table(given.X),
            given.y,
            replace(columns, formats=given.formats, missing=given.missing),
            positive=self.pos_label,
            sample_weight=given.sample_weight,
            groups=given.groups,
            time=given.time,
            history=given.history,
            class_sizes=given.class_sizes,
            merges_strays=True,
        )

    def predict_proba(self, X: Any, history: Any = None) -> Floats:
        """The calibrated probability of each class.

        Parameters
        ----------
        X : table
            Named columns are matched by name, and each is read as in training. What cannot be
            settled, such as another unit, gives an error or a warning that names the column.
        history : (table, vector), optional
            If the model has `entities`: earlier rows and their labels, some of which may be
            missing. Earlier rows of `X` count too, and a row that is in both counts once.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._fitted().probabilities(self._read(X, history), self.n_jobs)

    def predict(self, X: Any, history: Any = None) -> Array:
        """The class that the goal's rule picks for each row. It takes what `predict_proba` does."""
        model = self._fitted()
        probabilities = model.probabilities(self._read(X, history), self.n_jobs)
        codes, remarks = model.decisions(probabilities, X, partial(cells_at, X))
        for remark in remarks:
            warnings.warn(remark, SteelyardWarning, stacklevel=2)
        return self.classes_[codes]

    def decide(
        self, rows: Mapping[Any, Any] | Sequence[Mapping[Any, Any]], history: Any = None
    ) -> Any:
        """The probability and the decision of one row, or of each of a list. It is built for speed.

        Parameters
        ----------
        rows : dict or list of dict
            Values by the names of their columns, read as `predict_proba` reads them. Each row must
            have every column that the model uses; None is a missing value.
        history : (table or list of dict, vector), optional
            As for `predict_proba`.

        Returns
        -------
        dict or list of dict
            "probability" is that of the positive class or, if there is none, of the "decision".
            Among many classes, each also has a "probability_LABEL".
        """
        decider = self.__dict__.get("_decider")
        if decider is None or decider.model is not self._model:
            decider = self._decider = Decider(self._fitted(), self.classes_.tolist())
        if not isinstance(rows, dict | list | tuple | Mapping):
            raise DataError(
                f"decide takes a dict or a list of dicts, but got a {type(rows).__name__}. For a "
                "table, use predict_proba and predict."
            )
        many = isinstance(rows, list | tuple)
        records: Any = rows if many else [rows]
        if not records:
            return []
        decided = decider.decide(records, history, self.n_jobs)
        for remark in decided.warnings:
            warnings.warn(remark, SteelyardWarning, stacklevel=2)
        return decider.results(decided) if many else decider.results(decided)[0]

    def explain(self, X: Any, history: Any = None, *, of_class: Any = None) -> Explanation:
        """Why each row got its probability: what each column adds to its log-odds.

        Parameters
        ----------
        X : table
        history : (table, vector), optional
            As for `predict_proba`.
        of_class : label, optional
            The class to explain, against the rest. By default the positive one, or else every one.

        Returns
        -------
        Explanation
        """
        return Explanation(self._fitted(), self._read(X, history), of_class, self.n_jobs)

    def _read(self, X: Any, history: Any) -> Table:
        return self._reading(X, history, None, depth=4).table

    def _reading(self, X: Any, history: Any, codes: Indices | None, depth: int = 3) -> Reading:
        schema = self._fitted().schema
        reading = schema.read(X, read_past(schema, history, self.classes_), codes)
        for remark in reading.surprises.warnings(schema.fields):
            warnings.warn(remark, SteelyardWarning, stacklevel=depth)
        return reading

    def with_goal(self, goal: GoalName | Goal) -> Self:
        """A copy that decides by another goal. Nothing is refitted, and it works after `load`.

        A promise is strict only if rows were set aside (see `holdout`), and warns otherwise.
        """
        GOAL.check("goal", goal, "with_goal")
        model, other = self._fitted().with_goal(as_goal(goal), self._held_out), copy(self)
        other.goal = goal
        other._adopt(model, self._held_out)
        other.classes_ = self.classes_
        other._warn(())
        return other

    def check(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        history: Any = None,
        *,
        against: RareEventClassifier | None = None,
    ) -> Check:
        """See whether newer rows have drifted, the model still works, and its goal is still met.

        Parameters
        ----------
        X : table
        y : vector, optional
            Their classes. Some may be missing, or new.
        sample_weight : vector, optional
        history : (table, vector), optional
            As for `predict_proba`. The labels in `y` count too, once they are old enough.
        against : RareEventClassifier, optional
            An older model, to compare with on these rows. Neither should have been fitted on them.

        Returns
        -------
        Check
        """
        (instance("a fitted model", RareEventClassifier) | NONE).check("against", against, "check")
        model, n_rows, old = self._fitted(), as_table(X).n_rows, None
        labels, weights = (
            match_labels(y, self.classes_, n_rows),
            read_weights(sample_weight, n_rows),
        )
        if against is not None:
            other = against._fitted()
            history, past = histories_for(model, other, history)
            matching_classes(model, other)
            with about_the_old_model():
                codes = match_labels(y if other.schema.history else None, other.labels, n_rows)[0]
                old = other, against._reading(X, past, codes).table
        return check(
            model, X, self._reading(X, history, labels[0]), labels, weights, old, self.n_jobs
        )

    def save(self, path: str | Path) -> None:
        """Write the model as a zip of JSON and arrays, with no code and no training rows."""
        write_model(self._fitted(), path)

    def to_onnx(self, path: str | Path) -> None:
        """Write the whole model for onnxruntime, after checking it against this one.

        It has an input for each column, by its name, and the outputs `probability` and `decision`.
        Times are seconds since 1970, and a missing value is NaN, or "" in a category. This needs
        the `onnx` extra, and raises `ExportError` for what cannot be exported.
        """
        from steelyard._export.writing import make_onnx

        export = make_onnx(self._fitted())
        export.write(path)
        for remark in export.warnings:
            warnings.warn(remark, SteelyardWarning, stacklevel=2)

    def to_sql(self, path: str | Path | None = None, *, table: str = "data") -> str:
        """A scorecard as one SELECT for SQLite or DuckDB, after checking it against this model.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it too, whole or not at all.
        table : str, default="data"
            The table or view that it reads. Times there are seconds since 1970.
        """
        from steelyard._export.writing import make_sql

        instance("a table's name", str).check("table", table, "to_sql")
        export = make_sql(self._fitted(), table)
        if path is not None:
            export.write(path)
        for remark in export.warnings:
            warnings.warn(remark, SteelyardWarning, stacklevel=2)
        return export.content.decode()

    def export_inputs(self, X: Any, history: Any = None) -> dict[str, Array]:
        """Each input of the exported model for these rows, by name, as onnxruntime takes it.

        Among them are those that an export cannot compute: history, and the scores of text. It
        takes what `predict_proba` does.
        """
        from steelyard._export.inputs import input_values

        return input_values(self._fitted(), self._read(X, history), X)

    def to_html(
        self,
        path: str | Path | None = None,
        *,
        by: Any = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        history: Any = None,
    ) -> str | None:
        """The report: one HTML page that needs no network and holds no rows.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it, whole or not at all. Without one, the page is returned.
        by : vector or dict of vectors, optional
            Also give results for each subgroup of the training rows. With `X`, column names too.
        X, y, sample_weight, groups, time, history : optional
            As they were given to `fit`, which keeps none of them. The report then shows which
            columns matter, for which a twin is fitted unless rows were set aside.
        """
        from steelyard._report.fit import model_to_html

        return model_to_html(self, path, by, Training(X, y, sample_weight, groups, time, history))

    @property
    def _repr_html_(self) -> Any:
        """Until it is fitted, scikit-learn's diagram."""
        if not hasattr(self, "summary_"):
            return super()._repr_html_
        from steelyard._report.fit import model_card

        return lambda: model_card(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if not hasattr(self, "summary_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as its file's document, so that a pickle names no private class of it."""
        state = dict(super().__getstate__())
        state.pop("_decider", None)
        if "_model" in state:
            held = None if self._held_out is None else vars(self._held_out)
            state |= {"_model": (VERSION, encode(self._model)), "_held_out": held}
            del state["summary_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Parameters that are newer than the pickle get their defaults."""
        super().__setstate__(vars(RareEventClassifier()) | state)
        if "_model" not in state:
            return
        model, held, classes = state["_model"], state["_held_out"], state["classes_"]
        if isinstance(model, Record):  # Version 1 was pickled as objects.
            model = (1, encode(model))
            held = None if held is None else vars(held.evidence) | {"rows": held.rows}
        version, document = model
        held_out = None if held is None else OutOfFoldScores(**held)
        self._adopt(rebuild(migrate(document, version)), held_out)
        self.classes_ = classes

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = dict(self.__dict__)
        return other

    def _fitted(self) -> Model:
        check_is_fitted(self, "summary_")
        return self._model

    def _adopt(self, model: Model, held_out: OutOfFoldScores | None) -> None:
        self._model, self._held_out = model, held_out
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

    def _warn(self, remarks: tuple[str, ...], depth: int = 3) -> None:
        # The first note is what holds for every promise.
        for remark in (*remarks, *self.summary_.goal.notes[1:]):
            warnings.warn(remark, SteelyardWarning, stacklevel=depth)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags


def _require_classes(problem: Problem) -> None:
    labels = problem.labels
    if problem.positive is None:
        refuse_quantity(problem.labels)
    if labels.n_classes > MAX_CLASSES:
        raise DataError(
            f"The target has {labels.n_classes:,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some."
        )
    if not labels.counts.all():
        empty = labels.label(int(labels.counts.argmin()))
        raise DataError(f"Every row of class {empty!r} has weight 0. Remove that class's rows.")


def load(path: str | Path) -> RareEventClassifier:
    """Read a model that `RareEventClassifier.save` or ``steelyard fit`` wrote.

    Nothing in the file is run or unpickled, and all of it is checked first.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    RareEventClassifier
        Fitted. Of its parameters, `goal`, `pos_label` and `random_state` are restored.

    Raises
    ------
    ModelFileError
        If the file is no model, or is damaged, altered, too large or of a newer version.

    Examples
    --------
    >>> load("absent.steelyard")
    Traceback (most recent call last):
    steelyard.exceptions.ModelFileError: There is no file 'absent.steelyard'. Check the path.
    """
    model = read_model(path)
    estimator = RareEventClassifier(goal_argument(model.goal), random_state=model.summary.seed)
    estimator._adopt(model, None)
    estimator.pos_label = estimator.pos_label_
    return estimator
