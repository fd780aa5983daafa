"""The base classes of the displays, and the three ways to make one from scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._app.diagnostics import of_study
from steelyard._core.labels import Labels
from steelyard._core.params import instance
from steelyard._core.tables import Target
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.inputs import as_numbers, as_weights
from steelyard._evaluation.validation.target import positive_code
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.model_selection import Study
from steelyard.plot._style import axes_or_new

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

STUDY = instance("the result of compare", Study)


class Display:
    ax_: Axes
    figure_: Figure | SubFigure

    def _use_axes(self, ax: Axes | None, size: tuple[float, float] = (5.6, 4.2)) -> Axes:
        self.ax_ = axes_or_new(ax, size)
        self.figure_ = self.ax_.figure
        return self.ax_


class ScoreDisplay(Display, ABC):
    """A display of one class's scores."""

    _needs_probabilities: ClassVar[bool] = False

    def __init__(self, ranking: ClassScores, name: str | None, pos_label: Any) -> None:
        self._ranking, self.name, self.pos_label = ranking, name, pos_label

    @abstractmethod
    def plot(self, ax: Axes | None = None, **options: Any) -> Self: ...

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        pos_label: Any = None,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw scores of rows that the model was not trained on.

        Parameters
        ----------
        y_true : vector
        y_score : vector
            Higher for rows more likely to be of `pos_label`.
        pos_label : label, optional
            The class to be found, against all others. The default is the rarer of two.
        sample_weight : vector, optional
        name : str, optional
            For the legend.
        ax : matplotlib.axes.Axes, optional
        **options
            For `plot`.
        """
        labels = Target(y_true).labels
        code = _positive_class(labels, pos_label)
        scores = as_numbers("y_score", y_score, len(labels)).astype(np.float64)
        ranking = ClassScores(labels.codes == code, scores, as_weights(sample_weight, len(labels)))
        return cls._draw(ranking, name, labels.label(code), ax, options)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        pos_label: Any = None,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted classifier's scores of `X`. Other arguments are `from_predictions`'s."""
        labels = Target(y).labels
        if pos_label is None:
            pos_label = labels.label(_positive_class(labels, None))
        return cls.from_predictions(
            y,
            cls._scores_of(estimator, X, pos_label),
            pos_label=pos_label,
            sample_weight=sample_weight,
            name=type(estimator).__name__ if name is None else name,
            ax=ax,
            **options,
        )

    @classmethod
    def from_study(
        cls,
        study: Study,
        method: str | None = None,
        *,
        pos_label: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw a method's held-out scores, pooled over the first draw of the folds.

        Parameters
        ----------
        study : Study
        method : str, optional
            The default is the one that the verdict advises.
        pos_label : label, optional
            Needed if the study has many classes.
        ax : matplotlib.axes.Axes, optional
        **options
            For `plot`.
        """
        STUDY.check("study", study, "from_study")
        method, problem = method_of(study, method), study._problem
        if cls._needs_probabilities and not of_study.gives_probabilities(study, method):
            raise DataError(
                f"{cls.__name__} needs probabilities, and {study[method].model} gives only "
                "margins. Compare with another model, or draw PrecisionRecallDisplay."
            )
        if problem.positive is not None and pos_label in (None, study.positive):
            code = problem.positive
        else:
            code = _positive_class(problem.labels, pos_label)
        ranking = of_study.held_out(study, method, code)
        return cls._draw(ranking, method, problem.labels.label(code), ax, options)

    @classmethod
    def _draw(
        cls,
        ranking: ClassScores,
        name: str | None,
        pos_label: Any,
        ax: Axes | None,
        options: dict[str, Any],
    ) -> Self:
        if not ranking.has_both_classes:
            raise DataError(
                f"{cls.__name__} needs rows of class {pos_label!r} and rows of another, with "
                "weights above 0. Draw it on more rows."
            )
        low, high = ranking.scores.min(), ranking.scores.max()
        if cls._needs_probabilities and (low < 0 or high > 1):
            raise DataError(
                f"{cls.__name__} needs scores from 0 to 1, but these run from {low:.3g} to "
                f"{high:.3g}. Pass a column of predict_proba."
            )
        return cls(ranking, name, pos_label).plot(ax, **options)

    @classmethod
    def _scores_of(cls, estimator: Any, X: Any, pos_label: Any) -> Any:
        methods = ["predict_proba"]
        if not cls._needs_probabilities:
            methods.append("decision_function")
        method = next((name for name in methods if hasattr(estimator, name)), None)
        if method is None:
            raise InvalidParameterError(
                f"{cls.__name__} needs a classifier with {' or '.join(methods)}, which "
                f"{type(estimator).__name__} lacks. Use another, or wrap it in a calibrator."
            )
        scores = np.asarray(getattr(estimator, method)(X))
        known = np.asarray(estimator.classes_).tolist()
        if pos_label not in known:
            raise DataError(
                f"The classifier knows no class {pos_label!r}, only {known[:20]}. Spell the "
                "labels as they were in training."
            )
        code = known.index(pos_label)
        return scores[:, code] if scores.ndim == 2 else scores if code == 1 else -scores

    def _legend_entry(self, figures: str | None = None) -> str | None:
        return f"{self.name} ({figures})" if self.name and figures else self.name or figures


def method_of(study: Study, method: str | None) -> str:
    try:
        return study.advised.name if method is None else study[method].name
    except KeyError as missing:
        raise InvalidParameterError(missing.args[0]) from None


def _positive_class(labels: Labels, pos_label: Any) -> int:
    labels.require_several()
    if pos_label is not None or (labels.n_classes == 2 and np.ptp(labels.counts)):
        return int(positive_code(labels, pos_label) or 0)
    if labels.classes.tolist() in ([0, 1], [-1, 1]):
        return 1
    raise DataError(
        f"Name the class to be found with pos_label, among {labels.classes.tolist()[:20]}."
    )
