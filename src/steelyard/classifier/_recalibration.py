"""The method `recalibrate` of `RareEventClassifier`."""

from __future__ import annotations

from copy import copy
from typing import Any, Literal, Self

from steelyard._core.params import NONE
from steelyard._core.progress import Progress, reporting
from steelyard._core.tables import as_table
from steelyard._evaluation.decisions.goals import GOAL, Goal, GoalName, as_goal
from steelyard._evaluation.stats.odds import PREVALENCE
from steelyard._evaluation.validation.row_values import known_codes, read_weights
from steelyard._model.parameters import Parameter
from steelyard._model.scorer import Scorer
from steelyard._training.finishing import Job
from steelyard._training.recalibrating import recalibrated
from steelyard._training.recent_rows import RecentRows, prepare_recent
from steelyard.classifier._fitted import FittedClassifier, warn_of
from steelyard.exceptions import Notice, Remedy

_STATED_PREVALENCE = Notice(
    "stated_prevalence",
    "The rate in these rows replaces the prevalence that was stated at the fit.",
    remedy=Remedy(
        "If they are not a fair sample either, pass prevalence.",
        "If they are not a fair sample either, give --prevalence.",
    ),
)


class RecalibratableClassifier(FittedClassifier):
    prevalence: Any
    holdout: Literal["auto"] | float
    progress: bool | Progress

    def recalibrate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        history: Any = None,
        *,
        goal: GoalName | Goal | None = None,
        groups: Any = None,
        time: Any = None,
        as_of: Any = None,
        prevalence: Any = None,
        accept: Any = None,
    ) -> Self:
        """A copy whose probabilities and rule are right for recent rows. Nothing is refitted.

        The intercept is set again; the slope too if the rows show that it is off; and a curve with
        1,000 cases or more. The ranking stays as it is. A promise rests on rows that did not
        calibrate, and `check` then compares with these rows.

        Parameters
        ----------
        X : table
            Rows that the model was not fitted on: all of a period, a random sample, or an audit's.
        y : vector
            Their classes, with at least 20 cases. Rows without one are left out.
        sample_weight : vector, optional
        history : (table, vector), optional
            As for `predict_proba`. The labels in `y` count too, once they are old enough.
        goal : str or a goal of `steelyard.decision`, optional
            Another goal than the model's.
        groups : vector, optional
        time : str or vector, optional
            By default, the columns that grouped and dated the rows of the fit.
        as_of : date or str, optional
            When the labels were taken; by default now. Rows that were then younger than the label
            delay are left out, whatever their label.
        prevalence : float or dict, optional
            The class shares in use, if they differ from those of these rows.
        accept : list, optional
            As for `predict_proba`.

        Returns
        -------
        RareEventClassifier
        """
        (GOAL | NONE).check("goal", goal, "recalibrate")
        PREVALENCE.check("prevalence", prevalence, "recalibrate")
        scorer, table = self._scorer().with_history(history).accepting(accept), as_table(X)
        labels = known_codes(y, self.classes_, table.n_rows)
        weights = read_weights(sample_weight, table.n_rows)
        rows = RecentRows(table, labels, weights, groups, time, as_of)
        with reporting(self.progress, "Recalibrating") as reporter:
            other, notices = self._recalibrated(scorer, rows, goal, prevalence, reporter)
        warn_of(() if self.progress else notices)
        return other

    def _recalibrated(
        self, scorer: Scorer, rows: RecentRows, goal: Any, prevalence: Any, progress: Progress
    ) -> tuple[Self, list[Notice | str]]:
        model, other = self._fitted(), copy(self)
        other.set_params(goal=self.goal if goal is None else goal, prevalence=prevalence)
        aim = model.goal if goal is None else as_goal(goal)
        prepared = prepare_recent(scorer, rows, aim)
        if self.prevalence is not None and prevalence is None:
            prepared.warnings.append(_STATED_PREVALENCE)
        job = Job(
            goal=aim,
            candidates=[],
            prevalence=prevalence,
            holdout=self.holdout,
            deadline=None,
            n_jobs=self.n_jobs,
            seed=model.summary.seed,
            parameters=tuple(
                Parameter.of(own.name, prevalence) if own.name == "prevalence" else own
                for own in model.parameters
            ),
            class_names=model.names,
        )
        mended, held_out, notices = recalibrated(model, prepared, job, progress)
        other._adopt(mended, held_out and held_out.among_given_rows(prepared.problem))
        other.classes_ = self.classes_
        return other, notices
