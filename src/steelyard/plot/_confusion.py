"""Decisions against the truth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import confusion_matrix

from steelyard._app.report.words import percent
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.inputs import as_label_pair, as_weights
from steelyard.exceptions import DataError
from steelyard.plot._display import Display
from steelyard.plot._style import write_in_cell
from steelyard.plot._text import label, make_legible

_MAX_CLASSES = 200
_MAX_WRITTEN = 12


class ConfusionMatrixDisplay(Display):
    """The confusion matrix, shaded by each true class's shares, so that a rare class shows.

    Up to twelve classes, each cell also gives its count and its share.

    Parameters
    ----------
    confusion_matrix : array-like of shape (n_classes, n_classes)
        A row for each true class, and a column for each decision.
    display_labels : sequence, optional

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
    text_ : ndarray of matplotlib.text.Text, or None

    Examples
    --------
    >>> ConfusionMatrixDisplay.from_predictions([0, 0, 0, 1], [0, 0, 1, 1]).confusion_matrix
    array([[2, 1],
           [0, 1]])
    """

    def __init__(
        self, confusion_matrix: Any, *, display_labels: Sequence[Any] | None = None
    ) -> None:
        self.confusion_matrix = np.asarray(confusion_matrix)
        size = len(np.atleast_1d(self.confusion_matrix))
        self.display_labels = list(range(size) if display_labels is None else display_labels)
        if self.confusion_matrix.shape != (len(self.display_labels),) * 2:
            raise DataError(
                f"A matrix of shape {self.confusion_matrix.shape} does not fit "
                f"{len(self.display_labels)} classes. Give a row and a column for each."
            )

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        sample_weight: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Count the decisions `y_pred` and draw them. `options` are for `plot`."""
        truth, predicted = as_label_pair(y_true, y_pred)
        classes = np.union1d(truth, predicted)
        if len(classes) > _MAX_CLASSES:
            raise DataError(
                f"ConfusionMatrixDisplay draws up to {_MAX_CLASSES} classes, but got "
                f"{len(classes):,}. Check that these are class labels."
            )
        weights = as_weights(sample_weight, len(truth))
        matrix = confusion_matrix(truth, predicted, labels=classes, sample_weight=weights)
        return cls(matrix, display_labels=classes.tolist()).plot(ax, **options)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted classifier's decisions on `X`. `options` are for `plot`."""
        decisions = estimator.predict(X)
        return cls.from_predictions(y, decisions, sample_weight=sample_weight, ax=ax, **options)

    def plot(self, ax: Axes | None = None, *, cmap: Any = "Blues") -> Self:
        """Draw on `ax`, or on a new figure, with the colour map `cmap`."""
        matrix, size = self.confusion_matrix, len(self.display_labels)
        side = min(12, 3 + 0.5 * size)
        ax = self._use_axes(ax, (side + 0.4, side))
        shares = ratio(matrix, matrix.sum(axis=1)[:, None])
        self.im_ = ax.imshow(shares, cmap=cmap, vmin=0, vmax=1)
        self.text_ = None
        if size <= _MAX_WRITTEN:
            self.text_ = np.empty(matrix.shape, dtype=object)
            for (row, column), share in np.ndenumerate(shares):
                count = matrix[row, column]
                text = f"{count:{',.0f' if count >= 1000 else '.4g'}}\n{percent(share)}"
                colour, font = self.im_.cmap(share), "medium" if size <= 4 else "x-small"
                self.text_[row, column] = write_in_cell(ax, column, row, text, colour, font)
        else:
            self.figure_.colorbar(self.im_, ax=ax, label="Share of the true class", shrink=0.8)
        names = [label(name, 24) for name in self.display_labels]
        rotation, alignment = (45, "right") if sum(map(len, names)) > 30 else (0, "center")
        ax.set_xticks(range(size), names, rotation=rotation, ha=alignment)
        ax.set_yticks(range(size), names)
        ax.set(xlabel="Decision", ylabel="True class")
        make_legible(ax)
        return self
