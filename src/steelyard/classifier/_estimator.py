from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Literal, Self

from sklearn.frozen import FrozenEstimator

from steelyard._core.params import (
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
from steelyard._core.progress import Progress, reporting
from steelyard._core.tables import collected
from steelyard._evaluation.decisions.goals import GOAL, Goal, GoalName, as_goal, goal_argument
from steelyard._evaluation.decisions.promises import HOLDOUT
from steelyard._evaluation.stats.odds import PREVALENCE
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.target import refuse_quantity
from steelyard._features.banding import BANDING_RULES, with_bandings
from steelyard._features.preparing import Prepared, Training, prepare
from steelyard._features.raw import dense_table
from steelyard._features.schema_learning import COLUMN_RULES, ColumnOptions
from steelyard._model.file.archive import read_model
from steelyard._model.file.migrations import pickled_form, unpickled
from steelyard._model.model import MAX_CLASSES
from steelyard._model.parameters import restored_parameters, stored_parameters
from steelyard._moved import PickledRecord
from steelyard._sampling.seeding import seed_of
from steelyard._training.calibrating import fit_own_scores
from steelyard._training.candidates import make_candidates
from steelyard._training.finishing import Job
from steelyard._training.fitting import fit_model
from steelyard._training.own_scores import own_source, with_score_role
from steelyard._training.recipes.resolving import MODEL, RATIO
from steelyard.classifier._fitted import warn_of
from steelyard.classifier._recalibration import RecalibratableClassifier
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

_RULES = {
    "goal": GOAL,
    "model": MODEL,
    "score_column": instance("a column's name or position", str, int) | NONE,
    "treatment": instance("a method's name", str) | has_methods("fit_resample"),
    "ratio": RATIO | NONE,
    "prevalence": PREVALENCE,
    "drop": instance("a list of columns", list, tuple, str) | NONE,
    **COLUMN_RULES,
    **BANDING_RULES,
    "holdout": HOLDOUT,
    "time_budget": real(0, open_low=True) | NONE,
    "n_jobs": N_JOBS,
    "random_state": SEED,
    "progress": BOOLEAN | instance("a reporter", Progress),
}


class RareEventClassifier(RecalibratableClassifier):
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
        LightGBM, or one of scikit-learn's linear models or forests. "equation" and "scorecard"
        can be printed whole with `formula`, and have `predict_interval`. A classifier in a
        `FrozenEstimator` is not fitted again: it scores the raw columns that it was fitted on, and
        is treated as a `score_column` is. It can be pickled, but not saved.
    score_column : str or int, optional
        A column of another model's scores, on any scale, where higher means the positive class.
        Nothing is fitted: they are calibrated, and the rule is set. That model must not have seen
        these rows. Scoring needs only this column, and `check` watches the others for drift.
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
        Columns, and what each is: "number", "amount", "category", "text", "time" or "id". Only
        "category" lets a model store an entity or a personal column. The roles of the
        others are found from the rows. A column with a role is meant as it is: its values will
        recur, and it is no leak.
    entities : list of str, optional
        Columns such as a customer or a terminal. Each row then also gets what was known about each
        of them before its `time`, and scoring takes the past as `history`.
    label_delay : str, timedelta or float, optional
        How long it takes until a row's class is known, such as "7d" or "4h". No feature uses a
        younger label, and folds that go forward in time leave this gap. `entities` need it; 0
        says that labels are known at once.
    monotonic : dict, optional
        For a scorecard: columns, each with 1 or "up" if the positive class's risk may only rise
        with it, and -1 or "down" if it may only fall.
    bands : dict, optional
        For a scorecard: columns of numbers, each with the edges of its bands. A value on an edge
        is in the band above.
    special : dict or list, optional
        For a scorecard: columns of numbers, each with codes such as -999 that get a line of their
        own, outside any monotonic order. A list holds for every column of numbers.
    holdout : "auto" or float, default="auto"
        The share of the rows that is set aside for the rule, and never fitted on. "auto" is 0.3 for
        `MinRecall`, `MinPrecision` and `Budget`, or more if a recall or precision guarantee (a
        promise) takes more positives, and 0 for other goals.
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
        are not saved, so they are None after `load`, and if the folds left no gap for the delay.
    disclosed_columns_ : dict
        The columns whose training values the model stores, each with what is stored of it.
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
        score_column: str | int | None = None,
        treatment: Any = "auto",
        ratio: float | None = None,
        pos_label: Any = None,
        prevalence: Any = None,
        drop: Any = None,
        roles: Mapping[Any, str] | None = None,
        entities: Any = None,
        label_delay: Any = None,
        monotonic: Mapping[Any, Any] | None = None,
        bands: Mapping[Any, Any] | None = None,
        special: Any = None,
        holdout: Literal["auto"] | float = "auto",
        time_budget: float | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        progress: bool | Progress = False,
    ) -> None:
        self.goal = goal
        self.model = model
        self.score_column = score_column
        self.treatment = treatment
        self.ratio = ratio
        self.pos_label = pos_label
        self.prevalence = prevalence
        self.drop = drop
        self.roles = roles
        self.entities = entities
        self.label_delay = label_delay
        self.monotonic = monotonic
        self.bands = bands
        self.special = special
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
            Rows of one group are never on both sides of a split. By default, a column such as a
            patient is the group if the class hardly varies within it.
        time : str, vector of dates or numbers, or False, optional
            A column's name, or the times. Rows are scored only by models of earlier ones. By
            default, a column of dates is the time if later rows are harder to predict than
            shuffled ones. False says that the rows are in no order.
        history : (table, vector), optional
            With `entities`: earlier rows and their labels, which serve only as these rows' past.

        Returns
        -------
        self
        """
        return self._fit(Training(collected(X), y, sample_weight, groups, time, history))

    def _fit(self, given: Training) -> Self:
        check_params(self, _RULES)
        deadline = None if self.time_budget is None else perf_counter() + self.time_budget
        if self._has_own_scores:
            self._refuse_fitting_parameters()
        prepared = self._prepare(given)
        problem = prepared.problem
        _require_classes(problem)
        labels = problem.labels.classes.tolist()
        job = Job(
            goal=as_goal(self.goal),
            candidates=[]
            if self._has_own_scores
            else make_candidates(self.model, self.treatment, self.ratio, problem),
            prevalence=self.prevalence,
            holdout=self.holdout,
            deadline=deadline,
            n_jobs=self.n_jobs,
            seed=seed_of(self.random_state),
            parameters=stored_parameters(self.get_params(deep=False)),
            class_names=[given.class_names.get(label, str(label)) for label in labels],
        )
        with reporting(self.progress, "Fitting") as reporter:
            if self._has_own_scores:
                prepared, source = own_source(prepared, given.X, self.score_column, self.model)
                model, held_out, notices = fit_own_scores(prepared, job, source, reporter)
            else:
                model, held_out, notices = fit_model(prepared, job, reporter)
        self._adopt(model, held_out and held_out.among_given_rows(problem))
        self.classes_ = problem.labels.classes
        warn_of(() if self.progress else notices, depth=4)
        return self

    @property
    def _has_own_scores(self) -> bool:
        return self.score_column is not None or isinstance(self.model, FrozenEstimator)

    def _refuse_fitting_parameters(self) -> None:
        """Refuse what only shapes a model, since none is fitted to a user's own scores."""
        flags = {"treatment": "--method", "ratio": "--ratio", "entities": "--entity"}
        flags |= {} if self.score_column is None else {"model": "--model"}
        for name, flag in flags.items():
            if getattr(self, name) not in (None, "auto", "none", [], ()):
                advice = "Leave out {}, or else the scores."
                raise InvalidParameterError(
                    "Your own scores are only calibrated, so there is no model to choose, "
                    "rebalance or give a history.",
                    code="own_scores",
                    remedy=Remedy(advice.format(name), advice.format(flag)),
                )

    def _prepare(self, given: Training) -> Prepared:
        columns = ColumnOptions(self.roles, self.drop, self.entities, self.label_delay)
        X = dense_table(given.X)
        columns = with_score_role(columns, X, self.score_column)
        prepared = prepare(
            X,
            given.y,
            replace(columns, formats=given.formats, missing=given.missing),
            positive=self.pos_label,
            sample_weight=given.sample_weight,
            groups=given.groups,
            time=given.time,
            history=given.history,
            class_sizes=given.class_sizes,
            merges_strays=True,
            left_out=given.left_out,
            screens=given.screens,
            learns=not self._has_own_scores,
        )
        assert prepared.schema is not None
        asked = {name: getattr(self, name) for name in BANDING_RULES}
        problem = with_bandings(prepared.problem, prepared.schema, self.model, **asked)
        return replace(prepared, problem=problem)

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
        from steelyard._app.report.fit import model_to_html

        return model_to_html(
            self, path, by, Training(collected(X), y, sample_weight, groups, time, history)
        )

    @property
    def _repr_html_(self) -> Any:
        """The HTML summary for notebooks or, until it is fitted, scikit-learn's diagram."""
        if not hasattr(self, "summary_"):
            return super()._repr_html_
        from steelyard._app.report.fit import model_card

        return lambda: model_card(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if not hasattr(self, "summary_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model in its file format, so that no private class of it is named."""
        state = dict(super().__getstate__())
        state.pop("_scorers", None)
        if "_model" in state:
            held = None if self._held_out is None else vars(self._held_out)
            state |= {"_model": pickled_form(self._model), "_held_out": held}
            del state["summary_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, giving defaults to the parameters that are newer than it."""
        super().__setstate__(vars(RareEventClassifier()) | state)
        if "_model" not in state:
            return
        model, held, classes = state["_model"], state["_held_out"], state["classes_"]
        if isinstance(held, PickledRecord):  # Version 1 was pickled as objects.
            held = vars(held.evidence) | {"rows": held.rows}  # type: ignore[attr-defined]
        held_out = None if held is None else OutOfFoldScores(**held)
        self._adopt(unpickled(model, version_of_objects=1), held_out)
        self.classes_ = classes

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = dict(self.__dict__)
        return other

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
        Fitted, and with the parameters that it was fitted with, apart from `n_jobs` and
        `progress`. A `model` or `treatment` that was an object must be set again before a new fit.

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
    stored, known = restored_parameters(model.parameters), estimator.get_params(deep=False)
    estimator.set_params(**{name: value for name, value in stored.items() if name in known})
    estimator._adopt(model, None)
    if "pos_label" not in stored:
        estimator.pos_label = estimator.pos_label_
    return estimator
